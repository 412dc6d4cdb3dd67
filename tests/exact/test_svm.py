"""Exact SVM solutions and proofs, against worked values and a 90-digit solve."""

import json
import math
import pickle
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import sparse

import svmqp
from svmqp import KernelDual, examples
from svmqp.boxqp.exact.check import certify
from svmqp.boxqp.exact.crossover import to_vertex
from svmqp.boxqp.exact.problem import RationalBoxQP
from svmqp.boxqp.exact.solving import solve
from svmqp.core.deadline import Deadline
from svmqp.exact import pivoting
from svmqp.exact.numbers import combination, dots, fractions, rational
from svmqp.kernels import Gaussian, Linear, Polynomial, Precomputed
from tests.shared import SHARED, needs_shared

KERNELS = {"linear": Linear, "poly": Polynomial}
CASES = json.loads((SHARED / "cases/svm.json").read_text()) if SHARED.is_dir() else []


def test_the_five_points():
    for model in (examples.five_points(), examples.five_points().primal()):
        e = model.solve().exact()
        assert list(e.alpha) == [0, F(5, 2), 0, F(22, 3), F(29, 6)]
        assert (e.b, e.objective, e.norm_squared) == (9, F(22, 3), F(44, 3))
        assert e.certificate.ok
        assert e.certificate.gap == 0
    for x in (F(1, 3), F(1, 10), F(7)):
        assert e.decision_function([x])[0] == 2 * x**2 / 3 - 16 * x / 3 + 9
    assert e.decision_function([0.1]) == e.decision_function([F(1, 10)])
    assert "29/6" in repr(e)
    assert "29/6" in e._repr_html_()


def test_irrational_fields_are_square_roots():
    e = examples.xor().solve().exact()
    assert list(e.w) == [0, 0, -1 / sympy.sqrt(2), 0, 0, 0]
    assert e.margin == sympy.sqrt(2)
    e = svmqp.HardMarginPrimal([[0, 0], [0.3, 0.4]], [0, 1]).solve().exact()
    assert [e.margin, *e.w] == [F(1, 4), F(12, 5), F(16, 5)]
    assert {type(value) for value in (e.margin, *e.w)} == {F}
    assert KernelDual([1, 1], [0, 1]).solve().exact().margin == math.inf


def test_a_bound_is_the_product_of_the_decimals():
    e = KernelDual([0, 1], [0, 1], C=0.1, sample_weight=[3, 3]).solve().exact()
    assert list(e.alpha) == [F(3, 10)] * 2
    assert e.b_interval == (-1, F(7, 10))


@needs_shared
@pytest.mark.parametrize(
    "case", [c for c in CASES if c["kernel"]["name"] in KERNELS], ids=lambda case: case["name"]
)
def test_hard_cases_match_a_90_digit_solve(case):
    parameters, expect = dict(case["kernel"]), case["expect"]
    kernel = KERNELS[parameters.pop("name")](**parameters)
    model = KernelDual(case["X"], case["y"], kernel, case["C"] or math.inf, case["bias"])
    if "error" in expect:
        with pytest.raises(svmqp.NotSeparableError) as raised:
            model.solve()
        proof, known = raised.value.exact(), np.array(expect["certificate_alpha"])
        assert (proof / proof.sum()).astype(float) == pytest.approx(known / known.sum())
        return
    e = model.solve().exact()
    assert e.certificate.ok
    found = {"objective": e.objective, "decision": e.decision_function(case["X"])}
    for field in expect.keys() & {"objective", "decision", "w", "b", "b_interval", "alpha"}:
        value = np.array(found[field] if field in found else getattr(e, field), dtype=float)
        # That solve read the data as binary fractions, which differ in the 17th digit.
        assert value == pytest.approx(np.array(expect[field]), rel=1e-14, abs=1e-40), field


@pytest.mark.parametrize("seed", range(24))
def test_random_problems_agree_with_floats_from_any_start(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(4, 16), rng.integers(1, 5)
    X = rng.integers(-20, 21, (n, d)) * (rng.random((n, d)) < 0.8) / 10
    y, weight = np.arange(n) % 2, np.r_[1, 1, rng.choice([0, 0.3, 1, 2], n - 2)]
    kernel = [
        Linear(),
        Polynomial(3, 0.5, 0.2),
        Polynomial(2, coef0=0),
        (Linear() + 0.5) * Polynomial(1) + 2 * Linear(),
    ][seed % 4]
    X = sparse.csr_array(X) if seed % 5 == 0 else X
    model = KernelDual(X, y, kernel, rng.choice([0.1, 7]), seed % 3 > 0, weight)
    s = model.solve()
    e = s.exact()
    for field in ("objective", "w", "b", "b_interval", "slack", "margin"):
        value = np.array(getattr(e, field), dtype=float)
        assert value == pytest.approx(np.array(getattr(s, field)), abs=1e-8), field
    assert e.decision_function(X).astype(float) == pytest.approx(s.decision_function(X), abs=1e-8)
    again = solve(RationalBoxQP(model._data), rng.random(n) * (rng.random(n) < 0.5), Deadline())
    assert again.certificate.primal_objective == e.objective


def test_the_table_and_named_columns():
    X = pd.DataFrame({"u": [0, 1, 3, 4, 0.5, 9, 2], "v": 1.0}, index=list("abcdefg"))
    y = ["no", "no", "yes", "yes", "yes", "yes", "no"]
    s = KernelDual(X, y, C=2, sample_weight=[1, 1, 1, 1, 1, 1, 0]).solve()
    e, numbers = s.exact(), dict.fromkeys(["alpha", "slack", "y f(x)"], float)
    pd.testing.assert_frame_equal(e.table().astype(numbers), s.table())
    assert list(e.predict(X[["v", "u"]])) == list(s.predict(X))
    assert list(e.support) == list(s.support)


def test_a_rational_gram_matrix():
    x = np.array([1, 2, 4, 5, 6])
    K = (np.outer(x, x) + 1) ** 2
    e = KernelDual(K, [1, 1, -1, -1, 1], Precomputed(), 100).solve().exact()
    assert (e.alpha[3], e.b, e.w) == (F(22, 3), 9, None)
    assert e.decision_function(K[:1])[0] == F(13, 3)


@pytest.mark.parametrize(
    ("X", "kernel", "message"),
    [
        ([0, 1], Gaussian(1), "Gaussian kernel has irrational"),
        ([0, 1], Linear() + Gaussian(1), "Gaussian kernel has irrational"),
        ([0, 1], lambda A, B: A @ B.T, "given as a function"),
        ([[1, 1], [1, 0.9999999999999999]], Precomputed(), "not symmetric and positive"),
        (np.eye(501), Precomputed(), "too large"),
    ],
)
def test_refusals(X, kernel, message):
    s = KernelDual(X, np.arange(len(X)) % 2, kernel).solve("CLARABEL")
    with pytest.raises(svmqp.InputError, match=message):
        s.exact()


def test_an_exact_proof_that_no_hard_margin_exists():
    model = KernelDual([5, 0, 0.1, 0.3], [0, 1, 0, 1], C=math.inf, sample_weight=[0, 1, 1, 1])
    with pytest.raises(svmqp.NotSeparableError) as raised:
        model.solve()
    assert list(pickle.loads(pickle.dumps(raised.value)).exact()) == [0, F(2, 3), 1, F(1, 3)]


def test_the_check_refuses_what_is_nearly_optimal():
    svm, tiny = RationalBoxQP(examples.five_points()._data), F(1, 10**40)
    alpha = np.array([0, F(5, 2), 0, F(22, 3), F(29, 6)])
    assert certify(svm, list(map(rational, alpha))).certificate.ok
    for change in ([0, tiny, 0, tiny, 0], [tiny, 0, 0, 0, 0], [-tiny, 0, -tiny, 0, 0]):
        assert not certify(svm, list(map(rational, alpha + change))).certificate.ok


@pytest.mark.parametrize("seed", range(4))
def test_ties_on_the_margin_cost_no_pivots(seed, monkeypatch):
    rng, steps, step = np.random.default_rng(seed), [], pivoting._Walk.step
    X = rng.normal(size=(400, 3)).round()
    y = np.where(X[:, 0] + X[:, 1] + 0.7 * rng.normal(size=400) > 0, 1, -1)
    s = svmqp.SoftMarginPrimal(X, y).solve("CLARABEL")
    assert ((s.alpha > 1e-6) & (s.alpha < 1 - 1e-6)).sum() > 20
    monkeypatch.setattr(pivoting._Walk, "step", lambda walk: steps.append(1) or step(walk))
    e = s.exact()
    assert e.certificate.ok and float(e.objective) == pytest.approx(s.objective, rel=1e-9)
    assert len(steps) <= 3


@pytest.mark.parametrize("rank", [0, 1, 4, 6])
@pytest.mark.parametrize("bound", [1.0, np.inf])
def test_the_crossover_keeps_the_sums_and_frees_no_more_than_the_rank(rank, bound):
    rng = np.random.default_rng(rank)
    A = rng.normal(size=(6, rank)) @ rng.normal(size=(rank, 80)) * 10.0 ** np.arange(6)[:, None]
    start = rng.random(80)
    alpha = to_vertex(A, start, np.full(80, bound), Deadline())
    np.testing.assert_allclose(A @ alpha, A @ start, rtol=1e-9)
    assert alpha.min() >= -1e-12 and alpha.max() <= bound + 1e-12
    assert ((alpha > 1e-12) & (alpha < bound - 1e-12)).sum() <= rank


@pytest.mark.parametrize("shared", [True, False])
def test_sums_over_long_denominators_agree_with_fractions(shared):
    rng = np.random.default_rng(0)
    M = [[F(int(k), 10) for k in row] for row in rng.integers(-99, 99, (8, 8))]
    v = [F(7**300 + k, (3**400 + 2 * k * (not shared)) * (k + 1)) for k in range(8)]
    rows, vector = [dict(enumerate(map(rational, row))) for row in M], list(map(rational, v))
    assert list(fractions(dots(rows, vector))) == list(np.array(M) @ v)
    assert list(fractions(combination(rows, vector, 8))) == list(v @ np.array(M))


@pytest.mark.parametrize("seed", [0, 5, 6])
def test_a_bound_that_underflows_still_counts(seed):
    """Scaling the bounds by t and the kernel by 1 / t scales alpha and the objective by t."""
    X, y = np.random.default_rng(seed).integers(-2, 3, (6, 6)), np.arange(6) % 2
    weight = [0.25, 0.4, 0.25, 2, 1, 0.4]
    tiny = KernelDual(X, y, Linear(), 5e-324, sample_weight=weight).solve().exact()
    same = KernelDual(X * 1e-162, y, Linear(), 5, sample_weight=weight).solve().exact()
    assert tiny.certificate.ok and tiny.objective * 10**324 == same.objective
