"""The finish by conjugate gradients, against the plain kernels and the Newton phase."""

import math
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numba import config

import svmqp
from svmqp.boxqp import form
from svmqp.boxqp.engine import conjugate, threads
from svmqp.boxqp.engine.iterate import Iterate
from svmqp.boxqp.engine.newton import NewtonPhase
from svmqp.boxqp.engine.tiles import fastest_tiles
from svmqp.boxqp.engine.triangle import SAMPLE_BYTES, Triangle
from svmqp.kernels import Gaussian, Polynomial, Precomputed


@pytest.fixture(autouse=True)
def no_rescue(monkeypatch):
    monkeypatch.setattr(form, "MOST_DENSE", 0)


@pytest.fixture
def alone(monkeypatch):
    """Call this, and conjugate gradients must finish each later solve with no help."""

    def forbid(*_):
        pytest.fail("The Newton phase took a block.")

    def begin():
        monkeypatch.setattr(conjugate, "_FEWEST", 1)
        monkeypatch.setattr(conjugate, "_TRIAL", 1000)
        monkeypatch.setattr(NewtonPhase, "_cover", forbid)
        monkeypatch.setattr(conjugate.ConjugatePhase, "give_up", forbid)

    return begin


def data(n, d=8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("machine", ["SVC", "SVR", "NuSVR"])
def test_a_short_step_keeps_the_gradient_true_in_single_precision(machine, alone, monkeypatch):
    move_by, errors = Iterate.move_by, []

    def checked(point, *move):
        move_by(point, *move)
        true = point.gram.dot(point.active, np.arange(point.beta.size), point.beta)
        error = (point.gradient - point.problem.linear)[point.active] - true
        errors.append(np.abs(error).max() / point.target)

    monkeypatch.setattr(Iterate, "move_by", checked)
    alone()
    X, y = data(1600)
    model = getattr(svmqp, machine)(gamma=0.5).fit(X, y > 0 if machine == "SVC" else y)
    assert model.certificates_[0].ok and errors and max(errors) < 0.5


def triangle_of(kernel, X, stored):
    """All of ``X``, taken in in two parts, with memory for ``stored`` rows."""
    point = SimpleNamespace(gram=fastest_tiles(kernel, X, X), typical=1.0, work=0.0)
    triangle = Triangle(point, len(X), SAMPLE_BYTES * len(X) + 2 * stored**2)
    for part in np.array_split(np.random.default_rng(1).permutation(len(X)), 2):
        triangle.extend(part, lambda: False)
    return triangle, kernel(X[triangle.samples], X[triangle.samples])


@pytest.mark.parametrize("kernel", [Gaussian(0.2), Polynomial(3, 1e15)], ids=repr)
@pytest.mark.parametrize("stored", [0, 150, 333])
def test_products_match_the_plain_kernel(kernel, stored):
    triangle, K = triangle_of(kernel, data(333)[0], stored)
    rng = np.random.default_rng(2)
    for size in 1, 4, 7, 202, 333:
        places, v = np.sort(rng.permutation(333)[:size]), rng.normal(size=size)
        part = K[np.ix_(places, places)]
        error = np.abs(triangle.dot(places, v) - part @ v)
        assert (error <= 6e-8 * np.abs(part) @ np.abs(v)).all()


@pytest.mark.parametrize("stored", [0, 9, 16])
def test_the_inverse_is_exact_if_every_predecessor_is_a_neighbour(stored):
    triangle, K = triangle_of(Polynomial(3, 0.2), data(16)[0], stored)
    for places, ridge in (np.arange(16), 0.1), (np.arange(0, 16, 2), 0.1), (np.arange(16), 0.5):
        part = K[np.ix_(places, places)]
        part += ridge * np.diag(part.diagonal())
        inverse = triangle.inverse(places, ridge)
        assert np.array([inverse(row) for row in part]) == pytest.approx(
            np.eye(len(part)), abs=1e-5
        )


def test_the_inverse_cures_near_copies():
    X = data(300)[0]
    triangle, K = triangle_of(Gaussian(0.5), np.vstack([X, X + 0.01]), 600)
    inverse = triangle.inverse(np.arange(600), 1e-6)
    spectrum = np.linalg.eigvals([inverse(row) for row in K]).real
    assert spectrum.max() / spectrum.min() < 10 and np.linalg.cond(K) > 1e4


def machines():
    (X, t), kernel = data(500), Gaussian(0.3)
    weight, copies = np.arange(500) % 4 / 2, np.vstack([X[:400], X[:100]])
    return {
        "soft": svmqp.KernelDual(X, t > 0, kernel, 2),
        "hard": svmqp.KernelDual(X, t > 0, kernel, math.inf),
        "no bias": svmqp.KernelDual(X, t > 0, kernel, 2, False, weight),
        "copies": svmqp.KernelDual(copies, t > 0, kernel, 2),
        "polynomial": svmqp.KernelDual(data(500, 30)[0], t > 0, Polynomial(3, 0.1), 1),
        "precomputed": svmqp.KernelDual(1e6 * kernel(X, X), t > 0, Precomputed(), 2e-6),
        "nu": svmqp.NuClassification(X, t > 0, kernel, 0.4),
        "one class": svmqp.OneClass(X, kernel, 0.3),
        "regression": svmqp.EpsilonRegression(copies, t, kernel, 1, 0.1),
        "no tube": svmqp.EpsilonRegression(X, t, kernel, 1, 0),
        "nu regression": svmqp.NuRegression(X, t, kernel, 1, 0.3, weight),
        "closed tube": svmqp.NuRegression(X, t, kernel, 3, 0.9),
    }


@pytest.mark.parametrize("name", machines())
def test_each_machine_agrees_with_the_newton_phase(alone, name):
    model = machines()[name]
    theirs = model.solve("native")
    alone()
    ours = model.solve("native")
    assert ours.certificate.ok and len(ours.attempts) == 1
    assert ours.objective == pytest.approx(theirs.objective, rel=2e-9)


@pytest.mark.parametrize("name", ["regression", "closed tube"])
def test_resting_variables_are_woken(alone, monkeypatch, name):
    model = machines()[name]
    theirs = model.solve("native")
    monkeypatch.setattr("svmqp.boxqp.engine.iterate.SHRINK_FROM", 100)
    monkeypatch.setattr("svmqp.boxqp.engine.solver.SHRINK_FROM", 100)
    alone()
    assert model.solve("native").objective == pytest.approx(theirs.objective, rel=2e-9)


def test_the_newton_phase_takes_over_when_no_round_gains(monkeypatch):
    model, refused = machines()["nu regression"], []
    theirs = model.solve("native")
    monkeypatch.setattr(conjugate, "_FEWEST", 1)
    monkeypatch.setattr(conjugate, "_TRIAL", 1000)
    monkeypatch.setattr(conjugate._SampleBlock, "_accept", lambda _, x: refused.append(x))
    assert np.array_equal(model.solve("native").alpha, theirs.alpha) and refused


@pytest.mark.parametrize(("gamma", "C", "kept"), [(0.5, 2, True), (0.04, 1000, False)])
def test_an_ill_conditioned_matrix_is_left_to_the_newton_phase(monkeypatch, gamma, C, kept):
    (X, t), verdicts, trial = data(1200), [], conjugate._SampleBlock.ill_conditioned

    def recorded(*given):
        verdicts.append(trial(*given))
        return verdicts[-1]

    monkeypatch.setattr(conjugate, "_FEWEST", 1)
    monkeypatch.setattr(conjugate._SampleBlock, "ill_conditioned", recorded)
    assert svmqp.EpsilonRegression(X, t, Gaussian(gamma), C).solve().certificate.ok
    assert verdicts == [not kept]


def test_a_matrix_beyond_the_budget_is_solved_within_it(alone):
    X, t = data(2000, 10)
    model = svmqp.KernelDual(X, t > 0, Gaussian(0.5), 3)
    theirs = model.solve()
    alone()
    model.solve(memory=1.2e7)  # so that no compilation is traced
    tracemalloc.start()
    ours = model.solve(memory=1.2e7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2e7 < SAMPLE_BYTES * 2000 + 2 * ours.support.size**2
    assert ours.certificate.ok and ours.alpha == pytest.approx(theirs.alpha, abs=1e-6)


def test_the_bits_do_not_depend_on_the_number_of_threads(alone, monkeypatch):
    model, alphas = machines()["nu"], []
    alone()
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1e3)
    for count in 1, 3:
        monkeypatch.setattr(config, "NUMBA_NUM_THREADS", count)
        alphas.append(model.solve("native").alpha)
    assert np.array_equal(*alphas)


@pytest.mark.parametrize("steps", [1, 8, 25])
def test_an_interrupted_block_leaves_a_feasible_point(alone, monkeypatch, steps):
    model, calls, dot = machines()["soft"], [], Triangle.dot
    optimum = model.solve("native").objective
    alone()
    monkeypatch.setattr(Triangle, "dot", lambda *given: calls.append(1) or dot(*given))
    monkeypatch.setattr("time.monotonic", lambda: 1e3 * (len(calls) >= steps))
    with pytest.warns(svmqp.UncertifiedWarning, match="time limit"):
        certificate = model.solve("native", time_limit=100).certificate
    assert len(calls) <= steps + 1
    assert certificate.dual_infeasibility == 0 and certificate.stationarity < 1e-12
    assert 0 < certificate.dual_objective < optimum < certificate.primal_objective
