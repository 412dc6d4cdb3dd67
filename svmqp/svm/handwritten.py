"""An SVM that a user has stated in cvxpy, read as an ``SVMSolution`` of the user's own numbers.

The parts are found from the problem's coefficients, so no name or way of typing is prescribed,
and a problem that is not an SVM of the given samples is refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from svmqp.boxqp.check import BoxAnswer, certify
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, Indices, dense, frozen
from svmqp.errors import InputError
from svmqp.frontend.entry import solve
from svmqp.frontend.solution import Solution
from svmqp.kernels import KernelLike
from svmqp.svm.candidates import candidate_of
from svmqp.svm.data import Data
from svmqp.svm.models import KernelDual
from svmqp.svm.solution import SVMSolution

_SAME = 1e-9  # of the largest coefficient
_UNLIKE = 1e-4  # a residual that no rounding explains


class _Reading(NamedTuple):
    """``cost`` (n,) is that of a unit of each sample's slack. A dual has no ``w`` or ``b``."""

    alpha: Array
    cost: Array
    bias: bool
    w: Array | None = None
    b: float | None = None


def read_svm(written: cp.Problem | Solution, X: Any, y: Any, kernel: KernelLike) -> SVMSolution:
    """A primal or a dual on samples ``X`` with labels ``y``. A problem is solved first."""
    solution = solve(written) if isinstance(written, cp.Problem) else written
    data = Data.of(X, y, kernel, 1.0, True)
    model = solution._model
    columns = [np.arange(b.start, b.start + b.size) for b in model.columns if b.source is not None]
    columns = [at for at in columns if at[0] < model.own_shape[1]]
    parts = _primal(solution, data, columns) or _dual(solution, data, columns)
    if parts is None:
        raise InputError(
            "This problem is not an SVM of these samples. A primal needs a vector variable w, and "
            "y_i (w.x_i + b) >= 1 or >= 1 - xi_i for every sample. A dual needs one variable, with "
            "an entry for each sample. Check X and y, whose larger label is the class +1."
        )
    tol = solution.certificate.tol
    # A solver's own point has no exact zeros.
    parts = parts._replace(alpha=parts.alpha * (abs(parts.alpha) > tol * abs(parts.alpha).max()))
    answers = []
    for reading in _readings(parts, data):
        answers.append(_certified(data, reading, tol))
        if is_found := answers[-1][1].certificate.ok:
            break
    data, answer = answers[-1 if is_found else 0]
    if solution.certificate.ok and all(a.certificate.residual > _UNLIKE for _, a in answers):
        wanted = (
            "A dual needs alpha >= 0, and may have alpha <= C and sum(alpha_i y_i) == 0."
            if parts.w is None
            else "A primal minimises |w|^2 / 2 plus a fixed cost for each unit of slack."
        )
        raise InputError(
            "This problem's optimum is not an SVM's. Checked as one, its "
            f"{answer.certificate.shortfall()}. {wanted}"
        )
    return SVMSolution._of(KernelDual._of(data), answer, solution.solver or "hand", solution._log)


def _readings(parts: _Reading, data: Data) -> Iterator[_Reading]:
    """The costs as stated, if they can be an SVM's; then as the multipliers imply them.

    An atom such as ``norm1(xi)`` or ``max(alpha)`` hides the cost from the coefficients.
    """
    scaled = [parts]
    if parts.w is not None and parts.w.any():
        # With k |w|^2 / 2 in the objective, the multipliers and the costs are k times an SVM's.
        k = (parts.alpha * data.y) @ Space(data).features @ parts.w / (parts.w @ parts.w)
        scaled += [parts._replace(alpha=parts.alpha / k, cost=parts.cost / k)] if k > 0 else []
    has_slack = np.isfinite(parts.cost)
    if (parts.cost > 0).all() and has_slack.any() == has_slack.all():
        yield from scaled
    for reading in scaled:
        for C in (np.inf, reading.alpha.max()):
            if C > 0:
                yield reading._replace(cost=np.full(data.samples, C))


def _certified(data: Data, parts: _Reading, tol: float) -> tuple[Data, BoxAnswer]:
    C = float(parts.cost.max())
    weight = None if (parts.cost == C).all() else frozen(parts.cost / C)
    data = replace(data, C=C, weight=weight, total=0.0 if parts.bias else None)
    return data, certify(data, candidate_of(data, parts.w, parts.b, alpha=parts.alpha), tol)


def _primal(solution: Solution, data: Data, columns: list[Indices]) -> _Reading | None:
    """Try each variable of the right size as ``w``, and each scalar as ``b`` or as ``-b``."""
    space = Space(data)
    if not space.explicit:
        return None
    signed = data.y[:, None] * dense(space.features)
    for w in (at for at in columns if at.size == signed.shape[1]):
        scalars = [at for at in columns if at.size == 1 and at is not w]
        for b, sign in [*((at, sign) for at in scalars for sign in (1, -1)), (w[:0], 0)]:
            wanted = np.column_stack([signed, sign * data.y]) if sign else signed
            if found := _margins(solution, np.concatenate([w, b]), wanted):
                x = solution._x
                return _Reading(*found, bool(sign), x[w], sign * float(x[b].sum()))
    return None


def _margins(solution: Solution, at: Indices, wanted: Array) -> tuple[Array, Array] | None:
    """Each sample's multiplier and cost of slack, if each has a row ``wanted_i . x[at] >= 1``.

    The row may have any scale, and one more variable, which is its slack.
    """
    program = solution._program
    is_lower = np.isfinite(program.row_lower)
    limit = np.where(is_lower, program.row_lower, program.row_upper)
    rows = np.flatnonzero((is_lower != np.isfinite(program.row_upper)) & ((limit > 0) == is_lower))
    rows = rows[limit[rows] != 0]
    A = sparse.csr_array(program.A[rows] / limit[rows, None])
    tree = KDTree(wanted)
    distance, nearest = tree.query(A[:, at].toarray(), p=np.inf)
    matched = distance <= _SAME * np.abs(wanted).max()
    # Equal samples have the same nearest one, and share its rows.
    twin, owner, size = tree.query(wanted, p=np.inf)[1], nearest[matched], len(wanted)
    if not np.isin(twin, owner).all():
        return None
    others = np.setdiff1d(np.arange(program.c.size), at)
    slacks = A[matched][:, others].tocoo()
    if not np.unique(slacks.row).size == np.unique(slacks.col).size == slacks.nnz:
        return None
    cost = np.full(owner.size, np.inf)
    cost[slacks.row] = np.abs(program.c[others[slacks.col]] / slacks.data)
    alpha = np.abs(solution._point.y * np.nan_to_num(limit))[rows[matched]]
    copies = np.bincount(twin, minlength=size)[twin]
    alpha, cost = (np.bincount(owner, values, size)[twin] / copies for values in (alpha, cost))
    return alpha, cost


def _dual(solution: Solution, data: Data, columns: list[Indices]) -> _Reading | None:
    if [at.size for at in columns] != [data.samples]:
        return None
    program, alpha = solution._program, solution._x[: data.samples]
    beta = alpha * data.y
    value = alpha.sum() - beta @ data.kernel(data.X, data.X) @ beta / 2
    if abs(abs(solution.objective) - abs(value)) > 1e-6 * np.abs(alpha).sum():
        raise InputError(
            f"This problem's objective is {solution.objective:.6g}, but the SVM's dual with the "
            f"kernel {data.kernel!r} has {value:.6g} at the same alpha. Pass the kernel that the "
            "problem uses as kernel=, and check the objective's signs and its factor of 1/2."
        )
    own = slice(solution._own_shape[0])
    A, low, high = program.A[own], program.row_lower[own], program.row_upper[own]
    cost = program.upper[: data.samples].copy()
    bounds = np.flatnonzero(np.diff(A.indptr) == 1)
    bounds = bounds[A.indices[A.indptr[bounds]] < data.samples]  # not those on an atom's variable
    entries = A[bounds].tocoo()
    limits = np.where(entries.data > 0, high[bounds], low[bounds]) / entries.data
    np.minimum.at(cost, entries.col, limits)
    return _Reading(alpha, cost, bool((low == high).any()))
