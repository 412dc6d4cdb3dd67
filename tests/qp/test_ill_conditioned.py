"""Models on which small residuals once passed for a proof, with their exact answers."""

import json

import cvxpy as cp
import numpy as np
import pytest
from scipy import linalg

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
@pytest.mark.parametrize("k", range(0, len(CASES), 3))
def test_without_fractions_each_is_right_or_warns(k, no_fractions):
    try:
        assert_right(CASES[k])
    except svmqp.UncertifiedWarning:
        assert CASES[k]["status"] == "optimal"


@pytest.fixture(params=["small", "large"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("no_fractions")


def proved(s):
    assert s.certificate.ok and s.certificate.assumptions == ()
    return s.objective


def test_times_far_from_the_origin(any_size):
    t = cp.Variable(2)
    apart = cp.Problem(cp.Minimize(cp.sum_squares(t - 1.7e12)), [t[1] - t[0] >= 2])
    assert proved(svmqp.solve(apart)) == pytest.approx(2, rel=1e-9)
    window = [t[0] >= 1.7e12 + 0.25, t[1] <= 1700000000060.3]
    assert proved(svmqp.solve(cp.Problem(cp.Maximize(t[1] - t[0]), window))) == pytest.approx(
        60.05, rel=1e-12
    )
    with pytest.raises(InfeasibleError):
        svmqp.solve(cp.Problem(cp.Minimize(t[1] - t[0]), [t[1] - t[0] >= 61, *window]))


def nearly_parallel():
    A = [[5, -4], [4.99999998, -3.99999998]]
    return LinearProgram([2, 2], A, [-4, -inf], [inf, -3.99999998], 0, [8, inf], maximize=True)


def test_nearly_parallel_rows(any_size):
    assert proved(nearly_parallel().solve()) == pytest.approx(2, rel=1e-12)
    claimed = nearly_parallel().certify([8, 11], [-0.5, 0], tol=1e-6)
    assert claimed.residual < 1e-8 and not claimed.ok
    assert "36 from the optimum" in claimed.shortfall() and "36 from" in repr(claimed)


@pytest.mark.parametrize("seed", range(4))
def test_a_trend_over_calendar_years(seed, any_size):
    years = np.arange(2000.0, 2025)
    y = (np.sin(years / 4) + np.random.default_rng(seed).normal(0, 0.1, 25)).round(2)
    w = cp.Variable(5)
    raw, centred = (
        cp.Problem(cp.Minimize(cp.norm1(np.vander(years - centre, 5) @ w - y)))
        for centre in (0, 2012)
    )
    try:
        assert proved(svmqp.solve(raw)) == pytest.approx(centred.solve("HIGHS"), rel=1e-9)
    except svmqp.UncertifiedWarning:
        assert not solving.SMALL_ENTRIES


def test_an_unstable_system_is_held_back_throughout(any_size):
    x, u = cp.Variable(76), cp.Variable(75)
    rows = [x[0] == 10, x[1:] == 1.3 * x[:-1] + u, cp.abs(u) <= 1]
    s = svmqp.solve(cp.Problem(cp.Minimize(cp.sum_squares(x[1:]) + cp.sum_squares(u)), rows))
    states = 10 / 3 + 20 / 3 * 1.3 ** np.arange(1, 76)
    assert proved(s) == pytest.approx(states @ states + 75, rel=1e-12)
    assert (s.value(u) == -1).all()


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("seed", range(3))
def test_a_computed_right_hand_side_is_solved_and_one_that_is_off_is_refuted(seed, size, quadratic):
    rng = np.random.default_rng(seed)
    A = rng.integers(-3, 4, (2 * size, size)) @ rng.integers(-3, 4, (size, 3 * size))
    x, cost = cp.Variable(3 * size, nonneg=True), rng.random(3 * size)
    objective, b = cp.Minimize(cost @ x + quadratic * cp.sum_squares(x)), A @ rng.random(3 * size)
    s = svmqp.solve(problem := cp.Problem(objective, [A @ x == b]))
    assert s.certificate.ok and "rounding" in s.certificate.assumptions[0]
    assert s.objective == pytest.approx(problem.solve("OSQP" if quadratic else "HIGHS"), rel=1e-5)
    assert (abs(A @ s.value(x) - b) <= 3e-14 * (abs(A) @ s.value(x) + abs(b))).all()
    b[0] += 1e-11 * abs(A[0]).sum()
    with pytest.raises(InfeasibleError):
        svmqp.solve(cp.Problem(objective, [A @ x == b]))


@pytest.mark.parametrize("seed", range(6))
def test_a_row_that_is_redundant_but_for_rounding_cuts_nothing_off(seed, any_size):
    """The long-run shares of a Markov decision process: any one balance follows from the rest."""
    rng, states = np.random.default_rng(seed), 4
    moves, reward = rng.dirichlet(np.ones(states), 2 * states), rng.random(2 * states)
    A, b = np.vstack([np.tile(np.eye(states), 2) - moves.T, np.ones(2 * states)]), np.eye(5)[4]
    s = LinearProgram(reward, A, b, b, maximize=True).solve()
    assert s.certificate.ok
    assert s.objective == pytest.approx(
        proved(LinearProgram(reward, A[1:], b[1:], b[1:], maximize=True).solve())
    )


@pytest.mark.parametrize("M", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("paid", [True, False])
def test_no_point_hides_behind_a_big_m(M, paid):
    x, z, w = (cp.Variable(name=name, value=1.0) for name in "xzw")
    rows = [(x <= M * (1 - z)).set_label("link"), z == 1, x <= 1, w <= 1]
    problem = cp.Problem(cp.Maximize(w + paid * x), rows)
    certificate = svmqp.kkt(problem).certificate
    assert not certificate.ok
    assert "link is broken by 1" in certificate.shortfall()
    assert ("1 from the optimum" in certificate.shortfall()) == paid
    assert not LinearProgram.from_problem(problem).certify([1, 1, 1]).ok
    x.value = 0
    assert svmqp.kkt(problem).certificate.ok


@pytest.mark.parametrize("solver", ["CLARABEL", "HIGHS"])
@pytest.mark.parametrize(
    "write",
    [
        lambda x: (cp.sum(x) + 1, [x >= 0]),
        lambda x: (cp.sum(x), [x >= 0]),
        lambda x: (0, [x >= 1, x <= 3]),
        lambda x: (cp.sum_squares(x), [cp.sum(x) <= 1]),
        lambda x: (x[0] - x[1], [x[0] - x[1] >= 0, x >= 1, x <= 2]),
    ],
)
def test_a_solvers_answer_is_accepted_where_the_optimum_or_a_bound_is_zero(write, solver):
    cost, rows = write(cp.Variable(3))
    (problem := cp.Problem(cp.Minimize(cost), rows)).solve(solver)
    assert svmqp.kkt(problem).certificate.ok


def test_messages_give_absolute_sizes_too():
    lp = LinearProgram.standard_max([1], [[2]], [1000], rows=["cap"])
    assert (
        "primal infeasibility is 1.5e-03 (at cap), or 3 in absolute"
        in lp.certify([501.5]).shortfall()
    )


def test_a_point_of_a_problem_with_no_optimum_is_rejected():
    lp = LinearProgram([1], [[1], [1]], [1, -inf], [inf, 1 - 1e-11])
    assert lp.certify([1], [1, 0]).shortfall() == "the problem is infeasible"


@pytest.mark.parametrize("stay", [0.99, 0.999, 0.9999])
@pytest.mark.parametrize(("states", "seed"), [(4, 0), (4, 1), (10, 2), (10, 3), (80, 4)])
def test_a_chain_that_rarely_moves_has_its_long_run_shares(states, seed, stay):
    """1 - T[i, i] keeps only a few of T's digits, so the redundant balance is far from exact."""
    rng = np.random.default_rng(seed)
    T = stay * np.eye(states) + (1 - stay) * rng.dirichlet(np.ones(states), (2, states))
    reward = rng.random((states, 2))
    for actions in (1, 2):
        x = cp.Variable((states, actions), nonneg=True)
        balance = cp.sum(x, axis=1) - sum(T[a].T @ x[:, a] for a in range(actions))
        gain = cp.Maximize(cp.sum(cp.multiply(reward[:, :actions], x)))
        s = svmqp.solve(cp.Problem(gain, [balance == 0, cp.sum(x) == 1]))
        truth = cp.Problem(gain, [balance[1:] / (1 - stay) == 0, cp.sum(x) == 1]).solve("HIGHS")
        assert s.certificate.ok and s.objective == pytest.approx(truth, rel=1e-7)


@pytest.mark.parametrize("nodes", [12, 60, 300])
@pytest.mark.parametrize("seed", range(3))
def test_net_supplies_that_are_computed_from_far_larger_flows(seed, nodes):
    rng, ring = np.random.default_rng(seed), np.arange(nodes)
    heads = np.concatenate([np.roll(ring, 1), np.roll(ring, -1), rng.permutation(ring)])
    A = np.eye(nodes)[:, np.tile(ring, 3)] - np.eye(nodes)[:, heads]
    b, cost = A @ (1000 + rng.random(3 * nodes)), 1 + rng.random(3 * nodes)
    optimum = LinearProgram(cost, A[1:], b[1:], b[1:]).solve().objective
    for lp in (primal := LinearProgram(cost, A, b, b), primal.dual()):
        s = lp.solve()
        assert s.certificate.ok and s.objective == pytest.approx(optimum, rel=1e-9)


def test_an_optimum_that_rests_on_rounding_errors_says_so():
    b = np.arange(12) % 2
    s = LinearProgram(np.ones(12), linalg.hilbert(12), b, b, -inf).solve()
    assert s.solver == "exact" and "taken to be exact" in s.certificate.assumptions[0]
