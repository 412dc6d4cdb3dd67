"""The exact certificate of a box QP, from its data and ``alpha`` alone."""

from __future__ import annotations

from dataclasses import dataclass

from flint import fmpq

from svmqp.boxqp.exact.problem import RationalBoxQP
from svmqp.exact.certificate import ExactCertificate
from svmqp.exact.numbers import ZERO, Vector, inner


@dataclass(frozen=True, eq=False)
class ExactBoxAnswer:
    """``alpha`` and what follows from it: ``margins`` is ``y f(x)``, ``beta`` is ``alpha y``."""

    rational_qp: RationalBoxQP
    alpha: Vector
    beta: Vector
    mu: Vector
    slack: Vector
    margins: Vector
    b_interval: tuple[fmpq, fmpq]
    norm_squared: fmpq
    certificate: ExactCertificate

    @property
    def b(self) -> fmpq:
        return sum(self.b_interval, ZERO) / 2


def certify(rational_qp: RationalBoxQP, alpha: Vector) -> ExactBoxAnswer:
    """Complete ``alpha`` with ``w = sum alpha_i y_i phi(x_i)``, the best bias and least slacks."""
    problem, y, upper = rational_qp.problem, rational_qp.y, rational_qp.upper
    beta = [a * sign for a, sign in zip(alpha, y, strict=True)]
    scores = rational_qp.scores(beta, rational_qp.X)
    low, high = _bias_interval(rational_qp, alpha, scores) if problem.bias else (ZERO, ZERO)
    margins = [sign * (score + (low + high) / 2) for sign, score in zip(y, scores, strict=True)]
    shortfall = [r - m for r, m in zip(rational_qp.required, margins, strict=True)]
    slack = [ZERO if C is None else max(s, ZERO) for C, s in zip(upper, shortfall, strict=True)]
    mu = [ZERO if C is None else C - a for C, a in zip(upper, alpha, strict=True)]
    surplus = [xi - s for s, xi in zip(shortfall, slack, strict=True)]

    norm_squared, name = inner(beta, scores), problem.sample_name
    products = zip(alpha, surplus, mu, slack, strict=True)
    certificate = ExactCertificate.of(
        norm_squared / 2
        + rational_qp.total * (low + high) / 2
        + inner((C or ZERO for C in upper), slack),
        inner(rational_qp.required, alpha) - norm_squared / 2,
        stationarity=([sum(beta, -rational_qp.total)] * problem.bias, lambda _: "b"),
        primal_infeasibility=([min(value, ZERO) for value in surplus], name),
        dual_infeasibility=([min(a, m, ZERO) for a, m in zip(alpha, mu, strict=True)], name),
        complementarity=([abs(a * s) + abs(m * xi) for a, s, m, xi in products], name),
    )
    return ExactBoxAnswer(
        rational_qp, alpha, beta, mu, slack, margins, (low, high), norm_squared, certificate
    )


def _bias_interval(rational_qp: RationalBoxQP, alpha: Vector, scores: Vector) -> tuple[fmpq, fmpq]:
    """The biases that meet the margins where ``alpha < C``, and exceed none where ``alpha > 0``."""
    floors: Vector = []
    ceilings: Vector = []
    for a, C, sign, r, score in zip(
        alpha, rational_qp.upper, rational_qp.y, rational_qp.required, scores, strict=True
    ):
        at_least, at_most = (floors, ceilings) if sign > 0 else (ceilings, floors)
        if C is None or a < C:
            at_least.append(sign * r - score)
        if a > 0:
            at_most.append(sign * r - score)
    return max(floors or [min(ceilings)]), min(ceilings or [max(floors)])
