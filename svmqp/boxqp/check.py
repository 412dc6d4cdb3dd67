"""The certificate of a box QP, from the user's data and a candidate's numbers alone.

``alpha_i`` is the multiplier of sample ``i``'s margin, and ``mu_i`` that of ``xi_i >= 0``; a hard
margin has ``xi = 0``. Margins are measured in their own unit, and multipliers against each other,
so no shift or scaling of the data changes a verdict.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from svmqp.boxqp.bounds import Bounds, diagonal, weighted_sum
from svmqp.boxqp.convexity import tested
from svmqp.boxqp.decision import DecisionFunction, Expansion, Hyperplane
from svmqp.boxqp.problem import FAR, BoxQP
from svmqp.core.arrays import EPS, Array, dense, ratio
from svmqp.core.certificate import Certificate, Place, Residuals, assemble
from svmqp.core.driver import Answer
from svmqp.core.precision import cumulative_sums, dot

# A margin this close to the required one meets it. Otherwise C times its rounding error would swamp
# a small objective.
ON_MARGIN = 1e-9
_CANCELLED = 1e-11  # an entry of w this small beside its terms is rounding error


@dataclass(frozen=True, eq=False)
class Candidate:
    """``alpha`` (n,), and as much of the rest as is known; the certificate fills in the best.

    ``plane`` holds an explicit ``w``, without which ``w = sum alpha_i y_i phi(x_i)``. ``offset``
    is the bias, measured from the plane's centre if there is a plane.
    """

    alpha: Array
    plane: Hyperplane | None = None
    offset: float | None = None
    slack: Array | None = None
    mu: Array | None = None


@dataclass(frozen=True, eq=False)
class BoxAnswer(Answer):
    """A completed candidate and its certificate. ``margins`` is ``y f(x)``; ``norm`` is ``|w|``.

    ``shortfall`` is what each margin lacks of ``required + rho``, and is negative beyond that.
    ``b`` may move by ``leeway`` either way without raising the objective. A ``binary`` answer is
    certified for the samples' floats, and not for the decimals that they stand for.
    """

    alpha: Array
    mu: Array
    slack: Array
    margins: Array
    shortfall: Array
    rho: float
    function: DecisionFunction
    norm: float
    leeway: float
    binary: bool = False


@np.errstate(all="ignore")  # overflow ends as an infinite residual
def certify(
    problem: BoxQP, candidate: Candidate, tol: float, scores: Array | None = None
) -> BoxAnswer:
    """Complete the candidate, and measure its gap and KKT residuals.

    ``scores`` is each sample's ``w.phi(x_i)``, if the caller has computed it from the data.
    """
    problem, y, alpha = tested(problem), problem.y, candidate.alpha
    beta = problem.beta(alpha)
    function = candidate.plane or Expansion.of(problem.kernel, problem.X, beta)
    if scores is None and problem.repaired is not None:
        scores = problem.repaired @ beta
    elif scores is None and isinstance(function, Expansion):
        scores = function.training_scores(problem.X)
    elif scores is None:
        scores = replace(function, offset=0.0).scores(problem.X)
    given = None if candidate.offset is None else candidate.offset - problem.baseline
    offset, rho, leeway = best_offsets(problem, problem.unfold(scores), given)
    overlap = problem.target is not None and (alpha.reshape(2, -1) > 0).all(axis=0).any()
    if overlap and abs(rho) <= ON_MARGIN * problem.margin_unit:  # a sample is on both edges
        rho = 0.0
    function = replace(function, offset=offset)
    margins, unit = y * problem.unfold(scores + offset), problem.unit(scores, rho)
    shortfall = problem.required + rho - margins

    soft = np.isfinite(problem.upper)
    cost = np.where(soft, problem.upper, 0.0)
    met: Any = min(tol, ON_MARGIN) * unit
    if problem.target is not None:  # a close fit's errors may all be that small, and still count
        met = np.where(alpha == cost, 16 * EPS * unit, met)
    hinge = np.where(soft & (shortfall > met), shortfall, 0.0)
    slack = hinge if candidate.slack is None else candidate.slack
    mu = np.where(soft, cost - alpha, 0.0) if candidate.mu is None else candidate.mu

    name, vanished = problem.sample_name, False
    stationarity: list[Residuals] = [(soft * (cost - alpha - mu), cost + abs(alpha), name)]
    if isinstance(function, Hyperplane):
        w, (w_dual, terms) = function.w, weighted_sum(problem, function, beta)
        primal_norm, dual_norm, doubt = float(w @ w), float(w_dual @ w_dual), 0.0
        stationarity.append((w - w_dual, (abs(w) + terms).max(), partial(Place, "w")))
        vanished = not (problem.margin_unit or w.any()) and _cancels(problem, function, beta)
    else:
        primal_norm = dual_norm = float(beta @ scores)
        # Both objectives rest on rounded kernel values, whose errors no gap between them shows.
        doubt = EPS / 4 * float(function.beta**2 @ diagonal(problem, function))
    stationarity.append((problem.imbalance(alpha), abs(alpha).sum(), lambda _: "b"))

    primal = primal_norm / 2 + float(cost @ slack) + problem.priced(function.b, rho)
    dual = problem.fold(problem.required * alpha).sum() - dual_norm / 2
    scale, largest = max(abs(primal), abs(dual)), abs(alpha).max()
    assumptions = () if problem.convexity is None else problem.convexity.assumptions
    if vanished and terms.any():  # no gap is small beside an optimum of 0
        scale = max(scale, _CANCELLED**2 * float(terms @ terms) / tol)
        assumptions += (
            "The optimum is taken to be 0, at w = 0, as the dual's sum for w cancels to rounding.",
        )
    surplus, usual = slack - shortfall, scale
    if problem.target is not None and slack.max() > FAR * unit:
        # What an outlier pays would hide every other sample's error.
        capped = primal_norm / 2 + float(cost @ np.minimum(slack, FAR * unit))
        usual = min(scale, capped + abs(problem.priced(function.b, rho)))
    certificate = assemble(
        primal,
        dual,
        float(ratio(np.maximum(abs(primal - dual), doubt), scale)),
        tol,
        stationarity=stationarity,
        primal_infeasibility=[
            (np.minimum(surplus, 0), unit + abs(slack), name),
            (np.minimum(slack, 0), unit, name),
        ],
        dual_infeasibility=[
            (np.minimum(alpha, 0), largest, name),
            (np.minimum(mu, 0), cost + abs(alpha), name),
        ],
        complementarity=[(alpha * surplus, usual, name), (mu * slack, usual, name)],
    )
    certificate, binary = replace(certificate, assumptions=assumptions), False
    if certificate.ok:
        bounds = Bounds(problem, alpha, function, rho, scores, primal_norm)
        certificate, binary = _bounded(certificate, bounds, tol * scale)
    function = replace(function, offset=offset + problem.baseline)
    margins += y * problem.baseline
    numbers = margins, shortfall, rho, function, float(np.sqrt(max(primal_norm, 0))), leeway
    return BoxAnswer(alpha, mu, slack, *numbers, binary, certificate=certificate)


def without_noise(problem: BoxQP, candidate: Candidate) -> Candidate:
    """The candidate; with ``w = 0`` if no margin is required and its ``w`` is rounding error.

    That is the optimum where a nu is too small for classes that overlap.
    """
    if problem.margin_unit or (plane := candidate.plane) is None:
        return candidate
    if not _cancels(problem, plane, problem.beta(candidate.alpha)):
        return candidate
    return Candidate(candidate.alpha, replace(plane, w=np.zeros(plane.w.size)))


def _cancels(problem: BoxQP, plane: Hyperplane, beta: Array) -> bool:
    """Measured from a support vector: one far sample moves the mean, and inflates every term."""
    if plane.centre.any():
        heaviest = problem.X[[int(np.argmax(abs(beta)))]]
        plane = replace(plane, centre=dense(problem.kernel.features(heaviest))[0])
    w, terms = weighted_sum(problem, plane, beta)
    return bool((abs(w) <= _CANCELLED * terms).all())


def _bounded(certificate: Certificate, bounds: Bounds, allowed: float) -> tuple[Certificate, bool]:
    """The verdict on a point with small residuals, and whether it holds only for the floats."""
    objective, tol = certificate.primal_objective, certificate.tol
    error = bounds.distance(objective, bounds.arithmetic, tol)
    if not error <= allowed:
        doubt = f"the optimum is only known to be within {error:.2g} of the objective"
        return replace(certificate, _doubt=doubt), False
    error = bounds.distance(objective, bounds.arithmetic + bounds.reading, tol)
    if error <= allowed:
        return certificate, False
    effect = f"differ by up to {error:.2g}" if error < abs(objective) else "be quite another"
    reading = (
        "The samples are taken at their binary values. Their last digits matter here: read as "
        f"decimals, their optimum may {effect}. Centre the features before they become floats."
    )
    return replace(certificate, assumptions=(*certificate.assumptions, reading)), True


def severity(certificate: Certificate) -> tuple[bool, float]:
    """A key by which the weakest certificate is the greatest."""
    return not certificate.ok, certificate.residual


def best_offsets(problem: BoxQP, scores: Array, given: float | None) -> tuple[float, float, float]:
    """The bias, which is the best unless it is ``given``; the best ``rho`` for it; and its leeway.

    With a mass, each sign has a bias of its own: ``b - rho`` and ``b + rho``.
    """
    if problem.mass is None:
        offset, leeway = best_offset(problem, scores, problem.upper)
        return offset if given is None else float(given), 0.0, leeway
    (plus, wide), (minus, broad) = (
        _best_bias(problem, scores, problem.upper * rows, total)
        for rows, total in problem.equalities.members()
    )
    b = (plus + minus) / 2 if given is None else float(given)
    rho = (max(b - plus - wide, minus - broad - b) + min(b - plus + wide, minus + broad - b)) / 2
    return b, rho * (abs(rho) > 8 * EPS * problem.unit(scores)), (wide + broad) / 2


def best_offset(problem: BoxQP, scores: Array, upper: Array) -> tuple[float, float]:
    """The midpoint and half-width of the interval of biases that are best for ``scores`` (n,)."""
    return (
        (0.0, 0.0) if problem.total is None else _best_bias(problem, scores, upper, problem.total)
    )


def _best_bias(problem: BoxQP, scores: Array, upper: Array, total: float) -> tuple[float, float]:
    """Variable ``i`` is on its margin at ``b = y_i required_i - score_i``.

    Left of all those kinks the objective's slope is the total less the positives' costs, and each
    kink adds its own cost.
    """
    y, counted, unit = problem.y, upper > 0, problem.unit(scores)
    kinks, positive, cost = (y * problem.required - scores)[counted], y[counted] > 0, upper[counted]
    if np.isinf(cost).any():
        low, high = kinks[positive].max(initial=-np.inf), kinks[~positive].min(initial=np.inf)
        low, high = (high if total < 0 else low), (low if total > 0 else high)
    else:
        order = np.argsort(kinks)
        slopes = cumulative_sums(cost[order]) - (dot(cost, positive.astype(float)) - total)
        flat = min(4 * EPS * cost.sum(), cost.min() / 2)
        at = np.minimum(np.searchsorted(slopes.rounded(), [-flat, flat]), order.size - 1)
        low, high = kinks[order[at]]
    middle = (low + high) / 2
    if abs(middle) <= 8 * EPS * unit:
        middle = 0.0
    return float(middle), float(high - low) / 2 if high - low > ON_MARGIN * unit else 0.0
