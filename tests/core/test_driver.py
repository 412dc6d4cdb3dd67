"""The record of attempts, named solvers that fail, and the time limit of each analysis."""

import sys

import cvxpy as cp
import numpy as np
import pytest
from sklearn import svm

import svmqp
from svmqp import examples
from svmqp.kernels import Gaussian
from svmqp.qp import backends


def qp():
    x = cp.Variable(2, name="x")
    return cp.Problem(cp.Minimize(cp.sum_squares(x - 1)), [cp.sum(x) <= 1])


def broken(*arguments, **options):
    raise RuntimeError("out of order")


def record(solution):
    return list(solution.attempts[["solver", "outcome"]].itertuples(index=False, name=None))


def test_each_attempt_is_recorded_in_order(monkeypatch):
    assert record(svmqp.solve(qp())) == [("CLARABEL", "certified")]
    monkeypatch.setitem(backends.BACKENDS, "CLARABEL", broken)
    s = svmqp.solve(qp())
    assert record(s) == [
        ("CLARABEL", "failed: it raised RuntimeError: out of order"),
        ("proof search", "found nothing"),
        ("CLARABEL", "failed: it raised RuntimeError: out of order"),
        ("OSQP", "certified"),
    ]
    assert (s.attempts["seconds"] > 0).all() and s.objective == 0.5
    assert record(s.exact())[-1] == ("exact", "certified")


def test_an_estimator_keeps_the_attempts_of_each_problem():
    (solution,) = svmqp.SVC().fit(*examples.rings(200)).solutions_
    assert record(solution) == [("native", "certified")]


@pytest.mark.parametrize(("solver", "module"), [("OSQP", "osqp"), ("CLARABEL", "clarabel")])
def test_a_named_solver_that_is_missing_is_reported(solver, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    for solve in (examples.diet().solve, lambda name: svmqp.solve(qp(), name)):
        with pytest.warns(svmqp.UncertifiedWarning, match=f"{solver} failed: it is missing"):
            assert solve(solver).solver == "none"
    with pytest.warns(UserWarning, match=f"{solver} failed: it is missing.*by active set"):
        assert examples.xor().solve(solver).certificate.ok
    with pytest.warns(UserWarning, match=f"{solver} failed: it is missing"):
        svmqp.SVC(solver=solver).fit(*examples.rings())


def test_an_svm_goes_to_a_named_solver_through_cvxpy(monkeypatch):
    monkeypatch.setattr(cp.Problem, "solve", broken)
    with pytest.warns(UserWarning, match="HIGHS failed: cvxpy raised RuntimeError"):
        assert examples.xor().solve("HIGHS").solver == "active set"


NO_TIME = {"time_limit": 1e-9}
X, y = examples.overlapping(60)
MODEL = svmqp.KernelDual(X, y, Gaussian(1))


@pytest.mark.parametrize(
    "analysis",
    [
        lambda: examples.diet().solve().sensitivity(**NO_TIME),
        lambda: examples.pants_and_shirts().solve().rhs_curve("buttons", **NO_TIME),
        lambda: examples.pants_and_shirts().solve().cost_curve("pants", **NO_TIME),
        lambda: svmqp.c_path(MODEL, 0.1, 10, **NO_TIME),
        lambda: svmqp.leave_one_out(MODEL, **NO_TIME),
        lambda: svmqp.audit(svm.SVC().fit(X, y), X, y, **NO_TIME),
        lambda: svmqp.audit(svm.LinearSVC(tol=0.1).fit(X, y), X, y, **NO_TIME),
        lambda: svmqp.perceptron(X, y, **NO_TIME),
    ],
)
def test_an_analysis_out_of_time_warns_and_gives_what_it_has(analysis):
    with pytest.warns(svmqp.UncertifiedWarning, match="time limit"):
        assert repr(analysis())


def test_scores_that_there_was_no_time_for_are_not_passed_off():
    with pytest.warns(svmqp.UncertifiedWarning):
        result = svmqp.leave_one_out(MODEL, **NO_TIME)
    assert np.isnan(result.scores[result.refitted]).all() and not result.certificate.ok


def test_exact_answers_out_of_time_raise():
    with pytest.raises(svmqp.InfeasibleError) as infeasible:
        svmqp.LinearProgram([1], [[1]], row_upper=-1).solve()
    with pytest.raises(svmqp.NotSeparableError) as overlap:
        svmqp.HardMarginPrimal(X, y).solve()
    solved = examples.diet().solve(), examples.xor().solve(), svmqp.solve(qp())
    for result in (*solved, infeasible.value, overlap.value):
        with pytest.raises(TimeoutError, match="time limit") as raised:
            result.exact(**NO_TIME)
        assert isinstance(raised.value, svmqp.SvmqpError)


def test_large_problems_give_the_same_answers_from_the_worker(monkeypatch):
    def answers():
        s = examples.pants_and_shirts().solve()
        with pytest.raises(svmqp.InfeasibleError) as raised:
            s.what_if(lower={"pants": 45})
        lambdas = svmqp.KernelDual(X, y, lambda A, B: (A @ B.T + 1) ** 2).solve("CLARABEL")
        svms = lambdas, svmqp.SoftMarginPrimal(X + 5, y).solve("OSQP")
        return [
            *map(repr, (s, s.sensitivity(), s.rhs_curve("buttons"), s.exact(), raised.value)),
            repr(svmqp.solve(qp())),
            *(one.decision_function(X).round(8).tolist() for one in svms),
        ]

    in_place, started = answers(), []
    for name in ("has_large_bases", "has_slow_factors"):
        monkeypatch.setattr(f"svmqp.qp.program.Program.{name}", True)
    for name in ("svm.solving._QUICK_ENTRIES", "boxqp.polish._QUICK", "exact.solving._QUICK"):
        monkeypatch.setattr(f"svmqp.{name}", 0)
    ask = svmqp.core.worker._Worker.ask
    monkeypatch.setattr(
        "svmqp.core.worker._Worker.ask", lambda *a: started.append(a[2].__name__) or ask(*a)
    )
    assert answers() == in_place
    assert {"_solve", "_solved", "_polish", "_advance", "pivot", "_irreducible"} <= set(started)
