"""How numbers, vectors and the whole document are spelt in a proof file."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Context, Decimal, Inexact
from typing import Any, TypeAlias

from flint import fmpq
from scipy import sparse

from svmqp import verify
from svmqp.core.arrays import Matrix
from svmqp.core.deadline import Deadline
from svmqp.core.progress import tick
from svmqp.exact.numbers import Sparse, rational
from svmqp.exact.squares import as_squares

Json: TypeAlias = dict[str, Any]

_WIDTH = 80
_DEPTH = 5  # of a row, a column or a sample in the document


def datum(value: float) -> str | None:
    """A float as the shortest decimal that prints as it; None for an infinity."""
    return None if math.isinf(value) else repr(float(value) + 0.0).removesuffix(".0")


def data_rows(matrix: Matrix, name: Callable[[int], str] = str) -> Iterator[Json]:
    """The entries of each row that are not 0, by the names of their columns."""
    csr = sparse.csr_array(matrix, copy=True)
    csr.sum_duplicates()
    for span in map(slice, csr.indptr[:-1], csr.indptr[1:]):
        entries = zip(csr.indices[span].tolist(), csr.data[span].tolist(), strict=True)
        yield {name(j): datum(value) for j, value in entries if value}


def number(value: Any) -> str:
    """A rational as a decimal if it is a short one, and otherwise as ``p/q``."""
    q = value if isinstance(value, fmpq) else rational(value)
    if q.height_bits() < 200:
        context = Context(prec=30)
        text = f"{context.divide(Decimal(int(q.p)), int(q.q)):g}"
        if not context.flags[Inexact] and verify.DECIMAL.fullmatch(text):
            return text
    return str(q)  # FLINT prints any number of digits, which Python does not


def vector(names: Iterable[str], values: Iterable[Any]) -> Json:
    """The entries that are not 0, by name."""
    return {name: number(value) for name, value in zip(names, values, strict=True) if value}


def convexity(M: list[Sparse], names: Sequence[str], deadline: Deadline) -> Json | None:
    """The evidence that a symmetric matrix is positive semidefinite; None if it is not."""
    if (found := as_squares(M, verify.MOST_DIGITS, deadline)) is None:
        return None
    terms = {str(k): term for k, term in enumerate(found.terms)}
    return {
        "scales": {names[i]: number(scale) for i, scale in found.scales.items()},
        "weights": {k: number(weight) for k, (weight, _) in terms.items()},
        "squares": {k: {names[i]: str(a) for i, a in v.items()} for k, (_, v) in terms.items()},
    }


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with primes on any that repeats an earlier one."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return list(taken)


def watch(deadline: Deadline) -> verify.Watch:
    """What makes the checker's long loops show progress and heed a deadline."""

    def watched(steps: Iterable[Any]) -> Iterator[Any]:
        for step in steps:
            deadline.check()
            tick()
            yield step

    return watched


def laid_out(value: Any, indent: str = "") -> str:
    """JSON with a line for each row, column or sample, and for each entry of a long vector."""
    inner = indent + "  "
    if not isinstance(value, list | dict) or len(inner) > 2 * _DEPTH:
        return json.dumps(value)
    if isinstance(value, list):
        left, right = "[", "]"
        items = [laid_out(item, inner) for item in value]
    else:
        left, right = "{", "}"
        items = [f"{json.dumps(key)}: {laid_out(item, inner)}" for key, item in value.items()]
    if sum(len(item) + 2 for item in items) <= _WIDTH:
        return left + ", ".join(items) + right
    return f"{left}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{right}"
