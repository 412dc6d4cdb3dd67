import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

import svmqp
from svmqp.kernels import Gaussian, Polynomial
from svmqp.svm.selection import leave_one_out as module
from svmqp.svm.selection.leave_one_out import leave_one_out
from tests.selection.problems import fresh, overlapping, problem


def one_by_one(given):
    n, scores = len(given["y"]), []
    weight = np.ones(n) if given.get("sample_weight") is None else given["sample_weight"]
    for i in range(n):
        solution = fresh(given, sample_weight=weight * (np.arange(n) != i))
        scores.append(solution.decision_function(given["X"])[i])
    return np.array(scores)


@pytest.mark.parametrize("seed", range(45))
def test_scores_agree_with_fresh_solves(seed, monkeypatch):
    solve = module.solving.solve

    def only_the_first(*arguments, **choices):
        assert "guess" not in choices, "the homotopy alone must get there"
        return solve(*arguments, **choices)

    monkeypatch.setattr(module.solving, "solve", only_the_first)
    given = problem(seed, sizes=(6, 10, 16))
    result = leave_one_out(svmqp.KernelDual(**given))
    assert result.certificate.ok
    assert_allclose(result.scores, one_by_one(given), atol=1e-7)
    assert result.error <= result.bound


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("kernel", [Polynomial(2), Gaussian(gamma=1.0)])
def test_a_hard_margin(kernel, bias):
    X = np.array([(i, j) for i in (-2, -1, 1, 2) for j in (-1, 1, 2)] + [(1, 1)], float)
    given = {"X": X, "y": X.prod(axis=1) > 0, "kernel": kernel, "C": math.inf, "bias": bias}
    assert_allclose(leave_one_out(svmqp.KernelDual(**given)).scores, one_by_one(given), atol=1e-8)


def test_scores_agree_with_scikit_learn_and_only_support_vectors_are_refitted():
    X, y = overlapping(150)
    result = leave_one_out(svmqp.KernelDual(X, y, Gaussian(gamma=0.5), C=3))
    peer = SVC(gamma=0.5, C=3, tol=1e-9)
    theirs = cross_val_predict(peer, X, y, cv=LeaveOneOut(), method="decision_function")
    assert_allclose(result.scores, theirs, atol=1e-4)
    assert result.error == np.mean(np.sign(theirs) != y)
    assert_array_equal(result.refitted, result.solution.support)
    assert result.bound == peer.fit(X, y).support_.size / 150


def test_a_sample_with_no_alpha_can_still_move_the_bias():
    # Both of -1 and 1 are at C = 0.2, so w = 0.4 and b may be -0.6 to 0.6; x = 3 needs b >= -0.2.
    result = leave_one_out(svmqp.SoftMarginPrimal([-1, 1, 3, -10, 10], [0, 1, 1, 0, 1], C=0.2))
    assert result.solution.alpha[2] == 0
    assert result.solution.decision_function([3]) == pytest.approx(1.4)
    assert result.scores[2] == pytest.approx(1.2)
    assert_array_equal(result.refitted, [0, 1, 2])


def test_the_bound_holds_even_when_every_score_is_a_tie():
    result = leave_one_out(svmqp.SoftMarginPrimal(np.ones((5, 1)), [1, 1, 1, 0, 0]))
    assert_array_equal(result.scores, [0, 0, 0, 1, 1])
    assert result.error == result.bound == 1


def test_the_table_and_summary_speak_of_the_callers_rows():
    frame = pd.DataFrame({"x": [0.0, 1, 3, 4, 9, 0.5]}, index=list("abcdef"))
    labels, weight = ["n", "n", "p", "p", "p", "p"], [1, 1, 1, 1, 1, 0]
    result = leave_one_out(svmqp.KernelDual(frame, labels, C=100, sample_weight=weight))
    table = result.table()
    assert_allclose(table["score"], [-2, -1 / 3, 1 / 3, 2, 7, -1.5])
    assert list(table.index[table["refitted"]]) == ["b", "c"]
    assert list(table.index[~table["correct"]]) == ["f"]
    assert list(result.predictions) == ["n", "n", "p", "p", "p", "n"]
    assert repr(result).startswith(
        "Leave-one-out error 0.00% (0 of 5)\nSupport-vector bound 40.00% (2 of 5)\n"
        "2 refits, all certified"
    )


def test_a_refit_that_goes_wrong_is_caught_and_solved_again(monkeypatch):
    X, y = overlapping(16)
    monkeypatch.setattr(module.Homotopy, "advance", lambda *_: False)
    result = leave_one_out(svmqp.SoftMarginPrimal(X, y))
    assert result.certificate.ok
    assert_allclose(result.scores, one_by_one({"X": X, "y": y}), atol=1e-8)


def test_badly_scaled_features():
    X, y = overlapping(16)
    given = {"X": X * [1, 1e5] + 1e3, "y": y, "C": 100}
    assert_allclose(leave_one_out(svmqp.KernelDual(**given)).scores, one_by_one(given), atol=1e-7)


def test_scores_that_cannot_be_certified_give_one_warning():
    model = svmqp.KernelDual(*overlapping(8), Gaussian(gamma=1.0), C=10)
    with pytest.warns(svmqp.UncertifiedWarning, match="scores of samples") as caught:
        result = leave_one_out(model, tol=1e-18)
    assert len(caught) == 1 and "NOT all certified" in repr(result)


def test_refusals():
    with pytest.raises(svmqp.InputError, match="Class 'b' has a single sample"):
        leave_one_out(svmqp.SoftMarginPrimal([0, 1, 2], ["a", "a", "b"]))
    with pytest.raises(svmqp.InputError, match=r"its \.model, not this SVMSolution"):
        leave_one_out(svmqp.examples.xor().solve())
    with pytest.raises(svmqp.NotSeparableError):
        leave_one_out(svmqp.HardMarginPrimal([0, 1, 2, 3], [0, 1, 0, 1]))
