"""A worked solution: a derivation carried on to the optimum, and to the proof that it is one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import sympy

from svmqp.core.formulas import NOTHING, Line, Words, literal, prose
from svmqp.core.typeset import listing
from svmqp.derivation.lagrange import Duality, root
from svmqp.derivation.letters import exact_number
from svmqp.derivation.lp import symbolic_lp
from svmqp.derivation.notation import Brackets, common_fraction, signed_sum
from svmqp.derivation.solved import optimal_values, steps_at
from svmqp.derivation.steps import Derivation, Relation, Step, equals, listed, origin, under
from svmqp.derivation.svm import SymbolicSVM
from svmqp.kernels import Linear
from svmqp.lp.model import LinearProgram
from svmqp.svm.models import SVMModel

_IS = Words(" = ", " = ")
_SO = Words(", so ", r"\text{, so }")
_AND = Words(" and ", r"\text{ and }")
_NORM = Words("|w|^2", r"\lVert w \rVert^2")
_HALF_NORM = Words("1/2 ", r"\tfrac12").then(_NORM)
_PENALTY = Words(" + C sum_i xi_i", r" + C {\textstyle\sum_i} \xi_i")
_DUAL = Words("sum_i alpha_i - ", r"{\textstyle\sum_i} \alpha_i - ").then(_HALF_NORM)
_GUESS = "Guess them from a sketch, or by trial. The KKT conditions will confirm the guess."


def worked_solution(model: LinearProgram | SVMModel) -> Derivation:
    """For a two-class SVM or a standard-form LP, whose optimum is strictly complementary."""
    return _lp(model) if isinstance(model, LinearProgram) else _svm(model)


class Substitution:
    """A derivation's formulas with the optimum's numbers put in.

    ``known`` has the values of the linear system's unknowns, and the rest follow from them. A ``w``
    in a kernel's feature space gets no value, and is replaced by its sum over the samples.
    """

    def __init__(self, duality: Duality, known: dict[Any, Any]) -> None:
        self.duality, self.notation, self.values = duality, duality.notation, dict(known)
        self._implied: list[Line] = []

    def imply(self, symbol: Any, formula: Any) -> None:
        """Give ``symbol`` the value of a formula in those that have theirs."""
        self._implied.append(Line(equals(self.notation.name(symbol)), self.worked(formula)))
        self.values[symbol] = self._value(formula)

    def imply_surpluses(self) -> None:
        for c in self.duality.primal.constraints:
            if c.surplus:
                slope = next(s for s in self.duality.slopes.values() if s.has(c.multiplier))
                self.imply(c.multiplier, root(slope, c.multiplier))

    def equations(self, symbols: Iterable[Any]) -> list[Relation]:
        return [Relation(symbol, "=", self.values[symbol]) for symbol in symbols]

    def listed(self, symbols: Iterable[Any]) -> list[Words]:
        return listed([equation.words(self.notation) for equation in self.equations(symbols)])

    def optimum(self, *groups: Iterable[Any]) -> Step:
        """The ``groups`` of values that were known, then those that they imply."""
        lines = [Line(NOTHING, self.listed(group)) for group in groups if group] + self._implied
        relations = tuple(equation.value for equation in self.equations(self.values))
        explanation = "The linear system's solution gives every other value."
        return Step("Optimum", explanation, lines, relations=relations)

    def kkt(self) -> Step:
        constraints, name = self.duality.primal.constraints, self.notation.name
        feasible = [
            (self._at_least_zero(c.slack.value), c.relation.note)
            for c in constraints
            if not c.surplus
        ]
        if bounds := [c.slack.value for c in constraints if c.surplus]:
            feasible.append((self._all_at_least_zero(bounds), NOTHING))
        groups = ([c.multiplier for c in constraints if c.surplus == s] for s in (False, True))
        signs = [(self._all_at_least_zero(group), NOTHING) for group in groups if group]
        slopes = [
            (self.worked(slope), origin(name(v)))
            if v in self.values
            else ([literal("w is by definition the sum that stationarity gives.")], NOTHING)
            for v, slope in self.duality.gradient.items()
        ]
        products = [(self._product(c.multiplier, c.slack), NOTHING) for c in constraints]
        lines = [
            *under("primal feasibility", feasible),
            *under("dual feasibility", signs),
            *under("stationarity", slopes),
            *under("complementarity", products),
        ]
        return Step("KKT conditions", "Each holds exactly, so the guess was right.", lines)

    def gap(self, *objectives: list[Words], before: Sequence[Line] = ()) -> Step:
        """``objectives`` are the primal's and the dual's, each worked out."""
        heads = (equals(literal(side)) for side in ("primal", "dual"))
        lines = [*before, *map(Line, heads, objectives)]
        primal, dual = map(
            self._value, (self.duality.primal.objective.value, self.duality.objective)
        )
        difference = signed_sum([(False, _number(primal)), (True, _factor(dual))])
        pieces = [*difference, _IS.then(_number(primal - dual))]
        explanation = "Each objective bounds the other. They are equal, so both are optimal."
        lines.append(Line(equals(literal("gap")), pieces))
        return Step("Duality gap", explanation, lines, primal - dual)

    def worked(self, expression: Any) -> list[Words]:
        """``a + 2 b = 1/2 + 3 = 7/2``: the formula, the value of each term, and their sum."""
        expression = self._in_known(expression)
        return self._summed(self.notation.terms(expression), self.notation.ordered(expression))

    def by_brackets(self, formula: list[Words], brackets: Brackets) -> list[Words]:
        """The same for a sum that ``formula`` abbreviates, with a value for each bracket."""
        return self._summed(formula, [factor * inner for factor, inner in brackets.products])

    def _summed(self, formula: list[Words], terms: list[Any]) -> list[Words]:
        """A later term that is worth 0 keeps the sign that it has in the formula."""
        values = list(map(self._value, terms))
        total = _IS.then(_number(sympy.Add(*values)))
        if len(terms) < 2:
            return [*formula, total]
        signs = [bool((v or t.as_coeff_Mul()[0]) < 0) for v, t in zip(values, terms, strict=True)]
        signs[0] = bool(values[0] < 0)
        first, *rest = signed_sum(list(zip(signs, map(_size, values), strict=True)))
        return [*formula, reduce(Words.then, [_IS, first, *rest, total])]

    def _in_known(self, expression: Any) -> Any:
        """The sum that replaces ``w`` is over the support vectors alone."""
        zeros = {symbol: value for symbol, value in self.values.items() if not value}
        solved = self.duality.solved
        vectors = {v: solved[v].xreplace(zeros) for v in solved if v not in self.values}
        return self.duality.primal.inner_products(sympy.expand(expression.xreplace(vectors)))

    def _value(self, expression: Any) -> Any:
        return self._in_known(expression).xreplace(self.values)

    def _at_least_zero(self, expression: Any) -> list[Words]:
        *pieces, last = self.worked(expression)
        return [*pieces, last.then(Words(" >= 0", r" \ge 0"))]

    def _all_at_least_zero(self, symbols: list[Any]) -> list[Words]:
        names = _vector(map(self.notation.name, symbols))
        values = _vector(_number(self.values[symbol]) for symbol in symbols)
        return [names, _IS.then(values).then(Words(" >= 0", r" \ge 0"))]

    def _product(self, multiplier: Any, slack: Brackets) -> list[Words]:
        a, b = self.values[multiplier], self._value(slack.value)
        factors = _factor(a).then(_factor(b), Words(" * ", r" \cdot "))
        shown = self.notation.terms(Brackets([(multiplier, slack)]))
        return [*shown, _IS.then(factors).then(_IS).then(_number(a * b))]


def _size(value: Any) -> Words:
    return common_fraction(abs(value))


def _number(value: Any) -> Words:
    return signed_sum([(bool(value < 0), _size(value))])[0]


def _factor(value: Any) -> Words:
    number = _number(value)
    return Words("(", "(").then(number).then(Words(")", ")")) if value < 0 else number


def _vector(entries: Iterable[Words]) -> Words:
    text, latex = zip(*entries, strict=True)
    return Words(f"({', '.join(text)})", f"({', '.join(latex)})")


def _svm(model: SVMModel) -> Derivation:
    linear = isinstance(model._data.kernel, Linear)
    svm, exact = SymbolicSVM(model, False, by_features=linear), model.solve().exact()
    primal = svm.primal()
    duality = Duality(primal if linear else replace(primal, legend=[*primal.legend, _gram(svm)]))
    known = optimal_values(svm, exact)
    at = Substitution(duality, known)
    for w in svm.w if linear else ():
        at.imply(w, duality.solved[w])
    inside = [i for i in svm.xi if exact.slack[i]]
    at.values |= {xi: sympy.S.Zero for i, xi in svm.xi.items() if i not in inside}
    for i in inside:
        at.imply(svm.xi[i], 1 - svm.margin(i, 0).left.value)
    at.imply_surpluses()
    solved = steps_at(svm, duality, exact)
    zeros = [xi for i, xi in svm.xi.items() if i not in inside]
    norm = Line(equals(_NORM), at.worked(sum(w**2 for w in svm.w)))
    steps: dict[str, Step | str] = {
        "active_constraints": _active_samples(at, svm, inside),
        "linear_system": solved["linear_system"],
        **({"optimum": at.optimum(known, zeros)} if linear else {}),
        "decision_function": solved["decision_function"],
        "kkt": at.kkt(),
        "gap": at.gap(
            at.by_brackets([_HALF_NORM, *[_PENALTY] * bool(svm.xi)], primal.objective),
            at.by_brackets([_DUAL], duality.dual_objective()),
            before=[norm],
        ),
    }
    return replace(duality.derivation(), _solved=steps)


def _gram(svm: SymbolicSVM) -> Line:
    """One matrix in LaTeX; as text, it may break between rows."""
    rows = [[str(svm.gram(i, j)) for j in svm.rows] for i in svm.rows]
    body = r" \\ ".join(map(" & ".join, rows))
    latex = rf"[\phi(X_i) \cdot \phi(X_j)] = \begin{{bmatrix}} {body} \end{{bmatrix}}"
    *most, last = map(", ".join, rows)
    text = [*(Words(f"{row}; ", "") for row in most), Words(f"{last}]", "")]
    return Line(NOTHING, [Words("[phi(Xi).phi(Xj)] = [", latex), *text])


def _active_samples(at: Substitution, svm: SymbolicSVM, inside: list[int]) -> Step:
    beyond = [i for i, alpha in svm.alpha.items() if not at.values[alpha]]
    free = [i for i in svm.alpha if i not in inside + beyond]
    on = Words("y f(x) = 1", r"y\,f(x) = 1")
    cases = [
        ("on the margin", free, on.then(Words("xi = 0", r"\xi = 0"), _AND) if svm.xi else on),
        (
            "short of it",
            inside,
            Words("xi > 0", r"\xi > 0")
            .then(Words("mu = 0", r"\mu = 0"), _SO)
            .then(Words("alpha = C", r"\alpha = C"), _AND),
        ),
        (
            "beyond it",
            beyond,
            Words("y f(x) > 1", r"y\,f(x) > 1").then(Words("alpha = 0", r"\alpha = 0"), _SO),
        ),
    ]
    lines = [
        Line(prose(place), [fact], literal(f"sample{'s' * (len(samples) > 1)} {numbers}"))
        for place, samples, fact in cases
        if (numbers := listing(i + 1 for i in samples))
    ]
    return Step("Active constraints", _GUESS, lines)


def _lp(model: LinearProgram) -> Derivation:
    duality, exact = Duality(symbolic_lp(model._program, False)), model.solve().exact()
    x, notation = duality.primal.variables, duality.notation
    rows = [c for c in duality.primal.constraints if not c.surplus]
    y = [row.multiplier for row in rows]
    known = dict(zip([*x, *y], map(exact_number, [*exact.x, *exact.shadow_prices]), strict=True))
    at = Substitution(duality, known)
    at.imply_surpluses()

    def is_zero(symbol: Any) -> Words:
        return Relation(symbol, "=", 0).words(notation)

    active, inactive = [], []
    for c in duality.primal.constraints:
        if at.values[c.multiplier]:
            active.append((replace(c.relation, sign="=").pieces(notation), c.relation.note))
        else:
            strict = replace(c.relation, sign=c.relation.sign[0]).pieces(notation)
            inactive.append(([*strict, _SO.then(is_zero(c.multiplier))], c.relation.note))
    guess = [*under("active", active), *under("inactive", inactive)]

    zeros = {symbol: value for symbol, value in known.items() if not value}
    tight = [row.relation for row in rows if known[row.multiplier]]
    priced = [duality.dual_constraint(v) for v in x if known[v]]
    lines = [Line(prose("at a bound"), at.listed(zeros))] if zeros else []
    relations = at.equations(zeros)
    for side, system, unknowns in (("primal", tight, x), ("dual", priced, y)):
        equations = [replace(r, left=r.left.xreplace(zeros), sign="=") for r in system]
        lines += under(side, ((e.pieces(notation), e.note) for e in equations))
        lines.append(Line(prose("solved by"), at.listed(v for v in unknowns if known[v])))
        relations += equations
    explanation = (
        "Each active row is an equation, and so is the dual row of each positive variable."
    )
    values = tuple(relation.value for relation in relations)
    steps: dict[str, Step | str] = {
        "active_constraints": Step("Active constraints", _GUESS, guess),
        "linear_system": Step("Linear system", explanation, lines, relations=values),
        "optimum": at.optimum(x, y),
        "kkt": at.kkt(),
        "gap": at.gap(at.worked(duality.primal.objective.value), at.worked(duality.objective)),
    }
    return replace(duality.derivation(), _solved=steps)
