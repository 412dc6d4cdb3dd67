"""Rescaling a Program so that its numbers lie near 1, and mapping its answer back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, Indices, row_of_entries, with_data
from svmqp.qp.program import ActiveSet, Point, Program

_FAR = 1e19
_ROUNDOFF = 1e-10
_MODERATE = 1e-6, 1e8
_SWEEPS, _RUIZ_PASSES = 20, 3
_MOST_EXPONENT = 330  # so that the product of three factors neither overflows nor vanishes


@dataclass(frozen=True, eq=False)
class Scaling:
    """``x = columns * x'``; row ``i`` is multiplied by ``rows[i]``, the objective by ``objective``.

    All are powers of two, so scaling adds no rounding error.
    """

    rows: Array
    columns: Array
    objective: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, program: Program) -> Scaling:
        """The scaling of Curtis and Reid, which brings the logarithms of the entries nearest to 0.

        Bounds and costs take part, as a last column and row, so any units lead to the same LP.
        """
        A, (m, n) = program.A, program.A.shape
        row_bound, bound = np.split(_magnitude(*_significant_bounds(program)), [m])
        bounded = np.flatnonzero(bound)
        extra, last = m + np.arange(bounded.size), m + bounded.size
        parts = [  # the rows, columns and values of the table's entries
            (row_of_entries(A), A.indices, A.data),
            (np.arange(m), np.full(m, n), row_bound),
            (extra, bounded, np.ones(bounded.size)),
            (extra, np.full(bounded.size, n), bound[bounded]),
            (np.full(n, last), np.arange(n), program.c),
        ]
        i, j, values = map(np.concatenate, zip(*parts, strict=True))
        row_exponent, exponent = _balance(i, j, values, (last + 1, n + 1))
        rows = _power_of_two(row_exponent[:m] + exponent[n])
        columns = _power_of_two(exponent[:n] - exponent[n])
        costs = _costs(program, columns)
        typical = np.log2(costs[costs > 0]).mean() if costs.any() else 0.0
        return cls(rows, columns, float(_power_of_two(-typical)))

    @classmethod
    @np.errstate(all="ignore")
    def by_largest(cls, program: Program) -> Scaling:
        """Ruiz's scaling, which brings the largest entry of each row and column near 1.

        It suits a dense matrix, such as a kernel's, whose many tiny entries would mislead ``of``.
        """
        A, sizes = program.A, np.abs(program.A.data)
        i, j, (rows, columns) = row_of_entries(A), A.indices, map(np.ones, A.shape)
        for _ in range(_RUIZ_PASSES):
            columns /= np.sqrt(_largest(j, sizes * rows[i], columns.size) * columns)
            rows /= np.sqrt(_largest(i, sizes * columns[j], rows.size) * rows)
        rows, columns = (_power_of_two(np.log2(factors)) for factors in (rows, columns))
        cost = _costs(program, columns).max() or 1.0
        return cls(rows, columns, float(_power_of_two(-np.log2(cost))))

    @np.errstate(all="ignore")  # what overflows makes an attempt fail, and no more
    def apply(self, program: Program) -> Program:
        P = program.P
        return replace(
            program,
            c=self.objective * self.columns * program.c,
            A=_scaled(program.A, self.rows, self.columns),
            row_lower=self.rows * program.row_lower,
            row_upper=self.rows * program.row_upper,
            lower=program.lower / self.columns,
            upper=program.upper / self.columns,
            P=None if P is None else _scaled(P, self.objective * self.columns, self.columns),
            offset=self.objective * program.offset,
            units=(self.rows, self.columns, self.objective),
        )

    @np.errstate(all="ignore")
    def undo(self, point: Point) -> Point:
        """A point of the scaled program as a point of the original."""
        basis = point.basis and ActiveSet(
            point.basis.rows / self.rows, point.basis.columns * self.columns
        )
        prices, z = self.rows / self.objective, point.z / self.columns / self.objective
        refined = point.refined and (
            point.refined[0].scaled(self.columns),
            point.refined[1].scaled(prices),
        )
        return Point(point.x * self.columns, point.y * prices, z, basis, refined)

    @property
    def inverse(self) -> Scaling:
        return Scaling(1 / self.rows, 1 / self.columns, 1 / self.objective)


def is_moderate(program: Program) -> bool:
    """Whether the linear data are all near enough to 1 to be used as they are."""
    sizes = np.abs(np.concatenate([program.A.data, program.c, *_bounds(program)]))
    small, large = _MODERATE
    return not (((sizes > 0) & (sizes < small)) | ((sizes > large) & (sizes < np.inf))).any()


def without_far_bounds(program: Program) -> Program:
    """The program less the bounds that stand for infinity: 1e20, perhaps less a little."""
    return replace(
        program,
        row_lower=np.where(program.row_lower < -_FAR, -np.inf, program.row_lower),
        row_upper=np.where(program.row_upper > _FAR, np.inf, program.row_upper),
        lower=np.where(program.lower < -_FAR, -np.inf, program.lower),
        upper=np.where(program.upper > _FAR, np.inf, program.upper),
    )


def without_roundoff(program: Program) -> Program:
    """The program with 0 for each bound that looks like ``0.1 + 0.2 - 0.3``.

    Such a bound holds ``x`` less than 1e-10 from the origin, and 1e10 times nearer than another.
    """
    (low, high), m = _cleaned(program, _bounds(program)), program.A.shape[0]
    return replace(program, row_lower=low[:m], row_upper=high[:m], lower=low[m:], upper=high[m:])


def _bounds(program: Program) -> Array:
    """The lower and the upper bounds (2, m + n), of the rows first."""
    sides = program.row_lower, program.lower, program.row_upper, program.upper
    return np.concatenate(sides).reshape(2, -1)


def _significant_bounds(program: Program) -> Array:
    """Those that are neither far nor roundoff."""
    bounds = _bounds(program)
    return _cleaned(program, np.where(bounds * [[-1], [1]] > _FAR, np.inf, bounds))


@np.errstate(all="ignore")
def _cleaned(program: Program, bounds: Array) -> Array:
    ones = np.ones(program.c.size)
    norms = with_data(program.A, np.abs(program.A.data)) @ ones
    distances = np.abs(bounds / np.append(np.where(norms > 0, norms, 1.0), ones))
    least = _ROUNDOFF * min(distances[np.isfinite(distances)].max(initial=0.0), 1.0)
    return np.where(distances < least, 0.0, bounds)


def _scaled(M: sparse.csr_array, rows: Array, columns: Array) -> sparse.csr_array:
    """A copy, since scipy may sort a matrix in place."""
    factors = rows.repeat(np.diff(M.indptr)) * columns.take(M.indices)
    scaled = with_data(M, factors * M.data)
    scaled.indices, scaled.indptr = M.indices.copy(), M.indptr.copy()
    return scaled


def _costs(program: Program, columns: Array) -> Array:
    """The sizes of ``c`` and of the diagonal of ``P``, once the columns are scaled."""
    costs, P = np.abs(program.c) * columns, program.P
    return costs if P is None else np.append(costs, np.abs(P.diagonal()) * columns**2)


def _largest(groups: Indices, sizes: Array, count: int) -> Array:
    """The largest size in each group; 1 for a group of zeros."""
    np.maximum.at(largest := np.zeros(count), groups, sizes)
    return np.where(largest > 0, largest, 1.0)


def _power_of_two(exponent: Any) -> Any:
    return np.exp2(np.clip(np.round(exponent), -_MOST_EXPONENT, _MOST_EXPONENT))


def _magnitude(lower: Array, upper: Array) -> Array:
    """The smaller of the finite, non-zero bounds, since the larger is often only a safeguard."""
    sizes = np.abs([lower, upper])
    smaller = np.where(sizes == 0, np.inf, sizes).min(axis=0)
    return np.where(np.isfinite(smaller), smaller, 0.0)


def _balance(i: Indices, j: Indices, values: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Row and column exponents that minimise the sum of squared logarithms of scaled entries."""
    (m, n), kept = shape, np.flatnonzero(values)
    kept = kept[i[kept].argsort(kind="stable")]
    i, j, logs = i[kept], j[kept], np.log2(np.abs(values[kept]))
    in_row, in_column = np.bincount(i, minlength=m), np.bincount(j, minlength=n)
    pattern = sparse.csr_array((np.ones(j.size), j, np.append(0, in_row.cumsum())), shape)
    transpose, row_sums, column_sums = pattern.T, np.bincount(i, logs, m), np.bincount(j, logs, n)
    in_row, in_column, columns = -np.maximum(in_row, 1.0), -np.maximum(in_column, 1.0), np.zeros(n)
    for _ in range(_SWEEPS):
        rows = (row_sums + pattern @ columns) / in_row
        columns = (column_sums + transpose @ rows) / in_column
    return rows, columns
