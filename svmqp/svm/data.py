"""An SVM's checked data: what every statement, solver and certificate starts from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import cvxpy as cp
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from svmqp.boxqp.problem import BoxQP
from svmqp.core.arrays import Array, Mask, Matrix, as_flag, as_matrix, as_number, dense, frozen
from svmqp.core.frames import as_pandas
from svmqp.core.labels import as_classes, as_weights, require_weight_in_each
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.frontend.statement import Statement
from svmqp.kernels import Kernel, KernelLike, Precomputed, as_kernel
from svmqp.svm.notation import HALF_NORM, SIGNED_SQUARE, Symbols
from svmqp.svm.statements import Scaled, Terms, hard_margin, kernel_dual, soft_margin


class Values(NamedTuple):
    """An answer's numbers, all floats or all fractions, as in ``BoxAnswer``.

    ``margins`` and ``shortfall`` may be compared with 0 exactly. ``read`` puts a number that the
    user gave into the same arithmetic.
    """

    alpha: NDArray[Any]
    mu: NDArray[Any]
    slack: NDArray[Any]
    margins: NDArray[Any]
    shortfall: NDArray[Any]
    b: Any
    rho: Any
    read: Callable[[float], Any]

    @property
    def surplus(self) -> NDArray[Any]:
        return np.maximum(0 - self.shortfall, 0 * self.shortfall) + 0


@dataclass(frozen=True, eq=False, kw_only=True)
class SVMData(BoxQP, ABC):
    """A machine's box QP, with the textbook's statement of it and names for its parts.

    Every array is read-only. ``columns`` names the features if they came with names.
    """

    columns: pd.Index | None = None

    # The constraints whose shadow price is the negative of their multiplier.
    reversed: ClassVar[tuple[str, ...]] = ("nonnegative",)

    @property
    @abstractmethod
    def kind(self) -> str:
        """The machine's name in a proof file."""

    @property
    @abstractmethod
    def title(self) -> str:
        """What comes before "primal" or "dual"."""

    @property
    @abstractmethod
    def parameters(self) -> dict[str, float]:
        """Those of ``C``, ``nu`` and ``epsilon`` that the machine has."""

    @abstractmethod
    def statement(self, terms: Terms, primal: bool) -> Statement:
        """The primal or the dual in cvxpy. A second variable's names end in "_star"."""

    def problem(self, scaled: Scaled, primal: bool) -> cp.Problem:
        """The statement with these numbers in it."""
        terms = scaled.terms(primal)
        return self.statement(terms, primal).problem(scaled.data(terms) | self.own_data(scaled))

    def own_data(self, scaled: Scaled) -> dict[str, Any]:
        """The values of the names that are particular to this machine's statement."""
        return dict(self.parameters)

    @abstractmethod
    def formulas(self, symbols: Symbols, primal: bool) -> list[str]:
        """The objective and the constraints in LaTeX."""

    @abstractmethod
    def variables(self, values: Values) -> dict[str, Any]:
        """Each variable of either statement but ``w``."""

    @abstractmethod
    def multipliers(self, values: Values) -> dict[str, Any]:
        """The multipliers of each constraint of either statement."""

    @abstractmethod
    def table(self, values: Values) -> dict[str, Any]:
        """The columns of a table of the samples."""

    @abstractmethod
    def width(self, values: Values) -> Any:
        """The margin, or half the tube, as a difference in ``f``."""

    @abstractmethod
    def predictions(self, scores: Any, rounding: float = 0.0) -> NDArray[Any]:
        """What these values of ``f`` predict, if each may be off by ``rounding``."""

    def alpha_of(self, beta: Array) -> Array:
        """The variables that give the samples these coefficients."""
        return beta * self.y + 0.0

    def roles(self, cases: dict[str, Any], otherwise: str) -> NDArray[np.str_]:
        """For each sample, the first case that holds; "ignored" if its weight is 0."""
        cases = {"ignored": self.upper[: self.samples] == 0} | cases
        return np.select([np.asarray(c, bool) for c in cases.values()], list(cases), otherwise)

    def unnamed(self, X: Matrix, kernel: Kernel) -> Self:
        return replace(super().unnamed(X, kernel), columns=None)

    def new_samples(self, X: Any) -> Matrix:
        """Samples to score, checked against the training data; named columns go by name."""
        if isinstance(X := as_pandas(X), pd.DataFrame) and self.columns is not None:
            if missing := [repr(name) for name in self.columns if name not in X.columns]:
                raise InputError(f"X lacks the training column {listing(missing)}.")
            X = X[self.columns]
        d = self.X.shape[1]
        samples = _samples(X, flat_is_column=d == 1)
        if samples.shape[1] != d:
            unit = "training samples" if isinstance(self.kernel, Precomputed) else "features"
            raise InputError(f"X has {samples.shape[1]} columns, but the model has {d} {unit}.")
        return samples


@dataclass(frozen=True, eq=False, kw_only=True)
class Data(SVMData):
    """A two-class SVM, which requires a margin of 1.

    ``classes`` is the caller's negative and positive label.
    """

    classes: NDArray[Any]

    @classmethod
    def of(
        cls, X: Any, y: Any, kernel: KernelLike, C: float, bias: bool, sample_weight: Any = None
    ) -> Data:
        """Check and copy a caller's arguments."""
        C, checked = as_number(C, "C", positive=True, infinite=True), as_samples(X, kernel)
        classes, which = as_classes(y, n := checked["X"].shape[0])
        _require_two(classes)
        weight = None if sample_weight is None else as_weights(sample_weight, n)
        if weight is not None:
            require_weight_in_each(classes, which, weight)
        bias = as_flag(bias, "bias")
        return cls.labelled(
            which == 1, bias, C=C, weight=weight, classes=frozen(classes), **checked
        )

    @classmethod
    def labelled(cls, positive: Mask, bias: bool, **checked: Any) -> Data:
        """The problem of telling the ``positive`` samples from the others."""
        y, required = frozen(np.where(positive, 1.0, -1.0)), frozen(np.ones(positive.size))
        return cls(y=y, required=required, total=0.0 if bias else None, **checked)

    @property
    def kind(self) -> str:
        return "svm"

    @property
    def title(self) -> str:
        return "Hard-margin" if self.hard else "Soft-margin"

    @property
    def parameters(self) -> dict[str, float]:
        return {} if self.hard else {"C": self.C}

    def statement(self, terms: Terms, primal: bool) -> Statement:
        if not primal:
            return kernel_dual(terms, self.hard, self.bias)
        return (hard_margin if self.hard else soft_margin)(terms, self.bias)

    def formulas(self, symbols: Symbols, primal: bool) -> list[str]:
        if not primal:
            box = r"\alpha_i \ge 0" if self.hard else rf"0 \le \alpha_i \le C{symbols.by}"
            balance = [r"\sum_i \alpha_i\,y_i = 0"] * self.bias
            return [rf"\sum_i \alpha_i - {SIGNED_SQUARE}", box, *balance]
        margin = rf"y_i\,(w \cdot {symbols.x}{' + b' if self.bias else ''}) \ge 1"
        if self.hard:
            return [HALF_NORM, margin]
        return [
            rf"{HALF_NORM} + C \sum_i {symbols.times}\xi_i",
            margin + r" - \xi_i",
            r"\xi_i \ge 0",
        ]

    def variables(self, values: Values) -> dict[str, Any]:
        known = {"b": values.b, "xi": values.slack, "alpha": values.alpha}
        return _without(known, b=not self.bias, xi=self.hard)

    def multipliers(self, values: Values) -> dict[str, Any]:
        known = {
            "margin": values.alpha,
            "slack": values.mu,
            "nonnegative": values.surplus,
            "box": values.slack,
            "balance": values.b,
        }
        return _without(known, slack=self.hard, box=self.hard, balance=not self.bias)

    def table(self, values: Values) -> dict[str, Any]:
        cases = {
            "misclassified": values.margins < 0,
            "bound support vector": (values.mu <= 0) & (not self.hard),
            "free support vector": values.alpha > 0,
            "on the margin": values.shortfall >= 0,
        }
        return {
            "label": self.by_sign(self.y),
            "alpha": values.alpha,
            "slack": values.slack,
            "y f(x)": values.margins,
            "role": self.roles(cases, "outside the margin"),
        }

    def width(self, values: Values) -> Any:
        return values.read(1.0)

    def predictions(self, scores: Any, rounding: float = 0.0) -> NDArray[Any]:
        return self.by_sign(scores)

    def by_sign(self, scores: Any) -> NDArray[Any]:
        """The larger label where a score is positive, and the smaller elsewhere."""
        return self.classes[(scores > 0).astype(np.intp)]

    def unnamed(self, X: Matrix, kernel: Kernel) -> Self:
        return replace(super().unnamed(X, kernel), classes=np.array([-1, 1]))


def as_samples(X: Any, kernel: KernelLike) -> dict[str, Any]:
    """A caller's samples and kernel, as the fields ``X``, ``kernel``, ``index`` and ``columns``."""
    kernel, X = as_kernel(kernel), as_pandas(X)
    samples, given = _samples(X, flat_is_column=True), isinstance(kernel, Precomputed)
    n = samples.shape[0]
    if min(samples.shape) == 0:
        raise InputError(f"X is empty: its shape is {samples.shape}.")
    if given and samples.shape != (n, n):
        raise InputError(f"A precomputed Gram matrix must be square, not {samples.shape}.")
    named = isinstance(X, pd.DataFrame) and X.columns.is_unique and not given
    return {
        "X": frozen(dense(samples)) if given else samples,
        "kernel": kernel,
        "index": X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(n),
        "columns": X.columns if named else None,
    }


def _without(known: dict[str, Any], **absent: bool) -> dict[str, Any]:
    return {name: value for name, value in known.items() if not absent.get(name)}


def _samples(X: Any, flat_is_column: bool) -> Matrix:
    """``X`` as a matrix. A flat list is either samples of one feature, or one sample."""
    if isinstance(X, pd.DataFrame):
        text = [repr(c) for c, kind in X.dtypes.items() if pd.api.types.is_string_dtype(kind)]
        try:
            X = X.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            cause = f"column {listing(text)} holds text" if text else error
            raise InputError(f"X must hold numbers, but {cause}. Encode or drop it.") from None
    elif not sparse.issparse(X) and _is_flat(X):
        X = np.reshape(np.asanyarray(X), (-1, 1) if flat_is_column else (1, -1))
    return as_matrix(X, "X")


def _is_flat(X: Any) -> bool:
    if isinstance(X, list | tuple | range):
        return all(map(np.isscalar, X))
    return getattr(X, "ndim", None) == 1


def _require_two(classes: NDArray[Any]) -> None:
    found = listing(map(repr, classes.tolist()))
    if classes.size == 1:
        raise InputError(f"y has only one class, {found}; an SVM separates two.")
    if classes.size > 2:
        raise InputError(
            f"y has {classes.size} classes ({found}); this model separates two. "
            "Use svmqp.SVC for more."
        )
