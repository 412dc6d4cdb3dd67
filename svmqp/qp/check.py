"""The checker: whether a point is optimal, or a proof of no optimum valid, from the data alone.

It shares nothing with any solver. Sums are taken in extended precision.
Each residual is divided by the size of its own terms, which makes it the componentwise backward
error of Oettli and Prager: the least relative change of the data that would make the equation
exact. No scaling of rows, columns or objective changes that.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.core.arrays import EPS, Array, ratio
from svmqp.core.certificate import CONDITIONS, Certificate, assemble
from svmqp.core.precision import Extended, dot
from svmqp.qp.program import Point, Program

# A proof of no optimum is a yes or a no, so its tolerance is fixed, just above rounding.
PROOF_TOLERANCE = 1e-12
# What should cancel along a ray or in Farkas's sum is multiplied without limit: it gets less room.
_CANCELLED = 4 * EPS
# An objective whose terms cancel counts as no smaller than this share of them.
_CANCELLATION = 1e-5
# Shares of a vector's largest entry below which an entry may be a solver's attempt at zero.
_NOISE_LEVELS = (1e-14, 1e-11, 1e-8, 1e-6, 1e-4)


def certify(program: Program, point: Point, tol: float) -> Certificate:
    """The certificate of ``point``.

    An unpolished ``x = -1e-12`` breaks ``x >= 0`` by all of its size. So a point that fails is
    also checked with its tiniest entries read as zeros. That reading must pass the same strict
    test, with the same objectives, and the point as given must pass it relative to its norms.
    """
    best = _measure(program, point, tol)
    if best.ok or point.basis is not None:  # a vertex has its zeros already
        return best
    in_norm = _measure(program, point, tol, normwise=True)
    for level in _NOISE_LEVELS:
        zeroed = Point(_zeroed(point.x, level), _zeroed(point.y, level), _zeroed(point.z, level))
        reading = _worse(in_norm, _measure(program, zeroed, tol))
        best = min(best, reading, key=lambda certificate: certificate.residual)
    return best


@np.errstate(all="ignore")
def proves_infeasible(program: Program, y: Array) -> bool:
    """Whether the rows, added with multipliers ``y``, contradict the variables' bounds.

    ``y_i > 0`` takes a row's lower bound and ``y_i < 0`` its upper. The sum says
    ``(A'y).x >= y.bound``, and the proof holds if no ``x`` within its bounds gets that far.
    """
    combined, size = (program.extended_AT @ y).rounded(), program.extended_AT.size @ np.abs(y)
    row_bound = _bound_of(y, program.row_lower, program.row_upper)
    furthest = _bound_of(-combined, program.lower, program.upper)
    furthest[np.isinf(furthest) & (ratio(combined, size) <= _CANCELLED)] = 0.0
    if not (np.isfinite(row_bound).all() and np.isfinite(furthest).all()):
        return False
    terms = np.abs(y) @ np.abs(row_bound) + np.abs(combined) @ np.abs(furthest)
    excess = (dot(y, row_bound) - dot(combined, furthest)).rounded()
    return bool(excess > PROOF_TOLERANCE * terms)


@np.errstate(all="ignore")
def proves_ray(program: Program, d: Array) -> bool:
    """Whether the objective improves linearly along ``d``, and no row or bound ever stops it."""
    P = program.extended_P
    flat = P is None or ratio((P @ d).rounded(), P.size @ np.abs(d)).max() <= PROOF_TOLERANCE
    improvement = -program.sense * dot(program.c, d).rounded()
    return bool(
        flat
        and is_feasible(recession_cone(program), d, _CANCELLED)
        and improvement > PROOF_TOLERANCE * (np.abs(program.c) @ np.abs(d))
    )


def is_feasible(program: Program, x: Array, tol: float) -> bool:
    """Whether ``x`` meets every row and bound, each to ``tol`` of its own terms."""
    activity, size = program.extended_A @ x, program.row_terms(x)
    rows = _violation(activity, size, program.row_lower, program.row_upper)
    columns = _violation(Extended(x), np.abs(x), program.lower, program.upper)
    return bool((rows <= tol).all() and (columns <= tol).all())


def recession_cone(program: Program) -> Program:
    """The same constraints with each finite bound at 0: the directions that they never stop."""
    sides: dict[str, Any] = {
        side: np.where(np.isinf(getattr(program, side)), getattr(program, side), 0.0)
        for side in ("row_lower", "row_upper", "lower", "upper")
    }
    return replace(program, **sides)


@np.errstate(all="ignore")  # overflow ends as an infinite residual
def _measure(program: Program, point: Point, tol: float, normwise: bool = False) -> Certificate:
    P, c, sense, x, y, z = program.extended_P, program.c, program.sense, point.x, point.y, point.z
    size_x, size_y, size_z = (_size(v, normwise) for v in (x, y, z))
    activity, row_terms = program.extended_A @ x, program.row_terms(size_x)
    column_terms = program.column_terms(size_x, size_y) + size_z

    # A multiplier presses on the bound that its sign selects; with none there, the sign is wrong.
    row_bound = _bound_of(sense * y, program.row_lower, program.row_upper)
    bound = _bound_of(sense * z, program.lower, program.upper)
    wrong_y, wrong_z = y * np.isinf(row_bound), z * np.isinf(bound)
    row_bound = _or_other_bound(row_bound, program.row_lower, program.row_upper)
    bound = _or_other_bound(bound, program.lower, program.upper)

    quadratic = Extended(0.0) if P is None else dot(x, P @ x).scaled(0.5)
    primal_sum = dot(c, x) + quadratic + program.offset
    dual_sum = dot(np.concatenate([y, z]), np.concatenate([row_bound, bound]))
    dual_sum = dual_sum - quadratic + program.offset
    primal, dual = primal_sum.rounded(), dual_sum.rounded()
    terms = np.abs(x) @ (np.abs(c) + (0 if P is None else P.size @ np.abs(x)) / 2)
    terms = terms + abs(program.offset) or np.abs(y) @ row_terms
    scale = max(abs(primal), abs(dual), _CANCELLATION * terms)

    # Huge multipliers that cancel would excuse any residual, so its effect on the gap counts too.
    residual = (program.reduced_costs(x, y) - z).rounded()
    stationarity = np.maximum(ratio(residual, column_terms), ratio(residual * x, scale))
    row, column = program.row_name, program.column_name
    return assemble(
        primal,
        dual,
        float(ratio((primal_sum - dual_sum).rounded(), scale)),
        tol,
        stationarity=[(stationarity, 1.0, column)],
        primal_infeasibility=[
            (_violation(activity, row_terms, program.row_lower, program.row_upper), 1.0, row),
            (_violation(Extended(x), size_x, program.lower, program.upper), 1.0, column),
        ],
        dual_infeasibility=[
            (_share_of_columns(program.extended_A.size, wrong_y, column_terms), 1.0, row),
            (wrong_z, column_terms, column),
        ],
        complementarity=[
            (y * (activity - row_bound).rounded(), scale, row),
            (z * (x - bound), scale, column),
        ],
    )


def _size(v: Array, normwise: bool) -> Array:
    return np.full(v.shape, np.abs(v).max(initial=0.0)) if normwise else np.abs(v)


def _bound_of(multiplier: Any, lower: Array, upper: Array) -> Array:
    return np.where(multiplier > 0, lower, np.where(multiplier < 0, upper, 0.0))


def _or_other_bound(bound: Array, lower: Array, upper: Array) -> Array:
    other = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0.0))
    return np.where(np.isinf(bound), other, bound)


def _violation(value: Extended, size: Array, lower: Array, upper: Array) -> Array:
    nearest = np.clip(value.rounded(), lower, upper)
    beyond = (value - nearest).rounded()
    inside = np.where(beyond > 0, nearest < upper, nearest > lower) & np.isfinite(beyond)
    return ratio(np.where(inside, 0.0, beyond), size + np.abs(nearest))


def _share_of_columns(abs_A: Any, y: Any, column_terms: Array) -> Array:
    """For each row, the largest share that its multiplier has in any column's stationarity."""
    shares = np.zeros(y.shape)
    rows = np.flatnonzero(y)
    if rows.size:
        entries = abs_A[rows].tocoo()
        owner = rows[entries.row]
        np.maximum.at(shares, owner, ratio(entries.data * y[owner], column_terms[entries.col]))
    return shares


def _zeroed(v: Array, level: float) -> Array:
    return np.where(np.abs(v) <= level * np.abs(v).max(initial=0.0), 0.0, v)


def _worse(given: Certificate, zeroed: Certificate) -> Certificate:
    """The objectives of ``given``, with the larger of the two residuals for each measure."""
    moved = ratio(
        given.primal_objective - zeroed.primal_objective,
        max(abs(given.primal_objective), abs(zeroed.primal_objective)),
    )
    gap = max(given.relative_gap, zeroed.relative_gap, float(moved))
    larger = [name for name in CONDITIONS if getattr(zeroed, name) > getattr(given, name)]
    worst = given.worst._replace(**{name: getattr(zeroed.worst, name) for name in larger})
    residuals = {name: getattr(zeroed, name) for name in larger}
    return replace(given, relative_gap=gap, worst=worst, **residuals)
