"""The solvers of QPs, under one signature: from a Program to a point, or a ``SolverError``.

A solver's opinion of its point is dropped, since the certificate decides.
"""

from __future__ import annotations

import math
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core import worker
from svmqp.core.arrays import Array
from svmqp.core.options import Options
from svmqp.errors import BrokenSolverError, SolverError, SvmqpError
from svmqp.qp import simplex
from svmqp.qp.program import Point, Program
from svmqp.qp.scaling import without_far_bounds

_OSQP_INFINITY = 1e30
# Entries that a factor adds to the rows' own. Up to this, Clarabel's simple factorisation is up to
# four times as quick as the supernodal one that it would choose.
_SMALL_FILL = 150_000
_QUICK_HIGHS = 300  # variables; its QP solver cannot be interrupted between its many steps


def solve(program: Program, solver: str, options: Options, **settings: Any) -> Point:
    """The point at which ``solver``, one of ``BACKENDS`` with its own ``settings``, stops."""
    large = program.has_slow_factors or (solver == "HIGHS" and program.c.size > _QUICK_HIGHS)
    given = program, solver, options, settings
    return worker.call(_solve, *given, deadline=options.deadline, large=large)


def _solve(program: Program, solver: str, options: Options, settings: dict[str, Any]) -> Point:
    sense = program.sense
    P = sparse.csr_array((program.c.size,) * 2) if program.P is None else sense * program.P
    minimum = replace(without_far_bounds(program), c=sense * program.c, P=P, maximize=False)
    try:
        point = BACKENDS[solver](minimum, options, **settings)
    except SvmqpError:
        raise
    except ImportError as error:
        raise BrokenSolverError(f"it is missing or not installed properly ({error})") from None
    except Exception as error:  # a solver's refusal of the data comes as almost any error
        raise BrokenSolverError(f"it raised {type(error).__name__}: {error}") from None
    if not np.isfinite(np.concatenate([point.x, point.y, point.z])).all():
        raise SolverError("its point is not finite")
    return Point(point.x, sense * point.y, sense * point.z)


def _accuracy(options: Options) -> float:
    return max(min(options.tol, 1e-9) / 10, 1e-12)


def _time_limit(options: Options) -> dict[str, Any]:
    seconds = options.deadline.remaining
    return {"time_limit": max(seconds, 1e-6)} if math.isfinite(seconds) else {}


def _stacked(program: Program) -> tuple[sparse.csr_array, Array, Array]:
    """Rows and bounds together, as ``lower <= C x <= upper``."""
    C = sparse.vstack([program.A, sparse.eye_array(program.c.size)], format="csr")
    return C, np.r_[program.row_lower, program.lower], np.r_[program.row_upper, program.upper]


def _point(program: Program, x: Any, prices: Any) -> Point:
    y, z = np.split(prices, [program.A.shape[0]])
    return Point(np.array(x, dtype=np.float64), y, z)


def _upper_triangle(program: Program) -> sparse.csc_matrix:
    return sparse.csc_matrix(sparse.triu(program.P))


# OSQP replaces the process's handler of Ctrl-C while it runs. Two runs at once would lose it.
_osqp_turn = threading.Lock()


def _new_turn() -> None:
    global _osqp_turn
    _osqp_turn = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_turn)


def _osqp(program: Program, options: Options, steps: int = 2_000, or_fail: bool = False) -> Point:
    """Under "auto" it takes at most ``steps``; ``or_fail`` refuses a point that needs more."""
    import osqp

    C, lower, upper = _stacked(program)
    kept = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    if (
        lower.max() >= _OSQP_INFINITY or upper.min() <= -_OSQP_INFINITY
    ):  # it would print its refusal
        raise SolverError(f"it takes no bound beyond {_OSQP_INFINITY:g}")
    # The polish needs only the active set, and "auto" has a better solver for slow cases.
    eps = 1e-7 if options.polish else _accuracy(options)
    settings: dict[str, Any] = {
        "eps_abs": eps,
        "eps_rel": eps,
        "max_iter": steps if options.solver == "auto" else 50_000,
        "adaptive_rho_interval": 50,  # by count, not by the clock: repeatable
        "polishing": False,
        "verbose": False,
    }
    solver, rows = osqp.OSQP(), (sparse.csc_matrix(C[kept]), lower[kept], upper[kept])
    turn = _osqp_turn
    while not turn.acquire(timeout=0.1):
        options.deadline.check()
    try:
        solver.setup(_upper_triangle(program), program.c, *rows, **settings, **_time_limit(options))
        result = solver.solve(raise_error=False)
    finally:
        turn.release()
    status = result.info.status
    if status == "interrupted":  # pass Ctrl-C on to the handler that it was meant for
        signal.raise_signal(signal.SIGINT)
    usable = "solved", "maximum iterations", "run time limit"
    if not status.startswith(usable[0] if or_fail else usable):
        raise SolverError(f"its status is {status!r}")
    prices = np.zeros(lower.size)
    prices[kept] = -result.y
    return _point(program, result.x, prices)


def _clarabel(program: Program, options: Options) -> Point:
    import clarabel

    C, lower, upper = _stacked(program)
    equal = np.flatnonzero(lower == upper)
    above, below = (np.flatnonzero((lower < upper) & np.isfinite(side)) for side in (upper, lower))
    rows = np.r_[equal, above, below]
    signs = np.r_[np.ones(equal.size + above.size), -np.ones(below.size)]
    A = sparse.csc_matrix(sparse.diags_array(signs, shape=(rows.size,) * 2) @ C[rows])
    b = np.r_[upper[equal], upper[above], -lower[below]]
    cones = [clarabel.ZeroConeT(equal.size), clarabel.NonnegativeConeT(rows.size - equal.size)]

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _accuracy(options)
    settings.time_limit = _time_limit(options).get("time_limit", math.inf)
    settings.max_threads = 0 if worker.is_inside() else 1  # its threads would hang a later fork
    settings.direct_solve_method = "qdldl"
    data = _upper_triangle(program), program.c, A, b, cones, settings
    solver = clarabel.DefaultSolver(*data)
    if solver.get_info().linsolver.nnzL - A.nnz > _SMALL_FILL:
        settings.direct_solve_method, solver = "auto", None  # one factor in memory at a time
        solver = clarabel.DefaultSolver(*data)
    result = solver.solve()
    usable = ("Solved", "AlmostSolved", "MaxIterations", "MaxTime", "InsufficientProgress")
    if (status := str(result.status)) not in usable:
        raise SolverError(f"its status is {status!r}")
    return _point(program, result.x, np.bincount(rows, -signs * result.z, lower.size) + 0.0)


def _highs(program: Program, options: Options) -> Point:
    n, P = program.c.size, sparse.csc_array(sparse.tril(program.P))
    steps = 1_000 + 20 * n  # it can cycle for ever
    highs = simplex.load(program, qp_iteration_limit=steps, **_time_limit(options))
    highs.passHessian(n, P.nnz, 1, P.indptr, P.indices, P.data)  # 1: a lower triangle
    return simplex.run(highs, program, options.deadline)


BACKENDS: dict[str, Callable[..., Point]] = {
    "OSQP": _osqp,
    "CLARABEL": _clarabel,
    "HIGHS": _highs,
}
