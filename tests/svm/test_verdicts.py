"""What ``ok`` and ``NotSeparableError`` claim where rounding matters, against the exact oracle."""

from fractions import Fraction

import numpy as np
import pytest

import svmqp
from svmqp.boxqp import rays
from tests.campaign.families import case_of


def test_far_samples_are_read_as_decimals_or_the_verdict_says_otherwise():
    model = svmqp.HardMarginPrimal([1e12 + 0.1, 1e12 + 0.3], [0, 1])
    s = model.solve()
    assert s.objective == s.exact().objective == 50 and not s.certificate.assumptions
    binary = model.solve("CLARABEL")
    gap = Fraction(1e12 + 0.3) - Fraction(1e12 + 0.1)
    assert binary.objective == pytest.approx(float(2 / gap**2), rel=1e-9)
    assert "binary" in binary.certificate.assumptions[0]
    whole = svmqp.HardMarginPrimal([1e12 + 1, 1e12 + 3], [0, 1]).solve("CLARABEL")
    assert whole.certificate.ok and not whole.certificate.assumptions


def test_a_gaussian_kernel_says_when_the_reading_matters():
    X, kernel = np.array([0.1, 0.7, 1.3]), svmqp.kernels.Gaussian(1)
    near, far = (svmqp.KernelDual(X + start, [0, 1, 0], kernel).solve() for start in (0, 1e12))
    assert abs(near.objective - far.objective) > 1e-8
    assert not near.certificate.assumptions and "binary" in far.certificate.assumptions[0]


def test_a_doubtful_objective_is_confirmed_in_fractions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3))
    y = X[:, 0] ** 2 + 0.3 * rng.normal(size=700) > 0.7
    model = svmqp.KernelDual(X + 2000, y, svmqp.kernels.Polynomial(2))
    s = model.solve()
    assert s.objective == pytest.approx(float(s.exact().objective), rel=1e-9)
    with pytest.warns(svmqp.UncertifiedWarning, match="only known to be within"):
        model.solve("native")


def test_hulls_that_miss_by_a_hair_are_separable():
    X, y = np.array([[0, 0], [2, 2], [1, 1.00000000000001]]), [0, 0, 1]
    assert svmqp.HardMarginPrimal(X, y).solve().objective == pytest.approx(4e28)
    X[2, 1] = 1
    with pytest.raises(svmqp.NotSeparableError):
        svmqp.HardMarginPrimal(X, y).solve()


def test_a_plain_overlap_needs_no_fractions(monkeypatch):
    monkeypatch.delattr(rays, "_exact_ray")
    rng = np.random.default_rng(0)
    with pytest.raises(svmqp.NotSeparableError):
        svmqp.HardMarginPrimal(rng.normal(size=(200, 30)), np.arange(200) % 2).solve()


def test_an_overlap_on_a_rounded_grid_is_proved():
    rng = np.random.default_rng(0)
    for _ in range(5):
        X = np.unique(rng.integers(0, 6, (60, 3)), axis=0) / 7 - np.pi
        with pytest.raises(svmqp.NotSeparableError) as raised:
            svmqp.HardMarginPrimal(X, rng.integers(0, 2, len(X))).solve("CLARABEL")
        assert raised.value.exact().sum() == 2


def test_tiny_negative_alphas_on_far_samples_prove_nothing():
    X = np.r_[-1, np.repeat([1, 1e6], 100)]
    model, w = svmqp.HardMarginPrimal(X, X > 0, bias=False), 1 + 1e-5  # where 1 is optimal
    alpha = np.r_[0, np.repeat([w * w, (w - w * w) / 1e6], 100) / 100]
    certificate = model.certify(alpha, [w], tol=1e-6)
    assert certificate.residual < 1e-6 and not certificate.ok


def test_a_shortfall_within_tol_is_charged_at_c():
    model = svmqp.SoftMarginPrimal([-1, 1], [0, 1], C=1e12)
    assert model.certify(w=[1 - 1e-16], b=0).ok
    assert "add 2e+02" in model.certify(w=[1 - 1e-10], b=0).shortfall()


def test_certify_takes_the_values_that_cvxpy_holds():
    model = svmqp.HardMarginPrimal([-2, -1, 1, 3], [0, 0, 1, 1])
    assert model.certify(w=np.ones(1), b=np.array(0.0)).ok
    assert not model.certify(w=np.ones(1), b=np.array(0.1)).ok


@pytest.mark.parametrize("family", ["svm_big_c", "svm_offset", "svm_kernel", "svm_years"])
def test_the_optimum_in_its_nearest_floats_is_accepted(family):
    for seed in range(12):
        case = case_of(family, seed)
        if (truth := case.truth()).x is not None:
            alpha = np.array(truth.x, dtype=float)
            assert case.model.certify(alpha).ok, seed
            assert not case.model.certify(alpha * 0.99).ok, seed


def test_a_large_far_model_accepts_its_own_rounded_bias():
    X, y = svmqp.examples.overlapping(600)
    model = svmqp.SoftMarginPrimal(np.round(100 * X) + 1e12, y)
    s = model.solve()
    assert model.certify(s.alpha, s.w, s.b + 2 * np.spacing(s.b)).ok
    assert not model.certify(s.alpha, s.w, s.b + 0.01).ok
