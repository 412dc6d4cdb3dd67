"""Sums and products in more than double precision, from double-precision operations alone.

``numpy.longdouble`` is plain double on Windows and Apple silicon, so it is not used. A number is
held as an unevaluated sum of two doubles. In a product, the factors' leading 26 bits multiply
exactly (Dekker 1971). Rounding those products to a grid makes their sum exact too (Rump, Ogita
and Oishi 2008). What both steps leave over is small enough to add up in plain arithmetic, so a
result is right to about 2^-78 of its terms, times their number at worst.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array

_LEADING = np.int64(-(2**27))  # a mask that keeps 26 bits of the significand


class Extended:
    """The numbers ``high + low``. Sums with floats or with each other keep the precision."""

    __slots__ = ("high", "low")
    __array_ufunc__ = None  # so that an array on the left defers to __radd__ and __rsub__

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = high, low

    @np.errstate(all="ignore")
    def rounded(self) -> Any:
        """The nearest floats. Where a term overflowed, only ``high`` has a meaning."""
        return self.high + np.where(np.isfinite(self.low), self.low, 0.0)

    @np.errstate(all="ignore")
    def __add__(self, other: Any) -> Extended:
        b, low = (other.high, other.low) if isinstance(other, Extended) else (other, 0.0)
        total = self.high + b
        taken = total - self.high  # Knuth's two-sum
        return Extended(total, (self.high - (total - taken)) + (b - taken) + (self.low + low))

    __radd__ = __add__

    def __neg__(self) -> Extended:
        return Extended(-self.high, -self.low)

    def __sub__(self, other: Any) -> Extended:
        return self + -other

    def __rsub__(self, other: Any) -> Extended:
        return -self + other

    def __getitem__(self, entries: Any) -> Extended:
        return Extended(self.high[entries], np.broadcast_to(self.low, self.high.shape)[entries])

    def scaled(self, factor: Any) -> Extended:
        """Times a ``factor`` that rounds nothing: 0, or a power of two of either sign."""
        return Extended(factor * self.high, factor * self.low)


class ExtendedMatrix:
    """A sparse matrix, ``plain``, whose products are ``Extended``. ``size`` is its ``abs``."""

    def __init__(self, matrix: Any) -> None:
        self.plain = A = sparse.csr_array(matrix)
        self._leading = _leading(A.data)
        self.size, self._high, self._low = (
            sparse.csr_array((data, A.indices, A.indptr), A.shape)
            for data in (np.abs(A.data), self._leading, A.data - self._leading)
        )
        self._columns, self._counts = A.indices.astype(np.intp), np.diff(A.indptr)
        self._filled = np.flatnonzero(self._counts)
        self._starts = A.indptr[self._filled].astype(np.intp)

    @np.errstate(all="ignore")
    def __matmul__(self, vector: Array | Extended) -> Extended:
        x, tail = (vector.high, vector.low) if isinstance(vector, Extended) else (vector, 0.0)
        leading = _leading(x)
        high, low = np.zeros(self._counts.size), self._high @ (x - leading + tail) + self._low @ x
        if self._filled.size:
            products = self._leading * leading.take(self._columns)
            coarse = _on_grid(products, _grid(self.size @ np.abs(x)).repeat(self._counts))
            high[self._filled] = np.add.reduceat(coarse, self._starts)
            low[self._filled] += np.add.reduceat(products - coarse, self._starts)
        return Extended(high, low)


@np.errstate(all="ignore")
def dot(a: Array, b: Array | Extended) -> Extended:
    """The inner product of two vectors."""
    x, tail = (b.high, b.low) if isinstance(b, Extended) else (b, 0.0)
    a_high, x_high = _leading(a), _leading(x)
    products = a_high * x_high
    coarse = _on_grid(products, _grid(np.abs(products).sum()))
    rest = (products - coarse) + (a_high * (x - x_high) + (a - a_high) * x + a * tail)
    return Extended(coarse.sum(), rest.sum())


def cumulative_sums(values: Array) -> Extended:
    """``numpy.cumsum`` of a vector."""
    coarse = _on_grid(values, _grid(np.abs(values).sum()))
    return Extended(coarse.cumsum(), (values - coarse).cumsum())


def _leading(values: Array) -> Array:
    return (np.ascontiguousarray(values, np.float64).view(np.int64) & _LEADING).view(np.float64)


def _grid(terms: Any) -> Any:
    """A power of two above twice the terms' total size; 0, which rounds nothing, near overflow."""
    return np.ldexp(4.0 * (terms < 1e300), np.frexp(terms)[1])


def _on_grid(values: Array, grid: Any) -> Array:
    """The values rounded to multiples of ``EPS * grid / 2``, any sum of which is exact."""
    return (grid + values) - grid
