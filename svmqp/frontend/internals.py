"""All that svmqp takes from cvxpy's internals. tests/frontend/test_internals.py guards each item.

cvxpy has no public way to ask whether an atom is linear in each argument, or to canonicalise one
atom or expression, and its documented way to add a solver is to subclass one of its own interfaces.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.reductions.complex2real.complex2real import Complex2Real
from cvxpy.reductions.cone2cone.approx import ApproxCone2Cone
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from cvxpy.reductions.solution import Solution as CvxpySolution
from cvxpy.reductions.solvers import utilities
from cvxpy.reductions.solvers.qp_solvers.qp_solver import QpSolver
from cvxpy.utilities.solver_context import SolverInfo
from scipy import sparse

from svmqp.errors import BrokenSolverError, SvmqpError
from svmqp.qp.program import Point, Program


def is_affine_atom(e: cp.Expression) -> bool:
    """Whether the atom is linear in each of its arguments. A user's subclass need not be."""
    return isinstance(e, AffAtom) and is_cvxpy_atom(e)


def is_cvxpy_atom(e: cp.Expression) -> bool:
    """Whether ``e`` is one of cvxpy's own atoms, whose value is ``numeric`` of its arguments'."""
    return type(e).__module__.startswith("cvxpy.atoms.")


def copy_of(atom: cp.Expression) -> cp.Expression:
    """A copy that shares the atom's arguments, and none of what cvxpy has cached about them."""
    name = "" if atom.get_data() else type(atom).__name__  # cvxpy 1.9 lacks these atoms' data
    if name == "perspective":
        return type(atom)(atom.f, atom.args[0], atom.f_recession)
    if name == "SuppFuncAtom":
        return type(atom)(atom.args[0], atom._parent)
    if isinstance(atom, (cp.norm1, cp.norm_inf)):  # cvxpy 1.9 copies them without keepdims
        return type(atom)(atom.args[0], atom.axis, atom.keepdims)
    return atom.copy()


def conic_form(
    atom: cp.Expression, args: list[cp.Expression]
) -> tuple[cp.Expression, list[cp.Constraint]] | None:
    """The atom of affine ``args`` as an affine expression under cone constraints, if cvxpy can."""
    # Power cones are left out, or cvxpy would warn of each atom that does without them.
    cones = frozenset({cp.Zero, cp.NonNeg, cp.SOC, cp.ExpCone, cp.PSD})
    if type(atom).__name__ == "SuppFuncAtom":  # it states its set for a solver with these cones
        cones |= {cp.PowCone3D, cp.PowConeND}
    reduction = Dcp2Cone(solver_context=SolverInfo(cp.CLARABEL, cones))
    if type(atom) not in reduction.cone_canon_methods:
        return None
    return reduction.canonicalize_expr(atom, args, False)


def quadrature(constraint: cp.Constraint) -> tuple[cp.Constraint, list[cp.Constraint]]:
    """A relative entropy cone's approximation: a constraint in its place, and those it needs."""
    return ApproxCone2Cone().canonicalize_expr(constraint, constraint.args)


def real_and_imaginary(e: cp.Expression, leaves: dict[Any, Any]) -> tuple[Any, Any]:
    """Both parts of ``e``, given those of its complex ``leaves``. A part that is 0 may be None."""
    return Complex2Real().canonicalize_tree(e, {}, leaves)


def solve_with(problem: cp.Problem, backend: Callable[[Program], Point]) -> None:
    """Have cvxpy solve one of our own QPs by ``backend``, and so fill in values and dual values.

    cvxpy's own interfaces would warn of each inexact point, and could not be interrupted.
    """
    try:
        problem.solve(solver=_Interface(backend))
    except (SvmqpError, MemoryError):
        raise
    except Exception as error:
        raise BrokenSolverError(f"cvxpy raised {type(error).__name__}: {error}") from None
    if any(variable.value is None for variable in problem.variables()):
        raise BrokenSolverError("cvxpy gave no point")


class _Interface(QpSolver):
    """cvxpy's standard form is ``min x'Px/2 + q.x`` with ``A x = b`` and ``F x <= G``."""

    def __init__(self, backend: Callable[[Program], Point]) -> None:
        self._backend = backend

    def name(self) -> str:
        return "SVMQP"

    def import_solver(self) -> None:
        pass

    def cite(self, data: Any) -> str:
        return ""

    def solve_via_data(
        self, data: dict[str, Any], *unused: Any, **more: Any
    ) -> tuple[float, Point]:
        P, q, b, G = sparse.csr_array(data["P"]), data["q"], data["b"], data["G"]
        rows, free = sparse.vstack([data["A"], data["F"]], format="csr"), np.full(q.size, np.inf)
        sides = np.r_[b, np.full(G.size, -np.inf)], np.r_[b, G]
        point = self._backend(Program(q, rows, *sides, -free, free, P))
        return point.x @ (P @ point.x / 2 + q), point

    def invert(self, solution: tuple[float, Point], inverse_data: Any) -> Any:
        (value, point), rows = (
            solution,
            inverse_data[self.EQ_CONSTR] + inverse_data[self.NEQ_CONSTR],
        )
        duals = utilities.get_dual_values(-point.y, utilities.extract_dual_value, rows)
        values = {inverse_data[self.VAR_ID]: point.x}
        return CvxpySolution(cp.OPTIMAL, value + inverse_data["offset"], values, duals, {})
