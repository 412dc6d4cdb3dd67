"""The figure of a path in ``C``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from svmqp.core.arrays import Array
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.plot import style

if TYPE_CHECKING:
    from svmqp.svm.selection.path import CPath

_LABELS = {"alpha/C": r"$\alpha_i / C$", "alpha": r"$\alpha_i$", "b": "$b$", "support": "samples"}
_GRID = 300  # a line in C is a curve on a logarithmic axis, so it needs points between its ends
_MOST_KNOTS = 300  # more breakpoints than these cannot be told apart, and are not marked


def c_path(path: CPath, ax: Axes | None = None, *, show: str = "alpha/C") -> Axes:
    """A path against ``C``, on a logarithmic axis, with its breakpoints marked along the foot.

    ``show`` is "alpha/C" or "alpha", for a curve a sample; "b"; or "support", for the numbers of
    free and bound support vectors.
    """
    if show not in _LABELS:
        raise InputError(f"show must be one of {listing(map(repr, _LABELS))}, not {show!r}.")
    ax, knots = style.panel(ax), path.breakpoints
    ax.set_xscale("log")
    marked = knots if knots.size <= _MOST_KNOTS else knots[[0, -1]]
    C = np.union1d(np.geomspace(knots[0], knots[-1], _GRID), marked)
    if show == "b":
        C = np.union1d(C, knots)
        ax.plot(C, np.interp(C, knots, path.b), color=style.INK)
    elif show == "support":
        _counts(ax, path)
    else:
        _curves(ax, path, C, path._between(C) / (C[:, None] if show == "alpha/C" else 1.0))
    if marked.size > 2:
        foot = np.zeros(marked.size - 2)
        on_axis = ax.get_xaxis_transform()
        ax.plot(marked[1:-1], foot, "|", color=style.GREY, transform=on_axis, label="breakpoint")
    ax.margins(x=0)
    title = f"Linear pieces: {max(knots.size - 1, 1):,}"
    return style.finish(ax, "$C$", _LABELS[show], title, columns=2 if show == "support" else 3)


def _curves(ax: Axes, path: CPath, C: Array, heights: Array) -> None:
    """A curve for each sample that is ever a support vector, by class."""
    model, used = path.model, heights.any(axis=0)
    for k, sign in enumerate((-1, 1)):
        lines = [np.column_stack([C, curve]) for curve in heights.T[used & (model.y == sign)]]
        curves = LineCollection(lines, colors=style.COLOURS[k], linestyles=style.DASHES[1 - k])
        curves.set(linewidth=np.clip(8 / np.sqrt(used.sum()), 0.4, 1.6))
        # Two alphas of opposite classes often move as one, so the dashes go on top.
        curves.set(label=f"class {style.literal(model.classes[k])}", zorder=3 - k)
        ax.add_collection(curves, autolim=False)  # matplotlib 3.10 gets it wrong on a log axis
    ax.update_datalim([(C[0], heights.min()), (C[-1], heights.max())])
    ax.autoscale_view()


def _counts(ax: Axes, path: CPath) -> None:
    knots = path.breakpoints
    for k, (label, counts) in enumerate(path._counts().items()):
        look: dict[str, Any] = {"color": style.COLOURS[2 + k], "linestyle": style.DASHES[k]}
        ax.stairs(counts, knots, baseline=None, label=label, linewidth=1.5, **look)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
