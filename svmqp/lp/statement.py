"""An LP or QP as a labelled cvxpy problem."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.core.arrays import Array, Indices
from svmqp.core.progress import progress
from svmqp.frontend.statement import Source, Statement, definition, variables
from svmqp.qp.program import Program


def problem_of(lp: Program) -> cp.Problem:
    """The problem in one variable ``x``. Bounds are constraints, so that each has a multiplier."""
    statement, data = _statement(lp)
    return statement.problem({name: value for name, (value, _) in data.items()})


def source_of(lp: Program) -> Source:
    statement, data = _statement(lp)
    return statement.source([definition(name, *datum) for name, datum in data.items()])


def _statement(lp: Program) -> tuple[Statement, dict[str, tuple[Any, str]]]:
    """The statement; and for each of its names the value, and code that takes it from ``model``."""
    data: dict[str, tuple[Any, str]] = {"c": (lp.c, "model.c"), "A": (lp.A, "model.A")}
    constraints = {}
    for group, prefix in (("rows", "row_"), ("bounds", "")):
        low, high = getattr(lp, f"{prefix}lower"), getattr(lp, f"{prefix}upper")
        lower, upper = f"model.{prefix}lower", f"model.{prefix}upper"
        apart = f"({lower} < {upper})"
        for side, relation, limit, chosen, test in (
            ("equal", "==", "upper", low == high, f"{lower} == {upper}"),
            (
                "upper",
                "<=",
                "upper",
                (low < high) & (high < np.inf),
                f"{apart} & ({upper} < np.inf)",
            ),
            (
                "lower",
                ">=",
                "lower",
                (low < high) & (low > -np.inf),
                f"{apart} & ({lower} > -np.inf)",
            ),
        ):
            if not chosen.any():
                continue
            name, values, at = prefix + limit, getattr(lp, prefix + limit), ""
            if not chosen.all():
                data[f"{side}_{group}"] = np.flatnonzero(chosen), f"np.flatnonzero({test})"
                at = f"[{side}_{group}]"
            right = name + at if values[chosen].any() else "0"
            if right != "0":
                data[name] = values, f"model.{name}"
            left = f"A{at} @ x" if prefix else f"x{at}"
            constraints[f"{side} {group}"] = f"{left} {relation} {right}"
    if lp.offset:
        data["offset"] = lp.offset, "model.offset"
    sense, offset = "Maximize" if lp.maximize else "Minimize", " + offset" * bool(lp.offset)
    return Statement(variables(x="len(c)"), f"cp.{sense}(c @ x{offset})", constraints), data


def named_statement(program: Program, integers: set[str]) -> cp.Problem:
    """The problem with a scalar variable for each column and a labelled constraint for each row."""
    names, A, P = list(map(program.column_name, range(program.c.size))), program.A, program.P
    x = [
        cp.Variable(name=name, bounds=[low, high], integer=name in integers)
        for name, low, high in zip(names, program.lower, program.upper, strict=True)
    ]

    def linear(columns: Indices, values: Array) -> cp.Expression:
        if columns.size == 0:
            return 0 * x[0]
        return values @ cp.hstack([x[j] for j in columns])

    objective = linear(np.arange(len(x)), program.c)  # with its zeros, to keep every variable
    if P is not None:
        at = np.flatnonzero(np.diff(P.indptr))
        objective += 0.5 * cp.quad_form(cp.hstack([x[j] for j in at]), P[at][:, at])
    if program.offset:
        objective += program.offset
    constraints = []
    for i in progress("Stating", range(A.shape[0]), unit=" rows"):
        span, name = slice(A.indptr[i], A.indptr[i + 1]), program.row_name(i)
        left, low, high = (
            linear(A.indices[span], A.data[span]),
            program.row_lower[i],
            program.row_upper[i],
        )
        sides = {"lower": left >= low} if -np.inf < low < high else {}
        if high < np.inf:
            sides["upper"] = left == high if low == high else left <= high
        for side, constraint in sides.items():
            constraints.append(constraint.set_label(f"{name}.{side}" if len(sides) > 1 else name))
    return cp.Problem((cp.Maximize if program.maximize else cp.Minimize)(objective), constraints)
