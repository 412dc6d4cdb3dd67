"""The dense interior-point method, and the choice of a QP's first solver."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import lsq_linear

import svmqp
from svmqp.core.deadline import Deadline
from svmqp.frontend.model import Model
from svmqp.qp import interior
from svmqp.qp.attempts import SolvableForm


def matrix(rng, shape, style):
    if style == "kernel":  # with entries down to 1e-28
        return np.exp(-((8 * (rng.random((shape[0], 1)) - rng.random(shape[1]))) ** 2))
    return rng.normal(size=shape) * (10 ** rng.uniform(-2, 2, shape[1]) if style == "units" else 1)


def models(A, rng):
    (m, n), x, slack = A.shape, cp.Variable(A.shape[1]), cp.Variable(A.shape[0], nonneg=True)
    b = A @ (rng.normal(size=n) / abs(A).max(axis=0)) + rng.normal(size=m)
    error, size = cp.sum_squares(A @ x - b), cp.sum_squares(x)
    yield cp.Problem(cp.Minimize(error + size))
    yield cp.Problem(cp.Maximize(-error), [x >= 0, cp.sum(x) == 1])
    yield cp.Problem(cp.Minimize(error), [x >= -0.01, x <= 0.05, x[0] == 0.02, A[0] @ x <= np.inf])
    yield cp.Problem(cp.Minimize(size + x[0]), [A[:9] @ x == A[:9] @ rng.random(n), x >= 0])
    margins = cp.multiply(np.sign(b), A @ x + cp.Variable())
    yield cp.Problem(cp.Minimize(size + cp.sum(slack)), [margins >= 1 - slack])


@pytest.mark.parametrize("style", ["plain", "units", "kernel"])
@pytest.mark.parametrize("shape", [(15, 60), (60, 15), (30, 30)])
def test_its_own_point_has_the_value_and_the_prices_of_an_optimum(shape, style):
    rng = np.random.default_rng(0)
    for problem in models(matrix(rng, shape, style), rng):
        program = Model.of(problem).program
        point = interior.DenseMethod(program, Deadline()).solve()
        x, gradient = point.x, program.gradient(point.x)
        value = x @ (program.c + gradient) / 2 + program.offset
        assert value == pytest.approx(problem.solve("CLARABEL"), rel=1e-6, abs=1e-6)
        residual = gradient - program.A.T @ point.y - point.z
        assert abs(residual).max() <= 1e-6 * program.column_terms(x, point.y).max()


@pytest.mark.parametrize("shape", [(150, 500), (500, 150)])
def test_large_least_squares_needs_no_sparse_factor(monkeypatch, shape):
    monkeypatch.setattr(SolvableForm, "polish", None)
    rng, x = np.random.default_rng(0), cp.Variable(shape[1])
    A, b = rng.normal(size=shape), 10 * rng.normal(size=shape[0])
    s = svmqp.solve(cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b)), [x >= 0, x <= 0.05]))
    assert s.certificate.ok and list(s.attempts["solver"]) == ["interior point"]
    assert s.objective == pytest.approx(2 * lsq_linear(A, b, (0, 0.05), "bvls").cost, rel=1e-9)


def test_a_dense_problem_with_no_optimum_still_gets_its_proof(monkeypatch):
    monkeypatch.setattr(interior, "_LEAST_WORK", 0)
    A, x, t = np.random.default_rng(0).random((8, 20)), cp.Variable(20), cp.Variable()
    infeasible = cp.Problem(cp.Minimize(cp.sum_squares(x)), [A @ x <= -1, x >= 0])
    unbounded = cp.Problem(cp.Minimize(cp.sum_squares(x) - t), [A @ x <= t])
    for problem, error in (infeasible, svmqp.InfeasibleError), (unbounded, svmqp.UnboundedError):
        assert interior.suits(Model.of(problem).program)
        with pytest.raises(error):
            svmqp.solve(problem)


def test_osqp_has_a_short_trial_on_a_large_qp_whose_inequalities_are_bounds():
    rng, x = np.random.default_rng(0), cp.Variable(1200)
    cost = cp.sum_squares(x) + rng.normal(size=1200) @ x
    problem = cp.Problem(cp.Minimize(cost), [x[::2] + x[1::2] == 1, x >= 0])
    s = svmqp.solve(problem)
    assert s.certificate.ok and list(s.attempts["solver"]) == ["OSQP"]
    assert s.objective == pytest.approx(problem.solve("CLARABEL"), rel=1e-6)


def test_clarabel_takes_over_if_the_rows_are_too_ill_conditioned_for_that_trial():
    """With no second differences, ``x`` is a straight line."""
    rng, x, t = np.random.default_rng(0), cp.Variable(800), np.linspace(0, 1, 800)
    y = 2 + t + rng.normal(size=800)
    s = svmqp.solve(
        cp.Problem(cp.Minimize(cp.sum_squares(x) - 2 * y @ x), [cp.diff(x, 2) == 0, x >= 0])
    )
    assert s.certificate.ok and list(s.attempts["solver"]) == ["OSQP", "CLARABEL"]
    assert s.value(x) == pytest.approx(np.polyval(np.polyfit(t, y, 1), t))
