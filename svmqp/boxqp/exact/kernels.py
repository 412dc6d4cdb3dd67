"""Kernels in rational arithmetic. Each that has an exact form is a polynomial in ``x.z``."""

from __future__ import annotations

import math
from collections import Counter

from flint import fmpq, fmpq_mat, fmpq_poly

from svmqp.errors import InputError
from svmqp.exact.numbers import ONE, ZERO, Sparse, Vector, rational
from svmqp.kernels import Constant, Custom, Kernel, Linear, Polynomial, Product, Sum

# The feature ``sqrt(weight) * prod x_j``, as the indices ``j`` of its factors and its weight.
Feature = tuple[tuple[int, ...], fmpq]


def polynomial(kernel: Kernel) -> fmpq_poly:
    """The ``p`` with ``k(x, z) = p(x.z)``; a kernel that has none is refused."""
    match kernel:
        case Linear():
            return fmpq_poly([0, 1])
        case Constant():
            return fmpq_poly([rational(kernel.value)])
        case Polynomial():
            return fmpq_poly([rational(kernel.coef0), rational(kernel.gamma)]) ** kernel.degree
        case Sum():
            return polynomial(kernel.left) + polynomial(kernel.right)
        case Product():
            return polynomial(kernel.left) * polynomial(kernel.right)
    cause = (
        "A kernel given as a function has only rounded values"
        if isinstance(kernel, Custom)
        else f"The {type(kernel).__name__} kernel has irrational values"
    )
    raise InputError(
        f"{cause}, so the optimum cannot be given in fractions. Exact answers need a Linear or "
        "Polynomial kernel, or a Precomputed matrix, whose entries are read as decimals."
    )


def gram(kernel: Kernel, A: list[Sparse], B: list[Sparse]) -> list[Vector]:
    """``k(a, b)`` for each row of ``A`` and each of ``B``."""
    p, shared = polynomial(kernel), list(set().union(*A) & set().union(*B))
    left, right = (
        fmpq_mat(len(rows), len(shared), [row.get(j, ZERO) for row in rows for j in shared])
        for rows in (A, B)
    )
    return [list(map(p, row)) for row in (left * right.transpose()).tolist()]


def features(kernel: Kernel, d: int) -> list[Feature]:
    """The explicit map of a kernel that has one, in the order of ``kernel.features``."""
    if isinstance(kernel, Sum | Product):
        left, right = features(kernel.left, d), features(kernel.right, d)
        if isinstance(kernel, Sum):
            return left + right
        return [(a + b, s * t) for a, s in left for b, t in right]
    p = polynomial(kernel)
    if isinstance(kernel, Polynomial):
        return [(m, p[len(m)] * _orderings(m)) for m, _ in kernel._monomials(d)]
    return [((j,), ONE) for j in range(d)] if isinstance(kernel, Linear) else [((), p[0])]


def monomials(mapping: list[Feature], x: Sparse) -> Sparse:
    """The features of ``x`` without their irrational factors ``sqrt(weight)``."""
    return {
        k: math.prod((x[j] for j in factors), start=ONE)
        for k, (factors, _) in enumerate(mapping)
        if all(j in x for j in factors)
    }


def _orderings(factors: tuple[int, ...]) -> int:
    return math.factorial(len(factors)) // math.prod(map(math.factorial, Counter(factors).values()))
