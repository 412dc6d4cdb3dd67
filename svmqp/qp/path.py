"""The path of the optimum of a Program whose costs and bounds move with a number ``t``."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.core import worker
from svmqp.core.arrays import Array, Indices, Mask, tidied
from svmqp.core.deadline import Deadline
from svmqp.core.driver import drive
from svmqp.core.options import Options
from svmqp.core.progress import progress
from svmqp.errors import SolverError, TimeLimitError
from svmqp.qp.form import ProgramForm
from svmqp.qp.program import ActiveSet, Point, Program
from svmqp.qp.proofs import Infeasible
from svmqp.qp.scaling import Scaling
from svmqp.qp.sensitivity.ranging import end_of
from svmqp.qp.vertex.basis import Unverified
from svmqp.qp.vertex.complementary import (
    FREE,
    ComplementaryBasis,
    KKTMatrix,
    MovingInstance,
    States,
    Stretch,
    follow,
)
from svmqp.qp.vertex.crash import optimal_basis

End = Literal["infeasible", "unbounded", "not traced"] | None  # None is the end that was asked for

SAME = 1e-10  # the relative difference within which two bases give one line, or one point
_INSIDE = (3 - math.sqrt(5)) / 2  # a share of the range at which no tie is likely


class ParametricQP:
    """A Program, scaled and stated as a minimum, with ``units`` and ``price_units`` to match.

    ``data`` are its costs and bounds in its own units, at rest.
    """

    def __init__(self, program: Program) -> None:
        self._scaling = scaling = Scaling.of(program)
        scaled, self._sense = scaling.apply(program), program.sense
        self.kkt = KKTMatrix(scaled.A, None if scaled.P is None else program.sense * scaled.P)
        self.units = np.r_[scaling.columns, 1 / scaling.rows]
        self.price_units = program.sense / (scaling.objective * self.units)

    def scaled(self, data: MovingInstance) -> MovingInstance:
        units = self.units
        return MovingInstance(data.cost / self.price_units, data.lower / units, data.upper / units)

    def basis_at(self, data: MovingInstance, near: Point, deadline: Deadline) -> ComplementaryBasis:
        """An optimal basis of the scaled ``data`` at 0, from a point in the program's units."""
        point = self._scaling.inverse.undo(near)
        point = replace(point, y=self._sense * point.y, z=self._sense * point.z)
        return optimal_basis(self.kkt, data, point, deadline)


def at_rest(program: Program) -> MovingInstance:
    """The program's costs and bounds, with rates of 0."""
    cost = np.r_[program.c, np.zeros(program.A.shape[0])]
    return MovingInstance(*(np.array([a, np.zeros(a.size)]) for a in (cost, *program.entry_bounds)))


@dataclass(frozen=True, eq=False)
class OptimalBasis:
    """A ``basis`` that is optimal for the scaled ``data``, to be followed as they begin to move."""

    qp: ParametricQP
    data: MovingInstance
    basis: ComplementaryBasis
    deadline: Deadline

    @classmethod
    def of(cls, program: Program, near: Point, deadline: Deadline) -> OptimalBasis:
        qp = ParametricQP(program)
        data = qp.scaled(at_rest(program))
        return cls(qp, data, qp.basis_at(data, near, deadline), deadline)

    def _moving(self, cost: Array, lower: Array, upper: Array) -> MovingInstance:
        values = self.data.cost[0], self.data.lower[0], self.data.upper[0]
        pairs = zip(values, (cost, lower, upper), strict=True)
        return MovingInstance(*(np.array([now, rate * np.isfinite(now)]) for now, rate in pairs))

    def _stretches(self, moving: MovingInstance) -> Iterator[Stretch]:
        steps = follow(self.basis, moving, 0.0, math.inf, self.deadline)
        return (found for found in steps if isinstance(found, Stretch))

    def is_unique(self, entries: Indices) -> bool:
        """Whether these columns' values, or rows' prices, are the same at every optimum.

        Opposite moves in a random direction select the extreme ones.
        """
        move = np.random.default_rng(0).uniform(1, 2, entries.size)
        down, up = (next(self.slopes(entries, side * move), None) for side in (-1, +1))
        return bool(down and up and np.allclose(down[1][0], up[1][0], rtol=SAME, atol=0))

    def slopes(self, entries: Indices, rates: Array | float) -> Iterator[tuple[float, Array]]:
        """Each stretch's end, and the lines of these columns' values or rows' prices on it, as
        their scaled costs or limits move."""
        moves, is_column = np.zeros(self.qp.kkt.size), np.arange(self.qp.kkt.size) < self.qp.kkt.n
        moves[entries] = rates
        limits = moves * ~is_column
        for found in self._stretches(self._moving(moves * is_column, limits, limits)):
            yield found.end, np.where(is_column, found.v, found.d)[:, entries]

    def departure(self, cost: Array, lower: Array, upper: Array) -> Departure | None:
        """As the costs and bounds of the columns and then the rows begin to move at these rates,
        in the program's units. None if there is then no optimum."""
        units, price_units, n = self.qp.units, self.qp.price_units, self.qp.kkt.n
        rates = cost / price_units, lower / units, upper / units
        moving = self._moving(*rates)
        if (found := next(self._stretches(moving), None)) is None:
            return None
        v, d = found.v * units, found.d * price_units
        terms = np.r_[cost * v[0], d[0] * v[1]]
        t = min(found.end / 2, 1 / (np.abs(rates).max() or 1.0))  # scaled data are near 1
        return Departure(
            float(tidied(terms.sum(), np.abs(terms).sum())),
            Point(v[1, :n], d[1, n:], d[1, :n]),
            replace(self, data=moving.at(t, 0.0), basis=found.basis),
        )


class Departure(NamedTuple):
    """The rates of the ``objective`` and of the ``point``, and the optimum some way ``beyond``."""

    objective: float
    point: Point
    beyond: OptimalBasis


@dataclass(frozen=True, eq=False)
class MovingProgram:
    """The matrices of ``program``, with ``data`` at ``t - origin`` for its costs and bounds."""

    program: Program
    data: MovingInstance
    origin: float

    def at(self, t: float) -> Program:
        data, n = self.data.at(t - self.origin), self.program.c.size
        (lower, row_lower), (upper, row_upper) = (
            np.split(bound[0], [n]) for bound in (data.lower, data.upper)
        )
        A, P, maximize = self.program.A, self.program.P, self.program.maximize
        return Program(data.cost[0, :n], A, row_lower, row_upper, lower, upper, P, 0.0, maximize)

    def room(self) -> tuple[float, float]:
        """The range of ``t`` in which no lower bound exceeds its upper."""
        width, rate = self.data.upper - self.data.lower
        if (width[rate == 0] < 0).any():
            return math.inf, -math.inf
        low = (-width[rate > 0] / rate[rate > 0]).max(initial=-np.inf)
        high = (-width[rate < 0] / rate[rate < 0]).min(initial=np.inf)
        return end_of(self.origin, low), end_of(self.origin, high)


class PathPiece(NamedTuple):
    """From ``start`` to ``end``, the optimum is ``on_line(x, t - origin)``, with prices ``y``.

    Of the columns and then the rows, the ``binding`` ones stay on a bound; ``states`` is a basis.
    """

    start: float
    end: float
    x: Array
    y: Array
    binding: Mask
    states: States

    def active_set(self, program: Program, x: Array) -> ActiveSet:
        """The bounds of ``program`` that are held at its optimum ``x``."""
        (lower, upper), v = program.entry_bounds, np.r_[x, program.A @ x]
        held = np.where(v - lower <= upper - v, lower, upper)
        held = np.where(self.states == FREE, np.nan, np.where(np.isinf(held), 0.0, held))
        return ActiveSet(held[x.size :], held[: x.size])


class Trace(NamedTuple):
    """The ``pieces`` in rising order, and what lies ``below`` and ``above`` them."""

    pieces: list[PathPiece]
    below: End
    above: End


def trace(moving: MovingProgram, low: float, high: float, options: Options) -> Trace | None:
    """The path from ``low`` to ``high``; None if nothing there has an optimum.

    One problem is solved, and its optimum is followed both ways. Raises ``Unverified`` or
    ``TimeLimitError`` if not even that one is found.
    """
    first, last = moving.room()
    ends: dict[int, End] = {
        -1: "infeasible" if first > low else None,
        +1: "infeasible" if last < high else None,
    }
    low, high, deadline = max(low, first), min(high, last), options.deadline
    if low > high or (found := _some_optimum(moving, low, high, options)) is None:
        return None
    program, pieces = moving.program, []
    large = program.has_large_bases if program.P is None else program.has_slow_factors
    steps = worker.stream(
        _steps, moving, low, high, *found, deadline, deadline=deadline, large=large
    )
    unfinished = {-1, +1}
    try:
        for step in progress("Following the path", steps, unit=" pieces"):
            if isinstance(step, PathPiece):
                pieces.append(step)
            else:
                side, end = step
                unfinished.remove(side)
                ends[side] = end or ends[side]
    except (TimeLimitError, SolverError):
        if not pieces:
            raise
    ends |= dict.fromkeys(unfinished, "not traced")
    pieces = [piece for piece in pieces if piece.start < piece.end] or pieces[:1]
    return Trace(sorted(pieces, key=lambda piece: piece.start), ends[-1], ends[+1])


def _steps(
    moving: MovingProgram, low: float, high: float, t: float, near: Point, deadline: Deadline
) -> Iterator[PathPiece | tuple[int, End]]:
    """The optimum at ``t``; then for each side, its pieces and how it ends."""
    qp, origin = ParametricQP(moving.at(t)), moving.origin
    data, n = qp.scaled(moving.data), qp.kkt.n
    basis = qp.basis_at(data.at(t - origin), near, deadline)

    def piece(stretch: Stretch, side: int, start: float, end: float) -> PathPiece:
        v, d = (line * [[1.0], [side]] for line in (stretch.v, stretch.d))
        binding = (v == data.lower).all(axis=0) | (v == data.upper).all(axis=0)
        x, y = v[:, :n] * qp.units[:n], d[:, n:] * qp.price_units[n:]
        return PathPiece(min(start, end), max(start, end), x, y, binding, stretch.basis.states)

    v, w = np.hsplit(basis.solve(data)[0], 2)
    yield piece(Stretch(t, t, basis, v, w + data.cost), +1, t, t)
    for side, limit in ((-1, low), (+1, high)):
        start, stop, verdict = t, side * (limit - origin), None
        try:
            for found in follow(basis, data.at(0.0, side), side * (t - origin), stop, deadline):
                if isinstance(found, Stretch):
                    end = end_of(origin, side * found.end) if origin else side * found.end
                    end = limit if found.end == stop else end
                    end = max(min(end, start), low) if side < 0 else min(max(end, start), high)
                    yield piece(found, side, start, end)
                    start = end
                else:
                    verdict = found
        except Unverified:
            continue
        yield side, verdict


def _some_optimum(
    moving: MovingProgram, low: float, high: float, options: Options
) -> tuple[float, Point] | None:
    """A ``t`` that has an optimum, and a solver's point there."""
    t = inside(low, high)
    outcome = drive(ProgramForm(moving.at(t), options))
    if outcome.proof is not None:
        ends = []
        for maximize, limit in ((False, low), (True, high)):
            outcome = drive(ProgramForm(_solvable(moving, low, high, maximize), options))
            if isinstance(outcome.proof, Infeasible):
                return None
            ends.append(limit if outcome.proof else moving.origin + outcome.answer.point.x[-1])
        t = inside(*ends)
        outcome = drive(ProgramForm(moving.at(t), options))
    return t, outcome.answer.point


def inside(low: float, high: float) -> float:
    """A number in the range that is unlikely to be a breakpoint."""
    if math.isfinite(high - low):
        return low + _INSIDE * (high - low)
    if math.isfinite(low):
        return low + _INSIDE * max(abs(low), 1.0)
    return high - _INSIDE * max(abs(high), 1.0) if math.isfinite(high) else _INSIDE


def _solvable(moving: MovingProgram, low: float, high: float, maximize: bool) -> Program:
    """The LP in ``(x, y, t - origin)`` for the least or greatest ``t`` that has an optimum.

    That is so where the constraints and the dual's constraints can both be met.
    """
    program, data = moving.program, moving.data
    (m, n), A, sense = program.A.shape, program.A, program.sense
    entries, cost = sparse.vstack([sparse.eye_array(n), A]), sense * data.cost[:, :n]
    blocks = [
        [entries, None, -data.lower[1][:, None]],
        [entries, None, -data.upper[1][:, None]],
        [None if program.P is None else sense * program.P, -A.T, cost[1][:, None]],
    ]
    matrix = sparse.block_array(
        [[b if b is None else sparse.coo_array(b) for b in r] for r in blocks]
    )
    least = np.where(np.isfinite(data.upper[0]), -np.inf, 0.0)  # of each multiplier
    most = np.where(np.isfinite(data.lower[0]), np.inf, 0.0)
    far = np.full(n + m, np.inf)
    return Program(
        np.r_[np.zeros(n + m), 1.0],
        sparse.csr_array(matrix),
        np.r_[data.lower[0], -far, least[:n] - cost[0]],
        np.r_[far, data.upper[0], most[:n] - cost[0]],
        np.r_[-far[:n], least[n:], low - moving.origin],
        np.r_[far[:n], most[n:], high - moving.origin],
        maximize=maximize,
    )
