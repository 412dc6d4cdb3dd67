"""The Gram matrix as the solver sees it: square blocks, and products with a few of its columns."""

from __future__ import annotations

from functools import partial
from typing import Protocol

import numpy as np

from svmqp.boxqp.engine.jit import INDICES, INT, MATRIX, OUT_MATRIX, OUT_VECTOR, VECTOR, compiled
from svmqp.boxqp.engine.threads import share
from svmqp.boxqp.engine.tiles import CompiledTiles, Tiles, fastest_tiles
from svmqp.core.arrays import Array, Indices, Matrix, dense
from svmqp.kernels import Kernel, Precomputed

_READ_COST = 1.0  # nanoseconds to fetch a stored entry
_WORTH_STORING = 6.0  # the cost of an entry above which it is kept, not computed again
_WORTH_FETCHING = 10.0  # and above which it is fetched from across the kept columns


class Gram(Protocol):
    """``cost`` is roughly the nanoseconds an entry."""

    cost: float

    def dot(self, rows: Indices, columns: Indices, v: Array) -> Array:
        """``K[rows, columns] @ v``."""

    def fill(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        """``out[places[j], i] = K[rows[i], columns[j]]``."""


def gram_matrix(kernel: Kernel, X: Matrix, memory: float) -> tuple[Gram, float]:
    """The quickest form of this Gram matrix within ``memory`` bytes, and the bytes it may take.

    On most data, computing an entry again costs little more than fetching it would.
    """
    if isinstance(kernel, Precomputed):
        K = dense(X)
        return Stored(np.ascontiguousarray(K.T if K.flags.f_contiguous else K)), 0
    tiles = fastest_tiles(kernel, X, X)
    n = X.shape[0]
    capacity = int(min(n, memory / (8 * n)))
    if tiles.cost > _WORTH_STORING and capacity >= min(n, 1024):
        return Cached(tiles, n, capacity), 8 * n * capacity
    return tiles, 0


class Stored:
    """The user's own matrix, read in place."""

    cost = _READ_COST

    def __init__(self, K: Array) -> None:
        self._K = K

    def dot(self, rows: Indices, columns: Indices, v: Array) -> Array:
        return _combine(self._K, columns, rows, v)

    def fill(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        _copy(self._K, columns, rows, out, places)


class Cached:
    """A column is kept from its first use, while there is room; later ones are always computed."""

    def __init__(self, tiles: Tiles, n: int, capacity: int) -> None:
        self._tiles, self._kept = tiles, np.empty((capacity, n))
        self._place, self._count = np.full(n, -1), 0
        self.cost = _READ_COST

    def dot(self, rows: Indices, columns: Indices, v: Array) -> Array:
        self._keep(columns)
        kept = self._place[columns] >= 0
        out = _combine(self._kept, self._place[columns[kept]], rows, v[kept])
        return out if kept.all() else out + self._tiles.dot(rows, columns[~kept], v[~kept])

    def fill(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        kept = self._place[columns] >= 0
        _copy(self._kept, self._place[columns[kept]], rows, out, places[kept])
        self._compute(rows, columns[~kept], out, places[~kept])

    def _compute(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        """``fill`` for columns that are not kept. By symmetry, a kept row has their values too."""
        tiles = self._tiles
        if not (isinstance(tiles, CompiledTiles) and tiles.cost > _WORTH_FETCHING and columns.size):
            tiles.fill(rows, columns, out, places)
            return
        lines = self._place[rows]
        known, unknown = np.flatnonzero(lines >= 0), np.flatnonzero(lines < 0)
        task = partial(_copy_across, self._kept, lines[known], columns, out, places, known)
        share(task, known.size, 3 * _READ_COST * known.size * columns.size)
        tiles.scatter(columns, rows[unknown], out, places, unknown)

    def _keep(self, columns: Indices) -> None:
        new = columns[self._place[columns] < 0][: len(self._kept) - self._count]
        places = self._count + np.arange(new.size)
        self._compute(np.arange(self._place.size), new, self._kept, places)
        self._place[new] = places
        self._count += new.size
        if self._count == len(self._kept) < self._place.size:
            self.cost = self._tiles.cost / 2


class Doubled:
    """The matrix of two variables a sample, which reads each sample's values once."""

    def __init__(self, gram: Gram, samples: int) -> None:
        self._gram, self._samples = gram, samples
        self.cost = gram.cost

    def dot(self, rows: Indices, columns: Indices, v: Array) -> Array:
        m, rows = self._samples, rows % self._samples
        weights, out = np.bincount(columns % m, v, m), np.zeros(m)
        if (used := np.flatnonzero(weights)).size:
            distinct = np.flatnonzero(np.bincount(rows, minlength=m))
            out[distinct] = self._gram.dot(distinct, used, weights[used].astype(float))
            self.cost = self._gram.cost
        return out[rows]

    def fill(self, rows: Indices, columns: Indices, out: Array, places: Indices) -> None:
        self._gram.fill(rows % self._samples, columns % self._samples, out, places)


def _combine(K: Array, lines: Indices, entries: Indices, v: Array) -> Array:
    """``v @ K[lines, entries]``."""
    out = np.zeros(entries.size)
    work = _READ_COST * lines.size * entries.size
    share(lambda a, b: _add_lines(K, lines, entries[a:b], v, out[a:b]), entries.size, work)
    return out


def _copy(K: Array, lines: Indices, entries: Indices, out: Array, places: Indices) -> None:
    """``out[places, : entries.size] = K[lines, entries]``."""
    work = 3 * _READ_COST * lines.size * entries.size
    share(lambda a, b: _copy_lines(K, lines, entries, out, places, a, b), lines.size, work)


@compiled(MATRIX, INDICES, INDICES, VECTOR, OUT_VECTOR)
def _add_lines(K: Array, lines: Indices, entries: Indices, v: Array, out: Array) -> None:
    whole = lines.size - lines.size % 4
    for j in range(0, whole, 4):  # four streams at once hide the memory's latency
        a, b, c, d = K[lines[j]], K[lines[j + 1]], K[lines[j + 2]], K[lines[j + 3]]
        va, vb, vc, vd = v[j], v[j + 1], v[j + 2], v[j + 3]
        for i in range(entries.size):
            k = np.uintp(entries[i])
            out[i] += (va * a[k] + vb * b[k]) + (vc * c[k] + vd * d[k])
    for j in range(whole, lines.size):
        for i in range(entries.size):
            out[i] += v[j] * K[lines[j], entries[i]]


@compiled(MATRIX, INDICES, INDICES, OUT_MATRIX, INDICES, INT, INT)
def _copy_lines(
    K: Array, lines: Indices, entries: Indices, out: Array, places: Indices, start: int, stop: int
) -> None:
    for j in range(start, stop):
        source, target = K[lines[j]], out[places[j]]
        for i in range(entries.size):
            target[i] = source[np.uintp(entries[i])]


@compiled(MATRIX, INDICES, INDICES, OUT_MATRIX, INDICES, INDICES, INT, INT)
def _copy_across(
    K: Array, lines: Indices, entries: Indices, out: Array, targets: Indices, places: Indices,
    start: int, stop: int,
) -> None:  # fmt: skip
    """``out[targets[i], places[j]] = K[lines[j], entries[i]]``, a few lines at a time."""
    for first in range(start, stop, 16):
        for i in range(entries.size):
            target, entry = np.uintp(targets[i]), np.uintp(entries[i])
            for j in range(np.uintp(first), np.uintp(min(first + 16, stop))):
                out[target, np.uintp(places[j])] = K[np.uintp(lines[j]), entry]
