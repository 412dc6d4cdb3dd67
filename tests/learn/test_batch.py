"""The compiled batch, held to the general solver and the general certificate."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp.boxqp.batch import check
from svmqp.boxqp.engine.jit import INDICES, MATRIX, OUT_VECTOR, REAL, VECTOR, compiled
from svmqp.kernels import Gaussian
from svmqp.learn import training


@pytest.fixture
def batch_only(monkeypatch):
    monkeypatch.setattr(training, "_fit", lambda *_: pytest.fail("the batch left a problem"))


def blobs(seed, n=150, d=4, k=4):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    return rng.normal(size=(k, d))[y] + rng.normal(size=(n, d)), y


@pytest.mark.parametrize("seed", range(24))
def test_it_agrees_with_the_general_route(seed, batch_only):
    rng = np.random.default_rng(seed)
    X, y = blobs(seed, rng.choice([110, 400]), rng.choice([2, 12]), rng.choice([2, 3, 7]))
    if seed % 4 == 0:  # wide enough to stay sparse
        X = sparse.hstack([X, sparse.random_array((len(y), 10**5), density=1e-4, rng=rng)], "csr")
    weight = rng.choice([0, 0.5, 1, 3], len(y)) if seed % 2 else None
    model = svmqp.SVC(
        C=rng.choice([1e-3, 1, 30]),
        kernel=["rbf", "linear", "poly"][seed % 3],
        gamma=0.1,
        multi_class="ovr" if seed % 5 == 0 else "ovo",
    ).fit(X, y, weight)
    for own, again in zip(model.certificates_, model.certify(X, y, weight), strict=True):
        assert own.ok and again.ok
        assert own.primal_objective == pytest.approx(again.primal_objective, rel=1e-11)
        assert own.dual_objective == pytest.approx(again.dual_objective, rel=1e-11)
    s = model.solutions_[-1]
    alone = s.model.solve("native")
    assert s.decision_function(X) == pytest.approx(alone.decision_function(X), abs=1e-7)
    assert model.table()["samples"].iloc[-1] == (s.table()["role"] != "ignored").sum()


@compiled(VECTOR, VECTOR, VECTOR, MATRIX, INDICES, VECTOR, REAL, OUT_VECTOR)
def verdict_on(y, C, beta, K, members, lengths, tol, verdict):
    check.certify(y, C, beta, K, members, lengths, 0.0, tol, verdict)


@pytest.mark.parametrize("seed", range(4))
def test_its_certificate_measures_what_the_general_one_does(seed):
    """On optima that are spoilt by ever more, in balance and out of it."""
    X, y = blobs(seed, 60, 3, 2)
    rng, kernel, verdicts = np.random.default_rng(seed), Gaussian(0.3), set()
    C = rng.choice([0.5, 2.0], 60)
    model = svmqp.KernelDual(X, y, kernel, sample_weight=C)
    best = model.solve().alpha
    free = (best > 0) & (best < C)
    for size in 10.0 ** np.arange(-13, -3, 0.5):
        for balanced in True, False:
            step = rng.normal(size=60) * free
            alpha = best + size * model.y * (step - balanced * free * step[free].mean())
            own, general = np.zeros(check.ENTRIES), model.certify(alpha)
            K, members = kernel(X, X), np.arange(60)
            verdict_on(model.y, C, alpha * model.y, K, members, np.ones(60), 1e-9, own)
            assert general.ok or not own[check.PROVED]
            verdicts.add(bool(own[check.PROVED]))
            measures = own[[check.GAP, check.BALANCE, check.INFEASIBILITY, check.COMPLEMENTARITY]]
            expected = general.table()["residual"].drop("dual infeasibility")
            assert measures == pytest.approx(expected.to_numpy(), rel=1e-3, abs=1e-14)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("scale", "shift", "kernel"), [(1e4, 0, "linear"), (1e-8, 10, "linear"), (1, 1e10, "rbf")]
)
def test_what_rounding_leaves_in_doubt_goes_to_the_general_route(scale, shift, kernel):
    X, y = blobs(0, k=2)
    model = svmqp.SVC(kernel=kernel, gamma=0.2).fit(scale * X + shift, y)
    general = model.solutions_[0].model.solve("native").certificate
    assert model.certificates_ == (general,) and general.ok
    assert bool(general.assumptions) == (shift > 10)


@pytest.mark.parametrize("scale", [1e-140, 1e-60, 1e60, 1e140])
def test_certify_agrees_where_powers_of_gamma_alone_would_overflow(scale, batch_only):
    X, y = blobs(0, k=2)
    model = svmqp.SVC(kernel="poly", gamma=0.1 / scale**2, coef0=1).fit(scale * X, y)
    usual = svmqp.SVC(kernel="poly", gamma=0.1, coef0=1).fit(X, y).certificates_[0]
    (again,) = model.certify(scale * X, y)
    assert again.ok and again.primal_objective == pytest.approx(usual.primal_objective, rel=1e-9)


@pytest.mark.parametrize("seed", range(5, 9))
def test_it_does_not_forgive_a_margin_that_rounding_could_charge_for(seed):
    """A loose tolerance covers large errors in the scores, but not a huge C times them."""
    X, y = blobs(seed, 20, 30, 2)
    X += 10.0 ** (2.5 + seed / 8)
    model = svmqp.SVC(C=1e9, kernel="poly", degree=1, gamma=1, tol=1e-4, solver="native").fit(X, y)
    assert model.certificates_[0].ok and model.certify(X, y)[0].ok


def test_the_answer_does_not_depend_on_the_threads(batch_only, monkeypatch):
    X, y = blobs(1, 1500, 5, 9)
    together = svmqp.SVC().fit(X, y)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 1)
    assert np.array_equal(svmqp.SVC().fit(X, y).dual_coef_, together.dual_coef_)


@pytest.mark.parametrize("bias", [True, False], ids=["batch", "general"])
def test_a_sparse_linear_model_keeps_no_dense_weights(bias, tmp_path):
    rng = np.random.default_rng(0)
    X, y = (
        sparse.random_array((120, 50_000), density=1e-3, rng=rng, format="csr"),
        np.arange(120) % 6,
    )
    model = svmqp.SVC(kernel="linear", bias=bias, decision_function_shape="ovo").fit(X, y)
    scores = model.decision_function(X)
    assert scores == pytest.approx((X @ model.coef_.T).toarray() + model.intercept_)
    assert scores[:, -1] == pytest.approx(-model.solutions_[-1].decision_function(X))
    assert len(pickle.dumps(model)) < 3 * len(pickle.dumps(X))
    svmqp.save(model, tmp_path / "model.npz")
    loaded = svmqp.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.decision_function(X), scores)
    assert all(certificate.ok for certificate in loaded.certify(X, y))
    assert loaded.explain(X[[0]], 0, 1)["term"].sum() == pytest.approx(scores[0, 0])
