"""The checker: whether a point is optimal, or a proof of no optimum valid, from the data alone.

It shares nothing with any solver. Sums are taken in extended precision.

Each residual is divided by the size of its own terms, which makes it the componentwise backward
error of Oettli and Prager: the least relative change of the data that would make the equation
exact. A small one proves little, since a change of 1e-9 can move the optimum any distance. So a
verdict needs a backward error below the data's own rounding, and charges what is left at its price.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.core.arrays import EPS, Array, ratio
from svmqp.core.certificate import Certificate, assemble
from svmqp.core.precision import NOISE, Extended, as_decimals, dot
from svmqp.qp.program import Point, Program

# Shares of a row's terms: its data's rounding may explain a violation of BAND, and a point may have
# a little more. The room between lets any problem have either a point or a proof that it has none.
BAND, ROUNDING = 2 * EPS, 3 * EPS
# The same for a column. Its multipliers come from one basis, which magnifies the data's rounding.
DUAL_ROUNDING = 1e-12
# What should cancel along a ray or in Farkas's sum is multiplied without limit.
_ERRORS = 4  # roundings that went into a computed number
_CANCELLED = 4 * EPS
SETTLED = EPS / 1024  # a backward error that is far below the last digit of any number
# An objective whose terms cancel counts as no smaller than this share of them.
_CANCELLATION = 1e-5


class Measures(NamedTuple):
    """The KKT residuals, with the absolute sizes of the gap's parts and of the two sides' terms."""

    certificate: Certificate
    gap: float
    objective_terms: float
    priced_terms: float

    @property
    def unit(self) -> float:
        """What an error of the objective is relative to: itself, unless it is all but 0."""
        floor = _CANCELLATION * (self.objective_terms or self.priced_terms)
        return max(abs(self.certificate.primal_objective), min(floor, 1.0))


def certify(program: Program, point: Point, tol: float, resolution: float = NOISE) -> Certificate:
    """A polished point's certificate. It has an assumption just if it holds only to rounding.

    A violation that has no price here may have one at the optimum. So the largest backward error,
    or ``resolution`` if that is more, is charged as if all the data were off by as much.
    """
    measures = measure(program, point, tol)
    certificate = measures.certificate
    if not certificate.ok:
        return certificate
    primal, dual = backward_errors(certificate)
    charge = max(primal, dual, resolution) * (measures.objective_terms + measures.priced_terms)
    error, unit, settled = measures.gap + charge, measures.unit, max(primal, dual) <= SETTLED
    if not settled and abs(certificate.primal_objective) <= ROUNDING * measures.objective_terms:
        unit = _CANCELLATION * measures.objective_terms or unit  # it is 0 to the same rounding
    if primal > ROUNDING and not is_feasible(program, point.extended[0], ROUNDING, lenient=True):
        doubt = (
            f"{certificate.worst.primal_infeasibility} is broken by {primal:.1e} of its terms, "
            "which is more than rounding, and its price is unknown"
        )
    elif dual > DUAL_ROUNDING and dual > _dual_leeway(program):
        doubt = f"the prices are off by {dual:.1e} of their terms, which is more than rounding"
    elif not error <= tol * unit:
        doubt = f"at their prices they may move the objective by {error:.1e}"
    elif not settled:
        assumption = (
            "The verdict holds once the data are changed by their rounding, at most "
            f"{max(primal, dual, EPS / 2):.0e} of each number. Read exactly, they may be "
            "infeasible or have another optimum."
        )
        return replace(certificate, assumptions=(assumption,))
    else:
        return certificate
    return replace(certificate, _doubt=doubt)


def backward_errors(certificate: Certificate) -> tuple[float, float]:
    """The relative change of the data that would make the point feasible, and its prices."""
    dual = max(certificate.stationarity, certificate.dual_infeasibility)
    return certificate.primal_infeasibility, dual


@np.errstate(all="ignore")
def proves_infeasible(
    program: Program, y: Array | Extended, near: Array | None = None, cancelled: float = _CANCELLED
) -> bool:
    """Whether the rows, added with multipliers ``y``, contradict the variables' bounds.

    ``y_i > 0`` takes a row's lower bound and ``y_i < 0`` its upper. The sum says
    ``(A'y).x >= y.bound``, and the proof holds if no ``x`` within its bounds gets that far, by more
    than the rounding of the rows at the point ``near``, which comes close to meeting them.
    """
    n, (lower, upper) = program.c.size, program.extended_bounds
    y = _extended(y)
    combined, size = (program.extended_AT @ y).normalised(), program.extended_AT.size @ abs(y.high)
    bound = _pressed(np.concatenate([-combined.high, y.high]), lower, upper)
    vanishes = np.isinf(bound.high[:n]) & (ratio(combined.high, size) <= cancelled)
    furthest, row_bound = Extended(0.0).where(vanishes, bound[:n]), bound[n:]
    rows = np.abs(row_bound.high)
    if near is not None:
        rows = rows + program.row_terms(near) + leeway(program, near) / BAND
    terms = np.abs(y.high) @ rows + np.abs(combined.high) @ np.abs(furthest.high)
    return bool((dot(y, row_bound) - dot(combined, furthest)).rounded() > BAND / 2 * terms)


@np.errstate(all="ignore")
def proves_ray(
    program: Program,
    ray: Array | Extended,
    near: Array | None = None,
    cancelled: float = _CANCELLED,
) -> bool:
    """Whether no row or bound ever stops the ray, and the objective improves linearly along it.

    It must improve by more than the rounding of the costs, and of the rows at the prices ``near``.
    """
    P, ray = program.extended_P, _extended(ray)
    d = ray.high
    flat = P is None or ratio((P @ ray).rounded(), P.size @ np.abs(d)).max() <= cancelled
    improvement = -program.sense * dot(program.extended_cost[:-1], ray).rounded()
    rounding = ROUNDING * (np.abs(program.c) @ np.abs(d))
    if near is not None:
        A, _, c = program.rounding_errors
        rounding += ROUNDING * (np.abs(near) @ program.row_terms(d))
        rounding += _ERRORS * (c @ np.abs(d) + np.abs(near) @ (A @ np.abs(d)))
    return bool(
        flat and is_feasible(recession_cone(program), ray, cancelled) and improvement > rounding
    )


def is_feasible(program: Program, x: Array | Extended, tol: float, lenient: bool = False) -> bool:
    """Whether ``x`` meets every row and bound, each to ``tol`` of its terms and any leeway."""
    x = _extended(x)
    excess, terms = violations(program, x)
    extra = np.r_[np.zeros(x.high.size), leeway(program, x.high)] if lenient else 0.0
    return bool((excess <= tol * (terms + extra / BAND)).all() and np.isfinite(terms).all())


@np.errstate(all="ignore")
def leeway(program: Program, x: Array) -> Array:
    """How much further than ``BAND`` of its terms each row of computed numbers may be off.

    A number that is left of a cancellation has a larger error than its size suggests. And an
    equation's right-hand side may come from a point that had larger terms than ``x``.
    """
    A, bounds, _ = program.rounding_errors
    equations = (program.row_lower == program.row_upper) & (bounds > 0)
    terms = np.where(equations, program.row_terms(x) + np.abs(program.row_lower), 0.0)
    return _ERRORS * (A @ np.abs(x) + bounds) + 32 * BAND * terms


def _dual_leeway(program: Program) -> float:
    """``DUAL_ROUNDING``, or more in proportion to the digits that the data lost by cancellation."""
    A, _, c = program.rounding_errors
    shares = ratio(np.r_[A.data, c], np.abs(np.r_[program.A.data, program.c]))
    return max(
        DUAL_ROUNDING, 10 * _ERRORS * float(np.median(shares[shares > 0])) if shares.any() else 0.0
    )


@np.errstate(all="ignore")
def violations(program: Program, x: Array | Extended) -> tuple[Array, Array]:
    """How far each column and then each row is out of bounds, and the size of its terms."""
    x = _extended(x)
    return _beyond(program, entries(program, x), _terms(program, np.abs(x.high)))


def entries(program: Program, x: Extended) -> Extended:
    """``x``, and then ``A x``."""
    activity = program.extended_A @ x
    return Extended(np.concatenate([x.high, activity.high]), np.concatenate([x.low, activity.low]))


def recession_cone(program: Program) -> Program:
    """The same constraints with each finite bound at 0: the directions that they never stop."""
    sides: dict[str, Any] = {
        side: np.where(np.isinf(getattr(program, side)), getattr(program, side), 0.0)
        for side in ("row_lower", "row_upper", "lower", "upper")
    }
    return replace(program, **sides)


@np.errstate(all="ignore")  # overflow ends as an infinite residual
def measure(
    program: Program, point: Point, tol: float, normwise: bool = False, least: float = 0.0
) -> Measures:
    """The point's residuals; ``normwise`` counts each entry as large as its vector's largest.

    The objective counts as no smaller than ``least``.
    """
    (x, y), P, n, sense = point.extended, program.extended_P, program.c.size, program.sense
    size_x, size_y, size_z = (_size(v, normwise) for v in (point.x, point.y, point.z))
    (lower, upper), values, terms = (
        program.extended_bounds,
        entries(program, x),
        _terms(program, size_x),
    )
    column_terms = program.column_terms(size_x, size_y) + size_z

    costs, z = program.reduced_costs(point.anchor or x, y).rounded(), point.z
    if point.refined:  # a reduced cost of the right sign may have been shown as 0, being tiny
        z = np.where(point.x == _pressed(sense * costs, lower[:n], upper[:n]).high, costs, z)
    residual = _denoised(costs - z, np.maximum(NOISE * column_terms, EPS * np.abs(z)))

    # A multiplier presses on the bound that its sign selects; with none there, the sign is wrong.
    prices = np.concatenate([z, point.y])
    bound = _pressed(sense * prices, lower, upper)
    wrong = prices * np.isinf(bound.high)
    for other in (lower, upper, Extended(0.0)):
        bound = other.where(np.isinf(bound.high), bound)
    slackness = prices * _denoised((values - bound).rounded(), NOISE * terms)

    objective, curvature = dot(program.extended_cost[:-1], x) + program.extended_cost[-1], 0.0
    objective_terms = np.abs(point.x) @ np.abs(program.c) + abs(program.offset)
    if P is not None:
        objective = objective + dot(x, P @ x).scaled(0.5)
        objective_terms += np.abs(point.x) @ (P.size @ np.abs(point.x)) / 2
        move = (x - (point.anchor or x)).rounded()
        curvature = move @ (P.plain @ move) / 2
    gaps = np.concatenate([slackness, residual * point.x, [curvature]])  # they add up to the gap
    primal, dual = (
        _denoised(side.rounded(), NOISE * objective_terms)
        for side in (objective, objective - gaps.sum())
    )
    priced_terms = np.abs(point.y) @ terms[n:]
    scale = max(abs(primal), abs(dual), least, _CANCELLATION * (objective_terms or priced_terms))

    name, column = program.entry_name, program.column_name
    backward = (residual, column_terms, column)
    feasibility = (*_beyond(program, values, terms), name)
    shares = _share_of_columns(program.extended_A.size, wrong[n:], column_terms)
    certificate = assemble(
        primal,
        dual,
        float(ratio(gaps.sum(), scale)),
        tol,
        # Huge multipliers that cancel would excuse any residual, so its effect on the gap counts.
        stationarity=[backward]
        if point.refined
        else [backward, (residual * point.x, scale, column)],
        primal_infeasibility=[feasibility],
        dual_infeasibility=[
            (wrong[n:], np.abs(wrong[n:]) / shares, program.row_name),
            (wrong[:n], column_terms, column),
        ],
        complementarity=[(slackness, scale, name)],
    )
    return Measures(certificate, *map(float, (abs(gaps).sum(), objective_terms, priced_terms)))


def _extended(v: Array | Extended) -> Extended:
    return v if isinstance(v, Extended) else as_decimals(v)


def _size(v: Array, normwise: bool) -> Array:
    return np.full(v.shape, np.abs(v).max(initial=0.0)) if normwise else np.abs(v)


def _terms(program: Program, size: Array) -> Array:
    return np.concatenate([size, program.row_terms(size)])


def _denoised(values: Any, noise: Any) -> Any:
    return np.where((np.abs(values) <= noise) & np.isfinite(values), 0.0, values)


def _pressed(multipliers: Array, lower: Extended, upper: Extended) -> Extended:
    return lower.where(multipliers > 0, upper.where(multipliers < 0, Extended(0.0)))


def _beyond(program: Program, values: Extended, terms: Array) -> tuple[Array, Array]:
    lower, upper = program.extended_bounds
    below, above = (lower - values).rounded(), (values - upper).rounded()
    excess = np.maximum(np.maximum(below, above), 0.0)
    size = terms + np.abs(np.where(below > 0, lower.high, np.where(above > 0, upper.high, 0.0)))
    return _denoised(excess, NOISE * size), size


def _share_of_columns(abs_A: Any, y: Any, column_terms: Array) -> Array:
    """For each row, the largest share that its multiplier has in any column's stationarity."""
    shares = np.zeros(y.shape)
    rows = np.flatnonzero(y)
    if rows.size:
        entries = abs_A[rows].tocoo()
        owner = rows[entries.row]
        np.maximum.at(shares, owner, ratio(entries.data * y[owner], column_terms[entries.col]))
    return shares
