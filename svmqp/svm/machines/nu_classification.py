"""The nu-SVM of two classes, in which the margin ``rho`` is a variable (Schölkopf et al., 2000)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from typing import Any

import numpy as np

from svmqp.core.arrays import EPS, Array, frozen
from svmqp.errors import InputError
from svmqp.frontend.statement import Statement, variables
from svmqp.kernels import KernelLike
from svmqp.svm.data import Data, Values
from svmqp.svm.machines.base import LINEAR, TwoSidedModel, as_nu
from svmqp.svm.notation import HALF_NORM, SIGNED_SQUARE, Symbols
from svmqp.svm.statements import Terms


def nu_primal(terms: Terms) -> Statement:
    return Statement(
        variables(w="d", b="", xi="n", rho=""),
        f"cp.Minimize(cp.sum_squares(w) / 2 - nu * {terms.size} * rho + {terms.total('xi')})",
        {
            "margin": f"cp.multiply(y, {terms.features} @ w + b) - rho + xi >= 0",
            "slack": "xi >= 0",
        },
    )


def nu_dual(terms: Terms) -> Statement:
    return Statement(
        [*variables(alpha="n"), terms.w_squared("alpha", signed=True)],
        "cp.Maximize(-w_squared / 2)",
        {
            "nonnegative": "alpha >= 0",
            "box": f"alpha <= {terms.weight}",
            "balance": "y @ alpha == 0",
            "nu": f"cp.sum(alpha) == nu * {terms.size}",
        },
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class NuData(Data):
    """No margin is required, ``C`` is 1, and the multipliers sum to ``nu`` times the weights."""

    nu: float

    @classmethod
    def from_classes(cls, data: Data, nu: float) -> NuData:
        """The nu-SVM on these samples, labels and weights; an infeasible ``nu`` is refused."""
        weight = np.ones(data.n) if data.weight is None else data.weight
        nu = feasible_nu(nu, weight[data.y < 0], weight[data.y > 0])
        given: dict[str, Any] = {field.name: getattr(data, field.name) for field in fields(Data)}
        own: dict[str, Any] = {
            "required": frozen(np.zeros(data.n)),
            "C": 1.0,
            "total": 0.0,
            "mass": nu * math.fsum(weight),
        }
        return cls(**given | own, nu=nu)

    def constants(self, read: Callable[[float], Any], upper: Any) -> tuple[Any, Any, Any]:
        return [read(0.0)] * self.n, read(0.0), read(self.nu) * sum(upper)

    @property
    def kind(self) -> str:
        return "nu-svm"

    @property
    def title(self) -> str:
        return "Nu-classification"

    @property
    def parameters(self) -> dict[str, float]:
        return {"nu": self.nu}

    def statement(self, terms: Terms, primal: bool) -> Statement:
        return (nu_primal if primal else nu_dual)(terms)

    def formulas(self, symbols: Symbols, primal: bool) -> list[str]:
        if primal:
            objective = rf"{HALF_NORM} - \nu\,n\,\rho + \sum_i {symbols.times}\xi_i"
            return [objective, rf"y_i\,(w \cdot {symbols.x} + b) \ge \rho - \xi_i", r"\xi_i \ge 0"]
        sums = [r"\sum_i \alpha_i\,y_i = 0", r"\sum_i \alpha_i = \nu\,n"]
        return [f"-{SIGNED_SQUARE}", rf"0 \le \alpha_i \le {symbols.weight}", *sums]

    def variables(self, values: Values) -> dict[str, Any]:
        return super().variables(values) | {"rho": values.rho}

    def multipliers(self, values: Values) -> dict[str, Any]:
        return super().multipliers(values) | {"nu": 0 - values.rho}

    def width(self, values: Values) -> Any:
        return values.rho


def feasible_nu(nu: float, one: Array, other: Array, between: str = "") -> float:
    """``nu``, if two classes of these weights allow it; one too large by rounding is lowered.

    Each class carries half of ``sum alpha = nu n``, and the lighter can carry only its own weight.
    """
    nu, totals = as_nu(nu), (math.fsum(one), math.fsum(other))
    if nu < (most := 2 * min(totals) / sum(totals)) * (1 - 8 * EPS):
        return nu
    if nu > most * (1 + 8 * EPS):
        limit = Context(6, ROUND_FLOOR).create_decimal(repr(most)).normalize()
        raise InputError(
            f"nu = {nu:g} is infeasible{between}: the largest feasible nu is {limit:f}, twice the "
            f"smaller class's share of the samples ({min(totals):g} of {sum(totals):g})."
        )
    exact = [sum(map(Fraction, map(repr, weights.tolist()))) for weights in (one, other)]
    while Fraction(repr(nu)) * sum(exact) > 2 * min(exact):
        nu = math.nextafter(nu, 0)
    return nu


class NuClassification(TwoSidedModel):
    """Minimise ``|w|^2 / 2 - nu n rho + sum s_i xi_i`` with ``y_i f(x_i) >= rho - xi_i``.

    At most a share ``nu`` of the samples miss the margin ``rho``, and at least that share are
    support vectors. ``nu`` can be at most twice the smaller class's share. ``n`` is the sum of the
    weights ``s``. The other arguments are those of ``KernelDual``.
    """

    _data: NuData

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: KernelLike = LINEAR,
        nu: float = 0.5,
        sample_weight: Any = None,
    ) -> None:
        self._data = NuData.from_classes(Data.of(X, y, kernel, 1.0, True, sample_weight), nu)

    @property
    def nu(self) -> float:
        """The bound on the shares of margin errors and of support vectors."""
        return self._data.nu
