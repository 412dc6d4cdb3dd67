"""The KKT system of an LP, or of a cvxpy problem."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np
from flint import fmpq

from svmqp.core.arrays import Mask
from svmqp.errors import InfeasibleError, InputError, UnboundedError
from svmqp.exact.numbers import ONE, ZERO, Sparse, dot, rational, sparse_rows
from svmqp.frontend.blocks import Group
from svmqp.frontend.solution import Solution
from svmqp.lp.solution import LPSolution
from svmqp.marking.numbers import is_computed
from svmqp.marking.system import (
    COMPLEMENTARITY,
    DUAL,
    PRIMAL,
    STATIONARITY,
    Inequality,
    KKTSystem,
    Quantity,
    Question,
    combined,
    constant,
)
from svmqp.qp.solution import ProgramResult

PRICES = ("shadow_prices", "multipliers")  # a cvxpy problem's answers by constraint label
_SHADOW_PRICE = "d(optimum)/d(right-hand side)"


def lp_system(solution: LPSolution[Any]) -> KKTSystem:
    """From a certified solution."""
    stated = _ProgramConditions(solution, np.zeros(solution._program.A.shape[0], dtype=bool))
    (rows, columns), questions = solution._names, stated.system.questions
    m, n = (len(rows),), (len(columns),)
    x = [_unknown(name, name, j) for name, j in zip(columns, stated.x, strict=True)]
    y = [_unknown(f"the shadow price of {r}", r, j) for r, j in zip(rows, stated.y, strict=True)]
    law: Any = {"formula": "its cost less the price of what it uses", "condition": STATIONARITY}
    z = [
        _unknown(f"the reduced cost of {name}", name, j)._replace(**law)
        for name, j in zip(columns, stated.z, strict=True)
    ]
    law = {"formula": "the room that your x leaves in that row", "condition": "consistency"}
    slack = [
        Quantity(f"the slack of {r.place}", _room(r), place=r.place, **law) for r in stated.rows
    ]
    questions["x"] = Question(x, "", n, "column", columns)
    questions["shadow_prices"] = Question(y, _SHADOW_PRICE, m, "row", rows)
    questions["reduced_costs"] = Question(z, "c - A'y", n, "column", columns)
    questions["slack"] = Question(slack, "the distance to a row's nearer bound", m, "row", rows)
    return stated.system


def problem_system(solution: Solution) -> KKTSystem:
    """From a certified solution. Of a cone program it has only the linear conditions."""
    model = solution._model
    stated = _ProgramConditions(solution, model.rows_where(lambda row: row and row.layout))
    questions, program = stated.system.questions, model.program
    for group in filter(_is_plain, model.column_index.groups):
        names = {j: program.column_name(j) for j in _positions(group)}
        entries = [_unknown(name, name, stated.x[j]) for j, name in names.items()]
        questions[group.name] = Question(entries, "", group.blocks[0].shape)
    kinds = [
        ("shadow price", _SHADOW_PRICE, np.ones_like(model.orientation)),
        ("multiplier", "which for an inequality is never negative", model.orientation),
    ]
    for group in filter(_is_plain, model.row_index.groups):
        for answer, (noun, meaning, signs) in zip(PRICES, kinds, strict=True):
            entries = [
                _unknown(f"the {noun} of {row}", row, stated.y[i], int(signs[i]))
                for i in _positions(group)
                for row in [program.row_name(i)]
            ]
            questions[price_name(answer, group)] = Question(entries, meaning, group.blocks[0].shape)
    return stated.system


def price_name(answer: str, constraint: Group) -> str:
    """The name of the part of a dict of prices that is for one constraint."""
    return f"{answer}[{constraint.name!r}]"


class _ProgramConditions:
    """A program's ``system``, whose unknowns are ``x``, ``y`` and ``z = P x + c - A'y``."""

    def __init__(self, solution: ProgramResult, in_cone: Mask) -> None:
        best: Any = solution
        with suppress(InputError, InfeasibleError, UnboundedError):
            best = solution.exact()
        self.program = program = solution._program
        numbers = [program.c, program.A.data, *program.entry_bounds, program.offset]
        numbers += [] if program.P is None else [program.P.data]
        self.system = system = KKTSystem(best is not solution and not is_computed(*numbers))
        self.x = system.unknowns(map(rational, best._point.x))
        self.y = system.unknowns(map(rational, best._point.y))
        P = [{}] * len(self.x) if program.P is None else _forms(program.P, self.x)
        system.invariants += filter(None, P)
        c = list(map(rational, program.c))
        columns = zip(P, c, _forms(program.A.T, self.y), strict=True)
        self.z = system.defined(
            [combined((1, row), (cost, constant(ONE)), (-1, used)) for row, cost, used in columns]
        )
        own_rows, own_columns = solution._own_shape
        for j in range(len(self.x)):
            name = program.column_name(j)
            low, high = _bound(program.lower[j]), _bound(program.upper[j])
            value = Inequality({self.x[j]: ONE}, low, high, PRIMAL, name, name)
            self._priced(value, self.z[j], f"the reduced cost of {name}", j < own_columns)
        self.rows = []
        for i, form in enumerate(_forms(program.A, self.x)):
            name = program.row_name(i)
            low, high = _bound(program.row_lower[i]), _bound(program.row_upper[i])
            row = Inequality(form, low, high, PRIMAL, name, f"the left side of {name}")
            self.rows.append(row)
            if not in_cone[i]:
                self._priced(row, self.y[i], f"the shadow price of {name}", i < own_rows)

        # As P x is the same at all optima, the objective is linear among them.
        slopes = (cost + dot(row, system.optimum) / 2 for cost, row in zip(c, P, strict=True))
        form = combined(
            (1, dict(zip(self.x, slopes, strict=True))), (1, constant(rational(program.offset)))
        )
        formula = "its value at your variables" * (program.P is None)
        objective = Quantity("objective", [form], formula=formula, condition="consistency")
        system.questions["objective"] = Question([objective], "the optimal value")

    def _priced(self, entry: Inequality, j: int, subject: str, is_own: bool) -> None:
        """The conditions on a row or a column, and on its price, which is unknown ``j``.

        Those that stand for an atom, and so are not the user's own, are left out of the feedback.
        """
        if not is_own:
            entry, subject = entry._replace(subject=""), ""
        system, low, high = self.system, entry.low, entry.high
        price = Inequality({j: ONE}, None, None, DUAL, entry.place, subject)
        if low is None and high is None:
            if j in self.z and is_own:
                subject = f"the derivative of the Lagrangian in {entry.place}"
                price = price._replace(condition=STATIONARITY, subject=subject)
            system.limits.append(price._replace(low=ZERO, high=ZERO))
            return
        system.limits.append(entry)
        if low == high:
            return
        # What the price may be away from the lower bound, and away from the upper.
        signs = price._replace(high=ZERO), price._replace(low=ZERO)
        resting = entry._replace(low=None, high=low), entry._replace(low=high, high=None)
        for bound, at, sign in zip((low, high), resting, signs[:: self.program.sense], strict=True):
            if bound is None:
                system.limits.append(sign)
                continue
            sign = sign._replace(condition=COMPLEMENTARITY, is_tight=low is None or high is None)
            system.pairs.append((sign, at._replace(condition=COMPLEMENTARITY, is_tight=True)))


def _forms(matrix: Any, unknowns: range) -> list[Sparse]:
    return [{unknowns[j]: a for j, a in row.items()} for row in sparse_rows(matrix)]


def _bound(value: float) -> fmpq | None:
    return None if math.isinf(value) else rational(value)


def _room(row: Inequality) -> list[Sparse]:
    """The distance to each of the row's bounds."""
    sides = ((1, row.low), (-1, row.high))
    return [combined((s, row.form), (-s, constant(end))) for s, end in sides if end is not None]


def _unknown(name: str, place: str, j: int, sign: int = 1) -> Quantity:
    return Quantity(name, [{j: fmpq(sign)}], is_unknown=True, place=place)


def _is_plain(group: Group) -> bool:
    """Whether this is the user's own, and one array of real numbers."""
    return group.source is not None and len(group.blocks) == 1 and not group.blocks[0].is_imaginary


def _positions(group: Group) -> list[int]:
    """Those of its entries, in row-major order."""
    block = group.blocks[0]
    return (block.start + np.arange(block.size).reshape(block.shape, order="F")).ravel().tolist()
