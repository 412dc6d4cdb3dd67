"""Sums and products in more than double precision, from double-precision operations alone.

``numpy.longdouble`` is plain double on Windows and Apple silicon, so it is not used. A number is
held as an unevaluated sum of two doubles. In a product, the factors' leading 26 bits multiply
exactly (Dekker 1971). Rounding those products to a grid makes their sum exact too (Rump, Ogita
and Oishi 2008). What both steps leave over is small enough to add up in plain arithmetic, so a
result is right to about 2^-78 of its terms, times their number at worst.
"""

from __future__ import annotations

import copy
import functools
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, with_data

NOISE = 2.0**-76  # the share of its terms below which an extended sum cannot be told from 0
_MOST_CANCELLED = 2**20  # beyond six lost digits, a number is more likely to be a binary fraction
_PIECE = 8_192  # numbers whose decimals are found together, so that the work stays in the cache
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
        return self.high + _finite(self.low)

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
        low = self.low if np.ndim(self.low) else np.full(self.high.shape, self.low)
        return Extended(self.high[entries], low[entries])

    def normalised(self) -> Extended:
        """The same numbers, with the nearest floats in ``high``."""
        high = self.rounded()
        return Extended(high, _finite((self - high).rounded()))

    def where(self, kept: Any, other: Extended) -> Extended:
        """These numbers where ``kept``, and the ``other`` ones elsewhere."""
        return Extended(np.where(kept, self.high, other.high), np.where(kept, self.low, other.low))

    def scaled(self, factor: Any) -> Extended:
        """Times a ``factor`` that rounds nothing: 0, or a power of two of either sign."""
        return Extended(factor * self.high, factor * self.low)


class ExtendedMatrix:
    """A sparse matrix, ``plain``, whose products are ``Extended``. ``size`` is its ``abs``.

    ``tails`` are added to the entries, in the order of a CSR matrix's ``data``.
    """

    def __init__(self, matrix: Any, tails: Any = 0.0) -> None:
        A = matrix if isinstance(matrix, sparse.csr_array) else sparse.csr_array(matrix)
        self._columns, self._counts = A.indices.astype(np.intp), np.diff(A.indptr)
        self._filled = np.flatnonzero(self._counts)
        self._starts = A.indptr[self._filled].astype(np.intp)
        self._split(A, tails)

    def _split(self, A: sparse.csr_array, tails: Any) -> None:
        self.plain, self._leading, self._tails = A, _leading(A.data), tails
        self.size, self._high = with_data(A, np.abs(A.data)), with_data(A, self._leading)
        self._low = with_data(A, A.data - self._leading + tails)

    def transposed(self) -> ExtendedMatrix:
        A = self.plain
        T = with_data(A, np.arange(A.data.size)).tocsc().T
        tails = self._tails[T.data] if np.ndim(self._tails) else self._tails
        return ExtendedMatrix(with_data(T, A.data[T.data]), tails)

    def scaled(self, rows: Array, columns: Array) -> ExtendedMatrix:
        """With its rows and columns times factors that round nothing."""
        factors, other = rows.repeat(self._counts) * columns.take(self._columns), copy.copy(self)
        other._split(with_data(self.plain, factors * self.plain.data), factors * self._tails)
        return other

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
def dot(a: Array | Extended, b: Array | Extended) -> Extended:
    """The inner product of two vectors. If ``a`` is ``Extended``, it must be normalised."""
    if isinstance(a, Extended):
        return dot(a.high, b) + np.sum(a.low * (b.rounded() if isinstance(b, Extended) else b))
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


def as_decimals(values: Array) -> Extended:
    """A vector of floats as the shortest decimals that print as them, so that 0.1 is 1/10."""
    tails, sizes = np.zeros(values.size), np.abs(values)
    inexact = (sizes > 1e-280) & (sizes < 1e280) & ((sizes >= 2.0**53) | (sizes != np.floor(sizes)))
    inexact = np.flatnonzero(inexact)
    for start in range(0, inexact.size, _PIECE):
        some = inexact[start : start + _PIECE]
        tails[some] = np.sign(values[some]) * _decimal_tails(sizes[some])
    return Extended(values, tails)


def granularity(values: Array) -> Array:
    """The likely rounding error of each computed number: the value of its lowest bit that is set.

    A difference of larger numbers is a multiple of their last bit, and has their error. A whole
    number, or one of up to 15 digits, is taken to be typed, and gets 0.
    """
    errors, sizes = np.zeros(values.size), np.abs(values)
    which = np.flatnonzero((sizes > 1e-280) & (sizes != np.floor(sizes)))
    fraction, exponent = np.frexp(sizes[which])
    bits = np.ldexp(fraction, 53).astype(np.int64)
    lowest = np.ldexp(np.minimum(bits & -bits, _MOST_CANCELLED).astype(np.float64), exponent - 53)
    errors[which] = lowest * np.isnan(_decimal_tails(sizes[which], units=(100.0,)))
    return errors


def _decimal_tails(a: Array, units: tuple[float, ...] = (100.0, 10.0, 1.0, 0.1)) -> Array:
    """Each number is scaled to 17 digits; the coarsest rounding within its half ulp is its own.

    The tail is NaN if no rounding to one of these ``units`` is that near.
    """
    power, power_tail = _powers_of_ten().take(316 - np.floor(np.log10(a)).astype(np.intp), axis=1)
    scaled, a_high, power_high = a * power, _leading(a), _leading(power)
    a_low, power_low = a - a_high, power - power_high
    error = (a_high * power_high - scaled) + a_high * power_low + a_low * power_high
    last_digits = (scaled.astype(np.int64) % 100).astype(np.float64)  # it is a whole number
    error += a_low * power_low + a * power_tail
    bits = a.view(np.int64)
    half = power * np.where(bits & 1, 0.5 - 1e-13, 0.5 + 1e-13)  # a tie goes to even
    above, below = (np.abs((bits + step).view(np.float64) - a) * half for step in (1, -1))
    tails = np.full(a.size, np.nan)
    for unit in units:
        move = (np.rint((last_digits + error) / unit) * unit - last_digits) - error
        move += unit * (move < -below)  # a power of two has more room above
        tails = np.where(np.isnan(tails) & (move <= above), move, tails)
        if not np.isnan(tails).any():  # typed numbers all end here
            break
    return tails / power


@functools.cache
def _powers_of_ten() -> Array:
    """From 1e-300 to 1e300: a row of the nearest floats, and a row of what they lack."""
    exact = [Fraction(10) ** k for k in range(-300, 301)]
    return np.array([(float(p), float(p - Fraction(float(p)))) for p in exact]).T.copy()


def _finite(values: Any) -> Any:
    return np.where(np.isfinite(values), values, 0.0)


def _leading(values: Array) -> Array:
    return (np.ascontiguousarray(values, np.float64).view(np.int64) & _LEADING).view(np.float64)


def _grid(terms: Any) -> Any:
    """A power of two above twice the terms' total size; 0, which rounds nothing, near overflow."""
    return np.ldexp(4.0 * (terms < 1e300), np.frexp(terms)[1])


def _on_grid(values: Array, grid: Any) -> Array:
    """The values rounded to multiples of ``EPS * grid / 2``, any sum of which is exact."""
    return (grid + values) - grid
