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
from svmqp.svm.exact import ExactSVMSolution
from svmqp.svm.failure import not_separable_exactly
from svmqp.svm.result import M, SVMResult

_MOST_FEATURES = 10**6


class SVMSolution(SVMResult[M]):
    """What an SVM model's ``solve`` returns, whichever side was solved. It never changes.

    ``model`` is the model, ``certificate`` the proof, and ``solver`` the solver that answered.
    Vectors of length ``n`` follow the caller's rows.
    """

    @staticmethod
    def _vector(values: Array) -> Array:
        return frozen(values)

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
        w, beta = np.zeros(D), self.alpha * data.y
        for block in blocks(self.support.size, D):
            rows = self.support[block]
            w += data.kernel.features(data.X[rows]).T @ beta[rows]
        return frozen(w)

    @property
    def b(self) -> float:
        """The bias; the midpoint of ``b_interval``."""
        function = self._answer.function
        cancelled = abs(function.b) <= 16 * EPS * max(abs(function.offset), 1.0)
        return 0.0 if cancelled else function.b

    @property
    def b_interval(self) -> tuple[float, float]:
        """The least and greatest optimal bias. They differ only if no support vector is free."""
        return self.b - self._answer.leeway, self.b + self._answer.leeway

    @property
    def margin(self) -> float:
        """``1 / |w|``: the distance, in feature space, from the boundary to either margin."""
        return 1 / self._answer.norm if self._answer.norm else math.inf

    def decision_function(self, X: Any) -> Array:
        """``f(x) = w.phi(x) + b`` (m,) for each row of ``X`` (m, d)."""
        return self._answer.function.scores(self.model._data.new_samples(X))

    def exact(self, time_limit: float | None = None) -> ExactSVMSolution[M]:
        """The same fields as ``fractions.Fraction``, with KKT verified in rational arithmetic.

        Raises ``TimeoutError`` if that takes over ``time_limit`` seconds.
        """
        data, begun = self.model._data, time.perf_counter()
        found = exact_solving.solve(RationalBoxQP(data), self.alpha, Deadline(time_limit))
        if isinstance(found, np.ndarray):
            raise not_separable_exactly(data, found)
        log = (*self._log, LogEntry("exact", time.perf_counter() - begun, "certified"))
        return ExactSVMSolution(
            model=self.model, _answer=found, certificate=found.certificate, solver="exact", _log=log
        )

    @property
    def _margins(self) -> Array:
        margins = self._answer.margins
        for exact in (0.0, 1.0):
            margins = np.where(np.abs(margins - exact) <= ON_MARGIN, exact, margins)
        return margins

    def _headline(self) -> tuple[str, str]:
        return f"Objective {number(self.objective)}, by {self.solver}", f"margin {self.margin:.6g}"
