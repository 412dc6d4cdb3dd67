"""The box QP: the dual of every kernel machine, in LIBSVM's form."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from svmqp.core.arrays import Array, Indices, Matrix, frozen
from svmqp.core.certificate import Place
from svmqp.kernels import Kernel, Precomputed


@dataclass(frozen=True, eq=False)
class Convexity:
    """What the test of a Gram matrix ``K`` found, and the ``assumptions`` that a verdict states.

    If ``K`` was repaired, ``matrix`` (n, n) is ``(K + K') / 2 + shift I``, and takes its place.
    """

    assumptions: tuple[str, ...] = ()
    shift: float | None = None
    matrix: Array | None = None
    sampled: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxQP:
    """With ``w = sum alpha_i y_i phi(x_i)`` and ``f(x) = w.phi(x) + b``, the pair of problems::

        max  required.alpha - |w|^2 / 2           0 <= alpha <= upper,  y.alpha = total
        min  |w|^2 / 2 + total b + upper.xi       y_i f(x_i) >= required_i - xi_i,  xi >= 0

    ``X`` is (n, d), or the Gram matrix if the kernel is precomputed. ``y`` (n,) holds signs, and
    ``upper`` is ``C`` times ``weight``, where None means 1. A ``total`` of None drops the equality
    and fixes ``b = 0``; any other must be within the box's reach. ``index`` names the rows.
    ``convexity`` is None until the kernel is tested; with ``may_shift``, any kernel is repaired.

    A classifier requires margins of 1 and has a total of 0. Regression lists each sample twice,
    with both signs. A one-class machine has one sign, margins of 0 and a positive total.
    """

    X: Matrix
    kernel: Kernel
    y: Array
    required: Array
    C: float
    weight: Array | None
    total: float | None
    index: pd.Index
    may_shift: bool = False
    convexity: Convexity | None = None

    @cached_property
    def upper(self) -> Array:
        """The bound (n,) on each alpha."""
        if self.weight is None:
            return frozen(np.full(self.n, self.C))
        return frozen(np.where(self.weight > 0, self.C, 0.0) * self.weight)

    @property
    def n(self) -> int:
        return self.y.size

    @property
    def hard(self) -> bool:
        return math.isinf(self.C)

    @property
    def bias(self) -> bool:
        return self.total is not None

    @property
    def shiftable(self) -> bool:
        """Whether the bias absorbs any move of the origin of feature space."""
        return self.total == 0

    @property
    def repaired(self) -> Array | None:
        """The matrix (n, n) that stands for the kernel on these samples, if it needed repair."""
        return None if self.convexity is None else self.convexity.matrix

    def unit(self, scores: Array) -> float:
        """The size of a margin: the largest that is required or, if none is, of these scores."""
        return float(np.abs(self.required).max() or np.abs(scores).max()) or 1.0

    def imbalance(self, alpha: Array) -> float:
        """``y.alpha - total``, or 0 with no equality."""
        return 0.0 if self.total is None else float(alpha @ self.y - self.total)

    def sample_name(self, i: int) -> str:
        return Place("sample", self.index[i])

    def subset(self, rows: Indices) -> Self:
        """The same problem on some of the samples; ``rows`` is increasing."""
        if rows.size == self.n:
            return self
        X = self.X[np.ix_(rows, rows)] if isinstance(self.kernel, Precomputed) else self.X[rows]
        convexity = self.convexity
        if convexity is not None and convexity.matrix is not None:
            convexity = replace(convexity, matrix=frozen(convexity.matrix[np.ix_(rows, rows)]))
        return replace(
            self,
            convexity=convexity,
            X=frozen(X),
            y=frozen(self.y[rows]),
            required=frozen(self.required[rows]),
            weight=None if self.weight is None else frozen(self.weight[rows]),
            index=self.index[rows],
        )
