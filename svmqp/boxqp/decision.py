"""The decision function ``f(x) = w.phi(x) + b``, with ``w`` explicit or as a sum of samples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmqp.boxqp.engine.tiles import Tiles, fastest_tiles
from svmqp.core.arrays import Array, Indices, Matrix
from svmqp.kernels import Kernel, Linear, Precomputed

SMALL = 500  # the most samples of a problem that should never wait for compiled code
_BLOCK = 2**21  # entries of a kernel or feature matrix held at once


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """``f(x) = w.(phi(x) - centre) + offset``.

    Measuring from a centre inside the data keeps the scores accurate however far the data lie
    from the origin, where ``w.x`` and ``b`` would cancel.
    """

    kernel: Kernel
    w: Array
    centre: Array
    offset: float = 0.0

    @property
    def b(self) -> float:
        return float(self.offset - self.w @ self.centre)

    @property
    def keeps_samples(self) -> bool:
        """Whether ``embed`` leaves the samples as they are."""
        return isinstance(self.kernel, Linear) and not self.centre.any()

    def embed(self, X: Matrix) -> Matrix:
        """``phi(X) - centre``; with no centre, sparse samples stay sparse."""
        features = self.kernel.features(X)
        return features - self.centre if self.centre.any() else features

    def scores(self, X: Matrix) -> Array:
        """``f`` at each row of ``X``."""
        if self.keeps_samples:
            return X @ self.w + self.offset
        parts = [self.embed(X[rows]) @ self.w for rows in blocks(X.shape[0], self.w.size)]
        return np.concatenate(parts) + self.offset


@dataclass(frozen=True, eq=False)
class Expansion:
    """``f(x) = sum_j beta_j k(x_j, x) + offset`` over the training rows ``support``.

    ``beta`` is ``alpha * y`` and ``vectors`` is the samples, both for those rows alone; a
    precomputed kernel needs no samples.
    """

    kernel: Kernel
    support: Indices
    vectors: Matrix | None
    beta: Array
    offset: float = 0.0

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, beta: Array) -> Expansion:
        """The expansion with coefficient ``beta[i]`` on each row of the training data ``X``."""
        support = np.flatnonzero(beta)
        return cls(
            kernel, support, None if isinstance(kernel, Precomputed) else X[support], beta[support]
        )

    @property
    def b(self) -> float:
        return self.offset

    def scores(self, X: Matrix) -> Array:
        """``f`` at each row of ``X``."""
        return self._scores(X, own=False)

    def training_scores(self, X: Matrix) -> Array:
        """The same for the training data, whose support vectors' block of values is symmetric."""
        return self._scores(X, own=True)

    def _scores(self, X: Matrix, own: bool) -> Array:
        if self.support.size == 0 or X.shape[0] == 0:
            return np.full(X.shape[0], self.offset)
        if self.vectors is None:
            return self._weighted_columns(X) + self.offset
        m, entries = X.shape[0], X.shape[0] * self.beta.size
        # Compiled loops take most of a second to load, unless a large solve has loaded them.
        compiled = entries >= (2**15 if self.support[-1] >= SMALL else 2**24)
        vectors, columns = self.vectors, np.arange(self.beta.size)
        if own and compiled and 16 * self.beta.size > m:
            vectors, columns = X, self.support
        tiles = (fastest_tiles if compiled else Tiles)(self.kernel, X, vectors)
        return tiles.dot(np.arange(m), columns, self.beta, "Scoring") + self.offset

    def _weighted_columns(self, K: Matrix) -> Array:
        if isinstance(K, np.ndarray) and 16 * self.support.size < K.shape[1]:
            runs = blocks(len(K), 16 * self.support.size)
            return np.concatenate([K[rows].take(self.support, axis=1) @ self.beta for rows in runs])
        return K @ np.bincount(self.support, self.beta, K.shape[1])


DecisionFunction = Hyperplane | Expansion


def blocks(n: int, width: int) -> list[slice]:
    """Runs of rows, at least one, that are small enough to hold at ``width`` entries a row."""
    step = max(_BLOCK // width, 1)
    return [slice(start, start + step) for start in range(0, max(n, 1), step)]
