"""The values of constant expressions, less the rounding of multiplying them out.

Adding up ``0.3 - 0.1 - 0.2`` leaves ``-2.8e-17``, which as a coefficient would prove a problem
unbounded that is not. So each tree is evaluated twice: as it is, and with absolute values for the
size of its terms. An entry within their rounding error of a short decimal becomes that decimal.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, dense, tidied
from svmqp.errors import InputError
from svmqp.frontend.internals import copy_of, is_affine_atom, is_cvxpy_atom
from svmqp.frontend.trees.kinds import kind
from svmqp.frontend.trees.spelling import brief

_DENSE = np.ndarray, np.float64  # quicker to test for than a sparse matrix is
_assumed: ContextVar[Mapping[cp.Parameter, Any] | None] = ContextVar("assumed", default=None)
_moving: ContextVar[cp.Parameter | None] = ContextVar("moving", default=None)
_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
_TAKE_SPARSE = {"negate", "multiply", "matmul", "index", "sum", "wrap", "quad_form"}


@np.errstate(all="ignore")  # the reader names whatever is not finite
def constant(e: cp.Expression) -> Any:
    """The value that a constant expression has now."""
    given: list[Any] = []
    value, terms = _evaluated(e, given)
    if len(given) > 1 and not sparse.issparse(value):  # a sparse one may be vast
        return tidied_unless_given(value, as_dense(terms), given)
    return value


def folded(e: cp.Expression) -> cp.Constant:
    """A constant expression as one leaf."""
    if (moving := _moving.get()) is not None and any(p is moving for p in e.parameters()):
        return _MovingConstant(e)
    if (watch := _watch.get()) is not None and e.parameters():
        with watching(None):
            value = constant(e)
        if isinstance(value, _DENSE):
            watch.slots.append(Slot(e, value))
            return watch.slots[-1]
    return cp.Constant(constant(e))


class Slot(cp.Constant):
    """The ``numbers`` of a ``source`` that holds parameters. It notes what is asked of them.

    Whoever takes its ``value`` may do anything with it, and so the slot ``is_pinned``.
    """

    def __init__(self, source: cp.Expression, numbers: Any) -> None:
        super().__init__(numbers)
        self.source, self.numbers = source, np.array(numbers)
        self.is_pinned = self.is_sign_used = False

    @property
    def value(self) -> Any:
        self.is_pinned = True
        return super().value

    def is_complex(self) -> bool:
        return False

    def is_imag(self) -> bool:
        return False

    def is_nonneg(self) -> bool:
        self.is_sign_used = True
        return _signs(self.numbers)[0]

    def is_nonpos(self) -> bool:
        self.is_sign_used = True
        return _signs(self.numbers)[1]

    def now(self) -> Array:
        """The numbers that its source has now."""
        return np.asarray(as_dense(constant(self.source)))

    def admits(self, numbers: Array) -> bool:
        """Whether the problem would have been rewritten in the same way with these."""
        return not self.is_sign_used or _signs(numbers) == _signs(self.numbers)


def _signs(numbers: Array) -> tuple[bool, bool]:
    return bool((numbers >= 0).all()), bool((numbers <= 0).all())


class Watch:
    """What a reading has done with the parameters: put them in ``slots``, or used their values."""

    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.used: set[cp.Parameter] = set()

    def pinned(self) -> set[cp.Parameter]:
        """Those at whose present values alone the reading holds."""
        return self.used.union(*(s.source.parameters() for s in self.slots if s.is_pinned))


@contextmanager
def watching(watch: Watch | None) -> Iterator[None]:
    """Within this, and in this thread alone, each use of a parameter is noted in ``watch``."""
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)


class _MovingConstant(cp.Constant):
    """It has only the sign that cvxpy knows of for all values, since signs simplify atoms."""

    def __init__(self, e: cp.Expression) -> None:
        self._signs = e.is_nonneg(), e.is_nonpos()
        super().__init__(constant(e))

    def is_nonneg(self) -> bool:
        return self._signs[0]

    def is_nonpos(self) -> bool:
        return self._signs[1]


def leaf_value(e: cp.Expression) -> Any:
    """The value of a constant expression that is not an affine atom."""
    if not e.size:
        return np.zeros(e.shape)
    if is_cvxpy_atom(e) and hasattr(e, "numeric"):
        return applied(with_parameters_read(e), [_evaluated(arg, [])[0] for arg in e.args])
    return _shaped(e, given_value(e)).astype(np.float64, copy=False)


@contextmanager
def parameters_at(
    values: Mapping[cp.Parameter, Any], moving: cp.Parameter | None = None
) -> Iterator[None]:
    """Within this, and in this thread alone, these parameters are read as having these values.

    The rows and columns that are read do not depend on the value of the ``moving`` one.
    """
    tokens = _assumed.set(values), _moving.set(moving)
    try:
        yield
    finally:
        _assumed.reset(tokens[0])
        _moving.reset(tokens[1])


def given_value(e: cp.Expression) -> Any:
    """The value that a constant or a parameter holds."""
    if (watch := _watch.get()) is not None:
        watch.used.update(e.parameters())
    if (value := (_assumed.get() or {}).get(e)) is not None:
        return value
    # cvxpy warns if a parameter with a sparsity pattern is asked for its plain value
    value = e.value if getattr(e, "sparse_idx", None) is None else e.value_sparse
    if value is None:
        name = next((p for p in e.parameters() if p is e or p.value is None), e).name()
        raise InputError(f"The parameter {name} has no value. Set its .value first.")
    return value


def with_parameters_read(e: cp.Expression) -> cp.Expression:
    """A copy of an atom, with numbers for the parameters that it holds beside its arguments."""
    atom = copy_of(e)
    for name, held in vars(e).items():
        if isinstance(held, cp.Expression) and held.parameters():
            now = {id(p): cp.Constant(leaf_value(p).copy()) for p in held.parameters()}
            setattr(atom, name, now[id(held)] if id(held) in now else held.tree_copy(now))
    return atom


def applied(e: cp.Expression, values: list[Any]) -> Any:
    """cvxpy's value of the atom ``e``, for these values of its arguments.

    Few atoms take sparse matrices, and some misread them, so the rest are given arrays.
    """
    are_sparse = [not isinstance(value, _DENSE) and sparse.issparse(value) for value in values]
    if any(are_sparse) and not (all(are_sparse) if kind(e) == "add" else kind(e) in _TAKE_SPARSE):
        values = list(map(as_dense, values))
    try:
        return _shaped(e, e.numeric(values))
    except (ValueError, TypeError, IndexError, NotImplementedError) as error:
        raise InputError(f"cvxpy cannot evaluate {brief(e)}: {error}") from None


def _shaped(e: cp.Expression, value: Any) -> Any:
    """``value`` in the shape of ``e``. That of ``upper_tri``, for one, lacks an axis."""
    if isinstance(value, _DENSE) and value.shape == e.shape:
        return value
    if sparse.issparse(value) and value.shape == e.shape and e.ndim == 2:
        return sparse.csr_array(value)
    value = np.asarray(as_dense(value))
    if value.shape != e.shape and value.squeeze().shape != tuple(n for n in e.shape if n != 1):
        raise ValueError(f"its value has the shape {value.shape}, and not {e.shape}")
    return value.reshape(e.shape)


def require_divisor(e: cp.Expression) -> None:
    """Raise if ``e`` divides by zero."""
    if kind(e) == "divide" and not np.all(as_dense(constant(e.args[1]))):
        raise InputError(f"There is a division by zero: the divisor is {brief(e.args[1])}.")


def tidied_unless_given(values: Array, terms: Any, given: list[Any]) -> Array:
    """``tidied``, but a number that stands as the user gave it is kept to the last digit."""
    short = tidied(values, terms := np.reshape(terms, values.shape))
    if (short == values).all():
        return values
    numbers = np.concatenate([v.tocoo().data if sparse.issparse(v) else np.ravel(v) for v in given])
    as_given = np.array((np.abs(values) == terms) & (short != values))
    as_given[as_given] = np.isin(np.abs(values[as_given]), numbers)
    return np.where(as_given, values, short)


def as_dense(value: Any) -> Any:
    """A number or an array as it is, and a sparse matrix as an array."""
    return value if isinstance(value, _DENSE) or not sparse.issparse(value) else dense(value)


def _evaluated(e: cp.Expression, given: list[Any]) -> tuple[Any, Any]:
    """A constant's value, and the size of its terms. The numbers that it uses go in ``given``."""
    require_divisor(e)
    if not is_affine_atom(e) or not e.size:
        given.append(abs(value := leaf_value(e)))
        return value, given[-1]
    values, sizes = map(list, zip(*(_evaluated(arg, given) for arg in e.args), strict=True))
    if kind(e) == "divide":
        sizes[1] = abs(values[1])
    terms = sizes[0] if kind(e) == "negate" else applied(e, sizes)
    return applied(e, values), terms
