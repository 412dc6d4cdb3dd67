"""SVMs as students type them in cvxpy, against the textbook models' own solutions."""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pytest

import svmqp
from svmqp import examples, plot
from svmqp.kernels import Gaussian, Linear, Polynomial
from svmqp.svm.handwritten import read_svm

X, y = examples.overlapping(20)
w, b, xi, alpha = cp.Variable(2), cp.Variable(), cp.Variable(20), cp.Variable(20)
half, margins, C = cp.sum_squares(w) / 2, cp.multiply(y, X @ w + b), 2
soft, up = cp.Minimize(half + C * cp.sum(xi)), y > 0
positive = cp.Variable(20, nonneg=True)
column = cp.Variable((2, 1))
signed = cp.sum_squares(X.T @ cp.multiply(y, alpha)) / 2
boxed = cp.Variable(20, bounds=[0, C])

SOFT = {
    "plain": (soft, [margins >= 1 - xi, xi >= 0]),
    "turned": (soft, [-xi <= 0, 1 - xi - margins <= 0]),
    "scaled": (soft, [3 * margins + 3 * xi >= 3, xi >= 0]),
    "minus b": (soft, [cp.multiply(y, X @ w - b) >= 1 - xi, xi >= 0]),
    "loop": (soft, [xi >= 0, *(y[i] * (X[i] @ w + b) >= 1 - xi[i] for i in range(19, -1, -1))]),
    "by class": (soft, [X[up] @ w + b >= 1 - xi[up], X[~up] @ w + b <= xi[~up] - 1, xi >= 0]),
    "nonneg": (cp.Minimize(half + C * cp.sum(positive)), [margins >= 1 - positive]),
    "hinge": (cp.Minimize(half + C * cp.sum(cp.pos(1 - margins))), []),
    "maximum": (cp.Maximize(-half - C * cp.sum(xi)), [margins >= 1 - xi, xi >= 0]),
    "column": (
        cp.Minimize(
            cp.sum_squares(column) / 2
            + C * cp.sum(cp.pos(1 - cp.multiply(y[:, None], X @ column + b)))
        ),
        [],
    ),
    "lambda": (cp.Minimize(half / (20 * C) + cp.mean(cp.pos(1 - margins))), []),
    "no half": (cp.Minimize(2 * half + 2 * C * cp.sum(xi)), [margins >= 1 - xi, xi >= 0]),
    "norm1": (cp.Minimize(half + C * cp.norm1(xi)), [margins >= 1 - xi, xi >= 0]),
    "pos": (cp.Minimize(half + C * cp.sum(cp.pos(xi))), [margins >= 1 - xi]),
    "dual max": (
        cp.Maximize(cp.sum(alpha) - signed),
        [alpha >= 0, cp.max(alpha) <= C, y @ alpha == 0],
    ),
    "dual abs": (
        cp.Maximize(cp.sum(alpha) - signed),
        [alpha >= 0, cp.abs(alpha) <= C, y @ alpha == 0],
    ),
    "dual": (cp.Maximize(cp.sum(alpha) - signed), [alpha >= 0, alpha <= C, y @ alpha == 0]),
    "dual turned": (
        cp.Minimize(signed - cp.sum(alpha)),
        [-alpha >= -C, alpha >= 0, alpha @ y == 0],
    ),
    "dual bounds": (
        cp.Maximize(cp.sum(boxed) - cp.quad_form(cp.multiply(y, boxed), cp.psd_wrap(X @ X.T)) / 2),
        [y @ boxed == 0],
    ),
}


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def assert_same(read, true, tol=1e-8):
    assert (read.model.C, read.model.bias) == (pytest.approx(true.model.C), true.model.bias)
    assert np.array_equal(read.support, true.support)
    assert np.allclose(read.alpha, true.alpha, atol=tol)
    assert np.allclose(read.decision_function(X), true.decision_function(X), atol=tol)


@pytest.mark.parametrize("name", SOFT)
def test_every_spelling_of_the_soft_margin_is_read(name):
    read = read_svm(cp.Problem(*SOFT[name]), X, y, Linear())
    assert_same(read, svmqp.SoftMarginPrimal(X, y, C).solve())
    assert read.certificate.ok


def test_a_solvers_own_point_has_its_support_vectors():
    problem = cp.Problem(*SOFT["plain"])
    problem.solve(cp.CLARABEL)
    read = read_svm(svmqp.kkt(problem), X, y, Linear())
    assert_same(read, svmqp.SoftMarginPrimal(X, y, C).solve(), 1e-5)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    "samples", [[[-1, 0], [2, 1]], [[-1], [2]], [[-1, 0], [2, 1], [2, 1], [3, 3]]], ids=str
)
def test_sizes_that_coincide_and_equal_samples(samples, bias):
    A = np.array(samples, float)
    signs, v = np.sign(A[:, 0]), cp.Variable(A.shape[1])
    rows = [cp.multiply(signs, A @ v + b if bias else A @ v) >= 1]
    read = read_svm(cp.Problem(cp.Minimize(cp.sum_squares(v) / 2), rows), A, signs, Linear())
    true = svmqp.HardMarginPrimal(A, signs, bias).solve()
    assert read.certificate.ok and np.allclose([*read.w, read.b], [*true.w, true.b])


def test_costs_that_differ_are_weights():
    costs = np.where(up, 3.0, 0.5)
    problem = cp.Problem(cp.Minimize(half + costs @ xi), [margins >= 1 - xi, xi >= 0])
    true = svmqp.SoftMarginPrimal(X, y, 3, sample_weight=costs / 3).solve()
    assert_same(read_svm(problem, X, y, Linear()), true)


@pytest.mark.parametrize("length", [cp.sum_squares, cp.norm])
def test_any_measure_of_length_gives_the_hard_margin(length):
    A, signs = examples.separable()
    problem = cp.Problem(cp.Minimize(length(w)), [cp.multiply(signs, A @ w + b) >= 1])
    read = read_svm(problem, A, signs, Linear())
    assert_same(read, svmqp.HardMarginPrimal(A, signs).solve())
    assert read.certificate.ok


@pytest.mark.parametrize("figure", [plot.boundary, plot.multipliers, plot.losses])
def test_a_point_that_is_not_optimal_is_drawn_as_it_is_and_flagged(figure):
    problem = cp.Problem(*SOFT["plain"])
    problem.solve(cp.CLARABEL)
    w.value = w.value + 0.1
    verdict = svmqp.kkt(problem)
    assert np.array_equal(read_svm(verdict, X, y, Linear()).w, w.value)
    assert "not certified" in figure(verdict, X=X, y=y).get_title()


def test_a_dual_without_its_equation_is_said_to_have_no_bias():
    problem = cp.Problem(cp.Maximize(cp.sum(alpha) - signed), [alpha >= 0, alpha <= C])
    assert plot.boundary(problem, X=X, y=y).get_title().startswith("C = 2, no bias: margin")


def test_a_kernel_is_needed_and_checked():
    model = svmqp.KernelDual(X, y, Gaussian(sigma=1), C)
    assert_same(read_svm(model.problem, X, y, model.kernel), model.solve())
    with pytest.raises(svmqp.InputError, match="as kernel="):
        plot.boundary(model.problem, X=X, y=y)


@pytest.mark.parametrize(
    ("objective", "rows", "message"),
    [
        (soft, [X @ w + b >= 1 - xi, xi >= 0], "not an SVM of these samples"),
        (soft, [margins >= -1 - xi, xi >= 0], "not an SVM of these samples"),
        (soft, [margins <= 1 + xi, xi >= 0], "not an SVM of these samples"),
        (soft, [margins[1:] >= 1 - xi[1:], xi >= 0], "not an SVM of these samples"),
        (cp.Minimize(half + cp.sum_squares(xi)), [margins >= 1 - xi], "fixed cost"),
        (cp.Minimize(cp.norm1(w) + cp.sum(xi)), SOFT["plain"][1], "stationarity"),
        (cp.Minimize(half + 10 * b**2 + cp.sum(xi)), SOFT["plain"][1], "stationarity"),
        (SOFT["dual"][0], [alpha <= C, y @ alpha == 0], "dual infeasibility.*alpha >= 0"),
    ],
)
def test_what_is_no_svm_is_refused(objective, rows, message):
    with pytest.raises(svmqp.InputError, match=message):
        plot.boundary(cp.Problem(objective, rows), X=X, y=y)


@pytest.mark.parametrize("figure", [plot.boundary, plot.multipliers, plot.losses, plot.lifting])
def test_each_figure_is_that_of_the_textbook_model(figure):
    def pixels(ax):
        ax.figure.canvas.draw()
        return np.array(ax.figure.canvas.buffer_rgba(), float)

    model = svmqp.KernelDual(X, y, Polynomial(2, coef0=0), C)
    written = figure(model.primal().problem, X=X, y=y, kernel=model.kernel)
    assert np.abs(pixels(written) - pixels(figure(model.solve()))).mean() < 0.01
    with pytest.raises(svmqp.InputError, match="pass its data"):
        figure(model.problem)
    with pytest.raises(svmqp.InputError, match="has its own"):
        figure(model.solve(), X=X, y=y)
