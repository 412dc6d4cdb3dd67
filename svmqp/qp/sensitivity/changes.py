"""The names and new numbers that a user gives in a question about a solution."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from svmqp.core.arrays import Array, as_number, tidied
from svmqp.core.typeset import listing
from svmqp.errors import InputError


def positions(wanted: Any, names: tuple[str, ...], per: str) -> list[int]:
    """Where the ``wanted`` name or names stand, each once; None means all of them."""
    if wanted is None:
        return list(range(len(names)))
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    where = {name: k for k, name in enumerate(names)}
    return list(dict.fromkeys(_position(name, where, per) for name in wanted))


def position(name: Any, names: tuple[str, ...], per: str) -> int:
    """Where one name stands."""
    return positions([name], names, per)[0]


def updated(
    values: Array, changes: Any, what: str, names: tuple[str, ...], per: str, infinite: bool = False
) -> Array:
    """A copy of ``values`` with the ``changes``, a dict or Series by name, made."""
    values = values.copy()
    if changes is None:
        return values
    if not isinstance(changes, Mapping | pd.Series):
        raise InputError(f"{what} must be a dict from the name of a {per} to its new value.")
    where = {name: k for k, name in enumerate(names)}
    for name, value in changes.items():
        new = as_number(value, f"{what}[{name!r}]", infinite=infinite)
        values[_position(name, where, per)] = new
    return values


def moved_rows(lower: Array, upper: Array, old: Array, new: Array) -> tuple[Array, Array]:
    """The bounds of rows whose right-hand sides go from ``old`` to ``new``."""
    moved = np.flatnonzero(new != old)
    lower, upper = lower.copy(), upper.copy()
    for bound in (lower, upper):
        other = moved[bound[moved] != old[moved]]
        terms = np.abs([new[other], bound[other], old[other]]).sum(axis=0)
        shifted = tidied(new[other] + (bound[other] - old[other]), terms)
        bound[moved] = new[moved]
        bound[other] = shifted
    return lower, upper


def _position(name: Any, where: dict[str, int], per: str) -> int:
    if str(name) in where:
        return where[str(name)]
    folded = {known.casefold(): known for known in where}
    if not isinstance(name, Integral) and (
        close := difflib.get_close_matches(str(name).casefold(), folded, n=1)
    ):
        hint = f"Did you mean {folded[close[0]]!r}?"
    else:
        hint = f"The {per}s go by name: {listing(map(repr, where)) or 'there are none'}."
    raise InputError(f"The model has no {per} named {name!r}. {hint}")
