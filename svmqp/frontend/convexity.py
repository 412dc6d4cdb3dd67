"""Whether a rewritten problem is convex, tested on its numbers. KKT proves nothing otherwise."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Mask
from svmqp.core.definite import is_definite, least_eigenpair, unit_diagonal
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.frontend.parts import Affine, Parts

# With a unit diagonal, an eigenvalue above minus this share of the norm is taken for rounding.
_ROUNDING = 1e-13
_MOST_DENSE = 2_000  # the largest matrix whose least eigenvalue is computed for a message


def require_semidefinite(parts: Parts, P: sparse.csr_array) -> None:
    """Raise unless the Hessian ``P`` curves up for a minimum, or down for a maximum."""
    used = np.flatnonzero(np.diff(P.indptr))
    convex = (-1 if parts.maximize else 1) * P[used][:, used]
    if _is_semidefinite(convex):
        return
    shape, sign = ("concave", "positive") if parts.maximize else ("convex", "negative")
    eigenvalue = f"a {sign} eigenvalue"
    if used.size <= _MOST_DENSE:
        least, _ = least_eigenpair(convex.toarray())
        eigenvalue = f"the eigenvalue {(-least if parts.maximize else least) / 2:.3g}"
    raise InputError(
        f"The objective is not {shape}: the matrix of its quadratic part "
        f"({listing(dict.fromkeys(square.atom for square in parts.squares))}) has {eigenvalue}, so "
        "no answer could be certified. Check the signs; if the cause is rounded data, move the "
        "diagonal by that much."
    )


def _is_semidefinite(P: sparse.csr_array) -> bool:
    if (P.diagonal() <= 0).any():  # every row has an entry
        return False
    unit = unit_diagonal(P)
    return is_definite(unit, _ROUNDING * abs(unit).sum(axis=1).max())


def require_tight(parts: Parts) -> None:
    """Raise unless each auxiliary variable can stand for its atom.

    A ``t`` that only lies above its pieces stands for their maximum if nothing gains by raising it.
    So pressure is followed from the objective and the constraints inward, through the auxiliaries.
    """
    pressure = _Pressure(parts.lower.size)
    pressure.add(parts.objective, down=not parts.maximize, up=parts.maximize)
    for square in parts.squares:  # the square of a non-negative v, with weight >= 0, presses v down
        weights = (-1 if parts.maximize else 1) * square.Q.diagonal()
        mixed = (weights < 0).any()
        pressure.down[square.columns] |= square.sign >= 0 or mixed
        pressure.up[square.columns] |= square.sign <= 0 or mixed
    for relation in parts.relations if parts.auxiliaries else ():
        pressure.add(relation.left, down=relation.sense != ">=", up=relation.sense != "<=")
    for auxiliary in reversed(parts.auxiliaries):
        down, up = (
            bool(flags[auxiliary.block.span].any()) for flags in (pressure.down, pressure.up)
        )
        if (auxiliary.sense == ">=" and up) or (auxiliary.sense == "<=" and down):
            curved, gain = (
                ("convex", "larger") if auxiliary.sense == ">=" else ("concave", "smaller")
            )
            raise InputError(
                f"The problem is not convex: the atom {auxiliary.atom} ({auxiliary.block.name}) is "
                f"{curved}, but the objective or a constraint gains when it is {gain}."
            )
        for piece in auxiliary.pieces:
            pressure.add(piece.value, down, up)


class _Pressure:
    """For each column, whether anything gains when it goes ``down``, or ``up``."""

    def __init__(self, n: int) -> None:
        self.down: Mask = np.zeros(n, dtype=bool)
        self.up: Mask = np.zeros(n, dtype=bool)

    def add(self, affine: Affine, down: bool, up: bool) -> None:
        M = affine.M
        for columns, lower, higher in (
            (M.indices[M.data > 0], down, up),
            (M.indices[M.data < 0], up, down),
        ):
            self.down[columns] |= lower
            self.up[columns] |= higher
