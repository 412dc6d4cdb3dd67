"""Seeded points in the plane. Each function returns ``X`` (n, 2) and ``y`` (n,) of -1, +1."""

from __future__ import annotations

from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from svmqp.core.arrays import Array
from svmqp.errors import InputError

Labelled = tuple[Array, NDArray[np.int64]]

_TILT = np.array([[0.8, 0.6], [-0.6, 0.8]])  # so that the boundary follows neither axis
_CENTRE = np.array([1.0, 0.5])  # so that the bias matters


def separable(n: int = 40, seed: int = 0) -> Labelled:
    """Two clouds with an empty band of width 1 between them, whatever the seed."""
    rng, y = np.random.default_rng(seed), _labels(n)
    across = y * (0.5 + rng.gamma(3.0, 0.35, n))
    return np.column_stack([across, rng.normal(size=n)]) @ _TILT + _CENTRE, y


def overlapping(n: int = 60, seed: int = 0) -> Labelled:
    """Two Gaussian clouds of unit spread, whose centres are 2 apart."""
    rng, y = np.random.default_rng(seed), _labels(n)
    return (rng.normal(size=(n, 2)) + np.outer(y, [1.0, 0.0])) @ _TILT + _CENTRE, y


def rings(n: int = 80, seed: int = 0) -> Labelled:
    """A positive ring of radius 1 inside a negative one of radius 2, which a circle separates."""
    rng, y = np.random.default_rng(seed), _labels(n)
    radius = np.where(y > 0, 1.0, 2.0) + rng.uniform(-0.3, 0.3, n)
    angle = rng.uniform(0, 2 * np.pi, n)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def _labels(n: int) -> NDArray[np.int64]:
    if not isinstance(n, Integral) or n < 2:
        raise InputError(f"n must be a whole number of samples, at least 2, not {n!r}.")
    return np.where(np.arange(n) < n // 2, -1, 1)
