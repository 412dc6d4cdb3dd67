"""Lagrangian duality by sympy, for any linear or diagonal quadratic objective and linear rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import sympy
from sympy import Expr, Symbol

from svmqp.core.formulas import NOTHING, Line, Words, prose
from svmqp.derivation.notation import Brackets, Notation, value_of
from svmqp.derivation.steps import Derivation, Relation, Step, equals, origin

_L = equals(Words("L", "L"))


@dataclass(frozen=True)
class Constraint:
    """A relation, and its ``multiplier``, whose ``sign`` is +1 (>= 0), -1 (<= 0) or 0 (free).

    A ``surplus`` multiplier occurs in one equation only, and leaves the dual by making that an
    inequality.
    """

    relation: Relation
    multiplier: Symbol
    sign: int
    surplus: bool = False

    @property
    def slack(self) -> Brackets:
        """The larger side less the smaller; of an equation, the left less the right."""
        more, less = self.relation.left, self.relation.right
        if self.relation.sign == "<=":
            more, less = less, more
        products = more.products if isinstance(more, Brackets) else [(1, more)]
        return Brackets([*products, (1, -value_of(less))])


@dataclass(frozen=True)
class Primal:
    """A problem in symbols. ``inner_products`` turns products of feature vectors into numbers."""

    notation: Notation
    objective: Brackets
    maximize: bool
    variables: Sequence[Symbol]
    constraints: Sequence[Constraint]
    legend: Sequence[Line] = ()
    inner_products: Callable[[Expr], Expr] = field(default=lambda expression: expression)


class Duality:
    """The computation behind each step.

    ``solved`` gives the variables that stationarity determines, which are the quadratic ones.
    ``slopes`` gives the Lagrangian's coefficient of each other variable, which must vanish.
    """

    def __init__(self, primal: Primal) -> None:
        self.primal, self.notation = primal, primal.notation
        sense = -1 if primal.maximize else 1
        penalties = [(-(sense * c.sign or 1) * c.multiplier, c.slack) for c in primal.constraints]
        self.lagrangian = Brackets([*primal.objective.products, *penalties])
        self.L = sympy.expand(self.lagrangian.value)
        self.gradient = _gradient(self.L, primal.variables)
        self.solved = {v: root(g, v) for v, g in self.gradient.items() if g.has(v)}
        self.slopes = {v: g for v, g in self.gradient.items() if v not in self.solved}
        self._within = {v: slope.free_symbols for v, slope in self.slopes.items()}
        rest = self.L.xreplace(self.solved | dict.fromkeys(self.slopes, sympy.S.Zero))
        self.objective = primal.inner_products(sympy.expand(rest))

    def derivation(self) -> Derivation:
        primal = self.primal
        relations = [constraint.relation for constraint in primal.constraints]
        return Derivation(
            self._problem("Primal", "The problem as given.", primal.objective, relations),
            self._lagrangian(),
            self._stationarity(),
            self._substitution(),
            self._dual(),
            self._complementary_slackness(),
        )

    def _problem(
        self, title: str, explanation: str, objective: Brackets, relations: list[Relation]
    ) -> Step:
        is_primal = title == "Primal"
        sense = prose("maximize" if self.primal.maximize == is_primal else "minimize")
        lines = [Line(sense, self.notation.terms(objective))]
        lines += self._listed("subject to", relations)
        lines += self.primal.legend if is_primal else ()
        values = tuple(relation.value for relation in relations)
        return Step(title, explanation, lines, sympy.expand(objective.value), values)

    def _lagrangian(self) -> Step:
        signs = [_sign_of(c) for c in self.primal.constraints if c.sign]
        lines = [Line(_L, self.notation.terms(self.lagrangian)), *self._listed("with", signs)]
        explanation = "Each constraint joins the objective, times its own multiplier."
        values = tuple(sign.value for sign in signs)
        return Step("Lagrangian", explanation, lines, self.lagrangian.value, values)

    def _stationarity(self) -> Step:
        lines, relations = [], []
        for variable, slope in self.gradient.items():
            name = self.notation.name(variable)
            head = equals(Words(f"dL/d{name.text}", rf"\partial L / \partial {name.latex}"))
            relation = Relation(slope, "=", 0)
            lines.append(relation.line(self.notation, head))
            if variable in self.solved:
                relation = Relation(variable, "=", self.solved[variable])
                lines.append(relation.line(self.notation, prose("so")))
            relations.append(relation.value)
        explanation = "At the optimum, the derivative by each primal variable is zero."
        return Step("Stationarity", explanation, lines, relations=tuple(relations))

    def _substitution(self) -> Step:
        result = self.dual_objective()
        gathered = Brackets([*result.products, *self.slopes.items()])
        lines = [Line(_L, self.notation.terms(gathered))]
        if any(self.slopes.values()):
            lines.append(Line(equals(NOTHING), self.notation.terms(result)))
        explanation = "Gather the primal variables: stationarity makes each one's bracket zero."
        if self.solved:
            explanation = "Put in w. Stationarity then removes any other primal variable."
        return Step("Substitution", explanation, lines, self.objective)

    def _dual(self) -> Step:
        constraints = self.primal.constraints
        relations = [self.dual_constraint(variable) for variable in self.slopes]
        relations += [_sign_of(c) for c in constraints if c.sign and not c.surplus]
        explanation = "Stationarity and the multipliers' signs are the constraints."
        return self._problem("Dual", explanation, self.dual_objective(), relations)

    def dual_constraint(self, variable: Symbol) -> Relation:
        """``slope = 0`` with the multipliers on the left; dropping a surplus leaves a sign."""
        slope = self.slopes[variable]
        present = [c for c in self.primal.constraints if c.multiplier in self._within[variable]]
        surplus = [c.multiplier for c in present if c.surplus]
        rest = slope.xreplace(dict.fromkeys(surplus, sympy.S.Zero))
        constant = rest.xreplace({c.multiplier: sympy.S.Zero for c in present})
        sign = "=" if not surplus else ">=" if slope.diff(surplus[0]) > 0 else "<="
        if sign == "=" and self.solved and constant.could_extract_minus_sign():  # as with nu
            constant, rest = -constant, -rest
        return Relation(constant - rest, sign, constant, origin(self.notation.name(variable)))

    def _complementary_slackness(self) -> Step:
        """A surplus multiplier is shown both as itself and as what stationarity makes it."""
        lines, values = [], []
        for c in self.primal.constraints:
            if not c.sign:
                continue
            relation = Relation(Brackets([(c.multiplier, c.slack)]), "=", 0, c.relation.note)
            pieces = relation.pieces(self.notation)
            if c.surplus:
                slope = next(self.slopes[v] for v in self.slopes if c.multiplier in self._within[v])
                relation = Relation(Brackets([(c.slack.value, root(slope, c.multiplier))]), "=", 0)
                first, *rest = relation.pieces(self.notation)
                pieces += [Words(",  so ", r",\quad\text{so}\quad ").then(first), *rest]
            lines.append(Line(NOTHING, pieces, relation.note))
            values.append(relation.value)
        explanation = "An inequality holds with equality, or its multiplier is zero."
        return Step("Complementary slackness", explanation, lines, relations=tuple(values))

    def dual_objective(self) -> Brackets:
        """The dual objective: its linear part, less half a bracket of its quadratic part."""
        linear = sympy.expand(self.L.xreplace(dict.fromkeys(self.gradient, sympy.S.Zero)))
        return Brackets([(1, linear), (-sympy.S.Half, 2 * (linear - self.objective))])

    def _listed(self, head: str, relations: list[Relation]) -> list[Line]:
        """A line a relation, but neighbours such as ``x1 >= 0`` and ``x2 >= 0`` share one."""
        lines: list[Line] = []
        for _, run in groupby(relations, key=_kind):
            *others, last = run
            names = [self.notation.name(other.left).then(Words(", ", r",\;")) for other in others]
            pieces = [*names, *last.pieces(self.notation)]
            lines.append(Line(NOTHING if lines else prose(head), pieces, last.note))
        return lines


def _kind(relation: Relation) -> object:
    """What bare bounds must have in common to share a line."""
    bare = isinstance(relation.left, Symbol) and not relation.note.text
    return (relation.sign, relation.right) if bare else object()


def _gradient(total: Expr, variables: Sequence[Symbol]) -> dict[Symbol, Expr]:
    """The derivatives of a long sum, each from the few terms that hold its variable."""
    parts: dict[Symbol, list[Expr]] = {variable: [] for variable in variables}
    for term in sympy.Add.make_args(total):
        for variable in term.free_symbols & parts.keys():
            parts[variable].append(term.diff(variable))
    return {variable: sympy.Add(*terms) for variable, terms in parts.items()}


def root(linear: Expr, variable: Symbol) -> Any:
    """The value of ``variable`` at which an expression that is linear in it is zero."""
    return sympy.expand(variable - linear / linear.diff(variable))


def _sign_of(constraint: Constraint) -> Relation:
    return Relation(constraint.multiplier, ">=" if constraint.sign > 0 else "<=", 0)
