"""Rational numbers: FLINT's ``fmpq`` for the work, and ``fractions.Fraction`` for the user."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq
from numpy.typing import NDArray
from scipy import sparse

from svmqp.core.arrays import Array, Matrix

Vector: TypeAlias = list[fmpq]
Sparse: TypeAlias = dict[int, fmpq]  # a vector's non-zero entries
Fractions: TypeAlias = NDArray[np.object_]

ZERO, ONE = fmpq(0), fmpq(1)


def rational(value: Any) -> fmpq:
    """A fraction as it is, and a float as the shortest decimal that prints as it: 0.1 is 1/10."""
    if isinstance(value, Rational):
        return fmpq(int(value.numerator), int(value.denominator))
    return fmpq(*Decimal(repr(float(value))).as_integer_ratio())


def fraction(value: Any) -> Fraction:
    """An ``fmpq``, or whatever ``rational`` reads, as a Fraction."""
    exact = value if isinstance(value, fmpq) else rational(value)
    return Fraction(int(exact.p), int(exact.q))


def fractions(values: Iterable[fmpq]) -> Fractions:
    """A read-only array of Fractions."""
    array = np.array([fraction(value) for value in values], dtype=object)
    array.setflags(write=False)
    return array


def nearest_floats(values: Iterable[Any]) -> Array:
    """Each rational correctly rounded; raises OverflowError if one is too large for a float."""
    return np.array([float(fraction(value)) for value in values], dtype=np.float64)


def sparse_rows(matrix: Matrix) -> list[Sparse]:
    """The rows of a matrix of floats, each read by ``rational``."""
    csr = sparse.csr_array(matrix, copy=True)
    csr.sum_duplicates()
    csr.eliminate_zeros()
    columns, values = csr.indices.tolist(), list(map(rational, csr.data.tolist()))
    spans = map(slice, csr.indptr[:-1], csr.indptr[1:])
    return [dict(zip(columns[span], values[span], strict=True)) for span in spans]


def dot(row: Sparse, vector: Vector) -> fmpq:
    return sum((value * vector[j] for j, value in row.items()), ZERO)


def inner(a: Iterable[fmpq], b: Iterable[fmpq]) -> fmpq:
    return sum((p * q for p, q in zip(a, b, strict=True)), ZERO)


def combination(rows: list[Sparse], weights: Iterable[fmpq], size: int) -> Vector:
    """``sum weights[i] * rows[i]``, of length ``size``."""
    total = [ZERO] * size
    for row, weight in zip(rows, weights, strict=True):
        if weight:
            for j, value in row.items():
                total[j] += weight * value
    return total


def decimals(values: Array) -> Fractions:
    """Floats as Fractions, each read by ``rational``; an infinity stays as it is."""
    return np.array([fraction(v) if math.isfinite(v) else v for v in values.tolist()], dtype=object)


def product(matrix: Matrix, x: Fractions) -> Fractions:
    """A matrix of floats, read by ``rational``, times a vector of Fractions."""
    vector = list(map(rational, x))
    return fractions(dot(row, vector) for row in sparse_rows(matrix))
