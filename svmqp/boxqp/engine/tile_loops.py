"""The compiled loops of ``tiles``: inner products, the kernel's function and the sum, fused.

A few rows of ``A`` are transposed into a panel that stays in cache, and the rows of ``B`` stream
past it. The ``job`` says where the value for ``rows[i]`` and ``columns[j]`` goes from its register:

- ``FILL``: to ``out[places[j], i]``.
- ``SCATTER``: to ``out[lines[i], places[j]]``.
- ``DOT``: times ``v[j]``, into the sum ``out[0, i]``. Each sum runs over ``j`` in order, so that no
  result depends on how the rows of ``A`` are shared among threads.
- ``SYMMETRIC``: the same, where ``rows`` is ``columns`` and no value exceeds 1, but only as far as
  the panel itself. An earlier column also stands for its mirror image, and adds to ``out[2:, j]``.
  Each sum is then that of the four entries ``out[:, i]``.

``degree == 0`` means ``2^(scale |a - b|^2)``; otherwise ``(scale a.b + offset)^degree``.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from svmqp.boxqp.engine.jit import (
    COLUMNS,
    INDICES,
    INT,
    MATRIX,
    OUT_COLUMNS,
    OUT_INDICES,
    OUT_MATRIX,
    OUT_VECTOR,
    REAL,
    VECTOR,
    compiled,
    helper,
)
from svmqp.boxqp.engine.simd import LANES, exp2, lane_sum, load, prefetch, splat, store
from svmqp.core.arrays import Array, Indices

FILL, SCATTER, DOT, SYMMETRIC = range(4)

_WIDE = 2 * LANES
_GROUP = 32  # rows of B that share a band of the panel
_SPARSE = (INDICES, COLUMNS, VECTOR, VECTOR)  # row starts, columns, values, squared row norms
_JOB = (INT, REAL, REAL, INT, INDICES, INDICES, VECTOR, INDICES, INDICES, OUT_MATRIX, INT, INT)


@helper
def _zeros(size: int) -> Array:
    """Zeros that start on a cache line."""
    buffer = np.zeros(size + 8)
    return buffer[8 - np.intp(buffer.ctypes.data) // 8 % 8 :]


@helper
def _kernel(x: Any, z: Any, degree: int, scale: float, offset: float) -> Any:
    if degree == 0:
        return exp2(x * scale, z * scale)
    p, q = x, z = x * scale + offset, z * scale + offset
    for _ in range(degree - 1):
        p, q = p * x, q * z
    return p, q


@helper
def _put(out: Array, row: int, column: int, stop: int, values: Any, spare: Array) -> None:
    if column + LANES <= stop:
        store(out, row * out.shape[1] + column, values)
    else:
        store(spare, 0, values)
        for lane in range(stop - column):
            out[row, column + lane] = spare[lane]


@helper
def _announce(out: Array, places: Indices, j: int, column: int, width: int) -> None:
    """Stores jump from row to row, which no processor foresees."""
    ahead = places[min(j + 8, places.size - 1)] * out.shape[1] + column
    for k in range(0, width + 1, 8):
        prefetch(out, ahead + k)


@helper
def _add(sums: Array, at: int, term: Any) -> None:
    """Kahan's sum: at a large ``C`` the terms cancel, and plain rounding would blur the margins."""
    total, term = load(sums, at), term - load(sums, at + _WIDE)
    store(sums, at, total + term)
    store(sums, at + _WIDE, ((total + term) - total) - term)


@helper
def _scatter(out: Array, lines: Indices, i: int, stop: int, column: int, values: Array) -> None:
    for lane in range(stop - i):
        out[np.uintp(lines[i + lane]), np.uintp(column)] = values[lane]


@helper
def _grid(v: Array) -> float:
    """A power of 2 far above any sum of the terms. Multiples of its last digit add exactly."""
    total = 0.0
    for j in range(v.size):
        total += abs(v[j])
    return math.ldexp(4.0, math.frexp(total)[1])


@helper
def _mirror(out: Array, j: int, terms: Any, grid: float) -> None:
    """Add the terms' parts on the grid, which is exact, and what is left of them apart."""
    leading = (terms + grid) - grid
    out[2, j] += lane_sum(leading)
    out[3, j] += lane_sum(terms - leading)


@helper
def _put_sums(out: Array, i: int, stop: int, sums: Array, at: int, spare: Array) -> None:
    _put(out, 0, i, stop, load(sums, at), spare)
    if len(out) > 1:
        _put(out, 1, i, stop, 0.0 - load(sums, at + _WIDE), spare)


@compiled(MATRIX, VECTOR, MATRIX, VECTOR, *_JOB)
def dense_tiles(
    A: Array, a_norms: Array, B: Array, b_norms: Array,
    degree: int, scale: float, offset: float, job: int, rows: Indices, columns: Indices,
    v: Array, lines: Indices, places: Indices, out: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """Two rows of ``B`` at a time against 16 of ``A``.

    Distances are ``|a|^2 + |b|^2 - 2 a.b``; if no norms are given, they are summed from true
    differences, which takes twice as long and never cancels.
    """
    d, grid = A.shape[1], _grid(v) if job == SYMMETRIC else 0.0
    panel, norms, weights = _zeros(d * LANES), _zeros(LANES), _zeros(LANES)
    sums, spare = _zeros(2 * _WIDE), _zeros(LANES)
    for i in range(start, stop, LANES):
        end, weights[:] = min(i + LANES, stop), 0
        n = end if job == SYMMETRIC else columns.size
        for lane in range(end - i):
            norms[lane] = a_norms[rows[i + lane]] if a_norms.size else 0.0
            weights[lane] = v[i + lane] if job == SYMMETRIC else 0.0
            for k in range(d):
                panel[k * LANES + lane] = A[rows[i + lane], k]
        sums[:] = 0
        for j in range(0, n, 2):
            first, second = columns[j], columns[min(j + 1, n - 1)]
            x = z = splat(0.0)
            if degree == 0 and not a_norms.size:
                for k in range(d):
                    a = load(panel, k * LANES)
                    p, q = a - B[first, k], a - B[second, k]
                    x, z = x + p * p, z + q * q
            else:
                for k in range(d):
                    a = load(panel, k * LANES)
                    x, z = x + a * B[first, k], z + a * B[second, k]
                if degree == 0:
                    x = (load(norms, 0) + b_norms[first]) - x * 2.0
                    z = (load(norms, 0) + b_norms[second]) - z * 2.0
            x, z = _kernel(x, z, degree, scale, offset)
            if job == FILL:
                _announce(out, places, j, i, LANES)
                _announce(out, places, j + 1, i, LANES)
                _put(out, places[j], i, stop, x, spare)
                _put(out, places[min(j + 1, n - 1)], i, stop, z, spare)
            elif job == SCATTER:
                store(spare, 0, x)
                _scatter(out, lines, i, end, places[j], spare)
                store(spare, 0, z)
                _scatter(out, lines, i, end, places[min(j + 1, n - 1)], spare)
            else:
                _add(sums, 0, x * v[j] + z * (v[j + 1] if j + 1 < n else 0.0))
                if job == SYMMETRIC and j < i:
                    _mirror(out, j, x * load(weights, 0), grid)
                    _mirror(out, j + 1, z * load(weights, 0), grid)
        if job >= DOT:
            _put_sums(out, i, stop, sums, 0, spare)


@helper
def _bands(
    starts: Indices, features: Any, values: Array, rows: Indices,
    panel: Array, line: Any, band: int, sums: Array, cursors: Indices,
) -> None:  # fmt: skip
    """Begin these rows' inner products with the panel, and leave ``cursors`` where they stop."""
    for slot in range(rows.size):
        cursors[slot] = starts[rows[slot]]
        store(sums, slot * _WIDE, splat(0.0))
        store(sums, slot * _WIDE + LANES, splat(0.0))
    for limit in range(band, line.size, band):
        for slot in range(rows.size):
            x, z = load(sums, slot * _WIDE), load(sums, slot * _WIDE + LANES)
            k, end = np.uintp(cursors[slot]), np.uintp(starts[rows[slot] + 1])
            while k < end and features[k] < limit:
                at = np.intp(line[features[k]])
                x, z = x + load(panel, at) * values[k], z + load(panel, at + LANES) * values[k]
                k += np.uintp(1)
            cursors[slot] = k
            store(sums, slot * _WIDE, x)
            store(sums, slot * _WIDE + LANES, z)


@compiled(*_SPARSE, *_SPARSE, INT, INT, *_JOB)
def sparse_tiles(
    a_starts: Indices, a_features: Any, a_values: Array, a_norms: Array,
    b_starts: Indices, b_features: Any, b_values: Array, b_norms: Array,
    d: int, band: int,
    degree: int, scale: float, offset: float, job: int, rows: Indices, columns: Indices,
    v: Array, lines: Indices, places: Indices, out: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """The nonzeros of a row of ``B`` against 32 rows of ``A``.

    The panel has a line only for each feature that those rows use, and line 0 is zero for all the
    others, so that it stays small however wide the data is. If it would still overflow the first
    cache, a group of ``B``'s rows goes through it one ``band`` of features at a time.
    """
    longest = 0
    for i in range(start, stop):
        longest = max(longest, a_starts[rows[i] + 1] - a_starts[rows[i]])
    panel, line = _zeros((min(d, longest * _WIDE) + 1) * _WIDE), np.zeros(d, np.uint32)
    norms, sums, spare = _zeros(_WIDE), _zeros(2 * _WIDE), _zeros(_WIDE)
    weights, grid = _zeros(_WIDE), _grid(v) if job == SYMMETRIC else 0.0
    begun, cursors = _zeros(_GROUP * _WIDE), np.zeros(_GROUP, np.intp)
    for i in range(start, stop, _WIDE):
        width, used, weights[:] = min(_WIDE, stop - i), 0, 0
        for lane in range(width):
            row = rows[i + lane]
            norms[lane], weights[lane] = a_norms[row], v[i + lane] if job == SYMMETRIC else 0.0
            for k in range(np.uintp(a_starts[row]), np.uintp(a_starts[row + 1])):
                if line[a_features[k]] == 0:
                    used += _WIDE
                    line[a_features[k]] = used
                panel[line[a_features[k]] + lane] = a_values[k]
        sums[:] = 0
        for j in range(i + width if job == SYMMETRIC else columns.size):
            row, slot = columns[j], j % _GROUP
            x = z = splat(0.0)
            first = b_starts[row]
            if band < d:
                if slot == 0:
                    group = columns[j : j + _GROUP]
                    _bands(b_starts, b_features, b_values, group, panel, line, band, begun, cursors)
                x, z = load(begun, slot * _WIDE), load(begun, slot * _WIDE + LANES)
                first = cursors[slot]
            for k in range(np.uintp(first), np.uintp(b_starts[row + 1])):
                at = np.intp(line[b_features[k]])
                x, z = x + load(panel, at) * b_values[k], z + load(panel, at + LANES) * b_values[k]
            if degree == 0:
                x = (load(norms, 0) + b_norms[row]) - x * 2.0
                z = (load(norms, LANES) + b_norms[row]) - z * 2.0
            x, z = _kernel(x, z, degree, scale, offset)
            if job == FILL:
                _announce(out, places, j, i, _WIDE)
                _put(out, places[j], i, stop, x, spare)
                _put(out, places[j], i + LANES, stop, z, spare)
            elif job == SCATTER:
                store(spare, 0, x)
                store(spare, LANES, z)
                _scatter(out, lines, i, i + width, places[j], spare)
            else:
                _add(sums, 0, x * v[j])
                _add(sums, LANES, z * v[j])
                if job == SYMMETRIC and j < i:
                    _mirror(out, j, x * load(weights, 0) + z * load(weights, LANES), grid)
        if job >= DOT:
            _put_sums(out, i, stop, sums, 0, spare)
            _put_sums(out, i + LANES, stop, sums, LANES, spare)
        for dirty in range(_WIDE, used + _WIDE, LANES):
            store(panel, dirty, splat(0.0))
        for lane in range(width):
            row = rows[i + lane]
            for k in range(np.uintp(a_starts[row]), np.uintp(a_starts[row + 1])):
                line[a_features[k]] = 0


@compiled(MATRIX, OUT_INDICES, OUT_COLUMNS, OUT_VECTOR)
def compress(X: Array, starts: Indices, features: Any, values: Array) -> None:
    """Fill in the compressed rows of ``X``; ``features`` and ``values`` have one spare entry."""
    count = 0
    starts[0] = 0
    for i in range(X.shape[0]):
        for k in range(X.shape[1]):
            features[count], values[count] = k, X[i, k]
            count += int(X[i, k] != 0)
        starts[i + 1] = count


@compiled(INDICES, VECTOR, OUT_VECTOR)
def row_norms(starts: Indices, values: Array, out: Array) -> None:
    """The squared length of each compressed row."""
    for i in range(out.size):
        total = 0.0
        for k in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            total += values[k] * values[k]
        out[i] = total
