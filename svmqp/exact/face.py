"""The linear system of an active set, and an active set with a regular one near a float point.

Each entry (a column or a row) is either *held* at a value, and has a price, or *free*, with price
0. With the columns ``F`` free and the rows ``R`` held, the rest follows from::

    [ P_FF  A_RF' ] [  x_F ]   [ -c_F - P_FN x_N ]
    [ A_RF    0   ] [ -y_R ] = [  b_R - A_RN x_N ]

That is a principal submatrix of ``M = [[P, A'], [A, 0]]``. It is regular just if the rows of
``A_RF`` are independent and ``P`` curves every direction that they leave open.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import fmpq

from svmqp.core.arrays import Array
from svmqp.exact.linear import BlockSystem, independent
from svmqp.exact.numbers import ZERO, Sparse, Vector, combination, dot, rational
from svmqp.exact.program import RationalProgram


@dataclass(frozen=True, eq=False)
class Guess:
    """For each entry, a float ``value``, and the ``firmness`` with which it seems to be held.

    An entry of positive firmness is held at the bound nearest its value, and the others are free.
    Where that is too many of either, the least sure give way. A wrong guess only costs pivots.
    """

    value: Array
    firmness: Array


class Faces:
    """A program as a minimum: its ``cost``, and the matrix ``M`` that all its faces share."""

    def __init__(self, program: RationalProgram) -> None:
        self.program, self.n = program, program.n
        self.cost = [program.sense * value for value in program.c]
        self.M = [{j: program.sense * value for j, value in row.items()} for row in program.P]
        for k, row in enumerate(program.A, start=self.n):
            self.M.append(row)
            for j, value in row.items():
                self.M[j][k] = value

    def near(self, guess: Guess) -> Face:
        """A regular face: the guessed one, less any dependent rows and undetermined columns."""
        order = np.argsort(guess.firmness, kind="stable").tolist()
        F = [k for k in order if k < self.n and guess.firmness[k] <= 0]
        R = [k for k in reversed(order) if k >= self.n and guess.firmness[k] > 0]
        with suppress(ZeroDivisionError):
            if (face := self._face(F, R, guess)).system.is_regular():
                return face
        R = [R[at] for at in independent([self.M[k] for k in R], F)]
        curved = [j for j in F if self.program.P[j]]
        F = [F[at] for at in independent([self.M[j] for j in F], curved + R)]
        return self._face(F, R, guess)

    def _face(self, F: list[int], R: list[int], guess: Guess) -> Face:
        held = sorted(set(range(self.n)).difference(F)) + R
        return Face(self, {k: self._nearest_bound(k, guess.value[k]) for k in held})

    def _nearest_bound(self, k: int, value: float) -> fmpq:
        """An entry with no bound is held at 0, which its price must then justify."""
        bounds = [b for b in (self.program.lower[k], self.program.upper[k]) if b is not None]
        near = rational(np.nan_to_num(value))
        return min(bounds, key=lambda bound: abs(bound - near), default=ZERO)


class Face:
    """The points at which each entry of ``held`` has its value there."""

    def __init__(self, faces: Faces, held: Sparse) -> None:
        self.faces, self.held = faces, held
        self._unknown = [k for k in range(len(faces.M)) if (k in held) == (k >= faces.n)]
        place = {k: at for at, k in enumerate(self._unknown)}
        rows = (faces.M[k] for k in self._unknown)
        self.system = BlockSystem(
            [{place[j]: v for j, v in row.items() if j in place} for row in rows]
        )

    @cached_property
    def minimum(self) -> tuple[Vector, Vector]:
        """The value and price of every entry where the objective is least on this face."""
        return self.solve(self.faces.cost, self.held)

    def solve(self, cost: Vector, held: Sparse) -> tuple[Vector, Vector]:
        """The same for another ``cost`` and other ``held`` values, which are 0 where not given."""
        M, n = self.faces.M, self.faces.n
        u = [held.get(k, ZERO) if k < n else ZERO for k in range(len(M))]
        rhs = [(-cost[k] if k < n else held.get(k, ZERO)) - dot(M[k], u) for k in self._unknown]
        for k, value in zip(self._unknown, self.system.solve(rhs), strict=True):
            u[k] = value
        product = combination(M, u, len(M))
        prices = [g + p for g, p in zip(cost, product, strict=False)] + [-v for v in u[n:]]
        return u[:n] + product[n:], prices

    def changed(self, release: int | None = None, hold: Sparse | None = None) -> Face:
        """The face with one entry set free, one more held, or both."""
        kept = {k: value for k, value in self.held.items() if k != release}
        return Face(self.faces, kept | (hold or {}))
