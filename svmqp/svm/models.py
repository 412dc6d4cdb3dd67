"""What every SVM model does, and the three of two classes: two primals and the kernel dual."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Self

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

from svmqp.boxqp.convexity import MEMORY, tested
from svmqp.boxqp.form import SOLVERS
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, Matrix, as_number, as_vector, require_type
from svmqp.core.certificate import Certificate
from svmqp.core.options import Options
from svmqp.errors import InputError, NotSeparableError
from svmqp.frontend.statement import Source, by_label
from svmqp.kernels import Kernel, KernelLike, Linear
from svmqp.svm import display, solving
from svmqp.svm.candidates import certify_given
from svmqp.svm.data import Data, SVMData
from svmqp.svm.solution import SVMSolution
from svmqp.svm.statements import Scaled, checked_size

_LINEAR = Linear()


class SVMModel:
    """What all the models share. A model copies its data, and never changes."""

    _is_primal: bool
    _data: SVMData

    @classmethod
    def _of(cls, data: SVMData) -> Self:
        model = cls.__new__(cls)
        model._data = data
        return model

    @property
    def X(self) -> Matrix:
        """The samples (n, d), or the Gram matrix (n, n) of a precomputed kernel."""
        return self._data.X

    @property
    def y(self) -> Array:
        """The labels (n,) as signs, +1 for the larger of ``classes``; or a regression's targets."""
        return self._data.y if self._data.target is None else self._data.target

    @property
    def classes(self) -> NDArray[Any]:
        """The caller's two labels: the negative class, then the positive."""
        if not isinstance(self._data, Data):
            raise AttributeError(f"{type(self).__name__} has no classes.")
        return self._data.classes

    @property
    def kernel(self) -> Kernel:
        """The kernel ``k(x, z) = phi(x).phi(z)``."""
        return self._data.kernel

    @property
    def C(self) -> float:
        """The cost of a unit of slack; infinite for a hard margin."""
        return self._data.C

    @property
    def bias(self) -> bool:
        """Whether the decision function has a constant term ``b``."""
        return self._data.bias

    @property
    def sample_weight(self) -> Array | None:
        """The samples' weights (n,), if any were given."""
        return self._data.weight

    @cached_property
    def problem(self) -> cp.Problem:
        """The model as a ``cvxpy.Problem`` with labelled constraints, built on first use.

        ``solve`` leaves it untouched: it states the same problem afresh, centred and scaled.
        """
        data = self._data
        if data.hard:  # a sample of weight 0 has no constraint
            data = data.subset(data.counted)
        space = Space(data, centred=False)
        checked_size(space, self._is_primal)
        return data.problem(Scaled(space), self._is_primal)

    def source(self) -> Source:
        """Python code that states ``problem`` in cvxpy, to read, or to copy and change.

        Small arrays are written out. The code takes larger ones from a variable ``model``.
        """
        return display.as_source(self._data, self._is_primal)

    @property
    def variables(self) -> dict[str, cp.Variable]:
        """The variables of ``problem`` by name, such as ``w``, ``b`` and ``xi``, or ``alpha``."""
        return self.problem.var_dict

    @property
    def constraints(self) -> dict[str, cp.Constraint]:
        """The constraints of ``problem`` by label.

        Two classes have "margin" and "slack" in a primal; "nonnegative", "box" and "balance" in the
        dual.
        """
        return by_label(self.problem)

    def solve(
        self,
        solver: str = "auto",
        tol: float = 1e-9,
        time_limit: float | None = None,
        polish: bool = True,
        *,
        warm_start: Any = None,
        memory: float = MEMORY,
    ) -> SVMSolution[Self]:
        """The optimum of both sides, with its certificate.

        ``solver`` is "native", "OSQP", "CLARABEL", "HIGHS", or "auto", which is native above 500
        samples. ``tol`` bounds the relative gap and each KKT residual; ``time_limit`` is in
        seconds; ``polish=False`` keeps a cvxpy solver's own point. The native solver starts from
        ``warm_start``, a solution or an alpha (n,) that need not be feasible, and keeps its kernel
        values within ``memory`` bytes; the other solvers use neither.

        Raises ``NotSeparableError`` or ``KernelNotPSDError`` with a verified proof. If no answer
        can be certified, warns and returns the best point found.
        """
        options = Options.of(solver, tol, time_limit, polish, SOLVERS)
        if isinstance(warm_start, SVMSolution):
            warm_start = warm_start._answer.alpha
        if warm_start is not None:
            warm_start = _for_variables(self._data, warm_start, "warm_start")
        if as_number(memory, "memory") < 1e6:
            raise InputError(f"memory is in bytes, and must be at least 1e6, not {memory}.")
        outcome = solving.solve(
            self._data, options, self._is_primal, decimal=True, start=warm_start, memory=memory
        )
        outcome.warn()
        return SVMSolution._of(self, outcome.answer, outcome.solver, outcome.log)

    def certify(
        self,
        alpha: Any = None,
        w: Any = None,
        b: float | None = None,
        slack: Any = None,
        mu: Any = None,
        tol: float = 1e-9,
        time_limit: float | None = None,
    ) -> Certificate:
        """The certificate of a candidate: ``alpha``, ``slack`` and ``mu`` (n,), ``w`` and ``b``.

        Give ``alpha``, ``w`` or both. Whatever is left out takes its most favourable value:
        ``w = sum alpha_i y_i phi(x_i)``, the best ``b``, the least slacks, ``mu = C - alpha``, and
        an optimal ``alpha``, which certifies ``w`` if any can, and is sought for ``time_limit``.
        It holds if the objective is within ``tol`` of the optimum, but for the numbers' rounding.
        A regression takes pairs, such as ``alpha=(alpha, alpha_star)``.
        """
        data, options = self._data, Options.of(tol=tol, time_limit=time_limit)
        if alpha is None and w is None:
            raise InputError("certify() needs a candidate: give alpha, w or both.")
        if data.hard and (slack is not None or mu is not None):
            raise InputError("A hard margin has no slacks, and so no mu; leave them out.")
        b = None if b is None else as_number(b, "b")
        if b and not data.bias:
            raise InputError(f"This model has no bias, so b cannot be {b}.")
        data = tested(data, options.deadline)
        if alpha is None:
            try:
                alpha = self._of(data).solve(time_limit=time_limit)._answer.alpha
            except NotSeparableError:  # then w breaks some margin, and the certificate says which
                alpha = 0.0
        given = {"alpha": alpha, "slack": slack, "mu": mu}
        vectors = {k: _for_variables(data, v, k) for k, v in given.items() if v is not None}
        if w is not None:
            w = as_vector(w, "w", data.kernel.features(data.X[:1]).shape[1], "feature")
        return certify_given(data, options, w, b, **vectors)

    def __repr__(self) -> str:
        return display.as_text(self._data, self._is_primal)

    def _repr_latex_(self) -> str:
        return display.as_latex(self._data, self._is_primal)


class _PrimalModel(SVMModel):
    _is_primal = True
    _data: Data

    def dual(self) -> KernelDual:
        """The dual of this problem, on the same data."""
        return KernelDual._of(self._data)


class HardMarginPrimal(_PrimalModel):
    """Minimise ``|w|^2 / 2`` subject to ``y_i (w.x_i + b) >= 1``.

    ``X`` is (n, d): an array, a sparse matrix or a DataFrame. ``y`` (n,) has any two labels, of
    which the larger is the positive class. ``bias=False`` fixes ``b = 0``.
    """

    def __init__(self, X: Any, y: Any, bias: bool = True) -> None:
        self._data = Data.of(X, y, _LINEAR, math.inf, bias)


class SoftMarginPrimal(_PrimalModel):
    """Minimise ``|w|^2 / 2 + C sum s_i xi_i`` with ``y_i (w.x_i + b) >= 1 - xi_i``, ``xi >= 0``.

    ``s`` (n,) is ``sample_weight``: a weight of 2 counts a sample twice, and 0 leaves it out. The
    other arguments are those of ``HardMarginPrimal``.
    """

    def __init__(
        self, X: Any, y: Any, C: float = 1.0, bias: bool = True, sample_weight: Any = None
    ) -> None:
        self._data = Data.of(X, y, _LINEAR, C, bias, sample_weight)
        if self._data.hard:
            raise InputError("C must be finite here; for an infinite C use HardMarginPrimal.")


class KernelDual(SVMModel):
    """Maximise ``sum alpha_i - sum_ij alpha_i alpha_j y_i y_j k(x_i, x_j) / 2``.

    The constraints are ``0 <= alpha_i <= C s_i`` and, with a bias, ``sum alpha_i y_i = 0``.
    ``C=math.inf`` is the hard margin. ``kernel`` is one of ``svmqp.kernels`` or any callable
    ``k(A, B)``. The other arguments are those of ``SoftMarginPrimal``.
    """

    _is_primal = False
    _data: Data

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: KernelLike = _LINEAR,
        C: float = 1.0,
        bias: bool = True,
        sample_weight: Any = None,
    ) -> None:
        self._data = Data.of(X, y, kernel, C, bias, sample_weight)

    def primal(self) -> HardMarginPrimal | SoftMarginPrimal:
        """The primal in the kernel's feature space; its solution still scores raw samples.

        The features are ``kernel.features(X)`` where those are explicit and few, and otherwise
        the rows of a factor ``Phi`` of the Gram matrix, ``Phi Phi' = K``.
        """
        return (HardMarginPrimal if self._data.hard else SoftMarginPrimal)._of(self._data)


def data_of(model: Any, caller: str) -> Data:
    """The data of what should be one of the three models of two classes with a ``C``."""
    example = "a hard- or soft-margin SVM model, such as svmqp.KernelDual(X, y, kernel)"
    require_type(model, _PrimalModel | KernelDual, caller, example)
    return model._data


def _for_variables(data: SVMData, given: Any, name: str) -> Array:
    """A number for each sample; or for a regression, a pair of such vectors."""
    if data.target is None or getattr(given, "shape", None) == (data.n,):
        return as_vector(given, name, data.n, "sample")
    if not hasattr(given, "__len__") or len(given) != 2:
        raise InputError(f"In a regression, {name} is a pair: for above the tube, and for below.")
    return np.concatenate([as_vector(part, name, data.samples, "sample") for part in given])
