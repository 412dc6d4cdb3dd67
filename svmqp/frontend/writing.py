"""Matrices written back as cvxpy expressions, and as the text that a person would type for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import dense
from svmqp.core.typeset import number

_MOST_SHOWN = 9  # a constant with more entries prints as its name


@dataclass(frozen=True, eq=False)
class Term:
    """``sign * expression``. The sign is kept apart, so that a sum need not print ``+ -x``."""

    sign: int
    expression: cp.Expression
    text: str


def constant(value: Any, name: str) -> Term:
    """A constant that prints as its numbers if they are few, and otherwise as ``name``."""
    if np.prod(np.shape(value)) <= _MOST_SHOWN:
        value = dense(value) if sparse.issparse(value) else np.asarray(value)
        name = _nested(value)
    return Term(1, cp.Constant(value, name=name), name)


def level(value: Any, name: str) -> Term:
    """A constant that is one number, if that can stand for all of its entries."""
    return constant(value if np.ptp(value) else np.ravel(value)[0], name)


def product(
    sign: int, M: sparse.csr_array, v: cp.Variable, shape: tuple[int, ...], name: str
) -> Term:
    """``sign * M @ vec(v)``, in the given shape, as plainly as ``M`` allows."""
    if (M.data < 0).all() and (np.prod(M.shape) <= _MOST_SHOWN or not np.ptp(M.data)):
        sign, M = -sign, -M
    if v.shape == shape and np.count_nonzero(diagonal := M.diagonal()) == M.nnz:
        return scaled(sign, diagonal.reshape(shape, order="F"), Term(1, v, v.name()), name)
    if not v.shape:
        weights = constant(M.toarray().reshape(shape, order="F"), name)
        return Term(sign, cp.multiply(weights.expression, v), f"{weights.text} * {v}")
    if not shape and M.nnz == v.size and not np.ptp(M.data):
        return scaled(sign, M.data[0], Term(1, cp.sum(v), f"sum({v})"), name)
    left, right = constant(M if shape else M.toarray().ravel(), name), flattened([v])
    result = left.expression @ right.expression
    if len(shape) > 1:
        result = cp.reshape(result, shape, order="F")
    return Term(sign, result, f"{left.text} @ {right.text}")


def scaled(sign: int, weights: Any, term: Term, name: str) -> Term:
    """``sign * weights * term``, entry by entry."""
    factor = level(weights, name)
    if np.ptp(weights):
        weighted = cp.multiply(factor.expression, term.expression)
        return Term(sign * term.sign, weighted, f"{factor.text} * {term.text}")
    if np.ravel(weights)[0] == 1:
        return Term(sign * term.sign, term.expression, term.text)
    return Term(sign * term.sign, factor.expression * term.expression, f"{factor.text} {term.text}")


def flattened(variables: list[cp.Variable]) -> Term:
    """The variables' entries as one vector."""
    vectors = [v if v.ndim == 1 else cp.vec(v, order="F") for v in variables]
    names = [v.name() if v.ndim <= 1 else f"vec({v})" for v in variables]
    if len(variables) == 1:
        return Term(1, vectors[0], names[0])
    return Term(1, cp.hstack(vectors), f"[{', '.join(names)}]")


def total(terms: list[Term]) -> Term:
    """The sum of the terms, which is the constant 0 if there are none."""
    terms = terms or [constant(0.0, "")]
    parts = [term.expression if term.sign > 0 else -term.expression for term in terms]
    text = " ".join(f"{'+' if term.sign > 0 else '-'} {term.text}" for term in terms)
    expression = parts[0] if len(parts) == 1 else cp.sum(parts)
    return Term(1, expression, text[2:] if terms[0].sign > 0 else f"-{text[2:]}")


def _nested(value: Any) -> str:
    return f"[{', '.join(map(_nested, value))}]" if np.ndim(value) else number(float(value))
