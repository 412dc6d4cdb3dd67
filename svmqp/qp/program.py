"""The one form that every LP and convex QP takes here, and a primal-dual point of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from svmqp.core.arrays import EPS, Array, Mask
from svmqp.core.precision import Extended, ExtendedMatrix, as_decimals, granularity

_MOST_BANDED = 100_000  # rows, columns and coefficients
_QUICK_WORK = 1e7  # multiplications of one factorisation, of which a solver makes up to 200
_DERIVED = {
    ("extended_A", "extended_AT"): ("A",),
    ("extended_P",): ("P",),
    ("extended_cost",): ("c", "offset"),
    ("extended_bounds",): ("row_lower", "row_upper", "lower", "upper"),
}


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise or maximise ``x'Px/2 + c.x + offset``, with ``m`` rows and ``n`` columns::

        row_lower <= A x <= row_upper
            lower <=  x  <= upper

    A missing bound is infinite. ``P`` is None for an LP; otherwise it is symmetric, and
    ``sense * P`` is positive semidefinite. Whoever builds a Program has checked its numbers.

    A float means the shortest decimal that prints as it, and ``extended_*`` hold those decimals.
    A rescaled program's are those of its original, so it has the ``units`` that it was scaled by.
    ``assumptions`` say how it differs from the user's model; every result and error states them.
    """

    c: Array
    A: sparse.csr_array
    row_lower: Array
    row_upper: Array
    lower: Array
    upper: Array
    P: sparse.csr_array | None = None
    offset: float = 0.0
    maximize: bool = False
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    units: tuple[Array, Array, float] | None = None  # of the rows, the columns and the objective
    assumptions: tuple[str, ...] = ()

    @property
    def sense(self) -> int:
        """+1 for a minimum and -1 for a maximum: the sign of a binding lower bound's price."""
        return -1 if self.maximize else 1

    @property
    def entry_bounds(self) -> tuple[Array, Array]:
        """The lower and upper bounds of the columns, and then of the rows."""
        return np.append(self.lower, self.row_lower), np.append(self.upper, self.row_upper)

    @cached_property
    def extended_A(self) -> ExtendedMatrix:
        return self._extended(self.A, self._units[0])

    @cached_property
    def extended_AT(self) -> ExtendedMatrix:
        return self.extended_A.transposed()

    @cached_property
    def extended_P(self) -> ExtendedMatrix | None:
        _, columns, objective = self._units
        return None if self.P is None else self._extended(self.P, objective * columns)

    @cached_property
    def extended_cost(self) -> Extended:
        """``c``, and then ``offset``."""
        _, columns, objective = self._units
        return _decimals(np.append(self.c, self.offset), objective * np.append(columns, 1.0))

    @cached_property
    def extended_bounds(self) -> tuple[Extended, Extended]:
        """``entry_bounds``."""
        rows, columns, _ = self._units
        units = np.concatenate([1 / columns, rows] * 2)
        both = _decimals(np.concatenate(self.entry_bounds), units)
        return both[: units.size // 2], both[units.size // 2 :]

    @cached_property
    def rounding_errors(self) -> tuple[sparse.csr_array, Array, Array]:
        """The likely errors of the computed numbers in ``A``, each row's bounds and ``c``."""
        A = self.A
        errors = sparse.csr_array((granularity(A.data), A.indices, A.indptr), A.shape)
        bounds = np.maximum(granularity(self.row_lower), granularity(self.row_upper))
        return errors, bounds, granularity(self.c)

    def on_bounds(self, values: Array, first: int = 0) -> Extended:
        """Values of the entries from ``first`` on; one that is at a bound is at its decimal."""
        lower, upper = (side[first : first + values.size] for side in self.extended_bounds)
        tails = np.where(values == lower.high, lower.low, upper.low * (values == upper.high))
        return Extended(values, tails)

    @property
    def _units(self) -> tuple[Array, Array, float]:
        return self.units or (np.ones(self.A.shape[0]), np.ones(self.c.size), 1.0)

    def _extended(self, M: sparse.csr_array, rows: Array) -> ExtendedMatrix:
        units = self.units and rows.repeat(np.diff(M.indptr)) * self.units[1][M.indices]
        return ExtendedMatrix(M, _decimals(M.data, 1.0 if units is None else units).low)

    def share_decimals(self, original: Program) -> None:
        """Take ``extended_*`` from the program that this one rescales, which has to find them."""
        rows, columns, objective = self._units
        P, units = original.extended_P, np.append(1 / columns, rows)
        vars(self).update(
            extended_A=original.extended_A.scaled(rows, columns),
            extended_AT=original.extended_AT.scaled(columns, rows),
            extended_P=P and P.scaled(objective * columns, columns),
            extended_cost=original.extended_cost.scaled(objective * np.append(columns, 1.0)),
            extended_bounds=tuple(side.scaled(units) for side in original.extended_bounds),
        )

    def with_numbers(self, **numbers: Any) -> Program:
        """``replace``, but keeping the ``extended_*`` of whatever has not changed."""
        program, known = replace(self, **numbers), vars(self)
        for names, sources in _DERIVED.items():
            if all(_is_same(known[source], getattr(program, source)) for source in sources):
                vars(program).update({name: known[name] for name in names if name in known})
        return program

    def assuming(self, *sentences: str) -> Program:
        """The program with further ``assumptions``."""
        return replace(self, assumptions=(*self.assumptions, *sentences))

    def gradient(self, x: Array) -> Array:
        """``P x + c``."""
        return self.c if self.P is None else self.P @ x + self.c

    def reduced_costs(self, x: Array | Extended, y: Array | Extended) -> Extended:
        """``P x + c - A'y``."""
        linear = self.extended_cost[:-1] - self.extended_AT @ y
        return linear if self.extended_P is None else linear + self.extended_P @ x

    def row_terms(self, x: Array) -> Array:
        """``|A||x|``: the size of the terms of each row."""
        return self.extended_A.size @ np.abs(x)

    def column_terms(self, x: Array, y: Array) -> Array:
        """``|P||x| + |c| + |A|'|y|``: the size of the terms of each column's stationarity."""
        terms = np.abs(self.c) + self.extended_AT.size @ np.abs(y)
        return terms if self.extended_P is None else terms + self.extended_P.size @ np.abs(x)

    @property
    def has_large_bases(self) -> bool:
        """Whether one step of the simplex method could take over a second."""
        return self.A.nnz > (12_000 if min(self.A.shape) > 2_000 else 2_000_000)

    @property
    def has_large_kkt_matrix(self) -> bool:
        """Whether it has over 1,500 rows. A row of ``A`` with one entry is only a bound."""
        return bool(self.c.size + np.count_nonzero(np.diff(self.A.indptr) > 1) > 1_500)

    @cached_property
    def has_slow_factors(self) -> bool:
        """Whether the factorisations of a QP's solver could take over a second.

        Those of a large matrix cannot if it has a narrow band, as a model over time has.
        """
        if not self.has_large_kkt_matrix:
            return False
        A, n = self.A, self.c.size
        if sum(A.shape) + A.nnz + (0 if self.P is None else self.P.nnz) > _MOST_BANDED:
            return True
        P = sparse.csr_array((n, n)) if self.P is None else self.P
        return _envelope_work(sparse.block_array([[P, A.T], [A, None]], format="csr")) > _QUICK_WORK

    @property
    def has_few_dense_rows(self) -> bool:
        """Whether a wide, dense block makes each factorisation as dear as dozens of solves."""
        lengths = np.diff(self.A.indptr)
        long = lengths[lengths > self.c.size / 4]
        return bool(50 <= long.size <= self.c.size / 4 and long.sum() > self.A.nnz / 2)

    @property
    def is_curved_in_a_box(self) -> bool:
        """Whether most columns have curvature, and there are inequalities but all are bounds.

        OSQP then often ends within the time of a few factorisations.
        """
        lower, upper = self.entry_bounds
        inequalities = (lower < upper) & (np.isfinite(lower) | np.isfinite(upper))
        lengths = np.diff(self.A.indptr)[inequalities[self.c.size :]]
        curved = self.P is not None and 2 * np.count_nonzero(self.P.diagonal()) > self.c.size
        return bool(curved and inequalities.any() and (lengths <= 1).all())

    def __getstate__(self) -> dict[str, Any]:
        """The fields, without what is cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def entry_name(self, k: SupportsIndex) -> str:
        n = self.c.size
        return self.column_name(k) if int(k) < n else self.row_name(int(k) - n)

    def row_name(self, i: SupportsIndex) -> str:
        return f"row {i}" if self.rows is None else self.rows[int(i)]

    def column_name(self, j: SupportsIndex) -> str:
        return f"column {j}" if self.columns is None else self.columns[int(j)]


@dataclass(frozen=True, eq=False)
class Point:
    """``x`` (n,), shadow prices ``y`` (m,) and reduced costs ``z`` (n,).

    Both multipliers are d(optimum)/d(bound), for a maximum and a minimum alike, so that
    stationarity always reads ``P x + c = A'y + z``. ``basis`` is there if simplex found the point.
    ``refined`` has more digits of ``x`` and ``y``. If ``x`` was moved a little to make it feasible,
    stationarity holds at ``anchor``, where it was before; any ``x`` will do for a dual bound.
    """

    x: Array
    y: Array
    z: Array
    basis: ActiveSet | None = None
    refined: tuple[Extended, Extended] | None = None
    anchor: Extended | None = None

    @property
    def extended(self) -> tuple[Extended, Extended]:
        """``x`` and ``y`` as refined, or else as decimals."""
        return self.refined or (as_decimals(self.x), as_decimals(self.y))


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """The value at which each row (m,) and column (n,) is held, or NaN where it is left free.

    In a simplex basis, the free ones are the basic ones.
    """

    rows: Array
    columns: Array

    @property
    def held_rows(self) -> Mask:
        return ~np.isnan(self.rows)

    @property
    def free_columns(self) -> Mask:
        return np.isnan(self.columns)


def implied_point(program: Program, x: Array, y: Array) -> Point:
    """``x`` and ``y`` with the reduced costs that they imply, ``z = P x + c - A'y``.

    Rounding errors are dropped, since one times a distant bound would swamp the gap. A variable
    with no bound has no reduced cost, so what is left on it fails stationarity.
    """
    z = program.reduced_costs(as_decimals(x), as_decimals(y)).rounded()
    rounding = np.abs(z) <= 100 * EPS * program.column_terms(x, y)
    free = np.isinf(program.lower) & np.isinf(program.upper)
    return Point(x, y, np.where(rounding | free, 0.0, z))


def _envelope_work(K: sparse.csr_array) -> float:
    """A bound on the work of factoring the symmetric ``K``, in the order of Cuthill and McKee."""
    place = np.argsort(reverse_cuthill_mckee(K, symmetric_mode=True))
    (rows, columns), widths = (place[side] for side in K.tocoo().coords), np.zeros(place.size)
    np.maximum.at(widths, rows, rows - columns)
    return float(widths @ widths)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, np.ndarray | float) and bool(np.array_equal(a, b)))


@np.errstate(all="ignore")
def _decimals(values: Array, units: Any) -> Extended:
    return Extended(values, as_decimals(values / units).low * units)
