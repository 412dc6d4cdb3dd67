"""Proofs that there is no optimum. Each is the optimum of an auxiliary LP that always has one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Attempt, Proof, drive
from svmqp.core.options import Options
from svmqp.qp import check
from svmqp.qp.attempts import ProgramAnswer, SolvableForm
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
    found = feasibility(program, deadline)
    if not isinstance(found, np.ndarray):
        return found
    ray = improving_ray(program, deadline)
    return None if ray is None else Unbounded(found, ray)


def feasibility(program: Program, deadline: Deadline) -> Array | Infeasible | None:
    """A feasible point, or a proof that there is none, or None if rounding hides which.

    The rows are made elastic, and their total violation is minimised. If any is left, the shadow
    prices of that LP are Farkas multipliers.
    """
    m, n = program.A.shape
    constraints = replace(program, c=np.zeros(n), P=None, offset=0.0, maximize=False)

    def verdict(point: Point) -> Array | Infeasible | None:
        if check.proves_infeasible(program, point.y):
            return Infeasible(_normalised(point.y))
        x = point.x[:n]
        return x if check.is_feasible(program, x, check.PROOF_TOLERANCE) else None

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
        if (found := _AuxiliaryLP(elastic, deadline, verdict).search()) is not None:
            return found
        if deadline.passed:
            break
    return None


def improving_ray(program: Program, deadline: Deadline) -> Array | None:
    """A direction that no constraint stops and that improves the objective linearly, if any.

    It exists exactly when the dual is infeasible, whether or not the primal is feasible.
    """
    cone, reach = check.recession_cone(program), Scaling.of(program).columns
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

    def ray(point: Point) -> Array | None:
        return _normalised(point.x) if check.proves_ray(program, point.x) else None

    return _AuxiliaryLP(boxed, deadline, ray).search()


class _AuxiliaryLP(SolvableForm):
    """An LP that is solved only until ``read`` finds what it needs in a point."""

    def __init__(self, lp: Program, deadline: Deadline, read: Callable[[Point], Any]) -> None:
        super().__init__(lp, Options("HIGHS", check.PROOF_TOLERANCE, deadline, polish=True))
        self._read, self._found = read, None

    def attempts(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        for attempt in super().attempts(answers):
            yield attempt
            self._found = self._read(answers[-1].point) if answers else None
            if self._found is not None:
                return

    def search(self) -> Any:
        best = drive(self).answer
        return self._read(best.point) if self._found is None else self._found


def _normalised(v: Array) -> Array:
    """``v`` times the power of two that puts its largest entry in [1, 2), which rounds nothing."""
    return np.ldexp(v, 1 - np.frexp(np.abs(v).max())[1]) + 0.0
