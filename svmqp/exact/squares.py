"""A positive semidefinite matrix as a sum of squares, from which anyone can check that it is."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from flint import fmpq

from svmqp.core.arrays import EPS
from svmqp.core.deadline import Deadline
from svmqp.core.progress import tick
from svmqp.errors import InputError
from svmqp.exact.linear import diagonal_blocks, require_coupled
from svmqp.exact.numbers import ONE, ZERO, Sparse, rational

_UNIT = 1e17  # whole numbers of this size hold a float's digits


@dataclass(frozen=True, eq=False)
class Squares:
    """``S M S - sum weight v v'`` is diagonally dominant, with a diagonal that is not negative.

    ``S`` is diagonal, with ``scales`` or else 1. Each of ``terms`` is a positive ``weight`` and a
    vector ``v`` of whole numbers.
    """

    scales: Sparse = field(default_factory=dict)
    terms: list[tuple[fmpq, Sparse]] = field(default_factory=list)


def as_squares(M: list[Sparse], most_digits: int, deadline: Deadline) -> Squares | None:
    """The squares of a symmetric matrix, or None if it has a negative eigenvalue."""
    found = Squares()
    for block in diagonal_blocks(M):
        if all(2 * M[i].get(i, ZERO) >= sum(map(abs, M[i].values()), ZERO) for i in block):
            continue
        require_coupled(len(block))
        part = _rounded(M, block) or _eliminated(M, block, most_digits, deadline)
        if part is None:
            return None
        found.scales.update(part.scales)
        found.terms.extend(part.terms)
    return found


@np.errstate(all="ignore")
def _rounded(M: list[Sparse], block: list[int]) -> Squares | None:
    """Cholesky's factor in floats, after a shift that then dominates all its rounding errors."""
    n = len(block)
    B = np.array([[float(M[i].get(j, ZERO)) for j in block] for i in block])
    if not B.diagonal().min() > 1e-200:
        return None
    scales = 10.0 ** -np.ceil(np.log10(B.diagonal()) / 2)  # the diagonal is then 0.01 to 1
    B *= np.outer(scales, scales)
    try:
        L = np.linalg.cholesky(B - 2 * n * (n + 6) * EPS * np.eye(n)) * _UNIT
    except np.linalg.LinAlgError:
        return None
    if not np.isfinite(L).all():
        return None
    columns = ({i: fmpq(int(v)) for i, v in zip(block, c, strict=True) if int(v)} for c in L.T)
    exponents = np.rint(np.log10(scales * _UNIT)).astype(int).tolist()
    return Squares(
        {i: rational(10) ** k for i, k in zip(block, exponents, strict=True)},
        [(ONE, v) for v in columns],
    )


def _eliminated(
    M: list[Sparse], block: list[int], most_digits: int, deadline: Deadline
) -> Squares | None:
    """``L D L'`` in fractions, which a singular matrix needs. The sparsest row goes first."""
    rest, found, common = {i: dict(M[i]) for i in block}, Squares(), ONE.q
    while rest:
        deadline.check()
        tick()
        k = min(rest, key=lambda i: len(rest[i]))
        if not (row := rest.pop(k)):
            continue
        if (pivot := row.get(k, ZERO)) <= 0:
            return None
        for i in row.keys() - {k}:
            other, factor = rest[i], row[i] / pivot
            for j, value in row.items():
                if entry := other.pop(j, ZERO) - factor * value:
                    other[j] = entry
        denominator = math.lcm(*(int(value.q) for value in row.values()))
        weight = 1 / (pivot * denominator**2)
        found.terms.append((weight, {j: value * denominator for j, value in row.items()}))
        if (common := common.lcm(weight.q)).bit_length() > 3.3 * most_digits:
            raise InputError(
                "The matrix is singular or nearly so, and a proof that it is positive semidefinite "
                f"would need over {most_digits:,} digits. Add a little to its diagonal."
            )
    return found
