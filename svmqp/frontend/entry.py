"""Duality for any cvxpy LP or convex QP: ``solve``, ``kkt`` and ``dualize``."""

from __future__ import annotations

import cvxpy as cp

from svmqp.core.deadline import OUT_OF_TIME, Deadline
from svmqp.core.driver import drive, warn_if_short
from svmqp.core.options import Options, as_tolerance
from svmqp.frontend.dual import Dual
from svmqp.frontend.failure import explain
from svmqp.frontend.held import held_point
from svmqp.frontend.model import Model
from svmqp.frontend.solution import Solution
from svmqp.qp.form import ProgramForm, certify_given
from svmqp.qp.solution import fields_of


def solve(
    problem: cp.Problem,
    solver: str = "auto",
    tol: float = 1e-9,
    time_limit: float | None = None,
    polish: bool = True,
) -> Solution:
    """The optimum of a continuous LP or convex QP, with its prices and certificate.

    ``problem`` is only read: its variables get no ``value``, so ask the result. ``solver`` is
    "auto", "HIGHS", "CLARABEL" or "OSQP"; ``tol`` bounds the relative gap and each KKT residual;
    ``time_limit`` is in seconds; ``polish=False`` keeps the solver's own point. Raises
    ``InfeasibleError`` or ``UnboundedError`` with a verified proof. If neither an optimum nor its
    absence can be proved, warns and returns the best point found.
    """
    options, model = Options.of(solver, tol, time_limit, polish), Model.of(problem)
    outcome = drive(ProgramForm(model.program, options))
    if outcome.proof is not None:
        raise explain(model, outcome.proof, options.deadline)
    model.confirm(outcome.answer.point.x)
    outcome.warn()
    return Solution(_model=model, _program=model.program, **fields_of(outcome))


def kkt(problem: cp.Problem, tol: float = 1e-6, time_limit: float | None = None) -> Solution:
    """The report of ``solve``, on the values and dual values that ``problem`` holds now.

    They may come from any solver, or be set by hand. Multipliers that the problem does not hold
    take their most favourable values. Those, and the true optimum that the point is compared with,
    are sought for up to ``time_limit`` seconds. The verdict is ``.certificate.ok``; the default
    ``tol`` suits a solver's unpolished point.
    """
    tol, deadline, model = as_tolerance(tol), Deadline(time_limit), Model.of(problem)
    point, program = held_point(problem, model, deadline), model.program
    model.confirm(point.x)
    certificate = certify_given(program, point, tol, deadline)
    if deadline.passed:
        warn_if_short(certificate, OUT_OF_TIME)
    return Solution(
        _model=model, _program=program, _point=point, certificate=certificate, solver=None
    )


def dualize(problem: cp.Problem) -> Dual:
    """The Lagrangian dual of a continuous LP or convex QP, at its parameters' present values.

    The result's ``problem`` is a ``cvxpy.Problem`` of the same optimal value, whose variables are
    the multipliers of the primal's constraints, and bear their names.
    """
    return Dual(Model.of(problem))
