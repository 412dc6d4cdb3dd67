"""Checking the labels and weights that users give with their samples."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svmqp.core.arrays import Array, Indices, as_vector
from svmqp.errors import InputError


def as_classes(y: Any, n: int) -> tuple[NDArray[Any], Indices]:
    """The distinct labels in increasing order, and the position (n,) of each row's among them."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError("y must be a flat list of labels, one for each row of X.") from None
    if labels.shape not in ((n,), (n, 1)):
        raise InputError(f"X has {n} rows, but y has shape {labels.shape}: give a label a row.")
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        given = np.asarray(y, dtype=object)  # NumPy turns a NaN or a number among text into text
        labels = labels if all(isinstance(label, str) for label in given.flat) else given
    labels = labels.reshape(n)
    absent = pd.isna(labels)
    if labels.dtype.kind == "f":
        absent |= np.isinf(labels)
    if absent.any():
        raise InputError(f"y[{np.argmax(absent)}] is missing (NaN) or infinite; it needs a label.")
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError(
            "y mixes labels that cannot be ordered, such as text and numbers."
        ) from None


def as_weights(sample_weight: Any, n: int) -> Array:
    """A weight for each row, none negative; None means 1 for all."""
    weight = as_vector(1.0 if sample_weight is None else sample_weight, "sample_weight", n, "row")
    if (weight < 0).any():
        raise InputError(f"sample_weight[{np.argmax(weight < 0)}] is negative.")
    return weight


def require_weight_in_each(classes: NDArray[Any], which: Indices, weight: Array) -> None:
    """Raise if a class has no sample that counts."""
    for k in np.flatnonzero(np.bincount(which, weight, classes.size) == 0):
        raise InputError(f"Every sample of class {classes.tolist()[k]!r} has weight 0.")
