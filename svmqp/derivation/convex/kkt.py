"""The KKT conditions, with the numbers of a solution put in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.core.formulas import NOTHING, Line, Words, literal, prose
from svmqp.derivation.convex import printing
from svmqp.derivation.convex.algebra import Formula
from svmqp.derivation.convex.building import Builder
from svmqp.derivation.convex.conjugates import RULES, WeightedAtom
from svmqp.derivation.convex.duality import DualFunction
from svmqp.derivation.convex.printing import COMMA, joined, numbers, terms, words
from svmqp.derivation.convex.showing import Row, paragraph, subgradient
from svmqp.derivation.convex.statement import StatedProblem
from svmqp.derivation.steps import Step, under
from svmqp.errors import SvmqpError
from svmqp.frontend.entry import solve
from svmqp.frontend.solution import Solution

_TITLE = "KKT conditions"
_IS = printing.sense("=")
_ROUNDING = 1e-9  # a sum that is within this share of its terms is shown as 0


def kkt_step(
    problem: cp.Problem, time_limit: float | None, lines: Callable[[Solution], list[Line]]
) -> Step:
    """The ``lines`` about the solution of ``problem``, or why it has none."""
    try:
        solution = solve(problem, time_limit=time_limit)
    except SvmqpError as error:
        return Step(
            _TITLE, "There are no numbers to put in. svmqp.solve says:", paragraph(str(error))
        )
    certificate = solution.certificate
    found = [Line(prose("objective"), [numbers(solution.objective)]), *lines(solution)]
    for assumption in certificate.assumptions:
        found += paragraph(assumption, prose("assuming"))
    if certificate.ok:
        return Step(_TITLE, "They hold at this point, which is certified optimal.", found)
    found += paragraph(certificate.shortfall(), prose("uncertified"))
    return Step(_TITLE, "This point is not certified, so they may not hold.", found)


class KKTConditions:
    """Those of the restated problem, whose solution has the multipliers of the definitions too."""

    def __init__(self, function: DualFunction, data: Mapping[str, cp.Expression]) -> None:
        self._function, self._primal = function, function.primal
        self._letters = dict(data)
        self._builder = Builder(self._letters)

    def lines(self, solution: Solution) -> list[Line]:
        primal = self._primal
        for node, variable in primal.variables.items():
            used = any(variable is v for v in primal.problem.variables())
            value = solution.value(variable) if used else np.zeros(node.shape)
            self._letters[node.detail.name] = cp.Constant(value)
        for y, built in zip(primal.multipliers.values(), primal.problem.constraints, strict=False):
            value = np.reshape(solution.multiplier(built), y.shape)
            value = (value + value.T) / 2 if y.node.detail.symmetric else value
            self._letters[y.node.detail.name] = cp.Constant(value)
        constraints = primal.multipliers.items()
        products = (
            (self._evaluated(c.complementarity(y)), literal(c.label))
            for c, y in constraints
            if c.sign(y)
        )
        return [
            *under("at", ((self._evaluated(x.formula), NOTHING) for x in primal.variables)),
            *under("primal feasibility", self._feasibility()),
            *under("multipliers", self._multipliers()),
            *under("stationarity", self._stationarity()),
            *under("complementarity", products),
        ]

    def _numbers(self, e: Formula) -> Words:
        value, size = self._builder.value(e), self._builder.magnitude(e)
        return numbers(np.where(np.isfinite(value) & (abs(value) <= _ROUNDING * size), 0, value))

    def _evaluated(self, e: Formula, sense: str = "=") -> list[Words]:
        """``e = [1, 2] >= 0``; an equation's numbers speak for themselves."""
        bound = NOTHING if sense == "=" else printing.sense(sense).then(Words("0", "0"))
        pieces = [*terms(e), _IS.then(self._numbers(e)).then(bound)]
        return [joined(pieces)] if e.node.op == "letter" else pieces

    def _feasibility(self) -> Iterator[Row]:
        for c in self._primal.multipliers:
            left, sense, right = c.condition
            yield self._evaluated(left - right, sense), literal(c.label)

    def _multipliers(self) -> Iterator[Row]:
        for c, y in self._primal.multipliers.items():
            sign = c.sign(y)
            yield self._evaluated(y, sign.sense if sign else "="), literal(c.label)

    def _on_edge(self, term: WeightedAtom) -> bool:
        """An atom has no gradient at the edge of its domain."""
        x = self._builder.value(term.x)
        return RULES[term.atom.op].domain == ">=" and np.min(x) <= _ROUNDING * np.max(x)

    def _stationarity(self) -> Iterator[Row]:
        for infimum in self._function.infima:
            note = joined(map(words, infimum.variables), COMMA)
            gradient = infimum.gradient()
            if gradient is not None and not any(map(self._on_edge, infimum.atoms)):
                yield self._evaluated((gradient + infimum.slopes[0]) * self._primal.sense), note
                continue
            left, within = subgradient(infimum)
            values = joined((self._numbers(-slope) for slope in infimum.slopes), COMMA)
            values = printing.bracketed(values) if len(infimum.slopes) > 1 else values
            yield [left, _IS.then(values), within], note


def reported(statement: StatedProblem, solution: Solution) -> list[Line]:
    """What the solution itself says of each condition, for a model that has no derivation."""

    def rows(ask: Callable[[Any], Any], items: Mapping[Any, Words]) -> Iterator[Row]:
        for item, name in items.items():
            found = ask(item)
            parts = found if isinstance(found, tuple) else (found,)
            yield [joined(map(numbers, parts), COMMA)], name

    variables = {v: words(x.formula) for x, v in statement.variables.items() if v.size}
    sources = (c for c in statement.constraints if c.source is not None)
    constraints = {c.source: literal(c.label) for c in sources}
    return [
        *under("values", rows(solution.value, variables)),
        *under("slacks", rows(solution.slack, constraints)),
        *under("multipliers", rows(solution.multiplier, constraints)),
        *under("stationarity", rows(solution.stationarity, variables)),
    ]
