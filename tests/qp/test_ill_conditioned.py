"""Models on which small residuals once passed for a proof, with their exact answers."""

import json

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp import InfeasibleError, LinearProgram
from svmqp.exact import solving
from svmqp.qp import confirmation
from tests.shared import SHARED, needs_shared

inf = np.inf
FILE = SHARED / "cases" / "ill-conditioned.json"
CASES = json.loads(FILE.read_text()) if FILE.exists() else []


@pytest.fixture
def no_fractions(monkeypatch):
    """As if the model were large."""
    monkeypatch.setattr(solving, "SMALL_ENTRIES", 0)
    monkeypatch.setattr(confirmation, "_QUICK_ENTRIES", 0)


def solve(case):
    sides = {"row_lower": -inf, "row_upper": inf, "lower": -inf, "upper": inf}
    bounds = [[side if v is None else v for v in case[name]] for name, side in sides.items()]
    lp = LinearProgram(case["c"], case["A"], *bounds, maximize=case["maximize"])
    if case["P"] is None:
        return lp.solve()
    x = cp.Variable(lp.c.size, bounds=[lp.lower, lp.upper])
    cost = cp.quad_form(x, np.array(case["P"])) / 2 + lp.c @ x
    rows = [lp.A @ x >= lp.row_lower, lp.A @ x <= lp.row_upper]
    return svmqp.solve(cp.Problem(cp.Minimize(cost), rows))


def assert_right(case):
    if case["status"] == "infeasible":
        with pytest.raises(InfeasibleError) as raised:
            solve(case)
        assert raised.value.exact().any() and len(raised.value.conflict) > 1
    else:
        s = solve(case)
        assert s.certificate.ok and not s.certificate.assumptions
        assert s.objective == pytest.approx(case["objective"], rel=1e-9, abs=1e-9)


@needs_shared
@pytest.mark.parametrize("k", range(len(CASES)))
def test_each_case_is_right(k):
    assert_right(CASES[k])


@needs_shared
@pytest.mark.parametrize("k", range(len(CASES)))
def test_without_fractions_each_is_right_or_warns(k, no_fractions):
    try:
        assert_right(CASES[k])
    except svmqp.UncertifiedWarning:
        assert CASES[k]["status"] == "optimal", k
        print("WARNED", k, CASES[k]["P"] is None)
