"""What ``solve`` and ``kkt`` report on cvxpy problems whose answers are known on paper."""

import copy
import pickle
import warnings
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmqp


def through_cvxpy(problem):
    problem.solve(solver="CLARABEL")
    return svmqp.kkt(problem)


both_ways = pytest.mark.parametrize("report", [svmqp.solve, through_cvxpy])


def pair(**attributes):
    return (cp.Variable(name=name, **attributes) for name in "xy")


@both_ways
@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize(
    "write",
    [
        lambda total: total == 4,
        lambda total: 4 == total,  # noqa: SIM300
        lambda total: cp.Constant(4) == total,
        lambda total: cp.Parameter(value=4) == total,
        lambda total: total - 4 == 0,
        lambda total: cp.Zero(total - 4),
        lambda total: total >= 4,
        lambda total: cp.Parameter(value=4) <= total,
        lambda total: cp.NonNeg(total - 4),
    ],
)
def test_the_price_does_not_depend_on_how_a_row_is_written(report, sense, write):
    x, y = pair(nonneg=True)
    row, cost = write(x + y), 3 * x + 5 * y
    s = report(cp.Problem(cp.Minimize(cost) if sense > 0 else cp.Maximize(-cost), [row]))
    assert s.certificate.ok
    assert s.shadow_price(row) == pytest.approx(3 * sense)
    assert s.binding(row)


@both_ways
def test_prices_of_a_maximum(report):
    x, y = pair(nonneg=True)
    s = report(cp.Problem(cp.Maximize(5 * x + 2 * y), [x + y <= 10, y >= 3, x - y <= 9]))
    table = s.constraints
    assert_allclose(table.shadow_price, [5, -3, 0], atol=1e-6)
    assert_allclose(table.multiplier, [5, 3, 0], atol=1e-6)
    assert_allclose(table.slack, [0, 0, 5], atol=1e-6)
    assert list(table.binding) == [True, True, False]
    assert list(table.sense) == ["<=", ">=", "<="]


def test_with_variables_on_both_sides_the_constant_marks_the_right_hand_side():
    x, y = pair(nonneg=True)
    for row, price in [(x >= 4 - y, 3), (-x <= y - 4, -3), (x == 4 - y, 3), (4 - y == x, -3)]:
        assert svmqp.solve(cp.Problem(cp.Minimize(3 * x + 5 * y), [row])).shadow_price(row) == price


@both_ways
@pytest.mark.parametrize("attributes", [{"nonneg": True}, {"bounds": [0, 9]}, {}])
def test_reduced_costs_however_the_bounds_are_written(report, attributes):
    x, y = pair(**attributes)
    signs = [] if attributes else [x >= 0, y >= 0]
    s = report(cp.Problem(cp.Minimize(2 * x + 5 * y), [x + y >= 1, *signs]))
    assert_allclose([s.reduced_cost(x), s.reduced_cost("y")], [0, 3], atol=1e-6)


@pytest.mark.parametrize(
    ("write", "row", "expected"),
    [
        (lambda x, y: (x + y, [x <= 1, y <= 1, x + y <= 2]), k, {"price_left": 1, "price_right": 0})
        for k in range(3)
    ]
    + [
        (
            lambda x, y: (-10 * x - 30 * y, [x + y == 50, x <= 50]),
            0,
            {"price_left": -10, "price_right": -30},
        ),
        (
            lambda x, y: (3 * x + y, [x + y <= 4, x <= 4.5]),
            0,
            {"shadow_price": 3, "rhs_low": 0, "rhs_high": 4.5},
        ),
        (
            lambda x, y: (3 * x + y, [x + y <= 4, x <= 7]),
            1,
            {"shadow_price": 0, "rhs_low": 4, "rhs_high": np.inf},
        ),
    ],
)
@pytest.mark.parametrize("sense", [1, -1])
def test_one_sided_prices_and_ranges(write, row, expected, sense):
    gain, constraints = write(*pair(nonneg=True))
    problem = cp.Problem(cp.Maximize(gain) if sense > 0 else cp.Minimize(-gain), constraints)
    found = svmqp.LinearProgram.from_problem(problem).solve().sensitivity().rows.iloc[row]
    for name, value in expected.items():
        assert found[name] == pytest.approx(sense * value if "price" in name else value)
    low, high = sorted([found.price_left, found.price_right])
    assert low <= svmqp.solve(problem).shadow_price(constraints[row]) <= high


@both_ways
def test_a_constraint_listed_twice_has_its_whole_price(report):
    x = cp.Variable(2, name="x")
    floor = (x >= [1, 2]).set_label("floor")
    s = report(cp.Problem(cp.Minimize(cp.sum_squares(x)), [floor, floor]))
    assert s.certificate.ok
    assert_allclose(s.shadow_price("floor"), [2, 4], rtol=1e-6)
    assert list(s.constraints.index) == ["floor[0]", "floor[1]"]


@both_ways
def test_matrix_entries_keep_their_places(report):
    X, T = cp.Variable((2, 3), name="X"), np.arange(6.0).reshape(2, 3)
    cap = (X <= 2.5).set_label("cap")
    s = report(cp.Problem(cp.Minimize(cp.sum_squares(X - T)), [cap]))
    assert_allclose(s.value(X), np.minimum(T, 2.5), atol=1e-6)
    assert_allclose(s.multiplier(cap), 2 * np.maximum(T - 2.5, 0), atol=1e-6)
    assert_array_equal(s.binding(cap), T > 2.5)
    assert s.variables.value["X[0,2]"] == pytest.approx(2)
    assert s.constraints.shadow_price["cap[1,0]"] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("attributes", "nearest"),
    [
        ({"symmetric": True}, [[1, 2.5], [2.5, 4]]),
        ({"diag": True}, [[1, 0], [0, 4]]),
        ({"sparsity": [(0, 1), (1, 1)]}, [[0, 2], [0, 4]]),
        ({"bounds": [cp.Parameter(value=2), np.full((2, 2), 3)]}, [[2, 2], [3, 3]]),
    ],
)
def test_attributes_that_shape_a_matrix(attributes, nearest):
    X = cp.Variable((2, 2), name="X", **attributes)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - np.array([[1, 2], [3, 4]]))))
    s = svmqp.solve(problem)
    assert_allclose(s.value(X), nearest, atol=1e-14)
    with warnings.catch_warnings(action="ignore"):  # cvxpy's, on reading its sparse variables
        problem.solve(solver="CLARABEL")
    assert svmqp.kkt(problem).certificate.ok
    assert svmqp.solve(svmqp.dualize(problem).problem).objective == pytest.approx(s.objective)


@pytest.mark.parametrize(
    "write",
    [
        lambda X: cp.norm(X[0]) ** 2,
        lambda X: (row := X[0]) @ np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 0]]) @ row,
        lambda X: cp.quad_over_lin(X, 4) + cp.sum(X**1),
        lambda X: cp.sum_squares(X, axis=0) @ [1, 2, 3],
        lambda X: cp.sum(cp.square(X[0, [0, 0, 2]])),
        lambda X: cp.sum(cp.cumsum(cp.pos(X), axis=1)) + cp.sum(cp.cummax(X, axis=0)),
        lambda X: cp.tv(X[1]) + cp.norm(X, "inf") + cp.norm(X, 1),
        lambda X: cp.sum(cp.max(X, axis=1, keepdims=True)) + cp.ptp(X),
        lambda X: cp.sum(cp.maximum(X, X[0], 0.5)) + cp.sum(cp.scalene(X, 2, 3)),
        lambda X: cp.cvar(X[1], 0.5) - cp.sum_smallest(X, 2) + cp.sum_largest(X, 9),
        lambda X: cp.sum(cp.sum_largest(X, 2, axis=1)),
        lambda X: cp.abs(cp.pos(X[0, 0])) + cp.norm_inf(cp.minimum(X, 0)),
        lambda X: cp.sum(cp.abs(cp.stack([X, 2 * X]))) + cp.trace(X @ np.ones((3, 2))),
    ],
)
def test_an_atom_is_rewritten_to_its_own_value(write):
    X, at = cp.Variable((2, 3), name="X"), np.array([[1.0, -2, 0.25], [-0.5, 3, 2]])
    problem = cp.Problem(cp.Minimize(write(X)), [X == at])  # noqa: SIM300
    X.value = at
    for s in (pickle.loads(pickle.dumps(svmqp.solve(problem))), svmqp.kkt(problem)):
        assert s.certificate.ok
        assert s.objective == pytest.approx(problem.objective.value, rel=1e-12)


def test_the_problem_is_left_as_it_was():
    x, floor = cp.Variable(2, name="x", nonneg=True), cp.Parameter(value=1.0)
    problem = cp.Problem(cp.Minimize(cp.norm1(x - 2) + cp.sum_squares(x)), [cp.sum(x) >= 3 * floor])

    def state():
        held = x.value, problem.constraints[0].dual_value, problem.value, problem.status
        return repr((copy.deepcopy(held), str(problem), problem.constraints[0].label))

    for _ in range(2):  # before cvxpy has solved it, and after
        before = state()
        s = svmqp.solve(problem)
        svmqp.solve(svmqp.dualize(problem).problem)
        assert state() == before
        problem.solve(solver="CLARABEL")
        before = state()
        svmqp.kkt(problem)
        assert state() == before

    floor.value = 2.0
    s.value(x)[:] = 0
    assert_array_equal(s.value(x), [1.5, 1.5])
    assert_array_equal(svmqp.solve(problem).value(x), [3, 3])
    assert_array_equal(pickle.loads(pickle.dumps(s)).value("x"), [1.5, 1.5])


@pytest.mark.parametrize("solver", ["CLARABEL", "OSQP", "HIGHS"])
def test_kkt_checks_any_solver_and_sees_what_is_wrong(solver):
    w, target = cp.Variable(3, name="w"), np.array([2.0, 0.2, -3.0])
    cap = (cp.sum(w) <= -2).set_label("cap")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w - target) + cp.norm1(w)), [cap])
    problem.solve(solver=solver)
    assert svmqp.kkt(problem).certificate.ok

    optimum, multiplier = w.value, cap.dual_value
    cap.save_dual_value(-multiplier)
    assert svmqp.kkt(problem).certificate.worst.dual_infeasibility == "cap"
    cap.save_dual_value(multiplier)
    w.value = optimum + [1e-3, 0, -1e-3]  # noqa: RUF005
    s = svmqp.kkt(problem)
    assert not s.certificate.ok
    assert s.stationarity(w)[[0, 2]] == pytest.approx([2e-3, -2e-3], rel=1e-2)
    w.value = optimum + 1
    s = svmqp.kkt(problem)
    assert s.certificate.worst.primal_infeasibility == "cap"
    assert s.slack(cap) == pytest.approx(-3)
    assert s.objective == pytest.approx(problem.objective.value)


def test_an_exact_fit_has_an_optimum_of_zero():
    A, x = np.random.default_rng(0).normal(size=(40, 3)), cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - A @ [0.1, 0.2, 0.3])), [x >= 0])
    s = svmqp.solve(problem, solver="CLARABEL")
    assert s.certificate.ok
    assert s.objective == 0


def test_exact_report():
    x = cp.Variable(2, name="x")
    rows = [(x[0] + 2 * x[1] >= 0.1).set_label("need"), (cp.norm1(x) <= 1).set_label("room")]
    e = svmqp.solve(cp.Problem(cp.Minimize(cp.sum_squares(x)), rows)).exact()
    assert e.certificate.ok and e.certificate.gap == 0
    assert e.objective == Fraction(1, 500)
    assert list(e.value(x)) == [Fraction(1, 50), Fraction(1, 25)]
    assert (e.shadow_price("need"), e.slack("room")) == (Fraction(1, 25), Fraction(47, 50))
    assert "47/50" in repr(e)


def test_proofs_of_no_optimum_are_in_the_problems_names():
    x, y = pair(nonneg=True)
    rows = [(cp.abs(x - y) <= 1).set_label("near"), (x >= y + 3).set_label("far"), y <= 5]
    with pytest.raises(svmqp.InfeasibleError, match="near and far") as caught:
        svmqp.solve(cp.Problem(cp.Minimize(cp.square(x)), rows))
    assert list(caught.value.exact()[["near", "far", "constraint2"]]) == [-1, 1, 0]

    with pytest.raises(svmqp.UnboundedError, match="moves y") as caught:
        svmqp.solve(cp.Problem(cp.Maximize(y - cp.square(x)), [x + y >= 1]))
    assert caught.value.proof["x"] == 0 < caught.value.proof["y"]
    assert caught.value.exact()["y"] == 1


def test_roundoff_in_a_right_hand_side_is_met_or_named():
    x, roundoff = cp.Variable(3, name="x", nonneg=True), 0.1 + 0.2 - 0.3
    objective = cp.Minimize(cp.sum_squares(x) + x[0] + x[1])
    s = svmqp.solve(cp.Problem(objective, [x[0] - x[1] == roundoff, x[2] >= 1]))
    assert s.certificate.ok
    assert_array_equal(s.value(x), [roundoff, 0, 1])

    rows = [(x[0] + x[1] == -roundoff).set_label("balance"), x[2] >= 1]
    s = svmqp.solve(cp.Problem(objective, rows))
    assert s.objective == 1 and s.certificate.ok
    assert "read as 0: balance (-5.6e-17)" in s.certificate.assumptions[0]
    with pytest.raises(svmqp.InfeasibleError):
        svmqp.solve(cp.Problem(objective, [x[0] + x[1] == -1e-13, x[2] >= 1]))


def test_infinite_sides_and_repeated_names():
    a, b = cp.Variable(2, name="x"), cp.Variable(2, name="x")
    rows = [(a <= [1, np.inf]).set_label("cap"), (b <= 2).set_label("cap")]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(a - 3) - cp.sum(b)), rows)
    s = svmqp.solve(problem)
    assert list(s.variables.index) == ["x[0]", "x[1]", "x#2[0]", "x#2[1]"]
    assert_array_equal(s.slack(rows[0]), [0, np.inf])
    assert_array_equal(s.shadow_price("cap#2"), [-1, -1])
    assert svmqp.solve(svmqp.dualize(problem).problem).objective == pytest.approx(0, abs=1e-12)


@both_ways
def test_an_atom_may_share_a_constraints_label(report):
    x = cp.Variable(2, name="x")
    cost, cap = cp.sum_squares(x - 3).set_label("fit"), (x <= 1).set_label("fit")
    s = report(cp.Problem(cp.Minimize(cost), [cap]))
    assert s.certificate.ok
    assert_allclose(s.multiplier(cap), [4, 4], rtol=1e-6)


def test_display_keeps_names_as_text():
    x = cp.Variable(name="<b>x</b>")
    s = svmqp.solve(cp.Problem(cp.Maximize(x), [(x <= 2).set_label("<i>cap</i>")]))
    assert repr(s).startswith("Maximum 2, by HIGHS")
    assert "<i>cap</i>" in repr(s)
    assert "&lt;i&gt;cap" in s._repr_html_() and "<b>x" not in s._repr_html_()


def test_exact_report_of_huber_holds_only_fractions():
    x = cp.Variable(name="x")
    e = svmqp.solve(cp.Problem(cp.Minimize(cp.sum(cp.huber(x - np.array([0, 0, 5]), 0.1))))).exact()
    assert (e.value(x), e.value("outlier_1")[2]) == (Fraction(1, 20), Fraction(-97, 20))


@pytest.mark.parametrize(
    ("write", "optimum"),
    [
        (lambda x, y, p: (x, [x + 0.1 + 0.2 <= 0.3]), 0),
        (lambda x, y, p: (x, [x + 0.1 >= 0.3]), Fraction(1, 5)),
        (lambda x, y, p: (x, [x <= p - 0.1 - 0.2]), 0),
        (lambda x, y, p: (x, [x >= 3 * (p - 0.2)]), Fraction(3, 10)),
        (lambda x, y, p: (x, [3 * (0.1 * x) >= p]), 1),
        (lambda x, y, p: (p * x - 0.1 * x - 0.2 * x + y, [y >= 1]), 1),
        (lambda x, y, p: (p * x**2 - 0.1 * x**2 - 0.2 * x**2 + y, [y >= 1]), 1),
        (lambda x, y, p: (x, [p * x + 0.1 * y >= 0.1 * (x + y) + 0.2 * (x + y), x + y == 9]), 9),
        (lambda x, y, p: (x, [x >= 0.1 + 0.2]), Fraction("0.30000000000000004")),  # as it was given
    ],
)
def test_multiplying_out_adds_no_rounding_error(write, optimum):
    cost, constraints = write(*pair(nonneg=True), cp.Parameter(value=0.3))
    s = svmqp.solve(cp.Problem(cp.Minimize(cost), constraints))
    assert s.certificate.ok
    assert s.exact().objective == optimum


def test_an_infeasible_dual_is_reported_too():
    x, y = pair(nonneg=True)
    with pytest.raises(svmqp.InfeasibleError, match="both infeasible") as caught:
        svmqp.solve(cp.Problem(cp.Maximize(y - cp.square(x)), [x <= -1]))
    assert caught.value.ray["x"] == 0 < caught.value.ray["y"]
    with pytest.raises(svmqp.InfeasibleError, match="problem is infeasible") as caught:
        svmqp.solve(cp.Problem(cp.Minimize(y), [x <= -1]))
    assert caught.value.ray is None
