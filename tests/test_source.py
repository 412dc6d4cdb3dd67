"""A model's source, run as a script and solved by cvxpy alone, has the model's optimum."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp import examples
from svmqp.kernels import Gaussian, Linear, Polynomial, Precomputed

KERNELS = {
    "linear": Linear(),
    "polynomial": Polynomial(2, gamma=0.3),
    "gaussian": Gaussian(sigma=0.7),
    "sum": Linear() + 2 * Gaussian(gamma=1),
    "function": lambda A, B: (A @ B.T + 2) ** 2,
    "precomputed": Precomputed(),
}
MACHINES = {
    "hard": lambda X, y, k, s: svmqp.KernelDual(X, y, k, np.inf, sample_weight=s),
    "soft": lambda X, y, k, s: svmqp.KernelDual(X, y, k, 0.3, sample_weight=s),
    "no bias": lambda X, y, k, s: svmqp.KernelDual(X, y, k, 0.3, False, s),
    "nu": lambda X, y, k, s: svmqp.NuClassification(X, y, k, 0.4, s),
    "one class": lambda X, y, k, s: svmqp.OneClass(X, k, 0.4, s),
    "epsilon": lambda X, y, k, s: svmqp.EpsilonRegression(X, 3 * y, k, 2, 0.2, s),
    "nu tube": lambda X, y, k, s: svmqp.NuRegression(X, 3 * y, k, 2, 0.4, s),
}


def run(source, **scope):
    exec(source, scope)
    return scope["problem"]


def names(problem):
    return sorted(problem.var_dict), [constraint.label for constraint in problem.constraints]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("n", "weighted"), [(6, False), (44, True)])
def test_an_svms_source_has_its_optimum(machine, kernel, n, weighted):
    X, y = examples.separable(n)
    X += 3
    if kernel == "precomputed":
        X = Gaussian(gamma=1)(X, X)
    weight = np.arange(n) % 3 if weighted else None
    model = MACHINES[machine](X, y, KERNELS[kernel], weight)
    optimum = model.solve(solver="native").objective  # which makes no use of the statement
    for side in (model.primal(), model.primal().dual()):
        problem = run(side.source(), model=side)
        assert names(problem) == names(side.problem)
        assert problem.solve(cp.CLARABEL) == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_an_lps_source_has_its_optimum(seed):
    rng = np.random.default_rng(seed)
    m, n = (4, 5) if seed % 2 else (50, 60)
    A, x = sparse.random_array((m, n), density=0.5, rng=rng), rng.integers(0, 3, n)
    below, above = rng.choice([0, 1, np.inf], (2, m))
    lower, upper = x - rng.integers(0, 3, n), x + rng.integers(0, 3, n)
    limits = A @ x - below, A @ x + above, lower, upper
    lp = svmqp.LinearProgram(rng.normal(size=n), A, *limits, maximize=seed % 3 == 0, offset=seed)
    problem = run(lp.source(), **{} if seed % 2 else {"model": lp})
    assert names(problem) == names(lp.problem)
    assert problem.solve(cp.HIGHS) == pytest.approx(lp.solve().objective)


def test_small_models_need_nothing_but_their_source():
    assert run(examples.five_points().source()).solve(cp.CLARABEL) == pytest.approx(22 / 3)
    assert run(examples.diet().source()).solve(cp.HIGHS) == pytest.approx(54 / 5)


def test_the_source_is_the_textbooks_and_shows_as_code():
    source = svmqp.SoftMarginPrimal(*examples.overlapping(), C=2).source()
    assert "cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi))" in source
    assert "cp.multiply(y, X @ w + b) >= 1 - xi" in source
    assert repr(source) == source and source._repr_markdown_() == f"```python\n{source}\n```"


def test_numbers_keep_every_digit_and_names_stay_out():
    c, hostile = [1 / 3, 1e300, 2.0**40, -1e-300], ["```", "x\nraise SystemExit", "a", "b"]
    lp = svmqp.LinearProgram(c, [[1, 1, 1, 1]], row_upper=5, columns=hostile)
    exec(lp.source(), scope := {})
    assert scope["c"].tolist() == c and not any(name in lp.source() for name in hostile[:2])
