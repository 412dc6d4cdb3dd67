"""The values of constant expressions, less the rounding of multiplying them out.

Adding up ``0.3 - 0.1 - 0.2`` leaves ``-2.8e-17``, which as a coefficient would prove a problem
unbounded that is not. So each tree is evaluated twice: as it is, and with absolute values for the
size of its terms. An entry within their rounding error of a short decimal becomes that decimal.
"""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, dense, tidied
from svmqp.errors import InputError
from svmqp.frontend.internals import is_affine_atom
from svmqp.frontend.trees.kinds import kind


@np.errstate(all="ignore")  # the reader names whatever is not finite
def constant(e: cp.Expression) -> Any:
    """The value that a constant expression has now."""
    if unset := [p.name() for p in e.parameters() if p.value is None]:
        raise InputError(f"The parameter {unset[0]} has no value. Set its .value first.")
    given: list[Any] = []
    terms, value = _terms(e, given), e.value
    if sparse.issparse(value):  # it may be vast
        return value
    if len(given) > 1:
        value = tidied_unless_given(np.asarray(value, np.float64), as_dense(terms), given)
    return np.reshape(value, e.shape)  # the value of upper_tri lacks an axis that its shape has


def leaf_value(e: cp.Expression) -> Any:
    """The value of a constant expression that is taken whole."""
    return shaped(e, e.value)


def shaped(e: cp.Expression, value: Any) -> Any:
    """``value`` in the shape of ``e``. That of ``upper_tri``, for one, lacks an axis."""
    if sparse.issparse(value) and value.shape == e.shape:
        return value
    value = np.asarray(as_dense(value))
    return value if value.shape == e.shape else value.reshape(e.shape, order="F")


def require_divisor(e: cp.Expression) -> None:
    """Raise if ``e`` divides by zero."""
    if kind(e) == "divide" and not np.all(as_dense(constant(e.args[1]))):
        raise InputError(f"There is a division by zero: the divisor is {str(e.args[1])[:60]}.")


def tidied_unless_given(values: Array, terms: Any, given: list[Any]) -> Array:
    """``tidied``, but a number that stands as the user gave it is kept to the last digit."""
    short = tidied(values, np.reshape(terms, values.shape))
    if (short == values).all():
        return values
    numbers = np.concatenate([v.tocoo().data if sparse.issparse(v) else np.ravel(v) for v in given])
    as_given = (np.abs(values) == np.reshape(terms, values.shape)) & np.isin(abs(values), numbers)
    return np.where(as_given, values, short)


def as_dense(value: Any) -> Any:
    """A number or an array as it is, and a sparse matrix as an array."""
    return dense(value) if sparse.issparse(value) else value


def _terms(e: cp.Expression, given: list[Any]) -> Any:
    """The size of the terms of a constant expression. The numbers that it uses go in ``given``."""
    require_divisor(e)
    if not is_affine_atom(e) or not e.size:
        given.append(abs(e.value))
        return given[-1]
    args = [_terms(arg, given) for arg in e.args]
    if kind(e) == "divide":
        args[1] = abs(e.args[1].value)
    return args[0] if kind(e) == "negate" else e.numeric(args)
