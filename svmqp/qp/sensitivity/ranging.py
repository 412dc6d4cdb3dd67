"""One-sided prices, ranges and uniqueness at an optimal vertex, in the terms of ``qp.vertex``.

Each is the optimum of an auxiliary LP, either over the *cone* of directions in which the vertex
can move, or over the *face* of points that are complementary to some multipliers. None therefore
depends on the basis, which only offers a ratio test: if its limit is shown to be the true one, the
auxiliary LP is skipped. ``side`` is +1 for an increase and -1 for a decrease.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmqp.core.arrays import Array, Indices, Mask, tidied
from svmqp.core.deadline import Deadline
from svmqp.errors import SolverError
from svmqp.qp import simplex
from svmqp.qp.program import ActiveSet, Program
from svmqp.qp.sensitivity.moves import Move, Moves
from svmqp.qp.vertex.basis import FINEST, RESOLUTION, Basis, Unverified
from svmqp.qp.vertex.parametric import ParametricLP
from svmqp.qp.vertex.pivots import Contradiction, Instance, UnboundedEdge, Vertex, least_ratio


class Segment(NamedTuple):
    """A linear piece of the optimal value: its slope, its signed length, and a basis on it."""

    slope: float
    length: float
    basis: Basis


class OptimalVertex:
    """An optimal ``vertex`` of an instance of ``parametric``, and the questions that it answers."""

    def __init__(self, parametric: ParametricLP, vertex: Vertex) -> None:
        self.parametric, self.vertex = parametric, vertex
        self.instance, self.basis, self.v, self.d = (
            vertex.instance,
            vertex.basis,
            vertex.v,
            vertex.d,
        )
        self.cone = self.instance.cone(self.v)
        self.moves = Moves(parametric, vertex, self.cone)
        self._origin = np.zeros(self.v.size)
        self._is_basic = np.zeros(self.v.size, dtype=bool)
        self._is_basic[self.basis.basic] = True

    @classmethod
    def of(cls, program: Program, basis: ActiveSet | None, deadline: Deadline) -> OptimalVertex:
        """An optimum of a program that has one, sought from ``basis``.

        The usual resolution is far above rounding, so that no tie is missed. If a finer one tells
        apart what that took for ties, they are real differences, and the finest is used.
        """
        if basis is None:
            with suppress(SolverError):
                basis = simplex.solve(program, deadline).basis

        def at(resolution: float) -> OptimalVertex | None:
            parametric = ParametricLP(program, resolution, deadline)
            found = parametric.solve(parametric.instance, *parametric.start(basis))
            return cls(parametric, found) if isinstance(found, Vertex) else None

        usual, finer = at(RESOLUTION), at(10 * FINEST)
        if finer is not None and not (usual and np.array_equal(usual._ties, finer._ties)):
            return at(FINEST) or finer
        if usual is None:
            raise Unverified("the LP is within rounding of having no optimum")
        return usual

    @property
    def _ties(self) -> Mask:
        return np.array([self.cone.lower == 0, self.cone.upper == 0, self.d == 0])

    def moved(self, instance: Instance, basis: Basis, near: Array) -> OptimalVertex:
        """The optimum of another instance, which is known to have one."""
        found = self.parametric.solve(instance, basis, near)
        if not isinstance(found, Vertex):
            raise Unverified("a breakpoint has no optimum")
        return OptimalVertex(self.parametric, found)

    def rhs_segment(self, k: int, side: int) -> Segment:
        """The piece that begins here as both bounds of entry ``k`` move to ``side``.

        Its slope is the extreme ``d[k]`` among all optimal multipliers. It lasts while some point
        is complementary to those multipliers.
        """
        move = self.moves.cheapest(k, side)
        if move is None:
            return Segment(side * np.inf, 0.0, self.basis)
        face = self.instance.face(move.d, -side * self.parametric.system.unit(k))
        trailing = face.lower[k] if side > 0 else face.upper[k]  # the bound that pushes v[k] along
        if np.isinf(trailing):
            return Segment(0.0, side * np.inf, move.basis)
        onward = face.with_bounds(k, *sorted((trailing, side * np.inf)))
        return Segment(move.d[k], self._reach(onward, move, k, side) - trailing, move.basis)

    def cost_step(self, j: int, side: int, cone: Instance) -> float:
        """How far ``cost[j]`` can move to ``side`` while the optimum with this ``cone`` stays one.

        That is the least cost of a direction in the cone that moves ``v[j]`` one unit against it.
        """
        if (cone.lower[j] if side > 0 else cone.upper[j]) == 0:
            return side * np.inf
        rates = side * self.basis.rates(j)
        rivals = np.flatnonzero(cone.movable(self._origin, -rates))
        if not rivals.size:
            return side * np.inf
        step, entering = least_ratio(np.abs(self.d[rivals]), rates[rivals], rivals)
        if self.basis.stays_within(entering, -np.sign(rates[entering]), cone.lower, cone.upper):
            return side * step
        # On M v = 0 the cost equals d.v, which is a sum in which nothing cancels.
        instance = replace(cone.with_bounds(j, -side, -side), cost=self.d)
        found = self.parametric.solve(instance, self.basis, self._origin)
        if isinstance(found, UnboundedEdge):
            raise Unverified("an optimum has an improving direction")
        return side * (np.inf if isinstance(found, Contradiction) else float(self.d @ found.v))

    def extreme(self, j: int, side: int) -> Vertex | None:
        """The optimal vertex whose ``v[j]`` lies furthest to ``side``; None if there is no end."""
        face = self.instance.face(self.d, -side * self.parametric.system.unit(j))
        return self._over_face(face, self.basis)

    @cached_property
    def primal_unique(self) -> bool:
        """Whether no non-basic entry can leave its place at no cost."""
        face = self.cone.face(self.d, self._origin)
        idle = ~self._is_basic & (face.lower < face.upper)
        for entries, signs in self._probes(idle, np.isinf(face.lower) & np.isinf(face.upper)):
            cost = self._origin.copy()
            cost[entries] = -signs
            found = self.parametric.solve(replace(face, cost=cost), self.basis, self._origin)
            if isinstance(found, UnboundedEdge):
                return False
        return True

    @cached_property
    def dual_unique(self) -> bool:
        """Whether no basic entry that rests on a bound can have a multiplier."""
        resting = self._is_basic & ((self.cone.lower == 0) | (self.cone.upper == 0))
        for entries, signs in self._probes(resting, self.cone.lower == self.cone.upper):
            found = self.parametric.solve(
                self.cone.shifted(entries, signs), self.basis, self._origin
            )
            if not isinstance(found, Vertex) or found.d[entries].any():
                return False
        return True

    def unique_values(self, columns: int) -> bool:
        """Whether all optima agree in the first ``columns``, whatever auxiliary ones may do."""
        if self.primal_unique or columns == self.parametric.system.n:
            return self.primal_unique
        # A random cost on those columns is flat over the optima just if none of them can move.
        face, cost = self.cone.face(self.d, self._origin), self._origin.copy()
        cost[:columns] = np.random.default_rng(0).uniform(1, 2, columns)
        tasks = (replace(face, cost=side * cost) for side in (-1, +1))
        verdicts = (self.parametric.solve(one, self.basis, self._origin) for one in tasks)
        return not any(isinstance(found, UnboundedEdge) for found in verdicts)

    def unique_prices(self, rows: int) -> bool:
        """Whether all optimal multipliers agree on the first ``rows``."""
        system = self.parametric.system
        if self.dual_unique or rows == system.m:
            return self.dual_unique
        # Opposite moves of those rows, in a random direction, select the extreme prices.
        entries, move = system.n + np.arange(rows), np.random.default_rng(0).uniform(1, 2, rows)
        down, up = (
            self.parametric.solve(self.cone.shifted(entries, side * move), self.basis, self._origin)
            for side in (-1, +1)
        )
        if not (isinstance(down, Vertex) and isinstance(up, Vertex)):
            return False
        return bool(np.allclose(down.d[entries], up.d[entries], rtol=1000 * RESOLUTION, atol=0))

    def _probes(self, suspects: Mask, two_way: Mask) -> Iterator[tuple[Indices, Array]]:
        """Pushes that try each suspect: those with one way to go at once, then the rest singly."""
        if (one_way := np.flatnonzero(suspects & ~two_way)).size:
            yield one_way, np.where(self.cone.lower[one_way] == 0, 1.0, -1.0)
        for k in np.flatnonzero(suspects & two_way):
            for sign in (1.0, -1.0):
                yield np.array([k]), np.array([sign])

    def _reach(self, face: Instance, move: Move, k: int, side: int) -> float:
        """The furthest that ``v[k]`` goes to ``side`` on a face that holds this vertex."""
        basis = move.basis
        if k in basis.basic:
            reach, stop, toward = self.v[k], k, side
        else:
            edge = move.direction if move.direction[k] == side else side * basis.edge(k)
            step, stop = face.longest_step(self.v, edge)
            if np.isinf(step):
                return side * np.inf
            reach, toward = self.v[k] + side * step, -np.sign(edge[stop])
        # The ratio test is right unless another non-basic entry can move so as to make more room.
        loose = face.lower < face.upper
        loose[basis.basic] = loose[k] = False
        if not (loose.any() and face.movable(self.v, toward * loose * basis.rates(stop)).any()):
            return float(reach)
        found = self._over_face(face, basis)
        return side * np.inf if found is None else float(found.v[k])

    def _over_face(self, face: Instance, basis: Basis) -> Vertex | None:
        found = self.parametric.solve(face, basis, self.v)
        if isinstance(found, Contradiction):
            raise Unverified("the optimal face is empty")
        return None if isinstance(found, UnboundedEdge) else found


def end_of(start: float, length: float) -> float:
    """``start + length``, without the rounding of the sum, and exactly 0 where the two cancel."""
    if abs(start + length) <= RESOLUTION / 10 * abs(start):
        return 0.0
    return float(tidied(start + length, abs(start) + abs(length)))
