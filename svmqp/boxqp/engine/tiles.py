"""Blocks of ``K(A, B)`` and products ``K(A, B) @ v`` in double precision, never the whole matrix.

This module knows nothing of any solver. Prediction and the certificate use it too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, Indices, Matrix, dense, squared_lengths
from svmqp.core.progress import progress
from svmqp.kernels import Gaussian, Kernel, Linear, Polynomial, Product, Sum

_TILE = 512  # rows and columns of a tile that the kernel itself evaluates
# |a|^2 + |b|^2 - 2 a.b puts an error of eps gamma |a|^2 into a Gaussian. These bound gamma |a|^2
# where true differences are at hand, and where the data is too sparse to spell out for them.
_SAFE, _TOLERABLE = 32, 512
_BAND = 144  # features of a sparse panel that about fill the first cache
_MOMENT = 5e8  # nanoseconds of work between updates of a progress bar
_WORTH_MIRRORING = 5e6  # nanoseconds for a square block
_PIECES = 16  # of a symmetric product's strip; their number is fixed, as the rounding depends on it
_NO_PLACES, _NOTHING = np.empty(0, np.intp), np.empty(0)


class Tiles:
    """``K(A, B)`` from calls of the kernel on tiles. It suits any kernel, and needs no numba.

    ``rows`` index ``A`` and ``columns`` index ``B``. ``cost`` is roughly the nanoseconds an entry.
    """

    def __init__(self, kernel: Kernel, A: Matrix, B: Matrix) -> None:
        self._kernel, self._A, self._B = kernel, A, B
        self.cost = 20 + 0.3 * B.size / max(B.shape[0], 1)

    def dot(self, rows: Indices, columns: Indices, v: Array, shown: str = "") -> Array:
        """``K[rows, columns] @ v``. If it is long, its progress is ``shown`` under that name."""
        if not shown or (work := self.cost * rows.size * columns.size) < _MOMENT:
            return self._dot(rows, columns, v)
        runs = np.array_split(rows, min(rows.size, 1 + int(work / _MOMENT)))
        return np.concatenate([self._dot(run, columns, v) for run in _steps(shown, runs, work)])

    def fill(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        """``out[places[j], i] = K[rows[i], columns[j]]``, for a C-contiguous ``out``."""
        for i, j in _grid(rows.size, columns.size):
            out[places[j], i] = self._tile(rows[i], columns[j])

    def _dot(self, rows: Indices, columns: Indices, v: Array) -> Array:
        out = np.zeros(rows.size)
        for i, j in _grid(rows.size, columns.size):
            out[i] += v[j] @ self._tile(rows[i], columns[j])
        return out

    def _tile(self, rows: Indices, columns: Indices) -> Array:
        """``K[rows, columns].T``."""
        return self._kernel(self._A[rows], self._B[columns]).T


class _CombinedTiles(Tiles):
    """A sum or product of kernels, each evaluated in its own fastest way."""

    def __init__(self, kernel: Sum | Product, A: Matrix, B: Matrix) -> None:
        self._sides = [fastest_tiles(side, A, B) for side in (kernel.left, kernel.right)]
        self._combine = np.add if isinstance(kernel, Sum) else np.multiply
        self.cost = 3 + sum(side.cost for side in self._sides)

    def _tile(self, rows: Indices, columns: Indices) -> Array:
        left, right = tiles = np.empty((2, columns.size, rows.size))
        for side, tile in zip(self._sides, tiles, strict=True):
            side.fill(rows, columns, tile, np.arange(columns.size))
        return self._combine(left, right, out=left)


class CompiledTiles(Tiles):
    """The same for the linear, polynomial and Gaussian kernels, in fused loops on all cores."""

    def __init__(self, kernel: Kernel, data: DensePair | SparsePair, cost: float) -> None:
        from svmqp.boxqp.engine import threads, tile_loops  # loads numba

        self.data, self.cost, self._share, self._loops = data, cost, threads.share, tile_loops
        if isinstance(kernel, Gaussian):
            self.function = 0, -kernel.gamma / math.log(2), 0.0
        elif isinstance(kernel, Polynomial):
            self.function = kernel.degree, float(kernel.gamma), float(kernel.coef0)
        else:
            self.function = 1, 1.0, 0.0
        self._may_mirror = isinstance(kernel, Gaussian) and data.A is data.B
        if isinstance(data, SparsePair):
            loop = partial(tile_loops.sparse_tiles, *data.A, *data.B, data.features, data.band)
        else:
            loop = partial(tile_loops.dense_tiles, *data.A, *data.B)
        self._loop = partial(loop, *self.function)

    def dot(self, rows: Indices, columns: Indices, v: Array, shown: str = "") -> Array:
        if not self._gains_by_symmetry(rows, columns, v):
            return super().dot(rows, columns, v, shown)
        out = np.empty(max(rows.max(), columns.max()) + 1)
        out[columns] = self._symmetric_dot(columns, v, shown)
        others = rows[np.isin(rows, columns, invert=True, kind="table")]
        out[others] = super().dot(others, columns, v, shown)
        return out[rows]

    def fill(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        if columns.size:
            job = self._loops.FILL, rows, columns, _NOTHING, _NO_PLACES, places, out
            self._share(partial(self._loop, *job), rows.size, self.cost * rows.size * columns.size)

    def scatter(
        self, rows: Indices, columns: Indices, out: Array, lines: Indices, places: Indices
    ) -> None:
        """``out[lines[i], places[j]] = K[rows[i], columns[j]]``.

        For a few rows this beats ``fill`` of the transpose, which makes panels of all the data.
        """

        def task(start: int, stop: int) -> None:
            job = self._loops.SCATTER, rows, columns[start:stop], _NOTHING, lines
            self._loop(*job, places[start:stop], out, 0, rows.size)

        self._share(task, columns.size, self.cost * rows.size * columns.size)

    def _dot(self, rows: Indices, columns: Indices, v: Array) -> Array:
        out = np.empty((1, rows.size))
        job = self._loops.DOT, rows, columns, v, _NO_PLACES, _NO_PLACES, out
        self._share(partial(self._loop, *job), rows.size, self.cost * rows.size * columns.size)
        return out[0]

    def _gains_by_symmetry(self, rows: Indices, columns: Indices, v: Array) -> bool:
        """Whether half the block of ``columns`` is less work than the ``rows`` that it covers."""
        if not self._may_mirror or self.cost * columns.size**2 < _WORTH_MIRRORING:
            return False
        covered = np.count_nonzero(np.isin(rows, columns, kind="table"))
        return bool(covered > 0.7 * columns.size and np.abs(v).max() < 1e200)

    def _symmetric_dot(self, columns: Indices, v: Array, shown: str) -> Array:
        """``K[columns, columns] @ v``, from the lower triangle, a strip of pieces at a time."""
        n, parts = columns.size, np.zeros((_PIECES, 4, columns.size))
        job = self._loops.SYMMETRIC, columns, columns, v, _NO_PLACES, _NO_PLACES
        height = 32 * math.ceil(min(n / 2, _MOMENT / 2 / self.cost / n) / _PIECES / 32)

        def pieces(top: int, first: int, last: int) -> None:
            for piece in range(first, last):
                start = top + (_PIECES - 1 - piece) * height  # the longest comes first
                if start < n:
                    self._loop(*job, parts[piece], start, min(start + height, n))

        for top in _steps(shown, range(0, n, _PIECES * height), self.cost * n * n / 2):
            self._share(partial(pieces, top), _PIECES, self.cost * _PIECES * height * n, 1)
        own, lost, leading, rest = parts.sum(axis=0)  # all but the last are exact
        return (own + leading) + (lost + rest)


class DenseRows(NamedTuple):
    """Rows with their squared lengths; or with none, if distances need true differences."""

    values: Array
    norms: Array


class SparseRows(NamedTuple):
    """Compressed rows in the types that compiled loops take, with their squared lengths."""

    starts: Indices
    features: Any
    values: Array
    norms: Array

    @classmethod
    def of(cls, X: Matrix) -> SparseRows:
        """From a dense array, or a sparse one without duplicate entries."""
        from svmqp.boxqp.engine import tile_loops

        if isinstance(X, np.ndarray):
            room = _nonzeros(X) + 1
            starts = np.empty(len(X) + 1, np.intp)
            features, values = np.empty(room, np.uint32), np.empty(room)
            tile_loops.compress(np.ascontiguousarray(X), starts, features, values)
        else:
            starts, values = X.indptr.astype(np.intp), np.ascontiguousarray(X.data)
            features = np.ascontiguousarray(X.indices, np.int32).view(np.uint32)
        norms = np.empty(X.shape[0])
        tile_loops.row_norms(starts, values, norms)
        return cls(starts, features, values, norms)


class DensePair(NamedTuple):
    A: DenseRows
    B: DenseRows


class SparsePair(NamedTuple):
    """The loop takes a ``band`` of the ``features`` at a time."""

    A: SparseRows
    B: SparseRows
    features: int
    band: int


def fastest_tiles(kernel: Kernel, A: Matrix, B: Matrix) -> Tiles:
    """The quickest accurate way to evaluate this kernel on this data, however it is stored."""
    if isinstance(kernel, Sum | Product):
        return _CombinedTiles(kernel, A, B)
    if type(kernel) not in (Gaussian, Linear, Polynomial):
        return Tiles(kernel, A, B)
    (n, d), gamma = B.shape, kernel.gamma if isinstance(kernel, Gaussian) else 0.0
    too_sparse = any(X.shape[0] * d > max(8 * X.size, 2**23) for X in (A, B))
    cost = 1.3 + _nonzeros(B) / max(n, 1) * (0.06 if d < 150 else 0.13)
    repays_conversion = sparse.issparse(A) or min(A.shape[0], n) > 500
    if too_sparse or (cost < _dense_cost(d) and repays_conversion):
        a, b = _both(SparseRows.of, A, B)
        if gamma * _largest(a.norms, b.norms) <= (_TOLERABLE if too_sparse else _SAFE):
            return CompiledTiles(kernel, SparsePair(a, b, d, _band(b, d)), cost)
    if too_sparse:
        return Tiles(kernel, A, B)
    data = _dense_pair(*_both(lambda X: np.ascontiguousarray(dense(X)), A, B), gamma)
    return CompiledTiles(kernel, data, _dense_cost(d))


def _band(B: SparseRows, d: int) -> int:
    """The features to take at a time: all, if a row has too few nonzeros in each band to gain."""
    bands = math.ceil(d / _BAND)
    return math.ceil(d / bands) if B.values.size > 12 * bands * B.norms.size > 0 else d


def _dense_cost(d: int) -> float:
    return 1.1 + 0.055 * d


def _dense_pair(A: Array, B: Array, gamma: float) -> DensePair:
    if gamma and A.shape[1] > 8:
        for centred in False, True:
            a, b = _both(partial(np.add, -B.mean(axis=0)), A, B) if centred else (A, B)
            pair = DensePair(*_both(lambda X: DenseRows(X, squared_lengths(X)), a, b))
            if gamma * _largest(pair.A.norms, pair.B.norms) <= _SAFE:
                return pair
    return DensePair(*_both(lambda X: DenseRows(X, _NOTHING), A, B))


def _steps(shown: str, steps: Sequence[Any], work: float) -> Iterable[Any]:
    return progress(shown, steps) if shown and work >= _MOMENT else steps


def _both(function: Callable[[Any], Any], A: Matrix, B: Matrix) -> tuple[Any, Any]:
    first = function(A)
    return first, first if B is A else function(B)


def _largest(*norms: Array) -> float:
    return max(float(values.max(initial=0)) for values in norms)


def _nonzeros(X: Matrix) -> int:
    return int(np.count_nonzero(X != 0)) if isinstance(X, np.ndarray) else X.nnz


def _grid(m: int, n: int) -> Iterator[tuple[slice, slice]]:
    """Tiles that cover an ``(m, n)`` matrix; they are taller where it is narrow."""
    height = _TILE**2 // min(max(n, 64), _TILE)
    for j in range(0, n, _TILE):
        for i in range(0, m, height):
            yield slice(i, min(i + height, m)), slice(j, min(j + _TILE, n))
