"""Plain charts in the package's style: a table's columns as lines, and the losses."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svmqp.core.arrays import as_floats
from svmqp.errors import InputError
from svmqp.kernels import KernelLike
from svmqp.plot import style
from svmqp.plot.svm import Drawn, as_solution, data_of, flagged

_MOST_MARKED = 30  # points on a line; more would hide it


def side_by_side(count: int = 2) -> list[Axes]:
    """``count`` empty Axes in a row, in a new figure, to pass as ``ax`` to the other figures."""
    return style.panels(None, count)


def lines(table: Any, x: str, y: str, log: str = "", ax: Axes | None = None) -> Axes:
    """Each column of ``table`` against its index, with the axis labels ``x`` and ``y``.

    ``table`` is a DataFrame, or whatever makes one. ``log`` names the logarithmic axes: "x", "y"
    or "xy". On such an axis, a value of 0 or less leaves a gap in its line.
    """
    if log not in ("", "x", "y", "xy"):
        raise InputError(f"log must be '', 'x', 'y' or 'xy', not {log!r}.")
    frame, ax = pd.DataFrame(table), style.panel(ax)
    across = as_floats(frame.index, "The table's index")
    for k, (name, column) in enumerate(frame.items()):
        ax.plot(
            across,
            column.to_numpy(dtype=np.float64),
            color=style.COLOURS[k % 6],
            ls=style.DASHES[k % 4],
            marker=style.MARKERS[k % 6] if len(frame) <= _MOST_MARKED else "",
            ms=4,
            label=style.literal(name) if frame.shape[1] > 1 else None,
        )
    if "x" in log:
        ax.set_xscale("log", nonpositive="mask")
    if "y" in log:
        ax.set_yscale("log", nonpositive="mask")
    return style.finish(ax, x, y)


def losses(
    solution: Drawn | None = None,
    ax: Axes | None = None,
    *,
    X: Any = None,
    y: Any = None,
    kernel: KernelLike | None = None,
) -> Axes:
    """The error count, hinge ``max(0, 1 - m)`` and logistic ``log2(1 + e^-m)`` at ``m = y f(x)``.

    Given a solution, each sample is marked at its own ``m``, at the height of its slack. The other
    arguments are those of ``boundary``.
    """
    ax = style.panel(ax)
    margins = slack = np.zeros(0)
    if solution is not None:
        solution = as_solution(solution, X, y, kernel)
        data_of(solution, two_classes=True)
        margins, slack = solution._values.margins, solution.slack
    low, high = margins.min(initial=-2.0) - 0.2, margins.max(initial=3.0) + 0.2
    m = np.union1d(np.linspace(low, high, 200), [0.0, 1.0])
    ax.plot([low, 0, 0, high], [1, 1, 0, 0], color=style.GREY, ls=":", lw=2, label="error")
    ax.plot(m, np.maximum(0, 1 - m), color=style.GREEN, lw=2, label="hinge")
    ax.plot(m, np.logaddexp2(0, -m / np.log(2)), color=style.PINK, ls="--", lw=2, label="logistic")
    if solution is not None:
        ax.plot(margins, slack, "o", ms=4, color=style.INK, mfc="none", label="slacks")
    heading = "" if solution is None else flagged("", solution)
    return style.finish(ax, r"$m = y\,f(x)$", "loss", heading, columns=4)
