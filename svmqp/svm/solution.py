"""The solution of an SVM: both sides, with their certificate."""

from __future__ import annotations

import math
import time
from functools import cached_property
from typing import Any

import numpy as np

from svmqp.boxqp.check import ON_MARGIN, BoxAnswer
from svmqp.boxqp.decision import Hyperplane, blocks
from svmqp.boxqp.exact import solving as exact_solving
from svmqp.boxqp.exact.problem import RationalBoxQP
from svmqp.core.arrays import EPS, Array, frozen
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Log, LogEntry
from svmqp.core.typeset import number
from svmqp.svm.data import Data, SVMData, Values
from svmqp.svm.exact import ExactSVMSolution
from svmqp.svm.failure import not_separable_exactly
from svmqp.svm.result import M, SVMResult

_MOST_FEATURES = 10**6
_TIED = 1e-13  # of a multiplier


class SVMSolution(SVMResult[M]):
    """What an SVM model's ``solve`` returns, whichever side was solved. It never changes.

    ``model`` is the model, ``certificate`` the proof, and ``solver`` the solver that answered.
    Vectors of length ``n`` follow the caller's rows.
    """

    @classmethod
    def _of(cls, model: M, answer: BoxAnswer, solver: str, log: Log) -> SVMSolution[M]:
        proof = answer.certificate
        return cls(model=model, _answer=answer, certificate=proof, solver=solver, _log=log)

    @cached_property
    def w(self) -> Array | None:
        """``sum alpha_i y_i phi(x_i)``, in the order of ``kernel.features``.

        It is None if the kernel has no explicit map, or one of over a million features.
        """
        function, data = self._answer.function, self.model._data
        if isinstance(function, Hyperplane):
            return frozen(function.w)
        D = data.kernel.dimension(data.X.shape[1])
        if D is None or D > _MOST_FEATURES:
            return None
        w, beta = np.zeros(D), self.beta
        for block in blocks(self.support.size, D):
            rows = self.support[block]
            w += data.kernel.features(data.X[rows]).T @ beta[rows]
        return frozen(w)

    @property
    def b(self) -> float:
        """The bias; the midpoint of ``b_interval``."""
        return self._values.b

    @property
    def b_interval(self) -> tuple[float, float]:
        """The least and greatest optimal bias. They differ only if no support vector is free."""
        return self.b - self._answer.leeway, self.b + self._answer.leeway

    @property
    def margin(self) -> float:
        """``1 / |w|``: the distance, in feature space, from the boundary to either margin.

        With nu, or one class, ``rho`` takes the place of 1; in a regression, ``epsilon`` does.
        """
        width, norm = self.model._data.width(self._values), self._answer.norm
        return width / norm if norm else math.inf if width else 0.0

    def decision_function(self, X: Any) -> Array:
        """``f(x) = w.phi(x) + b`` (m,) for each row of ``X`` (m, d)."""
        return self._answer.function.scores(self.model._data.new_samples(X))

    def exact(self, time_limit: float | None = None) -> ExactSVMSolution[M]:
        """The same fields as ``fractions.Fraction``, with KKT verified in rational arithmetic.

        Raises ``TimeoutError`` if that takes over ``time_limit`` seconds.
        """
        data, begun = self.model._data, time.perf_counter()
        found = exact_solving.solve(RationalBoxQP(data), self._answer.alpha, Deadline(time_limit))
        if isinstance(found, np.ndarray):
            assert isinstance(data, Data)  # only a hard margin can lack an optimum
            raise not_separable_exactly(data, found)
        log = (*self._log, LogEntry("exact", time.perf_counter() - begun, "certified"))
        return ExactSVMSolution(
            model=self.model, _answer=found, certificate=found.certificate, solver="exact", _log=log
        )

    @cached_property
    def _values(self) -> Values:
        return values_of(self.model._data, self._answer)

    @cached_property
    def _rounding(self) -> float:
        return ON_MARGIN * _unit(self.model._data, self._answer)

    def _headline(self) -> tuple[str, str]:
        return f"Objective {number(self.objective)}, by {self.solver}", f"margin {self.margin:.6g}"


def values_of(data: SVMData, answer: BoxAnswer) -> Values:
    """The answer's numbers, with those that are rounding error at exactly 0."""
    unit, function = _unit(data, answer), answer.function
    met, zero = (np.abs(v) <= ON_MARGIN * unit for v in (answer.shortfall, answer.margins))
    margins = np.where(zero, 0.0, answer.margins)
    if data.target is None:
        margins = np.where(met, data.required + answer.rho, margins)
    alpha = answer.alpha
    if data.target is not None:  # in a tube of no width, a sample's two multipliers may cancel
        above, below = np.split(alpha, 2)
        alpha = np.append(above, np.where(np.abs(above - below) <= _TIED * above, above, below))
    vectors = alpha, answer.mu, answer.slack, margins, answer.shortfall * ~met + 0.0
    alpha, mu, slack, margins, shortfall = map(frozen, vectors)
    b = 0.0 if abs(function.b) <= 16 * EPS * max(abs(function.offset), unit) else function.b
    return Values(alpha, mu, slack, margins, shortfall, b, answer.rho + 0.0, float)


def _unit(data: SVMData, answer: BoxAnswer) -> float:
    return data.unit(answer.margins - data.y * answer.function.offset, answer.rho)
