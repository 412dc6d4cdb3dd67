"""Verdicts against independent descriptions of all the optima."""

import json
from decimal import Decimal
from fractions import Fraction as F
from itertools import combinations

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import svmqp
from svmqp import InputError, LinearProgram, kernels, mark
from tests.shared import SHARED, needs_shared

CASES = json.loads((SHARED / "cases/svm.json").read_text()) if SHARED.is_dir() else []
KERNELS = {"linear": kernels.Linear, "poly": kernels.Polynomial, "rbf": kernels.Gaussian}


def written(values, places):
    return np.vectorize(lambda value: f"{float(value):.{places}f}")(values)


def nudged(texts, k, units):
    texts = np.array(texts, dtype=object)
    number = Decimal(texts.flat[k])
    texts.flat[k] = f"{number + Decimal(units).scaleb(number.as_tuple().exponent):f}"
    return texts


def optimal_vertices(c, A, b):
    """Those of ``max c.x, A x <= b, x >= 0``, by trying every basis."""
    G, h, found = np.vstack([A, -np.eye(c.size)]), np.r_[b, 0 * c], []
    for rows in map(list, combinations(range(h.size), c.size)):
        if abs(np.linalg.det(G[rows])) > 0.5:
            x = np.linalg.solve(G[rows], h[rows])
            found += [x] * bool((G @ x <= h + 1e-9).all())
    best = max(c @ x for x in found)
    return np.array([x for x in found if c @ x > best - 1e-9])


def hull_rounds_to(vertices, texts, places):
    V, at, half = vertices.T, texts.astype(float), 0.5 * 10.0**-places + 1e-9
    ones = np.ones((1, len(vertices)))
    return linprog(ones[0], np.r_[V, -V], np.r_[at + half, half - at], ones, [1]).status == 0


@pytest.mark.parametrize("seed", range(20))
def test_degenerate_lps_against_their_vertices(seed):
    rng = np.random.default_rng(seed)
    A = rng.integers(1, 5, (3, 3))
    b = A @ (rng.integers(1, 4, 3) * [1, seed % 2, 1]) + [0, 0, seed % 3]
    c = (rng.integers(1, 4, 3) * [1, seed % 4 == 0, 0]) @ A
    lp, primal, dual = LinearProgram.standard_max(c, A, b), (c, A, b), (-b, -A.T, -c)
    for name, vertices in (
        ("x", optimal_vertices(*primal)),
        ("shadow_prices", optimal_vertices(*dual)),
    ):
        places = int(rng.integers(1, 5))
        texts = written(rng.dirichlet(np.ones(len(vertices))) @ vertices, places)
        assert mark(lp, **{name: texts})
        for units in (-2, -1, 1, 3):
            moved = nudged(texts, rng.integers(3), units)
            assert mark(lp, **{name: moved}).ok == hull_rounds_to(vertices, moved, places)


@pytest.mark.parametrize("seed", range(15))
def test_general_lps_against_scipy(seed):
    rng = np.random.default_rng(seed)
    A, c, sense = rng.normal(size=(4, 4)).round(9 + seed), rng.normal(size=4), (-1) ** seed
    low, high = -rng.random(4), rng.random(4)
    bounds = [(-1, 2), (0, np.inf), (-np.inf, 1), (-np.inf, np.inf)]
    lp = LinearProgram(c, A, low, high, *zip(*bounds, strict=True), maximize=sense < 0, offset=3)
    found = linprog(sense * c, np.r_[A, -A], np.r_[high, -low], bounds=bounds)
    above, below = found.ineqlin.marginals.reshape(2, -1)
    answers = {
        "x": found.x,
        "shadow_prices": sense * (above - below),
        "reduced_costs": sense * (found.lower.marginals + found.upper.marginals),
        "slack": found.slack.reshape(2, -1).min(axis=0),
        "objective": sense * found.fun + 3,
    }
    assert mark(lp, **answers)
    require_just_the_rounding(lp, answers, rng)


def require_just_the_rounding(model, answers, rng):
    """For a model with one optimum."""
    places = int(rng.integers(2, 5))
    texts = {name: written(value, places) for name, value in answers.items()}
    assert mark(model, **texts)
    for name, text in texts.items():
        moved = nudged(text, rng.integers(text.size), int(rng.choice([-2, 2])))
        result = mark(model, **texts | {name: moved})
        assert (result.ok, result.wrong) == (False, (name,))
        assert result.mistakes


MACHINES = [
    lambda X, y, s: svmqp.SoftMarginPrimal(X, y, 2, sample_weight=s),
    lambda X, y, s: svmqp.SoftMarginPrimal(X, y, 2, bias=False),
    lambda X, y, s: svmqp.HardMarginPrimal(X + 3 * y[:, None], y),
    lambda X, y, s: svmqp.KernelDual(X, y, kernels.Polynomial(2), 3, sample_weight=s).primal(),
    lambda X, y, s: svmqp.NuClassification(X + y[:, None] / 2, y, nu=0.61),
    lambda X, y, s: svmqp.OneClass(X + 3, kernels.Linear(), 0.41, sample_weight=s),
    lambda X, y, s: svmqp.EpsilonRegression(X, X[:, 0] ** 2 + 5, C=2, sample_weight=s),
    lambda X, y, s: svmqp.NuRegression(X, X[:, 0] ** 2 + 5, C=2, nu=0.37),
]


@pytest.mark.parametrize("decimals", [2, 17])
@pytest.mark.parametrize("k", range(len(MACHINES)))
def test_machines_against_clarabel_on_their_statements(k, decimals):
    rng = np.random.default_rng([k, decimals])
    X, y = rng.normal(size=(8, 2)).round(decimals), np.resize([1, -1], 8)
    model = MACHINES[k](X, y, rng.uniform(0.5, 2, 8).round(decimals))
    model.problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    values = {name: variable.value for name, variable in model.variables.items()}
    answers = {name: values[name] for name in ("w", "b", "rho", "epsilon") if name in values}
    answers |= {"alpha": model.constraints["margin"].dual_value, "objective": model.problem.value}
    answers["slack"] = values.get("xi", np.zeros(8)) + values.get("xi_star", 0)
    answers["margin"] = values.get("rho", values.get("epsilon", getattr(model, "epsilon", 1)))
    answers["margin"] = answers["margin"] / np.linalg.norm(values["w"])
    beta = answers["alpha"]
    if "xi_star" in values:
        answers["alpha_star"] = model.constraints["margin_star"].dual_value
        answers["beta"] = beta = beta - answers["alpha_star"]
    support = np.flatnonzero(abs(beta) > 1e-6)
    assert mark(model, support=support, **answers)
    assert not mark(model, support=support[1:])
    assert mark(model, support=set(range(8))).ok == (support.size == 8)
    require_just_the_rounding(model, answers, rng)


@needs_shared
@pytest.mark.parametrize(
    "case", [c for c in CASES if "error" not in c["expect"]], ids=lambda case: case["name"]
)
def test_the_shared_cases(case):
    parameters, expect = dict(case["kernel"]), case["expect"]
    kernel = KERNELS[parameters.pop("name")](**parameters)
    C, weight = case["C"] or np.inf, case.get("sample_weight")
    model = svmqp.KernelDual(case["X"], case["y"], kernel, C, case["bias"], weight)
    answers = {name: expect[name] for name in ("objective", "w", "b") if name in expect}
    answers["alpha"] = expect.get("alpha") or expect["alpha_one_of_many"]
    texts = {name: np.vectorize("{:.4e}".format)(value) for name, value in answers.items()}
    assert mark(model, **texts)
    for name, value in answers.items():
        moved = nudged(texts[name], np.argmax(np.abs(value)), 30)
        assert not mark(model, **{name: moved})
    if "b_interval" in expect:
        low, high = expect["b_interval"]
        verdicts = [mark(model, b=f"{b:.3f}").ok for b in (low - 1e-3, low, high, high + 1e-3)]
        assert verdicts == [False, True, True, False]


@pytest.mark.parametrize("angle", [0, 1])
def test_a_rectangle_has_a_segment_of_multipliers(angle):
    """``alpha = (t, 1/2 - t, t, 1/2 - t)``, also once a rotation has rounded the corners."""
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    X = np.array([[0, 1], [0, 2], [2, 1], [2, 2], [2.001, 2]]) @ turn
    model = svmqp.HardMarginPrimal(X, [-1, -1, 1, 1, 1])
    for t in (0, F(1, 7), F(1, 2)):
        assert mark(model, alpha=[t, F(1, 2) - t] * 2 + [0], b=F(-1), margin=F(1))
    assert not mark(model, alpha=[0.1, 0.4, 0.4, 0.1, 0])
    assert not mark(model, alpha=["1/4", "1/4", "1/4", 0, "1/4"])
    supports = [s for k in range(6) for s in combinations(range(5), k) if mark(model, support=s)]
    assert supports == [(0, 2), (1, 3), (0, 1, 2, 3)]
    assert not mark(model, alpha=[0.5, 0, 0.5, 0, 0], support=[1, 3])


def test_slacks_follow_the_bias_along_its_interval():
    model = svmqp.SoftMarginPrimal([0, 1], [-1, 1], C=1)  # w = 1, and b is from -1 to 0
    assert mark(model, b=-0.25, slack=[0.75, 0.25])
    assert not mark(model, b=-0.25, slack=[0.25, 0.75])
    assert not mark(model, slack=[0.75, 0.75])


def test_a_gaussian_kernel_with_a_repeated_sample():
    X = pd.DataFrame({"x": [0, 1, 1]}, index=["a", "b", "c"])
    model = svmqp.KernelDual(X, [-1, 1, 1], kernels.Gaussian(1), C=np.inf)
    total = 1 / (1 - np.exp(-1))  # 1.582
    assert mark(model, alpha={"c": total / 7, "a": total, "b": 6 * total / 7}, b=0)
    assert mark(model, alpha=pd.Series({"b": 1.082, "c": "0.500", "a": 1.582}))
    assert not mark(model, alpha=[1.582, 1.084, "0.500"])
    assert mark(model, support=[0, 2])
    with pytest.raises(InputError, match="no answer named w"):
        mark(model, w=[1])


def test_thirds_in_the_data_stand_for_thirds():
    lp = LinearProgram.standard_max([1 / 3, 5 / 3], [[1, 5]], [5])
    for x in ([5, 0], [0, 1], ["5/2", "1/2"]):
        assert mark(lp, x=x, shadow_prices=["1/3"], objective="5/3")
    assert not mark(LinearProgram.standard_max([0.333333, 1.666667], [[1, 5]], [5]), x=[5, 0])
    third = svmqp.KernelDual([-1, 1], [-1, 1], kernels.Polynomial(1, gamma=1 / 3), C=10)
    assert mark(third, alpha=["3/2", "3/2"])


def test_a_sample_of_weight_0_keeps_its_slack_in_a_hard_margin():
    model = svmqp.KernelDual([0, 2, 3], [-1, 1, -1], C=np.inf, sample_weight=[1, 1, 0])
    assert mark(model, w=1, b=-1, slack=[0, 0, 3], alpha=[0.5, 0.5, 0])
    assert not mark(model, alpha=[0.5, 0.5, 0.1])


def test_infinite_answers():
    assert mark(svmqp.SoftMarginPrimal([1, 1], [-1, 1]), w=[0], margin=np.inf)
    assert not mark(svmqp.SoftMarginPrimal([1, 1], [-1, 1]), margin=1e9)
    assert not mark(svmqp.examples.xor(), margin=np.inf)


def test_the_slack_of_a_row_with_two_bounds():
    lp = LinearProgram([0], [[1], [1]], [0, 1], [10, 20])
    assert mark(lp, slack=[2, 1])
    assert mark(lp, slack=[2, 7])
    assert not mark(lp, slack=[2, 4])
    assert not mark(lp, slack=[6, 5])


def test_an_lps_vectors_go_by_name():
    lp = svmqp.examples.stigler()
    solution = lp.solve()
    assert mark(lp, x=solution.x[::-1].round(4), shadow_prices=dict(solution.shadow_prices))
    assert not mark(lp, x=solution.x[::-1].round(4).tolist())
    with pytest.raises(InputError, match="Did you mean 'flour'"):
        mark(lp, x={"flower": 1})


def test_a_qp_with_a_segment_of_optima_and_of_prices():
    x, t = cp.Variable(2, name="x", nonneg=True), cp.Variable(name="t")
    limits = [(cp.sum(x) <= 1).set_label("cap"), 2 * cp.sum(x) <= 2, t == x[0]]
    problem = cp.Problem(cp.Minimize(cp.square(cp.sum(x) - 3)), limits)
    assert mark(problem, x=[0.25, 0.75], t="1/4", objective=4)
    assert mark(problem, multipliers={"cap": 1, limits[1]: 1.5}, shadow_prices={"cap": -1})
    assert not mark(problem, multipliers={"cap": 1, limits[1]: 1})
    assert not mark(problem, shadow_prices={"cap": 1})
    assert not mark(problem, x=[0.25, 0.75], t=0.75)
    assert mark(problem, x=[0.25, 0.25]).mistakes[0].condition == "optimality"
    assert mark(problem, x=[-1, 2]).mistakes[0][:3] == ("primal feasibility", "x[0]", 1)
    assert mark(problem, shadow_prices=...).mistakes[0].condition == "unanswered"
    assert x.value is None
    for answers in ({"cap": 4}, {"shadow_prices": [4]}, {"shadow_prices": {}}):
        with pytest.raises(InputError, match="label"):
            mark(problem, **answers)


def test_a_flat_direction_of_a_qp_keeps_its_gradient():
    x = cp.Variable(2, name="x")
    problem = cp.Problem(cp.Maximize(2 * x[0] - cp.quad_form(x, np.diag([3.0, 0]))), [x[1] >= 0])
    assert mark(problem, x=[0.333, 1234], objective="1/3")
    assert not mark(problem, x=[0.335, 1234])


def test_a_matrix_and_a_median():
    X, target = cp.Variable((2, 3), name="X"), np.arange(6).reshape(2, 3)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.abs(X - target) + cp.abs(X - target - 1))))
    assert mark(problem, X=target + 0.25)
    assert not mark(problem, X=target.reshape(3, 2).T + 0.25)
    with pytest.raises(InputError, match="a 2 by 3 array, not a 3 by 2 array"):
        mark(problem, X=target.T)


def test_a_cone_program_with_one_optimum():
    x = cp.Variable(2, name="x")
    problem = cp.Problem(cp.Maximize(cp.sum(x)), [(cp.norm(x) <= 1).set_label("ball")])
    assert mark(problem, x=[0.707, 0.707], shadow_prices={"ball": 1.414}, objective=2**0.5)
    assert not mark(problem, shadow_prices={"ball": 1.415})
    assert not mark(problem, objective=1.415)
    # This point is feasible, and its objective is within 1e-9 of the optimum.
    assert not mark(problem, x=[0.70712, 0.70709])
    assert mark(problem, x=[0.5, 0.5]).mistakes[0].condition == "optimality"
    assert mark(problem, x=[3, 4]).mistakes[0][:3] == (
        "primal feasibility",
        "ball",
        pytest.approx(4),
    )


def test_a_cone_program_with_several():
    x = cp.Variable(2, name="x")
    a, b = (cp.sum(x) <= 1).set_label("a"), (cp.sum(x) <= 1).set_label("b")
    problem = cp.Problem(cp.Maximize(cp.sum(x)), [cp.norm(x) <= 2, a, b])
    assert mark(problem, x=["1/3", "2/3"], shadow_prices={"a": 0.25, "b": 0.75})
    assert not mark(problem, x=[3, -2])
    assert not mark(problem, multipliers={"a": 0.25, "b": 0.25})
    between = cp.Problem(cp.Minimize(cp.norm(x) + cp.norm(x - np.array([3, 4]))))
    assert mark(between, x=[0.63, 0.84])
    assert not mark(between, x=[0.63, 0.86])


@pytest.mark.parametrize("seed", range(10))
def test_svms_on_a_grid_against_the_lp_of_their_multipliers(seed):
    """With ``w`` fixed, the optimal alphas are the feasible ones whose sum is greatest."""
    rng = np.random.default_rng(seed)
    X, y, C = rng.integers(0, 3, (8, 2)), np.resize([1, -1], 8), [0.5, 2][seed % 2]
    model = svmqp.SoftMarginPrimal(X, y, C)
    A, b = np.vstack([X.T * y, y]), np.r_[model.solve().w, 0]
    A, b = np.vstack([A, np.ones(8)]), np.r_[b, -linprog(-np.ones(8), None, None, A, b, (0, C)).fun]
    ends = [linprog(rng.normal(size=8), None, None, A, b, (0, C)).x for _ in range(2)]
    texts = written(rng.dirichlet([1, 1]) @ ends, 2)
    assert mark(model, alpha=texts)
    for units in (-2, -1, 1):
        moved = nudged(texts, rng.integers(8), units)
        box = np.clip(np.add.outer(moved.astype(float), [-0.005, 0.005]), 0, None)
        box[:, 1] = box[:, 1].clip(max=C)
        is_inside = (box[:, 0] <= box[:, 1]).all() and float(min(moved, key=float)) >= 0
        expected = is_inside and linprog(np.zeros(8), None, None, A, b, box).status == 0
        assert mark(model, alpha=moved).ok == expected
