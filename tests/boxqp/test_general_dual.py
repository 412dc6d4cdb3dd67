"""The box QP of machines that are not classifiers: solved, polished and checked, against cvxpy."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from svmqp.boxqp.check import Candidate, certify
from svmqp.boxqp.exact import solving as exact
from svmqp.boxqp.exact.problem import RationalBoxQP
from svmqp.boxqp.form import BoxForm
from svmqp.boxqp.polish import polish
from svmqp.boxqp.problem import BoxQP
from svmqp.boxqp.space import Space
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Stop, drive
from svmqp.core.options import Options
from svmqp.kernels import Gaussian, Linear


def regression(X, rng):
    target = np.round(np.sin(X[:, 0]) + 0.2 * rng.normal(size=len(X)), 2)
    y = np.repeat([1.0, -1.0], len(X))
    return np.vstack([X, X]), y, y * np.tile(target, 2) - 0.125, np.full(y.size, 3.0), 0.0


def tiny_regression(X, rng):
    """A margin of 1 would hide every error here."""
    X, y, required, weight, total = regression(X, rng)
    return X, y, required * 2.0**-40, weight * 2.0**-40, total


def one_class(X, rng):
    return X + 3, np.ones(len(X)), np.zeros(len(X)), np.ones(len(X)), 0.23 * len(X)


def anything(X, rng):
    y, required = rng.choice([-1.0, 1.0], len(X)), np.round(rng.normal(size=len(X)), 2)
    return X, y, required, rng.choice([0, 0.5, 4], len(X)), rng.choice([None, -2.5])


@pytest.fixture(params=[regression, tiny_regression, one_class, anything])
def machine(request, kernel, seed):
    """A box QP, and its optimum by Clarabel."""
    rng = np.random.default_rng(seed)
    X, y, required, weight, total = request.param(np.round(rng.normal(size=(40, 3)), 2), rng)
    fields = {"X": X, "y": y, "required": required, "weight": weight, "total": total}
    problem = BoxQP(kernel=kernel, C=1.0, index=pd.RangeIndex(y.size), **fields)
    a, unit = cp.Variable(y.size), weight.max()
    constraints = [a >= 0, a <= weight / unit] + ([] if total is None else [y @ a == total / unit])
    gain = required / unit @ a - cp.quad_form(a, cp.psd_wrap(kernel(X, X) * np.outer(y, y))) / 2
    optimum = unit**2 * cp.Problem(cp.Maximize(gain), constraints).solve("CLARABEL")
    return problem, pytest.approx(optimum, rel=1e-6, abs=0)


pytestmark = [
    pytest.mark.parametrize("seed", range(3)),
    pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.5)], ids=repr),
]


def solved(problem):
    outcome = drive(BoxForm(problem, Options("native", 1e-9, Deadline(), True), statement=None))
    assert outcome.stop is Stop.CERTIFIED and len(outcome.log) == 1
    return outcome.answer


def test_the_engine_is_certified_at_the_optimum(machine):
    problem, optimum = machine
    certificate = solved(problem).certificate
    assert certificate.primal_objective == optimum and certificate.dual_objective == optimum


def test_the_polish_alone_reaches_the_optimum(machine):
    problem, optimum = machine
    problem = problem.subset(np.flatnonzero(problem.upper))
    nothing = np.zeros(problem.n)
    found = polish(Space(problem), nothing, nothing, Deadline(), 5000)
    certificate = certify(problem, found, 1e-9).certificate
    assert certificate.ok and certificate.primal_objective == optimum


def test_the_optimum_of_a_neighbouring_problem_is_rejected(machine):
    problem, _ = machine
    noise = np.random.default_rng(0).normal(size=problem.n) * problem.weight.max()
    noise *= 10 if problem.total else 0.1
    other = solved(replace(problem, required=problem.required + noise))
    assert not certify(problem, Candidate(other.alpha), 1e-9).certificate.ok


def test_fractions_agree(machine, kernel):
    problem, optimum = machine
    if kernel == Linear():
        found = exact.solve(RationalBoxQP(problem), solved(problem).alpha, Deadline())
        assert found.certificate.ok and float(found.certificate.primal_objective) == optimum
    else:
        with pytest.raises(ValueError, match="irrational"):
            RationalBoxQP(problem)
