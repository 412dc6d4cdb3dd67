"""A ray of the dual as the error that says that the classes are not separable."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from svmqp.boxqp.exact.problem import RationalBoxQP
from svmqp.boxqp.exact.solving import solve
from svmqp.boxqp.rays import DualRay
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, Indices, frozen
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Proof
from svmqp.core.typeset import listing
from svmqp.errors import InputError, NotSeparableError
from svmqp.exact.numbers import Fractions
from svmqp.exact.solving import AS_DECIMALS, BY_ROUNDING
from svmqp.svm.data import Data


def not_separable(
    data: Data, ray: Proof, prefix: str = "", among: tuple[Indices, int] | None = None
) -> NotSeparableError:
    """The error for a verified ray. ``among`` gives the samples' rows among a larger number."""
    assert isinstance(ray, DualRay)
    a, (rows, n) = _normalised(data, ray.weights), among or (np.arange(data.n), data.n)
    used, point = np.flatnonzero(a), None
    if Space(data).explicit:
        features = data.kernel.features(data.X[used])
        point = features.T @ a[used] / 2 if data.bias else np.zeros(features.shape[1])
    if data.bias:
        fact = "The classes are not separable: their convex hulls share a point"
    else:
        fact = "The classes are not separable without a bias: the y_i x_i surround the origin"
    return NotSeparableError(
        f"{prefix}{fact}, as the weights in .proof on samples {listing(data.index[used])} show. "
        f"Use a soft margin (a finite C){', a bias' * (not data.bias)} or a more flexible kernel."
        + ray.caveat,
        _spread(a, rows, n),
        point,
        exact=partial(_exact_weights, data, a, rows, n),
        problem=(data, rows),
    )


def not_separable_exactly(data: Data, ray: Fractions) -> NotSeparableError:
    """The error for a problem that has a hard margin only to a tolerance."""
    return NotSeparableError(
        f"{AS_DECIMALS}, the problem has no hard margin, as the fractions in .proof show. Use a "
        "soft margin (a finite C) or a more flexible kernel.",
        frozen(_normalised(data, ray)),
        problem=(data, np.arange(data.n)),
    )


def _exact_weights(
    data: Data, weights: Array, rows: Indices, n: int, time_limit: float | None
) -> Fractions:
    """Fractions that cancel, sought among the few samples of the float proof, and then all."""
    deadline = Deadline(time_limit)
    for used in (np.flatnonzero(weights), np.arange(data.n)):
        found = solve(RationalBoxQP(data.subset(used)), weights[used], deadline)
        if isinstance(found, np.ndarray):
            return _spread(_normalised(data, found), rows[used], n)
    raise InputError(f"{AS_DECIMALS}, the problem is separable. {BY_ROUNDING}")


def _normalised(data: Data, weights: Any) -> Any:
    """Each class's weights sum to 1; without a bias, all of them do."""
    return weights / weights.sum() * (2 if data.bias else 1)


def _spread(weights: Any, rows: Indices, n: int) -> Any:
    full = np.full(n, 0 * weights[0])
    full[rows] = weights
    return full
