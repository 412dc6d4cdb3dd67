"""Objectives that are convex only as a whole, or only to within the rounding of their data."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def proved(problem):
    s = svmqp.solve(problem)
    assert s.certificate.ok and not s.certificate.assumptions
    return s


ROUNDINGS = {
    "float32": lambda R: np.cov(R, rowvar=False).astype(np.float32),
    "computed in float32": lambda R: np.cov(R.astype(np.float32), rowvar=False, dtype=np.float32),
    "10 places": lambda R: np.cov(R, rowvar=False).round(10),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("volatility", [1, 0.003])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_rounded_singular_covariance_is_repaired(rounding, volatility, sign):
    R = volatility * np.random.default_rng(0).normal(0, 1, size=(8, 20))
    R += volatility * np.arange(8)[:, None]
    w, S = cp.Variable(20, nonneg=True), ROUNDINGS[rounding](R)
    goal, budget = cp.Minimize if sign > 0 else cp.Maximize, [cp.sum(w) == 1]
    problem = cp.Problem(goal(sign * 3 * cp.quad_form(w, S)), budget)
    s, dual = svmqp.solve(problem), svmqp.dualize(problem)
    expected = proved(minimum(3 * cp.sum_squares((R - R.mean(0)) @ w) / 7, *budget)).objective
    assert s.objective == pytest.approx(sign * expected, rel=1e-5)

    (stated,) = (a for a in s.certificate.assumptions if "repaired" in a)
    scale = np.diag(S).astype(float) ** -0.5
    least = np.linalg.eigvalsh(S * scale * scale[:, None])[0]
    assert float(stated.removesuffix(".").split()[-1]) == pytest.approx(-least, rel=0.1)

    w.value = s.value(w)
    for other in (s, s.exact(), svmqp.kkt(problem), dual.recover(svmqp.solve(dual.problem))):
        assert other.certificate.ok and stated in other.certificate.assumptions
        assert stated in " ".join(str(other).split())


@pytest.mark.parametrize("excess", [3e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-9, 1e-7])
@pytest.mark.parametrize("n", [2, 60])
def test_a_saddle_is_never_certified_without_saying_so(n, excess):
    """The least value is about -excess * 1e18, at a corner, but 0 meets the KKT conditions."""
    Q = np.ones((n, n))
    Q[0, 1] = Q[1, 0] = 1 + excess
    x = cp.Variable(n, bounds=[-1e9, 1e9], value=np.zeros(n))
    assert "convex" in svmqp.kkt(minimum(cp.quad_form(x, Q))).certificate.assumptions[0]


def test_more_than_rounding_is_refused():
    x = cp.Variable(2)
    for Q in ([[1, 1.00001], [1.00001, 1]], [[1e-9, 2e-9], [2e-9, 1e-9]]):
        with pytest.raises(svmqp.InputError, match="not convex"):
            svmqp.solve(minimum(cp.quad_form(x, np.array(Q))))


def test_singular_matrices_that_can_be_proved_semidefinite_need_no_assumption():
    F = np.random.default_rng(0).integers(-3, 4, size=(12, 3))
    D = sparse.eye_array(299, 300, k=1) - sparse.eye_array(299, 300)
    for Q in (F @ F.T, 0.1 * (D.T @ D)):
        x = cp.Variable(Q.shape[0], bounds=[1, 2])
        proved(minimum(cp.quad_form(x, Q) + x[0]))


def test_a_variance_is_convex_as_a_whole():
    w = cp.Variable(4)
    for v in (w, 2 * (w / 2 - 3)):
        problem = minimum(cp.sum_squares(v) - cp.square(cp.sum(v)) / 4, w[0] - w[1] == 2)
        s, dual = proved(problem), svmqp.dualize(problem)
        assert s.objective == pytest.approx(2, rel=1e-12) and s.exact().objective == 2
        assert dual.recover(svmqp.solve(dual.problem)).certificate.ok
        w.value = s.value(w)
        assert svmqp.kkt(problem).certificate.ok
    with pytest.raises(svmqp.InputError, match="not convex"):
        svmqp.solve(minimum(cp.sum_squares(w) - cp.square(cp.sum(w)) / 3.99))


def test_an_svm_as_a_textbook_writes_it():
    X, y = np.array([[-2.0], [-1], [1], [3]]), np.array([-1, -1, 1, 1])
    a, w, b, K = cp.Variable(4, nonneg=True), cp.Variable(1), cp.Variable(), X @ X.T
    gain = cp.sum(a) - 0.5 * cp.multiply(a, y) @ K @ cp.multiply(a, y)
    dual = cp.Problem(cp.Maximize(gain), [y @ a == 0])
    primal = minimum(w @ w / 2, cp.multiply(y, X @ w + b) >= 1)
    assert [proved(p).exact().objective for p in (dual, primal)] == [Fraction(1, 2)] * 2


rng = np.random.default_rng(0)
x, X, T = cp.Variable(3), cp.Variable((3, 3)), cp.Variable((2, 3, 3))
A, B, v = rng.normal(size=(3, 3)), rng.normal(size=(2, 3, 3)), rng.normal(size=3)
PRODUCTS = """
x[0] * x[1]; (x - 1) @ (A @ x + v); x @ A @ (2 * x); cp.multiply(x, X - A); X @ x; x @ X; X.T @ X
T @ x; x @ T; T @ (X + 1); (T - B) @ (T - B); cp.outer(x, x + v); cp.vdot(X, A @ X); cp.sum(x) * X
cp.hstack([x, 1]) @ cp.hstack([2, x]); (x[:2] - 1) @ (x[1:] - 1); (x - v) @ (x - v[::-1])
"""


@pytest.mark.parametrize("source", PRODUCTS.strip().replace("\n", "; ").split("; "))
def test_a_product_has_its_minimum_where_cvxpys_value_is_flat(source):
    e, rng = eval(source), np.random.default_rng(1)
    cost = cp.sum(cp.multiply(rng.normal(size=e.shape), e))
    cost += sum(20 * cp.sum_squares(u - rng.normal(size=u.shape)) for u in e.variables())
    s, values = proved(minimum(cost)), []
    steps = [rng.normal(size=u.shape) for u in e.variables()]
    for t in (-1, 0, 1):
        for u, step in zip(e.variables(), steps, strict=True):
            u.value = s.value(u) + t * step
        values.append(cost.value)
    assert values[1] == pytest.approx(s.objective) and values[0] == pytest.approx(values[2])


def test_a_residual_times_itself_is_not_multiplied_out():
    t, far = cp.Variable(2), 1e7 + 0.1
    s = proved(minimum(0.5 * (t - far) @ (t - far), t[1] - t[0] >= 2))
    assert s.objective == pytest.approx(1, rel=1e-9)


def test_digits_lost_in_multiplying_out_are_not_certified():
    t = cp.Variable()
    assert proved(minimum((t - 17) * (t - 18))).objective == -0.25
    with pytest.raises(svmqp.InputError, match="Multiplying out"):
        svmqp.solve(minimum((t - 1.7e12) * (t - (1.7e12 + 1))))
