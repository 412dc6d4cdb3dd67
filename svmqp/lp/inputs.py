"""Checking the numbers and names that a user gives for an LP."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svmqp.core.arrays import Array, as_flag, as_matrix, as_number, as_vector, frozen
from svmqp.core.typeset import listing, number
from svmqp.errors import InputError
from svmqp.qp.program import Program


def checked_program(
    c: Any,
    A: Any,
    row_bounds: tuple[Any, Any],
    bounds: tuple[Any, Any],
    maximize: bool,
    offset: float,
    rows: Iterable[Any] | None,
    columns: Iterable[Any] | None,
) -> Program:
    """A private, read-only Program from the arguments of ``LinearProgram``."""
    matrix = frozen(sparse.csr_array(as_matrix(A, "A")))
    m, n = matrix.shape
    if n == 0:
        raise InputError("A has no columns: an LP needs at least one variable.")
    row_labels, column_labels = _labels(A, 0, row_bounds), _labels(A, 1, (c, *bounds))
    row_names = _names(row_labels if rows is None else rows, m, "row", "r")
    names = _names(column_labels if columns is None else columns, n, "column", "x")
    row_lower, row_upper = _interval(row_bounds, "row_", row_names, "row", row_labels)
    lower, upper = _interval(bounds, "", names, "column", column_labels)
    return Program(
        by_name(c, "c", names, "column", column_labels),
        matrix,
        row_lower,
        row_upper,
        lower,
        upper,
        offset=as_number(offset, "offset"),
        maximize=as_flag(maximize, "maximize"),
        rows=row_names,
        columns=names,
    )


def by_name(
    values: Any,
    what: str,
    names: tuple[str, ...],
    per: str,
    labels: Iterable[Any] | None = None,
    infinite: bool = False,
) -> Array:
    """A value for each name. A dict or labelled Series is matched by name, never by position."""
    if isinstance(values, Mapping) or _is_labelled(values):
        given = {str(key): value for key, value in values.items()}
        keys = names if labels is None or set(given) == set(names) else tuple(map(str, labels))
        if unknown := sorted(given.keys() - set(keys)):
            raise InputError(f"{what} names {listing(map(repr, unknown))}, which is no {per}.")
        if missing := [key for key in keys if key not in given]:
            raise InputError(f"{what} has no value for {listing(map(repr, missing))}.")
        if len(given) < len(values):
            raise InputError(f"{what} names a {per} twice.")
        values = [given[key] for key in keys]
    return as_vector(values, what, len(names), per, infinite=infinite)


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with primes added to any that has come before."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return list(seen)


def _is_labelled(values: Any) -> bool:
    return isinstance(values, pd.Series) and _has_names(values.index)


def _has_names(index: pd.Index) -> bool:
    """Whether this is more than the count that pandas gives by default."""
    return not index.equals(pd.RangeIndex(len(index)))


def _labels(A: Any, axis: int, vectors: Iterable[Any]) -> pd.Index | None:
    """The names that pandas input carries along one axis of ``A``."""
    if isinstance(A, pd.DataFrame) and _has_names(A.axes[axis]):
        return A.axes[axis]
    return next((vector.index for vector in vectors if _is_labelled(vector)), None)


def _names(given: Iterable[Any] | None, size: int, per: str, letter: str) -> tuple[str, ...]:
    if given is None:
        return tuple(f"{letter}{k + 1}" for k in range(size))
    if not isinstance(given, Iterable):
        raise InputError(f"{per}s takes a list of names, not {given!r}.")
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != size:
        raise InputError(f"A has {size} {per}s, but {len(names)} are named.")
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Each {per} needs a name of its own; {listing(repeated)} is repeated.")
    return names


def _interval(
    sides: tuple[Any, Any], prefix: str, names: tuple[str, ...], per: str, labels: pd.Index | None
) -> tuple[Array, Array]:
    lower, upper = (
        by_name(absent if side is None else side, prefix + what, names, per, labels, infinite=True)
        for side, what, absent in zip(sides, ("lower", "upper"), (-np.inf, np.inf), strict=True)
    )
    empty = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
    if empty.size:
        k = empty[0]
        raise InputError(
            f"No value of {per} {names[k]!r} lies between its lower bound {number(lower[k])} and "
            f"its upper bound {number(upper[k])}."
        )
    return lower, upper
