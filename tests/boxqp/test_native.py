"""The native solver through the models, against cvxpy and scikit-learn."""

import lzma
import math
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC

import svmqp
from svmqp import KernelDual
from svmqp.boxqp import form
from svmqp.boxqp.engine import interior, monitor
from svmqp.core.deadline import Deadline
from svmqp.kernels import Gaussian, Linear, Polynomial, Precomputed, Sigmoid
from tests.shared import SHARED, needs_shared


@pytest.fixture(autouse=True)
def no_rescue(monkeypatch):
    """The engine must succeed alone, with no dense polish to hide a fault."""
    monkeypatch.setattr(form, "MOST_DENSE", 0)


def noisy(n, d, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    y = np.sign(X[:, 0] + np.sin(2 * X[:, -1]) + noise * rng.normal(size=n))
    y[:2] = 1, -1
    return X, y


def text(n, d, seed=0):
    rng = np.random.default_rng(seed)
    words = np.repeat(np.arange(n), 12), rng.integers(0, d, 12 * n)
    X = sparse.csr_array((rng.random(12 * n), words), shape=(n, d))
    return X, X @ rng.normal(size=d) > 0.3


def laplacian(A, B):
    return np.exp(-np.abs(A[:, None] - B).sum(axis=2) / A.shape[1])


def random_model(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([4, 30, 150]), rng.choice([1, 3, 40])
    X, y = noisy(n, d, seed)
    X = [X, X.round(), X * (X > 0.8), X * 10 ** rng.uniform(-1, 1, d)][rng.integers(4)]
    gamma = 1 / (X.var(axis=0).sum() + 1)
    kernels = [Linear(), Gaussian(gamma), Polynomial(3, gamma), Gaussian(1) + Linear(), laplacian]
    kernel = [*kernels, Precomputed()][seed % 6]
    if kernel == Precomputed():
        X = Gaussian(gamma)(X, X)
    elif kernel is not laplacian and rng.random() < 0.4:
        X = sparse.csr_array(X)
    weight = np.r_[1, 1, rng.choice([0, 0.3, 1, 2], n - 2)] if rng.random() < 0.4 else None
    return KernelDual(X, y, kernel, 10.0 ** rng.integers(-3, 4), rng.random() < 0.7, weight)


@pytest.mark.parametrize("seed", range(72))
def test_native_and_cvxpy_agree(seed):
    model = random_model(seed)
    ours, theirs = model.solve("native"), model.solve("CLARABEL")
    assert ours.solver == "native" and ours.certificate.ok
    assert ours.objective == pytest.approx(theirs.objective, rel=2e-9)
    assert ours.b_interval == pytest.approx(theirs.b_interval, abs=1e-6)
    scores = theirs.decision_function(model.X)
    assert ours.decision_function(model.X) == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_hard_margins_agree_with_cvxpy_or_both_are_refuted(seed):
    X, y = noisy(40, [2, 6, 30][seed % 3], seed, noise=seed % 2)
    kernel, bias = [Linear(), Polynomial(2)][seed % 4 // 2], seed % 5 > 0
    model = KernelDual(X, y, kernel, math.inf, bias)
    try:
        objective = model.solve("CLARABEL").objective
    except svmqp.NotSeparableError:
        with pytest.raises(svmqp.NotSeparableError) as raised:
            model.solve("native")
        a = raised.value.proof
        assert a.min() >= 0 and a.sum() == pytest.approx(1 + bias)
        assert np.abs((a * y) @ kernel.features(X)).max() < 1e-12
    else:
        assert model.solve("native").objective == pytest.approx(objective, rel=2e-9)


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2), Gaussian(1)], ids=repr)
def test_a_large_overlap_is_proved(kernel):
    X, y = noisy(4000, 3)
    X[7], y[7] = X[3], -y[3]
    weight = np.arange(4000) % 10 > 0
    with pytest.raises(svmqp.NotSeparableError) as raised:
        KernelDual(X, y, kernel, math.inf, sample_weight=weight).solve()
    a = raised.value.proof
    assert a.min() == 0 and not a[~weight].any() and a[y > 0].sum() == pytest.approx(1)
    assert np.abs(kernel(X, X[a > 0]) @ (a * y)[a > 0]).max() < 1e-10


@pytest.mark.parametrize(
    ("d", "C", "gamma"), [(4, 1, 0.5), (4, 1000, 0.05), (10, 10, 0.3), (150, 1, 0.005)]
)
def test_larger_problems_agree_with_libsvm(d, C, gamma):
    X, y = noisy(2500, d)
    X[-500:], y[-500:] = X[:500], y[:500]
    ours = KernelDual(X, y, Gaussian(gamma), C).solve()
    theirs = SVC(C=C, gamma=gamma, tol=1e-5).fit(X, y)
    assert ours.solver == "native" and ours.certificate.ok
    assert ours.alpha.min() == 0 and ours.alpha.max() <= C
    fresh = noisy(300, d, seed=1)[0]
    assert ours.decision_function(fresh) == pytest.approx(theirs.decision_function(fresh), abs=0.02)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("C", [0.01, 1, 1e4])
def test_wide_sparse_text_is_never_made_dense(C, bias):
    X, y = text(1500, 300_000)
    X = sparse.hstack([X, text(1500, 400)[0]], format="csr")
    model = svmqp.SoftMarginPrimal(X, y, C, bias)
    model.solve()  # so that no compilation is traced
    tracemalloc.start()
    solution = model.solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.certificate.ok and peak < 1e8
    assert solution.w == pytest.approx(X.T @ (solution.alpha * model.y), abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_an_overlap_in_sparse_text_is_proved(seed):
    X, y = text(3000, 20_000, seed)
    i, j = np.flatnonzero(y)[:2]
    X, y = sparse.vstack([X, (X[[i]] + X[[j]]) / 2]), np.append(y, False)
    with pytest.raises(svmqp.NotSeparableError) as raised:
        svmqp.HardMarginPrimal(X, y).solve()
    assert list(np.flatnonzero(raised.value.proof)) == [i, j, 3000]
    assert raised.value.proof[[i, j, 3000]] == pytest.approx([0.5, 0.5, 1])


@pytest.mark.parametrize("share", [0.5, 0.01])
def test_sampling_many_rows_changes_no_answer(monkeypatch, share):
    X, _ = noisy(8000, 4)
    score = X[:, 0] + noisy(8000, 1, seed=1)[0][:, 0]
    model = svmqp.SoftMarginPrimal(X, score > np.quantile(score, 1 - share))
    whole = model.solve()
    monkeypatch.setattr(interior, "_SAMPLE_FROM", 500)
    sampled = model.solve()
    assert sampled.certificate.ok and sampled.w == pytest.approx(whole.w, abs=1e-7)


def test_features_far_from_the_origin_and_of_any_scale():
    X, y = noisy(2000, 5)
    X = X * [1e-3, 1, 1e3, 1e4, 1]
    near, far = (svmqp.SoftMarginPrimal(Z, y, C=100).solve() for Z in (X, X + 1e6))
    assert far.certificate.ok and far.objective == pytest.approx(near.objective, rel=1e-7)


def test_a_small_memory_budget_is_kept_and_changes_no_answer():
    X, y = noisy(1500, 10)
    model = KernelDual(X, y, Gaussian(0.5), 3)
    roomy = model.solve()
    tracemalloc.start()
    tight = model.solve(memory=2e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6 < 8 * np.count_nonzero((roomy.alpha > 0) & (roomy.alpha < 3)) ** 2
    assert tight.certificate.ok and tight.alpha == pytest.approx(roomy.alpha, abs=1e-6)


@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.3)], ids=repr)
def test_any_warm_start_leads_to_the_same_optimum(kernel):
    X, y = noisy(2200, 5)
    model = KernelDual(X, y, kernel, 2)
    cold, other = model.solve(), KernelDual(X, y, kernel, 5).solve()
    for start in cold, other, np.random.default_rng(0).normal(size=2200), 1e9:
        assert model.solve(warm_start=start).alpha == pytest.approx(cold.alpha, abs=1e-5)


def test_a_warm_start_from_the_optimum_needs_no_time():
    model = KernelDual(*noisy(1000, 5), Gaussian(0.3))
    assert model.solve(warm_start=model.solve(), time_limit=1e-9).certificate.ok


def test_results_repeat_exactly_also_from_threads():
    models = [KernelDual(*noisy(2500, 6), k) for k in (Gaussian(0.3), Linear())] * 2
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(KernelDual.solve, models))
    for model, solution in zip(models, together, strict=True):
        assert np.array_equal(model.solve().alpha, solution.alpha)


@pytest.mark.parametrize("kernel", [Linear(), Gaussian(0.3)], ids=repr)
def test_a_time_limit_gives_a_feasible_point_and_its_true_gap(monkeypatch, kernel):
    model = KernelDual(*noisy(3000, 5), kernel)
    optimum, clock = model.solve().objective, iter(range(10**6))
    monkeypatch.setattr("time.monotonic", lambda: float(next(clock)))  # a second a reading
    with pytest.warns(svmqp.UncertifiedWarning, match="time limit"):
        certificate = model.solve(time_limit=20).certificate
    assert certificate.dual_infeasibility == 0 and certificate.stationarity < 1e-12
    assert 0 < certificate.dual_objective < optimum < certificate.primal_objective


def test_stopping_early_for_the_certificate_is_blamed_on_the_time(monkeypatch):
    class NearlyOut(Deadline):
        remaining = property(lambda self: max(1e-5 - self._reserved, 0.0))

    monkeypatch.setattr("svmqp.core.options.Deadline", NearlyOut)
    with pytest.warns(svmqp.UncertifiedWarning, match="time limit"):
        KernelDual(*noisy(3000, 5), Gaussian(0.3)).solve(time_limit=1)


def test_progress_shows_a_falling_gap(monkeypatch):
    gaps = []
    monkeypatch.setattr(monitor, "_INTERVAL", -1)
    monkeypatch.setattr(monitor.Monitor, "report", lambda _, gap: gaps.append(gap))
    KernelDual(*noisy(2000, 5), Gaussian(0.3)).solve()
    assert gaps[0] > 0.5 and gaps[-1] < 1e-9


@pytest.mark.parametrize("n", [600, 2500])
def test_an_indefinite_kernel_is_refused(n):
    model = KernelDual(*noisy(n, 4), Sigmoid(0.5, -1))
    for attempt in model.solve, lambda: model.certify(alpha=0):
        with pytest.raises(svmqp.KernelNotPSDError) as raised:
            attempt()
        assert raised.value.min_eigenvalue < -1


def test_an_indefinite_pair_is_found_among_the_support_vectors():
    X, y = noisy(2100, 2, noise=0)
    K = Gaussian(1)(X, X)
    alpha = KernelDual(X, y, Gaussian(1), 10).solve().alpha
    i, j = (np.argmax(alpha * y * sign * (np.arange(2100) % 5 > 0)) for sign in (1, -1))
    K[i, j] = K[j, i] = 1.5  # in rows that the evenly spaced sample leaves out
    with pytest.raises(svmqp.KernelNotPSDError):
        KernelDual(K, y, Precomputed(), 10).solve(memory=5e7)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"memory": 2}, "bytes"), ({"memory": "1GB"}, "number"), ({"warm_start": [1, 2]}, "shape")],
)
def test_bad_options(options, message):
    with pytest.raises(svmqp.InputError, match=message):
        KernelDual(*noisy(9, 2)).solve(**options)


def test_overflow_is_named():
    X, y = noisy(600, 30)
    with pytest.raises(svmqp.InputError, match="overflow"):
        KernelDual(X * 1e60, y, Polynomial(5)).solve()


def test_a_small_problem_and_its_plot_grid_never_load_numba():
    code = (
        "import sys, numpy, svmqp; from svmqp.kernels import Gaussian;"
        "X = numpy.random.default_rng(0).normal(size=(200, 2));"
        "s = svmqp.KernelDual(X, X[:, 0] > 0, Gaussian(1)).solve();"
        "s.predict(numpy.zeros((90_000, 2))); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@needs_shared
@pytest.mark.parametrize("name", ["svmguide1", "german.numer", "mushrooms"])
def test_unscaled_and_separable_data_end_certified(name):
    with lzma.open(SHARED / f"data/svm/{name}.xz") as file:
        X, y = load_svmlight_file(file)
    costs = [1e-3, 1, 1e5] + [math.inf] * (name == "mushrooms")
    d = X.shape[1]
    kernels = [Linear(), Gaussian(1 / d)] + [Gaussian(1 / d / X.toarray().var())] * (d < 100)
    for kernel in kernels:
        for C in costs:
            assert KernelDual(X, y, kernel, C).solve().certificate.ok
