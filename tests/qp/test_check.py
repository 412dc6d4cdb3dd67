"""The checker must reject whatever is not optimal, in any units."""

import numpy as np
import pytest

from svmqp import LinearProgram
from svmqp.qp.check import proves_infeasible, proves_ray

inf = np.inf


@pytest.fixture(params=[(1, 1, 1), (1e-8, 1e6, 1e5), (1e7, 1e-9, 1e-12)])
def certify(request):
    """max 3x + y with x + y <= 4 and x <= 7, whose optimum is (4, 0) at prices (3, 0)."""
    row, column, money = request.param
    r, s = np.array([row, 1]), np.array([column, 1])
    A = r[:, None] * np.array([[1, 1], [1, 0]]) * s
    lp = LinearProgram.standard_max(money * s * [3, 1], A, r * [4, 7], ["sum", "cap"], ["x", "y"])
    return lambda x, prices: lp.certify(np.array(x) / s, money * np.array(prices) / r)


def test_the_optimum_passes(certify):
    assert certify([4, 0], [3, 0]).ok


@pytest.mark.parametrize(
    ("x", "prices", "condition", "where"),
    [
        ([4.0001, 0], [3, 0], "primal_infeasibility", "sum"),
        ([4, 0], [3.0001, -0.0001], "dual_infeasibility", "cap"),
        ([0, 4], [1, 0], "dual_infeasibility", "x"),  # no gap, but a reduced cost of the wrong sign
        ([3.9999, 0], [3, 0], "complementarity", "sum"),
        ([3.9999, 0.0001], [3, 0], "complementarity", "y"),
    ],
)
def test_each_condition_can_fail(certify, x, prices, condition, where):
    c = certify(x, prices)
    assert not c.ok and getattr(c, condition) > 1e-6 and getattr(c.worst, condition) == where
    assert condition.replace("_", " ") in c.shortfall()


def test_stationarity_can_fail():
    c = LinearProgram([1], [[1]], row_lower=2, lower=-inf).certify([2], [1.0001])
    assert c.stationarity > 1e-5 and c.worst.stationarity == "x1"


def test_huge_multipliers_that_cancel_excuse_nothing():
    lp = LinearProgram([1, 2], [[1, 1], [1, 1]], [1, -inf], [inf, 1])
    assert not lp.certify([0.5, 0.5], [1e15 + 1.5, -1e15]).ok


def test_a_large_variable_does_not_hide_a_small_ones_violation():
    lp = LinearProgram([0, 0], [[1, 0], [0, 1]], [1e12, -0.5], [1e12, -0.5])
    assert not lp.certify([1e12, -0.5], [0, 0]).ok


def test_false_proofs_are_rejected():
    clash = LinearProgram([1, 1], [[1, 1], [1, 1]], [2, -inf], [inf, 1], lower=-inf)._program
    assert proves_infeasible(clash, np.array([1.0, -1]))
    for y in ([-1, 1], [1, -1 - 1e-9], [0, 0], [np.nan, 1]):
        assert not proves_infeasible(clash, np.array(y, dtype=float))
    open_ended = LinearProgram.standard_max([1, 0], [[1, -1]], [1])._program
    assert proves_ray(open_ended, np.array([1.0, 1]))
    for d in ([1 + 1e-9, 1], [0, 1], [0, 0], [-1, -1]):
        assert not proves_ray(open_ended, np.array(d, dtype=float))


def test_nearly_parallel_rows_give_no_false_proof():
    A = np.array([[1, -1], [1, -1 + 1e-13]])
    assert LinearProgram([0, 0], A, [1, 2], [1, 2]).solve().x["x2"] == pytest.approx(1e13, rel=1e-2)
    far = LinearProgram([1, 0], A, [0, -inf], [inf, 1], maximize=True).solve()
    assert far.objective == pytest.approx(1e13, rel=1e-2)
