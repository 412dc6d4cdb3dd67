"""The finish for many free variables: an active-set method whose steps are conjugate gradients.

Each round frees every variable whose gradient points inwards, and minimises over the free ones with
no regard for their bounds. It then fixes all that have crossed one and minimises again, until none
crosses. Thousands of variables may thus change at once. A proximal term that fades with the
violation keeps the early steps short. Nothing ensures that the rounds converge: if they stop
gaining, the Newton phase is left to finish.

The unknown ``x`` has one entry a sample. In a regression that is the sum of the sample's two
variables, of which one is then 0, so that they do not make the matrix singular.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from svmqp.boxqp.engine.iterate import Iterate, Violations
from svmqp.boxqp.engine.monitor import Monitor
from svmqp.boxqp.engine.problem import with_sum
from svmqp.boxqp.engine.triangle import SAMPLE_BYTES, Triangle
from svmqp.core.arrays import Array, Indices, Mask

_FEWEST = 3500  # free variables; a factor of fewer is cheaper
_REDUCTION = 0.1  # of the violation, in a round
_ROUGH = 0.01  # the residual, beside the last overshoot of a bound, that shows which cross next
_DAMPING = 0.01  # the ridge, beside one that would keep each step within a variable's size
_LEAST_RIDGE = 1e-6  # it covers the rounding to single precision,
_SINGLE = 1e-7  # which limits how far one block can lower the violation
_TRIAL = 15  # steps; if a first run takes as many, the Newton phase is cheaper where it fits
_MOST_STEPS = 100  # of conjugate gradients in a run,
_MOST_RUNS = 30  # and runs in a round
_NEAR = 0.35  # of the violation: the slack within which a sample enters the triangle
_PATIENCE = 8  # rounds that lower neither the violation nor the objective much


class ConjugatePhase:
    """Each ``advance`` solves a block in single precision, and the next refines that.

    ``newton`` is the most free variables that a block of the Newton phase can hold.
    """

    def __init__(self, point: Iterate, memory: float, newton: int, monitor: Monitor) -> None:
        self._point, self._memory = point, memory
        self._interrupted = partial(monitor.should_stop, point)
        self._triangle: Triangle | None = None
        self._fewest, self._newton = min(_FEWEST, newton), newton
        self._most, self._usable = int(memory / SAMPLE_BYTES), True

    def suits(self, violations: Violations) -> bool:
        """Whether this method should take the next block."""
        if not self._usable or self._triangle is not None:
            return self._usable
        return self._fewest < int(np.count_nonzero(violations.free)) <= 0.7 * self._most

    def give_up(self) -> None:
        """Free the memory for another method."""
        self._usable, self._triangle = False, None

    def advance(self, violations: Violations, goal: float) -> float:
        """Bring one block's violation down towards ``goal``, and return the objective's change."""
        point, triangle, new = self._point, self._triangle, self._newcomers(violations)
        f = int(np.count_nonzero(violations.free))
        trial = triangle is None and f <= self._newton
        if triangle is None:
            capacity = min(point.problem.X.shape[0], 3 * new.size, self._most)
            triangle = self._triangle = Triangle(point, capacity, self._memory)
        elif new.size and triangle.samples.size == triangle.capacity:
            self.give_up()
            return 0.0
        new = new[: triangle.capacity - triangle.samples.size]
        if trial:  # on the free samples alone, so that a refusal wastes little
            block, new = self._block(triangle, new[:f], violations), new[f:]
            if block is None or block.ill_conditioned():  # wait until the Newton phase has no room
                self._fewest, self._triangle = self._newton, None
                return 0.0
        if (block := self._block(triangle, new, violations)) is None:
            return 0.0
        if not block.solve(max(goal / 4, _SINGLE * violations.violation)):
            self.give_up()
        return block.write()

    def _block(
        self, triangle: Triangle, new: Indices, violations: Violations
    ) -> _SampleBlock | None:
        """The triangle's block once it has these samples too, or None if the time runs out."""
        triangle.extend(new, self._interrupted)
        if self._interrupted():
            return None
        return _SampleBlock(self._point, triangle, violations.levels, self._interrupted)

    def _newcomers(self, violations: Violations) -> Indices:
        """The free samples in random order, which suits the inverse; then those likeliest to join.

        A product reads a row only as far as the diagonal, so late samples cost little while fixed.
        """
        point, n = self._point, self._point.problem.X.shape[0]
        near = violations.slack < max(_NEAR * violations.violation, 0.01 * point.scale)
        rank = np.zeros(n, int)
        for k, chosen in enumerate((near, violations.slack < 0, violations.free), 1):
            rank[point.active[chosen] % n] = k
        if self._triangle is not None:
            rank[self._triangle.samples] = 0
        new = np.random.default_rng(0).permutation(np.flatnonzero(rank))
        return new[np.argsort(-rank[new], kind="stable")]


@dataclass(frozen=True)
class _Intervals:
    """Each sample's interval, which is a point if it is fixed, and the side that it lies on."""

    low: Array
    high: Array
    side: Indices

    @property
    def free(self) -> Mask:
        return self.low < self.high

    def fixing(self, chosen: Mask, x: Array) -> _Intervals:
        """The face with these samples fixed at ``x``."""
        return _Intervals(np.where(chosen, x, self.low), np.where(chosen, x, self.high), self.side)

    def one_sided(self) -> _Intervals:
        """The face with no interval across 0."""
        low = np.where(self.free & (self.side == 0), 0, self.low)
        return _Intervals(low, np.where(self.free & (self.side == 1), 0, self.high), self.side)


class _SampleBlock:
    """The active samples of a triangle. ``(sides, m)`` arrays have each one's one or two variables.

    The equalities are restated as a fixed ``sum x`` and, for nu, a fixed mass ``sum |x|``, with
    ``levels`` as their multipliers. A nu-regression may leave mass spare, for samples whose two
    variables cancel. Its tube is then *closed*: the second level is 0, and so is the kink at 0.
    """

    def __init__(
        self, point: Iterate, triangle: Triangle, levels: Array, interrupted: Callable[[], bool]
    ) -> None:
        problem, n = point.problem, point.problem.X.shape[0]
        self._point, self._triangle, self._interrupted = point, triangle, interrupted
        rows = triangle.samples + np.arange(0, point.beta.size, n)[:, None]
        # A resting variable's gradient is out of date, so it is held still.
        awake = np.isin(rows, point.active, kind="table")
        held = ~awake.any(axis=0) | (~awake & (point.beta[rows] != 0)).any(axis=0)
        self._places = np.flatnonzero(~held)
        rows, awake = rows[:, self._places], awake[:, self._places]
        self._rows, self._awake, self._diagonal = rows, awake, triangle.diagonal[self._places]
        self._lower = np.where(awake, problem.lower[rows], 0)
        self._upper = np.where(awake, problem.upper[rows], 0)
        self._count, self._sign = problem.equalities.count, 1 - 2 * problem.equalities.group[rows]
        self._beta, self._first = point.beta[rows], point.gradient[rows] - levels.mean()
        self._start = self._x = self._beta.sum(axis=0)
        self._gradient, self._levels = self._first, np.array([0, levels[0] - levels.mean()])
        self._change = 0.0  # of the objective
        self._tube = problem.doubled and self._count == 2
        self._overlap = float((np.abs(self._beta).sum(axis=0) - np.abs(self._start)).sum())
        self._closed = self._tube and (self._overlap > 0 or self._levels[1] > 0)
        self._levels[1] *= not self._closed
        # With no kink at 0, a sample passes from one of its variables to the other unhindered.
        self._seamless = problem.doubled and np.array_equal(*problem.linear[rows])

    def ill_conditioned(self) -> bool:
        """Whether conjugate gradients converge slowly on the first face."""
        face, error = self._widest_face()
        if not (face.free.any() and 0 < error < math.inf):
            return False
        ridge = max(_DAMPING * self._relative(error, face), _LEAST_RIDGE)
        start = np.clip(self._x, face.low, face.high)
        return self._minimise(face, start, _REDUCTION * error, ridge, _TRIAL)[1] == _TRIAL

    def _relative(self, error: float, face: _Intervals) -> float:
        """A violation, beside the term that a free sample adds to its own gradient."""
        return error / (float(np.abs(self._x * self._diagonal)[face.free].mean()) + error)

    def solve(self, goal: float) -> bool:
        """Run rounds until the violation is at most ``goal``. False if they fail to reach it."""
        best, ridge, damping, change, idle = math.inf, math.inf, _DAMPING, 0.0, 0
        while idle < _PATIENCE and not self._interrupted():
            face, error = self._widest_face()
            if error <= goal:
                self._x = np.clip(self._x, face.low, face.high)
                return True
            if not (face.free.any() and math.isfinite(error)):
                return False
            idle = 0 if error < 0.8 * best or self._change < 1.01 * change else idle + 1
            best, change = min(best, error), self._change
            wanted = damping * self._relative(best, face)
            if wanted < ridge / 8:  # each new ridge costs an inverse
                ridge = max(wanted, _LEAST_RIDGE)
            reduction = _REDUCTION if ridge > _LEAST_RIDGE else _REDUCTION**2
            state = self._closed, self._levels.copy()
            x = self._round(face, max(reduction * best, goal / 2), ridge)
            if x is None or not self._accept(x):
                (self._closed, self._levels), damping, ridge = state, 10 * damping, 10 * ridge
        return self._interrupted()

    def _accept(self, x: Array) -> bool:
        """Go to ``x``, unless that loses more than the inexact minima can explain."""
        rise = self._triangle.dot(self._places, x - self._start)
        step = np.clip(x, self._lower, self._upper) - self._beta
        change = float((step * self._reduced(self._first + rise / 2)).sum())
        if accepted := change <= (1 - 1e-6) * self._change:
            self._x, self._gradient, self._change = x, self._first + rise, change
        return accepted

    def _reduced(self, gradient: Array) -> Array:
        return gradient - self._levels[0] - self._sign * self._levels[1]

    def write(self) -> float:
        """Move the point to ``x``, and return the objective's change by the block's gradient."""
        if self._x is self._start:
            return 0.0
        lower, upper, before = self._lower, self._upper, self._beta
        beta = np.clip(self._x, lower, upper)
        if self._closed:  # the spare mass goes to as few samples as will hold it
            room = np.minimum(upper[0] - beta[0], beta[1] - lower[1])
            spare = self._spare(self._x) / 2
            beta += self._sign * np.clip(spare - (np.cumsum(room) - room), 0, room)
        for sign in (1, -1)[: self._count]:
            own = self._sign == sign
            beta[own] = with_sum(beta[own], lower[own], upper[own], before[own].sum())
        awake, step = self._awake, beta - before
        move, net = (self._rows[awake], beta[awake], step[awake]), step.sum(axis=0)
        # The entries' roundings are independent, and after a short step their sum is negligible.
        error = _SINGLE * math.sqrt(net**2 @ self._diagonal * self._diagonal.max())
        if error <= self._point.target:
            rise = self._triangle.dot(self._places, net)
            self._point.move_by(*move, np.broadcast_to(rise, step.shape)[awake])
        else:
            self._point.move(*move)
        return self._change

    def _spare(self, x: Array) -> float:
        """The mass that ``x`` leaves unused."""
        return self._overlap + float((np.abs(self._start) - np.abs(x)).sum())

    def _widest_face(self) -> tuple[_Intervals, float]:
        """The face of a projected step down the gradient, and that step's size as a gradient."""
        if self._tube and self._levels[1] > 0:
            self._closed, self._levels[1] = True, 0.0
        trial = self._x - self._reduced(self._gradient) / self._diagonal
        x = np.clip(trial, self._lower, self._upper).sum(axis=0)
        inside = (self._lower < trial) & (trial < self._upper)
        side = inside.argmax(axis=0)
        low, high = (bound[side, np.arange(x.size)] for bound in (self._lower, self._upper))
        if self._seamless and (self._closed or not self._tube):
            low, high = self._lower.sum(axis=0), self._upper.sum(axis=0)
        error = float(np.abs((x - self._x) * self._diagonal).max())
        return _Intervals(low, high, side).fixing(~inside.any(axis=0), x), error

    def _round(self, face: _Intervals, tol: float, ridge: float) -> Array | None:
        """The minimum on the first of ever smaller faces where it is feasible."""
        x, aim, widest = self._x, tol, face
        for _ in range(_MOST_RUNS):
            # A face that collapses shows that the steps were too long.
            if self._interrupted() or 3 * face.free.sum() < widest.free.sum():
                break
            beyond = self._minimise(face, np.clip(x, face.low, face.high), aim, ridge)[0]
            x = np.clip(beyond, face.low, face.high)
            far = np.abs((beyond - x) * self._diagonal).max()
            if self._closed and self._spare(x) < 0:  # the mass has run out, so the tube opens
                self._closed, x, face = False, self._x, widest.one_sided()
            elif far <= 3 * tol and aim == tol:
                return x
            else:
                face, aim = face.fixing(x != beyond, x), max(tol, _ROUGH * far)
        return None

    def _minimise(
        self, face: _Intervals, x: Array, tol: float, ridge: float, most: int = _MOST_STEPS
    ) -> tuple[Array, int]:
        """From ``x``, minimise over the face's span by at most ``most`` conjugate gradients.

        Returns the point and the number of steps.
        """
        free = np.flatnonzero(face.free)
        places, own = self._places[free], (face.side[free], free)
        inverse, damping = self._triangle.inverse(places, ridge), ridge * self._diagonal[free]
        E = np.array([np.ones(free.size), self._sign[own]])[: self._count - self._closed]
        # The cheapest moves that change each equality's sum by 1, and no other's.
        U = np.array([inverse(e) for e in E]).reshape(E.shape)
        U = np.linalg.pinv(U @ E.T) @ U
        x[free] += np.array([(self._start - x).sum(), self._spare(x)])[: len(E)] @ U
        step, rise = x - self._x, np.zeros(x.size)
        moved = np.flatnonzero((step != 0) | face.free)
        rise[moved] = self._triangle.dot(self._places[moved], step[moved])
        r = -self._gradient[own] - rise[free] - damping * step[free]
        d, p, before, self._levels[:] = np.zeros(free.size), np.zeros(free.size), 1.0, 0.0
        for count in range(most + 1):
            shift = U @ r  # without this part of the residual, each direction keeps the equalities
            r -= shift @ E
            self._levels[: len(E)] -= shift
            if not np.abs(r).max() > tol or count == most or self._interrupted():
                break
            z = inverse(r)
            energy = r @ z
            p, before = z + energy / before * p, energy
            q = self._triangle.dot(places, p) + damping * p
            length = energy / (p @ q)
            d, r = d + length * p, r - length * q
        x[free] += d
        return x, count
