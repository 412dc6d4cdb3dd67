"""The set of all optimal pairs, and the search in it for one that rounds to the answers.

In a convex QP every primal optimum is complementary to every dual one, and ``P x`` is the same at
all. So one optimum settles which side of each complementary pair must hold, and what is left is a
polyhedron.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from flint import fmpq

from svmqp.exact.numbers import ONE, ZERO, Sparse, Vector, dot
from svmqp.marking.feasibility import Clash, meet
from svmqp.marking.numbers import Numeral
from svmqp.marking.system import Inequality, KKTSystem, Quantity

# For a system that is not exact, as shares of a form's size:
_ROUNDING = fmpq(1, 10**14)  # by how much a condition may be missed
_NEGLIGIBLE = fmpq(1, 10**12)  # the least value that is told from 0
RESOLUTION = fmpq(1, 10**9)  # by how much an answer may be missed

Clause = list[Inequality]  # of which at least one must hold


class Assertion(NamedTuple):
    """Part of an ``answer``: that ``quantity`` is from ``low`` to ``high``, as ``numeral`` says."""

    answer: str
    quantity: Quantity
    low: fmpq | None
    high: fmpq | None
    numeral: Numeral | None = None

    @property
    def ends(self) -> tuple[fmpq, fmpq]:
        """``low`` and ``high``, which a ``numeral`` always has."""
        assert self.low is not None
        assert self.high is not None
        return self.low, self.high

    @property
    def middle(self) -> fmpq:
        """The number as it was written."""
        return sum(self.ends, ZERO) / 2

    def clauses(self) -> list[Clause]:
        forms = self.quantity.forms
        if self.low is None and self.high is None:  # an infinity
            return [[]] if forms else []
        if len(forms) == 1:
            return [[Inequality(forms[0], self.low, self.high)]]
        above = [Inequality(form, low=self.low) for form in forms]
        below = [Inequality(form, high=self.high) for form in forms]
        each, some = (above, below) if self.quantity.pick is min else (below, above)
        return [*([limit] for limit in each), some]

    def holds(self, point: Vector) -> bool:
        return all(_holds(clause, point) for clause in self.clauses())


class Optima:
    """All the optimal pairs of a ``system``."""

    def __init__(self, system: KKTSystem) -> None:
        self.system = system
        self.tolerance = ZERO if system.is_exact else RESOLUTION  # the least that any number gets

    def find(self, assertions: list[Assertion]) -> Vector | None:
        """An optimum at which all the assertions hold, if there is one."""
        start = self.system.optimum
        if all(assertion.holds(start) for assertion in assertions):
            return start
        clauses = [clause for assertion in assertions for clause in assertion.clauses()]
        pending = [self._polyhedron + [clause[0] for clause in clauses if len(clause) == 1]]
        while pending:
            limits = pending.pop()
            if isinstance(point := meet(limits, start), Clash):
                continue
            broken = next((clause for clause in clauses if not _holds(clause, point)), None)
            if broken is None:
                return point
            pending += [[*limits, limit] for limit in broken]
        return None

    def negligible(self, form: Sparse) -> fmpq:
        """The greatest value of the form that may be floating-point error."""
        return ZERO if self.system.is_exact else _NEGLIGIBLE * self.system.size(form)

    def scale(self, quantities: list[Quantity]) -> Vector:
        """For each entry of an answer, the size beside which a solver's error is measured."""
        system = self.system
        largest = max([ONE, *(abs(q.at(system.optimum)) for q in quantities if q.forms)])
        sizes = (max(map(system.size, q.forms), default=ZERO) for q in quantities)
        return [min(size, largest) or ONE for size in sizes]

    @cached_property
    def _polyhedron(self) -> list[Inequality]:
        system, start = self.system, self.system.optimum
        limits = [*system.limits, *system.equations]
        limits += [
            Inequality(form, dot(form, start), dot(form, start)) for form in system.invariants
        ]
        for pair in system.pairs:
            for one, other in (pair, pair[::-1]):
                if one.excess_at(start) > self.negligible(one.form):
                    limits.append(other)
        if system.is_exact:
            return limits
        # A plain bound is left as it is, so that it can fix its unknown.
        rooms = (_ROUNDING * system.size(form) if len(form) > 1 else ZERO for form, *_ in limits)
        return [
            limit.widened(room + limit.excess_at(start))
            for limit, room in zip(limits, rooms, strict=True)
        ]


def _holds(clause: Clause, point: Vector) -> bool:
    return any(not limit.excess_at(point) for limit in clause)
