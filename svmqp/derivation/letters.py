"""A model's coefficients as sympy numbers, or as the letters that stand in for them."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from svmqp.core.arrays import as_number
from svmqp.core.typeset import listing
from svmqp.derivation.notation import Notation
from svmqp.errors import InputError
from svmqp.exact.numbers import fraction

Symbolic = bool | Mapping[str, Any]


def exact_number(value: Any) -> sympy.Rational:
    """A float as the shortest decimal that prints as it, and any rational as it is."""
    return sympy.Rational(fraction(value))


class Letters:
    """What ``derive`` was asked to put in letters, among the coefficients ``known`` by name."""

    def __init__(self, symbolic: Symbolic, known: tuple[str, ...], notation: Notation) -> None:
        if not isinstance(symbolic, bool | Mapping):
            raise InputError(
                f"symbolic must be True, False or a dict such as {{{known[0]!r}: True}}, "
                f"not {symbolic!r}."
            )
        asked = dict.fromkeys(known, symbolic) if isinstance(symbolic, bool) else symbolic
        if unknown := [repr(name) for name in asked if name not in known]:
            raise InputError(
                f"symbolic has the key {listing(unknown)}, but this model's coefficients are "
                f"{listing(map(repr, known))}."
            )
        self.notation = notation
        self._asked = {name: value for name, value in asked.items() if value is not False}
        self._given: set[sympy.Symbol] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._asked

    def __bool__(self) -> bool:
        return bool(self._asked)

    def of(self, name: str, numbers: Any, letter: str | None = None) -> NDArray[np.object_]:
        """The coefficient ``name``, in the shape of ``numbers``: those, or letters for them."""
        asked, shape = self._asked.get(name), np.shape(numbers)
        if asked is None:
            return _each(exact_number, numbers)
        if asked is True:
            letters = np.empty(shape, dtype=object)
            for at in np.ndindex(shape):
                letters[at] = self.notation.coefficient(letter or name, *(i + 1 for i in at))
            return letters
        given = np.asarray(asked, dtype=object)
        if given.shape != shape:
            raise InputError(f"symbolic[{name!r}] must have shape {shape}, not {given.shape}.")
        return _each(lambda entry: self._entry(entry, name), given)

    def require_distinct(self) -> None:
        """Refuse a caller's letter that is also one of the derivation's variables."""
        if taken := sorted(s.name for s in self._given if self.notation.is_variable(s.name)):
            raise InputError(f"The derivation itself uses {listing(taken)}; choose other letters.")

    def _entry(self, entry: Any, name: str) -> Any:
        """A string is one symbol's name, and is never evaluated."""
        if isinstance(entry, str) and entry.strip():
            entry = sympy.Symbol(entry.strip())
        if isinstance(entry, sympy.Expr):
            self._given |= entry.free_symbols
            return entry
        if isinstance(entry, Real):
            as_number(entry, f"Each number in symbolic[{name!r}]")
            return exact_number(entry)
        raise InputError(
            f"symbolic[{name!r}] holds {entry!r}; give names, numbers or sympy expressions."
        )


def _each(function: Any, values: Any) -> NDArray[np.object_]:
    return np.vectorize(function, otypes=[object])(np.asarray(values, dtype=object))
