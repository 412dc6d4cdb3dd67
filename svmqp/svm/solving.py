"""An SVM as a box QP for the driver, with its cvxpy statements as the solvers' input."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from svmqp.boxqp.check import BoxAnswer, Candidate
from svmqp.boxqp.form import BoxForm, in_decimals
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array
from svmqp.core.driver import Outcome, drive
from svmqp.core.options import Options
from svmqp.frontend.internals import solve_with
from svmqp.frontend.statement import by_label
from svmqp.qp import backends
from svmqp.svm.data import Data, SVMData
from svmqp.svm.failure import not_separable
from svmqp.svm.statements import Scaled, checked_size

_QUICK_ENTRIES = 10**6  # of a matrix that cvxpy takes in within a second


def form_of(data: SVMData, options: Options, primal: bool = False, **choices: Any) -> BoxForm:
    """The form in which cvxpy's solvers get the primal or the dual; ``BoxForm`` has the choices."""
    return BoxForm(data, options, partial(_through_cvxpy, primal), **choices)


def solve(
    data: SVMData, options: Options, primal: bool = False, decimal: bool = False, **choices: Any
) -> Outcome[BoxAnswer]:
    """The driver's outcome, unless that is a proof, which is raised as ``NotSeparableError``.

    With ``decimal``, fractions are tried before an answer that assumes the samples' binary values.
    """
    form = form_of(data, options, primal, **choices)
    outcome = in_decimals(form, drive(form)) if decimal else drive(form)
    if outcome.proof is not None:
        assert isinstance(data, Data)  # only a hard margin can lack an optimum
        raise not_separable(data, outcome.proof)
    return outcome


def _through_cvxpy(primal: bool, space: Space, solver: str, options: Options) -> Candidate:
    large = checked_size(space, primal) > _QUICK_ENTRIES
    return space.apart(_solved, primal, solver, options, deadline=options.deadline, large=large)


def _solved(space: Space, primal: bool, solver: str, options: Options) -> Candidate:
    """What the solver returns for the centred problem in its own unit of length, mapped back."""
    data, scaled = space.problem, Scaled.conditioned(space)
    assert isinstance(data, SVMData)
    problem, price, height = data.problem(scaled, primal), scaled.price, scaled.height
    solve_with(problem, partial(backends.solve, solver=solver, options=options))
    value = {name: np.array(v.value, dtype=float) for name, v in problem.var_dict.items()}
    dual = {name: np.array(c.dual_value, dtype=float) for name, c in by_label(problem).items()}

    def joined(found: dict[str, Array], name: str, unit: float) -> Array | None:
        parts = [found[key] for key in (name, f"{name}_star") if key in found]
        return unit * np.concatenate(parts) if parts else None

    alpha = joined(dual, "margin", price) if primal else joined(value, "alpha", price)
    assert alpha is not None
    bias = value.get("b") if primal else dual.get("balance")
    offset = None if bias is None else height * float(bias) + scaled.baseline
    plane = None
    if space.explicit:
        w = value["w"] * height / scaled.length if primal else space.Phi.T @ data.beta(alpha)
        plane = space.plane(w)
    return Candidate(
        alpha, plane, offset, joined(value, "xi", height), joined(dual, "slack", price)
    )
