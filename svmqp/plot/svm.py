"""Figures of an SVM: its samples, its boundary with margins and slacks, and its multipliers."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svmqp.core.arrays import Array, dense
from svmqp.errors import InputError
from svmqp.frontend.solution import Solution
from svmqp.kernels import KernelLike, Linear, Precomputed
from svmqp.plot import style
from svmqp.svm.data import Data, SVMData
from svmqp.svm.handwritten import read_svm
from svmqp.svm.solution import SVMSolution

Drawn: TypeAlias = SVMSolution | Solution | cp.Problem

_GRID = 121  # points a side at which a decision function is traced
_TINT = 0.08
_LETTERS = {"C": "C", "nu": "ν", "epsilon": "ε"}


def samples(X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Two classes of samples ``X`` (n, 1) or (n, 2), told apart by marker and colour."""
    data = Data.of(X, y, Linear(), 1.0, True)
    points = _drawable(data)
    ax = style.panel(ax)
    if points.shape[1] == 1:
        ax.axhline(0, color=style.FAINT, zorder=0)
        scatter(ax, data, np.column_stack([points, np.zeros(data.samples)]))
        ax.set_yticks([])
        return style.finish(ax, axis_names(data)[0], "")
    _frame(ax, points)
    scatter(ax, data, points)
    return style.finish(ax, *axis_names(data))


def boundary(
    solution: Drawn,
    ax: Axes | None = None,
    *,
    X: Any = None,
    y: Any = None,
    kernel: KernelLike | None = None,
) -> Axes:
    """The boundary ``f = 0``, the margins ``f = ±1``, the support vectors and their slacks.

    With two features, a slack is drawn from the sample to the nearest point of its own margin.
    With one, ``f`` is drawn against ``x``, and a slack is the height from ``f(x_i)`` to its margin.
    With nu the margins are at ``±rho``, and one class has its margin on the boundary.

    ``solution`` may also be a primal or a dual that you have written in cvxpy: the problem, or
    what ``svmqp.solve`` or ``svmqp.kkt`` gave for it. Then pass its samples ``X``, its labels ``y``
    and any ``kernel``.
    """
    solution = as_solution(solution, X, y, kernel)
    if (data := data_of(solution)).target is not None:
        raise InputError("A regression has no boundary; try plot.tube.")
    points = _drawable(data)
    ax = style.panel(ax)
    if points.shape[1] == 1:
        points, ends = _curve(ax, solution, points[:, 0])
        names = (axis_names(data)[0], "$f(x)$")
    else:
        ends = _contours(ax, solution, points)
        names = axis_names(data)
    scatter(ax, data, points)
    circle(ax, points[solution.support], "support vector")
    slack = (solution.slack > 0) & np.isfinite(ends).all(axis=1)
    if slack.any():
        segments = list(np.stack([points[slack], ends[slack]], axis=1))
        ax.add_collection(LineCollection(segments, colors=style.GREEN, lw=1.2, label="slack"))
    outliers = f"{np.count_nonzero(solution.slack)} outliers"
    margin = f"margin {solution.margin:.3g}" if math.isfinite(solution.margin) else "w = 0"
    size = margin if isinstance(data, Data) else outliers
    return style.finish(
        ax, *names, title(solution, size if solution.certificate.ok else "not certified")
    )


def multipliers(
    solution: Drawn,
    ax: Axes | None = None,
    *,
    X: Any = None,
    y: Any = None,
    kernel: KernelLike | None = None,
) -> Axes:
    """``alpha_i`` against ``y_i f(x_i)``. The KKT conditions put every sample on one staircase.

    With sample weights, the height is ``alpha_i`` over the weight, so that one staircase serves.
    A regression shows ``alpha_i - alpha_i*`` against the error ``y_i - f(x_i)``. The other
    arguments are those of ``boundary``.
    """
    solution = as_solution(solution, X, y, kernel)
    data, ax = data_of(solution), style.panel(ax)
    weight = np.ones(data.samples) if data.weight is None or data.hard else data.weight
    margins, step = solution._values.margins[: data.samples], _margin(solution)
    heights = solution.alpha if data.target is None else solution.beta
    heights = heights / np.where(weight > 0, weight, np.nan)
    tallest = np.nanmax(np.abs(heights))
    reached = not data.hard and tallest > data.C / 20
    top = data.C if reached else 1.15 * tallest
    if data.target is None:
        unit = step or np.ptp(margins) / 4 or 1.0
        left = min(margins.min(), step - unit / 2) - 0.3 * unit
        right = max(margins.max(), step + unit / 2) + 0.3 * unit
        stairs = [(left, top)] * bool(reached) + [(step, top), (step, 0), (right, 0)]
        names = "$y_i f(x_i)$" if isinstance(data, Data) else "$f(x_i)$", r"$\alpha_i$"
    else:
        margins = data.target - margins
        right = 1.15 * max(np.abs(margins).max(), step) or 1.0
        left, half = -right, [(step, 0), (step, top)] + [(right, top)] * bool(reached)
        stairs = [(-x, -y) for x, y in half[::-1]] + half
        names = "$y_i - f(x_i)$", r"$\alpha_i - \alpha_i^*$"
    ax.plot(*np.transpose(stairs), color=style.FAINT, lw=7, label="allowed by KKT", zorder=1)
    scatter(ax, data, np.column_stack([margins, heights]))
    ax.set_xlim(left, right)
    height = names[1] + (" / weight" if (weight != 1).any() else "")
    return style.finish(ax, names[0], height, flagged("Complementary slackness", solution))


def as_solution(solution: Any, X: Any, y: Any, kernel: KernelLike | None) -> SVMSolution:
    """An SVM's solution as it is, or that of an SVM written in cvxpy."""
    if not isinstance(solution, cp.Problem | Solution):
        data_of(solution)
        if not (X is None and y is None and kernel is None):
            raise InputError("X, y and kernel are for a cvxpy problem; this solution has its own.")
        return solution
    if X is None or y is None:
        raise InputError("To draw an SVM written in cvxpy, also pass its data as X= and y=.")
    return read_svm(solution, X, y, Linear() if kernel is None else kernel)


def data_of(solution: Any, two_classes: bool = False) -> SVMData:
    """The data behind what should be an SVM's solution; perhaps one of two classes with a ``C``."""
    if not isinstance(solution, SVMSolution):
        raise InputError(
            f"This figure takes an SVM's solution, not this {type(solution).__name__}: "
            "pass model.solve(), or a fitted svmqp.SVC's .solutions_[0]."
        )
    if two_classes and solution.model._data.kind != "svm":
        raise InputError(
            f"This figure is of a hard or soft margin, not of {type(solution.model).__name__}."
        )
    return solution.model._data


def title(solution: SVMSolution, size: str) -> str:
    """The model's parameters, this ``size`` and the number of support vectors."""
    data = solution.model._data
    given = data.parameters.items()
    kind = ", ".join(f"{_LETTERS[name]} = {value:g}" for name, value in given) or "Hard margin"
    bias = "" if solution.model.bias or data.kind == "one-class" else ", no bias"
    return f"{kind}{bias}: {size}, {solution.support.size} support vectors"


def flagged(heading: str, solution: SVMSolution) -> str:
    """The heading, which says so if the solution is not certified."""
    return heading if solution.certificate.ok else f"{heading} (not certified)".strip()


def _margin(solution: SVMSolution) -> float:
    """How far from 0 a free support vector's score is, or in a regression its error."""
    data = solution.model._data
    return 0.0 if data.kind == "one-class" else float(data.width(solution._values))


def circle(ax: Axes, points: Array, label: str) -> None:
    """Draw a ring around each of ``points`` (k, 2)."""
    x, y = points.T
    ax.scatter(x, y, s=130, facecolors="none", edgecolors=style.INK, lw=0.9, label=label, zorder=4)


def _drawable(data: SVMData) -> Array:
    if isinstance(data.kernel, Precomputed):
        raise InputError("A precomputed kernel has no coordinates; try plot.multipliers.")
    if data.X.shape[1] > 2:
        raise InputError(
            f"Only 1 or 2 features can be drawn, not {data.X.shape[1]}; try plot.multipliers."
        )
    return dense(data.X)


def axis_names(data: SVMData) -> tuple[str, str]:
    if data.columns is not None:
        return style.literal(data.columns[0]), style.literal(data.columns[-1])
    return ("$x$", "") if data.X.shape[1] == 1 else ("$x_1$", "$x_2$")


def scatter(ax: Axes, data: SVMData, points: Array) -> None:
    """Mark each sample at its row of ``points`` (n, 2), by its class if it has one."""
    series: dict[int, tuple[Any, str]] = {1: (slice(None), "sample")}
    if isinstance(data, Data):
        labels = enumerate(data.classes)
        series = {k: (data.y == 2 * k - 1, f"class {style.literal(c)}") for k, c in labels}
    for k, (rows, label) in series.items():
        ax.scatter(
            points[rows, 0],
            points[rows, 1],
            s=30,
            color=style.COLOURS[k],
            marker=style.MARKERS[k],
            edgecolors="white",
            lw=0.4,
            label=label,
            zorder=3,
        )


def limits(values: Array, reach: float) -> tuple[float, float]:
    middle = (values.min() + values.max()) / 2
    return middle - 0.6 * reach, middle + 0.6 * reach


def _frame(ax: Axes, points: Array) -> None:
    """Equal scales, so that right angles look right, unless the two features differ too much."""
    spans = np.ptp(points, axis=0)
    longest = spans.max() or 1.0
    comparable = spans.min() == 0 or spans.min() > longest / 5
    spans = np.maximum(spans, 0.7 * longest) if comparable else spans
    ax.set(xlim=limits(points[:, 0], spans[0]), ylim=limits(points[:, 1], spans[1]))
    ax.set_aspect("equal" if comparable else "auto")


def _curve(ax: Axes, solution: SVMSolution, x: Array) -> tuple[Array, Array]:
    """Draw ``f`` against one feature; return each sample's place, and where its slack ends."""
    grid = np.linspace(*limits(x, np.ptp(x) or 1.0), 4 * _GRID)
    f, scores = solution.decision_function(grid), solution.decision_function(x)
    level = _margin(solution)
    low, high = min(scores.min(), -level), max(scores.max(), level)
    ax.set(xlim=grid[[0, -1]], ylim=limits(np.array([low, high]), 1.15 * (high - low) or 1.0))
    for colour, side in zip(style.COLOURS, (f <= 0, f > 0), strict=False):
        band = ax.get_xaxis_transform()
        ax.fill_between(grid, 0, 1, list(side), color=colour, alpha=_TINT, lw=0, transform=band)
    ax.plot(grid, f, color=style.GREY, label="$f(x)$")
    ax.axhline(0, color=style.INK, label="boundary")
    if level:
        ax.hlines(
            [-level, level], grid[0], grid[-1], colors=style.INK, ls="--", lw=0.9, label="margins"
        )
    return np.column_stack([x, scores]), np.column_stack([x, level * solution.model.y])


def _contours(ax: Axes, solution: SVMSolution, points: Array) -> Array:
    """Draw the levels of ``f`` over the plane; return where each sample's slack ends."""
    _frame(ax, points)
    u, v = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    f = solution.decision_function(np.column_stack([u.ravel(), v.ravel()])).reshape(u.shape)
    reach = 2 * np.abs(f).max() or 1.0
    ax.contourf(u, v, f, [-reach, 0, reach], colors=style.COLOURS[:2], alpha=_TINT)
    trace, level = contour_generator(u, v, f), _margin(solution)
    lines: dict[int, Any] = {side: trace.lines(side * level) for side in (-1, 0, 1)}
    ax.add_collection(LineCollection(lines[0], colors=style.INK, label="boundary"))
    dashed: dict[str, Any] = {"colors": style.INK, "linestyles": "--", "lw": 0.9}
    if level:
        ax.add_collection(LineCollection(lines[-1] + lines[1], **dashed, label="margins"))

    y, w = solution.model.y, solution.w
    if isinstance(solution.model.kernel, Linear) and w is not None and w.any():
        return points + np.outer(y * solution.slack, w) / (w @ w)
    ends = np.full(points.shape, math.nan)
    for i in np.flatnonzero(solution.slack):
        if lines[y[i]]:
            margin = np.concatenate(lines[y[i]])
            ends[i] = margin[np.linalg.norm(margin - points[i], axis=1).argmin()]
    return ends
