"""Random expression trees, against cvxpy's values of them and cvxpy's own solves."""

import pickle
import re
import subprocess
import sys
import warnings
from collections import Counter
from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp.frontend.model import Model
from svmqp.frontend.parts import Affine
from tests.frontend import expressions

pytestmark = pytest.mark.filterwarnings("ignore:conv is deprecated")

# The reasons for which a problem that cvxpy can evaluate, and takes to be convex, is refused.
EXCUSES = re.compile("no variables|a NaN|division by zero|divides by|must lie from|several axes")


def dense(value):
    return np.asarray(value.toarray() if sparse.issparse(value) else value)


def is_consistent(e):
    """Whether cvxpy's values have their atoms' shapes, and are the same for sparse arguments."""
    if not e.args:
        return True
    value, plain = dense(e.value), dense(e.numeric([dense(arg.value) for arg in e.args]))
    same = value.shape == e.shape and np.allclose(value, plain, rtol=1e-12, atol=0)
    return same and all(map(is_consistent, e.args))


def from_cvxpy(ask):
    """``ask()``, or None if cvxpy fails."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return ask()
    return None


def compared(problem):
    """How far the comparison could go. It raises if svmqp and cvxpy differ."""
    if problem is None:
        return "not stated"
    sound = from_cvxpy(lambda: is_consistent(problem.objective.expr))
    is_dcp = from_cvxpy(lambda: problem.is_dcp() and not problem.is_mixed_integer())
    try:
        model = Model.of(problem)
    except svmqp.InputError as error:
        assert "disagrees" not in str(error)
        falsely_wrapped = "psd_wrap" in str(problem) and re.search("not con|neither", str(error))
        excused = EXCUSES.search(str(error)) or falsely_wrapped or not (sound and is_dcp)
        assert excused or not from_cvxpy(lambda: problem.get_problem_data(cp.CLARABEL)), error
        return "refused"
    assert not problem.is_mixed_integer()
    if not sound:
        return "read"

    held = [dense(from_cvxpy(lambda v=v: v.value)).ravel("F") for v in problem.variables()]
    x = np.zeros(model.program.c.size)
    parts = [
        [value.real, value.imag] if variable.is_complex() else [value]
        for variable, value in zip(problem.variables(), held, strict=True)
    ]
    x[: model.own_shape[1]] = np.concatenate([part for pair in parts for part in pair])
    sizes = np.concatenate([abs(dense(c.value)).ravel() for c in problem.constants()])
    ours = model.objective.at(model.tightened(x, Affine.at))
    expected = from_cvxpy(lambda: problem.objective.value)
    if np.isfinite(expected):
        assert ours == pytest.approx(expected, rel=1e-9, abs=1e-13 * sizes.max())

    moderate = ((sizes == 0) | ((sizes > 1e-6) & (sizes < 1e6))).all()
    optimum = (
        from_cvxpy(lambda: problem.solve(cp.CLARABEL, canon_backend="SCIPY")) if moderate else None
    )
    if optimum is None or problem.status not in (cp.OPTIMAL, cp.INFEASIBLE):
        return "evaluated"
    if problem.status == cp.INFEASIBLE:
        with pytest.raises(svmqp.InfeasibleError):
            svmqp.solve(problem)
        return "solved"
    if from_cvxpy(lambda: max(np.max(c.violation()) for c in problem.constraints) > 1):
        return "evaluated"  # cvxpy has solved another problem than it evaluates
    if np.isinf(optimum):  # cvxpy evaluates the objective at a point just outside its domain
        optimum = problem.solution.opt_val
    with warnings.catch_warnings(action="ignore", category=svmqp.UncertifiedWarning):
        solution = svmqp.solve(problem)
    assert solution.objective == pytest.approx(optimum, rel=1e-5, abs=1e-5)
    return "solved" if solution.certificate.ok else "uncertified"


def outcomes(problems, uncertified=0):
    counts = Counter()
    for seed, problem in problems:
        try:
            counts[compared(problem)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert counts["uncertified"] <= uncertified
    return counts


def test_every_atom_is_read_as_cvxpy_reads_it_or_refused():
    counts = outcomes((seed, expressions.draw(seed)) for seed in range(300))
    assert counts["solved"] > 100 and counts["refused"] > 30


def test_any_atoms_may_be_nested_and_constrained():
    counts = outcomes((seed, expressions.draw(seed, conic=True)) for seed in range(150))
    assert counts["solved"] > 40 and counts["refused"] > 20


def test_problems_that_were_pickled_in_another_process():
    seeds = range(420, 480)
    command = [sys.executable, expressions.__file__, *map(str, seeds)]
    problems = pickle.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert outcomes(zip(seeds, problems, strict=True))["solved"] > 20


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:conv is deprecated")
def test_many_more_trees():
    """Four cone models whose optimum is 0, at a flat minimum or a domain's edge, only warn."""
    counts = outcomes(((seed, expressions.draw(seed)) for seed in range(300, 5_000)), uncertified=4)
    assert counts["solved"] > 1_500
