"""What svmqp/frontend/internals.py needs of cvxpy. A failure here says what has changed."""

import importlib

import cvxpy as cp
import numpy as np
import pytest

NAMES = """
cvxpy.atoms.affine.affine_atom AffAtom
cvxpy.reductions.solution Solution
cvxpy.reductions.solvers.utilities get_dual_values
cvxpy.reductions.solvers.utilities extract_dual_value
cvxpy.reductions.solvers.qp_solvers.qp_solver QpSolver
"""


def changed(what):
    return f"cvxpy {cp.__version__} {what}; see svmqp/frontend/internals.py"


@pytest.mark.parametrize(("module", "name"), [n.split() for n in NAMES.strip().splitlines()])
def test_the_name_is_still_there(module, name):
    assert hasattr(importlib.import_module(module), name), changed(f"has moved {module}.{name}")


def test_affine_atoms_are_told_from_others():
    from svmqp.frontend.internals import is_affine_atom

    X = cp.Variable((2, 2))
    found = list(map(is_affine_atom, [X + 1, cp.trace(X), cp.diag(X), cp.abs(X), cp.max(X)]))
    assert found == [True, True, True, False, False], changed("has another base for affine atoms")


def test_each_kind_of_atom_has_types_of_its_own():
    from svmqp.frontend.trees import kinds

    for name, examples in kinds._examples().items():
        assert set(map(kinds.kind, examples)) == {name}, changed(f"builds {name} from other atoms")


def test_our_solver_interface_gives_what_cvxpys_own_does():
    from svmqp.core.options import Options
    from svmqp.frontend.internals import solve_with
    from svmqp.qp import backends

    def results(solve):
        x = cp.Variable(3)
        rows = [x[:2] >= [1, -5], cp.sum(x) == 1, x[2] <= -1]
        problem = cp.Problem(cp.Maximize(4 - cp.sum_squares(x) - x[0]), rows)
        solve(problem)
        return np.hstack([problem.value, x.value, *(row.dual_value for row in rows)])

    ours = results(lambda p: solve_with(p, lambda qp: backends.solve(qp, "CLARABEL", Options.of())))
    theirs = results(lambda p: p.solve("CLARABEL"))
    assert ours == pytest.approx(theirs, abs=1e-6), changed("has another standard form of a QP")
