"""Regression, one class and nu: against paper, cvxpy's own solve of the statements, and LIBSVM."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm

import svmqp
from svmqp import EpsilonRegression, InputError, NuClassification, NuRegression, OneClass
from svmqp.boxqp.engine import interior
from svmqp.kernels import Gaussian, Linear, Polynomial, Precomputed

KINDS = [EpsilonRegression, NuRegression, NuClassification, OneClass]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def samples(seed, n=40, d=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)).round(2)
    return X + 1, (np.sin(X[:, 0]) + X[:, 1] / 2 + 0.2 * rng.normal(size=n)).round(2)


def build(kind, X, t, kernel, nu=0.55, weight=None):
    if kind is OneClass:
        return kind(X, kernel, nu, weight)
    if kind is NuClassification:
        return kind(X, t > np.median(t), kernel, nu, weight)
    return kind(X, t, kernel, 3.0, nu if kind is NuRegression else 0.15, weight)


def native(model):
    """The first try alone, so that no fallback can hide a fault."""
    s = model.solve("native")
    assert s.certificate.ok and len(s.attempts) == 1
    return s


def test_a_tube_on_paper():
    """The middle target lies above the tube, and the outer two on its lower edge."""
    s = EpsilonRegression([0, 1, 3], [0, 2, 3], C=2, epsilon=0.25).solve().exact()
    assert (s.objective, s.w[0], s.b) == (Fraction(3, 2), 1, Fraction(1, 4))
    assert list(s.beta) == [Fraction(-5, 3), 2, Fraction(-1, 3)]
    assert list(s.table()["role"]) == [
        "free support vector", "outside the tube", "free support vector"
    ]  # fmt: skip


def test_one_class_on_paper():
    """By symmetry the two near samples share nu n = 3/2."""
    s = OneClass([[1, 2], [2, 1], [3, 3]], Linear(), nu=0.5).solve()
    assert list(s.exact().alpha) == [Fraction(3, 4), Fraction(3, 4), 0]
    assert s.value("rho") == pytest.approx(27 / 4) and s.margin == pytest.approx(3 / 2**0.5)
    assert list(s.predict([[1, 2], [1, 1], [9, 9]])) == [1, -1, 1]


@each_kind
@pytest.mark.parametrize("seed", range(6))
def test_the_native_solver_is_held_to_both_statements(kind, seed):
    X, t = samples(seed)
    kernel = [Linear(), Gaussian(0.5), Polynomial(2)][seed % 3]
    weight = np.random.default_rng(seed).choice([0, 0.5, 1, 2], 40) if seed > 2 else None
    model = build(kind, X, t, kernel, weight=weight)
    s = native(model)
    for side in model, model.dual():
        assert s.objective == pytest.approx(side.problem.solve("CLARABEL"), rel=1e-6)
        raw, polished = side.solve("CLARABEL"), side.solve("OSQP")
        for other in raw, polished:
            assert other.certificate.ok and len(other.attempts) == 1
            assert other.decision_function(X) == pytest.approx(s.decision_function(X), abs=1e-7)


@each_kind
@pytest.mark.parametrize("primal", [True, False])
def test_a_solver_s_own_point_is_mapped_back_with_no_polish_to_mend_it(kind, primal):
    X, t = samples(0)
    model = build(kind, 30 * X, 1e3 + 50 * t, Linear())
    side = model if primal else model.dual()
    raw, s = side.solve("CLARABEL", tol=1e-3, polish=False), native(model)
    assert raw.w == pytest.approx(s.w, rel=1e-3) and raw.b == pytest.approx(s.b, rel=1e-3)


@each_kind
def test_values_and_prices_are_those_of_the_statements(kind):
    model = build(kind, *samples(1), Linear(), nu=0.53)  # rho is unique if nu n is not whole
    s = model.solve()
    for side in model, model.dual():
        general = svmqp.solve(side.problem)
        for name in side.variables:
            assert s.value(name) == pytest.approx(general.value(name), abs=1e-7), name
        for label in side.constraints:
            assert s.shadow_price(label) == pytest.approx(general.shadow_price(label), abs=1e-7)
            assert s.multiplier(label) == pytest.approx(general.multiplier(label), abs=1e-7)


@each_kind
@pytest.mark.parametrize("stored", ["dense", "sparse", "precomputed"])
def test_scores_are_libsvm_s(kind, stored):
    X, t = samples(2, n=1600, d=6)  # enough for shrinking
    kernel, weight = Gaussian(0.2), np.random.default_rng(0).choice([0.5, 1, 2], 1600)
    given = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": kernel(X, X)}[stored]
    model = build(kind, given, t, Precomputed() if stored == "precomputed" else kernel, 0.4, weight)
    s, options = native(model), {"gamma": 0.2, "tol": 1e-8}
    if kind in (OneClass, NuClassification):
        peer = (svm.OneClassSVM if kind is OneClass else svm.NuSVC)(nu=0.4, **options)
        expected = peer.fit(X, model.y, weight).decision_function(X)
        expected *= s.value("rho") if kind is NuClassification else 1
    else:
        peer = svm.NuSVR(nu=0.4, C=3, **options) if kind is NuRegression else None
        expected = (peer or svm.SVR(epsilon=0.15, C=3, **options)).fit(X, t, weight).predict(X)
    assert s.decision_function(given) == pytest.approx(expected, abs=1e-4)


@each_kind
def test_the_linear_methods_agree_with_the_kernel_one(kind, monkeypatch):
    """Coordinate descent on wide sparse rows, and the interior-point method on a sample first."""
    monkeypatch.setattr(interior, "_SAMPLE_FROM", 0)
    rng = np.random.default_rng(0)
    wide = sparse.random_array((150, 900), density=0.02, rng=rng, format="csr")
    for X, t in (wide, wide @ rng.normal(size=900)), samples(3, n=1300, d=2):
        s = native(build(kind, X, t, Linear()))
        other = build(kind, Linear()(X, X), t, Precomputed()).solve("native", tol=1e-8)
        assert s.objective == pytest.approx(other.objective, rel=2e-8)


@pytest.mark.parametrize("kind", KINDS[1:], ids=lambda kind: kind.__name__)
@pytest.mark.parametrize("seed", range(12))
def test_nu_bounds_the_shares_of_errors_and_of_support_vectors(kind, seed):
    rng = np.random.default_rng(seed)
    weight, nu = rng.choice([0.5, 1, 2], 120), rng.uniform(0.3, 0.75)
    kernel = [Linear(), Gaussian(0.1)][seed % 2]
    s = native(build(kind, *samples(seed, 120), kernel, nu, weight))
    assert weight[s.slack > 0].sum() <= nu * weight.sum() <= weight[s.support].sum()


@pytest.mark.parametrize("seed", range(3))
def test_nu_is_another_way_to_choose_C_or_epsilon(seed):
    X, t = samples(seed)
    s = build(NuClassification, X, t, Gaussian(0.5)).solve()
    same = svmqp.KernelDual(X, s.model.y, Gaussian(0.5), C=1 / s.value("rho")).solve()
    assert same.alpha * s.value("rho") == pytest.approx(s.alpha, abs=1e-8)
    s = build(NuRegression, X, t, Gaussian(0.1)).solve()
    same = EpsilonRegression(X, t, Gaussian(0.1), 3.0, s.value("epsilon")).solve()
    assert same.beta == pytest.approx(s.beta, abs=1e-8)


@each_kind
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2)], ids=repr)
def test_fractions_agree_and_survive_pickling(kind, kernel):
    s = pickle.loads(pickle.dumps(build(kind, *samples(4, 12, 2), kernel).dual().solve()))
    exact = s.exact()
    assert exact.certificate.gap == 0 and float(exact.objective) == pytest.approx(s.objective)
    assert exact.beta.astype(float) == pytest.approx(s.beta, abs=1e-8)
    assert float(exact.margin) == pytest.approx(s.margin)
    assert list(exact.table()["role"]) == list(s.table()["role"])


@each_kind
def test_a_neighbour_s_optimum_is_not_certified(kind):
    X, t = samples(5)
    model = build(kind, X, t, Gaussian(0.1))

    def alpha(s):
        return (s.alpha, s.value("alpha_star")) if "Regression" in kind.__name__ else s.alpha

    assert model.certify(alpha(model.solve()), b=model.solve().b).ok
    assert not model.certify(alpha(build(kind, X, t, Gaussian(0.1001)).solve())).ok
    if kind is not EpsilonRegression:
        wrong = model.certify(alpha(build(kind, X, t, Gaussian(0.1), nu=0.550001).solve()))
        assert wrong.stationarity > 1e-9


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("solver", ["native", "auto"])
def test_distant_targets_cost_no_digits(kind, solver):
    X, t = samples(6)
    t = np.round(100 * t)
    near, far = (build(kind, X, t + shift, Gaussian(0.5)).solve(solver) for shift in (0, 1e12))
    assert far.certificate.ok and far.certificate.assumptions == ()
    assert far.beta == pytest.approx(near.beta, abs=1e-10)
    assert far.b - 1e12 == pytest.approx(near.b, abs=1e-3)


def test_targets_whose_last_digits_matter_are_said_to_be_binary():
    X, t = samples(6)
    [assumption] = EpsilonRegression(X, t + 1e12, Gaussian(0.5)).solve().certificate.assumptions
    assert "binary values" in assumption


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("solver", ["native", "auto"])
def test_constant_targets_are_fitted_by_the_bias(kind, solver):
    s = build(kind, samples(0)[0], np.full(40, 0.1), Gaussian(0.5)).solve(solver)
    assert s.objective == 0 and s.support.size == 0 and s.b == pytest.approx(0.1)


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_a_tube_of_no_width(solver):
    X, t = samples(7, 20)
    s = NuRegression(X, t, Gaussian(3.0), C=100, nu=0.5).solve(solver)
    assert s.value("epsilon") == 0 and s.predict(X) == pytest.approx(t, abs=1e-9)


@pytest.mark.parametrize("solver", ["native", "auto"])
def test_too_small_a_nu_has_the_optimum_0_and_says_so(solver):
    X, _ = samples(8, 200)
    noise = np.random.default_rng(0).random(200) < 0.5
    for model in NuClassification(X, noise, nu=0.1), OneClass(X - 1, Linear(), nu=0.1):
        s = model.solve(solver)
        assert s.objective == 0 and not s.w.any() and s.value("rho") == 0
        assert "taken to be 0" in s.certificate.assumptions[0]
    with pytest.warns(svmqp.UncertifiedWarning, match="Raise nu"):
        NuClassification(X[:, 0], noise, Gaussian(0.01), nu=0.1).solve()


def test_an_infeasible_nu_is_refused_with_the_largest_feasible_one():
    X, y = samples(0, 11)[0], np.arange(11) < 3
    with pytest.raises(InputError, match=r"largest feasible nu is 0\.545454,.*\(3 of 11\)"):
        NuClassification(X, y, nu=0.546)
    for nu in 0.545454, 6 / 11, np.nextafter(6 / 11, 1):
        s = NuClassification(X, y, nu=nu).solve()
        assert s.alpha[:3] == pytest.approx(1, abs=1e-5) and s.exact().certificate.ok


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: OneClass([1, 2], Linear(), nu=0), "above 0 and at most 1"),
        (lambda: NuRegression([1, 2], [1, 2], nu=1.1), "above 0 and at most 1"),
        (lambda: NuRegression([1, 2], [1, 2], nu=None), "nu must be a number"),
        (lambda: EpsilonRegression([1, 2], [1, 2], epsilon=-1), "0 or more"),
        (lambda: EpsilonRegression([1, 2], [1, 2], C=np.inf), "finite"),
        (lambda: EpsilonRegression([1, 2], [1, np.nan]), r"y\[1\]"),
        (lambda: EpsilonRegression([1, 2], ["a", "b"]), "real numbers"),
        (lambda: EpsilonRegression([1, 2], 3), "a target a row"),
        (lambda: EpsilonRegression([1, 2], [1e308, -1e308]), "rescale y"),
        (lambda: OneClass([1, 2], Linear(), sample_weight=0), "no sample is left"),
        (lambda: EpsilonRegression([1, 2, 3], [1, 2, 3]).certify([0, 0, 0]), "is a pair"),
        (lambda: svmqp.c_path(NuClassification([1, 2], [0, 1]), 1, 2), "soft-margin"),
        (lambda: svmqp.leave_one_out(OneClass([1, 2], Linear())), "soft-margin"),
    ],
)
def test_bad_input_is_refused(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


def test_a_frame_keeps_its_labels_and_a_solution_is_a_warm_start():
    X, t = samples(9)
    frame = pd.DataFrame(X, index=[f"r{i}" for i in range(40)], columns=list("abc"))
    model = EpsilonRegression(frame, pd.Series(t), Gaussian(0.5))
    s = model.solve("native", warm_start=model.solve())
    assert list(s.table().index) == list(frame.index)
    assert s.predict(frame[list("cab")]) == pytest.approx(s.table()["f(x)"].to_numpy())


def test_multipliers_that_cancel_make_no_support_vector():
    # Samples 1 and 2 take the bounds -C and C, so the balance leaves nothing for sample 0.
    s = EpsilonRegression([1, 0, 1], [-1, -2, 1], Gaussian(0.5), C=0.1, epsilon=0).solve()
    assert list(s.support) == [1, 2] and s.beta[0] == 0


@pytest.mark.parametrize(("C", "epsilon", "gamma"), [(1e6, 1e-3, 0.1), (1e8, 0.1, 2)])
@pytest.mark.parametrize("solver", ["native", "auto"])
def test_at_a_huge_C_what_rounding_leaves_outside_the_tube_costs_less_than_tol(
    C, epsilon, gamma, solver
):
    x = np.sort(5 * np.random.default_rng(0).random(80))
    s = EpsilonRegression(x, np.sin(x), Gaussian(gamma), C, epsilon).solve(solver)
    excess = np.maximum(abs(s.predict(x) - np.sin(x)) - epsilon, 0)
    assert s.certificate.ok and C * excess.sum() <= s.certificate.tol * s.objective
    smaller = EpsilonRegression(x, np.sin(x), Gaussian(gamma), 1e3, epsilon).solve(tol=1e-8)
    assert s.objective == pytest.approx(smaller.objective, rel=1e-8)


@pytest.mark.parametrize("kind", [EpsilonRegression, NuRegression])
@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.5)])
@pytest.mark.parametrize("far", [1e12, 1e15])
def test_how_far_a_target_is_outside_the_tube_does_not_matter(kind, kernel, far):
    X, t = samples(3)
    near, wild = (kind(X, np.append(first, t[1:]), kernel) for first in (100, far))
    for solver in "native", "auto":
        assert wild.solve(solver).predict(X) == pytest.approx(near.solve().predict(X), abs=1e-7)


def test_what_an_outlier_pays_does_not_hide_a_wrong_answer():
    X, t = samples(3)
    t[0] = 1e15
    above, below = np.eye(40)[0], np.eye(40)[1]
    assert not EpsilonRegression(X, t).certify(alpha=(above, below)).ok


@pytest.mark.parametrize("kind", [NuClassification, OneClass])
@pytest.mark.parametrize("far", [1e10, 1e13, 1e18])
def test_how_far_a_sample_is_beyond_the_margin_does_not_matter(kind, far):
    x = np.array([3, 3.2, 7, 2.5, 7.1, 3.3, 6.5, 2.9, 7.4])
    near, wild = (
        build(kind, v, v - 5, Linear(), 0.35).solve()
        for v in (np.append(x, 100), np.append(x, far))
    )
    assert (*wild.w, wild.b) == pytest.approx((*near.w, near.b))
    assert list(wild.table()["role"]) == list(near.table()["role"])
    assert not wild.certificate.assumptions
