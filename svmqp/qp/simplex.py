"""HiGHS, and its simplex method, whose basis the polish, ranges and warm starts all need."""

from __future__ import annotations

import math
import signal
import threading
from dataclasses import replace
from typing import Any, cast

import highspy
import numpy as np

from svmqp.core import worker
from svmqp.core.arrays import Array, Indices
from svmqp.core.deadline import Deadline
from svmqp.core.progress import tick
from svmqp.errors import SolverError
from svmqp.qp.program import ActiveSet, Point, Program

# The least tolerances that HiGHS accepts. They are absolute, so they suit a scaled LP.
STRICT: dict[str, Any] = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
}

# Only the clock stops a loop between two pivots. A run may take hundreds of times what is usual.
_LEAST_SECONDS, _SECONDS_A_UNIT = 1.5, 1e-5
_Status = highspy.HighsBasisStatus
# By default HiGHS refuses large coefficients, and reads 1e20 as infinite.
_LITERAL = {
    "large_matrix_value": math.inf,
    "infinite_bound": math.inf,
    "infinite_cost": math.inf,
}


def quickest(program: Program) -> dict[str, Any]:
    """The options for a first run. With few rows, presolve costs more than the pivots it saves.

    On a dense LP its time even grows with the square of the columns. An LP that is solved at once
    either way keeps the defaults, and so does a larger one of which presolve removes much.
    """
    A, (m, n) = program.A, program.A.shape
    lengths, equations = np.diff(A.indptr), program.row_lower == program.row_upper
    removable = (lengths <= 1 + equations).sum() + (program.lower == program.upper).sum()
    is_small = A.nnz <= (8_000 if removable > m / 3 else 20_000)
    if m > 1_500 or A.nnz <= 1_000 or not (is_small or A.nnz > m * n / 4):
        return {}
    options = {"presolve": "off", "simplex_scale_strategy": 4}  # 4: by the largest entries
    # In a short run, exact steepest edges cost more than they save beside Devex's estimates.
    return options | {"simplex_dual_edge_weight_strategy": 1} if A.nnz <= 4_000 else options


def load(program: Program, basis: ActiveSet | None = None, **options: Any) -> highspy.Highs:
    """A silent HiGHS instance that holds the LP, and starts from ``basis`` if there is one."""
    highs, A = highspy.Highs(), program.A
    # HiGHS drops coefficients up to this size. It is lowered only for an LP that needs it, since
    # HiGHS then fails to see that some LPs are infeasible.
    small = 1e-9 if np.abs(A.data).min(initial=1.0) > 1e-9 else 1e-12
    pivots = 100_000 + 100 * sum(A.shape)  # far more than any run that is making progress takes
    usual = {"output_flag": False, "small_matrix_value": small, "simplex_iteration_limit": pivots}
    options = usual | _LITERAL | options
    # `threads` is left alone: highspy fails when it changes within a process.
    for option, value in options.items():
        highs.setOptionValue(option, value)
    highs.addVars(A.shape[1], program.lower, program.upper)
    highs.changeColsCost(A.shape[1], np.arange(A.shape[1]), program.c)
    rows = (A.shape[0], program.row_lower, program.row_upper)
    highs.addRows(*rows, A.nnz, A.indptr[:-1], A.indices, A.data)
    if program.maximize:
        highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    if basis is not None:
        start = highspy.HighsBasis()
        start.row_status = _statuses(basis.rows, program.row_lower, program.row_upper)
        start.col_status = _statuses(basis.columns, program.lower, program.upper)
        highs.setBasis(start)
    return highs


def solve(
    program: Program, deadline: Deadline, basis: ActiveSet | None = None, **options: Any
) -> Point:
    """Where simplex stops, with its basis; ``SolverError`` if it has no point or denies one."""
    large = program.has_large_bases
    return worker.call(_solve, program, deadline, basis, options, deadline=deadline, large=large)


def _solve(
    program: Program, deadline: Deadline, basis: ActiveSet | None, options: dict[str, Any]
) -> Point:
    highs = load(program, basis, time_limit=deadline.remaining, **options)
    point = run(highs, program, deadline)
    if (basic := _basic_entries(highs)) is None:
        return point
    held = _nearest_bounds(np.append(point.x, highs.getSolution().row_value), *program.entry_bounds)
    held[basic] = np.nan
    columns, rows = held[: point.x.size], held[point.x.size :]
    return replace(point, basis=ActiveSet(rows, columns))


def run(highs: highspy.Highs, program: Program, deadline: Deadline) -> Point:
    """Run HiGHS on the program that it holds, and give its point."""
    run_interruptibly(highs)
    solution, status, stop = highs.getSolution(), highs.getModelStatus(), highspy.HighsModelStatus
    x, y, z = map(np.array, (solution.col_value, solution.row_dual, solution.col_dual))
    if status in (stop.kInfeasible, stop.kUnbounded, stop.kUnboundedOrInfeasible):
        raise SolverError(f"its status is {highs.modelStatusToString(status)!r}")
    if not (solution.value_valid and np.isfinite(np.concatenate([x, y, z])).all()):
        deadline.check()
        raise SolverError(f"it gave no point, with status {highs.modelStatusToString(status)!r}")
    if (y.size, x.size) != program.A.shape:
        raise SolverError("it refused part of the data")
    return Point(x, y, z)


def run_interruptibly(highs: highspy.Highs) -> None:
    """``highs.run()``, with progress and Ctrl-C, and an end even if it loops without pivoting.

    HiGHS swallows what a callback raises, so the signal handler's exception is kept until it stops.
    """
    if not highs.getHessianNumNz():
        size = highs.getNumNz() * (highs.getNumRow() + highs.getNumCol())
        limit = highs.getRunTime() + _LEAST_SECONDS + _SECONDS_A_UNIT * size
        highs.setOptionValue("time_limit", min(highs.getOptionValue("time_limit")[1], limit))
    if highs.getNumNz() <= 2_000:
        highs.run()
        return
    handler, raised = signal.getsignal(signal.SIGINT), list[BaseException]()
    handled_here = callable(handler) and threading.current_thread() is threading.main_thread()

    def keep(*arguments: Any) -> None:
        try:
            cast(Any, handler)(*arguments)
        except BaseException as error:
            raised.append(error)

    def after_pivot(event: Any) -> None:
        tick(f"{event.data_out.simplex_iteration_count:,} pivots")
        if raised:
            event.interrupt()

    highs.cbSimplexInterrupt.subscribe(after_pivot)
    try:
        if handled_here:
            signal.signal(signal.SIGINT, keep)
        highs.run()
    finally:
        if handled_here:
            signal.signal(signal.SIGINT, handler)
        highs.cbSimplexInterrupt.clear()
    if raised:
        raise raised[0]


def _basic_entries(highs: highspy.Highs) -> Indices | None:
    """Among the columns and then the rows. The lists of statuses are ten times as slow to read."""
    n = highs.getNumCol()
    if not highs.getBasis().valid:
        return None
    if not highs.getNumNz():  # it has solved without a factor, and cannot make one
        return n + np.arange(highs.getNumRow())
    status, basic = highs.getBasicVariables()
    return np.where(basic < 0, n - 1 - basic, basic) if status == highspy.HighsStatus.kOk else None


def _nearest_bounds(values: Array, lower: Array, upper: Array) -> Array:
    """0 for an entry that has none."""
    held = np.where(values - lower <= upper - values, lower, upper)
    return np.where(np.isinf(held), 0.0, held)


def _statuses(held: Array, lower: Array, upper: Array) -> list[Any]:
    """A held entry goes to its nearest bound, so that a basis survives a change of bounds."""
    kinds = (_Status.kBasic, _Status.kZero, _Status.kLower, _Status.kUpper)
    cases = [np.isnan(held), np.isinf(lower) & np.isinf(upper), held - lower <= upper - held]
    return [kinds[k] for k in np.select(cases, [0, 1, 2], 3)]
