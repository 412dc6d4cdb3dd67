"""Gram matrices that are indefinite: found, repaired if by rounding, and shifted on request."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.base import clone

import svmqp
from svmqp import SVC, KernelDual
from svmqp.core.blas import one_blas_thread
from svmqp.core.deadline import Deadline
from svmqp.core.definite import is_definite
from svmqp.kernels import Gaussian, Precomputed, Sigmoid


def samples(n, classes=2):
    rng = np.random.default_rng(n)
    y = np.arange(n) % classes
    return rng.normal(size=(n, 4)) + y[:, None], y


@one_blas_thread()
def lacking(K):
    return -np.linalg.eigvalsh((K + K.T.astype(float)) / 2)[0]


def stated_shift(certificate):
    (assumption,) = certificate.assumptions
    return float(assumption.partition("given ")[2].split()[0])


@pytest.mark.parametrize("n", [1, 5, 256, 257, 700])
def test_the_factorisation_agrees_with_the_least_eigenvalue(n):
    M = np.random.default_rng(n).normal(size=(n, n))
    M += M.T
    assert is_definite(M, lacking(M) + 1e-8) and not is_definite(M, lacking(M) - 1e-8)


def test_the_factorisation_heeds_the_deadline():
    with pytest.raises(TimeoutError):
        is_definite(np.eye(600), 0.0, Deadline(1e-9))


def test_one_bad_entry_among_2001_rows_is_found_or_the_verdict_says_why_not():
    X, y = samples(2001)
    K = Gaussian(0.1)(X, X)
    valid = KernelDual(K, y, Precomputed()).solve()
    assert valid.certificate.ok and not valid.certificate.assumptions
    far = [k for k in np.argsort(-valid.table()["y f(x)"].to_numpy()) if k % 5]
    K[far[0], far[1]] = K[far[1], far[0]] = 9
    model = KernelDual(K, y, Precomputed())
    with pytest.raises(svmqp.KernelNotPSDError, match="indefinite='shift'") as raised:
        model.solve()
    assert raised.value.min_eigenvalue < -7
    assert "only sampled" in repr(model.solve(memory=5e7).certificate)
    with pytest.warns(svmqp.UncertifiedWarning, match="time limit"):
        assert "more time" in model.solve(time_limit=1e-9).certificate.assumptions[0]


@pytest.mark.parametrize("n", [60, 600])
@pytest.mark.parametrize("kind", ["linear", "gaussian", "unsymmetric"])
def test_single_precision_is_repaired_by_the_least_shift(n, kind):
    X, y = samples(n)
    single = X.astype(np.float32)
    K = single @ single.T if kind == "linear" else Gaussian(0.001)(X, X).astype(np.float32)
    if kind == "unsymmetric":
        K = np.where(np.tri(n, dtype=bool), K, np.nextafter(K, np.float32(2)))
    model = KernelDual(K, y, Precomputed())
    s = model.solve()
    shift = stated_shift(s.certificate)
    assert s.certificate.ok and lacking(K) <= shift <= 1.02 * lacking(K)
    assert ("transpose" in s.certificate.assumptions[0]) == (kind == "unsymmetric")
    by_hand = (K + K.T.astype(float)) / 2 + shift * np.eye(n)
    other = KernelDual(by_hand, y, Precomputed()).solve()
    assert not other.certificate.assumptions
    assert s.objective == pytest.approx(other.objective, rel=1e-9)
    again = model.certify(s.alpha, b=s.b)
    assert again.ok and again.assumptions == s.certificate.assumptions


def test_more_than_rounding_is_refused():
    X, y = samples(60)
    with pytest.raises(svmqp.KernelNotPSDError):
        KernelDual(X @ X.T - 1e-2 * np.eye(60), y, Precomputed()).solve()
    with pytest.raises(svmqp.InputError, match="not symmetric"):
        KernelDual(X @ X.T + 1e-3 * np.tri(60), y, Precomputed()).solve()


def test_selection_and_audit_work_on_the_repaired_matrix():
    X, y = samples(24)
    K = (X @ X.T).astype(np.float32).astype(float)
    model = KernelDual(K, y, Precomputed())
    shift = stated_shift(model.solve().certificate)
    by_hand = KernelDual(K + shift * np.eye(24), y, Precomputed())
    left_out, path = svmqp.leave_one_out(model), svmqp.c_path(model, 0.1, 10)
    assert_allclose(left_out.scores, svmqp.leave_one_out(by_hand).scores, atol=1e-9)
    assert_allclose(path.breakpoints, svmqp.c_path(by_hand, 0.1, 10).breakpoints, rtol=1e-9)
    audit = svmqp.audit(svm.SVC(kernel="precomputed").fit(K, y), K, y)
    for certificate in (*left_out.certificates.values(), path.at(2).certificate, audit.optimum):
        assert certificate.ok and stated_shift(certificate) == shift
    assert "repaired" in repr(left_out) and "repaired" in repr(path)


@pytest.mark.parametrize("n", [40, 150])
def test_a_shifted_sigmoid_is_libsvms_optimum_on_the_shifted_matrix(n):
    (X, y), kernel = samples(n), Sigmoid(0.5, -1)
    weight = 1.0 * (np.arange(n) >= 4)
    model = SVC(kernel=kernel, indefinite="shift").fit(X, y, weight)
    K, shift = kernel(X[4:], X[4:]), stated_shift(model.certificates_[0])
    assert model.fit_status_ == 0 and lacking(K) <= shift <= 1.02 * lacking(K)
    theirs = svm.SVC(kernel="precomputed", tol=1e-9).fit(K + shift * np.eye(n - 4), y[4:])
    scores = theirs.decision_function(kernel(X + 0.1, X[4:]))
    assert_allclose(model.decision_function(X + 0.1), scores, atol=1e-5)
    assert_allclose(model.solutions_[0].decision_function(X + 0.1), scores, atol=1e-5)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_a_shifted_fit_survives_cloning_and_storing(multi_class, tmp_path):
    X, y = samples(45, classes=3)
    model = clone(SVC(kernel="sigmoid", multi_class=multi_class, indefinite="shift")).fit(X, y)
    stated = [(True, proof.assumptions) for proof in model.certificates_]
    assert all(assumptions for _, assumptions in stated)
    svmqp.save(model, tmp_path / "model.npz")
    loaded, unpickled = svmqp.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))
    assert loaded.indefinite == "shift"
    solved = [s.certificate for s in unpickled.solutions_]
    for proofs in loaded.certificates_, loaded.certify(X, y), solved:
        assert [(proof.ok, proof.assumptions) for proof in proofs] == stated
    assert svmqp.leave_one_out(model.solutions_[0].model).certificate.ok
    with pytest.raises(svmqp.KernelNotPSDError):
        model.set_params(indefinite="error").fit(X, y)
    with pytest.raises(svmqp.InputError, match="indefinite must be"):
        model.set_params(indefinite="clip").fit(X, y)


def test_a_valid_kernel_is_not_shifted():
    X, y = samples(30)
    assert (
        not SVC(kernel=Gaussian(1).__call__, indefinite="shift")
        .fit(X, y)
        .certificates_[0]
        .assumptions
    )
