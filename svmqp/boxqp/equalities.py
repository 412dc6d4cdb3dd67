"""A box QP's equalities, each of which fixes the sum of ``beta = y alpha`` over a group.

A bias makes one group of all the variables. Fixing ``sum alpha`` as well, as nu does, makes a
group of each sign. Every method treats a group as it would treat the whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmqp.core.arrays import Array, Indices

_ALL = slice(None)


def totals_of(total: Any, mass: Any) -> list[Any]:
    """Each group's sum of ``y alpha``, in the arithmetic of these two numbers."""
    if total is None or mass is None:
        return [] if total is None else [total]
    return [(total + mass) / 2, (total - mass) / 2]


@dataclass(frozen=True, eq=False)
class Equalities:
    """``totals`` has none, one or two sums. ``group`` (n,) is 0, or of two groups 1 if negative."""

    totals: Array
    group: Indices

    @classmethod
    def of(cls, y: Array, total: float | None, mass: float | None) -> Equalities:
        """``y.alpha = total`` and ``sum alpha = mass``; None drops either."""
        totals = np.array(totals_of(total, mass), float)
        return cls(totals, ((y < 0) & (totals.size == 2)).astype(np.intp))

    @property
    def count(self) -> int:
        return self.totals.size

    @property
    def shiftable(self) -> bool:
        """Whether the biases absorb any move of the origin of feature space."""
        return bool(self.count and self.totals.sum() == 0)

    def among(self, rows: Indices) -> Equalities:
        """The same sums, over these variables alone."""
        return Equalities(self.totals, self.group[rows])

    def members(self) -> Iterator[tuple[Any, float]]:
        """An index of each group's variables, with its total."""
        for g, total in enumerate(self.totals.tolist()):
            yield _ALL if self.count == 1 else self.group == g, total

    def sums(self, v: Array) -> Array:
        """The sum of ``v`` (n,) over each group."""
        return np.array([v[rows].sum() for rows, _ in self.members()])

    def excess(self, beta: Array) -> Array:
        """By how much each group's sum is above its total."""
        return self.sums(beta) - self.totals

    def spread(self, values: Array, rows: Any = _ALL) -> Any:
        """For each of these variables its group's value: one number if they all share it."""
        if self.count == 2:
            return values[self.group[rows]]
        return values[0] if self.count else 0.0

    def centred(self, v: Array) -> Array:
        """``v`` (n, ...) less each group's mean."""
        v = v.copy()
        for rows, _ in self.members():
            if len(part := v[rows]):
                v[rows] = part - part.mean(axis=0)
        return v
