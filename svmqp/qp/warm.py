"""Solving a QP from the optimum of one with slightly different numbers.

The active set is corrected by the primal-dual active-set method (Hintermüller, Ito and Kunisch
2002), and then polished. An answer must not depend on where it started, so it is given only if its
linear system shows that there is no other. In any other case the solvers run as usual.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, sparse

from svmqp.core import worker
from svmqp.core.arrays import Array, Mask, frozen
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Attempt
from svmqp.core.options import Options
from svmqp.qp.attempts import ProgramAnswer
from svmqp.qp.form import ProgramForm
from svmqp.qp.polish import on_factored_set
from svmqp.qp.program import ActiveSet, Point, Program
from svmqp.qp.saddle import sparse_lu

_STEPS = 12
_ZERO = 1e-10  # of its terms: a slack or a multiplier that may be 0
_REGULAR = 1e9  # the largest condition number that tells a matrix from a singular one
_ALWAYS_DENSE = 180  # rows


class WarmForm(ProgramForm):
    """A QP whose optimum is near ``start``. Only the first ``own`` columns need be unique."""

    def __init__(self, program: Program, options: Options, start: Point, own: int) -> None:
        super().__init__(program, options)
        self._start, self._own = start, own

    def attempts(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        yield Attempt("warm start", self._from_start, tentative=True)
        yield from super().attempts(answers)

    def _from_start(self) -> ProgramAnswer | None:
        """Anything short of a plain certificate is dropped, so that it has no say in the rest."""
        program, deadline = self.program, self.options.deadline
        given, large = (program, self._start, self._own, deadline), program.has_slow_factors
        for point in worker.stream(only_optimum, *given, deadline=deadline, large=large):
            answer = self.certify(point)
            if answer.certificate.ok and not answer.certificate.assumptions:
                return answer
        return None


def only_optimum(program: Program, start: Point, own: int, deadline: Deadline) -> Iterator[Point]:
    """Candidates for the optimum, if it is found from ``start`` and is unique."""
    search = _ActiveSetSearch(program, start)
    with suppress(RuntimeError):  # a singular matrix
        for _ in range(_STEPS):
            deadline.check()
            search.step()
            if not search.correct():
                yield from search.polished() if search.is_unique(own) else ()
                return


class _ActiveSetSearch:
    """The point ``v = (x, y)``, and ``K = [[P, -A'], [-A, 0]]`` as a list of entries.

    The columns and then the rows each have a *side*: +1 if held at the lower bound, -1 at the
    upper, and otherwise 0. A free column that is in no held row and not in ``P`` stays where it is.
    """

    def __init__(self, program: Program, start: Point) -> None:
        A, P, self._program = program.A, program.P, program
        assert P is not None
        (m, n), self._v = A.shape, np.concatenate([start.x, start.y])
        rows = np.arange(n, n + m).repeat(A.indptr[1:] - A.indptr[:-1])
        columns = np.arange(n).repeat(P.indptr[1:] - P.indptr[:-1])
        self._i = np.concatenate([columns, rows, A.indices])
        self._j = np.concatenate([P.indices, A.indices, rows])
        self._data = np.concatenate([P.data, -A.data, -A.data])
        self._n, self._is_row = n, np.arange(n + m) >= n
        self._lower, self._upper = program.entry_bounds
        self._fixed, self._cost = self._lower == self._upper, np.append(program.c, np.zeros(m))

        sizes, size = np.abs(self._data), np.abs(start.x).max() or 1.0
        slope = np.abs(program.c).max() + size * sizes[: P.data.size].max()
        price = np.abs(start.y).max(initial=slope / (sizes[P.data.size :].max(initial=0.0) or 1.0))
        self._scale = np.where(self._is_row, price, size)
        self._terms = self._times(self._scale, sizes) + np.abs(self._cost)
        self._near = _ZERO * np.where(self._is_row, self._terms, size)
        self._slight = _ZERO * np.where(self._is_row, price, self._terms)

        sides = np.sign(program.sense * np.concatenate([start.z, start.y]))
        pressed = np.isfinite(np.where(sides > 0, self._lower, self._upper))
        self._sides = np.where(self._fixed, 1.0, sides * pressed)
        self._sides = self._with_tight(self._times(self._v, self._data))

    def step(self) -> None:
        """Solve the system of the present sides."""
        held, is_row = self._sides != 0, self._is_row
        self._bounds = np.where(held, np.where(self._sides > 0, self._lower, self._upper), 0.0)
        self._unknown = held == is_row
        self._solve = self._factored()
        v = np.where(self._unknown, self._v, self._bounds)
        v -= self._solve(self._times(v, self._data) + np.where(is_row, self._bounds, self._cost))
        self._v = v

    def correct(self) -> bool:
        """Hold what is tight or broken, free what has a wrong sign, and say if anything was."""
        sums = self._times(self._v, self._data) + self._cost
        self._prices = np.where(self._is_row, self._v, sums)
        wrong = (self._program.sense * self._sides * self._prices < -self._slight) & ~self._fixed
        before, self._sides = self._sides, np.where(wrong, 0.0, self._with_tight(sums))
        return bool((before != self._sides).any())

    def is_unique(self, own: int) -> bool:
        """Whether the multipliers and the first ``own`` columns are those of every optimum.

        Whatever is tight is held, so a regular matrix leaves the multipliers no freedom. Another
        optimum could then differ only by leaving bounds whose multipliers are 0.
        """
        probe = _probe(self._v.size)
        response = np.abs(self._solve(self._terms * probe))
        if self._loose[:own].any() or not (response <= _REGULAR * self._scale).all():
            return False
        weak = (self._sides != 0) & ~self._fixed & (np.abs(self._prices) <= self._slight)
        if not weak.any():
            return True
        push = probe * weak * self._near
        move = push * ~self._is_row
        move = np.abs(move - self._solve(self._times(move, self._data) + push * self._is_row))
        return bool(move[:own].max() <= _ZERO * move[: self._n].max())

    def polished(self) -> Iterator[Point]:
        n, unknown = self._n, self._unknown
        held, count = np.where(self._sides == 0, np.nan, self._bounds), unknown[:n].sum()

        def backsolve(dual: Array, primal: Array) -> tuple[Array, Array]:
            rhs = np.zeros(unknown.size)
            rhs[unknown] = np.concatenate([dual, primal])
            step = -self._solve(rhs)[unknown]
            return step[:count], step[count:]

        point = Point(self._v[:n], self._v[n:], self._prices[:n])
        return on_factored_set(self._program, point, ActiveSet(held[n:], held[:n]), backsolve)

    def _times(self, v: Array, data: Array) -> Any:
        return np.bincount(self._i, data * v.take(self._j), v.size)

    def _with_tight(self, sums: Array) -> Array:
        values, near = np.where(self._is_row, -sums, self._v), self._near
        tight = np.where(values - self._lower <= near, 1.0, -1.0 * (self._upper - values <= near))
        return np.where(self._sides == 0, tight, self._sides)

    def _factored(self) -> Callable[[Array], Array]:
        """Solves for the unknown entries, and gives 0 for the rest."""
        unknown = self._unknown
        (kept,) = (unknown.take(self._i) & unknown.take(self._j)).nonzero()
        i, j, data = self._i.take(kept), self._j.take(kept), self._data.take(kept)
        used: Mask = unknown & self._is_row
        used[i] = True
        self._loose, place = unknown & ~used, used.cumsum() - 1
        inner = _lu(place.take(i), place.take(j), data, int(place[-1]) + 1)

        def solve(rhs: Array) -> Array:
            step = np.zeros(rhs.size)
            step[used] = inner(rhs[used])
            return step

        return solve


def _lu(i: Array, j: Array, data: Array, size: int) -> Callable[[Array], Array]:
    """Raises RuntimeError if a pivot is 0."""
    if not size:
        return lambda rhs: rhs
    if size > _ALWAYS_DENSE and data.size < size**2 / 20:
        return sparse_lu(sparse.csc_array((data, (i, j)), (size, size))).solve
    K = np.bincount(i * size + j, data, size**2).reshape(size, size)
    factor, pivots, singular = linalg.lapack.dgetrf(K.T, overwrite_a=True)
    if singular:
        raise RuntimeError("The saddle-point matrix is singular.")
    return lambda rhs: linalg.lapack.dgetrs(factor, pivots, rhs)[0]


def _probe(size: int) -> Array:
    return np.resize(_random_numbers(), size)


@cache
def _random_numbers() -> Array:
    return frozen(np.random.default_rng(0).normal(size=10_007))
