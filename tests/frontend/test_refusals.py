"""What is not a continuous LP or convex QP is refused, by name."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp

x = cp.Variable(2, name="x")
SADDLE = np.array([[1.0, 2.0], [2.0, 1.0]])


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


@pytest.mark.parametrize("function", [svmqp.solve, svmqp.kkt, svmqp.dualize])
@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (minimum(-(n := cp.Variable(name="n", integer=True)), n <= 2.5), "n is integer.*no shadow"),
        (minimum(cp.sum(cp.Variable(2, name="on", boolean=[(0,)]))), "on is boolean"),
        (minimum(cp.trace(cp.Variable((2, 2), name="S", PSD=True))), "S is PSD"),
        (minimum(cp.abs(cp.Variable(name="z", complex=True))), "z is complex"),
        (minimum(cp.sum(cp.abs(x - 1j))), "complex numbers"),
        (minimum(cp.norm(x)), r"pnorm \(norm2\)"),
        (minimum(cp.sum(cp.exp(x))), "atom exp"),
        (minimum(-cp.sqrt(x[0])), "sqrt"),
        (minimum(cp.sum(x**4)), "atom power"),
        (minimum(cp.quad_over_lin(x[0], x[1])), "quad_over_lin"),
        (minimum(x[0] * x[1]), r"not convex.*\(product\)"),
        (minimum((x[0] - 1e200) * (x[0] - 2e200)), "overflows"),
        (minimum(x[0] / x[1]), "not linear in its variables"),
        (minimum(x[0], (x @ x <= 1).set_label("ball")), "product is inside ball"),
        (minimum(x[0] * x[0] * x[0]), "product is inside"),
        (minimum((low := cp.min(x)) * low), "not convex: the atom min"),
        (minimum(x[0], cp.SOC(x[0], x).set_label("ball")), "ball is a SOC"),
        (minimum(x[0], (cp.sum_squares(x) <= 1).set_label("ball")), "sum_squares is inside ball"),
        (minimum(cp.pos(cp.square(x[0]) - 1)), "square is inside pos"),
        (minimum(cp.quad_form(x, cp.psd_wrap(SADDLE))), "not convex.*eigenvalue -1,"),
        (minimum(cp.quad_form(x, cp.psd_wrap(np.diag([1e10, -1e-9])))), "not convex"),
        (minimum(cp.quad_form(x, cp.psd_wrap(np.array([[0.0, 1], [1, 9]])))), "not convex"),
        (cp.Problem(cp.Maximize(cp.sum_squares(x))), "not concave.*sum_squares"),
        (minimum(cp.Parameter(value=-1) * cp.norm1(x), x <= 1), "not convex: the atom abs"),
        (minimum(x[0], cp.abs(x) == 1), "not convex: the atom abs"),
        (minimum(x[0], cp.cumsum(cp.pos(x)) >= 1), "not convex: the atom pos"),
        (minimum(cp.min(x), x >= 0), "not convex: the atom min"),
        (minimum(cp.square(cp.max(x))), "not convex: the atom max"),
        (minimum(cp.abs(cp.abs(x[0]) - 1)), "not convex: the atom abs"),
        (minimum(x[0], x >= cp.Parameter(name="floor")), "parameter floor has no value"),
        (minimum(x[0], (x >= [0, np.nan]).set_label("floor")), "NaN.*in floor"),
        (minimum(np.array([np.inf, 1]) @ x), "infinite coefficient in the objective"),
        (minimum(x[0], (x >= np.inf).set_label("floor")), r"floor\[0\] must lie from inf"),
        (minimum(x[0] / cp.Parameter(value=0.0)), "division by zero"),
        (minimum(x[0], x / np.array([1, 0]) <= 1), "division by zero"),
        (minimum(cp.sum_squares(x - 1) / 0), "division by zero"),
        (minimum(x[0], x <= 1 / cp.Parameter(value=0.0)), "division by zero"),
        (minimum(cp.quad_over_lin(x, 0)), "divides by 0"),
        (minimum(0), "no variables"),
        (svmqp.examples.diet(), "Pass its .problem"),
    ],
)
def test_refused(function, problem, message):
    with pytest.raises(svmqp.InputError, match=message):
        function(problem)


def test_semidefinite_matrices_are_told_from_nearly_semidefinite_ones():
    n = 300
    v, F = cp.Variable(n), np.random.default_rng(0).normal(size=(n, 3))
    difference = sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n)
    for singular in (F @ F.T, sparse.csc_array(difference.T @ difference)):
        svmqp.dualize(minimum(cp.quad_form(v, singular), v >= 1))  # no psd_wrap is needed
        with pytest.raises(svmqp.InputError, match="not convex"):
            svmqp.dualize(minimum(cp.quad_form(v, singular) - 1e-2 * cp.sum_squares(v), v >= 1))


def test_what_is_not_in_the_problem_is_named():
    problem = minimum(cp.sum(x), (x >= 1).set_label("floor"))
    with pytest.raises(svmqp.InputError, match="x has no value"):
        svmqp.kkt(problem)
    s, dual = svmqp.solve(problem), svmqp.dualize(problem)
    with pytest.raises(svmqp.InputError, match=r"not a constraint.*floor"):
        s.shadow_price(x >= 1)
    with pytest.raises(svmqp.InputError, match="not a variable"):
        s.value("y")
    with pytest.raises(svmqp.InputError, match="recover"):
        dual.recover(s)
    with pytest.raises(svmqp.InputError, match="primal"):
        dual.primal(x)
