"""The KKT conditions that wrong answers break, whatever their rounding hides.

It works from the student's numbers and the model's conditions, so it cannot show the optimum.
"""

from __future__ import annotations

from collections.abc import Iterator

from flint import fmpq

from svmqp.core.typeset import listing
from svmqp.exact.numbers import ONE, ZERO, Sparse, dot
from svmqp.marking.feasibility import Clash, meet
from svmqp.marking.optima import Assertion, Optima
from svmqp.marking.result import Mistake
from svmqp.marking.system import CONSTANT, DUAL, PRIMAL, Inequality, as_float, combined

_MOST_REASONS = 6
_MOST_CONDITIONS = 400  # beyond which a conflict is slow to find, and too long to help


class Work:
    """The unknowns that the answers give or define: each has a value, and a radius about it."""

    def __init__(self, optima: Optima, assertions: list[Assertion], wrong: list[str]) -> None:
        self.optima, self.system = optima, optima.system
        self.assertions = [assertion for assertion in assertions if assertion.numeral is not None]
        self.point = [ONE] + [ZERO] * (len(self.system.optimum) - 1)
        self.radii = {CONSTANT: ZERO}
        self.given: dict[str, None] = {}
        right = set()
        for assertion in self.assertions:
            if assertion.quantity.is_unknown:
                ((j, a),) = assertion.quantity.forms[0].items()
                low, high = assertion.ends
                self.point[j], self.radii[j] = assertion.middle / a, (high - low) / abs(2 * a)
                self.given[assertion.answer] = None
                right |= set() if assertion.answer in wrong else {j}
        # What all optima share is known exactly from right answers, whose rounding hides nothing.
        for j in {j for form in self.system.invariants if len(form) == 1 for j in form}:
            if (form := self.system.definitions.get(j)) and (
                j in right if j in self.radii else form.keys() <= right
            ):
                self.point[j], self.radii[j] = self.system.optimum[j], ZERO
        self.derived = {
            j: form
            for j, form in self.system.definitions.items()
            if j not in self.radii and form.keys() <= self.radii.keys()
        }
        for j, form in self.derived.items():
            self.point[j] = dot(form, self.point)
        self.known = self.radii.keys() | self.derived.keys()

    def broken(self) -> list[Mistake]:
        """What the numbers break by themselves; complementarity only if they are feasible."""
        infeasible = list(self._limits())
        return [*infeasible, *self._formulas(), *([] if infeasible else self._pairs())]

    def conflict(self) -> Mistake | None:
        """Conditions that no values of the other unknowns can meet together."""
        if len(self.system.limits) + len(self.system.pairs) > _MOST_CONDITIONS:
            return None
        given = [
            (Inequality({j: ONE}, self.point[j] - radius, self.point[j] + radius), "")
            for j, radius in self.radii.items()
            if j != CONSTANT
        ]
        given += [(equation, "") for equation in self.system.equations]
        stated = [
            (limit, f"{limit.subject} must be {_demand(limit)}") for limit in self.system.limits
        ]
        for pair in self.system.pairs:
            for one, other in (pair, pair[::-1]):
                if self._breaks(one):
                    stated.append((other, self._implication(one, other)))
        names = listing(self.given)
        verb = "are" if len(self.given) > 1 or names.endswith("s") else "is"
        stages = {
            PRIMAL: f"no feasible point goes with your {names}",
            DUAL: f"no feasible multipliers go with your {names}",
            "optimality": f"your {names} {verb} feasible, but not optimal",
        }
        for condition, verdict in stages.items():
            rows = given + [row for row in stated if condition in (row[0].condition, "optimality")]
            limits = [limit.widened(self.optima.negligible(limit.form)) for limit, _ in rows]
            if isinstance(found := meet(limits, self.point), Clash):
                reasons = [rows[k][1] for k in self._irreducible(limits, found)]
                return Mistake(condition, None, None, f"{verdict}.{_because(reasons)}")
        if len(self.given) == 1 and not self.system.questions[names].meaning:
            return Mistake("optimality", None, None, f"{stages['optimality']}.")
        return None

    def _irreducible(self, limits: list[Inequality], clash: Clash) -> list[int]:
        """The named limits of a clash, less any that it can do without if they are few."""
        unnamed = [limit for limit in limits if not limit.subject]
        needed = [k for k in clash.limits if limits[k].subject]
        for spare in needed if len(needed) <= 3 * _MOST_REASONS else []:
            rest = [k for k in needed if k != spare]
            if isinstance(meet(unnamed + [limits[k] for k in rest], self.point), Clash):
                needed = rest
        return needed

    def _limits(self) -> Iterator[Mistake]:
        for limit in filter(self._breaks, (own for own in self.system.limits if own.subject)):
            value = dot(limit.form, self.point)
            demand = _demand(limit, value)
            message = f"{limit.subject} is {self._value(limit)}, and must be {demand}."
            yield Mistake(
                limit.condition, limit.place, as_float(limit.excess(value, value)), message
            )

    def _pairs(self) -> Iterator[Mistake]:
        for one, other in self.system.pairs:
            if self._breaks(one) and self._breaks(other):
                message = f"{self._implication(one, other)}, but it is {self._value(other)}."
                amount = as_float(other.excess_at(self.point))
                yield Mistake(other.condition, other.place, amount, message)

    def _formulas(self) -> Iterator[Mistake]:
        """Where one answer does not follow from the others."""
        for assertion in self.assertions:
            quantity, forms = assertion.quantity, assertion.quantity.forms
            if quantity.formula and quantity.is_unknown:
                forms = [combined((a, self.system.definitions[j])) for j, a in forms[0].items()]
            used = {j for form in forms for j in form}
            if not (quantity.formula and used - {CONSTANT} and used <= self.known):
                continue
            least, most = map(quantity.pick, zip(*map(self._range, forms), strict=True))
            if Inequality({}, assertion.low, assertion.high).excess(least, most):
                value = quantity.pick(dot(form, self.point) for form in forms)
                amount = as_float(abs(value - assertion.middle))
                message = f"{quantity.name} differs by about {amount:.2g} from {quantity.formula}."
                yield Mistake(quantity.condition, quantity.place, amount, message)

    def _breaks(self, limit: Inequality) -> bool:
        """Whether it is broken by all the numbers that round to those given."""
        if not limit.form.keys() <= self.known or not limit.excess_at(self.point):
            return False
        return bool(limit.excess(*self._range(limit.form)))

    def _range(self, form: Sparse) -> tuple[fmpq, fmpq]:
        direct = combined(*((a, self.derived.get(j, {j: ONE})) for j, a in form.items()))
        spread = sum((abs(a) * self.radii[j] for j, a in direct.items()), ZERO)
        value, spread = dot(form, self.point), spread + self.optima.negligible(form)
        return value - spread, value + spread

    def _implication(self, broken: Inequality, other: Inequality) -> str:
        value = self._value(broken)
        return f"{broken.subject} is {value}, so {other.subject} must be {_demand(other)}"

    def _value(self, limit: Inequality) -> str:
        """The form's value, with enough digits to tell it from the bounds."""
        value = as_float(dot(limit.form, self.point))
        ends = [as_float(end) for end in (limit.low, limit.high) if end is not None]
        gap = min(abs(value - end) for end in ends)
        texts = [f"{value:.{digits}g}" for digits in range(6, 18)]
        return next((text for text in texts if abs(float(text) - value) <= gap / 10), texts[-1])


def _because(reasons: list[str]) -> str:
    """The reasons as a sentence, unless they are too many to follow."""
    lead = "These cannot all hold" if len(reasons) > 1 else "This cannot hold"
    return f" {lead}: {'; '.join(reasons)}." if 0 < len(reasons) <= _MOST_REASONS else ""


def _demand(limit: Inequality, value: fmpq | None = None) -> str:
    """The bounds in words; of two, only the one that ``value`` breaks."""
    low, high = (None if end is None else f"{as_float(end):.12g}" for end in limit[1:3])
    if limit.is_tight or low == high:
        return f"{low or high}"
    if value is not None:
        low, high = (low, None) if limit.low is not None and value < limit.low else (None, high)
    if low and high:
        return f"from {low} to {high}"
    return f"at least {low}" if low else f"at most {high}"
