"""What a basis proves of an LP: that it is solved, infeasible or unbounded, or a pivot is due.

Nothing here has a tolerance, since ``basis`` has already decided what is zero.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmqp.core.arrays import Array, Indices, Mask
from svmqp.qp.vertex.basis import Basis


@dataclass(frozen=True, eq=False)
class Instance:
    """Minimise ``cost.v`` subject to ``M v = 0`` and ``lower <= v <= upper``; each is (n + m,)."""

    cost: Array
    lower: Array
    upper: Array

    @property
    def has_boxes(self) -> bool:
        """Whether some entry has two different, finite bounds."""
        width = self.upper - self.lower
        return bool(((width > 0) & (width < np.inf)).any())

    def with_bounds(self, k: int | Indices, lower: float | Array, upper: float | Array) -> Instance:
        instance = replace(self, lower=self.lower.copy(), upper=self.upper.copy())
        instance.lower[k], instance.upper[k] = lower, upper
        return instance

    def shifted(self, k: int | Indices, step: float | Array) -> Instance:
        """The instance with both bounds of ``k`` moved by ``step``."""
        return self.with_bounds(k, self.lower[k] + step, self.upper[k] + step)

    def cone(self, v: Array) -> Instance:
        """The same cost, over the directions in which the feasible ``v`` can move."""
        lower, upper = np.where(v > self.lower, -np.inf, 0.0), np.where(v < self.upper, np.inf, 0.0)
        return Instance(self.cost, lower, upper)

    def face(self, d: Array, cost: Array) -> Instance:
        """Another ``cost``, over the points that are complementary to the multipliers ``d``."""
        lower = np.where(d < 0, self.upper, self.lower)
        return Instance(cost, lower, np.where(d > 0, self.lower, self.upper))

    def nearest_bounds(self, v: Array) -> Array:
        """Each entry's nearer bound, or 0 if it has none."""
        bound = np.where(v - self.lower <= self.upper - v, self.lower, self.upper)
        return np.where(np.isinf(bound), 0.0, bound)

    def movable(self, v: Array, direction: Array) -> Mask:
        """The entries of ``v`` that have room to move as the sign of ``direction`` says."""
        return ((direction > 0) & (v < self.upper)) | ((direction < 0) & (v > self.lower))

    def longest_step(self, v: Array, edge: Array) -> tuple[float, int]:
        """The ratio test: how far ``v`` can go along ``edge``, and the entry that stops it."""
        moving = np.flatnonzero(edge)
        rate = edge[moving]
        room = np.where(rate > 0, self.upper[moving], self.lower[moving]) - v[moving]
        return least_ratio(np.abs(room), rate, moving)


class Vertex:
    """The instance's basic solution whose non-basic entries are at the bounds nearest to ``near``.

    It is optimal if ``examine`` returns it.
    """

    def __init__(self, instance: Instance, basis: Basis, near: Array) -> None:
        self.instance, self.basis = instance, basis
        self.v = basis.values(instance.nearest_bounds(near), instance.lower, instance.upper)

    @cached_property
    def d(self) -> Array:
        return self.basis.multipliers(self.instance.cost)

    @cached_property
    def violation(self) -> Array:
        """The move that would bring each entry within its bounds."""
        return np.clip(self.v, self.instance.lower, self.instance.upper) - self.v


class Contradiction(NamedTuple):
    """Multipliers, positive on lower bounds and negative on upper, that add them up to 0 > 0.

    They fall on the basic entry ``k`` of ``vertex`` and on non-basic ones. The latter are linearly
    independent, so without any one of these bounds the rest can be met: the set is irreducible.
    """

    multipliers: Array
    vertex: Vertex
    k: int


class UnboundedEdge(NamedTuple):
    """An edge along which the cost falls without end."""

    edge: Array


class Pivot(NamedTuple):
    """An exchange, and a point that shows at which bound the leaving entry rests."""

    leaving: int
    entering: int
    near: Array


Verdict = Vertex | Contradiction | UnboundedEdge


def examine(vertex: Vertex, suspicion: Array | float = 1.0) -> Verdict | Pivot:
    """What ``vertex`` proves. Of its faults, the largest times its ``suspicion`` is followed up."""
    if vertex.violation.any():
        return _dual_step(vertex, _worst(vertex.violation, suspicion))
    improving = vertex.d * vertex.instance.movable(vertex.v, -vertex.d)
    return _primal_step(vertex, _worst(improving, suspicion)) if improving.any() else vertex


def _dual_step(vertex: Vertex, k: int) -> Contradiction | Pivot:
    """The pivot that brings the basic entry ``k`` within its bounds, or the reason why none can."""
    sign = np.sign(vertex.violation[k])
    rates = sign * vertex.basis.rates(k)
    helpful = np.flatnonzero(vertex.instance.movable(vertex.v, rates))
    if not helpful.size:
        return Contradiction(sign * vertex.basis.system.unit(k) - rates, vertex, k)
    _, entering = least_ratio(np.abs(vertex.d[helpful]), rates[helpful], helpful)
    return Pivot(k, entering, vertex.v)


def least_ratio(room: Array, rate: Array, entries: Indices) -> tuple[float, int]:
    """The least ``room / |rate|``, and its entry; of several, the one with the largest rate."""
    ratios = room / np.abs(rate)
    least = ratios.min()
    return float(least), int(entries[np.argmax(np.abs(rate) * (ratios == least))])


def _primal_step(vertex: Vertex, j: int) -> UnboundedEdge | Pivot:
    edge = -np.sign(vertex.d[j]) * vertex.basis.edge(j)
    step, leaving = vertex.instance.longest_step(vertex.v, edge)
    return UnboundedEdge(edge) if np.isinf(step) else Pivot(leaving, j, vertex.v + step * edge)


def _worst(faults: Array, suspicion: Array | float) -> int:
    weighted = np.abs(faults * suspicion)
    return int(np.argmax(weighted if weighted.any() else np.abs(faults)))
