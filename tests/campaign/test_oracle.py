"""The oracle against HiGHS and known answers, and the judge against answers that are wrong."""

from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

from tests.campaign import oracle
from tests.campaign.cases import RIGHT, WRONG, Program, verdict
from tests.campaign.families import case_of


@pytest.mark.parametrize("family", ["lp_plain", "lp_degenerate", "qp_plain"])
def test_the_oracle_agrees_with_highs(family):
    seen = set()
    for seed in range(50):
        case = case_of(family, seed)
        x = cp.Variable(case.c.size, bounds=[case.lower, case.upper])
        low, high = np.isfinite(case.row_lower), np.isfinite(case.row_upper)
        G, h = np.r_[case.A[low], -case.A[high]], np.r_[case.row_lower[low], -case.row_upper[high]]
        cost = case.c @ x
        truth = case.truth()
        if case.F is not None:
            if truth.status == oracle.UNBOUNDED:  # HiGHS regularises a QP, and so bounds it
                continue
            cost += cp.sum_squares(case.F @ x - case.g) / 2
        problem = cp.Problem(cp.Minimize(cost), [G @ x >= h])
        problem.solve("HIGHS", presolve="off")
        assert problem.status == truth.status, seed
        if truth.status == oracle.OPTIMAL:
            assert problem.value == pytest.approx(float(truth.objective), rel=1e-5, abs=1e-5)
        seen.add(truth.status)
    assert oracle.OPTIMAL in seen and (family != "lp_plain" or len(seen) == 3)


def test_the_oracle_solves_textbook_machines():
    five = oracle.svm([[1], [2], [4], [5], [6]], [1, 1, -1, -1, 1], 100, True, 2, 1, 1)
    assert five.x == [0, Fraction(5, 2), 0, Fraction(22, 3), Fraction(29, 6)]
    xor = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, -1, -1], np.inf, True
    assert oracle.svm(*xor).status == oracle.INFEASIBLE
    assert oracle.svm(*xor, 2, 1, 1).objective == Fraction(1, 4)
    assert oracle.svm([[0.1], [0.3]], [-1, 1], np.inf, True).objective == 50


def test_the_judge_sees_a_wrong_answer(monkeypatch):
    one = np.ones(1)
    case = Program(one, np.ones((1, 1)), 2 * one, 3 * one, 0 * one, 9 * one)
    assert verdict(case) == RIGHT
    assert case.excuses(None, [2 - 4e-16]) and not case.excuses(None, [2 - 1e-14])
    for other in (replace(case, c=one + 1e-8), replace(case, upper=one)):
        monkeypatch.setattr(case, "solve", other.solve)
        assert verdict(case) == WRONG
