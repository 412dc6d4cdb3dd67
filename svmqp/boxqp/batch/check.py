"""``boxqp.check.certify`` for a soft margin with a bias, compiled.

The measures are the same. The interval around the optimum allows for more rounding error, and an
answer that fails here goes to the general route.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from svmqp.boxqp.check import ON_MARGIN
from svmqp.boxqp.engine.jit import nested
from svmqp.core.arrays import EPS, Array, Indices
from svmqp.core.certificate import Certificate, Offenders, Place

_TINY = 1e-250  # an objective below this may have lost digits to underflow

# The entries of a verdict. Each residual is followed by its absolute size and its place.
PROVED, BIAS, NORM, PRIMAL, DUAL, GAP = range(6)
BALANCE, INFEASIBILITY, COMPLEMENTARITY, ENTRIES = 6, 9, 12, 15


def read(verdict: list[float], tol: float, rows: Indices, labels: list[Any]) -> Certificate:
    """The verdict on a problem of these ``rows`` as a certificate, named by ``labels``."""
    balance, missed, product = (
        verdict[k : k + 3] for k in (BALANCE, INFEASIBILITY, COMPLEMENTARITY)
    )
    worst = [Place("sample", labels[rows[int(i)]]) if r else None for r, _, i in (missed, product)]
    return Certificate(
        verdict[PRIMAL], verdict[DUAL], verdict[GAP], balance[0], missed[0], 0.0, product[0],
        Offenders("b" if balance[0] else None, worst[0], None, worst[1]), tol,
        _doubt="" if verdict[PROVED] else "the optimum is not known to be that near",
        _absolute=(balance[1], missed[1], 0.0, product[1]),
    )  # fmt: skip


@nested
def certify(
    y: Array, C: Array, beta: Array, columns: Array, members: Indices,
    lengths: Array, move: float, tol: float, verdict: Array,
) -> None:  # fmt: skip
    """Fill in the ``verdict`` on ``beta``, which is 0 outside ``members``.

    ``columns`` are the members' kernel values, and ``lengths`` is ``sqrt(k(x, x))``. Reading the
    samples as decimals shifts each by at most ``move`` in feature space, beyond rounding.
    """
    m, scores = y.size, _scores(beta, columns, members)
    b = _best_bias(y, C, scores)
    norm = mass = excess = reach = doubt = paid = 0.0
    for i in range(m):
        alpha, shortfall = y[i] * beta[i], 1 - y[i] * (scores[i] + b)
        if not 0 <= alpha <= C[i] or (
            0 < min(alpha, C[i] - alpha) * lengths[i] ** 2 < ON_MARGIN / 10
        ):
            return  # the engine decides whether so near a bound is on it
        norm, mass, excess = norm + beta[i] * scores[i], mass + alpha, excess + beta[i]
        reach, doubt = reach + alpha * lengths[i], doubt + EPS / 4 * (alpha * lengths[i]) ** 2
        paid += C[i] * shortfall if shortfall > min(tol, ON_MARGIN) else 0.0
    primal, dual = norm / 2 + paid, mass - norm / 2
    scale = max(abs(primal), abs(dual))
    verdict[BIAS], verdict[NORM] = b, math.sqrt(max(norm, 0.0))
    verdict[PRIMAL], verdict[DUAL] = primal, dual
    verdict[GAP] = max(abs(primal - dual), doubt) / scale
    _note(verdict, BALANCE, excess, mass, 0)

    noise, short, lower, at_stake = np.empty(m), 0.0, dual, 0.0
    for i in range(m):
        alpha, shortfall = y[i] * beta[i], 1 - y[i] * (scores[i] + b)
        slack = shortfall if shortfall > min(tol, ON_MARGIN) else 0.0
        _note(verdict, INFEASIBILITY, min(slack - shortfall, 0.0), 1 + slack, i)
        _note(verdict, COMPLEMENTARITY, alpha * (slack - shortfall), scale, i)
        _note(verdict, COMPLEMENTARITY, (C[i] - alpha) * slack, scale, i)
        noise[i] = EPS * (2 * lengths[i] * reach + abs(b)) + move * verdict[NORM]
        short = max(short, shortfall + noise[i] if shortfall <= tol and C[i] > 0 else 0.0)
        lower -= alpha * noise[i]
        if shortfall <= min(tol, ON_MARGIN) < shortfall + noise[i]:
            at_stake += C[i] * (shortfall + noise[i])  # scores summed otherwise may have to pay it

    # Both points are made feasible: the heavier class's alphas shrink, and f is stretched.
    shrink, stretch = 2 * abs(excess) / (mass + abs(excess)), (1 + 2 * EPS) / (1 - min(short, 0.5))
    upper, lower = stretch**2 * norm / 2, lower - (shrink * reach) ** 2 / 2
    for i in range(m):
        lower -= shrink * (y[i] * beta[i] - beta[i] * scores[i]) if y[i] * excess > 0 else 0.0
        upper += C[i] * max(1 - stretch * (y[i] * (scores[i] + b) - noise[i]), 0.0)
    within = upper - primal <= tol * scale and primal - lower <= tol * scale
    within = within and abs(primal - dual) + at_stake <= tol * scale
    for measure in GAP, BALANCE, INFEASIBILITY, COMPLEMENTARITY:
        within = within and verdict[measure] <= tol
    within = within and EPS * reach <= tol / 10 * verdict[NORM]  # the sum for w keeps its digits
    verdict[PROVED] = within and _TINY < scale < np.inf


@nested
def _note(verdict: Array, condition: int, residual: float, size: float, i: int) -> None:
    if residual != 0 and not abs(residual) <= verdict[condition] * size:
        verdict[condition] = abs(residual) / size
        verdict[condition + 1], verdict[condition + 2] = abs(residual), i


@nested
def _scores(beta: Array, columns: Array, members: Indices) -> Array:
    """From nothing that the solver has summed, by Kahan's method."""
    scores, lost = np.zeros(beta.size), np.zeros(beta.size)
    for j in range(members.size):
        weight, column = beta[members[j]], columns[j]
        for i in range(beta.size if weight != 0 else 0):
            term = weight * column[i] - lost[i]
            total = scores[i] + term
            scores[i], lost[i] = total, (total - scores[i]) - term
    return scores


@nested
def _best_bias(y: Array, C: Array, scores: Array) -> float:
    """The midpoint of the best biases, as in ``check.best_offset``."""
    m, positive, total, lightest = y.size, 0.0, 0.0, np.inf
    kinks = np.empty(m)
    for i in range(m):
        kinks[i] = y[i] - scores[i]
        positive, total = positive + C[i] * (y[i] > 0), total + C[i]
        lightest = min(lightest, C[i] if C[i] > 0 else np.inf)
    flat = min((4 + m) * EPS * total, lightest / 2)
    middle = (_quantile(kinks, C, positive - flat) + _quantile(kinks, C, positive + flat)) / 2
    return middle if abs(middle) > 8 * EPS else 0.0


@nested
def _quantile(values: Array, weights: Array, wanted: float) -> float:
    """The least value at which the weight of those up to it reaches ``wanted``, by selection."""
    rows, count, found = np.empty(values.size, np.intp), 0, np.nan
    for i in range(values.size):
        rows[count] = i
        count += weights[i] > 0 and values[i] == values[i]
    while count:
        pivot, below, kept = values[rows[count // 2]], 0.0, 0
        for k in range(count):
            below += weights[rows[k]] * (values[rows[k]] <= pivot)
        reached = below >= wanted
        found, wanted = (pivot, wanted) if reached else (found, wanted - below)
        for k in range(count):
            rows[kept] = rows[k]
            kept += values[rows[k]] < pivot if reached else values[rows[k]] > pivot
        count = kept
    return found
