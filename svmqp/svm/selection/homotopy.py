"""An optimum of the dual that is carried along as its bounds move with a parameter ``t``."""

from __future__ import annotations

import copy

import numpy as np
from scipy import linalg

from svmqp.boxqp.check import BoxAnswer
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, Indices, dense, require_memory
from svmqp.svm.data import Data
from svmqp.svm.selection import pivots as p

_DEPENDENT = 1e-12  # a relative pivot below this keeps a free sample out of the first basis


class Geometry:
    """The Gram matrix ``K``, held as ``M``, or as ``M'M`` if the features are few."""

    def __init__(self, data: Data) -> None:
        self.data, space, n = data, Space(data), data.n
        if space.explicit:
            _ = space.radius  # refuses values that overflow
        self.factored = space.narrow and space.Phi.shape[1] < n / 4
        if not self.factored:
            what = f"The Gram matrix of {n:,} samples, with its factor,"
            require_memory(32 * n * n, what, "Use fewer samples.")
        self.M = np.ascontiguousarray(dense(space.Phi).T if self.factored else space.K)
        self.diagonal = (self.M**2).sum(axis=0) if self.factored else self.M.diagonal()
        # Features are measured from their mean, which adds ``beta @ moved`` to the bias.
        self.moved = space.Phi @ space.centre if space.explicit else np.zeros(n)

    def block(self, rows: Indices) -> Array:
        """``K[rows, rows]``."""
        return self.M[:, rows].T @ self.M[:, rows] if self.factored else self.M[np.ix_(rows, rows)]

    def scores(self, beta: Array) -> Array:
        """``beta @ K``, for one ``beta`` (n,) or several (m, n)."""
        return beta @ self.M.T @ self.M if self.factored else beta @ self.M


class Homotopy:
    """Starts from ``optimum``, the solution of the geometry's data, at ``t = C``.

    With ``rate`` (n,), the bounds are ``t rate``; without it they stay, until ``without`` is used.

    Rounding errors are carried, not corrected: each step solves its system stably, so they add up
    to little more than those of one product ``K alpha``, whereas a correction could be large.
    """

    def __init__(self, geometry: Geometry, optimum: BoxAnswer, rate: Array | float = 0.0) -> None:
        data = geometry.data
        y, upper = data.y, data.upper
        alpha, diagonal = np.clip(optimum.alpha, 0.0, upper), np.abs(geometry.diagonal)
        rho = float(np.median(diagonal) or diagonal.mean() or 1.0) if data.bias else 0.0
        self._geometry, self.steps = geometry, 0
        self._place = np.select([alpha == 0, alpha == upper], [p.ZERO, p.BOUND], p.DEPENDENT)
        self._scalars = np.zeros(6)
        self._scalars[[p.T, p.B, p.RHO, p.NOISE]] = data.C, 0.0, rho, -1.0
        self._state = S = np.zeros((9, y.size))
        S[p.Y], S[p.SIZE], S[p.UPPER], S[p.RATE] = y, np.sqrt(diagonal + rho), upper, rate
        S[p.ALPHA], S[p.EXCESS] = alpha, optimum.margins - data.required
        S[p.D_ALPHA] = np.where(self._place == p.BOUND, rate, 0.0)
        S[p.PULL] = geometry.scores(y * S[p.D_ALPHA])
        self._factorise(rho)

    def _factorise(self, rho: float) -> None:
        """Take as many of the free samples into the basis as are independent."""
        size = self._state[p.SIZE]
        free = np.flatnonzero((self._place == p.DEPENDENT) & (size > 0))
        if self._geometry.factored:  # any more are dependent, and enter if they are needed
            free = free[: 4 * len(self._geometry.M) + 4]
        self._basis, self._f, self._R = np.zeros(size.size, np.intp), 0, np.empty((0, 0))
        if free.size:
            H = (self._geometry.block(free) + rho) / np.outer(size[free], size[free])
            R, order, f, _ = linalg.lapack.dpstrf(H + p.RIDGE * np.eye(free.size), tol=_DEPENDENT)
            chosen = free[order[:f] - 1]
            self._basis[:f], self._f, self._R = chosen, f, R[:f, :f] * size[chosen]
            self._place[chosen] = p.BASIC
        self._make_room()

    def _make_room(self) -> None:
        """Move the factor to a new array, with rows to spare."""
        f, old = self._f, self._R
        self._R = np.empty((f + f // 4 + 16,) * 2)
        self._R[:f, :f] = old[:f, :f]

    @property
    def t(self) -> float:
        return float(self._scalars[p.T])

    @property
    def shift(self) -> float:
        """How far the bias, beside ``geometry.scores``, has moved since the start."""
        return float(self._scalars[p.B])

    @property
    def alpha(self) -> Array:
        return self._state[p.ALPHA]

    @property
    def upper(self) -> Array:
        return self._state[p.UPPER]

    @property
    def basis(self) -> Indices:
        """The samples whose alphas the last piece could move, other than with their bounds."""
        return self._basis[: self._f]

    def advance(self, end: float, limit: int) -> bool:
        """Follow one linear piece towards ``end``. False if at the end, or past ``limit`` steps."""
        start, geometry = self.t, self._geometry
        while self.t == start < end and self.steps < limit:
            if self._f == len(self._R):
                self._make_room()
            state = self._R, self._state, self._scalars, self._place, self._basis
            self._f, steps = p.advance(geometry.M, geometry.factored, *state, self._f, end)
            self.steps += steps
        return self.t > start

    def without(self, i: int) -> Homotopy:
        """A copy in which sample ``i``'s alpha is ``-t``, so that at ``t = 0`` it is left out."""
        other = copy.copy(self)
        other._state, other._scalars = self._state.copy(), self._scalars.copy()
        other._place, other._basis = self._place.copy(), self._basis.copy()
        other._make_room()
        state = other._R, other._state, other._scalars, other._place, other._basis
        other._f = p.release(self._geometry.M, self._geometry.factored, *state, self._f, i)
        return other
