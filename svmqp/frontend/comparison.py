"""Comparing a Program with the cvxpy problem that it was translated from.

A certificate speaks of the Program. It carries over to the user's problem only if the two have the
same objective and constraints, so both are evaluated at the same points.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NoReturn

import cvxpy as cp
import numpy as np

from svmqp.core.arrays import EPS, Array, Mask
from svmqp.errors import InputError
from svmqp.frontend import trees
from svmqp.frontend.parts import Block
from svmqp.qp.program import Program

_SCALES = (1.0, 1e15)  # of random points: one shows constants, the other what large ones would hide
_ROUNDINGS = 1_000  # allowed for, besides those of the longest sum


class Original:
    """The user's problem, as cvxpy evaluates it. ``rows`` has the block of each constraint."""

    def __init__(self, problem: cp.Problem, columns: list[Block], rows: list[Block]) -> None:
        self._columns = [block for block in columns if block.source is not None]
        self._rows = list(dict.fromkeys(rows))
        constraints = [block.source for block in self._rows]
        self._tape = trees.Tape(
            [constraint.expr for constraint in constraints] + [problem.objective.expr],
            [block.source for block in self._columns],
        )
        self._rounding = EPS * (_ROUNDINGS + self._tape.longest)
        sizes = [block.size for block in self._rows]
        self._own = np.array([i for b in self._rows for i in range(b.start, b.span.stop)], np.intp)
        self._equal, self._above = (
            np.repeat([isinstance(c, types) for c in constraints] + [False], [*sizes, 1])
            for types in ((cp.Zero, cp.constraints.Equality), cp.NonNeg)
        )
        # Atoms are simplified by the signs of variables, so the two agree only where those hold.
        self._lower, self._upper = np.full((2, columns[-1].span.stop), [[-np.inf], [np.inf]])
        for block in self._columns:
            self._lower[block.span] = 0.0 if block.source.is_nonneg() else -np.inf
            self._upper[block.span] = 0.0 if block.source.is_nonpos() else np.inf

    def random_points(self) -> Iterator[Array]:
        """Seeded points, whose entries have the signs that their variables require."""
        rng = np.random.default_rng(0)
        for scale in _SCALES:
            x = scale * rng.normal(size=self._lower.size)
            yield np.where(self.signed(x) == x, x, -x)

    def signed(self, x: Array) -> Array:
        """``x``, with 0 for each entry of a sign that its variable excludes."""
        return np.clip(x, self._lower, self._upper)

    @np.errstate(all="ignore")
    def require_agreement(self, program: Program, x: Array, auxiliary: Mask) -> None:
        """Raise unless ``program`` has cvxpy's values at ``x``, and its ``auxiliary`` rows hold."""
        activity, terms = program.A @ x, abs(program.A) @ np.abs(x)
        violation = np.maximum(program.row_lower - activity, activity - program.row_upper)
        for i in np.flatnonzero(auxiliary & (violation > self._rounding * terms)):
            _disagree(f"the atom behind {program.row_name(i)}", violation[i], 0.0)
        objective = x @ (program.gradient(x) + program.c) / 2 + program.offset
        ours = np.r_[violation[self._own], objective]

        point = [x[b.span].reshape(b.shape, order="F") for b in self._columns]
        theirs = np.concatenate(self._tape.values(point))
        theirs = np.select([self._equal, self._above], [np.abs(theirs), -theirs], theirs)
        terms = np.r_[terms[self._own], np.abs(objective)]
        if (apart := self._apart(ours, theirs, terms)).any():  # terms may have cancelled in ours
            apart = self._apart(ours, theirs, terms + np.concatenate(self._tape.terms(point)))
        if apart.any():
            k = int(np.argmax(apart))
            is_row = k < self._own.size
            where = (
                f"the constraint {program.row_name(self._own[k])}" if is_row else "the objective"
            )
            _disagree(where, ours[k], theirs[k])

    def _apart(self, ours: Array, theirs: Array, terms: Array) -> Mask:
        """Equal infinities, and whatever overflows, give NaN and so do not count."""
        return np.abs(ours - theirs) > self._rounding * terms + np.finfo(float).tiny


def _disagree(where: str, ours: float, theirs: float) -> NoReturn:
    raise InputError(
        f"svmqp's reading of {where} disagrees with cvxpy's: at one point they give {ours:.17g} "
        f"and {theirs:.17g}. So nothing can be certified. Write that expression in another way, "
        "and please report it."
    )
