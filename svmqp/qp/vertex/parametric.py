"""LPs that differ from one program only in their bounds and costs, solved from a nearby basis.

HiGHS does the pivoting, but only its final basis is taken. The values are recomputed from that,
and ``pivots.examine`` gives the verdict; where HiGHS stopped within its tolerances but short of the
answer, a few more pivots are made here.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import highspy
import numpy as np

from svmqp.core.arrays import Array
from svmqp.core.deadline import Deadline
from svmqp.errors import SolverError
from svmqp.qp import simplex
from svmqp.qp.program import ActiveSet, Point, Program
from svmqp.qp.scaling import Scaling
from svmqp.qp.vertex.basis import FINEST, RESOLUTION, Basis, ConstraintMatrix, Unverified
from svmqp.qp.vertex.pivots import Instance, Pivot, Verdict, Vertex, examine

_FINISHING_PIVOTS = 200
_DUAL_OR_PRIMAL, _DEVEX = 0, 1  # HiGHS's codes
_Status = highspy.HighsBasisStatus
_STATUSES = np.array([_Status.kLower, _Status.kUpper, _Status.kZero, _Status.kBasic], dtype=object)


def finished(program: Program, basis: ActiveSet | None, deadline: Deadline) -> Point:
    """The optimal vertex, from ``basis``, by pivots that see further than HiGHS's tolerances."""
    parametric, n = ParametricLP(program, FINEST, deadline), program.c.size
    try:
        with np.errstate(all="ignore"):
            found = parametric.solve(parametric.instance, *parametric.start(basis))
    except Unverified as error:
        raise SolverError(str(error)) from None
    if not isinstance(found, Vertex):
        raise SolverError("further pivots find no optimum")
    v, d = found.v * parametric.units, found.d * parametric.price_units
    held = v.copy()
    held[found.basis.basic] = np.nan
    return Point(v[:n], d[n:], d[:n], ActiveSet(held[n:], held[:n]))


class ParametricLP:
    """A program, scaled and stated as the minimum ``instance``, and the means to solve others.

    Entry ``k`` of ``v`` is ``units[k] * v[k]`` in the program's own units, and a cost or
    multiplier ``d[k]`` is ``price_units[k] * d[k]``. These are powers of two, up to sign.
    """

    def __init__(
        self, program: Program, resolution: float = RESOLUTION, deadline: Deadline | None = None
    ) -> None:
        scaling = Scaling.of(program)
        lp = scaling.apply(program)
        self._lp = lp = replace(lp, c=lp.sense * lp.c, maximize=False)
        self.deadline = deadline or Deadline()
        self._held: Basis | None = None
        self.system = ConstraintMatrix(lp.A, resolution)
        self.units = np.r_[scaling.columns, 1 / scaling.rows]
        self.price_units = program.sense / (scaling.objective * self.units)
        self.instance = self._loaded = Instance(
            np.r_[lp.c, np.zeros(self.system.m)],
            np.r_[lp.lower, lp.row_lower],
            np.r_[lp.upper, lp.row_upper],
        )

    def start(self, basis: ActiveSet | None) -> tuple[Basis, Array]:
        """A basis of the program as arguments for ``solve``; if None, the basis of all rows."""
        if basis is None:
            rows = self.system.n + np.arange(self.system.m)
            return Basis(self.system, rows), np.zeros(self.units.size)
        held = np.r_[basis.columns, basis.rows] / self.units
        return Basis(self.system, np.flatnonzero(np.isnan(held))), np.nan_to_num(held)

    def solve(self, instance: Instance, basis: Basis, near: Array) -> Verdict:
        """The instance's optimal vertex, or the proof that it has none. Raises ``Unverified``."""
        vertex, suspicion = self._run_highs(instance, basis, near)
        found = examine(vertex, suspicion)
        for _ in range(_FINISHING_PIVOTS):
            if not isinstance(found, Pivot):
                return found
            if self.deadline.passed:
                break
            basis = vertex.basis.exchanged(found.leaving, found.entering)
            found = examine(vertex := Vertex(instance, basis, found.near))
        raise Unverified("the pivots do not settle")

    @cached_property
    def _highs(self) -> highspy.Highs:
        return simplex.load(
            self._lp,
            simplex_strategy=_DUAL_OR_PRIMAL,
            # Steepest-edge weights cost m solves for each new basis, and few pivots follow.
            simplex_dual_edge_weight_strategy=_DEVEX,
            simplex_scale_strategy=0,  # it is scaled already
            simplex_iteration_limit=1000 + 20 * self.units.size,
            **simplex.STRICT,
        )

    def _run_highs(
        self, instance: Instance, basis: Basis, near: Array
    ) -> tuple[Vertex, Array | float]:
        """Where HiGHS stops, and the entries on which it blames the lack of an optimum."""
        highs, n = self._highs, self.system.n
        self._load(instance)
        if basis is not self._held:  # otherwise it goes on with the factors that it has
            highs.setBasis(_highs_basis(instance, basis, near))
        highs.setOptionValue("time_limit", highs.getRunTime() + self.deadline.remaining)
        simplex.run_interruptibly(highs)
        self._held, solution = None, highs.getSolution()
        if not (solution.value_valid and highs.getInfoValue("basis_validity")[1]):
            return Vertex(instance, basis, near), 1.0
        basic = highs.getBasicVariables()[1]
        basic = np.sort(np.where(basic < 0, n - 1 - basic, basic))
        self._held = basis if np.array_equal(basic, basis.basic) else Basis(self.system, basic)
        if (
            instance.has_boxes
        ):  # only then can the side on which a non-basic entry rests be in doubt
            near = np.array(solution.col_value + solution.row_value)
        return Vertex(instance, self._held, near), self._blame()

    def _blame(self) -> Array | float:
        highs, stop = self._highs, highspy.HighsModelStatus
        if highs.getModelStatus() == stop.kInfeasible and highs.getDualRayExist()[1]:
            return self.system.extended_MT.plain @ highs.getDualRay()[2]
        if highs.getModelStatus() == stop.kUnbounded and highs.getPrimalRayExist()[1]:
            ray = highs.getPrimalRay()[2]
            return np.r_[ray, self._lp.A @ ray]
        return 1.0

    def _load(self, instance: Instance) -> None:
        highs, n, old = self._highs, self.system.n, self._loaded
        changed = np.flatnonzero((instance.lower != old.lower) | (instance.upper != old.upper))
        columns, rows = changed[changed < n], changed[changed >= n]
        highs.changeColsBounds(
            columns.size, columns, instance.lower[columns], instance.upper[columns]
        )
        highs.changeRowsBounds(rows.size, rows - n, instance.lower[rows], instance.upper[rows])
        if instance.cost is not old.cost:  # HiGHS has no costs on rows, so they pass to the columns
            cost = instance.cost + self.system.extended_MT.plain @ instance.cost[n:]
            highs.changeColsCost(n, np.arange(n), cost[:n])
        self._loaded = instance


def _highs_basis(instance: Instance, basis: Basis, near: Array) -> Any:
    held, n = instance.nearest_bounds(near), basis.system.n
    kind = np.where(held == instance.lower, 0, np.where(held == instance.upper, 1, 2))
    kind[basis.basic] = 3
    start, statuses = highspy.HighsBasis(), _STATUSES[kind].tolist()
    start.col_status, start.row_status = statuses[:n], statuses[n:]
    start.alien = False  # it is known to be regular, which saves HiGHS a factorisation
    return start
