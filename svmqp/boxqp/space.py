"""The samples as a solver sees them: explicit features where those are few, else a Gram matrix."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from svmqp.boxqp.check import Candidate
from svmqp.boxqp.convexity import ValidGram, gram, tested
from svmqp.boxqp.decision import Hyperplane
from svmqp.boxqp.problem import BoxQP
from svmqp.core import worker
from svmqp.core.arrays import EPS, Array, Matrix, dense
from svmqp.core.deadline import Deadline
from svmqp.kernels import Linear, finite

_FEW_FEATURES = 500  # up to here features are used even if they outnumber the samples
_FEW_ENTRIES = 2 * 10**7  # up to here a sparse or mapped matrix is held dense


@dataclass(frozen=True, eq=False)
class Space:
    """The geometry of ``problem``; with ``centred``, moved so that the samples' mean is the origin.

    A bias absorbs that move, and the solvers do far better for it. Features are more accurate than
    a Gram matrix, whose condition number is the square of theirs.
    """

    problem: BoxQP
    centred: bool = True

    @cached_property
    def narrow(self) -> bool:
        """Whether the features are few enough to hold dense and to work in."""
        X, kernel = self.problem.X, self.problem.kernel
        D = kernel.dimension(X.shape[1])
        held = isinstance(kernel, Linear) and not sparse.issparse(X)
        n = self.problem.samples
        return D is not None and max(n, _FEW_FEATURES) >= D and (held or n * D <= _FEW_ENTRIES)

    @property
    def explicit(self) -> bool:
        """Whether solutions carry ``w`` itself."""
        return self.narrow or isinstance(self.problem.kernel, Linear)

    @cached_property
    def centre(self) -> Array:
        """The point of feature space that becomes the origin; sparse features are never moved."""
        features = self.features
        movable = (
            self.centred and self.problem.equalities.shiftable and not sparse.issparse(features)
        )
        return features.mean(axis=0) if movable else np.zeros(features.shape[1])

    @cached_property
    def Phi(self) -> Matrix:
        """A row of features for each sample; if none are explicit, a factor of ``K``."""
        if not self.explicit:
            return _factor(self.K)
        return self.features - self.centre if self.centre.any() else self.features

    @cached_property
    def K(self) -> Array:
        """The Gram matrix, known to be positive semidefinite."""
        if self.explicit:
            return dense(self.Phi @ self.Phi.T)
        problem = tested(self.problem, memory=math.inf)
        if problem.repaired is not None:
            return problem.repaired
        K = gram(problem)
        return K if problem.kernel.always_psd else (K + K.T) / 2

    @cached_property
    def radius(self) -> float:
        """The samples' root-mean-square distance from their centre: a unit of length."""
        if self.explicit:
            with np.errstate(over="ignore"):
                squared = finite((self.Phi * self.Phi).sum(), self.problem.kernel)
            squared /= self.problem.samples
        else:
            squared = self.K.diagonal().mean() - (
                self.K.mean() if self.problem.equalities.shiftable else 0.0
            )
            squared = max(squared, EPS * self.K.diagonal().mean())
        return float(np.sqrt(squared)) or 1.0

    def plane(self, w: Array) -> Hyperplane:
        return Hyperplane(self.problem.kernel, w, self.centre)

    def apart(
        self, method: Callable[..., Candidate], *arguments: Any, deadline: Deadline, large: bool
    ) -> Candidate:
        """``method(self, *arguments)``; if ``large``, where it can be interrupted.

        That takes a copy of the geometry in plain arrays, since a user's kernel may not pickle.
        """
        if not large:
            return method(self, *arguments)
        X, kernel = (self.Phi, Linear()) if self.explicit else (self.K, ValidGram())
        plain = self.problem.unnamed(X, kernel)
        found = worker.call(method, Space(plain, False), *arguments, deadline=deadline, large=True)
        return replace(found, plane=found.plane and self.plane(found.plane.w))

    @cached_property
    def features(self) -> Matrix:
        """The explicit features, before they are centred."""
        with np.errstate(over="ignore", invalid="ignore"):
            features = self.problem.kernel.features(self.problem.X)
        return finite(dense(features), self.problem.kernel) if self.narrow else features


def _factor(K: Array) -> Array:
    """``Phi`` with ``Phi Phi' = K``, of as few columns as the rank, by pivoted Cholesky."""
    L, pivots, rank, _ = linalg.lapack.dpstrf(K, lower=True)
    return np.tril(L)[np.argsort(pivots), : max(rank, 1)]
