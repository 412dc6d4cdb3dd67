"""Random SVMs and LPs whose optimum is unique, and is made of simple fractions.

Each try draws the data and an active set, and solves that set's linear system in fractions. It is
kept if the system is regular and every other KKT condition holds strictly, which makes both the
optimum and its multipliers unique. No solver and no rounding has a say.

A seed must give the same problem in every release. So nothing that is drawn or tested here may
change, nor the order of the draws: a new sort of problem needs a new kind.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, permutations, product
from typing import Any, NamedTuple, TypeVar

import pandas as pd
from flint import fmpq, fmpq_mat

from svmqp.errors import SvmqpError
from svmqp.kernels import Polynomial
from svmqp.lp.model import LinearProgram
from svmqp.svm.models import HardMarginPrimal, KernelDual, SoftMarginPrimal, SVMModel

MOST_NUMERATOR = 99
MOST_DENOMINATOR = 20  # that all of an answer's numbers share
MOST_TRIES = 100_000

T = TypeVar("T")
Point = tuple[int, ...]


class Dice:
    """Draws made from ``random()`` alone, whose stream Python promises never to change."""

    def __init__(self, key: str) -> None:
        self._source = random.Random()
        self._source.seed(key, version=2)

    def choice(self, options: Sequence[T]) -> T:
        return options[int(self._source.random() * len(options))]

    def choices(self, options: Sequence[T], count: int) -> list[T]:
        return [self.choice(options) for _ in range(count)]

    def sample(self, options: Iterable[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(self.choice(range(len(left)))) for _ in range(count)]


@dataclass(frozen=True)
class Drawn:
    """A model, and what an SVM's hint tells.

    That is how many support vectors are ``free`` and how many at the ``bound``, and the numbers of
    the ``candidates``: the support vectors and one other sample.
    """

    model: LinearProgram | SVMModel
    free: int = 0
    bound: int = 0
    candidates: tuple[int, ...] = ()


class SVMShape(NamedTuple):
    """The counts of support vectors and of other samples, all drawn from the ``grid``."""

    grid: Sequence[Point]
    free: int
    bound: int
    others: int
    coef0: int | None = None  # of the kernel (x.z + coef0)^2; None for x.z

    def kernel(self, x: Point, z: Point) -> int:
        return _dot(x, z) if self.coef0 is None else (_dot(x, z) + self.coef0) ** 2


class LPShape(NamedTuple):
    """``basic`` of the variables are positive at the optimum, and as many of the rows are tight."""

    rows: int
    columns: int
    basic: int


def draw(kind: str, seed: int) -> Drawn:
    """The shape is drawn once, so that those that are easily found do not crowd out the rest."""
    dice, (attempt, shapes) = Dice(f"{kind} {seed}"), KINDS[kind]
    shape = dice.choice(shapes)
    for _ in range(MOST_TRIES):
        if drawn := attempt(dice, shape):
            return drawn
    raise SvmqpError(f"No {kind} exercise was found for the seed {seed}. Take another seed.")


def _svm(dice: Dice, shape: SVMShape) -> Drawn | None:
    """The support vectors come first, and fix ``f``. The other samples lie beyond its margin."""
    free, bound = shape.free, shape.bound
    X = dice.sample(shape.grid, free + bound)
    y = dice.choices((-1, 1), len(X))
    C = fmpq(dice.choice((1, 2, 2, 4, 6, 8)), 2)

    # The unknowns are alpha_i y_i for each free support vector, and b.
    beta = [C * label for label in y[free:]]
    K = [[shape.kernel(x, z) for z in X] for x in X[:free]]
    rhs = [label - _dot(row[free:], beta) for label, row in zip(y, K, strict=False)]
    found = _solved([*([*row[:free], 1] for row in K), [1] * free + [0]], [*rhs, -sum(beta)])
    if found is None:
        return None
    beta, b = found[:-1] + beta, found[-1]
    alpha = [value * label for value, label in zip(beta, y, strict=True)]
    if not all(a > 0 and (a < C or not bound) for a in alpha[:free]):
        return None

    def f(x: Point) -> fmpq:
        return _dot(beta, [shape.kernel(x, z) for z in X]) + b

    xi = [1 - label * f(x) for x, label in zip(X[free:], y[free:], strict=True)]
    w = [_dot(beta, column) for column in zip(*X, strict=True)] if shape.coef0 is None else []
    objective = (sum(alpha) + C * sum(xi)) / 2  # the mean of the primal's and the dual's
    if not (all(s > 0 for s in xi) and all(w) and _simple([*alpha, *w, b, *xi, objective])):
        return None
    beyond = [x for x in shape.grid if 1 < abs(f(x)) <= 4 and x not in X]
    if len(beyond) < shape.others:
        return None
    others = dice.sample(beyond, shape.others)
    samples = [*zip(X, y, strict=True), *((x, 1 if f(x) > 0 else -1) for x in others)]
    X, y = map(list, zip(*dice.sample(samples, len(samples)), strict=True))
    if len(y) > 4 and min(y.count(1), y.count(-1)) < 2:
        return None
    candidates = tuple(i for i, x in enumerate(X, 1) if x not in others[1:])
    # Labelled from 1, so that marking names a sample as the question does.
    table = pd.DataFrame(X, range(1, len(X) + 1), ["x1", "x2"])
    if shape.coef0 is not None:
        model = KernelDual(table, y, Polynomial(2, coef0=shape.coef0), math.inf)
        return None if _separable(X, y) else Drawn(model, free, 0, candidates)
    if bound:
        return Drawn(SoftMarginPrimal(table, y, int(2 * C) / 2), free, bound, candidates)
    return Drawn(HardMarginPrimal(table, y), free)


def _separable(X: list[Point], y: list[int]) -> bool:
    """In the plane, the widest margin's normal is along or across a pair of points."""
    along = [[p - q for p, q in zip(x, z, strict=True)] for x, z in permutations(X, 2)]
    across = [[-w[1], w[0]] for w in along]
    pairs = [(x, z) for x, z in permutations(range(len(X)), 2) if y[x] > y[z]]
    return any(all(_dot(w, X[i]) > _dot(w, X[j]) for i, j in pairs) for w in along + across)


def _lp(dice: Dice, shape: LPShape, maximize: bool) -> Drawn | None:
    m, n, basic = shape
    A = [dice.choices((0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5), n) for _ in range(m)]
    b, c = dice.choices(range(2, 21), m), dice.choices(range(1, 10), n)
    rows, columns = dice.sample(range(m), basic), dice.sample(range(n), basic)
    sense, transposed = 1 if maximize else -1, [list(column) for column in zip(*A, strict=True)]
    x = _vertex(A, b, rows, columns, sense)
    y = x and _vertex(transposed, c, columns, rows, -sense)
    if not (x and y and _simple([*x, *y, _dot(c, x)])):
        return None
    if not (_all_matter(A, b) and _all_matter(transposed, c)):
        return None
    return Drawn((LinearProgram.standard_max if maximize else LinearProgram.standard_min)(c, A, b))


def _vertex(
    A: list[list[int]], b: list[int], rows: list[int], columns: list[int], sense: int
) -> list[fmpq] | None:
    """Where ``rows`` are tight, if just ``columns`` are positive there and the rest have slack."""
    found = _solved([[A[i][j] for j in columns] for i in rows], [b[i] for i in rows])
    if found is None or min(found) <= 0:
        return None
    x = [found[columns.index(j)] if j in columns else fmpq(0) for j in range(len(A[0]))]
    slack = (sense * (b[i] - _dot(A[i], x)) for i in range(len(A)) if i not in rows)
    return x if all(s > 0 for s in slack) else None


def _all_matter(A: list[list[int]], b: list[int]) -> bool:
    """Whether each row has two terms, and none follows from one other."""
    gaps = (
        [p * b[k] - q * b[i] for p, q in zip(A[i], A[k], strict=True)]
        for i, k in combinations(range(len(A)), 2)
    )
    return all(len(row) - row.count(0) > 1 for row in A) and all(min(g) < 0 < max(g) for g in gaps)


def _solved(matrix: list[list[int]], rhs: list[Any]) -> list[fmpq] | None:
    try:
        return list(fmpq_mat(matrix).solve(fmpq_mat(len(rhs), 1, rhs)).entries())
    except ZeroDivisionError:
        return None


def _simple(answer: list[fmpq]) -> bool:
    shared = math.lcm(*(int(value.q) for value in answer))
    return shared <= MOST_DENOMINATOR and all(abs(value.p) <= MOST_NUMERATOR for value in answer)


def _dot(a: Iterable[Any], b: Iterable[Any]) -> Any:
    return sum(p * q for p, q in zip(a, b, strict=True))


def _grid(reach: int) -> list[Point]:
    return list(product(range(-reach, reach + 1), repeat=2))


_HARD = [SVMShape(_grid(4), free, 0, n - free) for free in (2, 3) for n in (4, 5, 6)]
_SOFT = [
    SVMShape(_grid(3), *counts)
    for counts in [(2, 1, 1), (2, 1, 2), (2, 1, 3), (2, 2, 1), (2, 2, 2), (3, 1, 1), (3, 1, 2)]
]
_KERNEL = [
    SVMShape(_grid(reach), free, 0, 5 - free, coef0)
    for reach, free in [(3, 2), (3, 3), (2, 4)]
    for coef0 in (0, 1)
]
_LP = [LPShape(*counts) for counts in [(2, 2, 2), (3, 2, 2), (3, 2, 2), (2, 3, 2), (3, 3, 2)]]

KINDS: dict[str, tuple[Callable[[Dice, Any], Drawn | None], Sequence[Any]]] = {
    "hard-margin": (_svm, _HARD),
    "soft-margin": (_svm, _SOFT),
    "kernel": (_svm, _KERNEL),
    "lp-max": (partial(_lp, maximize=True), _LP),
    "lp-min": (partial(_lp, maximize=False), _LP),
}
