"""The dual's linear system on one active set, solved from features or from the Gram matrix.

With ``beta = alpha * y`` held fixed outside the free set ``F``, the free samples must lie on their
margins: ``score_F + b = target_F``, with ``sum beta`` unchanged. Subtracting the mean over ``F``
removes both ``b`` and that equation. The system is often singular. If it is consistent the least
change is taken; if not, the dual rises linearly along a null direction, and the step follows that.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from svmqp.boxqp.space import Space
from svmqp.core.arrays import EPS, Array, Indices, dense


@dataclass(frozen=True)
class Scores:
    """Each sample's score without the bias, that score's rounding error, and ``w`` if explicit."""

    scores: Array
    noise: Array
    w: Array | None


class FreeSystem(ABC):
    """The free set's centred Gram matrix as ``U diag(curvature) U'``, flat below ``floor``."""

    U: Array
    curvature: Array
    floor: float

    def __init__(self, space: Space, F: Indices) -> None:
        problem = space.problem
        self.space, self.F, self.target = space, F, (problem.y * problem.required)[F]
        self.unit = float(np.abs(problem.required).max())

    @abstractmethod
    def fit(self, beta: Array) -> Scores:
        """The scores, for a ``beta`` that is optimal on this face."""

    @abstractmethod
    def _residuals(self, beta: Array) -> tuple[Array, Array, float]:
        """``target_F - score_F``; a vector with the same null-space part; and that one's noise."""

    def step(self, beta: Array) -> tuple[Array, bool]:
        """The change of ``beta_F`` towards the face's optimum, and whether its way is flat."""
        residual, null, noise = self._residuals(beta)
        step = self.U @ (self.U.T @ self._centred(residual) / self.curvature)
        for _ in range(2):  # a second projection removes the first one's rounding
            null = self._centred(null - self.U @ (self.U.T @ self._centred(null)))
        is_flat = bool(np.abs(null).max() > noise)
        return self._centred(step + null / self.floor if is_flat else step), is_flat

    def _centred(self, v: Array) -> Array:
        return v - v.mean(axis=0) if self.space.problem.bias and self.F.size else v


class _ByFeatures(FreeSystem):
    """By the SVD of the free samples' features."""

    def __init__(self, space: Space, F: Indices) -> None:
        super().__init__(space, F)
        self.Phi = dense(space.Phi)
        self.rows = self._centred(self.Phi[F])
        U, s, Vt = linalg.svd(self.rows, full_matrices=False, lapack_driver="gesvd")
        least = 8 * EPS * (np.linalg.norm(self.Phi[F]) or space.radius)
        kept = s > least
        self.U, self.s, self.V = U[:, kept], s[kept], Vt[kept].T
        self.curvature, self.floor = self.s**2, float(least**2)

    def _residuals(self, beta: Array) -> tuple[Array, Array, float]:
        residual = self.target - self.rows @ (self.Phi.T @ beta)
        w = self.V @ (self.U.T @ self._centred(self.target) / self.s)
        return (
            residual,
            self.target,
            16 * EPS * (self.unit + np.linalg.norm(self.Phi[self.F]) * np.linalg.norm(w)),
        )

    def fit(self, beta: Array) -> Scores:
        Phi, V = self.Phi, self.V
        # At large C the sum for w cancels, so the margin equations correct it where they can.
        w, w_noise = Phi.T @ beta, 4 * EPS * (np.abs(Phi).T @ np.abs(beta))
        for _ in range(3):
            w += V @ (self.U.T @ self._centred(self.target - self.rows @ w) / self.s)
        reach = np.abs(Phi).max(axis=0)
        w[(np.abs(w) <= w_noise.max()) & (np.abs(w) * reach <= 16 * EPS * self.unit)] = 0.0
        noise = 16 * EPS * (self.unit + np.abs(Phi) @ np.abs(w))
        if V.shape[1] < V.shape[0]:
            moved = Phi - (Phi[self.F[0]] if self.F.size and self.space.problem.bias else 0.0)
            noise += np.abs(moved - moved @ V @ V.T) @ w_noise
        return Scores(Phi @ w, noise, w)


class _ByGram(FreeSystem):
    """By the eigenvalues of the free samples' Gram matrix."""

    def __init__(self, space: Space, F: Indices) -> None:
        super().__init__(space, F)
        block = space.K[np.ix_(F, F)]
        values, vectors = np.linalg.eigh(self._centred(self._centred(block).T))
        self.floor = float(4 * EPS * (np.linalg.norm(block) or space.radius**2))
        kept = values > self.floor
        self.U, self.curvature = vectors[:, kept], values[kept]

    def _residuals(self, beta: Array) -> tuple[Array, Array, float]:
        rows = self.space.K[self.F]
        residual = self.target - rows @ beta
        return residual, residual, 8 * EPS * (self.unit + (np.abs(rows) @ np.abs(beta)).max())

    def fit(self, beta: Array) -> Scores:
        space = self.space
        noise = 8 * EPS * (self.unit + np.abs(space.K) @ np.abs(beta))
        return Scores(space.K @ beta, noise, space.Phi.T @ beta if space.explicit else None)


def free_system(space: Space, F: Indices) -> FreeSystem:
    """The system of the free samples ``F``."""
    return (_ByFeatures if space.narrow else _ByGram)(space, F)
