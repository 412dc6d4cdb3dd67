"""Exact answers for a Program, each started from what floating point found, and each checked."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from flint import fmpq

from svmqp.core.arrays import EPS, Array, ratio
from svmqp.core.deadline import Deadline
from svmqp.core.precision import Extended
from svmqp.errors import InfeasibleError, InputError, UnboundedError
from svmqp.exact import check as exact_check
from svmqp.exact.certificate import RoundedCertificate
from svmqp.exact.face import Guess
from svmqp.exact.linear import is_semidefinite
from svmqp.exact.numbers import Sparse, Vector, fractions, nearest_floats, rational, sparse_rows
from svmqp.exact.program import ExactOutcome, Farkas, Optimum, RationalProgram, Ray, require_size
from svmqp.exact.solving import AS_DECIMALS, BY_ROUNDING, solve
from svmqp.qp import check
from svmqp.qp.attempts import ProgramAnswer
from svmqp.qp.program import Point, Program
from svmqp.qp.proofs import Infeasible, Unbounded
from svmqp.qp.series import by_column, by_row

_NEAR = 1e-9  # the relative distance from a bound at which an entry is guessed to be on it


def exact_optimum(program: Program, point: Point, deadline: Deadline) -> ProgramAnswer:
    """The exact optimum, in Fractions, found from the active set of ``point``.

    A problem can be feasible and bounded to a tolerance but not exactly. That raises
    ``InfeasibleError`` or ``UnboundedError``, with a proof in Fractions.
    """
    exact, found = outcome(program, point, deadline)
    if not isinstance(found, Optimum):
        raise _no_optimum(program, found)
    vectors: Any = map(fractions, (found.x, found.y, found.z))
    return ProgramAnswer(Point(*vectors), certificate=exact_check.certify(exact, found))


def exact_proof(
    program: Program, proof: Infeasible | Unbounded, time_limit: float | None = None
) -> pd.Series:
    """Farkas multipliers or a ray, as ``proof`` has, in Fractions; the largest is 1 or -1."""
    found = refutation(program, proof, Deadline(time_limit))
    if isinstance(proof, Infeasible):
        if isinstance(found, Farkas):
            return by_row(program, fractions(found.y), "multiplier")
        raise InputError(f"{AS_DECIMALS}, the problem is feasible. {BY_ROUNDING}")
    if isinstance(found, Ray):
        return by_column(program, fractions(found.d), "ray")
    if isinstance(found, Farkas):
        raise _no_optimum(program, found)
    raise InputError(f"{AS_DECIMALS}, the problem has an optimum. {BY_ROUNDING}")


def outcome(
    program: Program, start: Point, deadline: Deadline
) -> tuple[RationalProgram, ExactOutcome]:
    """The program in fractions, and its checked optimum or proof of none, found from ``start``."""
    exact = as_rational(program, deadline)
    return exact, solve(exact, _guess_at(program, start), deadline)


def refutation(program: Program, proof: Infeasible | Unbounded, deadline: Deadline) -> ExactOutcome:
    """The exact outcome that ``proof`` leads to; of the constraints alone, if it denies those."""
    if isinstance(proof, Infeasible):
        constraints = replace(program, c=0 * program.c, P=None)
        return _contradiction(program, as_rational(constraints, deadline), proof.y, deadline)
    return outcome(program, Point(proof.x, np.zeros(program.A.shape[0]), 0 * proof.x), deadline)[1]


def rounded(program: Program, exact: RationalProgram, found: Optimum, tol: float) -> ProgramAnswer:
    """The exact optimum in its nearest floats, which keep their own certificate if it holds."""
    x, y = map(_extended, (found.x, found.y))
    point = Point(x.high, y.high, nearest_floats(found.z), refined=(x, y))
    certificate = check.certify(program, point, tol, resolution=EPS)
    if not certificate.ok or certificate.assumptions:
        certificate = RoundedCertificate.of(exact_check.certify(exact, found), tol)
    return ProgramAnswer(point, certificate=certificate)


def _extended(values: Vector) -> Extended:
    high = nearest_floats(values)
    lack = (v - fmpq(*h.as_integer_ratio()) for v, h in zip(values, high.tolist(), strict=True))
    return Extended(high, nearest_floats(lack))


def size(program: Program) -> tuple[int, int]:
    """The rows and columns together, and the coefficients, as the limits count them."""
    return sum(program.A.shape), int(program.A.nnz + (0 if program.P is None else program.P.nnz))


def as_rational(program: Program, deadline: Deadline) -> RationalProgram:
    """``program`` with its floats read as decimals; refused if too large or not convex."""
    require_size(*size(program))
    n = program.c.size
    P: list[Sparse] = [{} for _ in range(n)]
    if program.P is not None:
        P = sparse_rows(program.P)
        if not is_semidefinite(sparse_rows(program.sense * program.P), deadline):
            raise InputError(
                "Read as exact decimals, the quadratic term is not convex, so no exact optimum "
                "can be proved. Rounding does that to a singular matrix: write the term as a "
                "sum of squares, or add a little to its diagonal."
            )
    lower, upper = (
        [None if math.isinf(bound) else rational(bound) for bound in side.tolist()]
        for side in program.entry_bounds
    )
    return RationalProgram(
        list(map(rational, program.c)),
        sparse_rows(program.A),
        P,
        lower,
        upper,
        program.entry_name,
        program.sense,
        rational(program.offset),
    )


@np.errstate(all="ignore")
def _guess_at(program: Program, point: Point) -> Guess:
    """The point's basis if it has one; otherwise what is near a bound, most firmly if priced."""
    value = np.concatenate([point.x, program.A @ point.x])
    if point.basis is not None:
        held = np.concatenate([point.basis.columns, point.basis.rows])
        return Guess(np.where(np.isnan(held), value, held), np.where(np.isnan(held), -1.0, 1.0))
    lower, upper = program.entry_bounds
    size = np.r_[np.abs(point.x), abs(program.A) @ np.abs(point.x)]
    room = np.maximum(np.minimum(value - lower, upper - value), 0.0)
    distance = ratio(room, size + _NEAR * size.max())
    prices = np.abs(np.r_[point.z, point.y])
    return Guess(value, np.where(distance <= _NEAR, 1 + ratio(prices, prices.max()), -distance))


def _contradiction(
    program: Program, exact: RationalProgram, y: Array, deadline: Deadline
) -> ExactOutcome:
    """Seek a contradiction among the bounds that the float proof uses, and failing that, all."""
    z = -(program.A.T @ y)
    z[ratio(z, abs(program.A).T @ np.abs(y)) <= _NEAR] = 0.0
    multipliers = np.concatenate([z, y])
    lower, upper = program.entry_bounds
    guess = Guess(np.where(multipliers > 0, lower, upper), np.abs(multipliers))
    used = replace(
        exact,
        lower=[bound if q > 0 else None for bound, q in zip(exact.lower, multipliers, strict=True)],
        upper=[bound if q < 0 else None for bound, q in zip(exact.upper, multipliers, strict=True)],
    )
    found = solve(used, guess, deadline)
    return found if isinstance(found, Farkas) else solve(exact, guess, deadline)


def _no_optimum(program: Program, found: Farkas | Ray) -> InfeasibleError | UnboundedError:
    message = (
        f"{AS_DECIMALS}, the problem is {{}}, as the fractions in .proof show; it has an optimum "
        "only to a tolerance. If a number stands for a fraction such as 1/3, multiply its "
        "constraint through by the denominator."
    ).format
    if isinstance(found, Farkas):
        return InfeasibleError(
            message("infeasible"),
            by_row(program, fractions(found.y), "multiplier"),
            problem=program,
        )
    ray, x = fractions(found.d), fractions(found.x)
    return UnboundedError(
        message("unbounded"),
        by_column(program, ray, "ray"),
        by_column(program, x, "value"),
        problem=program,
    )
