"""Paths in a cvxpy parameter, against scikit-learn, closed forms and fresh solves."""

import pickle
from itertools import count

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import lars_path

import svmqp
from svmqp.core.deadline import Deadline
from tests.paths.models import KINDS, frontier, random_model, shop, verdict


def on_path(path, value):
    """The path's own point must be the one that is certified, and not a solver's."""
    s = path.at(value)
    assert s.certificate.ok and list(s.attempts.solver) == ["path"]
    return s


def test_the_lasso_has_the_breakpoints_of_lars():
    X, y = load_diabetes(return_X_y=True)
    w, alpha = cp.Variable(10, name="w"), cp.Parameter(nonneg=True)
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(X @ w - y) / (2 * y.size) + alpha * cp.norm1(w))
    )
    path = svmqp.parameter_path(problem, alpha, 0, np.inf)
    alphas, _, coefficients = lars_path(X, y, method="lasso")
    assert path.breakpoints == pytest.approx(alphas[::-1], rel=1e-10)
    found = path.table(w).iloc[::-1, 2:].to_numpy()
    assert found == pytest.approx(coefficients.T, rel=1e-8, abs=1e-10)
    assert np.array_equal(found == 0, np.abs(coefficients.T) < 1e-10)
    assert list(path.table().change.iloc[1:3]) == ["w[6] reaches 0", "w[6] leaves 0"]
    assert on_path(path, alphas[4]).value(w) == pytest.approx(coefficients[:, 4])
    assert alpha.value is None and w.value is None


def test_a_lasso_with_more_features_than_samples_and_a_feature_twice():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8, 15)), rng.normal(size=8)
    w, alpha = cp.Variable(16), cp.Parameter(nonneg=True)
    fit = cp.sum_squares(np.c_[X, X[:, np.argmax(abs(y @ X))]] @ w - y) / 16
    path = svmqp.parameter_path(cp.Problem(cp.Minimize(fit + alpha * cp.norm1(w))), alpha, 1e-4, 9)
    alphas = lars_path(X, y, method="lasso", alpha_min=1e-4)[0]
    assert path.breakpoints[:-1] == pytest.approx(alphas[::-1], rel=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [1, 2, 4, 8, 14])
def test_random_models_agree_with_fresh_solves(seed, kind):
    build, t = random_model(seed, kind), cp.Parameter(name="t")
    path = svmqp.parameter_path(build(t), t, 0.125 if kind == "weighted" else -np.inf, np.inf)
    knots, table, rng = path.breakpoints, path.table(), np.random.default_rng(seed)
    assert (np.diff(knots) > 1e-9).all()
    value = rng.uniform(max(path.low, knots[0] - 3), min(path.high, knots[-1] + 3))
    assert on_path(path, value).objective == pytest.approx(verdict(build(value)), 1e-9, 1e-9)
    knot = rng.choice(knots)
    assert table.objective[[knot]].to_numpy() == pytest.approx(on_path(path, knot).objective)
    for state, beyond in ((path.below, path.low - 1e-6), (path.above, path.high + 1e-6)):
        assert state is None or verdict(build(beyond)) == state


def test_an_lp_jumps_and_then_turns_infeasible():
    problem, t = shop()
    path = svmqp.parameter_path(problem, t, -np.inf, np.inf)
    assert (path.low, path.high, path.below, path.above) == (-np.inf, 120, None, "infeasible")
    assert list(path.breakpoints) == [10, 60, 120]
    assert path.table().drop(columns="change").to_numpy().tolist() == [
        [900, 0, 30], [900, 48, 14], [1800, 18, 24], [1800, 30, 0], [0, 0, 0]
    ]  # fmt: skip
    assert path.table().change.iloc[1] == "a jump: x[0] leaves 0; buttons binds"
    assert "infeasible above 120" in repr(path) and "cloth stops binding" in path._repr_html_()
    assert on_path(path, -1e9).objective == 900 and on_path(path, 120).objective == 0
    with pytest.raises(svmqp.InfeasibleError, match="buttons"):
        path.at(121)


@pytest.mark.parametrize("form", ["gamma", "blend", "negative", "return"])
def test_each_way_to_write_the_frontier_gives_one_curve(form):
    mean, S, w, rows = frontier()
    t, risk, gain = cp.Parameter(), cp.quad_form(w, S), mean @ w
    goal, ends, gamma = {
        "gamma": (gain - t * risk, (0, np.inf), lambda t: t),
        "blend": (t * gain - (1 - t) * risk, (0, 1), lambda t: (1 - t) / t),
        "negative": (gain + 2 * t * risk, (-np.inf, 0), lambda t: -2 * t),
        "return": (t * gain - risk, (0, np.inf), lambda t: 1 / t),
    }[form]
    path = svmqp.parameter_path(cp.Problem(cp.Maximize(goal), rows), t, *ends)
    table = path.table(w).iloc[:, 2:]
    inner = table[~table.index.isin(ends)]
    assert sorted((inner > 0).sum(axis=1)) == [1, 2, 3, 4, 5]
    for value, weights in inner.iloc[::2].iterrows():
        fresh = svmqp.solve(cp.Problem(cp.Maximize(gain - gamma(value) * risk), rows))
        assert fresh.value(w) == pytest.approx(weights.to_numpy(), abs=1e-9)
    assert on_path(path, 0).value(w) == pytest.approx(table.loc[0].to_numpy())


def test_a_range_whose_first_guess_has_no_optimum():
    x, t = cp.Variable(2, nonneg=True), cp.Parameter()
    problem = cp.Problem(cp.Minimize((t - 90) * x[0] + cp.square(x[1] - 3)), [x[1] <= 95 - t])
    path = svmqp.parameter_path(problem, t, 0, 100)
    assert (path.below, list(path.breakpoints), path.above) == (
        "unbounded", [90, 92, 95], "infeasible"
    )  # fmt: skip
    with pytest.raises(svmqp.UnboundedError):
        path.at(89)
    with pytest.raises(svmqp.UnboundedError, match=r"No \w+ from 0 to 80 has an optimum"):
        svmqp.parameter_path(problem, t, 0, 80)


def test_a_path_of_one_point():
    x, t = cp.Variable(), cp.Parameter()
    path = svmqp.parameter_path(cp.Problem(cp.Minimize(x), [x == t, 3 * x == 1]), t, -1, 1)
    assert list(path.breakpoints) == [1 / 3] and path.below == path.above == "infeasible"
    assert len(path.table()) == 1


def test_bounds_that_move_and_cross():
    t = cp.Parameter()
    x = cp.Variable(name="x", bounds=[t, 5])
    path = svmqp.parameter_path(cp.Problem(cp.Minimize(cp.square(x - 2) + 0 * t)), t, 0, 9)
    assert list(path.breakpoints) == [0, 2, 5] and path.above == "infeasible"
    assert path.table().change[2] == "the bound on x binds"
    assert on_path(path, 5).objective == 9


def test_bounds_that_always_cross_are_named():
    t = cp.Parameter()
    problem = cp.Problem(cp.Minimize(cp.Variable(name="x", bounds=[t + 1, t])))
    with pytest.raises(svmqp.InputError, match=r"has an optimum.* x must lie from"):
        svmqp.parameter_path(problem, t, 0, 1)


def test_the_last_value_has_a_solution_however_it_is_rounded():
    t = cp.Parameter()
    problem = cp.Problem(cp.Minimize(cp.Variable(bounds=[np.pi * t, np.e])))
    path = svmqp.parameter_path(problem, t, 0, 1)
    s = on_path(path, path.high * (1 + 1e-15))
    assert s.objective == np.e and "read as equal" in s.certificate.assumptions[0]


def test_a_weight_of_zero_may_have_no_optimum():
    x, t = cp.Variable(), cp.Parameter(name="t")
    path = svmqp.parameter_path(cp.Problem(cp.Minimize(t * cp.square(x) - x)), t, 0, 5)
    assert "without limit as t nears 0" in repr(path) and on_path(path, 0.25).objective == -1
    with pytest.raises(svmqp.UnboundedError):
        path.at(0)


def test_a_sign_that_changes_along_the_path_does_not_simplify_an_atom():
    x, t = cp.Variable(nonneg=True), cp.Parameter()
    path = svmqp.parameter_path(cp.Problem(cp.Minimize(cp.abs(x + t)), [x <= 2]), t, -5, 5)
    assert path.table().objective.to_dict() == {-5: 3, -2: 0, 0: 0, 5: 5}


def test_a_narrow_range_far_from_zero():
    x, t = cp.Variable(), cp.Parameter()
    problem = cp.Problem(cp.Minimize(cp.square(x - t)), [x >= 1e9 + 0.25, x <= 1e9 + 0.2501])
    path = svmqp.parameter_path(problem, t, 1e9, 1e9 + 1)
    assert path.breakpoints - 1e9 == pytest.approx([0, 0.25, 0.2501, 1], abs=1e-6)


def test_the_path_keeps_the_other_parameters_and_pickles():
    x, t, cap = cp.Variable(name="x"), cp.Parameter(value=7.0), cp.Parameter(value=2.0)
    path = svmqp.parameter_path(cp.Problem(cp.Maximize(x), [x <= t, x <= cap]), t, 0, 5)
    cap.value = 4.0
    assert on_path(path, 3).objective == 2 and t.value == 7
    assert list(path.table((t * x + cap).set_label("mix"))["mix"]) == [2, 6, 12]
    assert on_path(pickle.loads(pickle.dumps(path)), 1).value("x") == 1


def test_the_time_limit_ends_the_path_where_it_is(monkeypatch):
    mean, S, w, rows = frontier()
    t, calls, check = cp.Parameter(), count(), Deadline.check

    def hurried(deadline):
        deadline._end *= next(calls) < 4
        check(deadline)

    monkeypatch.setattr(Deadline, "check", hurried)
    problem = cp.Problem(cp.Maximize(t * mean @ w - cp.quad_form(w, S)), rows)
    with pytest.warns(svmqp.UncertifiedWarning, match="traced only from .* time limit"):
        path = svmqp.parameter_path(problem, t, 0, 9, time_limit=60)
    monkeypatch.undo()
    assert path.above == "not traced" and path.high < 9
    on_path(path, path.high)
    with pytest.raises(svmqp.InputError, match="outside this path"):
        path.at(9)


X, T = cp.Variable(2, name="x"), cp.Parameter(name="t")
BOX = [cp.abs(X) <= 1]


@pytest.mark.parametrize(
    ("cost", "rows", "message"),
    [
        (X[0], [(T * X[0] <= 1).set_label("cap")], "multiplies a variable in cap"),
        (cp.sum_squares(X - 1) + T * cp.sum_squares(X), [], "some of the objective's quadratic"),
        (T * cp.sum_squares(X), [X - T >= 0], "moves both"),
        (T * T * X[0], BOX, r"cost of x\[0\] is not affine"),
        (X[0] / (T + 9), BOX, "not affine in t"),
        (X[0], [X[0] >= cp.abs(T - 1)], "not affine in t"),
        (cp.sum(cp.maximum(X, T, 1)), [], "not affine in t"),
        (cp.norm(X - T), [], "needs an LP or a QP"),
        ((1 - T) * cp.norm1(X), BOX, "At t = 2: The problem is not convex"),
        (X[0], BOX, "not a parameter of this problem"),
    ],
)
def test_other_dependence_is_refused(cost, rows, message):
    with pytest.raises(svmqp.InputError, match=message):
        svmqp.parameter_path(cp.Problem(cp.Minimize(cost), rows), T, 0, 2)


@pytest.mark.parametrize(
    ("parameter", "ends", "message"),
    [
        (cp.Parameter(2), (0, 1), "one real number"),
        (cp.Parameter(nonneg=True), (-1, 1), "declared nonneg"),
        (T, (1, 1), "greater than low"),
        (T, (0, np.nan), "must be a number"),
        (3.0, (0, 1), "a cvxpy.Parameter"),
    ],
)
def test_bad_arguments_are_refused(parameter, ends, message):
    with pytest.raises(svmqp.InputError, match=message):
        svmqp.parameter_path(cp.Problem(cp.Minimize(X[0]), [parameter <= X]), parameter, *ends)
