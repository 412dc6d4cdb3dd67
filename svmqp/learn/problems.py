"""A task as SVM problems: one, one a pair of classes, or one a class or label."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from svmqp.core.arrays import Array, Indices, Mask, Matrix, frozen
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.kernels import Kernel
from svmqp.svm.data import Data, SVMData
from svmqp.svm.machines.nu_classification import NuData
from svmqp.svm.machines.one_class import OneClassData
from svmqp.svm.machines.regression import RegressionData

Strategy: TypeAlias = Literal["binary", "ovo", "ovr", "multilabel", "regression", "novelty"]

_YES_OR_NO = frozen(np.array([False, True]))


@dataclass(frozen=True, eq=False)
class Scheme:
    """How ``k`` classes (or labels) become ``P`` binary problems, and their scores a class.

    A pair ``(i, j)`` with ``i < j`` has ``j`` as its positive class, as in every svmqp model.
    If the classes have an ``order``, it settles ties as in LIBSVM: a score of 0 goes to the later
    of a pair, and equal votes to the earliest class.
    Regression and novelty detection have no classes, and one problem.
    """

    strategy: Strategy
    classes: NDArray[Any]
    order: tuple[int, ...] | None = None

    def __len__(self) -> int:
        k = self.classes.size
        return k * (k - 1) // 2 if self.pairwise else max(k, 1)

    @property
    def pairwise(self) -> bool:
        return self.strategy in ("binary", "ovo")

    @property
    def against_the_rest(self) -> bool:
        """Whether there are several problems, each on all the rows."""
        return self.strategy in ("ovr", "multilabel")

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.classes.size), 2))

    def name(self, p: int) -> str:
        """The positive side of problem ``p``, then the negative; with no classes, the task."""
        if not self.classes.size:
            return self.strategy
        if self.pairwise:
            return "{1} vs {0}".format(*self.classes[list(self.pairs[p])])
        return (
            f"{self.classes[p]} vs rest" if self.strategy == "ovr" else f"label {self.classes[p]}"
        )

    def position(self, label: Any, name: str) -> int:
        """Where the label that was given as ``name`` is among the classes."""
        classes = self.classes.tolist()
        if np.ndim(label) or label not in classes:
            raise InputError(f"{name} must be one of {listing(map(repr, classes))}, not {label!r}.")
        return classes.index(label)

    def contests(self, own: int) -> dict[int, int]:
        """For each other class, the problem in which it meets this one."""
        return {i + j - own: p for p, (i, j) in enumerate(self.pairs) if own in (i, j)}

    def winners(self, f: Array, break_ties: bool) -> Indices:
        """The class (m,) with the highest score, or of pairs the first with the most votes."""
        if self.pairwise:
            f = self.ranking(f) if break_ties else self.votes(f)
        order = np.array(self.order or range(f.shape[1]))
        return order[f[:, order].argmax(axis=1)]

    def votes(self, f: Array) -> Array:
        """The contests (m, k) that each class wins, given the pairs' scores ``f`` (m, P)."""
        won = f > 0
        if self.order is not None:
            i, j = np.argsort(self.order)[np.array(self.pairs).T]
            won |= (f == 0) & (j > i)
        return self._by_class(np.add, 0.0, ~won, won)

    def ranking(self, f: Array) -> Array:
        """The votes, plus a term within 1/3 of 0 that grows with the class's summed scores."""
        total = self._by_class(np.add, 0.0, -f, f)
        return self.votes(f) + total / (3 * (np.abs(total) + 1))

    def confidence(self, f: Array) -> Array:
        """Each class's score (m, k) in its worst contest, which may be its only one."""
        return self._by_class(np.minimum, np.inf, 0.0 - f, f) if self.pairwise else f

    def _by_class(self, combine: np.ufunc, start: float, negative: Any, positive: Any) -> Array:
        """For each class, its own side's values combined over the pairs that it is in."""
        result = np.full((self.classes.size, len(positive)), start)
        for (i, j), against, favour in zip(self.pairs, negative.T, positive.T, strict=True):
            combine(result[i], against, out=result[i])
            combine(result[j], favour, out=result[j])
        return result.T


REGRESSION, NOVELTY = Scheme("regression", np.empty(0)), Scheme("novelty", np.empty(0))


@dataclass(frozen=True, eq=False)
class Problems:
    """The problems of a training set, which all read one copy of ``X`` (n, d).

    ``targets`` is each row's class (n,) as a position in ``scheme.classes``, or for several labels
    a mask (n, k), or a regression's values. ``weight`` (n,) is the row's own weight times its
    ``class_weight`` (k,). A ``nu`` takes the place of a classifier's ``C``, or of ``epsilon``.
    """

    X: Matrix
    targets: NDArray[Any]
    weight: Array
    kernel: Kernel
    C: float
    bias: bool
    scheme: Scheme
    index: pd.Index
    columns: pd.Index | None
    may_shift: bool = False
    class_weight: Array | None = None
    nu: float | None = None
    epsilon: float = 0.0

    @property
    def n(self) -> int:
        return self.weight.size

    def rows(self, p: int) -> Indices:
        """The rows that take part in problem ``p``."""
        if not self.scheme.pairwise:
            return np.arange(self.n)
        i, j = self.scheme.pairs[p]
        rows = np.concatenate((self._members[i], self._members[j]))
        rows.sort(kind="stable")  # which merges two runs in one pass
        return rows

    @cached_property
    def _members(self) -> list[Indices]:
        """The rows of each class."""
        order = np.argsort(self.targets, kind="stable")
        ends = np.searchsorted(
            self.targets[order], np.arange(self.scheme.classes.size + 1)
        ).tolist()
        return [order[start:stop] for start, stop in pairwise(ends)]

    @cached_property
    def sizes(self) -> Indices:
        """How many rows each problem has."""
        if not self.scheme.pairwise:
            return np.full(len(self.scheme), self.n)
        counts = [rows.size for rows in self._members]
        return np.array([counts[i] + counts[j] for i, j in self.scheme.pairs])

    def positive(self, p: int, rows: Any = slice(None)) -> Mask:
        """Which of these rows, or of all, are on the positive side of problem ``p``."""
        if self.scheme.strategy == "multilabel":
            return self.targets[rows, p]
        return self.targets[rows] == (self.scheme.pairs[p][1] if self.scheme.pairwise else p)

    def data(self, p: int) -> SVMData:
        """Problem ``p``, on ``rows(p)``."""
        scheme, nu = self.scheme, self.nu
        samples = {
            "X": self.X,
            "kernel": self.kernel,
            "weight": None if (self.weight == 1).all() else self.weight,
            "index": self.index,
            "columns": self.columns,
            "may_shift": self.may_shift,
        }
        if scheme.strategy == "regression":
            return RegressionData.fitting(self.targets, self.C, self.epsilon, nu, **samples)
        if scheme.strategy == "novelty":
            assert nu is not None
            return OneClassData.around(nu, **samples)
        classes = scheme.classes[list(scheme.pairs[p])] if scheme.pairwise else _YES_OR_NO
        whole = Data.labelled(self.positive(p), self.bias, C=self.C, classes=classes, **samples)
        data = whole.subset(self.rows(p))
        return data if nu is None else NuData.from_classes(data, nu)

    def sides(self, p: int) -> tuple[Array, Array]:
        """The weights of the negative samples of problem ``p``, and of the positive."""
        rows = self.rows(p)
        positive = self.positive(p, rows)
        return self.weight[rows[~positive]], self.weight[rows[positive]]

    def least_balanced(self) -> int:
        """The problem whose smaller side has the least share of its weight, which limits nu."""
        totals = np.bincount(self.targets + 1, self.weight)[1:]
        if not self.scheme.pairwise:
            return int(np.minimum(totals, totals.sum() - totals).argmin())
        order = np.argsort(totals, kind="stable")
        return self.scheme.contests(int(order[0]))[int(order[-1])]
