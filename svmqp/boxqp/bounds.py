"""How far a candidate's objective can be from the optimum, once rounding is allowed for.

Small residuals do not bound that: a tiny negative alpha on a far sample moves ``w`` a long way.
So both points are made feasible, and weak duality puts the optimum between their objectives.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.boxqp.decision import DecisionFunction, Expansion, Hyperplane, blocks
from svmqp.boxqp.problem import BoxQP
from svmqp.core.arrays import EPS, Array, Matrix, squared_lengths
from svmqp.kernels import Gaussian, Kernel, Linear, Polynomial, Product, Sum


@dataclass(frozen=True)
class Noise:
    """The error in each margin (n,), and in each entry of ``sum alpha_i y_i phi(x_i)``."""

    scores: Array
    w: Array

    def __add__(self, other: Noise) -> Noise:
        return Noise(self.scores + other.scores, self.w + other.w)


class Bounds:
    """The interval around the optimum that ``alpha``, ``function`` and ``rho`` prove.

    ``scores`` is each sample's, without the bias, and ``norm`` is ``|w|^2``. ``arithmetic`` is the
    noise of floating point, and ``reading`` that of taking the data's floats for their decimals.
    """

    def __init__(
        self,
        problem: BoxQP,
        alpha: Array,
        function: DecisionFunction,
        rho: float,
        scores: Array,
        norm: float,
    ) -> None:
        self._problem, self._function, self._rho, self._norm = problem, function, rho, norm
        self._margins = problem.y * problem.unfold(scores + function.offset)
        self._unit, self._alpha = problem.unit(scores, rho), _feasible(problem, alpha)
        if isinstance(function, Hyperplane):
            beta = problem.beta(self._alpha)
            w = weighted_sum(problem, function, beta)[0]
            self._dual_norm, self._apart = float(w @ w), abs(w - function.w)
            arithmetic, reading = _plane_noise(problem, function, beta)
        else:
            change = problem.beta(self._alpha - alpha)
            moved = Expansion.of(problem.kernel, problem.X, change)
            length = abs(moved.beta) @ np.sqrt(diagonal(problem, moved))
            self._dual_norm = float(norm + 2 * change @ scores + length**2)
            self._apart = none = np.zeros(0)
            # The rounding of the kernel's values is charged to the relative gap.
            arithmetic = Noise(EPS * (abs(scores) + abs(function.offset)), none)
            reach = np.sqrt(max(norm, 0) * diagonal(problem, function).max(initial=0))
            reading = Noise(reach * _gaussian_moves(problem), none)
        computed, read = _margin_noise(problem, rho)
        self.arithmetic = Noise(problem.unfold(arithmetic.scores) + computed, arithmetic.w)
        self.reading = Noise(problem.unfold(reading.scores) + read, reading.w)

    def distance(self, objective: float, noise: Noise, tol: float) -> float:
        """The most by which the optimum can differ from ``objective``."""
        return float(np.max([self._upper(noise, tol) - objective, objective - self._lower(noise)]))

    def _lower(self, noise: Noise) -> float:
        problem = self._problem
        dual = problem.fold(problem.required * self._alpha).sum() - self._dual_norm / 2
        return float(dual - self._alpha @ noise.scores - noise.w @ (self._apart + noise.w / 2))

    def _upper(self, noise: Noise, tol: float) -> float:
        """A margin that may fall just short is paid for as slack, or is met.

        That is by stretching ``f`` or, where one variable eases every margin, by moving that.
        """
        problem, unit = self._problem, self._unit
        counted = problem.upper > 0
        required, cost = problem.required[counted] + self._rho, problem.upper[counted]
        least = (self._margins - noise.scores)[counted]
        met = required - self._margins[counted] <= tol * unit
        short = min((required - least)[met].max(initial=0) / unit, 0.5)
        price = problem.price_of_ease
        remedy = ((1 + 2 * EPS) / (1 - short), 0.0) if price is None else (1.0, short + 2 * EPS)
        objectives = []
        for t, ease in (1.0, 0.0), remedy:
            slack = required - ease * unit - t * least
            paid = ~(slack <= 0)
            linear = problem.priced(t * self._function.b, self._rho) + (price or 0) * ease * unit
            objectives.append(t * t * self._norm / 2 + linear + cost[paid] @ slack[paid])
        return float(np.min(objectives))


def weighted_sum(problem: BoxQP, plane: Hyperplane, beta: Array) -> tuple[Array, Array]:
    """``sum beta_i phi(x_i)``, and the sum of its terms' sizes."""
    support, total, terms = np.flatnonzero(beta), np.zeros(plane.w.size), np.zeros(plane.w.size)
    for block in blocks(support.size, _width(problem, plane)):
        rows = support[block]
        features = plane.embed(problem.X[rows])
        total += features.T @ beta[rows]
        terms += abs(features).T @ abs(beta[rows])
    return total, terms


def diagonal(problem: BoxQP, expansion: Expansion) -> Array:
    """``|k(x, x)|`` for each support vector."""
    vectors, kernel, size = expansion.vectors, expansion.kernel, expansion.support.size
    if vectors is None or problem.repaired is not None:
        K = problem.X if problem.repaired is None else problem.repaired
        return abs(K.diagonal()[expansion.support])
    if isinstance(kernel, Gaussian) or size == 0:
        return np.ones(size)
    runs = (vectors[start : start + 128] for start in range(0, size, 128))
    return abs(np.concatenate([kernel(run, run).diagonal() for run in runs]))


def feature_error(kernel: Kernel) -> float:
    """The relative error of an explicit feature, against that of the samples' decimals."""
    degrees = (part.degree if isinstance(part, Polynomial) else 1 for part in _parts(kernel))
    return EPS * sum(degrees)


def _feasible(problem: BoxQP, alpha: Array) -> Array:
    """Within the box, and meeting each equality."""
    alpha = np.clip(alpha, 0.0, problem.upper)
    for rows, total in problem.equalities.members():
        alpha[rows] = _balanced(alpha[rows], problem.y[rows], problem.upper[rows], total)
    return alpha


def _balanced(alpha: Array, y: Array, upper: Array, total: float) -> Array:
    """With the heavier sign scaled down, so that ``y.alpha = total``."""
    excess = float(alpha @ y - total)
    if abs(excess) <= EPS * alpha.sum():
        return alpha
    heavy = y * excess > 0
    if (mass := alpha[heavy].sum()) >= abs(excess):
        return np.where(heavy, alpha * (1 - abs(excess) / mass), alpha)
    # Only a total other than 0 can be out of reach that way; then the alphas with room rise.
    room = np.where(heavy, 0.0, np.minimum(upper - alpha, abs(excess)))
    return alpha + room * (abs(excess) / max(room.sum(), abs(excess)))


def _margin_noise(problem: BoxQP, rho: float) -> tuple[Any, Any]:
    """The error of arithmetic, and that of reading, in what each margin must reach."""
    if problem.target is None:
        return EPS * abs(rho), 0.0
    read = _from_decimals(problem.target) + _from_decimals(np.array(problem.baseline))
    read *= problem.target != problem.baseline
    sizes = problem.unfold(abs(problem.target - problem.baseline)) + abs(problem.required)
    return EPS * (sizes + abs(rho)), problem.unfold(read)


def _plane_noise(problem: BoxQP, plane: Hyperplane, beta: Array) -> tuple[Noise, Noise]:
    """That of arithmetic and that of reading. Errors in ``w`` are added as independent ones."""
    scores, squares = np.zeros((2, problem.samples)), np.zeros((2, plane.w.size))
    for rows in blocks(problem.samples, _width(problem, plane)):
        X = problem.X[rows]
        errors = [EPS * abs(plane.embed(X))]
        if isinstance(plane.kernel, Linear):
            errors.append(_from_decimals(X))
        else:
            errors[0] += feature_error(plane.kernel) * abs(plane.kernel.features(X))
        used = np.flatnonzero(beta[rows])
        for k, error in enumerate(errors):
            scores[k, rows] = error @ abs(plane.w)
            squares[k] += (error[used] ** 2).T @ beta[rows][used] ** 2
    scores[0] += EPS * abs(plane.offset)
    return Noise(scores[0], np.sqrt(squares[0])), Noise(scores[1], np.sqrt(squares[1]))


def _gaussian_moves(problem: BoxQP) -> Array:
    """How far reading moves each sample in the feature space of the kernel's Gaussians.

    Other kernels' values are the data, or have rounding errors that outweigh this.
    """
    moves = np.zeros(problem.samples)
    if gamma := sum(part.gamma for part in _parts(problem.kernel) if isinstance(part, Gaussian)):
        # Small blocks stay in cache from one pass to the next.
        for rows in blocks(problem.samples, 32 * (problem.X.size // problem.samples + 1)):
            moves[rows] = squared_lengths(_from_decimals(problem.X[rows]))
    return np.sqrt(2 * gamma * moves)


def _from_decimals(X: Matrix) -> Matrix:
    """A bound on each float's distance from its shortest decimal; a whole number is its own."""
    if not isinstance(X, np.ndarray):
        return sparse.csr_array((_from_decimals(X.data), X.indices, X.indptr), X.shape)
    size = np.abs(X)
    return EPS / 2 * size * ((size != np.rint(size)) | (size > 2**53))


def _parts(kernel: Kernel) -> Iterator[Kernel]:
    if isinstance(kernel, Sum | Product):
        yield from _parts(kernel.left)
        yield from _parts(kernel.right)
    else:
        yield kernel


def _width(problem: BoxQP, plane: Hyperplane) -> int:
    """The entries that a sample's features take."""
    return problem.X.size // problem.samples + 1 if plane.keeps_samples else plane.w.size
