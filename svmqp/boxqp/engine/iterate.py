"""A feasible point with its gradient ``K beta + linear``, which every method moves in turn.

The point is optimal when some ``level``, the negative of the bias, lies below the gradient of every
variable that can rise, and above that of every variable that can fall. Each group of the
equalities has a level of its own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from svmqp.boxqp.engine.gram import Gram
from svmqp.boxqp.engine.jit import INDICES, INT, OUT_VECTOR, VECTOR, compiled
from svmqp.boxqp.engine.problem import SignedQP
from svmqp.core.arrays import Array, Indices, Mask
from svmqp.kernels import Gaussian

SHRINK_FROM = 1500  # among fewer active variables, setting some aside saves nothing
FINEST = 1e-14  # the least violation that is worth asking for
_REACH = 1e13  # the beta k(x, x) at which rounding hides the margin


@dataclass(frozen=True)
class Violations:
    """How far the active variables are from optimal.

    ``rise`` is the gradient less its level where a variable can rise, and ``fall`` the negative of
    that where it can fall, both infinite elsewhere: the lower, the more there is to gain.
    ``violation`` is the most by which the gradient of one that can fall exceeds that of one in its
    group that can rise; with no bias, 0 counts among both.
    """

    rise: Array
    fall: Array
    violation: float
    levels: Array

    @property
    def slack(self) -> Array:
        """How far each gradient is on the right side of its level; negative for a violator."""
        return np.minimum(self.rise, self.fall)

    @property
    def free(self) -> Mask:
        return np.maximum(self.rise, self.fall) < np.inf


class Iterate:
    """The gradient is kept current on ``active`` only; ``work`` counts nanoseconds, roughly.

    ``typical`` is the size of ``k(x, x)`` and ``scale`` that of a margin, as ``violations`` last
    found it. A violation of ``accuracy`` times that meets ``tol``. A variable beyond ``reach`` is
    taken to be on a ray.
    """

    def __init__(self, problem: SignedQP, gram: Gram, beta: Array, tol: float) -> None:
        self.problem, self.gram, self.work = problem, gram, 0.0
        sample = np.arange(0, beta.size, beta.size // 32 + 1)
        K = np.empty((sample.size, sample.size))
        gram.fill(sample, sample, K, np.arange(sample.size))
        self.typical = float(np.abs(K.diagonal()).mean()) or 1.0
        self.scale, self.accuracy = problem.unit or self.typical, max(tol / 10, FINEST)
        self.reach = math.inf if problem.bounded else _REACH * self.scale / self.typical
        self.beta, self.gradient = np.zeros(beta.size), problem.linear.copy()
        self.active = np.arange(beta.size)
        self._resting: list[
            tuple[Indices, Array, Array]
        ] = []  # with beta and gradient as they were
        self.move(self.active, beta, beta)

    @property
    def target(self) -> float:
        return self.accuracy * self.scale

    @property
    def unbounded(self) -> bool:
        return self.reach < math.inf and bool(np.abs(self.beta).max() > self.reach)

    @property
    def shrunk(self) -> bool:
        return bool(self._resting)

    def move(self, rows: Indices, beta: Array, step: Array) -> None:
        """Give these active variables new values.

        ``step`` is their change, summed apart from them: it keeps the digits that are lost when a
        small change is added to a large value, so that the gradient can be made to vanish.
        """
        self.beta[rows] = beta
        moved = np.flatnonzero(step)
        if moved.size:
            self._follow(rows[moved], step[moved])

    def move_by(self, rows: Indices, beta: Array, step: Array, rise: Array) -> None:
        """``move``, where these variables' own gradients are known to change by ``rise``."""
        self.beta[rows] = beta
        self.gradient[rows] += rise
        others, moved = np.setdiff1d(self.active, rows, assume_unique=True), np.flatnonzero(step)
        self.gradient[others] += self.gram.dot(others, rows[moved], step[moved])
        self.work += self.gram.cost * others.size * moved.size

    def violations(self) -> Violations:
        problem, (rise, fall) = self.problem, np.empty((2, self.active.size))
        count, group = problem.equalities.count, problem.equalities.group
        levels, box = np.zeros(max(count, 1)), (problem.lower, problem.upper)
        violation = _violations(
            self.active, self.beta, self.gradient, *box, group, count, rise, fall, levels
        )
        self.work += 3e4 + 20 * self.active.size
        self.scale = problem.margin(levels, self.typical)
        return Violations(rise, fall, violation, levels)

    def room(self, rows: Indices) -> Array:
        """How far these variables are from their nearer bounds."""
        beta = self.beta[rows]
        return np.minimum(beta - self.problem.lower[rows], self.problem.upper[rows] - beta)

    def snap_to_bounds(self) -> bool:
        """Put on its bound each variable that is off it by no more than the tolerance explains."""
        problem, room = self.problem, self.room(np.arange(self.beta.size))
        largest = np.abs(self.beta[room > 0]).max(initial=0)
        near = (room > 0) & (room <= self.target * min(1 / self.typical, largest / self.scale))
        if not near.any():
            return False
        nearer = np.where(self.beta - problem.lower == room, problem.lower, problem.upper)
        beta = problem.feasible(np.where(near, nearer, self.beta))
        self.restore(np.full(2, math.nan))
        self.move(self.active, beta, beta - self.beta)
        return True

    def shrink(self, violations: Violations, slack: float) -> bool:
        """Set aside the bound variables with this much slack, if there are enough to matter."""
        if self.active.size < SHRINK_FROM:
            return False
        keep = (violations.slack < slack) | violations.free
        if np.count_nonzero(keep) > 0.8 * keep.size:
            return False
        self._resting.append((self.active[~keep], self.beta.copy(), self.gradient.copy()))
        self.active = self.active[keep]
        return True

    def restore(self, levels: Array) -> bool:
        """Wake the resting variables that may now violate. False if there are none."""
        resting, self._resting, count = self._resting, [], self.active.size
        for rows, beta, gradient in resting:
            moved = np.flatnonzero(self.beta != beta)
            step = (self.beta - beta)[moved]
            if len(resting) == 1 and isinstance(self.problem.kernel, Gaussian):
                # As |phi(x)| = 1, no gradient has changed by more than w has (Cauchy-Schwarz).
                distance = math.sqrt(abs((step * (self.gradient - gradient)[moved]).sum()))
                side = np.where(beta[rows] == self.problem.lower[rows], 1, -1)
                level = self.problem.equalities.spread(levels, rows)
                safe = side * (gradient[rows] - level) > 1.01 * distance + 1e-6 * self.scale
                if np.count_nonzero(safe) > rows.size / 2:
                    self._resting, rows = [(rows[safe], beta, gradient)], rows[~safe]
            self.gradient[rows] += self.gram.dot(rows, moved, step)
            self.work += self.gram.cost * rows.size * moved.size
            self.active = np.sort(np.append(self.active, rows))
        return self.active.size > count

    def relative_gap(self) -> float:
        """The duality gap over the objective, taking the resting variables to be optimal."""
        problem, beta, active = self.problem, self.beta, self.active
        levels = self.violations().levels
        reduced = self.gradient[active] - problem.equalities.spread(levels, active)
        room = np.where(reduced > 0, problem.lower[active], problem.upper[active])
        room = np.abs(room - beta[active])
        gap = float(np.where(np.isfinite(room), room, np.abs(beta).max()) @ np.abs(reduced))
        return gap / (gap + self.objective_size()) if gap else 0.0

    def objective_size(self) -> float:
        """The size of the objective, to within the resting variables' stale gradients."""
        return abs(float(self.beta @ (self.gradient + self.problem.linear))) / 2

    def _follow(self, columns: Indices, step: Array) -> None:
        self.gradient[self.active] += self.gram.dot(self.active, columns, step)
        self.work += self.gram.cost * self.active.size * columns.size


class LinearIterate(Iterate):
    """For the linear kernel, the gradient is ``X w + linear``, and ``w`` follows the steps.

    At a large ``C`` the sum ``w = X'beta`` cancels, and the rounding of ``beta`` alone would spoil
    the margins. This ``w`` belongs to the unrounded ``beta``.
    """

    def __init__(self, problem: SignedQP, gram: Gram, beta: Array, tol: float) -> None:
        self.w = np.zeros(problem.X.shape[1])
        super().__init__(problem, gram, beta, tol)

    def shrink(self, violations: Violations, slack: float) -> bool:
        return False

    def refresh(self) -> None:
        """Recompute the gradient from ``w``."""
        self.gradient = self.problem.X @ self.w + self.problem.linear
        self.work += self.problem.X.size

    def _follow(self, columns: Indices, step: Array) -> None:
        X = self.problem.X
        if 8 * columns.size < X.shape[0]:
            self.w += step @ X[columns]
        else:
            self.w += np.bincount(columns, step, X.shape[0]) @ X
        self.refresh()


@compiled(INDICES, *[VECTOR] * 4, INDICES, INT, *[OUT_VECTOR] * 3)
def _violations(
    active: Indices, beta: Array, g: Array, lower: Array, upper: Array, group: Indices,
    count: int, rise: Array, fall: Array, levels: Array,
) -> float:  # fmt: skip
    """Fill in ``rise``, ``fall`` and ``levels``, and return the violation."""
    low, high = np.full(2, np.inf), np.full(2, -np.inf)
    for k in range(active.size):
        i = active[k]
        rise[k] = g[i] if beta[i] < upper[i] else np.inf
        fall[k] = -g[i] if beta[i] > lower[i] else np.inf
        at = group[i]
        low[at], high[at] = min(low[at], rise[k]), max(high[at], -fall[k])
    if count == 0:
        return max(high[0], 0.0) - min(low[0], 0.0)
    for at in range(count):
        rises, falls = math.isfinite(low[at]), math.isfinite(high[at])
        levels[at] = ((low[at] if rises else 0) + (high[at] if falls else 0)) / max(
            rises + falls, 1
        )
    for k in range(active.size):
        rise[k] -= levels[group[active[k]]]
        fall[k] += levels[group[active[k]]]
    return max(high[0] - low[0], high[1] - low[1])
