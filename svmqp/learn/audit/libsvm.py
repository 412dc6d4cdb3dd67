"""The problems that scikit-learn's SVC solves: one for each pair of classes."""

from __future__ import annotations

import math
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.boxqp.check import Candidate, certify
from svmqp.boxqp.convexity import tested
from svmqp.boxqp.decision import SMALL
from svmqp.core.arrays import Array, Indices, Matrix, dense
from svmqp.core.options import Options
from svmqp.core.progress import progress
from svmqp.kernels import Gaussian, KernelLike, Linear, Polynomial, Precomputed, Sigmoid
from svmqp.learn.audit.finding import Finding, Training, not_training_data
from svmqp.svm import solving

_SLIP = 1e-6  # relative; float32 input is rounded by less, and other data differ by more


def examine(fitted: Any, training: Training, new: Matrix, options: Options) -> list[Finding]:
    """A finding for each pair, in scikit-learn's order; the later class is the positive one."""
    kernel, alphas = _kernel(fitted, training.X), _alphas(fitted, training)
    weight, labels = training.weight * fitted.class_weight_[training.which], training.classes
    _require_within_bounds(alphas.max(axis=0), weight, fitted.C, training)
    pairs = list(combinations(range(labels.size), 2))
    # With more than two classes, scikit-learn makes the earlier of a pair the positive one.
    biases = fitted.intercept_ if labels.size == 2 else -fitted.intercept_
    # In a large audit the native solver goes first, however small a pair of classes is.
    native_above, findings = 0 if training.which.size > SMALL else SMALL, []
    for (i, j), b in zip(progress("Auditing", pairs, unit=" pairs"), biases, strict=True):
        rows = np.flatnonzero((training.which == i) | (training.which == j))
        X, points = training.X[rows], new
        if isinstance(kernel, Precomputed):
            X, points = X[:, rows], new[:, rows]
        data = training.data(X, rows, j, kernel, fitted.C, True, weight[rows])
        data = tested(data, options.deadline)
        alpha = np.where(data.y > 0, alphas[i, rows], alphas[j - 1, rows])
        theirs = certify(data, Candidate(alpha, offset=float(b)), options.tol)
        best = solving.solve(data, options, start=alpha, native_above=native_above).answer
        # Of the optimal biases, the one nearest to the model's own is the fair comparison.
        errors = (data.y * (theirs.margins - best.margins))[data.upper > 0]
        shift = float(np.clip(errors.mean(), -best.leeway, best.leeway))
        excess, below = theirs.margins - 1, alpha < data.upper * (1 - 1e-12)
        findings.append(
            Finding(
                f"{labels[i]} vs {labels[j]}",
                theirs.certificate,
                best.certificate,
                best.function.scores(points) + shift,
                float(np.abs(errors - shift).max()),
                float(np.maximum(excess * (alpha > 0), -excess * below).max()),
            )
        )
    return findings


def predict(fitted: Any, scores: Array) -> Indices:
    """The class with most votes, from ``scores`` (pairs, m), with ties broken as the model does."""
    k = fitted.classes_.size
    votes, confidence = np.zeros((2, k, scores.shape[1]))
    for (i, j), f in zip(combinations(range(k), 2), scores, strict=True):
        votes[[i, j]] += f < 0, f >= 0
        confidence[[i, j]] += -f, f
    if fitted.break_ties:
        votes += confidence / (3 * (np.abs(confidence) + 1))
    return votes.argmax(axis=0)


def notes(fitted: Any, training: Training, findings: list[Finding]) -> list[str]:
    """What might explain a result that is worse than the model's ``tol`` allows."""
    violation = max(finding.violation for finding in findings)
    if fitted.fit_status_:
        return [f"The fit stopped at max_iter={fitted.max_iter}, before it had converged."]
    misnumbered = (_support(fitted, training) != fitted.support_).any()
    if misnumbered and not fitted.support_vectors_.shape[0]:
        return [
            "With this kind of kernel, scikit-learn's predict() reads the wrong kernel values for "
            "samples that follow one of weight 0. Drop such samples and refit."
        ]
    if violation > 10 * fitted.tol + 1e-5:
        return [
            f"A margin is off by {violation:.2g}, though the fit stopped at tol={fitted.tol:g}. "
            "Either X, y and sample_weight are not quite those of the fit, or LIBSVM's "
            "single-precision kernel values are too coarse for this C and these features' scale."
        ]
    return []


def _kernel(fitted: Any, X: Matrix) -> KernelLike:
    match fitted.kernel:
        case "linear":
            return Linear()
        case "precomputed":
            return Precomputed()
        case "poly":
            return Polynomial(fitted.degree, _gamma(fitted, X), fitted.coef0)
        case "rbf":
            return Gaussian(_gamma(fitted, X))
        case "sigmoid":
            return Sigmoid(_gamma(fitted, X), fitted.coef0)
    return fitted.kernel


def _gamma(fitted: Any, X: Matrix) -> float:
    """The value that the fit used. That of "scale" depends on every entry of ``X``."""
    gamma = float(fitted._gamma)
    if fitted.gamma == "scale":
        variance = (X * X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
        ours = 1 / (X.shape[1] * variance) if variance else 1.0
        if not math.isclose(gamma, ours, rel_tol=_SLIP):
            raise not_training_data(f"gamma='scale' was {gamma:.7g}, and this X gives {ours:.7g}")
    return gamma


def _support(fitted: Any, training: Training) -> Indices:
    """The support vectors' rows. LIBSVM drops the samples of weight 0 before it numbers them."""
    counted = np.flatnonzero(training.weight)
    if fitted.support_.max() >= counted.size:
        raise not_training_data("more weights are 0 than in the fit")
    return counted[fitted.support_]


def _alphas(fitted: Any, training: Training) -> Array:
    """Each sample's alpha (classes - 1, n) against each other class, in order."""
    n, trained = training.X.shape[0], fitted.shape_fit_[0]
    if n != trained:
        raise not_training_data(f"X has {n:,} rows, and the fit had {trained:,}")
    support, vectors = _support(fitted, training), fitted.support_vectors_
    differs = training.which[support] != np.repeat(range(training.classes.size), fitted.n_support_)
    if vectors.shape[0]:  # a precomputed or callable kernel keeps none
        apart = abs(sparse.csr_array(training.X[support]) - sparse.csr_array(vectors))
        differs |= apart.sum(axis=1) > _SLIP * abs(training.X[support]).sum(axis=1)
    if differs.any():
        row = training.index[support[differs].min()]
        raise not_training_data(f"sample {row} is not the support vector that the model has there")
    alphas = np.zeros((training.classes.size - 1, n))
    alphas[:, support] = np.abs(dense(fitted.dual_coef_))
    return alphas


def _require_within_bounds(alpha: Array, weight: Array, C: float, training: Training) -> None:
    upper = np.where(weight > 0, C, 0.0) * weight
    for i in np.flatnonzero(alpha > upper * (1 + _SLIP)):
        raise not_training_data(
            f"sample {training.index[i]} has alpha = {alpha[i]:.6g}, above its bound "
            f"C * weight = {upper[i]:.6g}"
        )
