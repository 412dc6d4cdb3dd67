"""What a cvxpy problem is made of, once its expressions have been turned into matrices."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import EPS, Array, Indices
from svmqp.core.precision import ExtendedMatrix


@dataclass(frozen=True, eq=False)
class Block:
    """A named run of rows or columns, in cvxpy's column-major order.

    ``source`` is the user's variable or constraint; it is None for what the rewriting added.
    """

    name: str
    shape: tuple[int, ...]
    start: int
    source: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def names(self) -> list[str]:
        """``x``, or ``x[0]``, ``x[1]``, ..., or ``x[0,0]``, ``x[1,0]``, ..."""
        if not self.shape:
            return [self.name]
        indices = [str(i) for i in range(self.shape[0])]
        for size in self.shape[1:]:
            indices = [f"{first},{last}" for last in range(size) for first in indices]
        return [f"{self.name}[{index}]" for index in indices]

    def of(self, vector: Any) -> Any:
        """A copy of this block's entries in its own shape; a scalar's is a plain number."""
        entries = vector[self.span].reshape(self.shape, order="F")
        return entries.copy() if self.shape else entries.item()


@dataclass(frozen=True, eq=False)
class Affine:
    """``M x + k``, flattened, over all the columns."""

    M: sparse.csr_array
    k: Array

    def at(self, x: Array) -> Array:
        """The value at ``x``; exactly 0 where the terms cancel to within rounding."""
        M = ExtendedMatrix(self.M)
        value = (M @ x + self.k).rounded()
        return np.where(np.abs(value) <= 10 * EPS * (M.size @ np.abs(x)), 0.0, value)

    def __getitem__(self, entries: Indices) -> Affine:
        return Affine(self.M[entries], self.k[entries])

    def __neg__(self) -> Affine:
        return Affine(-self.M, -self.k)


@dataclass(frozen=True, eq=False)
class AffineRows:
    """The rows ``left (sense) 0``, where ``sense`` is "<=", ">=" or "==".

    ``is_bound`` says that they compare entries of one variable with constants.
    """

    name: str
    shape: tuple[int, ...]
    left: Affine
    sense: str
    source: Any = None
    is_bound: bool = False


@dataclass(frozen=True, eq=False)
class Piece:
    """The rows ``t[owners] (sense) value``, of the auxiliary ``t``."""

    name: str
    shape: tuple[int, ...]
    value: Affine
    owners: Indices


@dataclass(frozen=True, eq=False)
class Auxiliary:
    """A variable ``t`` that stands for an atom, or for part of one.

    With ``sense`` ">=", it lies above its ``pieces`` and stands for their maximum; with "<=", for
    their minimum; with "==", for the one piece. If the pieces do not give its value directly,
    that is ``rule(argument)``, on flattened arrays.
    """

    block: Block
    atom: str
    sense: str
    pieces: list[Piece]
    rule: Callable[[Any], Any] | None = None
    argument: Affine | None = None


@dataclass(frozen=True, eq=False)
class Square:
    """The term ``v'Qv`` of the objective, where ``v = x[columns]``.

    ``sign`` is +1 if ``v`` is known to be non-negative, -1 if non-positive, and otherwise 0.
    For a ``quad_form``, ``Q`` is ``weight`` times the user's matrix. For a product, it is
    multiplied out from the ``factors`` ``U, W, V`` of ``(U x)' W (V x)``.
    """

    atom: str
    columns: Indices
    Q: sparse.csr_array
    sign: int
    weight: float = 0.0
    factors: tuple[sparse.csr_array, ...] | None = None


@dataclass(frozen=True, eq=False)
class Parts:
    """``objective + squares``, over ``columns``: the user's variables, then the auxiliary ones."""

    maximize: bool
    objective: Affine
    squares: list[Square]
    relations: list[AffineRows]
    auxiliaries: list[Auxiliary]  # each after those that it depends on
    columns: list[Block]
    lower: Array
    upper: Array


def numbered(names: Iterable[str]) -> list[str]:
    """The names, with ``#2``, ``#3``, ... added to any that has come before."""
    uses: Counter[str] = Counter()
    result = []
    for name in names:
        uses[name] += 1
        while uses[name] > 1:
            name = f"{name}#{uses[name]}"
            uses[name] += 1
        result.append(name)
    return result
