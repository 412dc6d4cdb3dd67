"""What every reader of linear programs returns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from svmqp.core.arrays import Array

INFINITE = 1e20  # in MPS and LP files, a bound of this size or more stands for no bound


class Parsed(NamedTuple):
    """The keyword arguments of ``LinearProgram``, and the columns that the file calls integer."""

    arguments: dict[str, Any]
    integers: tuple[str, ...] = ()


def with_infinities(bounds: Any) -> Array:
    """The bounds, with an infinity for each that stands for one."""
    return np.where(np.abs(bounds) >= INFINITE, np.copysign(np.inf, bounds), bounds)
