"""Which programs are factored in a second process."""

import cvxpy as cp
import numpy as np
from scipy import sparse

import svmqp
from svmqp.frontend.model import Model


def smoothing(A):
    x = cp.Variable(A.shape[1])
    return cp.Problem(cp.Minimize(cp.sum_squares(x)), [A @ x >= 1])


def test_a_band_in_any_order_is_solved_in_place(monkeypatch):
    band = sparse.diags_array([1.0, 1.0], offsets=[0, 1], shape=(1999, 2000)).tocsc()
    problem = smoothing(band[:, np.random.default_rng(0).permutation(2000)])
    assert Model.of(problem).program.has_large_kkt_matrix
    monkeypatch.setattr("svmqp.core.worker._Worker.ask", None)
    s = svmqp.solve(problem)
    assert s.certificate.ok and s.objective == 500  # every entry is 1/2


def test_a_matrix_that_fills_in_is_not():
    A = sparse.random_array((1000, 1000), density=0.005, rng=np.random.default_rng(0))
    assert Model.of(smoothing(A + sparse.eye_array(1000))).program.has_slow_factors
