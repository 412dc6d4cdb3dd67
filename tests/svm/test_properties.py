"""Seeded properties that any correct SVM solver must have."""

import math

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

import svmqp
from svmqp.kernels import Gaussian, Linear, Polynomial, Precomputed

KERNELS = [Linear(), Gaussian(0.5), Polynomial(), Linear() + Gaussian(1)]
seeds = pytest.mark.parametrize("seed", range(12))


def draw(seed):
    """Every third problem lies on a small grid, and so is full of ties and duplicates."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(8, 40), rng.integers(1, 5)
    y = rng.permutation(np.resize([-1, 1, 1], n))
    X = rng.normal(size=(n, d)) + 0.6 * y[:, None]
    options = {"kernel": KERNELS[seed % 4], "C": 10 ** rng.uniform(-2, 3), "bias": seed % 5 > 0}
    return rng, np.round(X) if seed % 3 == 0 else X, y, options


def near(value):
    return pytest.approx(value, rel=1e-7, abs=1e-7)


@seeds
def test_strong_duality_and_the_plain_statements_agree(seed):
    _, X, y, options = draw(seed)
    dual = svmqp.KernelDual(X, y, **options)
    s, t = dual.solve(), dual.primal().solve()
    assert s.certificate.ok and t.certificate.ok
    assert {s.solver, t.solver} <= {"OSQP", "CLARABEL"}
    assert s.decision_function(X) == near(t.decision_function(X))
    for model in (dual, dual.primal(), dual.primal().dual()):
        assert model.problem.solve(cp.CLARABEL) == pytest.approx(s.objective, rel=1e-6)


@seeds
@pytest.mark.parametrize("solver", ["OSQP", "CLARABEL", "HIGHS"])
def test_each_statement_gives_the_optimum_with_no_polish_to_mend_it(solver, seed):
    _, X, y, options = draw(seed)
    dual = svmqp.KernelDual(X, y, **options | {"C": min(options["C"], 10)})
    best = dual.solve("native")
    for model in (dual, dual.primal()):
        raw = model.solve(solver, tol=1e-3, polish=False)
        assert raw.solver == solver and raw.certificate.ok
        assert raw.objective == pytest.approx(best.objective, rel=1e-4)


@seeds
def test_weak_duality(seed):
    rng, X, y, options = draw(seed)
    model = svmqp.SoftMarginPrimal(X, y, options["C"])
    alpha = rng.uniform(size=len(y))
    alpha *= options["C"] / np.where(y > 0, alpha[y > 0].sum(), alpha[y < 0].sum())
    c = model.certify(alpha, w=rng.normal(size=X.shape[1]), b=rng.normal())
    assert (c.primal_infeasibility, c.dual_infeasibility) == (0, 0)
    assert c.dual_objective < model.solve().objective < c.primal_objective


@pytest.mark.parametrize("seed", [1, 2, 4, 5])
def test_agrees_with_libsvm(seed):
    _, X, y, options = draw(seed)
    K = options["kernel"](X, X)
    peer = SVC(C=2, kernel="precomputed", tol=1e-8).fit(K, y).decision_function(K)
    for data, kernel in (
        (X, options["kernel"]),
        (K, Precomputed()),
        (X, options["kernel"].__call__),
    ):
        s = svmqp.KernelDual(data, y, kernel, C=2).solve()
        assert s.decision_function(data) == pytest.approx(peer, abs=1e-3)


@seeds
def test_shifting_and_rescaling_change_nothing(seed):
    rng, X, y, options = draw(seed)
    scale, C = 10 ** rng.uniform(-8, 8), options["C"]
    moved = (X + 1e5 * rng.normal(size=X.shape[1])) * scale
    s = svmqp.SoftMarginPrimal(X, y, C).solve()
    t = svmqp.SoftMarginPrimal(moved, y, C / scale**2).solve()
    assert t.certificate.ok
    assert t.objective * scale**2 == near(s.objective)
    assert t.decision_function(moved) == near(s.decision_function(X))
    g = svmqp.KernelDual(X, y, Gaussian(sigma=1), C).solve()
    assert svmqp.KernelDual(moved, y, Gaussian(sigma=scale), C).solve().objective == near(
        g.objective
    )


@seeds
def test_order_and_layout_change_nothing(seed):
    rng, X, y, options = draw(seed)
    order = rng.permutation(len(y))
    s = svmqp.KernelDual(X, y, **options).solve()
    t = svmqp.KernelDual(sparse.csc_matrix(X[order]), -y[order], **options).solve()
    assert t.decision_function(X) == near(-s.decision_function(sparse.csr_array(X)))


@seeds
def test_weight_is_repetition(seed):
    rng, X, y, options = draw(seed)
    weight = rng.integers(0, 4, len(y))
    weight[[y.argmin(), y.argmax()]] = 2
    s = svmqp.KernelDual(X, y, sample_weight=weight, **options).solve()
    t = svmqp.KernelDual(X.repeat(weight, axis=0), y.repeat(weight), **options).solve()
    assert s.objective == near(t.objective)
    assert s.decision_function(X) == near(t.decision_function(X))
    assert not s.alpha[weight == 0].any()


@seeds
def test_zeros_and_bounds_are_exact(seed):
    _, X, y, options = draw(seed)
    s = svmqp.KernelDual(X, y, **options).solve("CLARABEL")
    margins = y * s.decision_function(X)
    assert not s.alpha[margins > 1 + 1e-8].any()
    assert (s.alpha[margins < 1 - 1e-8] == options["C"]).all()
    assert not (s.mu * s.slack).any()


@seeds
def test_a_hard_margin_is_certified_or_disproved(seed):
    _, X, y, options = draw(seed)
    kernel, bias = options["kernel"], options["bias"]
    model = svmqp.KernelDual(X, y, kernel, math.inf, bias)
    try:
        s = model.solve()
    except svmqp.NotSeparableError as error:
        a, K = error.proof, kernel(X, X)
        assert a.min() >= 0 and np.abs(K @ (a * y)).max() < 1e-12 * K.max()
        assert [a[y > 0].sum(), a[y < 0].sum()] == near([1, 1]) if bias else a.sum() == near(1)
    else:
        assert (y * s.decision_function(X)).min() == near(1)
        assert s.objective == near(s.alpha.sum() / 2)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
class TestEachConditionCanFail:
    @pytest.fixture(autouse=True)
    def solved(self, scale):
        X, y = svmqp.examples.overlapping(30)
        self.model = svmqp.SoftMarginPrimal(X * scale, y, C=1 / scale**2)
        s = self.model.solve()
        self.point = {"alpha": s.alpha, "w": s.w, "b": s.b, "slack": s.slack, "mu": s.mu}
        self.outside = int(s.table()["y f(x)"].argmax())
        self.violator = int(s.slack.argmax())
        assert self.model.certify(**self.point).ok

    def nudged(self, name, index, amount):
        values = self.point[name].copy()
        values[index] += amount
        certificate = self.model.certify(**self.point | {name: values})
        assert not certificate.ok
        return certificate

    def test_stationarity(self, scale):
        c = self.nudged("w", 1, 1e-5 / scale)
        assert c.stationarity > 1e-7 and c.worst.stationarity == "w[1]"

    def test_primal_feasibility(self):
        c = self.nudged("slack", self.violator, -1e-5)
        assert c.primal_infeasibility > 1e-6
        assert c.worst.primal_infeasibility == f"sample {self.violator}"

    def test_dual_feasibility(self):
        c = self.nudged("alpha", self.outside, -1e-5 * self.model.C)
        assert c.dual_infeasibility == pytest.approx(1e-5)
        assert c.worst.dual_infeasibility == f"sample {self.outside}"

    def test_complementarity(self):
        c = self.nudged("slack", self.outside, 1e-5)
        assert c.complementarity > 1e-7 and c.worst.complementarity == f"sample {self.outside}"
        assert max(c.stationarity, c.primal_infeasibility, c.dual_infeasibility) < 1e-12


@pytest.mark.parametrize("seed", range(0, 40, 2))
def test_overlap_is_proved_although_far_samples_get_tiny_weights(seed):
    rng = np.random.default_rng(seed)
    x, degree = np.sort(rng.normal(size=120)), 4 + seed % 3
    y = x + 0.3 * rng.normal(size=120) > 0
    assert (
        np.count_nonzero(np.diff(y)) > degree
    )  # more changes of sign than the polynomial has roots
    with pytest.raises(svmqp.NotSeparableError):
        svmqp.KernelDual(x, y, svmqp.kernels.Polynomial(degree), C=np.inf).solve()
