"""Linear problems with few features: Mehrotra's interior-point method on the normal equations.

With ``A = [X 1]``, ``v = (w, b)`` and ``E = diag(1, ..., 1, 0)``, a step solves
``(E + A' D^-1 A) dv = r``, where ``D`` is diagonal (Ferris and Munson, 2002). That takes
``O(n d^2)``, and the number of steps hardly depends on ``C`` or on the features' scales.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from svmqp.boxqp.engine.jit import COLUMNS, INDICES, OUT_MATRIX, VECTOR, compiled
from svmqp.boxqp.engine.problem import SignedQP
from svmqp.boxqp.engine.threads import share
from svmqp.boxqp.engine.tiles import SparseRows
from svmqp.core.arrays import Array, Indices, Matrix

Report = Callable[[float], bool]  # is told the relative gap, and says whether to stop

_GAP = 1e-11
_MOST_STEPS = 200
_SAMPLE_FROM = 40_000


def interior_point(problem: SignedQP, report: Report) -> Array:
    """A nearly optimal ``beta``, with exact bounds. Every bound must be finite."""
    return _solve(problem, np.zeros(problem.X.shape[1]), report)[0]


def _solve(problem: SignedQP, w0: Array, report: Report) -> tuple[Array, Array]:
    """``beta`` and ``X w + b + linear``, where ``w = w0 + X'beta``.

    On many rows, a sample's solution says which are far from the margin. Those are fixed at their
    bounds, and brought back if they turn out wrong (Portnoy and Koenker, 1997).
    """
    n, d = problem.X.shape
    if n < max(_SAMPLE_FROM, 400 * d):
        return _Path(problem, w0).follow(report)
    sample = np.sort(np.random.default_rng(0).choice(n, n // 8, replace=False))
    part = problem.rows(sample)
    part = replace(part, lower=part.lower * n / sample.size, upper=part.upper * n / sample.size)
    if not _has_interior(part):
        return _Path(problem, w0).follow(report)
    reduced = _reduced_costs(problem, _solve(part, w0, report)[1])
    beta = np.where(reduced > 0, problem.lower, problem.upper)
    order, near, size = np.argsort(np.abs(reduced)), np.zeros(n, bool), n // 10
    while size < n / 2:
        near[order[:size]] = True
        rows, fixed = np.flatnonzero(near), np.where(near, 0.0, beta)
        total = None if problem.total is None else problem.total - fixed.sum()
        part = replace(problem.rows(rows), total=total)
        if not _has_interior(part):
            size *= 2
            continue
        beta[rows], v = _Path(part, w0 + fixed @ problem.X).follow(report)
        reduced = _reduced_costs(problem, v)
        wrong = ~near & np.where(beta == problem.lower, reduced < -1e-7, reduced > 1e-7)
        if not wrong.any() or report(np.nan):
            return beta, v
        if np.count_nonzero(wrong) > size / 4:
            size *= 2
        else:
            near |= wrong
            size += size // 8
    return _Path(problem, w0).follow(report)


def _has_interior(problem: SignedQP) -> bool:
    return problem.total is None or problem.lower.sum() < problem.total < problem.upper.sum()


def _reduced_costs(problem: SignedQP, v: Array) -> Array:
    return problem.X @ v[:-1] + (v[-1] + problem.linear)


class _Path:
    """``gaps`` are the distances of ``beta`` from its bounds; ``prices`` are their multipliers."""

    def __init__(self, problem: SignedQP, w0: Array) -> None:
        self.problem, self.w0 = problem, w0
        X = problem.X
        self.X, self.XT = X, X.T
        self.rows = None if isinstance(X, np.ndarray) else SparseRows.of(X.sorted_indices())
        self.width = problem.upper - problem.lower
        self.gaps = np.stack([self.width, self.width]) / 2
        self.prices = np.full(self.gaps.shape, np.abs(problem.linear).max() or 1.0)
        self.v = np.zeros(X.shape[1] + 1)

    def follow(self, report: Report) -> tuple[Array, Array]:
        """Step until the gap closes or rounding prevails; return ``beta`` and ``v``."""
        remaining = 1.0  # the share of the first point's infeasibility that is left
        for _ in range(_MOST_STEPS):
            gap = float(np.einsum("ij,ij", self.gaps, self.prices))
            size = float(np.abs(self._beta() * self.problem.linear).sum())
            if max(gap / (gap + size), remaining) < _GAP or report(gap / (gap + size)):
                break
            length = self._step(gap)
            if length < 1e-8:
                break
            remaining *= 1 - length
        scale = np.minimum(self.width, np.abs(self._beta()).max())
        at_lower, at_upper = self.gaps < scale * self.prices
        beta = np.where(at_lower & (self.gaps[0] < self.gaps[1]), self.problem.lower, self._beta())
        return np.where(at_upper & (self.gaps[1] < self.gaps[0]), self.problem.upper, beta), self.v

    def _beta(self) -> Array:
        below, above = self.gaps
        return np.where(below < above, self.problem.lower + below, self.problem.upper - above)

    def _step(self, gap: float) -> float:
        """One predictor and corrector, and the length taken: 0 if the equations are singular."""
        problem, gaps, prices = self.problem, self.gaps, self.prices
        ratios = prices / gaps
        weights = 1 / (ratios[0] + ratios[1])
        factor = self._factor(weights)
        if factor is None:
            return 0.0
        beta, reduced = self._beta(), _reduced_costs(problem, self.v)
        known = np.append(self.w0 - self.v[:-1], -(problem.total or 0.0))

        def direction(push: Array | None) -> tuple[Array, Array, Array, float]:
            r = reduced if push is None else reduced - push[0] + push[1]
            u = beta - weights * r
            right = known + np.append(self.XT @ u, u.sum())
            right[-1] *= problem.bias
            dv = lapack.dpotrs(factor, right, lower=True)[0]
            d_gaps = np.empty_like(gaps)
            d_gaps[1] = weights * (self.X @ dv[:-1] + dv[-1] + r)
            d_gaps[0] = -d_gaps[1]
            d_prices = (0 if push is None else push) - prices - ratios * d_gaps
            worst = -min((d_gaps / gaps).min(), (d_prices / prices).min())
            return dv, d_gaps, d_prices, 1 / max(worst, 0.5)

        _, d_gaps, d_prices, t = direction(None)
        t, second = min(t, 1.0), d_gaps * d_prices
        centring = max(1 - t + t * t * second.sum() / gap, 0.0) ** 3
        dv, d_gaps, d_prices, t = direction((centring * gap / gaps.size - t * second) / gaps)
        t = min(0.995 * t, 1.0)
        if not np.isfinite(dv).all():
            return 0.0
        self.v += t * dv
        gaps += t * d_gaps
        prices += t * d_prices
        return t

    def _factor(self, weights: Array) -> Array | None:
        d = self.X.shape[1]
        M = np.zeros((d + 1, d + 1))
        if self.rows is None:
            _dense_normal(self.X, weights, M)
        else:
            _sparse_normal(*self.rows[:3], weights, M)
        if self.problem.bias:
            M[:d, d], M[d, d] = self.XT @ weights, weights.sum()
        else:
            M[d, d] = 1.0
        M[range(d), range(d)] += 1.0
        M[range(d + 1), range(d + 1)] *= 1 + 1e-14  # features may be collinear
        factor, failed = lapack.dpotrf(M.T, lower=True, overwrite_a=True)
        return None if failed else factor


def _dense_normal(X: Matrix, weights: Array, M: Array) -> None:
    """Add ``X' diag(weights) X`` to ``M``, a cache-sized piece at a time."""
    n, d = X.shape
    length, roots = max(2**17 // d, 1024), np.sqrt(weights)[:, None]
    parts = np.zeros((min(math.ceil(n / length), 8), d, d))

    def add(first: int, last: int) -> None:
        for k in range(first, last):
            for start in range(k * length, n, len(parts) * length):
                piece = X[start : start + length] * roots[start : start + length]
                parts[k] += piece.T @ piece

    share(add, len(parts), n * d * (1 + d / 40), 1)
    M[:d, :d] += parts.sum(axis=0)


@compiled(INDICES, COLUMNS, VECTOR, VECTOR, OUT_MATRIX)
def _sparse_normal(starts: Indices, features: Any, values: Array, weights: Array, M: Array) -> None:
    """The same, in the upper triangle only, for rows whose features are in order."""
    for i in range(weights.size):
        end = np.uintp(starts[i + 1])
        for j in range(np.uintp(starts[i]), end):
            a, row = weights[i] * values[j], features[j]
            for k in range(j, end):
                M[row, features[k]] += a * values[k]
