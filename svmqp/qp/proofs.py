"""Proofs that there is no optimum. Each is the optimum of an auxiliary LP that always has one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Attempt, Proof, drive
from svmqp.core.options import Options
from svmqp.core.precision import Extended
from svmqp.qp import check
from svmqp.qp.attempts import ProgramAnswer, SolvableForm
from svmqp.qp.correction import Correction
from svmqp.qp.program import Point, Program
from svmqp.qp.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Infeasible(Proof):
    """Farkas multipliers ``y`` (m,) that have passed ``check.proves_infeasible``."""

    y: Array


@dataclass(frozen=True, eq=False)
class Unbounded(Proof):
    """A feasible ``x`` (n,), and a ``ray`` (n,) that has passed ``check.proves_ray``."""

    x: Array
    ray: Array


def disprove(program: Program, deadline: Deadline) -> Infeasible | Unbounded | None:
    """A verified proof that the program has no optimum, if one can be found."""
    x = feasibility(program, deadline)
    if not isinstance(x, Extended):
        return x
    if (ray := improving_ray(program, deadline)) is None:
        return None
    settled = check.is_feasible(program, x, check.SETTLED)
    settled &= check.proves_ray(program, ray, cancelled=check.SETTLED)
    return Unbounded(x.high + 0.0, ray.high, to_rounding=not settled)


def feasibility(program: Program, deadline: Deadline) -> Extended | Infeasible | None:
    """A point that is feasible to rounding, or a proof that there is none, or None.

    The rows are made elastic, and their total violation is minimised. If any is left, the shadow
    prices of that LP are Farkas multipliers. If too little is left to tell, it is magnified.
    """

    def verdict(x: Extended, y: Extended) -> Extended | Infeasible | None:
        if check.proves_infeasible(program, y.high, x.high):
            settled = check.proves_infeasible(program, y, cancelled=check.SETTLED)
            return Infeasible(_normalised(y).high, to_rounding=not settled)
        return x if check.is_feasible(program, x, check.ROUNDING, lenient=True) else None

    def refined_verdict(x: Extended, y: Extended) -> Extended | Infeasible | None:
        if (found := verdict(x, y)) is not None:
            return found
        step = Correction.of(program, x)
        return _elastic(step.lp, deadline, lambda d, y: verdict(step.corrected(d.high), y))

    return _elastic(program, deadline, refined_verdict)


def _elastic(
    program: Program, deadline: Deadline, read: Callable[[Extended, Extended], Any]
) -> Any:
    """What ``read`` finds in the ``x`` and ``y`` at which the rows are violated least."""
    m, n = program.A.shape
    constraints = replace(program, c=np.zeros(n), P=None, offset=0.0, maximize=False)
    for weights in (Scaling.of(constraints).rows, np.ones(m)):
        stretch = sparse.diags_array(1 / weights, shape=(m, m))
        elastic = replace(
            constraints,
            c=np.r_[np.zeros(n), np.ones(2 * m)],
            A=sparse.hstack([program.A, stretch, -stretch], format="csr"),
            lower=np.r_[program.lower, np.zeros(2 * m)],
            upper=np.r_[program.upper, np.full(2 * m, np.inf)],
            columns=None,
        )
        found = AuxiliaryLP(
            elastic, deadline, lambda p: read(p.extended[0][:n], p.extended[1])
        ).search()
        if found is not None or deadline.passed:
            break
    return found


def improving_ray(program: Program, deadline: Deadline) -> Extended | None:
    """A direction that no constraint stops and that improves the objective linearly, if any.

    It exists exactly when the dual is infeasible, whether or not the primal is feasible.
    """
    cone, reach = check.recession_cone(program), Scaling.of(program).columns
    m = program.A.shape[0]
    curvature = sparse.csr_array((0, reach.size)) if program.P is None else program.P
    flat = np.zeros(curvature.shape[0])
    boxed = Program(
        program.c,
        sparse.vstack([program.A, curvature], format="csr"),
        np.r_[cone.row_lower, flat],
        np.r_[cone.row_upper, flat],
        np.maximum(cone.lower, -reach),
        np.minimum(cone.upper, reach),
        maximize=program.maximize,
    )

    def ray(point: Point) -> Extended | None:
        proved = check.proves_ray(program, point.x, point.y[:m])
        return _normalised(point.extended[0]) if proved else None

    return AuxiliaryLP(boxed, deadline, ray).search()


class AuxiliaryLP(SolvableForm):
    """An LP that is solved only until ``read`` finds what it needs in a point."""

    def __init__(self, lp: Program, deadline: Deadline, read: Callable[[Point], Any]) -> None:
        super().__init__(lp, Options("HIGHS", 1e-12, deadline, polish=True))
        self._read, self._found = cache(read), None  # a point is read once

    def attempts(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        for attempt in super().attempts(answers):
            yield attempt
            self._found = self._read(answers[-1].point) if answers else None
            if self._found is not None:
                return

    def search(self) -> Any:
        best = drive(self).answer
        return self._read(best.point) if self._found is None else self._found


def _normalised(v: Extended) -> Extended:
    """``v`` times the power of two that puts its largest entry in [1, 2), which rounds nothing."""
    shift = 1 - np.frexp(np.abs(v.high).max())[1]
    return Extended(np.ldexp(v.high, shift) + 0.0, np.ldexp(v.low, shift))
