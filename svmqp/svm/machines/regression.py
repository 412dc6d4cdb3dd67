"""Regression within a tube, whose half-width ``epsilon`` is given or is set by ``nu``."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from svmqp.core.arrays import Array, as_floats, as_number, frozen
from svmqp.errors import InputError
from svmqp.frontend.statement import Statement, variables
from svmqp.kernels import KernelLike
from svmqp.svm.data import SVMData, Values
from svmqp.svm.machines.base import LINEAR, TwoSidedModel, as_nu, weighted_samples
from svmqp.svm.notation import HALF_NORM, Symbols
from svmqp.svm.statements import Scaled, Terms


def tube_primal(terms: Terms, has_nu: bool) -> Statement:
    """A slack is the distance beyond the tube. With nu, ``epsilon`` is a variable."""
    price = f" + C * nu * {terms.size} * epsilon" * has_nu
    slack = terms.total("(xi + xi_star)" if terms.weighted else "xi + xi_star")
    return Statement(
        variables(w="d", b="", xi="n", xi_star="n", epsilon="" if has_nu else None),
        f"cp.Minimize(cp.sum_squares(w) / 2 + C * {slack}{price})",
        {
            "margin": f"{terms.features} @ w + b >= y - epsilon - xi",
            "margin_star": f"{terms.features} @ w + b <= y + epsilon + xi_star",
            "slack": "xi >= 0",
            "slack_star": "xi_star >= 0",
        },
    )


def tube_dual(terms: Terms, has_nu: bool) -> Statement:
    """The multipliers' sum costs ``epsilon`` a unit or, with nu, is fixed."""
    mass = "cp.sum(alpha + alpha_star)"
    constraints = {
        "nonnegative": "alpha >= 0",
        "nonnegative_star": "alpha_star >= 0",
        "box": f"alpha <= {terms.cap}",
        "box_star": f"alpha_star <= {terms.cap}",
        "balance": "cp.sum(beta) == 0",
    }
    if has_nu:
        constraints["nu"] = f"{mass} == C * nu * {terms.size}"
    cost = "" if has_nu else f" - epsilon * {mass}"
    return Statement(
        [
            *variables(alpha="n", alpha_star="n"),
            "beta = alpha - alpha_star",
            terms.w_squared("beta"),
        ],
        f"cp.Maximize(y @ beta - w_squared / 2{cost})",
        constraints,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionData(SVMData):
    """A sample's variables are ``alpha``, for a target above the tube, and ``alpha*``.

    With ``nu``, ``epsilon`` is 0 here, and the tube's own is ``-rho``.
    """

    target: Array
    epsilon: float
    nu: float | None

    reversed = ("margin_star", "nonnegative", "nonnegative_star")

    @classmethod
    def fitting(
        cls, y: Any, C: float, epsilon: float = 0.0, nu: float | None = None, **checked: Any
    ) -> RegressionData:
        """``checked`` is the fields ``X``, ``kernel``, ``weight``, ``index`` and any others."""
        C, n, weight = as_number(C, "C", positive=True), checked["X"].shape[0], checked["weight"]
        if (epsilon := as_number(epsilon, "epsilon")) < 0:
            raise InputError(f"epsilon must be 0 or more, not {epsilon:g}.")
        target = _targets(y, n)
        counted = np.sort(target if weight is None else target[weight > 0])
        baseline, signs = float(counted[counted.size // 2]), frozen(np.repeat([1.0, -1.0], n))
        with np.errstate(over="ignore"):
            required = signs * np.tile(target - baseline, 2) - epsilon
        if not np.abs(required).max() < 1e150:
            raise InputError("The targets' squares overflow; rescale y.")
        nu = None if nu is None else as_nu(nu)
        mass = nu and nu * C * (n if weight is None else math.fsum(weight))
        form = {"y": signs, "required": frozen(required), "total": 0.0, "mass": mass}
        return cls(C=C, target=target, baseline=baseline, epsilon=epsilon, nu=nu, **form, **checked)

    def alpha_of(self, beta: Array) -> Array:
        """The variables that have these coefficients.

        Where nu leaves the tube no width, both of a sample's variables share what is left over.
        """
        alpha = np.maximum(self.y * self.unfold(beta), 0.0)
        spare = (self.mass or 0.0) - alpha.sum()
        if spare > 1e-13 * (self.mass or 0.0):
            room = self.unfold(np.maximum(self.upper[: self.samples] - np.abs(beta), 0.0))
            alpha += room * (spare / max(room.sum(), spare))
        return alpha

    def constants(self, read: Callable[[float], Any], upper: Any) -> tuple[Any, Any, Any]:
        target, epsilon = list(map(read, self.target)), read(self.epsilon)
        mass = None if self.nu is None else read(self.nu) * sum(upper) / 2
        return [sign * t - epsilon for sign in (1, -1) for t in target], read(0.0), mass

    @property
    def kind(self) -> str:
        return "regression" if self.nu is None else "nu-regression"

    @property
    def title(self) -> str:
        return "Epsilon-regression" if self.nu is None else "Nu-regression"

    @property
    def parameters(self) -> dict[str, float]:
        return {"C": self.C} | ({"epsilon": self.epsilon} if self.nu is None else {"nu": self.nu})

    def statement(self, terms: Terms, primal: bool) -> Statement:
        return (tube_primal if primal else tube_dual)(terms, self.nu is not None)

    def own_data(self, scaled: Scaled) -> dict[str, Any]:
        y = (self.target - scaled.baseline) / scaled.height
        return {"y": y, "epsilon": self.epsilon / scaled.height, "nu": self.nu}

    def formulas(self, symbols: Symbols, primal: bool) -> list[str]:
        has_nu = self.nu is not None
        if primal:
            price = r" + C\,\nu\,n\,\varepsilon" * has_nu
            return [
                rf"{HALF_NORM}{price} + C \sum_i {symbols.times}(\xi_i + \xi_i^*)",
                rf"w \cdot {symbols.x} + b \ge y_i - \varepsilon - \xi_i",
                rf"w \cdot {symbols.x} + b \le y_i + \varepsilon + \xi_i^*",
                r"\xi_i,\,\xi_i^* \ge 0",
            ]
        beta, mass = r"(\alpha_i - \alpha_i^*)", r"\sum_i (\alpha_i + \alpha_i^*)"
        cost = rf" - \varepsilon {mass}" * (not has_nu)
        square = rf"\tfrac12 \sum_{{i,j}} {beta}\,(\alpha_j - \alpha_j^*)\,k(x_i, x_j)"
        return [
            rf"\sum_i y_i\,{beta}{cost} - {square}",
            rf"0 \le \alpha_i,\,\alpha_i^* \le C{symbols.by}",
            rf"\sum_i {beta} = 0",
            *[rf"{mass} = C\,\nu\,n"] * has_nu,
        ]

    def variables(self, values: Values) -> dict[str, Any]:
        own = {} if self.nu is None else {"epsilon": self.width(values)}
        return {"b": values.b} | own | _sides(xi=values.slack, alpha=values.alpha)

    def multipliers(self, values: Values) -> dict[str, Any]:
        sides = _sides(
            margin=values.alpha, slack=values.mu, nonnegative=values.surplus, box=values.slack
        )
        own = {} if self.nu is None else {"nu": self.width(values)}
        return sides | {"balance": values.b} | own

    def table(self, values: Values) -> dict[str, Any]:
        alpha, alpha_star = values.alpha.reshape(2, -1)
        pulled, beyond = alpha != alpha_star, np.maximum(*values.shortfall.reshape(2, -1))
        at_C = np.minimum(*values.mu.reshape(2, -1)) <= 0
        cases = {
            "outside the tube": beyond > 0,
            "bound support vector": pulled & at_C & (np.minimum(alpha, alpha_star) == 0),
            "free support vector": pulled,
            "on the tube's edge": beyond >= 0,
        }
        return {
            "y": np.array(list(map(values.read, self.target))),
            "f(x)": values.margins[: self.samples],
            "alpha": alpha,
            "alpha*": alpha_star,
            "slack": self.fold(values.slack),
            "role": self.roles(cases, "inside the tube"),
        }

    def width(self, values: Values) -> Any:
        return values.read(self.epsilon) - values.rho

    def tightened(self, share: float) -> Self | None:
        """A narrower tube. At a large ``C``, rounding that may put a target outside costs much."""
        required = self.required + share * self.margin_unit
        return replace(self, required=required) if (self.fold(required) < 0).all() else None

    def predictions(self, scores: Any, rounding: float = 0.0) -> NDArray[Any]:
        return scores


def _targets(y: Any, n: int) -> Array:
    target = as_floats(y, "y")
    if target.shape not in ((n,), (n, 1)):
        raise InputError(f"X has {n} rows, but y has shape {target.shape}: give a target a row.")
    return frozen(target.reshape(n).copy())


def _sides(**vectors: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Each vector's first half under its own name, and its second with "_star"."""
    return {
        name + ending: half
        for name, vector in vectors.items()
        for ending, half in zip(("", "_star"), vector.reshape(2, -1), strict=True)
    }


class EpsilonRegression(TwoSidedModel):
    """Minimise ``|w|^2 / 2 + C sum s_i max(0, |y_i - f(x_i)| - epsilon)``.

    ``y`` (n,) holds the targets, and an error of up to ``epsilon`` is free. The other arguments
    are those of ``KernelDual``.
    """

    _data: RegressionData

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: KernelLike = LINEAR,
        C: float = 1.0,
        epsilon: float = 0.1,
        sample_weight: Any = None,
    ) -> None:
        self._data = RegressionData.fitting(
            y, C, epsilon, **weighted_samples(X, kernel, sample_weight)
        )

    @property
    def epsilon(self) -> float:
        """Half the tube's height."""
        return self._data.epsilon


class NuRegression(TwoSidedModel):
    """``EpsilonRegression`` in which ``epsilon`` is a variable that costs ``C nu n`` a unit.

    At most a share ``nu`` of the targets lie outside the tube and, unless ``epsilon`` comes to 0,
    at least that share are support vectors. ``n`` is the sum of the weights.
    """

    _data: RegressionData

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: KernelLike = LINEAR,
        C: float = 1.0,
        nu: float = 0.5,
        sample_weight: Any = None,
    ) -> None:
        checked = weighted_samples(X, kernel, sample_weight)
        self._data = RegressionData.fitting(y, C, nu=as_nu(nu), **checked)

    @property
    def nu(self) -> float:
        """The bound on the shares of targets outside the tube and of support vectors."""
        assert self._data.nu is not None
        return self._data.nu
