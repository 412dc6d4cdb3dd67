"""Deriving a cvxpy problem: its letters, its limits, and what is said where no rule applies."""

import pickle
import re

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import InputError, derive
from tests.derive import textbook as book

a = np.array([1.0, 2, 3])
Q = np.array([[2, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
x, t = cp.Variable(3, name="x"), cp.Variable(name="t")
S = cp.Variable((3, 3), symmetric=True, name="S")


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def text(step):
    return " ".join(repr(step).split())


def assert_same_optimum(problem, d):
    optimum = svmqp.solve(problem).objective
    assert svmqp.solve(d.dual.problem, tol=1e-7).objective == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize(
    ("problem", "dual"),
    [
        (
            cp.Problem(cp.Maximize(a @ x), [np.triu(Q) @ x <= a + 1, x >= 0]),
            "minimize b^T lambda subject to A^T lambda >= c (from x) lambda >= 0",
        ),
        (
            cp.Problem(cp.Maximize(2 * x[0] + 3 * x[1]), [x[0] + 2 * x[1] + x[2] <= 4, x >= 0]),
            "subject to lambda >= 2 (from x[0]) 2 lambda >= 3 (from x[1])",
        ),
        (
            minimum(cp.quad_form(x, Q) / 2 + a @ x, cp.sum_squares(x) <= 1),
            "maximize -lambda - 1/4 c^T (1/2 P + lambda I)^-1 c",
        ),
        (
            minimum(cp.quad_form(x, np.outer(a, a)) + cp.sum(x), x >= -1),
            "maximize -1^T lambda - x^T P x subject to 2 P x + 1 = lambda",
        ),
        (
            minimum(cp.trace(Q @ S) - cp.log_det(S) + 0.1 * cp.sum(cp.abs(S))),
            "maximize log det(C + Y) + 3",
        ),
        (minimum(cp.normNuc(S), cp.diag(S) == a), "||Diag(nu)||_2 <= 1"),
        (minimum(cp.sigma_max(S), cp.diag(S) == a), "||Diag(nu)||_nuc <= 1"),
        (minimum(cp.norm(S, "fro"), cp.diag(S) == a), "||Diag(nu)||_F <= 1"),
        (minimum(cp.max(Q @ x - a), cp.sum(x) == 1), "z >= 0 (from r) 1^T z = 1 (from r)"),
        (minimum(cp.sum(cp.huber(t - a, 0.25))), "1^T nu = 0 (from t) |nu| <= 1/2 (from r)"),
        (
            minimum(cp.sum(cp.kl_div(x, a)), cp.sum(x) == 1, a @ x <= 2),
            "log(sum(exp(log(b) - lambda b)))",
        ),
        (
            minimum(2 * cp.sum(cp.rel_entr(x, 1)), 3 * cp.sum(x) == 2, a @ x <= 1),
            "log(sum(exp(-1/2 lambda c)))",
        ),
        (
            minimum(cp.quad_form(x, sparse.csr_array(Q)) + cp.tv(x), a @ x == 1),
            "(nu c + D^T z)^T P^-1 (nu c + D^T z)",
        ),
    ],
)
def test_other_duals_on_paper(problem, dual):
    d = derive(problem)
    assert dual in text(d.dual)
    assert_same_optimum(problem, d)


def letters(d):
    """Those that the derivation explains, in LaTeX."""
    lines = (line.pieces[0] for step in d for line in step._lines if line.pieces)
    return [latex.partition("{:}")[0] for plain, latex in lines if re.match(r"\S+: ", plain)]


def test_no_letter_is_used_twice_whatever_the_names():
    names = ["lambda", "λ", "nu", "mu", "A", "L", "g", "r", "b", "b", "lambda1", "I"]
    v = [cp.Variable(3, name=name, nonneg=k == 0) for k, name in enumerate(names)]
    loss = cp.norm(np.triu(Q) @ v[1] - a) + sum(map(cp.sum_squares, v))
    problem = minimum(loss, v[0] + v[2] >= 1, v[3] <= v[4] - 1, v[8] - v[9] == a**2)
    d = derive(problem)
    found = letters(d)
    assert len(found) == len(set(found)) == len(names) + 3 + 1 + 5  # data, residual, multipliers
    assert "J =" in text(d.lagrangian) and "psi =" in text(d.substitution)
    assert "b2: variable, vector of 3, also named b" in text(d.primal)
    assert_same_optimum(problem, d)


def test_an_array_keeps_its_letter_and_named_data_their_names():
    G, price = np.triu(Q), cp.Constant(a + 1, name="price")
    d = derive(minimum(price @ x + cp.norm(G @ x - a), G.T @ x <= a.copy(), -G @ x <= np.pi * t))
    assert "price^T x + ||A x - b||_2 subject to A^T x <= b" in text(d.primal)
    assert "-A x <= gamma t" in text(d.primal) and "gamma: scalar: 3.14159" in text(d.primal)


def test_data_that_are_only_nearly_symmetric_are_not_taken_to_be():
    C = Q + 1e-9 * np.triu(Q)
    assert "sym(C" in text(derive(minimum(cp.sum(cp.multiply(C, S)), S >> 0)).dual)


def hostile():
    v = cp.Variable(3, name=r"\evil{$}#0 ?")
    weight = cp.Parameter(name="100% & <b>_x^", nonneg=True, value=2)
    return minimum(weight * cp.sum_squares(v), (a @ v >= 1).set_label("\\bad}\n~"))


def test_names_stay_text():
    d = derive(hostile())
    assert not re.search(r"\\bad|\\evil|<b>|(?<!\\)%", d.latex() + d._repr_latex_())
    assert r"||\evil{$}#0 ?||_2^2" in repr(d)
    assert not re.search(r"\\(text|math)bf|(?<!\\)\\ ", d._repr_latex_())


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (minimum(cp.tr_inv(S), cp.trace(S) <= 1), "tr_inv"),
        (minimum(t + cp.transforms.indicator([t >= 1])), "indicator"),
        (minimum(cp.norm1(cp.kron(cp.Parameter((3, 3), value=Q), S) - 1)), "kron"),
        (minimum(cp.sum(cp.cummax(x)), x >= a), "cummax"),
        (minimum(cp.trace(S), cp.log_det(S) >= 1), "log_det in a constraint"),
        (minimum(t, cp.ExpCone(x[0], x[1], t), x == 1), "ExpCone"),
        (minimum(cp.sum_squares(x), x >= [1, -np.inf, 2]), "infinite data"),
        (minimum(x @ x - cp.sum(x) ** 2 / 3, x[0] - x[1] == 2), "a model that is convex only"),
        (minimum(cp.norm(cp.Variable(3, complex=True) - 1j * a) + t, t >= 1), "complex numbers"),
        (minimum(cp.sum_squares(cp.Variable((2, 2, 2)) - t), t >= 1), "arrays of more than two"),
        (minimum(t - 0 * cp.log(t), t >= 1), "log(t) with weight 0"),
        (minimum([1, 0, 1] @ cp.square(x) + x[1], x >= 1), "x^2 with weight 0"),
        (minimum(cp.power(t, 6) + t, t >= 1), "power 6"),
    ],
)
def test_what_has_no_rule_gets_the_conic_dual(problem, reason):
    d = derive(problem)
    assert f"There is no rule for {reason}" in text(d.substitution)
    assert "conic dual" in d.dual.explanation
    assert repr(svmqp.dualize(problem)).split()[1] in text(d.dual)
    assert set(d.dual.problem.var_dict) == set(svmqp.dualize(problem).problem.var_dict)
    assert "objective" in text(d.kkt)


@pytest.mark.parametrize(
    "problem",
    [
        minimum(-cp.norm(x), x <= 1),
        minimum(cp.quad_form(x, cp.psd_wrap(Q - np.eye(3))), x <= 1),
        minimum(cp.Variable(integer=True) + cp.Parameter()),
        minimum(0),
    ],
)
def test_what_dualize_refuses_is_refused(problem):
    with pytest.raises(InputError) as expected:
        svmqp.dualize(problem)
    with pytest.raises(InputError, match=re.escape(str(expected.value))):
        derive(problem)


def test_the_dual_stands_without_a_solution():
    weight = cp.Parameter(name="weight", nonneg=True)
    unset = minimum(cp.sum_squares(x - a) + weight * cp.norm1(x))
    d = derive(unset)
    assert "weight has no value" in text(d.kkt) and "||nu||_inf <= weight" in text(d.dual)
    weight.value = 3
    assert_same_optimum(unset, d)

    d = derive(minimum(cp.sum(x), x >= 1, cp.sum(x) <= 1))
    assert "infeasible" in text(d.kkt)
    assert d.dual.problem.solve(solver="CLARABEL") == np.inf
    assert "unbounded" in text(derive(minimum(t, t <= 1)).kkt)


def test_an_uncertified_point_is_said_to_be():
    with pytest.warns(svmqp.UncertifiedWarning):
        d = derive(minimum(t, t**2 <= 0))
    assert "not certified" in d.kkt.explanation and "-1/4 lambda^-1" in text(d.dual)


def test_an_equation_has_the_sign_of_the_solutions_multiplier_however_it_is_typed():
    y = cp.Variable(3, name="y")
    for left, right in [(Q @ x, cp.multiply(a, y)), (cp.Constant(a), x), (x + 1, y)]:
        for equation in (left == right, right == left):
            problem = minimum(cp.sum_squares(x) + cp.sum_squares(y - 3), equation)
            d, nu = derive(problem), svmqp.solve(problem).multiplier(equation)
            assert svmqp.solve(d.dual.problem).value("constraint0") == pytest.approx(nu)
            assert f"nu = [{', '.join(f'{entry:.4g}' for entry in nu)}]" in text(d.kkt)


@pytest.mark.parametrize("sense", [1, -1])
def test_a_qp_from_a_loop_is_stacked(sense):
    rng = np.random.default_rng(0)
    v = [cp.Variable(nonneg=k % 2 == 0, name=f"v{k}") for k in range(50)]
    rows = [v[k] + rng.uniform() * v[k - 1] >= rng.normal() for k in range(50)]
    rows += [v[0] <= 0.1, v[1] == 2]
    cost = sum((entry - 1) ** 2 for entry in v) + cp.abs(v[3])
    problem = cp.Problem(cp.Minimize(cost) if sense > 0 else cp.Maximize(1 - cost), rows)
    d = derive(problem)
    assert "x lists the entries of v0, v1" in text(d.primal) and len(repr(d)) < 6_000
    assert set(d.dual.problem.var_dict) >= {"inequalities", "equations", "lower"}
    assert_same_optimum(problem, d)


def test_a_cone_model_from_a_loop_is_abridged():
    problem = minimum(cp.sum(x), *(cp.norm(x - k / 70) <= 2 for k in range(70)))
    d = derive(problem)
    assert "and 64 more constraints" in text(d.primal) and len(repr(d)) < 4_000
    assert_same_optimum(problem, d)


def test_the_text_does_not_grow_with_the_data():
    n = 20_000
    z, P = cp.Variable(n), sparse.diags_array([-1.0, 3, -1], offsets=[-1, 0, 1], shape=(n, n))
    d = derive(minimum(cp.quad_form(z, cp.psd_wrap(P)), cp.sum(z) == n))
    assert len(repr(d)) < 2_000 and "20,000 by 20,000 matrix" in text(d.primal)
    assert d.dual.problem.is_dcp()


def test_the_problem_is_only_read_and_the_derivation_can_be_pickled():
    problem = book.water_filling()
    d = pickle.loads(pickle.dumps(derive(problem)))
    assert problem.variables()[0].value is None and problem.constraints[0].dual_value is None
    assert_same_optimum(problem, d)


def test_what_a_derivation_lacks_is_explained():
    d = derive(book.least_norm())
    assert [step.title for step in d][-2:] == ["Complementary slackness", "KKT conditions"]
    with pytest.raises(InputError, match="Only an SVM"):
        _ = d.linear_system
    with pytest.raises(AttributeError, match="Only the dual"):
        _ = d.primal.problem
    with pytest.raises(InputError, match="Only a cvxpy problem"):
        _ = derive(svmqp.examples.diet()).kkt
    with pytest.raises(InputError, match="always derived in letters"):
        derive(book.least_norm(), {"c": True})
    with pytest.raises(InputError, match="time_limit"):
        derive(book.least_norm(), time_limit=-1)


def test_a_dual_that_is_a_constant_can_be_solved():
    x = cp.Variable(2, name="x")
    d = svmqp.derive(cp.Problem(cp.Minimize(cp.sum(cp.power(x, 4) - 4 * x))))
    assert svmqp.solve(d.dual.problem).objective == pytest.approx(-6)


def test_a_multiple_of_ones_is_not_two_numbers_side_by_side():
    x = cp.Variable(3, name="x")
    d = svmqp.derive(cp.Problem(cp.Maximize(2 * cp.sum(cp.entr(x))), [x[0] <= 0.1]))
    assert "2 * 1" in str(d.stationarity)
