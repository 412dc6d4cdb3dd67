"""A model's KKT conditions as linear forms in fractions, and the answers that may be asked of it.

A form is a sparse vector over the unknowns. Unknown ``CONSTANT`` is always 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from flint import fmpq

from svmqp.core.names import Names
from svmqp.exact.numbers import ONE, ZERO, Sparse, Vector, dot, fraction

CONSTANT = 0
PRIMAL, DUAL = "primal feasibility", "dual feasibility"
STATIONARITY, COMPLEMENTARITY = "stationarity", "complementarity"


class Inequality(NamedTuple):
    """``low <= form <= high``, where None is no bound.

    The rest is for feedback: the KKT ``condition``, the sample, row or column that is its
    ``place``, and what the form is called. ``is_tight`` says that the other conditions leave only
    equality.
    """

    form: Sparse
    low: fmpq | None = None
    high: fmpq | None = None
    condition: str = ""
    place: str | None = None
    subject: str = ""
    is_tight: bool = False

    def excess(self, least: fmpq, most: fmpq) -> fmpq:
        """The distance from the bounds to this range of values."""
        below = ZERO if self.low is None else self.low - most
        return max(ZERO, below, ZERO if self.high is None else least - self.high)

    def excess_at(self, point: Vector) -> fmpq:
        value = dot(self.form, point)
        return self.excess(value, value)

    def widened(self, room: fmpq) -> Inequality:
        low = None if self.low is None else self.low - room
        return self._replace(low=low, high=None if self.high is None else self.high + room)


class Quantity(NamedTuple):
    """One number of an answer: the least of its ``forms``, or as ``pick`` says, the greatest.

    With no forms it is infinite. It ``is_unknown`` if it is a multiple of one unknown. A
    ``formula`` says how it follows from other answers, and ``condition`` what it breaks otherwise.
    """

    name: str
    forms: list[Sparse]
    pick: Callable[..., Any] = min
    is_unknown: bool = False
    place: str | None = None
    formula: str = ""
    condition: str = ""

    def at(self, point: Vector) -> fmpq:
        return self.pick(dot(form, point) for form in self.forms)


class Question(NamedTuple):
    """What an answer holds, in row-major order. ``meaning`` reminds a student of its convention.

    A vector has an entry ``per`` sample, row or column, and may be given by those ``names``. If it
    ``is_set``, the answer is the positions of the quantities that are not 0.
    """

    quantities: list[Quantity]
    meaning: str = ""
    shape: tuple[int, ...] = ()
    per: str = ""
    names: Names | None = None
    is_set: bool = False


@dataclass(eq=False)
class KKTSystem:
    """The conditions for a primal-dual pair to be optimal, and one ``optimum`` that meets them.

    All ``limits`` hold, and at least one of each of the ``pairs``. An unknown in ``definitions``
    equals that form of the undefined ones. ``invariants`` have one value at all optima. Unless the
    system ``is_exact``, its numbers or its optimum carry floating-point errors.
    """

    is_exact: bool
    optimum: Vector = field(default_factory=lambda: [ONE])
    limits: list[Inequality] = field(default_factory=list)
    pairs: list[tuple[Inequality, Inequality]] = field(default_factory=list)
    definitions: dict[int, Sparse] = field(default_factory=dict)
    invariants: list[Sparse] = field(default_factory=list)
    questions: dict[str, Question] = field(default_factory=dict)

    def unknowns(self, values: Iterable[fmpq]) -> range:
        """Add unknowns that have these values at the optimum."""
        first = len(self.optimum)
        self.optimum += values
        return range(first, len(self.optimum))

    def defined(self, forms: list[Sparse]) -> range:
        """Add an unknown for each form."""
        added = self.unknowns([dot(form, self.optimum) for form in forms])
        self.definitions.update(zip(added, forms, strict=True))
        return added

    @cached_property
    def equations(self) -> list[Inequality]:
        """The definitions as limits."""
        return [Inequality(form | {j: -ONE}, ZERO, ZERO) for j, form in self.definitions.items()]

    def size(self, form: Sparse) -> fmpq:
        """The total of the form's terms, with each unknown as large as what it is added to."""
        return sum((abs(a) * self._sizes[j] for j, a in form.items()), ZERO)

    @cached_property
    def _sizes(self) -> Vector:
        """For each unknown, the least value at which it would match the terms of some condition."""
        sizes: dict[int, fmpq] = {}
        paired = (limit for pair in self.pairs for limit in pair)
        for form, low, high, *_ in [*self.limits, *paired, *self.equations]:
            bound = min((abs(end) for end in (low, high) if end is not None), default=ZERO)
            if len(form) > 1 and (terms := terms_at(form, self.optimum) + bound):
                for j, a in form.items():
                    size = terms / abs(a)
                    sizes[j] = min(size, sizes.get(j, size))
        return [ONE, *(sizes.get(j, abs(v)) for j, v in enumerate(self.optimum) if j != CONSTANT)]


def combined(*terms: tuple[Any, Sparse]) -> Sparse:
    """The sum of ``factor * form`` over the terms."""
    total: Sparse = {}
    for factor, form in terms:
        for j, a in form.items():
            total[j] = total.get(j, ZERO) + factor * a
    return {j: a for j, a in total.items() if a}


def terms_at(form: Sparse, point: Vector) -> fmpq:
    """The total size of what the form adds up."""
    return sum((abs(a * point[j]) for j, a in form.items()), ZERO)


def constant(value: fmpq) -> Sparse:
    return {CONSTANT: value} if value else {}


def as_float(value: fmpq) -> float:
    """The nearest float, or an infinity."""
    try:
        return float(fraction(value))
    except OverflowError:
        return float("inf") if value > 0 else float("-inf")
