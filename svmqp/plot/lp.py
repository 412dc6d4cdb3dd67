"""Figures of an LP in two variables: its feasible region, alone or beside its dual's."""

from __future__ import annotations

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svmqp.core.arrays import Array
from svmqp.errors import InputError
from svmqp.lp.model import LinearProgram
from svmqp.lp.solution import LPSolution
from svmqp.plot import style
from svmqp.plot.polygon import HalfPlanes, chord, window

_MOST_ROWS = 100
_MOST_NAMED = 9


def feasible_region(
    subject: LPSolution | LinearProgram | cp.Problem, ax: Axes | None = None
) -> Axes:
    """The rows, the region that they leave, and the objective's level lines.

    Given a solution, it also marks the optimum. Given a model, it solves nothing, and so it can
    show an LP that is infeasible or unbounded. A linear cvxpy problem is solved first.
    """
    if isinstance(subject, cp.Problem):
        subject = LinearProgram.from_problem(subject).solve()
    if isinstance(subject, LPSolution):
        return _draw(subject.model, ax, subject.x.to_numpy(), subject.objective)
    return _draw(subject, ax)


def _draw(
    lp: LinearProgram, ax: Axes | None, optimum: Array | None = None, objective: float = 0.0
) -> Axes:
    _require_plane(lp, "This LP")
    ax, planes = style.panel(ax), HalfPlanes.of(lp)
    landmarks = planes.landmarks() if optimum is None else np.vstack([planes.landmarks(), optimum])
    low, high = window(landmarks if len(landmarks) else _axis_crossings(planes))
    region = planes.clip(low, high)
    if len(region):
        is_point = (np.ptp(region, axis=0) <= 1e-9 * (high - low)).all()
        label = "feasible: one point" if is_point else "feasible"
        ax.fill(*region.T, fc=(style.SKY, 0.25), ec=(style.SKY, 0.6), lw=2, label=label)
    _rows(ax, lp, planes, low, high)
    _levels(ax, lp, optimum, low, high)
    title = ("Maximise" if lp.maximize else "Minimise") if len(region) else "Infeasible"
    if optimum is not None:
        place = f"optimum ({optimum[0]:.4g}, {optimum[1]:.4g})"
        ax.plot(*optimum, "*", ms=15, color=style.INK, mec="white", label=place, zorder=5)
        title = f"{'Maximum' if lp.maximize else 'Minimum'} {objective:.6g}"
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    x_name, y_name = map(style.literal, lp.columns)
    return style.finish(ax, x_name, y_name, title)


def primal_and_dual(solution: LPSolution, ax: Sequence[Axes] | None = None) -> list[Axes]:
    """An LP of two rows and two columns beside its dual; ``ax`` is a pair of Axes."""
    if not isinstance(solution, LPSolution):
        raise InputError("This figure takes an LP's solution: pass lp.solve().")
    dual = solution.model.dual()
    _require_plane(solution.model, "This LP")
    _require_plane(dual, "The dual")
    left, right = style.panels(ax, 2)
    feasible_region(solution, left)
    if dual.columns == solution.model.rows:  # of several optima, the one that was reported
        _draw(dual, right, solution.shadow_prices.to_numpy(), solution.objective)
    else:
        feasible_region(dual.solve(), right)
    left.set_title(f"Primal: {left.get_title().lower()}", fontsize="medium")
    right.set_title(f"Dual: {right.get_title().lower()}", fontsize="medium")
    label_prices(right)
    return [left, right]


def label_prices(ax: Axes) -> None:
    """Say that the axes of a dual's region are prices."""
    ax.set(xlabel=f"price of {ax.get_xlabel()}", ylabel=f"price of {ax.get_ylabel()}")


def _require_plane(lp: LinearProgram, subject: str) -> None:
    if not isinstance(lp, LinearProgram):
        raise InputError(f"This figure takes an LP or its solution, not this {type(lp).__name__}.")
    m, n = lp.A.shape
    if n != 2 or m > _MOST_ROWS:
        raise InputError(
            f"{subject} has {n} variables and {m} rows; a feasible region can be drawn for "
            f"2 variables and up to {_MOST_ROWS} rows."
        )


def _axis_crossings(planes: HalfPlanes) -> Array:
    """For lines that never meet: the origin, and each one's nearest point to it."""
    squares = (planes.normals**2).sum(axis=1)
    feet = planes.normals * (planes.limits / np.where(squares > 0, squares, 1.0))[:, None]
    return np.vstack([np.zeros(2), feet])


def _rows(ax: Axes, lp: LinearProgram, planes: HalfPlanes, low: Array, high: Array) -> None:
    m = len(lp.rows)
    for owner in np.unique(planes.owner):
        sides = np.flatnonzero((planes.owner == owner) & planes.normals.any(axis=1))
        chords = [chord(planes.normals[k], planes.limits[k], low, high) for k in sides]
        lines = LineCollection(chords, colors=style.GREY, lw=0.8)
        if owner < m <= _MOST_NAMED:
            lines.set(
                color=style.COLOURS[owner % len(style.COLOURS)],
                linestyle=style.DASHES[owner % 3],
                linewidth=1.8,
                label=style.literal(lp.rows[owner]),
            )
        ax.add_collection(lines)


def _levels(ax: Axes, lp: LinearProgram, optimum: Array | None, low: Array, high: Array) -> None:
    if not lp.c.any():
        return
    through, steps = (low + high) / 2 if optimum is None else optimum, np.arange(-7, 8)
    levels = lp.c @ through + np.abs(lp.c) @ (high - low) * steps / 8
    chords = [chord(lp.c, level, low, high) for level in levels]
    widths = np.where((steps == 0) & (optimum is not None), 1.6, 0.7)
    ax.add_collection(
        LineCollection(chords, colors=style.INK, linestyles=":", lw=widths, label="level lines")
    )
