"""The primal active-set method in rational arithmetic; on an LP it is the simplex method.

It starts at the minimum of a guessed face, which is usually the answer. Otherwise it walks:
towards the face's minimum until a bound stops it, which is then held; and from a face's minimum
along the edge of an entry whose price has the wrong sign. While any entry is out of bounds, the
objective is the sum of the violations instead. Every face that it visits is regular.

It always ends. An entry within bounds stays there, so the objective changes finitely often. Each
move lowers the objective, so no face's minimum is met again after one. And while the point stands
still, Bland's rule (the least index, both to hold and to release) lets no face recur.
"""

from __future__ import annotations

from flint import fmpq

from svmqp.core.deadline import Deadline
from svmqp.core.progress import tick
from svmqp.exact.face import Face, Faces, Guess
from svmqp.exact.numbers import ONE, ZERO, Vector, combination
from svmqp.exact.program import ExactOutcome, Farkas, Optimum, RationalProgram, Ray

_PATIENCE = 20  # pivots without a move, after which Bland's slow but sure rule takes over


def pivot(program: RationalProgram, guess: Guess, deadline: Deadline) -> ExactOutcome:
    """The optimum, or a proof of none, not yet checked; TimeLimitError if time runs out."""
    deadline.check()
    walk = _Walk(program, Faces(program).near(guess))
    while (outcome := walk.step()) is None:
        deadline.check()
        tick()
    return outcome


class _Walk:
    """A point, as the ``values`` of all entries, and the ``face`` on which it lies."""

    def __init__(self, program: RationalProgram, face: Face) -> None:
        self.program, self.face = program, face
        self.values = face.minimum[0]
        self.stalled = 0

    def step(self) -> ExactOutcome | None:
        """Make one pivot, or say how the walk has ended."""
        n = self.program.n
        sides = list(map(self._side, range(len(self.values))))
        if infeasible := any(sides):
            slope = combination(self.program.A, sides[n:], n)
            direction, prices = self.face.solve([slope[j] + sides[j] for j in range(n)], {})
        else:
            target, prices = self.face.minimum
            direction = [to - at for to, at in zip(target, self.values, strict=True)]
        if any(direction) and self._advance(direction, limit=None if infeasible else ONE):
            return None
        if (k := self._mispriced(prices)) is not None:
            return self._release(k, -ONE if prices[k] > 0 else ONE)
        if infeasible:
            return Farkas(_normalised([p - s for p, s in zip(prices, sides, strict=True)][n:]))
        prices = [self.program.sense * price for price in prices]
        return Optimum(self.values[:n], prices[n:], prices[:n])

    def _side(self, k: int) -> fmpq:
        """+1 if the entry is above its bounds, -1 if below, and 0 if within."""
        low, value, high = self.program.lower[k], self.values[k], self.program.upper[k]
        return fmpq((high is not None and value > high) - (low is not None and value < low))

    def _mispriced(self, prices: Vector) -> int | None:
        """A held entry that has room to move in the direction that its price favours."""
        lower, upper = self.program.lower, self.program.upper
        wrong = [
            k
            for k, value in self.face.held.items()
            if prices[k] and value != (lower if prices[k] > 0 else upper)[k]
        ]
        if self.stalled > _PATIENCE:
            return min(wrong, default=None)
        return max(wrong, key=lambda k: abs(prices[k]), default=None)

    def _release(self, k: int, sign: fmpq) -> Ray | None:
        """Set entry ``k`` free. If its edge is flat, follow that to the next bound at once."""
        n = self.program.n
        edge, price_change = self.face.solve([ZERO] * n, {k: sign})
        if price_change[k]:  # the curvature along the edge
            self.face = self.face.changed(release=k)
        elif not self._advance(edge, release=k):
            return Ray(self.values[:n], _normalised(edge[:n]))
        return None

    def _advance(
        self, direction: Vector, limit: fmpq | None = None, release: int | None = None
    ) -> bool:
        """Move up to ``limit``, and say whether a bound came first; that bound is then held."""
        stops = [
            ((bound - self.values[k]) / rate, k, bound)
            for k, rate in enumerate(direction)
            if rate and (bound := self._bound_ahead(k, rate)) is not None
        ]
        length, stop = limit, min(stops, default=None)
        if blocked := stop is not None and (limit is None or stop[0] < limit):
            assert stop is not None
            length, k, bound = stop
            self.face = self.face.changed(release, {k: bound})
        if length:
            self.values = [v + length * r for v, r in zip(self.values, direction, strict=True)]
        self.stalled = 0 if length else self.stalled + 1
        return blocked

    def _bound_ahead(self, k: int, rate: fmpq) -> fmpq | None:
        """The first bound that the entry meets: for one out of bounds, the one that it breaks."""
        side = self._side(k)
        if side * rate > 0:
            return None
        return (self.program.upper if (side or rate) > 0 else self.program.lower)[k]


def _normalised(v: Vector) -> Vector:
    largest = max(map(abs, v))
    return [value / largest for value in v]
