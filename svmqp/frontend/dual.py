"""The Lagrangian dual of a cvxpy LP or QP, written as a cvxpy problem in the primal's names.

With shadow prices ``y`` and reduced costs ``z``, the dual of ``min x'Px/2 + c.x + offset`` is::

    maximise  rhs.y + bounds.z - x'Px/2 + offset   subject to   A'y + z - P x = c

This is Dorn's dual, which needs no inverse of ``P``. Where ``P`` is diagonal and regular on a
variable, stationarity is solved for that variable, as a textbook does for an SVM's ``w``. A bound
of 0 needs no multiplier: it turns stationarity into an inequality. For a maximum, the signs flip.
"""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, Indices, require_type
from svmqp.core.deadline import Deadline
from svmqp.core.driver import warn_if_short
from svmqp.core.formulas import Words, as_text, headed
from svmqp.errors import InputError
from svmqp.frontend.model import Model
from svmqp.frontend.parts import Affine, Block
from svmqp.frontend.solution import Solution
from svmqp.frontend.writing import Term, constant, flattened, level, product, scaled, total
from svmqp.qp.attempts import ADVICE
from svmqp.qp.form import certify_given
from svmqp.qp.program import implied_point

_MOST_LINES = 20
_LEGEND = {
    r"\bA\[": "A[u, v] is the matrix of the variable v in the primal constraint u",
    r"\bb\[": "b[u] is the right-hand side of u",
    r"\bc\[": "c[v] is the coefficient of v in the primal objective",
    r"\bQ\)": "Q is the matrix of the primal objective's quadratic term",
    r"\bweights\[": "weights[v] is 1/4 over the coefficient of each square of v",
}
_RELATIONS = {1: ("<=", operator.le), 0: ("==", operator.eq), -1: (">=", operator.ge)}


@dataclass(frozen=True, eq=False)
class _Unknown:
    """A dual variable ``v``, which adds ``sign * M'v`` to ``A'y + z - Px``.

    It adds ``sign * cost.v`` to the objective. ``M`` has a row for each entry of ``v``.
    """

    variable: cp.Variable
    sign: int
    M: sparse.csr_array
    cost: Array
    is_primal: bool = False  # a primal variable, kept for its quadratic term


class Dual:
    """What ``svmqp.dualize`` returns: the dual ``problem``, and the maps to and from the primal.

    The dual has a variable for each primal constraint, with its name and shape, whose value is
    that constraint's multiplier. It has a constraint for each primal variable, labelled with that
    one's name, whose shadow price is that variable's value.
    """

    def __init__(self, model: Model) -> None:
        require_type(model, Model, "Dual", "what svmqp.dualize(problem) gives it")
        self._model = model
        self._limits: list[cp.Constraint] = []
        self._text: dict[Any, str] = {}  # of the objective and of each constraint
        self._multipliers = {block: self._multiplier(block) for block in model.rows if block.size}
        self._solved = {b: d for b in model.columns if (d := self._curvature(b)) is not None}
        self._unknowns = list(self._multipliers.values())
        for block in model.columns:
            self._unknowns += self._bound_multipliers(block)
        objective = self._kept_curvature()
        if not self._unknowns:
            raise InputError("This problem has no constraints to price, so its dual is empty.")
        self._stationarity: dict[Block, cp.Constraint] = {}
        for block, terms in self._terms().items():
            if block in self._solved:
                objective.append(self._substituted(block, terms))
            else:
                self._stationarity[block] = self._condition(block, terms)
        self._problem = self._assemble(objective)

    @property
    def problem(self) -> cp.Problem:
        """The dual, a ``cvxpy.Problem`` with the same optimal value as the primal."""
        return self._problem

    def variable(self, constraint: Any) -> cp.Variable:
        """The dual variable of a primal constraint, which is given as itself or by label."""
        block = self._model.row(constraint)
        if not block.size:
            raise InputError(f"The constraint {block.name} is empty, so it has no dual variable.")
        return self._multipliers[block].variable

    def constraint(self, variable: Any) -> cp.Constraint:
        """The dual constraint of a primal variable, which is given as itself or by name."""
        block = self._model.column(variable)
        if block not in self._stationarity:
            raise InputError(
                f"The dual has no constraint for {block.name}: its stationarity was solved for it "
                "and substituted into the objective. recover() gives its value."
            )
        return self._stationarity[block]

    def primal(self, item: Any) -> Any:
        """The primal constraint of a dual variable, or the primal variable of a dual constraint.

        It is None for the multiplier of a bound, and for whatever came from an atom.
        """
        pairs = [(unknown.variable, block) for block, unknown in self._multipliers.items()]
        pairs += [(constraint, block) for block, constraint in self._stationarity.items()]
        if not any(item is own for own in self.problem.variables() + self.problem.constraints):
            raise InputError("primal() takes a variable or a constraint of this dual's .problem.")
        return next((block.source for own, block in pairs if own is item), None)

    def recover(self, solution: Solution) -> Solution:
        """A solution of ``problem`` as a solution of the primal, certified afresh against it."""
        model, program = self._model, self._model.program
        variables = [id(variable) for variable in self.problem.variables()]
        if not isinstance(solution, Solution) or variables != [
            id(block.source) for block in solution._model.columns if block.source is not None
        ]:
            raise InputError("recover() takes what svmqp.solve gives for this dual's .problem.")
        values = [u.sign * np.ravel(solution.value(u.variable), order="F") for u in self._unknowns]
        prices = np.concatenate(values)
        M = sparse.vstack([unknown.M for unknown in self._unknowns])
        x = Affine(sparse.csr_array(M.T), -program.c).at(prices)
        for block in model.columns:
            if block in self._solved:
                x[block.span] /= self._solved[block]
            elif block.size:
                x[block.span] = np.ravel(solution.shadow_price(self._stationarity[block]), "F")
        model.confirm(x)
        point = implied_point(program, x, prices[: model.senses.size])
        certificate = certify_given(program, point, solution.certificate.tol, Deadline())
        warn_if_short(certificate, ADVICE)
        return replace(
            solution, _model=model, _program=program, _point=point, certificate=certificate
        )

    def __repr__(self) -> str:
        objective, constraints = self.problem.objective, self.problem.constraints
        shown = [(self._text[c], c.label) for c in constraints[:_MOST_LINES]]
        if len(constraints) > _MOST_LINES:
            shown.append(("...", f"{len(constraints):,} constraints in all"))
        parts = {objective.NAME: [(self._text[objective], "")], "subject to": shown}
        whole = " ".join(text for entries in parts.values() for text, _ in entries)
        parts["where"] = [
            (note, "") for symbol, note in _LEGEND.items() if re.search(symbol, whole)
        ]
        groups = (
            headed(head, [(Words(text, ""), note) for text, note in entries])
            for head, entries in parts.items()
        )
        return as_text([line for group in groups for line in group])

    def _written(self, constraint: cp.Constraint, text: str, label: str) -> cp.Constraint:
        self._text[constraint] = text
        return constraint.set_label(label)

    def _nonnegative(self, v: cp.Variable) -> None:
        self._limits.append(self._written(v >= 0, f"{v} >= 0", f"{v}.sign"))

    def _multiplier(self, block: Block) -> _Unknown:
        model, variable = self._model, cp.Variable(block.shape, name=block.name)
        if model.senses[block.start] != "==":
            self._nonnegative(variable)
        rhs = model.rhs[block.span]
        if (absent := np.flatnonzero(np.isinf(rhs))).size:
            unused = cp.vec(variable, order="F")[absent] == 0
            text = f"{variable} == 0 where its right-hand side is infinite"
            self._limits.append(self._written(unused, text, f"{variable}.unused"))
        sign, A = int(model.orientation[block.start]), model.program.A[block.span]
        return _Unknown(variable, sign, A, np.where(np.isinf(rhs), 0.0, rhs))

    def _curvature(self, block: Block) -> Array | None:
        """The diagonal of ``P`` on a variable, if it is regular and ``P`` has no more there."""
        if (P := self._model.program.P) is None:
            return None
        rows = P[block.span]
        diagonal = rows.diagonal(block.start)
        return diagonal if block.size and rows.nnz == block.size and diagonal.all() else None

    def _implicit_side(self, block: Block) -> int:
        """+1 if a lower bound of 0 needs no multiplier, -1 if an upper bound of 0, else 0."""
        program = self._model.program
        if block in self._solved:
            return 0
        return (
            1 if not program.lower[block.span].any() else -int(not program.upper[block.span].any())
        )

    def _bound_multipliers(self, block: Block) -> list[_Unknown]:
        program, unknowns = self._model.program, []
        for side, name, bounds in ((1, "lower", program.lower), (-1, "upper", program.upper)):
            at = block.start + np.flatnonzero(np.isfinite(bounds[block.span]))
            if at.size and side != self._implicit_side(block):
                variable = _part(block, at, f"{block.name}.{name}")
                self._nonnegative(variable)
                M = sparse.csr_array(
                    (np.ones(at.size), at, np.arange(at.size + 1)), (at.size, bounds.size)
                )
                unknowns.append(_Unknown(variable, side * program.sense, M, bounds[at]))
        return unknowns

    def _kept_curvature(self) -> list[Term]:
        """Keep the primal variables that ``P`` couples, and give their term of the objective."""
        program, kept, entries = self._model.program, [], []
        if (P := program.P) is None:
            return []
        for block in self._model.columns:
            at = block.start + np.flatnonzero(np.diff(P.indptr[block.start :][: block.size + 1]))
            if at.size and block not in self._solved:
                variable = _part(block, at, block.name)
                M = program.sense * P[at]
                self._unknowns.append(
                    _Unknown(variable, -program.sense, M, np.zeros(at.size), True)
                )
                kept.append(variable)
                entries.append(at)
        if not kept:
            return []
        at = np.concatenate(entries)
        x, Q = flattened(kept), constant(program.sense * P[at][:, at] / 2, "Q")
        form = cp.quad_form(x.expression, cp.psd_wrap(Q.expression))
        return [Term(-program.sense, form, f"quad_form({x.text}, {Q.text})")]

    def _terms(self) -> dict[Block, list[Term]]:
        """For each primal variable, the signed terms of ``A'y + z - Px``."""
        columns = self._model.columns
        owner = np.repeat(np.arange(len(columns)), [block.size for block in columns])
        terms: dict[Block, list[Term]] = {block: [] for block in columns if block.size}
        kept = sum(unknown.variable.size for unknown in self._unknowns if unknown.is_primal)
        for unknown in self._unknowns:
            for block in (columns[k] for k in np.unique(owner[unknown.M.indices])):
                M, v = sparse.csr_array(unknown.M[:, block.span].T), unknown.variable
                name = f"A[{v}, {block.name}].T"
                if unknown.is_primal:
                    whole = M.shape == (kept, kept)
                    name = "2 Q" if whole else f"2 Q[{block.name}, {v}]"
                terms[block].append(product(unknown.sign, M, v, block.shape, name))
        return terms

    def _substituted(self, block: Block, terms: list[Term]) -> Term:
        """``-x'Px/2`` at ``x = (A'y + z - c) / diag(P)``."""
        program = self._model.program
        c, weights = block.of(program.c), 1 / (2 * np.abs(self._solved[block]))
        if np.any(c):
            terms = [*terms, replace(constant(c, f"c[{block.name}]"), sign=-1)]
        if len(terms) == 1:
            terms = [replace(terms[0], sign=1)]
        pull, name = total(terms), f"weights[{block.name}]"
        if np.ptp(weights):
            squares = Term(1, cp.square(pull.expression), f"square({pull.text})")
            each = scaled(1, weights.reshape(block.shape, order="F"), squares, name)
            return Term(-program.sense, cp.sum(each.expression), f"sum({each.text})")
        squares = Term(1, cp.sum_squares(pull.expression), f"sum_squares({pull.text})")
        return scaled(-program.sense, weights[0], squares, name)

    def _condition(self, block: Block, terms: list[Term]) -> cp.Constraint:
        program = self._model.program
        if not terms:  # a variable in no constraint still has its row, with a side that can vary
            zero = cp.multiply(np.zeros(block.shape), cp.sum(self._unknowns[0].variable))
            terms = [Term(1, zero, "0")]
        left, right = total(terms), level(block.of(program.c), f"c[{block.name}]")
        sense, relation = _RELATIONS[program.sense * self._implicit_side(block)]
        constraint = relation(left.expression, right.expression)
        return self._written(constraint, f"{left.text} {sense} {right.text}", block.name)

    def _assemble(self, curvature: list[Term]) -> cp.Problem:
        program = self._model.program
        terms = [
            product(u.sign, sparse.csr_array(u.cost[None]), u.variable, (), f"b[{u.variable}]")
            for u in self._unknowns
            if u.cost.any()
        ] + curvature
        if program.offset:
            terms.append(replace(constant(abs(program.offset), ""), sign=np.sign(program.offset)))
        value = total(terms)
        objective = (cp.Minimize if program.maximize else cp.Maximize)(value.expression)
        self._text[objective] = value.text
        constraints = [*self._stationarity.values(), *self._limits]
        present = {id(v) for part in (objective, *constraints) for v in part.variables()}
        for v in (unknown.variable for unknown in self._unknowns):
            if id(v) not in present:  # the multiplier of 0 == 0
                constraints.append(self._written(v == 0, f"{v} == 0", f"{v}.unused"))
        return cp.Problem(objective, constraints)


def _part(block: Block, entries: Indices, name: str) -> cp.Variable:
    """A variable for some entries of a block, in the block's shape if they are all of it."""
    return cp.Variable(block.shape if entries.size == block.size else entries.size, name=name)
