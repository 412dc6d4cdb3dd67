"""An LP in symbols: columns ``x_j``, with the rows' shadow prices ``y_i`` as multipliers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmqp.core.formulas import Line, Words, literal, prose
from svmqp.derivation.lagrange import Constraint, Primal
from svmqp.derivation.letters import Letters, Symbolic, exact_number
from svmqp.derivation.notation import Brackets, Notation
from svmqp.derivation.steps import Relation, listed
from svmqp.errors import InputError
from svmqp.qp.program import Program

MOST_COEFFICIENTS = 1_000  # rows times columns
MOST_LINES = 100  # rows and columns together


def symbolic_lp(lp: Program, symbolic: Symbolic) -> Primal:
    m, n = lp.A.shape
    if m * n > MOST_COEFFICIENTS or m + n > MOST_LINES:
        raise InputError(
            f"An LP of {m:,} rows and {n:,} columns is too large to write out: the limits are "
            f"{MOST_LINES} of both together and {MOST_COEFFICIENTS:,} for their product. "
            "Its .dual() works at any size."
        )
    notation = Notation()
    letters = Letters(symbolic, ("c", "A", "b"), notation)
    x = notation.variables("x", n)
    objective = letters.of("c", lp.c) @ x + exact_number(lp.offset)
    activity = letters.of("A", lp.A.toarray(), "a") @ x
    constraints = [*_rows(lp, activity, letters), *_bounds(lp, x, notation)]
    letters.require_distinct()
    legend = _legend(lp, x, notation)
    return Primal(notation, Brackets([(1, objective)]), lp.maximize, x, constraints, legend)


def _rows(lp: Program, activity: Any, letters: Letters) -> Iterator[Constraint]:
    """``b_i`` and ``y_i`` belong to a row's only side or its lower; a second side has ``v_i``."""
    has_lower, has_upper = np.isfinite(lp.row_lower), np.isfinite(lp.row_upper)
    b = letters.of("b", np.where(has_lower, lp.row_lower, np.where(has_upper, lp.row_upper, 0.0)))
    directions = {"=": 0, ">=": lp.sense, "<=": -lp.sense}
    for i, left in enumerate(activity):
        sides = []
        if lp.row_lower[i] == lp.row_upper[i]:
            sides.append(("y", "=", b[i]))
        elif has_lower[i] or has_upper[i]:
            sides.append(("y", ">=" if has_lower[i] else "<=", b[i]))
            if has_lower[i] and has_upper[i]:
                sides.append(("v", "<=", exact_number(lp.row_upper[i])))
        for letter, sign, right in sides:
            relation = Relation(left, sign, right, literal(lp.row_name(i)))
            price = letters.notation.multiplier(letter, i + 1)
            yield Constraint(relation, price, directions[sign])


def _bounds(lp: Program, x: list[Any], notation: Notation) -> Iterator[Constraint]:
    """``mu_j >= 0`` is for a lower bound and ``nu_j >= 0`` for an upper."""
    for letter, sign, bounds in (("mu", ">=", lp.lower), ("nu", "<=", lp.upper)):
        for j in np.flatnonzero(np.isfinite(bounds)).tolist():
            relation = Relation(x[j], sign, exact_number(bounds[j]))
            surplus = bounds[j] == 0 and (letter == "mu" or lp.lower[j] != 0)
            yield Constraint(relation, notation.multiplier(letter, j + 1), 1, surplus)


def _legend(lp: Program, x: list[Any], notation: Notation) -> list[Line]:
    """The columns' own names, unless they are ``x1, x2, ...`` already."""
    meanings = [
        notation.name(symbol).then(literal(lp.column_name(j)), Words(" = ", " = "))
        for j, symbol in enumerate(x)
        if lp.column_name(j) != symbol.name
    ]
    return [Line(prose("where"), listed(meanings))] if meanings else []
