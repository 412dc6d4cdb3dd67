"""The certified optimum of an LP from which its sensitivity is measured."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.core import worker
from svmqp.core.arrays import Array
from svmqp.core.certificate import Certificate
from svmqp.core.deadline import Deadline
from svmqp.errors import InputError
from svmqp.qp.check import ROUNDING
from svmqp.qp.program import Point, Program
from svmqp.qp.sensitivity.ranging import OptimalVertex
from svmqp.qp.vertex.basis import Unverified


@dataclass(frozen=True, eq=False)
class Baseline:
    """``point`` and ``objective`` are optimal to ``tol``; ``activity`` (m,) is ``A x``."""

    program: Program
    point: Point
    activity: Array
    objective: float
    tol: float

    @classmethod
    def of(
        cls, program: Program, point: Point, activity: Array, certificate: Certificate
    ) -> Baseline:
        if not certificate.ok:
            raise InputError(
                "Prices and ranges need a certified optimum, and for this point "
                f"{certificate.shortfall()}. Solve with the defaults, or with a larger tol."
            )
        return cls(program, point, activity, certificate.primal_objective, certificate.tol)

    @cached_property
    def rhs(self) -> Array:
        return nearer_bounds(self.program, self.activity)

    def vertex(self, deadline: Deadline) -> OptimalVertex:
        """A vertex with the certified optimum. It is not kept, since HiGHS cannot be pickled."""
        program, found = self.program, OptimalVertex.of(self.program, self.point.basis, deadline)
        x, y = (found.v * found.parametric.units)[: program.c.size], self.point.y
        rounding = ROUNDING * (program.column_terms(x, y) @ np.abs(x) + abs(program.offset))
        error = abs(program.c @ x + program.offset - self.objective)
        if error > self.tol * max(abs(self.objective), 1.0) + rounding:
            raise Unverified("rounding leads to another vertex than the certified one")
        return found

    def stream(
        self, analysis: Callable[..., Iterator[Any]], *arguments: Any, deadline: Deadline
    ) -> Iterator[Any]:
        """The items of ``analysis(self, *arguments, deadline)``, which can be interrupted."""
        large = self.program.has_large_bases
        return worker.stream(analysis, self, *arguments, deadline, deadline=deadline, large=large)


def nearer_bounds(program: Program, activity: Array) -> Array:
    """Each row's bound that is nearer to its activity; infinite for a free row."""
    lower, upper = program.row_lower, program.row_upper
    return np.where(activity - lower < upper - activity, lower, upper)
