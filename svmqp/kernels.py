"""Kernels ``k(x, z) = phi(x).phi(z)``, their sums and products, and their explicit feature maps.

A kernel is called on two matrices with a row a sample, ``(m, d)`` and ``(n, d)``, dense or sparse,
and returns the dense ``(m, n)`` matrix of ``k(a_i, b_j)``. ``k1 + k2``, ``k1 * k2`` and ``2 * k``
are kernels too. Wherever a kernel is asked for, any callable ``k(A, B)`` will do.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from svmqp.core.arrays import Array, Matrix, as_floats, as_number, dense, require_memory
from svmqp.errors import InputError

__all__ = ["Gaussian", "Kernel", "Linear", "Polynomial", "Precomputed", "Sigmoid"]

_WHOLE_MATRIX = "k(A, B) must return the whole matrix: a row for each of A, a column for each of B."


class Kernel(ABC):
    """The base of all kernels."""

    def __call__(self, A: Any, B: Any) -> Array:
        """The ``(m, n)`` matrix of ``k(a_i, b_j)``, for ``A`` of ``m`` rows and ``B`` of ``n``."""
        return self._matrix(_rows(A), _rows(B))

    def features(self, X: Any) -> Matrix:
        """The explicit map ``phi``, a row a sample, so that ``phi(A) @ phi(B).T == k(A, B)``."""
        X = _rows(X)
        dimension = self.dimension(X.shape[1])
        if dimension is None:
            raise InputError(f"{self!r} has no explicit feature map; solve the dual instead.")
        if not isinstance(self, Linear):
            what = f"A feature map of {X.shape[0]:,} rows by {dimension:,} columns"
            require_memory(16 * X.shape[0] * dimension, what, "Solve the dual instead.")
        return self._features(X)

    def dimension(self, d: int) -> int | None:
        """The length of ``phi(x)`` for ``x`` of length ``d``; None if no finite map is known."""
        return None

    @property
    def always_psd(self) -> bool:
        """Whether a theorem makes every Gram matrix positive semidefinite, so none needs a test."""
        return False

    @abstractmethod
    def formula(self, latex: bool = False) -> str:
        """The right-hand side of ``k(x, z) = ...``, as plain text or LaTeX."""

    @abstractmethod
    def _matrix(self, A: Matrix, B: Matrix) -> Array: ...

    def _features(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def __add__(self, other: KernelLike | float) -> Kernel:
        return Sum(self, _operand(other))

    def __radd__(self, other: KernelLike | float) -> Kernel:
        return Sum(_operand(other), self)

    def __mul__(self, other: KernelLike | float) -> Kernel:
        return Product(self, _operand(other))

    def __rmul__(self, other: KernelLike | float) -> Kernel:
        return Product(_operand(other), self)

    def _repr_latex_(self) -> str:
        return f"$k(x, z) = {self.formula(latex=True)}$"


KernelLike = Kernel | Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Linear(Kernel):
    """``k(x, z) = x.z``, whose feature map is ``x`` itself."""

    always_psd = True

    def dimension(self, d: int) -> int:
        return d

    def formula(self, latex: bool = False) -> str:
        return _affine(1, 0, latex)

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return dense(A @ B.T)

    def _features(self, X: Matrix) -> Matrix:
        return X


@dataclass(frozen=True)
class Polynomial(Kernel):
    """``k(x, z) = (gamma x.z + coef0)^degree``.

    For ``coef0 >= 0`` the multinomial theorem gives its feature map: the constant, then the
    monomials from the highest degree down. ``(x.z + 1)^2`` in the plane has
    ``(1, x1^2, sqrt2 x1 x2, x2^2, sqrt2 x1, sqrt2 x2)``. With ``coef0 = 0`` only the highest stay.
    """

    degree: int = 2
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if not as_number(self.degree, "degree", positive=True).is_integer():
            raise InputError(f"degree must be a whole number, not {self.degree}.")
        object.__setattr__(self, "degree", int(self.degree))
        as_number(self.gamma, "gamma", positive=True)
        as_number(self.coef0, "coef0")

    @property
    def always_psd(self) -> bool:
        return self.coef0 >= 0

    def dimension(self, d: int) -> int | None:
        if self.coef0 < 0:
            return None
        return math.comb(d + self.degree - (self.coef0 == 0), self.degree)

    def formula(self, latex: bool = False) -> str:
        power = f"{{{self.degree}}}" if latex else self.degree
        return f"({_affine(self.gamma, self.coef0, latex)})^{power}"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return (float(self.gamma) * dense(A @ B.T) + float(self.coef0)) ** self.degree

    def _features(self, X: Matrix) -> Matrix:
        # A power of 2 moves from gamma to X, or else their powers could overflow apart.
        shift = math.frexp(self.gamma)[1] // 2
        X, balanced = (
            np.ldexp(dense(X), shift),
            replace(self, gamma=math.ldexp(self.gamma, -2 * shift)),
        )
        columns = [
            math.sqrt(weight) * X[:, list(monomial)].prod(axis=1)
            for monomial, weight in balanced._monomials(X.shape[1])
        ]
        return np.column_stack(columns)

    def _monomials(self, d: int) -> Iterator[tuple[tuple[int, ...], float]]:
        """Each monomial, as the indices of its factors, with its coefficient in the expansion."""
        for k in (0, *range(self.degree, 0, -1)) if self.coef0 else (self.degree,):
            factor = math.perm(self.degree, k) * self.gamma**k * self.coef0 ** (self.degree - k)
            for monomial in combinations_with_replacement(range(d), k):
                yield monomial, factor / math.prod(map(math.factorial, Counter(monomial).values()))


@dataclass(frozen=True, init=False)
class Gaussian(Kernel):
    """``k(x, z) = exp(-gamma |x - z|^2)``. Give ``gamma``, or ``sigma`` for ``1 / (2 sigma^2)``."""

    gamma: float
    always_psd = True

    def __init__(self, gamma: float | None = None, sigma: float | None = None) -> None:
        if (gamma is None) == (sigma is None):
            raise InputError("Gaussian takes exactly one of gamma and sigma.")
        if sigma is not None:
            gamma = 0.5 / as_number(sigma, "sigma", positive=True) / float(sigma)
        object.__setattr__(self, "gamma", as_number(gamma, "gamma", positive=True))

    @property
    def sigma(self) -> float:
        """The width, ``1 / sqrt(2 gamma)``."""
        return math.sqrt(0.5 / self.gamma)

    def formula(self, latex: bool = False) -> str:
        gamma = _factor(self.gamma, latex)
        return rf"\exp(-{gamma}\lVert x - z \rVert^2)" if latex else f"exp(-{gamma}|x - z|^2)"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return np.exp(-self.gamma * _squared_distances(A, B))


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """``k(x, z) = tanh(gamma x.z + coef0)``, which on most data is not positive semidefinite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        as_number(self.gamma, "gamma", positive=True)
        as_number(self.coef0, "coef0")

    def formula(self, latex: bool = False) -> str:
        return (r"\tanh" if latex else "tanh") + f"({_affine(self.gamma, self.coef0, latex)})"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return np.tanh(float(self.gamma) * dense(A @ B.T) + float(self.coef0))


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The kernel's values are the data.

    A model's ``X`` is the ``(n, n)`` Gram matrix, and to score ``m`` new samples one passes their
    ``(m, n)`` kernel values against the training samples.
    """

    def formula(self, latex: bool = False) -> str:
        return r"\text{a given matrix}" if latex else "a given matrix"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        raise InputError("A precomputed kernel cannot be evaluated: its values are the data.")


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's callable ``k(A, B)``, whose every result is checked."""

    function: Callable[[Any, Any], Any]

    def formula(self, latex: bool = False) -> str:
        return r"\text{a given function}" if latex else "a given function"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        # Compiled kernels refuse read-only input.
        return called(self.function, A.copy(), B.copy(), (A.shape[0], B.shape[0]))


@dataclass(frozen=True)
class Constant(Kernel):
    """``k(x, z) = value``: what a positive number means in a sum or product of kernels."""

    value: float
    always_psd = True

    def dimension(self, d: int) -> int:
        return 1

    def formula(self, latex: bool = False) -> str:
        return f"{float(self.value):g}"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return np.full((A.shape[0], B.shape[0]), float(self.value))

    def _features(self, X: Matrix) -> Matrix:
        return np.full((X.shape[0], 1), math.sqrt(self.value))


@dataclass(frozen=True)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    def __post_init__(self) -> None:
        if isinstance(self.left, Precomputed) or isinstance(self.right, Precomputed):
            raise InputError("Combine precomputed Gram matrices themselves, then pass the result.")

    @property
    def always_psd(self) -> bool:
        return self.left.always_psd and self.right.always_psd


class Sum(_Pair):
    """``left + right``, whose feature map is the two maps side by side."""

    def dimension(self, d: int) -> int | None:
        p, q = self.left.dimension(d), self.right.dimension(d)
        return None if p is None or q is None else p + q

    def formula(self, latex: bool = False) -> str:
        return f"{self.left.formula(latex)} + {self.right.formula(latex)}"

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return self.left._matrix(A, B) + self.right._matrix(A, B)

    def _features(self, X: Matrix) -> Matrix:
        return np.hstack([dense(self.left._features(X)), dense(self.right._features(X))])


class Product(_Pair):
    """``left * right``, whose feature map holds every product of a feature from each."""

    def dimension(self, d: int) -> int | None:
        p, q = self.left.dimension(d), self.right.dimension(d)
        return None if p is None or q is None else p * q

    def formula(self, latex: bool = False) -> str:
        return " ".join(
            f"({k.formula(latex)})" if isinstance(k, Sum | Linear) else k.formula(latex)
            for k in (self.left, self.right)
        )

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return self.left._matrix(A, B) * self.right._matrix(A, B)

    def _features(self, X: Matrix) -> Matrix:
        left, right = dense(self.left._features(X)), dense(self.right._features(X))
        return (left[:, :, None] * right[:, None, :]).reshape(X.shape[0], -1)


def as_kernel(kernel: KernelLike) -> Kernel:
    """``kernel`` itself, or a user's callable wrapped as a Kernel."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) or not callable(kernel):
        raise InputError(
            "kernel must be one of svmqp.kernels, such as Linear() or Gaussian(gamma=0.5), "
            f"or a function k(A, B), not {kernel!r}."
        )
    return Custom(kernel)


def called(function: Callable[[Any, Any], Any], A: Any, B: Any, shape: tuple[int, int]) -> Array:
    """A user's ``function(A, B)``, which must be a finite matrix of this shape."""
    try:
        values = function(A, B)
    except (TypeError, ValueError) as error:
        raise InputError(f"The kernel failed: {error}. {_WHOLE_MATRIX}") from error
    K = as_floats(values.toarray() if sparse.issparse(values) else values, "k(A, B)")
    if K.shape != shape:
        raise InputError(
            f"The kernel returned shape {K.shape} for {shape[0]} and {shape[1]} samples. "
            + _WHOLE_MATRIX
        )
    return K


def finite(values: Array, kernel: Kernel) -> Array:
    """The kernel's values, unless they have overflowed."""
    if not np.isfinite(values).all():
        raise InputError(f"The values of {kernel!r} overflow on these samples; rescale X.")
    return values


def _operand(other: Any) -> Kernel:
    if isinstance(other, Real):
        return Constant(as_number(other, "A number combined with a kernel", positive=True))
    return as_kernel(other)


def _rows(X: Any) -> Matrix:
    """``X`` with a row a sample; a flat list is samples of one feature."""
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=np.float64)
    X = np.asarray(X, dtype=np.float64)
    return X if X.ndim == 2 else X.reshape(-1, 1)


def _squared_distances(A: Matrix, B: Matrix) -> Array:
    if isinstance(A, np.ndarray) and isinstance(B, np.ndarray):
        return cdist(A, B, "sqeuclidean")
    A, B = sparse.csr_array(A), sparse.csr_array(B)
    norms = (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1)
    distances = norms - 2 * dense(A @ B.T)
    # The expansion cancels for pairs that are close beside their length, so subtract those.
    rows, columns = np.nonzero(distances < 1e-3 * norms)
    for start in range(0, rows.size, 2**14):
        i, j = rows[start : start + 2**14], columns[start : start + 2**14]
        distances[i, j] = (A[i] - B[j]).power(2).sum(axis=1)
    return distances


def _factor(value: float, latex: bool) -> str:
    return "" if value == 1 else f"{float(value):g}" + (r"\," if latex else " ")


def _affine(gamma: float, coef0: float, latex: bool) -> str:
    product = _factor(gamma, latex) + (r"x \cdot z" if latex else "x.z")
    return product + (f" {'+' if coef0 > 0 else '-'} {abs(float(coef0)):g}" if coef0 else "")
