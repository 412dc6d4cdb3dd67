"""Why a multiplier exists: the gradients of an objective and a constraint, drawn on contours."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from svmqp.core.arrays import Array, as_number, as_vector
from svmqp.errors import InputError
from svmqp.plot import style

_GRID = 121
_ARROW = 0.6  # the longer arrow, as a share of the reach


def gradients(
    objective: Any, constraint: Any = None, *, at: Any, reach: float = 2.5, ax: Axes | None = None
) -> Axes:
    """The level lines of ``f``, a constraint, and both gradients at the point ``at`` (2,).

    ``objective`` is a SymPy expression in two symbols, which are taken in alphabetical order.
    ``constraint`` is ``sympy.Eq(g, 0)``, or an inequality such as ``g <= 0``; its gradient points
    out of the feasible side, and is drawn only if the point is on its edge. The two arrows share
    one scale, so where they are opposed their ratio is the multiplier. The view extends ``reach``
    each way from the point.
    """
    if not isinstance(objective, sympy.Expr):
        raise InputError(f"objective must be a SymPy expression, not {objective!r}.")
    g = sympy.S.Zero if constraint is None else _excess(constraint)
    symbols = sorted(objective.free_symbols | g.free_symbols, key=str)
    if len(symbols) != 2:
        raise InputError(f"This figure needs exactly two symbols, not {symbols}.")
    point = as_vector(at, "at", 2, "symbol")
    reach = as_number(reach, "reach", positive=True)
    grid = np.meshgrid(*(np.linspace(x - reach, x + reach, _GRID) for x in point))
    ax = style.panel(ax)
    _levels(ax, grid, _values(objective, symbols, grid), float(_values(objective, symbols, point)))
    arrows = {r"$\nabla f$": _gradient(objective, symbols, point)}
    if constraint is not None:
        heights = _values(g, symbols, grid)
        _constraint(ax, grid, heights, shaded=not isinstance(constraint, sympy.Eq))
        if abs(_values(g, symbols, point)) <= 1e-6 * np.nanmax(np.abs(heights)):
            arrows[r"$\nabla g$"] = _gradient(g, symbols, point)
    _arrows(ax, point, arrows, _ARROW * reach)
    ax.plot(*point, "o", color=style.INK, label=f"({point[0]:.3g}, {point[1]:.3g})", zorder=6)
    ax.set(xlim=grid[0][0, [0, -1]], ylim=grid[1][[0, -1], 0], aspect="equal")
    x_name, y_name = (f"${sympy.latex(symbol)}$" for symbol in symbols)
    return style.finish(ax, x_name, y_name, columns=4)


def _excess(constraint: Any) -> Any:
    """The ``g`` of ``g = 0`` or ``g <= 0``."""
    if isinstance(constraint, sympy.Eq):
        return constraint.lhs - constraint.rhs
    if isinstance(constraint, sympy.LessThan | sympy.GreaterThan):
        return constraint.lts - constraint.gts
    raise InputError(f"constraint must be sympy.Eq(a, b), a <= b or a >= b, not {constraint!r}.")


def _values(expression: Any, symbols: list[Any], where: Any) -> Array:
    """NaN outside the expression's domain, which is left blank."""
    with np.errstate(all="ignore"):
        return sympy.lambdify(symbols, expression)(*where) + np.zeros_like(where[0])


def _gradient(expression: Any, symbols: list[Any], point: Array) -> Array:
    return np.array([_values(expression.diff(symbol), symbols, point) for symbol in symbols])


def _levels(ax: Axes, grid: Any, f: Array, through: float) -> None:
    trace: Any = contour_generator(grid[0], grid[1], f)
    levels = np.nanquantile(f, np.linspace(0.1, 0.95, 8) ** 2)
    curves = [curve for level in levels for curve in trace.lines(level)]
    ax.add_collection(LineCollection(curves, colors=style.GREY, lw=0.5, label="levels of $f$"))
    ax.add_collection(LineCollection(trace.lines(through), colors=style.INK, lw=1.2, ls="--"))


def _constraint(ax: Axes, grid: Any, g: Array, shaded: bool) -> None:
    edge: Any = contour_generator(grid[0], grid[1], g).lines(0)
    ax.add_collection(LineCollection(edge, colors=style.GREEN, lw=2, label="$g = 0$"))
    if shaded:
        ax.contourf(*grid, g, [-np.inf, 0], colors=[style.GREEN], alpha=0.13)
        ax.fill([], [], color=style.GREEN, alpha=0.13, lw=0, label="feasible")


def _arrows(ax: Axes, point: Array, arrows: dict[str, Array], length: float) -> None:
    longest = max(np.linalg.norm(arrow) for arrow in arrows.values())
    for (name, arrow), colour in zip(arrows.items(), style.COLOURS, strict=False):
        if np.linalg.norm(arrow) > 1e-9:
            step = length * arrow / longest
            head = {"arrowstyle": "-|>", "color": colour, "lw": 2.2, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", tuple(point + step), tuple(point), arrowprops=head, zorder=5, gid=name)
            u, v = point + step + 0.2 * length * step / np.linalg.norm(step)
            ax.text(u, v, name, color=colour, size="large", ha="center", va="center")
