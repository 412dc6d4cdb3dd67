"""Rescaling a Program so that its numbers lie near 1, and mapping its answer back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array
from svmqp.qp.program import ActiveSet, Point, Program

_FAR = 1e19
_ROUNDOFF = 1e-10
_SWEEPS = 20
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
        m, n = program.A.shape
        hints = without_roundoff(without_far_bounds(program))
        row_bound = _magnitude(hints.row_lower, hints.row_upper)
        bound = _magnitude(hints.lower, hints.upper)
        bounded = np.flatnonzero(bound)
        blocks = [
            [program.A, row_bound[:, None]],
            [sparse.eye_array(n, format="csr")[bounded], bound[bounded, None]],
            [program.c[None, :], np.zeros((1, 1))],
        ]
        table = sparse.block_array([[sparse.coo_array(b) for b in row] for row in blocks])
        row_exponent, exponent = _balance(table)
        rows = _power_of_two(row_exponent[:m] + exponent[n])
        columns = _power_of_two(exponent[:n] - exponent[n])
        costs = np.abs(program.c) * columns
        if program.P is not None:
            costs = np.append(costs, np.abs(program.P.diagonal()) * columns**2)
        typical = np.log2(costs[costs > 0]).mean() if costs.any() else 0.0
        return cls(rows, columns, float(_power_of_two(-typical)))

    @np.errstate(all="ignore")  # what overflows makes an attempt fail, and no more
    def apply(self, program: Program) -> Program:
        R, S = sparse.diags_array(self.rows), sparse.diags_array(self.columns)
        return replace(
            program,
            c=self.objective * self.columns * program.c,
            A=sparse.csr_array(R @ program.A @ S),
            row_lower=self.rows * program.row_lower,
            row_upper=self.rows * program.row_upper,
            lower=program.lower / self.columns,
            upper=program.upper / self.columns,
            P=None if program.P is None else sparse.csr_array(self.objective * (S @ program.P @ S)),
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


def without_far_bounds(program: Program) -> Program:
    """The program less the bounds that stand for infinity: 1e20, perhaps less a little."""
    return replace(
        program,
        row_lower=np.where(program.row_lower < -_FAR, -np.inf, program.row_lower),
        row_upper=np.where(program.row_upper > _FAR, np.inf, program.row_upper),
        lower=np.where(program.lower < -_FAR, -np.inf, program.lower),
        upper=np.where(program.upper > _FAR, np.inf, program.upper),
    )


@np.errstate(all="ignore")
def without_roundoff(program: Program) -> Program:
    """The program with 0 for each bound that looks like ``0.1 + 0.2 - 0.3``.

    Such a bound holds ``x`` less than 1e-10 from the origin, and 1e10 times nearer than another.
    """
    norms = abs(program.A).sum(axis=1)
    rows = np.array([program.row_lower, program.row_upper])
    columns = np.array([program.lower, program.upper])
    distances = np.abs(np.hstack([rows / np.where(norms > 0, norms, 1.0), columns]))
    least = _ROUNDOFF * min(distances[np.isfinite(distances)].max(initial=0.0), 1.0)
    low, high = np.where(distances < least, 0.0, np.hstack([rows, columns]))
    m = norms.size
    return replace(program, row_lower=low[:m], row_upper=high[:m], lower=low[m:], upper=high[m:])


def _power_of_two(exponent: Any) -> Any:
    return np.exp2(np.clip(np.round(exponent), -_MOST_EXPONENT, _MOST_EXPONENT))


def _magnitude(lower: Array, upper: Array) -> Array:
    """The smaller of the finite, non-zero bounds, since the larger is often only a safeguard."""
    sizes = np.abs([lower, upper])
    smaller = np.where(sizes == 0, np.inf, sizes).min(axis=0)
    return np.where(np.isfinite(smaller), smaller, 0.0)


def _balance(table: sparse.coo_array) -> tuple[Array, Array]:
    """Row and column exponents that minimise the sum of squared logarithms of scaled entries."""
    kept = table.data != 0
    i, j, logs = table.row[kept], table.col[kept], np.log2(np.abs(table.data[kept]))
    m, n = table.shape
    in_row = np.maximum(np.bincount(i, minlength=m), 1)
    in_column = np.maximum(np.bincount(j, minlength=n), 1)
    rows, columns = np.zeros(m), np.zeros(n)
    for _ in range(_SWEEPS):
        rows = -np.bincount(i, logs + columns[j], m) / in_row
        columns = -np.bincount(j, logs + rows[i], n) / in_column
    return rows, columns
