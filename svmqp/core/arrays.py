"""Array types, and the checks that turn users' numbers into private, read-only arrays."""

from __future__ import annotations

import copy
import math
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
import psutil
from numpy.typing import NDArray
from scipy import sparse

from svmqp.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Array | sparse.csr_array

EPS = float(np.finfo(np.float64).eps)

_M = TypeVar("_M", bound=Any)


def frozen(array: _M) -> _M:
    """Make a dense or compressed sparse array read-only, in place, and return it."""
    for part in (array.data, array.indices, array.indptr) if sparse.issparse(array) else (array,):
        part.setflags(write=False)
    return array


def dense(matrix: Matrix) -> Array:
    """The matrix as a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def squared_lengths(matrix: Matrix) -> Array:
    """The sum of squares of each row."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return (matrix * matrix).sum(axis=1)


def scattered(values: Array, rows: Indices, n: int) -> Array:
    """A vector (n,) with these values in these rows, and 0 elsewhere."""
    full = np.zeros(n)
    full[rows] = values
    return full


def with_data(matrix: sparse.csr_array, data: Array) -> sparse.csr_array:
    """Other entries in the same pattern, which is shared and is not checked again."""
    other = copy.copy(matrix)
    other.data = data
    return other


def row_of_entries(matrix: sparse.csr_array) -> Indices:
    """The row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def submatrix(matrix: sparse.csr_array, rows: Mask, columns: Mask) -> sparse.csr_array:
    """``matrix[rows][:, columns]``, at a third of its fixed cost."""
    kept = np.flatnonzero(rows.repeat(np.diff(matrix.indptr)) & columns.take(matrix.indices))
    index, place = matrix.indices.dtype, columns.cumsum() - 1
    starts = np.append(kept.searchsorted(matrix.indptr[:-1][rows]), kept.size)
    entries = matrix.data[kept], place[matrix.indices[kept]].astype(index), starts.astype(index)
    return sparse.csr_array(entries, (starts.size - 1, np.count_nonzero(columns)))


def ratio(residual: Any, size: Any) -> Array:
    """``|residual| / size``, where nothing out of nothing is 0 and a NaN is infinitely bad."""
    with np.errstate(all="ignore"):
        quotient = np.where(residual == 0, 0.0, np.abs(residual) / size).astype(np.float64)
    return np.where(np.isnan(quotient), np.inf, quotient)


def tidied(sums: Any, terms: Any) -> Array:
    """Computed ``sums`` of users' decimals, without the rounding error of the addition.

    ``terms`` is the total size of what each one adds up. A sum that is within its rounding error of
    a decimal with 12 digits in the terms' scale becomes that decimal: ``0.3 - 0.1 - 0.2`` is 0.
    """
    sums, terms = np.broadcast_arrays(np.asarray(sums, np.float64), terms)
    with np.errstate(all="ignore"):
        places = 11 - np.floor(np.log10(terms))
        power = 10.0 ** np.abs(places)  # exact up to 1e22, so that the last step rounds correctly
        fine, coarse = np.round(sums * power) / power, np.round(sums / power) * power
        short = np.where(places > 0, fine, coarse)
        close = (np.abs(short - sums) <= 2 * EPS * terms) & ((np.abs(places) <= 22) | (short == 0))
    return np.where(close, short, sums) + 0.0


def as_floats(values: Any, name: str, *, infinite: bool = False) -> Array:
    """A float64 copy of ``values``, of any shape, with no NaN and, unless allowed, no infinity."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("it has complex numbers")
        array = np.array(values, dtype=np.float64, order="C")
        if np.ma.isMaskedArray(values):
            array[np.ma.getmaskarray(values)] = np.nan
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        where = tuple(np.argwhere(bad)[0])
        raise _not_finite(name, array[where], where, int(bad.sum()))
    return array


def as_vector(values: Any, name: str, size: int, per: str, *, infinite: bool = False) -> Array:
    """A read-only vector of ``size`` numbers, one for each ``per``; one number stands for all."""
    vector = as_floats(values, name, infinite=infinite)
    if vector.ndim == 0:
        vector = np.full(size, vector)
    if vector.shape not in ((size,), (size, 1)):
        raise InputError(
            f"{name} must have one value for each {per} ({size}), but its shape is {vector.shape}."
        )
    return frozen(vector.reshape(size))


def as_matrix(values: Any, name: str) -> Matrix:
    """A read-only, finite, two-dimensional copy; sparse input stays sparse."""
    if not sparse.issparse(values):
        matrix = as_floats(values, name)
    elif np.iscomplexobj(values):
        raise InputError(f"{name} must hold real numbers, but it has complex ones.")
    else:
        matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
    if matrix.ndim != 2:
        raise InputError(f"{name} must have rows and columns, but its shape is {matrix.shape}.")
    if isinstance(matrix, sparse.csr_array):
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        bad = np.flatnonzero(~np.isfinite(matrix.data))
        if bad.size:
            where = (np.searchsorted(matrix.indptr, bad[0], "right") - 1, matrix.indices[bad[0]])
            raise _not_finite(name, matrix.data[bad[0]], where, bad.size)
    return frozen(matrix)


def as_number(value: Any, name: str, *, positive: bool = False, infinite: bool = False) -> float:
    """One real number: finite unless ``infinite``, and above zero if ``positive``."""
    if isinstance(value, np.ndarray) and value.ndim == 0:  # as cvxpy gives a scalar's value
        value = value[()]
    if not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{name} must be a number, not {value!r}.")
    if positive and value <= 0:
        raise InputError(f"{name} must be greater than 0, not {value}.")
    if math.isinf(value) and not infinite:
        raise InputError(f"{name} must be finite, not {value}.")
    return float(value)


def as_flag(value: Any, name: str) -> bool:
    """True or False; any text would count as true, so ``maximize="min"`` is refused."""
    if not isinstance(value, Real | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def require_type(value: Any, kind: Any, caller: str, wanted: str) -> None:
    """Refuse an argument of another type, and say so if its ``model`` would do."""
    if not isinstance(value, kind):
        if isinstance(getattr(value, "model", None), kind):
            wanted = "a model, such as its .model"
        raise InputError(f"{caller} takes {wanted}, not this {type(value).__name__}.")


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse, before any of it is allocated, work that would not fit in the machine's memory."""
    total = psutil.virtual_memory().total
    if n_bytes > 0.75 * total:
        raise InputError(
            f"{what} needs about {n_bytes / 2**30:,.0f} GB of memory, and this machine has "
            f"{total / 2**30:,.0f} GB. {advice}"
        )


def _not_finite(name: str, value: float, where: tuple[Any, ...], count: int) -> InputError:
    kind = "NaN (a missing value)" if math.isnan(value) else f"{value} (an infinite value)"
    entry = f"{name}[{', '.join(map(str, where))}]" if where else name
    others = f", and {count - 1} more entries are not finite" if count > 1 else ""
    return InputError(f"{entry} is {kind}{others}. Fill in or remove such values first.")
