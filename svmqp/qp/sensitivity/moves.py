"""The cheapest way for an optimal vertex to follow a unit move of one row's bounds.

That is an LP over the vertex's cone, and its multipliers hold the row's one-sided price. The LPs of
different rows share their answers: one basis may be optimal for many, and one contradiction may
show many to be infeasible.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from svmqp.core.arrays import Array, Indices
from svmqp.qp.vertex.basis import Basis, Unverified
from svmqp.qp.vertex.parametric import ParametricLP
from svmqp.qp.vertex.pivots import Contradiction, Instance, UnboundedEdge, Vertex

_FEW = 8  # rows, for which a joint LP no longer pays
_SERVED = 0.2  # the share of rows that a joint LP must settle for another to be tried


class Move(NamedTuple):
    """A direction from the vertex, and the basis and multipliers that show it to be cheapest."""

    basis: Basis
    d: Array
    direction: Array


class Moves:
    """The moves from ``vertex``, whose feasible directions are ``cone``."""

    def __init__(self, parametric: ParametricLP, vertex: Vertex, cone: Instance) -> None:
        self._family, self._root, self._cone = parametric, vertex, cone
        self._origin = np.zeros(vertex.v.size)
        self._recent = vertex.basis
        self._likely: dict[tuple[int, int], Vertex] = {}
        self._blocked = {side: np.zeros(vertex.v.size, dtype=bool) for side in (-1, +1)}

    def cheapest(self, k: int, side: int) -> Move | None:
        """The cone's optimum with the bounds of ``k`` moved by ``side``; None if infeasible."""
        if self._blocked[side][k]:
            return None
        known, shifted = self._likely.pop((k, side), self._root), self._cone.shifted(k, side)
        basis = known.basis
        if self._can_stay(known, k, side):
            return Move(basis, known.d, self._origin)
        if k not in basis.basic and basis.stays_within(k, side, shifted.lower, shifted.upper):
            return Move(basis, known.d, side * basis.edge(k))
        found = self._solve(shifted)
        return None if found is None else Move(found.basis, found.d, found.v)

    def prepare(self, entries: Indices, side: int) -> None:
        """Move all ``entries`` at once, as that basis often serves each. It only saves time."""
        pending = self._unserved(self._root, entries, side)
        with suppress(Unverified):
            while (pending := pending[~self._blocked[side][pending]]).size >= _FEW:
                if found := self._solve(self._cone.shifted(pending, side)):
                    before, pending = pending.size, self._unserved(found, pending, side)
                    if pending.size > (1 - _SERVED) * before:
                        return
                elif not self._blocked[side][pending].any():
                    return

    def _solve(self, shifted: Instance) -> Vertex | None:
        # Neighbouring rows tend to need nearly the same basis, so the last one is the best start.
        found = self._family.solve(shifted, self._recent, self._origin)
        if isinstance(found, UnboundedEdge):
            raise Unverified("an optimum has an improving direction")
        if isinstance(found, Contradiction):
            # The cone's bounds are 0, so to tighten any one that it uses is a contradiction too.
            for side, blocked in self._blocked.items():
                blocked |= side * found.multipliers > 0
            return None
        self._recent = found.basis
        return found

    def _unserved(self, known: Vertex, entries: Indices, side: int) -> Indices:
        """Note the entries for which ``known`` seems optimal, and return the others."""
        basis, cone, others = known.basis, self._cone, []
        for k in entries.tolist():
            if self._can_stay(known, k, side) or not (
                k in basis.basic or basis.clearly_leaves(k, side, cone.lower, cone.upper)
            ):
                self._likely[k, side] = known
            else:
                others.append(k)
        return np.array(others, dtype=np.intp)

    def _can_stay(self, known: Vertex, k: int, side: int) -> bool:
        """Whether no bound pushes the entry along, and nothing is gained by following one."""
        trailing = self._cone.lower[k] if side > 0 else self._cone.upper[k]
        return bool(np.isinf(trailing) and known.d[k] == 0)
