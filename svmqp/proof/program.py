"""An LP or QP, and the exact evidence of its optimum or that it has none, for a proof file."""

from __future__ import annotations

import numpy as np

from svmqp.core.deadline import Deadline
from svmqp.errors import InfeasibleError, InputError, UnboundedError
from svmqp.exact.numbers import sparse_rows
from svmqp.exact.solving import AS_DECIMALS, BY_ROUNDING
from svmqp.proof import text
from svmqp.proof.text import Json, datum, vector
from svmqp.qp.exact import exact_optimum
from svmqp.qp.program import Point, Program
from svmqp.qp.solution import ProgramResult


def statement(program: Program) -> Json:
    """The ``problem`` of a proof."""
    rows, columns = _names(program)
    named = columns.__getitem__
    each_row = zip(
        rows, program.row_lower, program.row_upper, text.data_rows(program.A, named), strict=True
    )
    P = [{}] * len(columns) if program.P is None else text.data_rows(program.P, named)
    return {
        "kind": "program",
        "sense": "max" if program.maximize else "min",
        "offset": datum(program.offset),
        "columns": {
            name: {"cost": datum(cost), "lower": datum(low), "upper": datum(high)}
            for name, cost, low, high in zip(
                columns, program.c, program.lower, program.upper, strict=True
            )
        },
        "rows": {
            name: {"lower": datum(low), "upper": datum(high), "terms": terms}
            for name, low, high, terms in each_row
        },
        "quadratic": {name: row for name, row in zip(columns, P, strict=True) if row},
    }


def optimal(solution: ProgramResult, deadline: Deadline) -> Json:
    """The proof of the exact optimum, which is found from the solution's active set."""
    program, point, certificate = solution._program, solution._point, solution.certificate
    if not solution._is_exact:
        try:
            answer = exact_optimum(program, point, deadline)
        except (InfeasibleError, UnboundedError) as error:
            raise InputError(
                f"{AS_DECIMALS}, the problem is {_kind(error)}. It has an optimum only to the "
                "rounding of its data, which no proof file can state."
            ) from None
        point, certificate = answer.point, answer.certificate
    rows, columns = _names(program)
    P = [{} for _ in columns] if program.P is None else sparse_rows(program.sense * program.P)
    optimum = text.number(certificate.primal_objective)
    return {
        "claim": {"kind": "optimal", "lower": optimum, "upper": optimum},
        "problem": statement(program),
        "evidence": {
            "x": vector(columns, point.x),
            "y": vector(rows, point.y),
            "convexity": text.convexity(P, columns, deadline),
        },
    }


def no_optimum(error: InfeasibleError | UnboundedError, deadline: Deadline) -> Json:
    """The proof of what the error says, in fractions."""
    program: Program = error._problem
    rows, columns = _names(program)
    if isinstance(error, InfeasibleError):
        deadline.check()
        evidence = {"y": vector(rows, error.exact(deadline.remaining))}
    else:
        exact = _exactly_unbounded(error, deadline)
        evidence = {"x": vector(columns, exact.point), "ray": vector(columns, exact.proof)}
    return {"claim": {"kind": _kind(error)}, "problem": statement(program), "evidence": evidence}


def _exactly_unbounded(error: UnboundedError, deadline: Deadline) -> UnboundedError:
    """The error with both its ray and its point in fractions; ``exact()`` gives only the ray."""
    program, x = error._problem, error.point.to_numpy()
    if x.dtype == object:
        return error
    try:
        exact_optimum(program, Point(x, np.zeros(program.A.shape[0]), np.zeros(x.size)), deadline)
    except UnboundedError as exact:
        return exact
    except InfeasibleError:
        raise InputError(f"{AS_DECIMALS}, the problem is infeasible. {BY_ROUNDING}") from None
    raise InputError(f"{AS_DECIMALS}, the problem has an optimum. {BY_ROUNDING}")


def _kind(error: InfeasibleError | UnboundedError) -> str:
    return "infeasible" if isinstance(error, InfeasibleError) else "unbounded"


def _names(program: Program) -> tuple[list[str], list[str]]:
    m, n = program.A.shape
    rows, columns = map(program.row_name, range(m)), map(program.column_name, range(n))
    return text.distinct(rows), text.distinct(columns)
