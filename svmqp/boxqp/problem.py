"""The box QP: the dual of every kernel machine, in LIBSVM's form."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from svmqp.boxqp.equalities import Equalities
from svmqp.core.arrays import Array, Indices, Matrix, frozen
from svmqp.core.certificate import Place
from svmqp.kernels import Kernel, Precomputed

FAR = 1e3  # times the usual size: a target or slack beyond it is an outlier's, and sets no scale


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

        max  required.alpha - |w|^2 / 2
             0 <= alpha <= upper,   y.alpha = total,   sum alpha = mass

        min  |w|^2 / 2 + total b - mass rho + upper.xi
             y_i f(x_i) >= required_i + rho - xi_i,   xi >= 0

    ``X`` has a row for each sample, and is the Gram matrix if the kernel is precomputed. ``index``
    names the samples. ``upper`` is ``C`` times a sample's ``weight``, where None means 1. A
    ``total`` of None drops its equality and fixes ``b = 0``, and a ``mass`` of None likewise fixes
    ``rho = 0``; any other must be within the box's reach. ``convexity`` is None until the kernel is
    tested; with ``may_shift``, any kernel is repaired.

    ``y`` (n,) holds the variables' signs. A regression has two variables a sample: all the positive
    ones, and then all the negative. Its ``required`` measures each ``target`` from ``baseline``,
    since distant targets would cost digits; an answer's decision function has that added back.
    """

    X: Matrix
    kernel: Kernel
    y: Array
    required: Array
    C: float
    weight: Array | None
    total: float | None
    index: pd.Index
    mass: float | None = None
    target: Array | None = None
    baseline: float = 0.0
    may_shift: bool = False
    convexity: Convexity | None = None

    @cached_property
    def upper(self) -> Array:
        """The bound (n,) on each alpha."""
        if self.weight is None:
            return frozen(np.full(self.n, self.C))
        return frozen(self.unfold(np.where(self.weight > 0, self.C, 0.0) * self.weight))

    @property
    def n(self) -> int:
        """The number of variables."""
        return self.y.size

    @property
    def samples(self) -> int:
        return self.X.shape[0]

    @cached_property
    def counted(self) -> Indices:
        """The samples whose weight is not 0."""
        return np.flatnonzero(self.upper[: self.samples])

    @cached_property
    def equalities(self) -> Equalities:
        return Equalities.of(self.y, self.total, self.mass)

    def fold(self, v: Any) -> Any:
        """For each sample, the sum of ``v`` (n,) over its variables."""
        return v if self.n == self.samples else v[: self.samples] + v[self.samples :]

    def unfold(self, v: Any) -> Any:
        """For each variable, its sample's row of ``v``."""
        return v if self.n == self.samples else np.concatenate([v, v])

    def variables_of(self, rows: Indices) -> Indices:
        """The variables of these samples, in their own order."""
        return rows if self.n == self.samples else np.append(rows, rows + self.samples)

    def beta(self, alpha: Array) -> Array:
        """Each sample's coefficient in ``w``."""
        return self.fold(alpha * self.y)

    def constants(self, read: Callable[[float], Any], upper: Any) -> tuple[Any, Any, Any]:
        """``required``, with no baseline, ``total`` and ``mass``, in another arithmetic.

        ``read`` converts a number that the user gave, and ``upper`` is the bounds so converted.
        """
        total, mass = (None if v is None else read(v) for v in (self.total, self.mass))
        return list(map(read, self.required)), total, mass

    @property
    def hard(self) -> bool:
        return math.isinf(self.C)

    @property
    def bias(self) -> bool:
        return self.total is not None

    @property
    def repaired(self) -> Array | None:
        """The matrix (n, n) that stands for the kernel on these samples, if it needed repair."""
        return None if self.convexity is None else self.convexity.matrix

    @cached_property
    def margin_unit(self) -> float:
        """The size of a required margin, which a few outliers do not set; 0 if none is required."""
        sizes = np.abs(self.required if self.weight is None else self.required[self.upper > 0])
        if (largest := float(sizes.max(initial=0))) == sizes.min(initial=largest):
            return largest
        if largest > (far := _far(sizes)):
            sizes = np.minimum(sizes, max(far, self._greatest_score()))
        return max(float(np.quantile(sizes, 0.9)), 1e-4 * float(sizes.max()))

    @np.errstate(over="ignore", invalid="ignore")
    def _greatest_score(self) -> float:
        """A bound on ``w.phi(x_i)`` within the box. A target beyond it is never fitted."""
        if isinstance(self.kernel, Precomputed):
            squares = self.X.diagonal()
        else:
            runs = (self.X[start : start + 128] for start in range(0, self.samples, 128))
            squares = np.concatenate([self.kernel(run, run).diagonal() for run in runs])
        lengths = np.sqrt(np.abs(squares[self.counted]))
        return float(self.upper[self.counted] @ lengths * lengths.max())

    def unit(self, scores: Array, rho: float = 0.0) -> float:
        """The size of a margin: one that is required, or else ``rho``, or else these scores'."""
        return self.margin_unit or abs(rho) or float(min(abs(scores).max(), _far(scores))) or 1.0

    def priced(self, b: float, rho: float) -> float:
        """What ``b`` and ``rho`` add to the primal objective."""
        return (self.total * b if self.total else 0.0) - (self.mass * rho if self.mass else 0.0)

    @property
    def price_of_ease(self) -> float | None:
        """What it costs to ease every margin by 1, if ``rho`` or the bias can do that."""
        if self.mass is None and self.total and (self.y * self.total > 0).all():
            return abs(self.total)
        return self.mass

    def tightened(self, share: float) -> Self | None:
        """The problem with every margin stricter by this share, if its optimum can serve here."""
        return None

    def imbalance(self, alpha: Array) -> Array:
        """The error in each of ``equalities``."""
        return self.equalities.excess(alpha * self.y)

    def sample_name(self, i: int) -> str:
        """The name of variable ``i``'s sample."""
        return Place("sample", self.index[i % self.samples])

    def subset(self, rows: Indices) -> Self:
        """The same problem on some of the samples; ``rows`` is increasing."""
        if rows.size == self.samples:
            return self
        X = self.X[np.ix_(rows, rows)] if isinstance(self.kernel, Precomputed) else self.X[rows]
        convexity, variables = self.convexity, self.variables_of(rows)
        if convexity is not None and convexity.matrix is not None:
            convexity = replace(convexity, matrix=frozen(convexity.matrix[np.ix_(rows, rows)]))
        return replace(
            self,
            convexity=convexity,
            X=frozen(X),
            y=frozen(self.y[variables]),
            required=frozen(self.required[variables]),
            weight=None if self.weight is None else frozen(self.weight[rows]),
            target=None if self.target is None else frozen(self.target[rows]),
            index=self.index[rows],
        )

    def unnamed(self, X: Matrix, kernel: Kernel) -> Self:
        """The problem on these stand-ins for its samples, with nothing that might not pickle."""
        return replace(self, X=X, kernel=kernel, index=pd.RangeIndex(self.samples), convexity=None)


def _far(values: Array) -> float:
    """The size beyond which one of these is an outlier."""
    sizes = np.abs(values[values != 0])
    return FAR * float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 0.0
