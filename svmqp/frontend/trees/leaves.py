"""What a variable's attributes and a constraint's two sides say."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from svmqp.core.arrays import Array, as_floats
from svmqp.errors import InputError
from svmqp.frontend.trees.constants import as_dense, constant
from svmqp.frontend.trees.kinds import kind

_DISCRETE = {"integer", "boolean"}
_CONIC = {"PSD", "NSD", "complex", "imag", "hermitian"}
_LINEAR = {"nonneg", "nonpos", "pos", "neg", "bounds", "symmetric", "diag", "sparsity"}
# What a subclass of Variable would override to restrict its values.
_MEANING = ("canonicalize", "domain", "project", "is_nonneg", "is_nonpos", "is_constant")


def is_selection(e: cp.Expression) -> bool:
    """Whether ``e`` is a variable, or entries of one."""
    return isinstance(e, cp.Variable) or (kind(e) == "index" and is_selection(e.args[0]))


def orientation(constraint: cp.Constraint, name: str) -> tuple[int, str, bool]:
    """``sign, sense, is_bound``: the constraint as ``sign * expr (sense) 0``, right side last.

    Python shows cvxpy no difference between ``a >= b`` and ``b <= a``, and may swap the sides of
    ``==``. So the right-hand side is the side with no variables; failing that, for an inequality,
    the only side with a constant term; and failing that, the second as cvxpy prints it.
    """
    kinds = {cp.NonNeg: ">=", cp.Zero: "==", cp.constraints.NonPos: "<="}
    kinds |= {cp.constraints.Inequality: "<=", cp.constraints.Equality: "=="}
    if (sense := kinds.get(type(constraint))) is None:
        raise InputError(
            f"{name} is a {type(constraint).__name__} constraint, so this is not an LP or a QP. "
            "Only <=, >= and == are supported."
        )
    first, second = (*constraint.args, cp.Constant(0))[:2]
    if first.is_constant() or second.is_constant():
        swapped = not second.is_constant()
    else:
        swapped = sense == "<=" and _has_constant_term(first) and not _has_constant_term(second)
    left, right = (second, first) if swapped else (first, second)
    is_bound = is_selection(left) and right.is_constant()
    return -1 if swapped else 1, ">=" if swapped and sense == "<=" else sense, is_bound


def bounds(variable: cp.Variable) -> tuple[Array, Array]:
    """The flattened bounds that a variable's attributes give it; raises if it is not continuous."""
    name, has = variable.name(), {k for k, v in variable.attributes.items() if _is_set(v)}
    if kinds := has & _DISCRETE:
        raise InputError(
            f"The variable {name} is {min(kinds)}, and an integer program has no shadow prices. "
            "Drop that attribute to study the relaxation."
        )
    if kinds := has & _CONIC:
        raise InputError(f"The variable {name} is {min(kinds)}, so this is not a real LP or QP.")
    if kinds := has - _LINEAR:
        raise InputError(f"The variable {name} has the attribute {min(kinds)}, which is unknown.")
    if own := [m for m in _MEANING if getattr(type(variable), m) is not getattr(cp.Variable, m)]:
        raise InputError(
            f"The variable {name} is a {type(variable).__name__} with its own {own[0]}, which is "
            "not supported. Use a cvxpy.Variable and constraints."
        )
    lower, upper = (
        np.broadcast_to(_numbers(side, f"A bound of {name}"), variable.shape)
        for side in variable.bounds or (-np.inf, np.inf)
    )
    zero = np.full(variable.shape, variable.sparse_idx is not None)
    if variable.sparse_idx is not None:
        zero[variable.sparse_idx] = False
    if "diag" in has:
        zero |= ~np.eye(variable.shape[-1], dtype=bool)
    lower = np.where(zero, 0.0, np.maximum(lower, 0.0) if variable.is_nonneg() else lower)
    upper = np.where(zero, 0.0, np.minimum(upper, 0.0) if variable.is_nonpos() else upper)
    return lower.ravel(order="F"), upper.ravel(order="F")


def held_value(variable: cp.Variable) -> Array | None:
    """The flattened value that a variable holds, if any."""
    value = variable.value if variable.sparse_idx is None else variable.value_sparse
    return None if value is None else _numbers(value, variable.name()).ravel(order="F")


def _numbers(value: Any, name: str) -> Array:
    value = constant(value) if isinstance(value, cp.Expression) else value
    return as_floats(as_dense(value), name, infinite=True)


def _is_set(attribute: Any) -> bool:
    """cvxpy goes by truth value, so ``np.True_`` and 1 count; so does a list of indices."""
    return len(list(attribute)) > 0 if np.iterable(attribute) else bool(attribute)


def _has_constant_term(e: cp.Expression) -> bool:
    return kind(e) == "add" and any(arg.is_constant() for arg in e.args)
