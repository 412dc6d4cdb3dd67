"""An LP as a labelled cvxpy problem."""

from __future__ import annotations

from collections.abc import Iterator

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, Indices
from svmqp.qp.program import Program


def statement(lp: Program) -> cp.Problem:
    """The problem in one variable ``x``. Bounds are constraints, so that each has a multiplier."""
    x = cp.Variable(lp.c.size, name="x")
    objective = lp.c @ x + lp.offset if lp.offset else lp.c @ x
    rows = _constraints("rows", lp.A, x, lp.row_lower, lp.row_upper)
    bounds = _constraints("bounds", None, x, lp.lower, lp.upper)
    return cp.Problem((cp.Maximize if lp.maximize else cp.Minimize)(objective), [*rows, *bounds])


def _constraints(
    name: str, A: sparse.csr_array | None, x: cp.Variable, lower: Array, upper: Array
) -> Iterator[cp.Constraint]:
    def left(entries: Indices) -> cp.Expression:
        if A is not None:
            return A[entries] @ x
        return x if entries.size == x.size else x[entries]

    if (at := np.flatnonzero(lower == upper)).size:
        yield (left(at) == upper[at]).set_label(f"equal {name}")
    if (at := np.flatnonzero((lower < upper) & np.isfinite(upper))).size:
        yield (left(at) <= upper[at]).set_label(f"upper {name}")
    if (at := np.flatnonzero((lower < upper) & np.isfinite(lower))).size:
        yield (left(at) >= lower[at]).set_label(f"lower {name}")
