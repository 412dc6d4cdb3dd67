"""A two-class SVM as a box QP for the driver, with its cvxpy statements as the solvers' input."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from svmqp.boxqp.check import BoxAnswer, Candidate
from svmqp.boxqp.form import BoxForm, in_decimals
from svmqp.boxqp.space import Space
from svmqp.core.driver import Outcome, drive
from svmqp.core.options import Options
from svmqp.frontend.internals import solve_with
from svmqp.qp import backends
from svmqp.svm.data import Data
from svmqp.svm.failure import not_separable
from svmqp.svm.statements import checked_size, stated

_QUICK_ENTRIES = 10**6  # of a matrix that cvxpy takes in within a second


def form_of(data: Data, options: Options, primal: bool = False, **choices: Any) -> BoxForm:
    """The form in which cvxpy's solvers get the primal or the dual; ``BoxForm`` has the choices."""
    return BoxForm(data, options, partial(_through_cvxpy, primal), **choices)


def solve(
    data: Data, options: Options, primal: bool = False, decimal: bool = False, **choices: Any
) -> Outcome[BoxAnswer]:
    """The driver's outcome, unless that is a proof, which is raised as ``NotSeparableError``.

    With ``decimal``, fractions are tried before an answer that assumes the samples' binary values.
    """
    form = form_of(data, options, primal, **choices)
    outcome = in_decimals(form, drive(form)) if decimal else drive(form)
    if outcome.proof is not None:
        raise not_separable(data, outcome.proof)
    return outcome


def _through_cvxpy(primal: bool, space: Space, solver: str, options: Options) -> Candidate:
    large = checked_size(space, primal) > _QUICK_ENTRIES
    return space.apart(_solved, primal, solver, options, deadline=options.deadline, large=large)


def _solved(space: Space, primal: bool, solver: str, options: Options) -> Candidate:
    """What the solver returns for the centred problem in its own unit of length, mapped back."""
    unit = space.radius
    statement = stated(space, primal, unit)
    solve_with(statement.problem, partial(backends.solve, solver=solver, options=options))
    value = {name: np.array(v.value, dtype=float) for name, v in statement.variables.items()}
    dual = {name: np.array(c.dual_value, dtype=float) for name, c in statement.constraints.items()}
    alpha = (dual["margin"] if primal else value["alpha"]) / unit**2
    offset = float(value.get("b", 0.0) if primal else dual.get("balance", 0.0))
    mu = dual["slack"] / unit**2 if "slack" in dual else None
    plane = None
    if space.explicit:
        plane = space.plane(
            value["w"] / unit if primal else space.Phi.T @ (alpha * space.problem.y)
        )
    return Candidate(alpha, plane, offset, value.get("xi"), mu)
