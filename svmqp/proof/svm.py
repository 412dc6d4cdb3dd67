"""An SVM, and the evidence of its optimum or that it has no hard margin, for a proof file."""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from svmqp import verify
from svmqp.boxqp.decision import Hyperplane
from svmqp.boxqp.exact.problem import RationalBoxQP, beta_of, group_totals, upper_bounds
from svmqp.core.arrays import Array, Indices
from svmqp.core.deadline import Deadline
from svmqp.errors import InputError, NotSeparableError
from svmqp.exact.linear import require_coupled
from svmqp.exact.numbers import ZERO, Vector, combination, inner, rational, sparse_rows
from svmqp.exact.solving import AS_DECIMALS, SMALL_ENTRIES, SMALL_NONZEROS
from svmqp.kernels import Constant, Gaussian, Kernel, Linear, Polynomial, Precomputed, Product, Sum
from svmqp.proof import text
from svmqp.proof.text import Json, datum, vector
from svmqp.svm.data import SVMData
from svmqp.svm.exact import ExactSVMSolution
from svmqp.svm.solution import SVMSolution

WIDE = 1e-6  # the relative width from which bounds from floats are not good enough


def kernel_statement(kernel: Kernel) -> Json:
    """The ``kernel`` of a problem. The checker knows those that a theorem makes semidefinite."""
    match kernel:
        case Linear():
            return {"kind": "linear"}
        case Precomputed():
            return {"kind": "precomputed"}
        case Constant():
            return {"kind": "constant", "value": datum(kernel.value)}
        case Gaussian():
            return {"kind": "gaussian", "gamma": datum(kernel.gamma)}
        case Polynomial() if kernel.always_psd:
            numbers = {key: datum(getattr(kernel, key)) for key in ("gamma", "coef0", "degree")}
            return {"kind": "polynomial", **numbers}
        case Sum() | Product():
            left, right = map(kernel_statement, (kernel.left, kernel.right))
            kind = "sum" if isinstance(kernel, Sum) else "product"
            return {"kind": kind, "left": left, "right": right}
    raise InputError(
        f"A proof file cannot state the kernel {kernel.formula()}, which need not be positive "
        "semidefinite. Solve with its Gram matrix as Precomputed, and write the proof of that."
    )


def statement(data: SVMData, rows: Indices) -> Json:
    """The ``problem`` of a proof. Each sample is named by its place among the caller's rows."""
    kernel, names = kernel_statement(data.kernel), list(map(str, rows))
    given = isinstance(data.kernel, Precomputed)
    X = text.data_rows(data.X, names.__getitem__ if given else str)
    weights = np.ones(data.samples) if data.weight is None else data.weight
    labels = data.y if data.target is None else data.target
    samples = {
        name: {"y": datum(y), "weight": datum(weight), "x": x}
        for name, y, weight, x in zip(names, labels, weights, X, strict=True)
    }
    if data.kind == "svm":
        settings = {"C": datum(data.C), "bias": data.bias}
    else:
        settings = {name: datum(value) for name, value in data.parameters.items()}
    return {"kind": data.kind, "kernel": kernel, **settings, "samples": samples}


def optimal(solution: Any, rows: Indices, deadline: Deadline) -> Json:
    """The proof of the exact optimum if that is cheap or is needed, and otherwise of bounds."""
    data: SVMData = solution.model._data
    problem = statement(data, rows)
    convexity = _convexity(data, problem, deadline)
    exact = None
    if isinstance(solution, ExactSVMSolution) or _is_small(data):
        exact = _exact(solution, deadline)
    if exact is None:
        evidence = _rounded_evidence(solution, problem) | convexity
        try:
            proved = verify.bounds(problem, "optimal", evidence, text.watch(deadline))
        except verify.ProofError:  # where scores cancel, a rounded alpha may not separate
            if (exact := _exact(solution, deadline)) is None:
                raise
        else:
            lower, upper = verify.outward(*proved)
            if is_wide({"lower": lower, "upper": upper}):
                exact = _exact(solution, deadline)
    if exact is not None:
        lower = upper = text.number(exact.objective)
        answer = exact._answer
        evidence = _evidence(data, problem, answer.alpha, answer.b, answer.rho) | convexity
    claim = {"kind": "optimal", "lower": lower, "upper": upper}
    return {"claim": claim, "problem": problem, "evidence": evidence}


def is_wide(claim: Json) -> bool:
    """Whether the claim's bounds are too far apart to stand for the optimum."""
    lower, upper = (verify.number(claim.get(end, "0")) for end in ("lower", "upper"))
    return upper - lower > Fraction(WIDE) * abs(upper)


def no_optimum(error: NotSeparableError, deadline: Deadline) -> Json:
    """The proof of weights on the samples that cancel exactly."""
    data, rows = error._problem
    problem = statement(data, rows)
    convexity = _convexity(data, problem, deadline)
    if (alpha := _contradictory_pair(problem)) is None:
        deadline.check()
        alpha = vector(problem["samples"], error.exact(deadline.remaining)[rows])
    evidence = {"alpha": alpha, **convexity}
    return {"claim": {"kind": "not separable"}, "problem": problem, "evidence": evidence}


def _contradictory_pair(problem: Json) -> Json | None:
    """Two equal samples with opposite labels, which is all that can defeat a Gaussian kernel."""
    seen: dict[Any, tuple[str, str]] = {}
    for name, sample in problem["samples"].items():
        if sample["weight"] != "0":
            other, y = seen.setdefault(frozenset(sample["x"].items()), (name, sample["y"]))
            if y != sample["y"]:
                return {other: "1", name: "1"}
    return None


def _convexity(data: SVMData, problem: Json, deadline: Deadline) -> Json:
    """What a precomputed kernel adds to the evidence."""
    if not isinstance(data.kernel, Precomputed):
        return {}
    require_coupled(data.samples)
    names, symmetric = list(problem["samples"]), np.array_equal(data.X, data.X.T)
    if symmetric and (found := text.convexity(sparse_rows(data.X), names, deadline)):
        return {"convexity": found}
    raise InputError(
        f"{AS_DECIMALS}, the Gram matrix is not symmetric and positive semidefinite, so nothing "
        "can be proved. Rounding does that to a singular matrix: give the samples and their "
        "kernel, or pass (K + K.T) / 2 with a little added to its diagonal."
    )


def _is_small(data: SVMData) -> bool:
    with suppress(InputError):  # the kernel has no exact form
        entries, nonzeros = RationalBoxQP(data).size
        return entries <= SMALL_ENTRIES and nonzeros <= SMALL_NONZEROS
    return False


def _exact(solution: SVMSolution | ExactSVMSolution, deadline: Deadline) -> ExactSVMSolution | None:
    """The exact solution, unless the kernel or the size rules one out."""
    deadline.check()
    try:
        return solution.exact(deadline.remaining)
    except NotSeparableError:
        raise InputError(
            f"{AS_DECIMALS}, the problem has no hard margin. It has one only to the rounding of "
            "its data, which no proof file can state."
        ) from None
    except InputError:
        return None


def _evidence(data: SVMData, problem: Json, alpha: Vector, b: fmpq, rho: fmpq) -> Json:
    """The box QP's numbers in the terms of the machine's own statement."""
    if data.kind == "svm":
        return {"alpha": vector(problem["samples"], alpha), "b": text.number(b)}
    if data.kind == "one-class":
        b, rho = ZERO, -b
    elif data.target is not None:
        rho = max(rational(data.parameters.get("epsilon", 0.0)) - rho, ZERO)
    beta = vector(problem["samples"], beta_of(data, alpha))
    return {"beta": beta, "b": text.number(b), "width": text.number(rho)}


def _rounded_evidence(solution: SVMSolution, problem: Json) -> Json:
    """The solution's own floats, with ``alpha`` moved in its last digits to be exactly feasible."""
    data, answer = solution.model._data, solution._answer
    function, alpha, b = answer.function, _feasible(data, answer.alpha), rational(solution.b)
    if (
        data.equalities.shiftable
        and isinstance(data.kernel, Linear)
        and isinstance(function, Hyperplane)
    ):
        # Far from the origin, b must follow the last digits of w.
        beta = beta_of(data, alpha)
        used = [i for i, value in enumerate(beta) if value]
        w = combination(sparse_rows(data.X[used]), [beta[i] for i in used], function.w.size)
        b = rational(function.offset) - inner(w, map(rational, function.centre))
    return _evidence(data, problem, alpha, b, rational(answer.rho))


def _feasible(data: SVMData, floats: Array) -> Vector:
    upper = upper_bounds(data)

    def clipped(i: int, value: fmpq) -> fmpq:
        most = upper[i]
        return max(value if most is None else min(value, most), ZERO)

    alpha, y = [clipped(i, rational(a)) for i, a in enumerate(floats)], list(map(int, data.y))
    order = np.lexsort((floats == 0, -np.minimum(floats, data.upper - floats)))
    for group, total in enumerate(group_totals(data, upper)):
        members = order[data.equalities.group[order] == group].tolist()
        excess = sum((y[i] * alpha[i] for i in members), -total)
        for i in members:
            if not excess:
                break
            moved = clipped(i, alpha[i] - y[i] * excess)
            excess, alpha[i] = excess + y[i] * (moved - alpha[i]), moved
    return alpha
