"""An interior-point method for a QP with a diagonal ``P``, whose rows are one dense block.

Least squares has that form, with or without bounds. A sparse factorisation spends nearly all its
time on the block. Here each step of Mehrotra's predictor-corrector method (1992) is one matrix
product, and a Cholesky factor the size of the block's shorter side.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import linalg, sparse

from svmqp.core.arrays import Array, Mask, row_of_entries, submatrix
from svmqp.core.blas import one_blas_thread
from svmqp.core.deadline import Deadline
from svmqp.core.progress import tick
from svmqp.qp.polish import guess, on_factored_set
from svmqp.qp.program import Point, Program
from svmqp.qp.scaling import Scaling, without_far_bounds

# Multiplications in a step. With fewer, a sparse solver is as quick; more would delay Ctrl-C.
_LEAST_WORK, _MOST_WORK = 1e7, 2e10
_STEPS = 50
_PATIENCE = 5  # steps in a row that gain nothing
_SHIFT = 1e-9  # makes the Newton system regular; the residuals do not have it
_ACCURATE, _USEFUL = 1e-12, 1e-7  # errors at which to stop, and at which a polish is worth trying
_TO_BOUNDARY = 0.995


def suits(program: Program) -> bool:
    """Whether the program has that form, with a block that is large and at least a quarter full."""
    A, P = program.A, program.P
    if P is None or (P.indices != row_of_entries(P)).any():
        return False
    short, long = sorted(int(kept.sum()) for kept in _block(A))
    return short * long <= 4 * A.nnz and _LEAST_WORK <= short**2 * long <= _MOST_WORK


class DenseMethod:
    """The method on one program. Its steps are short, so it needs no worker."""

    def __init__(self, program: Program, deadline: Deadline) -> None:
        self._original, self._deadline = program, deadline
        self._scaling = Scaling.by_largest(program)
        self._program = self._scaling.apply(program)
        columns = sparse.eye_array(program.c.size, format="csr")
        self._system = _DenseSystem(sparse.vstack([columns, self._program.A], format="csr"))

    def solve(self) -> Point | None:
        """A point near the optimum, or None if the method stalls, as it does when there is none."""
        path = _CentralPath(without_far_bounds(self._program), self._system)
        best, least, idle = None, np.inf, 0
        with one_blas_thread(), suppress(linalg.LinAlgError):
            path.start()
            for step in range(_STEPS):
                error, idle = path.error(), idle + 1
                if error < least:
                    best, least, idle = self._scaling.undo(path.point()), error, 0
                if least <= _ACCURATE or idle == (1 if least <= _USEFUL else _PATIENCE):
                    break
                if self._deadline.passed:
                    return best
                tick(f"step {step + 1}")
                path.step()
        return best if least <= _USEFUL else None

    def polished(self, point: Point) -> Iterator[Point]:
        """Candidates on the point's active set, whose system is solved by the same factors."""
        self._deadline.check()
        program, start = self._program, self._scaling.inverse.undo(point)
        program.share_decimals(self._original)
        active, n, sense = guess(program, start), start.x.size, program.sense
        free, rows = active.free_columns, active.held_rows
        assert program.P is not None
        curvature = np.where(free, sense * program.P.diagonal() + _SHIFT, np.inf)
        try:
            with one_blas_thread():
                solve = self._system.factored(curvature, np.append(np.zeros(n), rows / _SHIFT))
        except linalg.LinAlgError:
            return

        def backsolve(dual: Array, primal: Array) -> tuple[Array, Array]:
            f, pull = np.zeros(n), np.zeros(n + rows.size)
            f[free], pull[n:][rows] = -sense * dual, primal / _SHIFT
            dx, du, _ = solve(f, pull)
            return dx[free], sense * du[n:][rows]

        found = on_factored_set(program, start, active, backsolve, shifted=True)
        yield from map(self._scaling.undo, found)


def _block(A: sparse.csr_array) -> tuple[Mask, Mask]:
    """The rows with several entries, and the columns with several entries in those rows."""
    lengths = np.diff(A.indptr)
    rows = lengths > 1
    return rows, np.bincount(A.indices[rows.repeat(lengths)], minlength=A.shape[1]) > 1


class _CentralPath:
    """Columns and rows are stacked as ``C x``, with multipliers ``u`` such that ``P x + c = C'u``.

    Each finite side of an inequality has a slack ``s = sign (C x - bound)`` and a multiplier ``z``.
    """

    def __init__(self, program: Program, system: _DenseSystem) -> None:
        assert program.P is not None
        self._sense, n = program.sense, program.c.size
        self._P, self._c = self._sense * program.P.diagonal(), self._sense * program.c
        self._A, self._system = program.A, system
        lower, upper = program.entry_bounds
        self._equal = lower == upper
        self._target = np.where(self._equal, lower, 0.0)
        sides = np.array([lower, upper])
        side, self._entry = np.nonzero(np.isfinite(sides) & ~self._equal)
        self._sign, self._bound = 1.0 - 2 * side, sides[side, self._entry]
        self._x, self._equalities = np.zeros(n), np.zeros(lower.size)  # their multipliers
        self._s, self._z = np.ones((2, side.size))

    def start(self) -> None:
        """A whole Newton step, with the slacks and multipliers then moved well inside."""
        self._measure()
        dx, du, ds, dz = self._directions()(0.0)
        self._x, self._equalities = dx, du
        self._s, self._z = (1 + v - 1.5 * v.min(initial=0.0) for v in (1 + ds, 1 + dz))

    def error(self) -> float:
        """The largest relative residual. ``step`` and ``point`` use what this has measured."""
        self._measure()
        x, gradient = self._x, self._P * self._x + self._c
        primal = np.abs(np.append(self._excess, self._shortfall)).max() / (1 + np.abs(x).max())
        dual = np.abs(self._residual).max() / (1 + np.abs(gradient).max() + np.abs(self._u).max())
        gap = self._s @ self._z / (1 + np.abs(x) @ np.abs(gradient))
        return float(np.max([primal, dual, gap]))

    def point(self) -> Point:
        z, y = np.split(self._sense * self._u, [self._x.size])
        return Point(self._x, y, z)

    def step(self) -> None:
        s, z, direction = self._s, self._z, self._directions()
        dx, du, ds, dz = direction(0.0)
        if s.size:
            t = self._reach(ds, dz)
            centring = ((s + t * ds) @ (z + t * dz) / (s @ z)) ** 3
            dx, du, ds, dz = direction(centring * (s @ z) / s.size - ds * dz)
        t = self._reach(ds / _TO_BOUNDARY, dz / _TO_BOUNDARY)
        self._x, self._equalities = self._x + t * dx, self._equalities + t * du
        self._s, self._z = s + t * ds, z + t * dz

    def _measure(self) -> None:
        values = np.append(self._x, self._A @ self._x)
        self._u = self._equalities + self._by_entry(self._sign * self._z)
        z, y = np.split(self._u, [self._x.size])
        self._residual = self._P * self._x + self._c - z - self._A.T @ y
        self._excess = self._sign * (values[self._entry] - self._bound) - self._s
        self._shortfall = self._equal * (self._target - values)

    def _directions(self) -> Callable[[Array | float], tuple[Array, Array, Array, Array]]:
        """From the products ``s z`` to aim for, to changes of x, the equalities' u, s and z."""
        s, z = self._s, self._z
        weights = self._by_entry(z / s) + self._equal / _SHIFT
        backsolve = self._system.factored(self._P + _SHIFT, weights)

        def direction(products: Array | float) -> tuple[Array, Array, Array, Array]:
            pull = self._by_entry(self._sign * ((products - z * self._excess) / s - z))
            dx, du, moved = backsolve(-self._residual, pull + self._shortfall / _SHIFT)
            ds = self._sign * moved[self._entry] + self._excess
            return dx, du * self._equal, ds, (products - z * ds) / s - z

        return direction

    def _reach(self, ds: Array, dz: Array) -> float:
        """The longest step, up to 1, that keeps ``s`` and ``z`` non-negative."""
        return 1 / np.append(-ds / self._s, -dz / self._z).max(initial=1.0)

    def _by_entry(self, values: Array) -> Any:
        return np.bincount(self._entry, values, self._equal.size)


class _DenseSystem:
    """``diag(h) dx - C'du = f`` and ``du = pull - weights * C dx``.

    Rows and columns with one entry go onto the two diagonals, which leaves the dense block.
    """

    def __init__(self, C: sparse.csr_array) -> None:
        self._rows, self._columns = rows, columns = _block(C)
        self._block = submatrix(C, rows, columns).toarray()
        self._bounds, self._singles = C[~rows], submatrix(C, rows, ~columns)

    def factored(self, h: Array, weights: Array) -> Callable[[Array, Array], tuple[Array, ...]]:
        """From ``f`` and ``pull`` to ``dx``, ``du`` and ``C dx``."""
        rows, columns, bounds, singles = self._rows, self._columns, self._bounds, self._singles
        h = h + bounds.power(2).T @ weights[~rows]
        give = 1 / np.maximum(weights[rows], 1e-100)  # a row with no bound has no weight
        inner = _dense_saddle(h[columns], self._block, give + singles.power(2) @ (1 / h[~columns]))

        def backsolve(f: Array, pull: Array) -> tuple[Array, ...]:
            f, (du, moved) = f + bounds.T @ pull[~rows], np.empty((2, rows.size))
            dx = f / h
            dx[columns], du[rows] = inner(f[columns], give * pull[rows] - singles @ dx[~columns])
            dx[~columns] += singles.T @ du[rows] / h[~columns]
            # The block's own product with dx has errors that a large weight would magnify.
            moved[rows], moved[~rows] = give * (pull[rows] - du[rows]), bounds @ dx
            du[~rows] = pull[~rows] - weights[~rows] * moved[~rows]
            return dx, du, moved

        return backsolve


def _dense_saddle(h: Array, B: Array, d: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Solves ``h u - B'v = f``, ``B u + d v = g``, by eliminating the longer of u and v."""
    if h.size < d.size:
        transposed = _dense_saddle(d, B.T, h)

        def swapped(f: Array, g: Array) -> tuple[Array, Array]:
            v, u = transposed(g, -f)
            return -u, v

        return swapped
    root = B / np.sqrt(h)
    factor = linalg.cho_factor(root @ root.T + np.diag(d), check_finite=False)

    def backsolve(f: Array, g: Array) -> tuple[Array, Array]:
        v = linalg.cho_solve(factor, g - B @ (f / h), check_finite=False)
        return (f + v @ B) / h, v

    return backsolve
