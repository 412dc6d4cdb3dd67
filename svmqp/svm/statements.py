"""The three SVM problems in cvxpy, as the textbook states them."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, Matrix, require_memory

_BYTES_AN_ENTRY = 250  # cvxpy's and a solver's copies of a dense matrix, and its factor


@dataclass(frozen=True)
class Statement:
    """A problem, whose variables and constraints can be had by name and label."""

    problem: cp.Problem

    @property
    def variables(self) -> dict[str, cp.Variable]:
        return self.problem.var_dict

    @property
    def constraints(self) -> dict[str, cp.Constraint]:
        return {constraint.label: constraint for constraint in self.problem.constraints}


def stated(space: Space, primal: bool, unit: float = 1.0) -> Statement:
    """The primal or the dual, with lengths measured in ``unit``.

    That multiplies ``w`` by ``unit``, and ``C`` and the multipliers by its square.
    """
    problem = space.problem
    y, C = problem.y, problem.upper * unit**2
    if primal and problem.hard:
        return hard_margin(space.Phi / unit, y, problem.bias)
    if primal:
        return soft_margin(space.Phi / unit, y, C, problem.bias)
    if space.narrow and space.Phi.shape[1] < problem.n:
        return kernel_dual(None, space.Phi / unit, y, C, problem.bias)
    return kernel_dual(space.K / unit**2, None, y, C, problem.bias)


def checked_size(space: Space, primal: bool) -> int:
    """The entries of the statement's matrix; refused, before it is formed, if it would not fit."""
    n = space.problem.n
    entries = space.features.size if space.narrow or (primal and space.explicit) else n * n
    what = f"Stating this problem of {n:,} samples as a dense QP"
    require_memory(_BYTES_AN_ENTRY * entries, what, "Use solver='native', or fewer samples.")
    return int(entries)


def hard_margin(X: Matrix, y: Array, bias: bool) -> Statement:
    """Minimise ``|w|^2 / 2`` subject to ``y_i (w.x_i + b) >= 1``."""
    w, f = _decision_function(X, bias)
    margin = cp.multiply(y, f) >= 1
    return Statement(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [margin.set_label("margin")]))


def soft_margin(X: Matrix, y: Array, C: Array, bias: bool) -> Statement:
    """Minimise ``|w|^2 / 2 + C.xi`` subject to ``y_i (w.x_i + b) >= 1 - xi_i`` and ``xi >= 0``."""
    w, f = _decision_function(X, bias)
    xi = cp.Variable(y.size, name="xi")
    constraints = [
        (cp.multiply(y, f) >= 1 - xi).set_label("margin"),
        (xi >= 0).set_label("slack"),
    ]
    return Statement(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C @ xi), constraints))


def kernel_dual(K: Array | None, Phi: Matrix | None, y: Array, C: Array, bias: bool) -> Statement:
    """Maximise ``sum alpha - |w|^2 / 2`` subject to ``0 <= alpha <= C`` and ``y.alpha = 0``.

    ``|w|^2`` is ``sum_ij alpha_i alpha_j y_i y_j K_ij``, where ``K`` has been tested for negative
    eigenvalues. Without ``K`` it is ``|Phi'(y alpha)|^2``, which is far smaller for few features.
    """
    alpha = cp.Variable(y.size, name="alpha")
    if K is not None:
        w_squared = cp.quad_form(alpha, cp.psd_wrap(y[:, None] * K * y))
    else:
        assert Phi is not None
        w_squared = cp.sum_squares(Phi.T @ cp.multiply(y, alpha))
    constraints = [(alpha >= 0).set_label("nonnegative")]
    if np.isfinite(C).all():
        constraints.append((alpha <= C).set_label("box"))
    if bias:
        constraints.append((y @ alpha == 0).set_label("balance"))
    return Statement(cp.Problem(cp.Maximize(cp.sum(alpha) - w_squared / 2), constraints))


def _decision_function(X: Matrix, bias: bool) -> tuple[cp.Variable, cp.Expression]:
    w = cp.Variable(X.shape[1], name="w")
    return w, X @ w + cp.Variable(name="b") if bias else X @ w
