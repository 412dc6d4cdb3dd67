"""The certificate of a point that was not polished here: a user's, or a solver's own.

Such a point is feasible only to the tolerance, and small residuals do not bound its error. So it
must pass three tests: its KKT residuals are small; its objective is near an optimum that has been
proved; and a small move makes it feasible, so that no large term has hidden a violation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from svmqp.core.arrays import EPS, Array, ratio
from svmqp.core.certificate import CONDITIONS, Certificate, Offenders
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Outcome
from svmqp.core.precision import Extended, as_decimals
from svmqp.core.typeset import shown
from svmqp.qp import check
from svmqp.qp.attempts import ProgramAnswer
from svmqp.qp.correction import Correction
from svmqp.qp.program import Point, Program
from svmqp.qp.proofs import Infeasible, feasibility
from svmqp.qp.scaling import Scaling

# Shares of a vector's largest entry below which an entry may be a solver's attempt at zero.
_NOISE_LEVELS = (1e-14, 1e-11, 1e-8, 1e-6, 1e-4)


def certify(
    program: Program,
    point: Point,
    tol: float,
    deadline: Deadline,
    solve: Callable[[], Outcome[ProgramAnswer]],
) -> Certificate:
    """The point's certificate. ``solve`` finds the true optimum, if the residuals call for it."""
    measures = check.measure(program, point, tol)
    given = measures.certificate
    certificate = given if given.ok else _best_reading(program, point, given)
    if not certificate.ok:
        return certificate
    outcome = solve()
    truth = outcome.answer.certificate
    if outcome.proof is not None:
        lack = "infeasible" if isinstance(outcome.proof, Infeasible) else "unbounded"
        return replace(certificate, _doubt=f"the problem is {lack}")
    if not truth.ok:
        return replace(certificate, _doubt="no optimum could be proved to compare the point with")
    optimum = truth.primal_objective
    error = abs(given.primal_objective - optimum) + truth.gap
    unit = max(measures.unit, 0.0 if optimum else _units(program)[2])
    if error > tol * unit + 2 * EPS * measures.objective_terms:  # the point's own rounding is free
        doubt = f"the objective is {error:.2g} from the optimum, which is {shown(optimum)}"
        if broken := given.worst.primal_infeasibility:
            doubt += f", and {broken} is broken by {given._absolute[1]:.2g}"
    else:
        doubt = _hidden_violation(program, point.x, tol, deadline)
    return replace(certificate, _doubt=doubt, assumptions=truth.assumptions)


def _best_reading(program: Program, point: Point, given: Certificate) -> Certificate:
    """An unpolished ``x = -1e-12`` breaks ``x >= 0`` by all of its size, so tiny is read as zero.

    An entry is tiny beside its vector's largest, if the point also passes in those norms. Where
    nothing is larger, as when the optimum is all 0, it is tiny beside the program's own units.
    """
    tol, vectors = given.tol, (point.x, point.y, point.z)

    def zeroed(*levels: Array | float, least: float = 0.0) -> Certificate:
        x, y, z = (
            np.where(abs(v) <= least, 0.0, v) for v, least in zip(vectors, levels, strict=True)
        )
        return check.measure(program, Point(x, y, z), tol, least=least).certificate

    def readings() -> Iterator[Certificate]:
        in_norm = check.measure(program, point, tol, normwise=True).certificate
        for level in _NOISE_LEVELS:
            reading = zeroed(*(level * np.abs(v).max(initial=0.0) for v in vectors))
            yield _worse(in_norm, reading)
        columns, rows, objective = _units(program)
        least = objective * (abs(given.primal_objective) <= tol * objective)
        for level in (0.0, tol):
            prices = level * rows, level * np.minimum(objective / columns, 1.0)
            reading = zeroed(tol * columns, *prices, least=least)
            if reading.ok:
                objectives = given.primal_objective, given.dual_objective
                yield replace(reading, primal_objective=objectives[0], dual_objective=objectives[1])

    best = given
    for reading in readings():
        if (best := min(best, reading, key=lambda certificate: certificate.residual)).ok:
            break
    return best


def _units(program: Program) -> tuple[Array, Array, float]:
    """Typical sizes, up to 1, of the variables, of the prices and of the objective."""
    scaling = Scaling.of(program)
    prices = np.minimum(scaling.rows / scaling.objective, 1.0)
    return np.minimum(scaling.columns, 1.0), prices, min(1 / scaling.objective, 1.0)


def _worse(given: Certificate, zeroed: Certificate) -> Certificate:
    """The objectives of ``given``, with the larger of the two residuals for each measure."""
    moved = ratio(
        given.primal_objective - zeroed.primal_objective,
        max(abs(given.primal_objective), abs(zeroed.primal_objective)),
    )
    gap = max(given.relative_gap, zeroed.relative_gap, float(moved))
    larger = [
        zeroed if getattr(zeroed, name) > getattr(given, name) else given for name in CONDITIONS
    ]
    return replace(
        given,
        relative_gap=gap,
        worst=Offenders(*(side.worst[k] for k, side in enumerate(larger))),
        _absolute=tuple(side._absolute[k] for k, side in enumerate(larger)),
        **{name: getattr(side, name) for name, side in zip(CONDITIONS, larger, strict=True)},
    )


def _hidden_violation(program: Program, x: Array, tol: float, deadline: Deadline) -> str:
    """In words, a violation that no move of each variable by ``tol`` of its size would mend."""
    A, largest = program.extended_A.size, np.abs(x).max()
    zero = np.maximum(largest, _units(program)[0])
    reach = tol * np.where(np.abs(x) > tol * zero, np.abs(x), zero)
    excess, terms = (part[x.size :] for part in check.violations(program, x))
    least = np.full(excess.size, np.inf)
    np.minimum.at(least, A.tocoo().row, A.data * reach[A.indices])
    if not (suspects := (excess > least) & (excess > check.ROUNDING * terms)).any():
        return ""  # even a row's least term covers its violation
    inside = np.clip(x, program.lower, program.upper)
    lower, upper = (
        np.maximum(program.lower, inside - reach),
        np.minimum(program.upper, inside + reach),
    )
    step = Correction.of(replace(program, lower=lower, upper=upper), as_decimals(inside))
    if isinstance(found := feasibility(step.lp, deadline), Extended):
        return ""
    blamed = suspects & (found.y != 0) if found is not None else suspects
    i = int(np.argmax(excess * (blamed if blamed.any() else suspects)))
    return (
        f"{program.row_name(i)} is broken by {excess[i]:.2g}, which is "
        f"{excess[i] / terms[i]:.1e} of its terms, and no small move mends that"
    )
