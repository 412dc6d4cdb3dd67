"""Small hard cases, against answers from a 90-digit solve."""

import json
import math

import numpy as np
import pytest

import svmqp
from svmqp.kernels import Gaussian, Linear, Polynomial, Sigmoid
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

KERNELS = {"linear": Linear, "poly": Polynomial, "rbf": Gaussian, "sigmoid": Sigmoid}
CASES = json.loads((SHARED / "cases/svm.json").read_text()) if SHARED.is_dir() else [{"name": "-"}]
FALSELY_UNBOUNDED = {"huge_C", "unscaled_polynomial", "polynomial_large_gamma"}  # says Clarabel


def close(expected):
    size = np.abs(expected).max()
    return pytest.approx(np.array(expected), rel=1e-6, abs=1e-9 * (size or 1))


def build(case, order, sign):
    parameters = dict(case["kernel"])
    kernel = KERNELS[parameters.pop("name")](**parameters)
    X, y = np.array(case["X"])[order], sign * np.array(case["y"])[order]
    weight = np.array(case.get("sample_weight", np.ones(len(y))))[order]
    return svmqp.KernelDual(X, y, kernel, case["C"] or math.inf, case["bias"], weight)


def answering(case, solver):
    """The polish alone would solve every case, so it is the named solver that must answer."""
    if solver == "CLARABEL" and case["name"] in FALSELY_UNBOUNDED:
        return solver, "active set"
    return ("OSQP", "CLARABEL") if solver == "auto" else (solver,)


def check_refusal(model, expect, solver):
    if expect["error"] == "kernel_not_psd":
        with pytest.raises(svmqp.KernelNotPSDError) as raised:
            model.solve(solver)
        assert raised.value.min_eigenvalue == close(expect["min_eigenvalue"])
        return None
    with pytest.raises(svmqp.NotSeparableError) as raised:
        model.solve(solver)
    return raised.value.proof


@pytest.mark.parametrize("solver", ["auto", "OSQP", "CLARABEL", "HIGHS"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case_is_right_and_certified_in_any_order_and_labelling(case, solver):
    expect, n = case["expect"], len(case["y"])
    for seed, sign in enumerate([1, -1, 1, -1] if solver == "auto" else [1]):
        order = np.random.default_rng(seed).permutation(n) if seed else np.arange(n)
        dual = build(case, order, sign)
        for model in (dual, dual.primal()):
            if "error" in expect:
                proof = check_refusal(model, expect, solver)
                if proof is not None:
                    known = np.array(expect["certificate_alpha"])[order]
                    assert proof / proof.sum() == close(known / known.sum())
                continue
            s = model.solve(solver)
            assert s.certificate.ok
            assert s.solver in answering(case, solver), s.attempts
            assert s.objective == close(expect["objective"])
            assert s.decision_function(model.X) == close(sign * np.array(expect["decision"])[order])
            interval = expect.get("b_interval") or [expect["b"]] * 2
            assert np.array(s.b_interval) == close(sorted(sign * np.array(interval)))
            assert s.b == close(sign * np.mean(interval))
            if "w" in expect:
                assert s.w == close(sign * np.array(expect["w"]))
            if "alpha" in expect:
                alpha = np.array(expect["alpha"])[order]
                assert s.alpha == close(alpha)
                assert list(s.support) == list(np.flatnonzero(alpha))
