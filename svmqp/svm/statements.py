"""The two-class SVM in cvxpy, as the textbook states it, and the parts that others share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmqp.boxqp.space import Space
from svmqp.core.arrays import require_memory
from svmqp.frontend.statement import Statement, variables

_BYTES_AN_ENTRY = 250  # cvxpy's and a solver's copies of a dense matrix, and its factor


class Terms(NamedTuple):
    """How a statement writes what differs from one model's data to another's.

    ``features`` names the matrix of features; None stands for a Gram matrix ``K``, which only a
    dual can use. ``weighted`` says whether the samples have weights ``s``.
    """

    features: str | None
    weighted: bool

    def total(self, vector: str) -> str:
        return f"s @ {vector}" if self.weighted else f"cp.sum({vector})"

    @property
    def size(self) -> str:
        return "s.sum()" if self.weighted else "n"

    @property
    def weight(self) -> str:
        return "s" if self.weighted else "1"

    @property
    def cap(self) -> str:
        return "C * s" if self.weighted else "C"

    def w_squared(self, vector: str, signed: bool = False) -> str:
        """The line that defines ``|w|^2``, from coefficients ``vector``, or ``y`` times it."""
        if self.features is None:
            matrix = "np.outer(y, y) * K" if signed else "K"
            return f"w_squared = cp.quad_form({vector}, cp.psd_wrap({matrix}))"
        beta = f"cp.multiply(y, {vector})" if signed else vector
        return f"w_squared = cp.sum_squares({self.features}.T @ {beta})"


@dataclass(frozen=True)
class Scaled:
    """A problem's numbers, with lengths measured in ``length`` and scores in ``height``.

    That divides ``w`` by ``height / length``, and ``C`` and the multipliers by ``price``. Targets
    are measured from ``baseline``.
    """

    space: Space
    length: float = 1.0
    height: float = 1.0
    baseline: float = 0.0

    @classmethod
    def conditioned(cls, space: Space) -> Scaled:
        """The units in which a solver does best."""
        problem, length = space.problem, space.radius
        height = problem.margin_unit or length**2 * float(problem.upper.mean())
        return cls(space, length, height, problem.baseline)

    @property
    def price(self) -> float:
        return self.height / self.length**2

    def terms(self, primal: bool) -> Terms:
        """A dual takes the Gram matrix, unless the features are far fewer than the samples."""
        space, problem = self.space, self.space.problem
        factored = primal or (space.narrow and space.Phi.shape[1] < problem.samples)
        return Terms("X" if factored else None, self.price != 1 or problem.weight is not None)

    def data(self, terms: Terms) -> dict[str, Any]:
        """The values of the names that every machine's statement may use."""
        space, problem = self.space, self.space.problem
        weight = np.ones(problem.samples) if problem.weight is None else problem.weight
        shared = {"n": problem.samples, "y": problem.y, "C": problem.C, "s": weight / self.price}
        if terms.features is None:
            return shared | {"K": space.K / self.length**2}
        return shared | {"X": space.Phi / self.length, "d": space.Phi.shape[1]}


def checked_size(space: Space, primal: bool) -> int:
    """The entries of the statement's matrix; refused, before it is formed, if it would not fit."""
    n = space.problem.samples
    entries = space.features.size if space.narrow or (primal and space.explicit) else n * n
    entries *= space.problem.n // n
    what = f"Stating this problem of {n:,} samples as a dense QP"
    require_memory(_BYTES_AN_ENTRY * entries, what, "Use solver='native', or fewer samples.")
    return int(entries)


def hard_margin(terms: Terms, bias: bool) -> Statement:
    return Statement(
        variables(w="d", b="" if bias else None),
        "cp.Minimize(cp.sum_squares(w) / 2)",
        {"margin": f"cp.multiply(y, {terms.features} @ w{' + b' * bias}) >= 1"},
    )


def soft_margin(terms: Terms, bias: bool) -> Statement:
    return Statement(
        variables(w="d", b="" if bias else None, xi="n"),
        f"cp.Minimize(cp.sum_squares(w) / 2 + C * {terms.total('xi')})",
        {
            "margin": f"cp.multiply(y, {terms.features} @ w{' + b' * bias}) >= 1 - xi",
            "slack": "xi >= 0",
        },
    )


def kernel_dual(terms: Terms, hard: bool, bias: bool) -> Statement:
    constraints = {"nonnegative": "alpha >= 0"}
    if not hard:
        constraints["box"] = f"alpha <= {terms.cap}"
    if bias:
        constraints["balance"] = "y @ alpha == 0"
    lines = [*variables(alpha="n"), terms.w_squared("alpha", signed=True)]
    return Statement(lines, "cp.Maximize(cp.sum(alpha) - w_squared / 2)", constraints)
