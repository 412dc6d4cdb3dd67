"""The engine's tries at a box QP, as the driver's attempts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.boxqp.check import Candidate
from svmqp.boxqp.convexity import ValidGram, check_support
from svmqp.boxqp.decision import Hyperplane
from svmqp.boxqp.problem import BoxQP
from svmqp.boxqp.rays import DualRay, find_ray, separates_all, significant
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, squared_lengths
from svmqp.core.driver import Attempt
from svmqp.core.options import Options
from svmqp.kernels import Linear, Precomputed, finite

_FEW_FEATURES = 100  # a feature map this short is quicker to work in than its kernel


class NativeSolver:
    """``start`` is an alpha (n,) or None, and ``memory`` is in bytes."""

    def __init__(
        self, problem: BoxQP, options: Options, start: Array | None, memory: float
    ) -> None:
        self._problem, self._options, self._start, self._memory = problem, options, start, memory
        self._space, self._diverged = Space(problem), False

    def attempts(self) -> Iterator[Attempt]:
        """A second try starts from a fresh gradient, and in centred features if there are any."""
        problem, narrow = self._problem, self._space.narrow
        mapped = narrow and not isinstance(problem.kernel, Linear)
        short = mapped and (problem.kernel.dimension(problem.X.shape[1]) or 0) <= _FEW_FEATURES
        yield Attempt("native", partial(self._first, short))
        if not self._diverged or (narrow and not short):
            yield Attempt("native", partial(self._run, narrow), telling=True)

    def _first(self, in_features: bool) -> Candidate | DualRay:
        problem = self._problem
        _require_finite(problem)
        if problem.hard and separates_all(problem.kernel):  # then a ray is quick to rule out
            ray = find_ray(problem, np.flatnonzero(problem.upper), self._options.deadline)
            if ray is not None:
                return ray
        return self._run(in_features)

    def _run(self, in_features: bool) -> Candidate | DualRay:
        from svmqp.boxqp.engine.solver import solve  # loads numba

        problem, space, deadline = self._problem, self._space, self._options.deadline
        stated = replace(problem, X=space.Phi, kernel=Linear()) if in_features else problem
        if problem.repaired is not None:
            stated = replace(problem, X=problem.repaired, kernel=ValidGram())
        result = solve(stated, self._options.tol, deadline, self._start, self._memory)
        self._diverged, self._start = result.unbounded, None if result.unbounded else result.alpha
        check_support(problem, result.alpha)
        if result.unbounded and (ray := find_ray(problem, significant(result.alpha), deadline)):
            return ray
        if result.w is None:
            return Candidate(result.alpha)
        centre = space.centre if in_features else _centre(problem)
        return Candidate(result.alpha, Hyperplane(problem.kernel, result.w, centre))


def _centre(problem: BoxQP) -> Array:
    """The samples' mean, from which scores are most accurate, unless that would spoil sparsity."""
    X = problem.X
    if not problem.equalities.shiftable or X.size < 0.4 * X.shape[0] * X.shape[1]:
        return np.zeros(X.shape[1])
    return np.asarray(X.mean(axis=0))


def _require_finite(problem: BoxQP) -> None:
    """Refuse values that overflow; the longest sample gives the largest."""
    if not isinstance(problem.kernel, Precomputed):
        X = problem.X
        longest = X[[int(squared_lengths(X).argmax())]]
        finite(problem.kernel(longest, longest), problem.kernel)
