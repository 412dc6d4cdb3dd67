"""Whether a rewritten problem is convex, tested on its numbers. KKT proves nothing otherwise."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from svmqp.core.arrays import EPS, Array, Mask
from svmqp.core.deadline import Deadline
from svmqp.core.definite import is_definite, least_eigenpair, unit_diagonal
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.exact.linear import is_semidefinite
from svmqp.exact.numbers import sparse_rows
from svmqp.exact.program import MOST_NONZEROS
from svmqp.frontend.objective import Objective, statements
from svmqp.frontend.parts import Affine, Parts, Square

# With a unit diagonal, how far below 0 rounding can put an eigenvalue, as a share of the norm:
_DOUBLE = 1e-13
_SINGLE = 4 * float(np.finfo(np.float32).eps)
_DECIMAL = 1e-4  # the most that is put down to a fixed number of decimal places
_PLACES = range(8, 13)
_MOST_EXACT = 40  # the largest singular block that is tested in rational arithmetic
_MOST_DENSE = 2_000  # the largest matrix whose least eigenvalue is computed for a message


def convex_objective(parts: Parts) -> tuple[Objective, sparse.csr_array | None, tuple[str, ...]]:
    """The objective, the semidefinite Hessian to solve it with, and what that takes on trust."""
    sense, shape = (-1, "concave") if parts.maximize else (1, "convex")
    atoms = listing(dict.fromkeys(square.atom for square in parts.squares))
    matrix = f"the matrix of the objective's quadratic part ({atoms})"
    for objective in statements(parts):
        if (P := objective.P) is None:
            return objective, P, ()
        entries, diagonal = np.diff(P.indptr), sense * P.diagonal()
        if (diagonal[entries > 0] <= 0).any():
            continue
        coupled = np.flatnonzero(entries > 1)
        shift = _least_shift(sense * P[coupled][:, coupled], parts.squares) if coupled.size else 0
        if shift == 0:
            return objective, P, ()
        if shift is None:
            assumed = (
                f"The objective is taken to be {shape}: {matrix} is semidefinite to within "
                "rounding, but too near singular to prove it."
            )
            return objective, P, (assumed,)
        if shift < np.inf:
            repair = sparse.diags_array(shift * P.diagonal() * (entries > 1))
            assumed = (
                f"The objective was repaired to be {shape}: {matrix} was indefinite by no more "
                f"than the rounding of its data, so its diagonal was scaled by 1 + {shift:.2g}."
            )
            return objective, sparse.csr_array(P + repair), (assumed,)
    assert P is not None
    used = np.flatnonzero(entries)
    eigenvalue = f"a {'positive' if parts.maximize else 'negative'} eigenvalue"
    if used.size <= _MOST_DENSE:
        least, _ = least_eigenpair(sense * P[used][:, used].toarray())
        eigenvalue = f"the eigenvalue {sense * least / 2:.3g}"
    raise InputError(
        f"The objective is not {shape}: the matrix of its quadratic part ({atoms}) has "
        f"{eigenvalue}, so no answer could be certified. Check the signs; if the cause is rounded "
        "data, move the diagonal by that much."
    )


def _least_shift(P: sparse.csr_array, squares: list[Square]) -> float | None:
    """The share of its positive diagonal that ``P`` lacks to be semidefinite, to within a tenth.

    It is 0 only if that is proved, None if double precision cannot tell, and infinite if rounding
    cannot explain it.
    """
    unit = unit_diagonal(P)
    norm = abs(unit).sum(axis=1).max()
    n = int(np.bincount(connected_components(P, directed=False)[1]).max())
    error = 2 * n * (n + 6) * EPS  # bounds that of Cholesky's method, on blocks of up to n rows
    if is_definite(unit, -error):
        return 0.0
    if is_definite(unit, low := _DOUBLE * norm):
        return 0.0 if _is_exactly_semidefinite(P, n) else None
    decimal = min(_decimal_rounding(squares, P.diagonal()), _DECIMAL * norm)
    if not is_definite(unit, high := max(_SINGLE * norm, decimal)):
        return np.inf
    while high > 1.04 * low:
        middle = np.sqrt(low * high)
        low, high = (low, middle) if is_definite(unit, middle) else (middle, high)
    return float(high + 2 * error)


def _is_exactly_semidefinite(P: sparse.csr_array, largest_block: int) -> bool:
    """Whether rational arithmetic proves it quickly: by diagonal dominance, or on small blocks."""
    nearly_dominant = (abs(P).sum(axis=1) <= 2.001 * P.diagonal()).all()
    if P.nnz > MOST_NONZEROS or not (nearly_dominant or largest_block <= _MOST_EXACT):
        return False
    rows = sparse_rows(P)
    if all(sum(map(abs, row.values())) <= 2 * row[i] for i, row in enumerate(rows)):
        return True
    return largest_block <= _MOST_EXACT and is_semidefinite(rows, Deadline())


def _decimal_rounding(squares: list[Square], diagonal: Array) -> float:
    """How far matrices that were cut to some decimal places can move an eigenvalue, once scaled."""
    step = 0.0
    for square in squares:
        if square.weight and square.Q.nnz:
            given = square.Q.data / square.weight
            fits = [np.allclose(given.round(d), given, 4 * EPS, 0) for d in range(_PLACES.stop)]
            if any(fits) and (places := fits.index(True)) in _PLACES:
                step += abs(square.weight) * 10.0**-places
    return step * (1 / diagonal).sum()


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
