"""From the answers as they were given to assertions about an optimum."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from flint import fmpq

from svmqp.core.frames import as_pandas
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.exact.numbers import ZERO
from svmqp.lp.inputs import _is_labelled
from svmqp.marking.numbers import Numeral, read, with_places
from svmqp.marking.optima import RESOLUTION, Assertion, Optima
from svmqp.marking.system import Question

# A computed number may be off by a share of itself, or by a smaller one of the numbers around it.
_OF_ITSELF, _OF_SCALE = fmpq(1, 10**4), fmpq(1, 10**5)
_TINY = fmpq(1, 10**30)  # of its size: what stands for "more than 0" in an exact system


def is_blank(given: Any) -> bool:
    """Whether the answer is, or holds, a placeholder."""
    if isinstance(given, Mapping):
        given = list(given.values())
    if isinstance(given, np.ndarray | pd.Series) and given.dtype == object:
        given = given.tolist()
    if isinstance(given, list | tuple | set):
        return any(map(is_blank, given))
    return given is None or given is ... or (isinstance(given, str) and not given.strip(". "))


def assertions_of(optima: Optima, answers: dict[str, Any], digits: int | None) -> list[Assertion]:
    """An assertion for each number; raises ``InputError`` for an answer that cannot be read."""
    questions, assertions, numerals = optima.system.questions, [], {}
    for name, given in answers.items():
        if (question := questions[name]).is_set:
            assertions += _members(optima, name, question, given)
        else:
            entries = zip(_entries(name, question, given), question.quantities, strict=True)
            numerals[name] = [read(entry, quantity.name) for entry, quantity in entries]
    for name, answer in zip(numerals, with_places(list(numerals.values()), digits), strict=True):
        assertions += _intervals(optima, name, answer)
    return assertions


def _intervals(optima: Optima, name: str, numerals: list[Numeral]) -> list[Assertion]:
    quantities, assertions = optima.system.questions[name].quantities, []
    has_computed = any(numeral.kind == "computed" for numeral in numerals)
    scales = optima.scale(quantities)
    for quantity, numeral, scale in zip(quantities, numerals, scales, strict=True):
        if (value := numeral.value) is None:
            assertions.append(Assertion(name, quantity, None, None))
            continue
        is_tiny = abs(value) <= _OF_SCALE * scale
        is_computed = numeral.kind == "computed" or (has_computed and is_tiny)
        own, around = (_OF_ITSELF, _OF_SCALE) if is_computed else (optima.tolerance,) * 2
        radius = max(numeral.radius, own * abs(value), around * scale)
        if not optima.system.is_exact:  # so that a tie may still be rounded either way
            radius = max(radius, numeral.radius + RESOLUTION * scale)
        assertions.append(Assertion(name, quantity, value - radius, value + radius, numeral))
    return assertions


def _members(optima: Optima, name: str, question: Question, given: Any) -> list[Assertion]:
    size = len(question.quantities)
    positions = _flattened(list(given) if isinstance(given, set | frozenset) else given, name)[1]
    for k in positions:
        if not isinstance(k, Real) or isinstance(k, bool) or k not in range(size):
            raise InputError(
                f"{name} lists the positions of {question.per}s, from 0 to {size - 1}, so it "
                f"cannot hold {str(k)[:40]!r}."
            )
    assertions = []
    for k, quantity in enumerate(question.quantities):
        form = quantity.forms[0]
        zero, known = optima.negligible(form), quantity.at(optima.system.optimum)
        least = (optima.tolerance or _TINY) * (optima.system.size(form) or 1)
        least = min(least, known) if known > zero else least
        ends = (least, None) if k in positions else (ZERO, zero)
        assertions.append(Assertion(name, quantity, *ends))
    return assertions


def _entries(name: str, question: Question, given: Any) -> list[Any]:
    """The entries in the question's order. A column or a row will do for a vector."""
    given = as_pandas(given)
    if question.names is not None and (isinstance(given, Mapping) or _is_labelled(given)):
        return _by_name(name, question, given)
    shape, entries = _flattened(given, name)
    if [size for size in shape if size != 1] == [size for size in question.shape if size != 1]:
        return entries
    each = f", one for each {question.per}" if question.per else ""
    raise InputError(f"{name} takes {_counted(question.shape)}{each}, not {_counted(shape)}.")


def _by_name(name: str, question: Question, given: Any) -> list[Any]:
    names, found = question.names, {}
    assert names is not None
    values = given.to_numpy() if isinstance(given, pd.Series) else given.values()
    for key, value in zip(given.keys(), values, strict=True):
        if not isinstance(k := names.find(key, question.per), int):
            raise InputError(f"{name} takes a number for each {question.per}; {key!r} is several.")
        if k in found:
            raise InputError(f"{name} names {names.quoted(k)} twice.")
        found[k] = value[()] if isinstance(value, np.ndarray) else value
    if missing := [names.quoted(k) for k in range(len(names)) if k not in found]:
        raise InputError(f"{name} has no value for {listing(missing)}.")
    return [found[k] for k in range(len(names))]


def _flattened(given: Any, name: str) -> tuple[tuple[int, ...], list[Any]]:
    """The shape and the entries, each of its own type, which an array of objects would lose."""
    if isinstance(given, pd.Series | pd.DataFrame | pd.Index):
        given = given.to_numpy()
    if isinstance(given, np.ndarray):
        return given.shape, list(np.asarray(given).flat)
    if isinstance(given, cp.Expression):
        raise InputError(f"{name} takes numbers, not a cvxpy expression. Give its .value.")
    if getattr(given, "is_Matrix", False):
        given = given.tolist()
    if not isinstance(given, list | tuple | range):
        return (), [given]
    parts = [_flattened(part, name) for part in given]
    if len(shapes := {shape for shape, _ in parts}) > 1:
        raise InputError(f"The rows of {name} differ in length.")
    return (len(parts), *next(iter(shapes), ())), [entry for _, part in parts for entry in part]


def _counted(shape: tuple[int, ...]) -> str:
    if len(shape) > 1:
        return f"a {' by '.join(map(str, shape))} array"
    return f"{shape[0]} numbers" if shape and shape[0] != 1 else "one number"
