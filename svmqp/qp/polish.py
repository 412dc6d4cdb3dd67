"""Polishing: find the active set, and solve its linear system to the last digit.

With the rows ``R`` and all columns but ``F`` held at their bounds, the KKT conditions are linear::

    [ P_FF  -A_RF' ] [ x_F ]   [ -c_F - P_FN x_N ]
    [ -A_RF    0   ] [ y_R ] = [ -b_R + A_RN x_N ]

and every other multiplier is exactly 0. Everything here expects a well-scaled Program.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import EPS, Array, scattered, submatrix
from svmqp.core.deadline import Deadline
from svmqp.core.precision import Extended
from svmqp.qp import proximal
from svmqp.qp.program import ActiveSet, Point, Program
from svmqp.qp.saddle import Saddle, sparse_lu

_GUESSES = 3  # active sets read off a point, before any are searched for
_REFINEMENTS = 30
_NEGLIGIBLE = 1e-22  # a step this small beside the point is at the limit of extended precision
_LAST_STEP = 1e-13  # the square of which is far below that limit
_PROXIMAL = 1e-10  # makes a degenerate system regular; refinement then removes its effect
_VANISHING = 1e-40
_FLAT = 1e4  # the size of x over that of a gradient whose terms have all but cancelled
# Multiples of the data's rounding that are taken for 0. The last is the arithmetic's own.
_WIDTHS = (100.0, 1.0, 1e-5)
# Where noise cannot be measured: a share of the largest entry, and the least that this counts as.
_NOISE_GUESSES = ((1e-15, 1e-7), (1e-20, 1e-7), (1e-11, 1.0), (0.0, 0.0))
_BEYOND_NOISE = 1e-9

# From residuals of the columns F and the rows R to changes of x and y.
_Backsolve = Callable[[Array, Array], tuple[Array, Array]]


def polished(program: Program, point: Point, deadline: Deadline, steps: int) -> Iterator[Point]:
    """Candidates for the optimum near ``point``, cheapest method first; the caller checks them.

    The active set is the point's basis, or is read off the point. If that fails, the proximal
    method of multipliers looks for it, in at most ``steps`` Newton steps.
    """
    with suppress(RuntimeError):  # a singular matrix
        if point.basis is not None:
            yield from _on_vertex(program, point, point.basis)
        else:
            yield from _on_guessed_sets(program, point, deadline)
    if not steps or point.basis is not None:
        return
    active = guess(program, point)
    with suppress(RuntimeError):  # the shift hides what an ill-conditioned system barely says
        yield from _on_active_set(program, point, active, _VANISHING)
    if proximal.balance_at(program, point) > _FLAT:
        with suppress(RuntimeError):  # what a singular P barely says may be its rounding alone
            yield from _on_active_set(program, point, active, balance=1.0)
    with suppress(RuntimeError):
        for closer, active in proximal.rounds(program, point, deadline, steps):
            yield from _on_active_set(program, closer, active)


def _on_vertex(program: Program, point: Point, basis: ActiveSet) -> Iterator[Point]:
    """The system of a basis is regular, so the noise in each entry can be measured."""
    system = _ActiveSystem(program, basis)
    if system.F.size != system.R.size or not system.F.size:
        yield from (replace(found, basis=basis) for found in _on_active_set(program, point, basis))
        return
    lu = sparse_lu(system.B.tocsc(), relax=1, panel_size=1)

    def backsolve(dual: Array, primal: Array) -> tuple[Array, Array]:
        return lu.solve(primal), lu.solve(dual, trans="T")

    x, y = system.solve(point, backsolve)
    noise_x, noise_y = system.noise(x.high, y.high, backsolve)
    candidates = (
        system.rounded(
            x, y, _with_floor(width * noise_x, x.high), _with_floor(width * noise_y, y.high), width
        )
        for width in _WIDTHS
    )
    yield from (replace(found, basis=basis) for found in _distinct(candidates))


def _on_guessed_sets(program: Program, point: Point, deadline: Deadline) -> Iterator[Point]:
    active = guess(program, point)
    for _ in range(_GUESSES):
        candidates = _on_active_set(program, point, active)
        yield (point := next(candidates))
        yield from candidates
        previous, active = active, guess(program, point)
        if deadline.passed or _same(previous, active):
            return


def _on_active_set(
    program: Program,
    point: Point,
    active: ActiveSet,
    shift: float = _PROXIMAL,
    balance: float | None = None,
) -> Iterator[Point]:
    """The solution nearest to ``point`` of a system that may have many."""
    system = _ActiveSystem(program, active)
    backsolve = system.regularised(shift, balance or proximal.balance_at(program, point))
    yield from _solved(system, point, backsolve)


def on_factored_set(
    program: Program, point: Point, active: ActiveSet, backsolve: _Backsolve, shifted: bool = False
) -> Iterator[Point]:
    """The same for a system that the caller has factored.

    Unless it is ``shifted``, it must be regular, and solved for ``point``. Each step of refinement
    then gains as many digits as that solve did.
    """
    negligible = _NEGLIGIBLE if shifted else _LAST_STEP
    return _solved(_ActiveSystem(program, active), point, backsolve, negligible)


def _solved(
    system: _ActiveSystem, point: Point, backsolve: _Backsolve, negligible: float = _NEGLIGIBLE
) -> Iterator[Point]:
    x, y = system.solve(point, backsolve, negligible)

    def rounded(share: float, least_size: float) -> Point:
        noise_x, noise_y = (share * np.abs(v.high).max(initial=least_size) for v in (x, y))
        return system.rounded(x, y, noise_x, noise_y, width=100.0)

    for found in _distinct(starmap(rounded, _NOISE_GUESSES)):
        yield found
        if _is_far_off(system.program, found):
            return


def _is_far_off(program: Program, point: Point) -> bool:
    """Whether a bound or a price's sign is broken by more than any guess of the noise can mend."""
    lower, upper = program.entry_bounds
    values, prices = np.append(point.x, program.A @ point.x), np.append(point.z, point.y)
    reach = np.full(point.x.size, _BEYOND_NOISE * np.abs(point.x).max(initial=1.0))
    broken = np.maximum(lower - values, values - upper) > np.append(reach, program.row_terms(reach))
    wrong = np.isinf(np.where(program.sense * prices > 0, lower, upper)) * np.abs(prices)
    return bool(broken.any() or wrong.max() > _BEYOND_NOISE * np.abs(prices).max(initial=1.0))


def _distinct(points: Iterable[Point]) -> Iterator[Point]:
    """The points, less each that repeats the one before."""
    last = None
    for point in points:
        numbers = np.concatenate([point.x, point.y, point.z])
        if last is None or (numbers != last).any():
            yield point
        last = numbers


def guess(program: Program, point: Point) -> ActiveSet:
    """Hold whatever has a multiplier larger than its slack."""
    sense, activity = program.sense, program.A @ point.x
    return ActiveSet(
        _held(activity - sense * point.y, program.row_lower, program.row_upper),
        _held(point.x - sense * point.z, program.lower, program.upper),
    )


def _held(pushed: Array, lower: Array, upper: Array) -> Array:
    return np.where(pushed <= lower, lower, np.where(pushed >= upper, upper, np.nan))


def _same(a: ActiveSet, b: ActiveSet) -> bool:
    pairs = ((a.rows, b.rows), (a.columns, b.columns))
    return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


class _ActiveSystem:
    """The linear system of one active set, whose matrix of rows is ``B = A_RF``."""

    def __init__(self, program: Program, active: ActiveSet) -> None:
        self.program, self.active = program, active
        self.F, self.R = np.flatnonzero(active.free_columns), np.flatnonzero(active.held_rows)

    @cached_property
    def B(self) -> sparse.csr_array:
        return submatrix(self.program.A, self.active.held_rows, self.active.free_columns)

    def regularised(self, shift: float, balance: float) -> _Backsolve:
        """A row with one entry fixes its column, so both are left out of the factor."""
        program, B, shift = self.program, self.B, self.program.sense * shift
        free, (m, n) = self.active.free_columns, B.shape
        P = sparse.csr_array((n, n)) if program.P is None else submatrix(program.P, free, free)
        single = np.flatnonzero(np.diff(B.indptr) == 1)
        single = single[B.data[B.indptr[single]] != 0]
        fixed, first = np.unique(B.indices[B.indptr[single]], return_index=True)
        single, BT = single[first], B.T
        entry, rows, columns = B.data[B.indptr[single]], np.ones(m, bool), np.ones(n, bool)
        rows[single] = columns[fixed] = False
        rest = submatrix(P, columns, columns), submatrix(B, rows, columns)
        saddle = Saddle(rest[0], shift / balance, rest[1], shift * balance)

        def backsolve(dual: Array, primal: Array) -> tuple[Array, Array]:
            dx, dy = scattered(primal[single] / entry, fixed, n), np.zeros(m)
            if rows.any() or columns.any():
                sides = -(dual + P @ dx)[columns], (primal - B @ dx)[rows]
                dx[columns], dy[rows] = saddle.solve(*sides)
            dy[single] = (dual + P @ dx - BT @ dy)[fixed] / entry
            return dx, dy

        return backsolve

    def solve(
        self, start: Point, backsolve: _Backsolve, negligible: float = _NEGLIGIBLE
    ) -> tuple[Extended, Extended]:
        """Iterative refinement from ``start``, with residuals in extended precision."""
        program, active, F, R = self.program, self.active, self.F, self.R
        x = program.on_bounds(np.where(active.free_columns, start.x, active.columns))
        y = Extended(np.where(active.held_rows, start.y, 0.0))
        held, last = program.on_bounds(active.rows, start.x.size), np.inf
        for _ in range(_REFINEMENTS):
            dual = program.reduced_costs(x, y).rounded()[F]
            primal = (held - program.extended_A @ x).rounded()[R]
            dx, dy = backsolve(dual, primal)
            size = np.abs(np.concatenate([dx, dy])).max(initial=0.0)
            if not 0 < size < 0.9 * last:
                break
            x = (x + scattered(dx, F, start.x.size)).normalised()
            y = (y + scattered(dy, R, start.y.size)).normalised()
            if size < negligible * np.abs(np.concatenate([x.high, y.high])).max():
                break
            last = size
        return x, y

    def noise(self, x: Array, y: Array, backsolve: _Backsolve) -> tuple[Array, Array]:
        """How far each entry of x and y moves when every term is off by one rounding error."""
        rng, F, R = np.random.default_rng(0), self.F, self.R
        terms = self.program.column_terms(x, y)[F], self.program.row_terms(x)[R]
        moves = backsolve(*((EPS * t * rng.normal(size=(3, t.size))).T for t in terms))
        dx, dy = (np.abs(move).sum(axis=1) / 3 for move in moves)
        return scattered(dx, F, x.size), scattered(dy, R, y.size)

    def rounded(self, x: Extended, y: Extended, noise_x: Any, noise_y: Any, width: float) -> Point:
        """The point, with entries within their noise of 0 or a bound put there.

        A reduced cost is noise if it is within ``width`` rounding errors of its terms.
        """
        program, free = self.program, self.active.free_columns
        lower, upper = (side[: free.size] for side in program.extended_bounds)
        for target in (lower, upper, Extended(0.0)):
            x = target.where(free & (np.abs((x - target).rounded()) <= noise_x), x)
        y = y.scaled(np.abs(y.high) > noise_y)
        z = program.reduced_costs(x, y).rounded()
        z[free | (np.abs(z) <= width * EPS * program.column_terms(x.high, y.high))] = 0.0
        return Point(x.high + 0.0, y.high + 0.0, z, refined=(x, y))


def _with_floor(noise: Array, v: Array) -> Array:
    """An entry that is zero by structure picks up rounding errors from the solve itself."""
    return noise + _NEGLIGIBLE * max(np.abs(v).max(initial=0.0), 1.0)
