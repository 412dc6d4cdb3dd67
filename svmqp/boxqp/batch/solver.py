"""The engine's methods for one small problem, with no return to Python between them.

A block starts empty and takes in the worst violators, round by round. Only its members' kernel
columns are ever computed. SMO solves it roughly while it grows, and Newton steps then finish.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from svmqp.boxqp.engine import active_set, tile_loops, working_set
from svmqp.boxqp.engine.jit import nested, reduction
from svmqp.boxqp.engine.simd import LANES
from svmqp.boxqp.engine.working_set import BETA, GRADIENT, LOWER, STEP, UPPER
from svmqp.core.arrays import EPS, Array, Indices

_dense_tiles, _sparse_tiles = nested(tile_loops.dense_tiles), nested(tile_loops.sparse_tiles)
_smo, _descend = nested(working_set._smo), nested(active_set._descend)

_FILL = np.intp(tile_loops.FILL)
_WHOLE = 64  # samples that make one block from the start
_OVERSTEP = 1.4  # over-relaxation of SMO
_CLOSE = 3e-2  # the violation from which a block is solved exactly
_FACTORED = 400  # free variables up to which Newton steps beat SMO to the last digits
_MOST_FREE = 700  # beyond which only the engine's blocked factorisation is quick enough
_MOST_ROUNDS, _MOST_WORK = 60, 2e8  # after which a problem goes to the engine, which can be stopped


@nested
def solve(
    kernel: Any, rows: Indices, y: Array, C: Array, target: float,
    columns: Array, K: Array, R: Array, members: Indices, size: int, beta: Array,
) -> int:  # fmt: skip
    """Move ``beta`` to the optimum, and return the block's new size; -1 if it is not reached.

    The block is ``members[:size]``, outside which ``beta`` is 0, and ``K`` is its matrix.
    ``columns[j]`` is the kernel's values between ``members[j]`` and all the ``rows``.
    """
    m, work, start = rows.size, 0.0, np.zeros(size + 1)
    g, lower, upper, inside = np.empty(m), np.empty(m), np.empty(m), np.zeros(m, np.bool_)
    for i in range(m):
        g[i] = -y[i]
        lower[i], upper[i] = min(y[i] * C[i], 0.0), max(y[i] * C[i], 0.0)
    for j in range(size):
        inside[members[j]], start[j] = True, beta[members[j]]
    _follow(g, start, columns, size)
    for _ in range(_MOST_ROUNDS):
        low, high = np.inf, -np.inf
        for i in range(m):
            low = min(low, g[i] if beta[i] < upper[i] else np.inf)
            high = max(high, g[i] if beta[i] > lower[i] else -np.inf)
        violation, level = high - low, (high + low) / 2
        if violation <= target:
            return size
        if not violation < np.inf or work > min(1e6 + 400 * m * m, _MOST_WORK):
            break
        grown = _pick(g, y, C, level, inside, members, size)
        if grown > len(columns):  # the engine does better with so many support vectors
            break
        _take_in(kernel, rows, columns, K, members, size, grown)
        settled, size = violation < _CLOSE or grown == size or m <= _WHOLE, grown
        state = np.zeros((6, LANES * (size // LANES + 1)))
        for j in range(size):
            i = members[j]
            state[GRADIENT, j], state[BETA, j] = g[i] - level, beta[i]
            state[LOWER, j], state[UPPER, j] = lower[i], upper[i]
        work += _solve_block(K, R, state, size, violation / 8, target / 2 if settled else np.inf)
        for j in range(size):
            beta[members[j]] = state[BETA, j]
        _follow(g, state[STEP], columns, size)
    return -1


@reduction
def _follow(g: Array, steps: Array, columns: Array, size: int) -> None:
    """Add ``steps @ columns`` to the gradient, four columns at a time; ``steps[size]`` is 0."""
    moved, count = np.empty(size + 4, np.intp), 0
    for j in range(size):
        moved[count] = j
        count += steps[j] != 0
    for j in range(count, count + 4):
        moved[j] = size
    for j in range(0, count, 4):
        p, q, r, s = steps[moved[j]], steps[moved[j + 1]], steps[moved[j + 2]], steps[moved[j + 3]]
        a, b = columns[moved[j]], columns[moved[min(j + 1, count - 1)]]
        c, d = columns[moved[min(j + 2, count - 1)]], columns[moved[min(j + 3, count - 1)]]
        for i in range(g.size):
            g[i] += (p * a[i] + q * b[i]) + (r * c[i] + s * d[i])


@nested
def _pick(
    g: Array, y: Array, C: Array, level: float, inside: Any, members: Indices, size: int
) -> int:
    """Add violators of each class to ``members``, spread evenly over the worse ones."""
    m, wanted = g.size, g.size if g.size <= _WHOLE else max(size // 8, 12)
    gains = np.empty(m)
    for sign in (1.0, -1.0):
        worst = 0.0
        for i in range(m):  # a variable outside the block is at 0
            gains[i] = sign * (level - g[i]) if y[i] == sign and C[i] > 0 and not inside[i] else 0.0
            worst = max(worst, gains[i])
        least, count = worst, 0
        for share in (0.7, 0.5, 0.3, 0.15, 0.0):
            least, count = share * worst, 0
            for i in range(m):
                count += gains[i] > least
            if count >= wanted:
                break
        due = count - 1
        for i in range(m):
            if gains[i] > least:
                due += wanted
                if due >= count:
                    due -= count
                    inside[i], members[size] = True, i
                    size += 1
    return size


@nested
def _take_in(
    kernel: Any, rows: Indices, columns: Array, K: Array, members: Indices, old: int, size: int
) -> None:
    """Compute the columns of ``members[old:size]``, and extend the block's matrix by them."""
    new, places = np.empty(size - old, np.intp), np.empty(size - old, np.intp)
    for j in range(old, size):
        new[j - old], places[j - old] = rows[members[j]], j
    is_sparse, dense, compressed, function = kernel
    job = _FILL, rows, new, np.empty(0), new[:0], places, columns, 0, rows.size * (size > old)
    if is_sparse:
        _sparse_tiles(*compressed, *function, *job)
    else:
        _dense_tiles(*dense, *function, *job)
    for j in range(size):
        for k in range(old if j < old else 0, size):
            K[j, k] = columns[j, members[k]]
        for k in range(size, size + LANES):
            K[j, k] = 0.0
    for k in range(size, size + LANES):
        K[k, k] = 0.0


@nested
def _solve_block(K: Array, R: Array, state: Array, m: int, rough: float, exact: float) -> float:
    """Bring the violation down to ``rough``, or to ``exact`` if finite; return the work."""
    step_cost, wanted = 40 + 0.8 * m, exact < np.inf
    goal = rough if not wanted else exact if exact > _CLOSE / 100 else _CLOSE / 3
    steps, violation = _smo(K, state, m, 1, goal, m + 50, _OVERSTEP)
    work, basis, f = steps * step_cost, np.empty(m, np.intp), 0
    for j in range(m):
        f += state[LOWER, j] < state[BETA, j] < state[UPPER, j]
    if violation > exact and f > _FACTORED:
        steps, violation = _smo(
            K, state, m, 1, exact, int(min(f, _MOST_FREE) ** 3 / 12 / step_cost), _OVERSTEP
        )
        work += steps * step_cost
    if violation <= min(exact, rough):
        return work
    if f > _MOST_FREE:
        return np.inf
    typical, delta, f, last = 0.0, np.empty(m), 0, m
    for j in range(m):
        typical += abs(K[j, j]) / m
    for j in range(m):
        delta[j] = 2 * EPS * math.sqrt(m) * (abs(K[j, j]) + typical)
        free = state[LOWER, j] < state[BETA, j] < state[UPPER, j]
        f, last = f + free, last - (not free)
        basis[f - 1 if free else last] = j
    active_set._enter(K, np.zeros(m), typical, delta, R, basis, 0, f)
    goal = min(exact, rough) / 2
    return work + f**3 / 12 + _descend(K, state, R, basis, f, typical, delta, 1, goal, np.inf)[1]
