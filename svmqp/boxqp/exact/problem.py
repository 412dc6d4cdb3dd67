"""A box QP's data as rationals, and as a rational program."""

from __future__ import annotations

from functools import cached_property
from itertools import cycle

import numpy as np
from scipy import sparse

from svmqp.boxqp.equalities import totals_of
from svmqp.boxqp.exact import kernels
from svmqp.boxqp.problem import BoxQP
from svmqp.core.deadline import Deadline
from svmqp.errors import InputError
from svmqp.exact.linear import is_semidefinite
from svmqp.exact.numbers import (
    ONE,
    ZERO,
    Sparse,
    Vector,
    combination,
    dots,
    rational,
    sparse_rows,
)
from svmqp.exact.program import Bounds, RationalProgram, require_size
from svmqp.kernels import Linear, Precomputed


class RationalBoxQP:
    """``problem`` with its floats read as decimals. ``beta`` below has a number a sample.

    A problem is ``narrow`` if it has fewer features than samples. It is then stated in those
    features, and otherwise by its Gram matrix. ``size`` is the statement's, as limits count it.
    """

    def __init__(self, problem: BoxQP) -> None:
        self.problem = problem
        n, d = problem.n, problem.X.shape[1]
        if not isinstance(problem.kernel, Precomputed):
            kernels.polynomial(problem.kernel)  # refuses a kernel with no exact form
        D = problem.kernel.dimension(d)
        self.narrow = D is not None and problem.samples > D
        if D is not None and self.narrow:
            self.size = n + 2 * D + 1, n * D
        else:
            used = (
                np.unique(problem.X.indices).size if isinstance(problem.X, sparse.csr_array) else d
            )
            self.size = n + 1, n * max(n, used)

    @cached_property
    def X(self) -> list[Sparse]:
        return sparse_rows(self.problem.X)

    @cached_property
    def y(self) -> Vector:
        return list(map(rational, self.problem.y))

    @cached_property
    def upper(self) -> Bounds:
        return upper_bounds(self.problem)

    @cached_property
    def required(self) -> Vector:
        return list(self.problem.constants(rational, self.upper)[0])

    @cached_property
    def totals(self) -> Vector:
        return group_totals(self.problem, self.upper)

    def groups(self) -> list[list[int]]:
        """The variables of each equality."""
        group = self.problem.equalities.group
        return [np.flatnonzero(group == g).tolist() for g in range(len(self.totals))]

    @cached_property
    def features(self) -> list[kernels.Feature]:
        return kernels.features(self.problem.kernel, self.problem.X.shape[1])

    def coefficients(self, beta: Vector) -> Vector:
        """``u = sum beta_i monomials(x_i)``, so that ``w_k = sqrt(weight_k) u_k``."""
        rows = [self._monomials(x) if b else {} for x, b in zip(self.X, beta, strict=True)]
        return combination(rows, beta, len(self.features))

    def scores(self, beta: Vector, samples: list[Sparse]) -> Vector:
        """``sum_j beta_j k(x_j, x)`` for each sample ``x``."""
        if isinstance(self.problem.kernel, Precomputed):
            return dots(samples, beta)
        if self.narrow:
            pairs = zip(self.features, self.coefficients(beta), strict=True)
            v = [weight * u for (_, weight), u in pairs]
            return dots(list(map(self._monomials, samples)), v)
        support = [x for x, b in zip(self.X, beta, strict=True) if b]
        K = kernels.gram(self.problem.kernel, samples, support)
        return dots([dict(enumerate(row)) for row in K], list(filter(None, beta)))

    def dual(self, deadline: Deadline) -> RationalProgram:
        """Minimise ``|w|^2 / 2 - required.alpha``. The first ``n`` columns are ``alpha``.

        If narrow, ``u`` follows, with a row that defines each. The equalities come last.
        """
        require_size(*self.size)
        n, y = self.problem.n, self.y
        A: list[Sparse] = []
        P: list[Sparse]
        if self.narrow:
            weights = [weight for _, weight in self.features]
            P = [{} for _ in y] + [{n + k: weight} for k, weight in enumerate(weights)]
            A = [{n + k: -ONE} for k in range(len(weights))]
            for i, x in zip(range(n), cycle(self.X), strict=False):
                for k, value in self._monomials(x).items():
                    A[k][i] = y[i] * value
        else:
            P = self._signed_gram(deadline)
        extra = len(P) - n
        rest: Bounds = [*[None] * extra, *[ZERO] * len(A), *self.totals]
        A += [{i: y[i] for i in group} for group in self.groups()]
        lower: Bounds = [ZERO] * n
        cost = [-r for r in self.required] + [ZERO] * extra
        return RationalProgram(cost, A, P, lower + rest, self.upper + rest)

    def _monomials(self, x: Sparse) -> Sparse:
        return x if isinstance(self.problem.kernel, Linear) else kernels.monomials(self.features, x)

    def _signed_gram(self, deadline: Deadline) -> list[Sparse]:
        """``y_i y_j K_ij``, known to be semidefinite; a sample of weight 0 has no part in it."""
        kernel, K = self.problem.kernel, self.X
        if not (given := isinstance(kernel, Precomputed)):
            K = [dict(enumerate(row)) for row in kernels.gram(kernel, self.X, self.X)]
        # Not the floats' own count: a bound that underflows to 0 is positive as a fraction.
        counted, m, y = {i for i, bound in enumerate(self.upper) if bound != ZERO}, len(K), self.y
        K = [
            {j: value for j, value in row.items() if value and i in counted and j in counted}
            for i, row in enumerate(K)
        ]
        if (given or not kernel.always_psd) and not is_semidefinite(K, deadline):
            raise InputError(
                "Read as exact decimals, the Gram matrix is not symmetric and positive "
                "semidefinite, so no exact optimum can be proved. Rounding does that to a singular "
                "matrix: give the samples and their kernel, or add a little to its diagonal."
            )
        runs = range(0, len(y), m)
        return [
            {j + run: sign * y[j + run] * value for run in runs for j, value in row.items()}
            for sign, row in zip(y, cycle(K), strict=False)
        ]


def upper_bounds(problem: BoxQP) -> Bounds:
    """``C * weight`` as a product of decimals; None where a hard margin has no bound."""
    if problem.hard:
        return [None if bound else ZERO for bound in problem.upper]
    if problem.weight is None:
        return list(map(rational, problem.upper))
    return [rational(problem.C) * rational(weight) for weight in problem.unfold(problem.weight)]


def group_totals(problem: BoxQP, upper: Bounds) -> Vector:
    """The sum of ``y alpha`` over each group of the equalities."""
    _, total, mass = problem.constants(rational, upper)
    return totals_of(total, mass)


def beta_of(problem: BoxQP, alpha: Vector) -> Vector:
    """``beta``: each sample's coefficient in ``w``."""
    signed = [a * int(sign) for a, sign in zip(alpha, problem.y, strict=True)]
    return [sum(signed[i :: problem.samples], ZERO) for i in range(problem.samples)]
