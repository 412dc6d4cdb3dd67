"""The one-class SVM, which parts the samples from the origin (Schölkopf et al., 2001)."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmqp.core.arrays import frozen
from svmqp.frontend.statement import Statement, variables
from svmqp.kernels import KernelLike
from svmqp.svm.data import SVMData, Values
from svmqp.svm.machines.base import TwoSidedModel, as_nu, weighted_samples
from svmqp.svm.notation import HALF_NORM, Symbols
from svmqp.svm.statements import Terms


def one_class_primal(terms: Terms) -> Statement:
    return Statement(
        variables(w="d", xi="n", rho=""),
        f"cp.Minimize(cp.sum_squares(w) / 2 - nu * {terms.size} * rho + {terms.total('xi')})",
        {"margin": f"{terms.features} @ w - rho + xi >= 0", "slack": "xi >= 0"},
    )


def one_class_dual(terms: Terms) -> Statement:
    return Statement(
        [*variables(alpha="n"), terms.w_squared("alpha")],
        "cp.Maximize(-w_squared / 2)",
        {
            "nonnegative": "alpha >= 0",
            "box": f"alpha <= {terms.weight}",
            "nu": f"cp.sum(alpha) == nu * {terms.size}",
        },
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class OneClassData(SVMData):
    """Every sign is +1, no margin is required, ``C`` is 1, and the bias is ``-rho``."""

    nu: float

    @classmethod
    def around(cls, nu: float, **checked: Any) -> OneClassData:
        """``checked`` is the fields ``X``, ``kernel``, ``weight``, ``index`` and any others."""
        nu, n, weight = as_nu(nu), checked["X"].shape[0], checked["weight"]
        y, required = frozen(np.ones(n)), frozen(np.zeros(n))
        total = nu * (n if weight is None else math.fsum(weight))
        return cls(y=y, required=required, C=1.0, total=total, nu=nu, **checked)

    def constants(self, read: Callable[[float], Any], upper: Any) -> tuple[Any, Any, Any]:
        return [read(0.0)] * self.n, read(self.nu) * sum(upper), None

    @property
    def kind(self) -> str:
        return "one-class"

    @property
    def title(self) -> str:
        return "One-class"

    @property
    def parameters(self) -> dict[str, float]:
        return {"nu": self.nu}

    def statement(self, terms: Terms, primal: bool) -> Statement:
        return (one_class_primal if primal else one_class_dual)(terms)

    def formulas(self, symbols: Symbols, primal: bool) -> list[str]:
        if primal:
            objective = rf"{HALF_NORM} - \nu\,n\,\rho + \sum_i {symbols.times}\xi_i"
            return [objective, rf"w \cdot {symbols.x} \ge \rho - \xi_i", r"\xi_i \ge 0"]
        objective = r"-\tfrac12 \sum_{i,j} \alpha_i\,\alpha_j\,k(x_i, x_j)"
        return [objective, rf"0 \le \alpha_i \le {symbols.weight}", r"\sum_i \alpha_i = \nu\,n"]

    def variables(self, values: Values) -> dict[str, Any]:
        return {"rho": self.width(values), "xi": values.slack, "alpha": values.alpha}

    def multipliers(self, values: Values) -> dict[str, Any]:
        primal = {"margin": values.alpha, "slack": values.mu}
        return primal | {"nonnegative": values.surplus, "box": values.slack, "nu": values.b}

    def table(self, values: Values) -> dict[str, Any]:
        cases = {
            "outlier": values.shortfall > 0,
            "bound support vector": values.mu <= 0,
            "free support vector": values.alpha > 0,
            "on the boundary": values.shortfall >= 0,
        }
        numbers = {"alpha": values.alpha, "slack": values.slack, "f(x)": values.margins}
        return numbers | {"role": self.roles(cases, "inside")}

    def width(self, values: Values) -> Any:
        return 0 - values.b

    def predictions(self, scores: Any, rounding: float = 0.0) -> NDArray[Any]:
        """-1 for an outlier, and 1 for a sample that is inside or on the boundary."""
        return np.where(scores >= -rounding, 1, -1)


class OneClass(TwoSidedModel):
    """Minimise ``|w|^2 / 2 - nu n rho + sum s_i xi_i`` with ``w.phi(x_i) >= rho - xi_i``.

    ``f(x) = w.phi(x) - rho`` is negative for a novelty. At most a share ``nu`` of the samples are
    outliers, and at least that share are support vectors. ``n`` is the sum of the weights ``s``.
    The usual kernel is ``Gaussian``. The other arguments are those of ``KernelDual``.
    """

    _data: OneClassData

    def __init__(
        self, X: Any, kernel: KernelLike, nu: float = 0.5, sample_weight: Any = None
    ) -> None:
        self._data = OneClassData.around(nu, **weighted_samples(X, kernel, sample_weight))

    @property
    def nu(self) -> float:
        """The bound on the shares of outliers and of support vectors."""
        return self._data.nu
