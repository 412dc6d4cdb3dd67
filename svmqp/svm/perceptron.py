"""The perceptron, plain and kernel: some separator, to set beside the SVM's widest one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmqp.boxqp.decision import DecisionFunction, Expansion, Hyperplane
from svmqp.core.arrays import Array, Indices, dense, frozen
from svmqp.core.deadline import Deadline
from svmqp.core.progress import progress
from svmqp.errors import InputError, warn
from svmqp.kernels import KernelLike, Linear, Precomputed
from svmqp.svm.data import Data

_LINEAR = Linear()
_AHEAD = 128  # samples scored at once in the search for the next mistake


@dataclass(frozen=True, eq=False, repr=False)
class PerceptronRun:
    """What ``perceptron`` returns. ``mistakes`` lists the row behind each update, in order."""

    mistakes: Indices
    _data: Data
    _separator: DecisionFunction
    _scores: Array  # of the training samples, computed afresh from the separator

    @property
    def alpha(self) -> Indices:
        """The number of mistakes (n,) on each sample, so that ``w = sum alpha_i y_i phi(x_i)``."""
        return frozen(np.bincount(self.mistakes, minlength=self._data.n))

    @property
    def w(self) -> Array | None:
        """The weights (d,) of the plain perceptron; None with a kernel, which never forms them."""
        return self._separator.w if isinstance(self._separator, Hyperplane) else None

    @property
    def b(self) -> float:
        """``sum alpha_i y_i``, or 0 without a bias."""
        return self._separator.b

    @property
    def separates(self) -> bool:
        """Whether ``y_i f(x_i) > 0`` for every training sample."""
        return bool((self._data.y * self._scores > 0).all())

    @property
    def margin(self) -> float:
        """``min y_i f(x_i) / |w|``: negative if a sample is misclassified, NaN if ``w = 0``."""
        y = self._data.y
        squared = (self.alpha * y) @ (self._scores - self.b) if self.w is None else self.w @ self.w
        return float((y * self._scores).min() / math.sqrt(squared)) if squared > 0 else math.nan

    def decision_function(self, X: Any) -> Array:
        """``f(x) = w.phi(x) + b`` (m,) for each row of ``X`` (m, d)."""
        return self._separator.scores(self._data.new_samples(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The larger label where ``f(x) > 0``, and the smaller elsewhere."""
        return self._data.by_sign(self.decision_function(X))

    def __repr__(self) -> str:
        outcome = f"margin {self.margin:.6g}" if self.separates else "NOT separating"
        return f"Perceptron after {self.mistakes.size:,} updates: {outcome}"


def perceptron(
    X: Any,
    y: Any,
    kernel: KernelLike = _LINEAR,
    bias: bool = True,
    passes: int = 1000,
    time_limit: float | None = None,
) -> PerceptronRun:
    """Visit the samples in order, from ``w = 0``, until a whole pass makes no mistake.

    A mistake is ``y_i f(x_i) <= 0``; it adds ``y_i phi(x_i)`` to ``w`` and ``y_i`` to ``b``. The
    arguments are those of ``KernelDual``. If the samples are not separated after ``passes``
    passes or ``time_limit`` seconds, it warns and returns where it stands.
    """
    data = Data.of(X, y, kernel, math.inf, bias)
    if not isinstance(passes, Integral) or passes < 1:
        raise InputError(f"passes must be a whole number, at least 1, not {passes!r}.")
    learner = _Plain(data) if isinstance(data.kernel, Linear) else _Kernelised(data)
    mistakes: list[int] = []
    deadline = Deadline(time_limit)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in progress("Perceptron passes", range(passes)):
            made = list(_one_pass(learner, data, deadline))
            if not made:
                break
            mistakes += made
        b = float(data.y[mistakes].sum()) if data.bias else 0.0
        separator = replace(learner.separator(), offset=b)
        scores = _finite(separator.scores(data.X))
    run = PerceptronRun(frozen(np.array(mistakes, dtype=np.intp)), data, separator, scores)
    if not run.separates:
        allowed = "the time limit" if deadline.passed else f"{passes:,} passes"
        warn(
            f"The perceptron has not separated the samples in {allowed}. Allow more, or "
            "solve KernelDual with C=math.inf, which finds a separator or proves there is none."
        )
    return run


class _Plain:
    """Keeps ``w`` itself."""

    def __init__(self, data: Data) -> None:
        self.data, self.w, self.b = data, np.zeros(data.X.shape[1]), 0.0

    def scores(self, rows: slice) -> Array:
        return self.data.X[rows] @ self.w + self.b

    def learn(self, i: int) -> None:
        self.w += self.data.y[i] * dense(self.data.X[i : i + 1])[0]
        self.b += self.data.y[i] * self.data.bias

    def separator(self) -> DecisionFunction:
        return Hyperplane(_LINEAR, frozen(self.w), np.zeros(self.w.size))


class _Kernelised:
    """Keeps ``beta = alpha y`` and every sample's score, so an update costs one kernel row."""

    def __init__(self, data: Data) -> None:
        self.data, self.beta, self.f = data, np.zeros(data.n), np.zeros(data.n)

    def scores(self, rows: slice) -> Array:
        return self.f[rows]

    def learn(self, i: int) -> None:
        X, kernel = self.data.X, self.data.kernel
        row = X[:, i] if isinstance(kernel, Precomputed) else kernel(X[i : i + 1], X)[0]
        self.beta[i] += self.data.y[i]
        self.f += self.data.y[i] * (row + self.data.bias)

    def separator(self) -> DecisionFunction:
        return Expansion.of(self.data.kernel, self.data.X, self.beta)


def _one_pass(learner: _Plain | _Kernelised, data: Data, deadline: Deadline) -> Iterator[int]:
    """Learn from each mistake in turn, and yield its row."""
    start = 0
    while start < data.n and not deadline.passed:
        rows = slice(start, start + _AHEAD)
        wrong = np.flatnonzero(data.y[rows] * _finite(learner.scores(rows)) <= 0)
        if wrong.size == 0:
            start += _AHEAD
            continue
        i = start + int(wrong[0])
        learner.learn(i)
        yield i
        start = i + 1


def _finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise InputError("The perceptron's scores overflow on these samples; rescale X.")
    return scores
