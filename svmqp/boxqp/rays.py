"""The proof that no hard margin exists: a ray along which the dual rises without end.

It is weights ``a >= 0`` with ``sum a_i y_i phi(x_i) = 0`` and ``required.a > 0``, and with a bias
also ``sum a_i y_i = 0``. For a classifier, the two classes' convex hulls then share a point.

Weights that cancel to rounding prove nothing, since the hulls may miss each other by less. So where
the features are explicit, it is also shown that some weights cancel exactly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse

from svmqp.boxqp.bounds import feature_error
from svmqp.boxqp.exact import solving
from svmqp.boxqp.exact.problem import RationalBoxQP
from svmqp.boxqp.problem import BoxQP
from svmqp.boxqp.space import Space
from svmqp.core import worker
from svmqp.core.arrays import EPS, Array, Indices, dense, scattered
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Proof
from svmqp.core.precision import ExtendedMatrix, dot, granularity
from svmqp.errors import InputError, TimeLimitError
from svmqp.exact.numbers import nearest_floats
from svmqp.kernels import Gaussian, Kernel, Linear, Polynomial, Product, Sum

_TOLERANCE = 1e-13
_MOST_ENTRIES = 5 * 10**7  # of the features in which a proof is checked
_MOST_COLUMNS = 1000  # of samples that are held dense to standardise them
_QUICK_WORK, _MOST_WORK = 5e8, 3e10  # operations of the search, in place and at all
_EXACT_SECONDS = 30.0
_MORE_SAMPLES = 200  # among which an exact ray is sought, if the float one's own have none


@dataclass(frozen=True, eq=False)
class DualRay(Proof):
    """Verified ``weights`` (n,), at any scale."""

    weights: Array


def find_ray(problem: BoxQP, rows: Indices, deadline: Deadline) -> DualRay | None:
    """A verified ray on these rows: two identical samples, or what least squares finds."""
    weights = _twins(problem.subset(rows))
    if weights is not None and problem.required[rows] @ weights > 0:
        return DualRay(scattered(weights, rows, problem.n))
    while not separates_all(problem.kernel):
        if (weights := _least_squares(problem.subset(rows), deadline)) is None:
            break
        if ray := verified(problem, scattered(weights, rows, problem.n), deadline):
            return ray
        kept = significant(weights) if weights.all() else np.flatnonzero(weights)
        if not 0 < kept.size < rows.size:
            break
        rows = rows[kept]  # on their own, these are standardised and solved far more accurately
    return None


def verified(problem: BoxQP, weights: Array, deadline: Deadline) -> DualRay | None:
    """The ray, if ``weights`` (n,) is one to rounding; or an exact one that it leads to."""
    rises = (weights >= 0).all() and problem.required @ weights > 0
    if not (rises and _cancels(problem, weights / weights.sum())):
        return None
    rows = np.flatnonzero(weights)
    if problem.kernel.dimension(problem.X.shape[1]) is None:
        return DualRay(weights)
    if _is_stable(problem.subset(rows), weights[rows] / weights.sum()):
        return DualRay(weights)
    if exact := _exact_ray(problem, weights, deadline.within(_EXACT_SECONDS)):
        return exact
    # A computed sample, such as a midpoint, misses the hull that it lies in by an accident.
    X = problem.subset(rows).X
    computed = granularity(X.ravel() if isinstance(X, np.ndarray) else X.data).any()
    if (
        isinstance(problem.kernel, Linear)
        and computed
        and _cancels(problem, weights / weights.sum(), 2 * EPS)
    ):
        return DualRay(weights, to_rounding=True)
    return None


def _is_stable(used: BoxQP, a: Array) -> bool:
    """Whether positive weights near ``a`` cancel exactly, however the features were rounded.

    They do if the equations are square, and their inverse shrinks the errors to less than ``a``.
    """
    kernel, features = used.kernel, used.kernel.features(used.X)
    if not isinstance(features, np.ndarray):
        features = dense(features[:, np.unique(features.indices)])
    moved = features - features[0] if used.bias else features
    varies = moved.any(axis=0)
    if not isinstance(kernel, Linear):  # a product may be constant only by its rounding
        varies |= features.any(axis=0) & (kernel.features(np.zeros(used.X[:1].shape))[0] == 0)
    A = np.vstack([moved.T[varies] * used.y, *[used.y] * used.bias, np.ones(a.size)])
    if len(A) != a.size:
        return False
    error = 2 * a.size * EPS * np.abs(A)
    error[: varies.sum()] += feature_error(kernel) * np.abs(features.T[varies])
    residual = A @ a - (np.arange(a.size) == a.size - 1)
    try:
        inverse = np.linalg.inv(A)
    except np.linalg.LinAlgError:
        return False
    # The map d -> d - inverse (A (a + d) - e) then takes the box |d| <= a / 2 into itself.
    reach = np.abs(inverse) @ (np.abs(residual) + 2 * error @ a)
    reach += np.abs(np.eye(a.size) - inverse @ A) @ a / 2
    return bool((reach < a / 2).all() and used.required @ a > np.abs(used.required) @ a / 2)


def _exact_ray(problem: BoxQP, weights: Array, deadline: Deadline) -> DualRay | None:
    """A ray of the samples' decimals, on the rows of these weights or else on a few more."""
    own, counted = np.flatnonzero(weights), np.flatnonzero(problem.upper)
    more = np.union1d(own, counted[:: counted.size // _MORE_SAMPLES + 1])
    for rows in (own, more) if more.size > own.size else (own,):
        try:
            found = solving.solve(RationalBoxQP(problem.subset(rows)), weights[rows], deadline)
        except (InputError, TimeLimitError):  # too large for fractions
            return None
        if isinstance(found, np.ndarray):
            return DualRay(scattered(nearest_floats(found / found.sum()), rows, problem.n))
    return None


def significant(weights: Array) -> Indices:
    """Where the weights are more than rounding."""
    return np.flatnonzero(weights > 1e-9 * weights.max())


def _least_squares(problem: BoxQP, deadline: Deadline) -> Array | None:
    """The non-negative weights, with ``required.a = 1``, that come nearest to cancelling."""
    y, standard = problem.y, _standardised(problem)
    space = Space(standard, centred=standard is problem)  # a mean would swamp the small powers
    if not space.explicit and problem.n**3 > _MOST_WORK:
        return None
    Phi = space.Phi
    if sparse.issparse(Phi):
        Phi = Phi[:, np.unique(Phi.nonzero()[1])]
    if (work := y.size * Phi.shape[1] * min(Phi.shape)) > _MOST_WORK:
        return None
    signed, rise = (
        np.vstack([dense(Phi).T * y, y * problem.bias]),
        problem.required / problem.unit(y),
    )
    try:
        return worker.call(_cancelling, signed, rise, deadline=deadline, large=work > _QUICK_WORK)
    except RuntimeError:  # it did not converge
        return None


def _cancelling(signed: Array, rise: Array) -> Array:
    """Non-negative least squares on ``signed a = 0`` and ``rise.a = 1``.

    A far sample has a tiny weight, so refinement measures each weight and each row in its own size.
    """
    size = np.abs(signed).max(axis=1)
    A = np.vstack([signed[size > 0] / size[size > 0, None], rise])
    b = 1.0 * (np.arange(len(A)) == len(A) - 1)
    weights = optimize.nnls(A, b)[0]
    terms = A[:, weights > 0] * weights[weights > 0]
    size = np.abs(terms).sum(axis=1)
    terms, b = terms[size > 0] / size[size > 0, None], b[size > 0] / size[size > 0]
    weights[weights > 0] *= np.maximum(1 + np.linalg.lstsq(terms, b - terms.sum(axis=1))[0], 0.0)
    return weights


def _standardised(problem: BoxQP) -> BoxQP:
    """For a polynomial kernel, samples of unit size that have the same separators.

    Its features span every polynomial of its degree, as do those of any shifted and scaled
    samples. Far from the origin they are dependent to within rounding, and would seem to overlap.
    """
    kernel, X = problem.kernel, problem.X
    if not (isinstance(kernel, Polynomial) and kernel.coef0 > 0 and X.shape[1] <= _MOST_COLUMNS):
        return problem
    X = dense(X)
    # Moving by a sample and scaling by a power of two keeps any exact coincidence exact.
    X = X - np.sort(X, axis=0)[problem.n // 2]
    X = np.ldexp(X, -np.frexp(np.abs(X).max(axis=0))[1])
    return replace(problem, X=X, kernel=Polynomial(kernel.degree))


def _cancels(problem: BoxQP, a: Array, tolerance: float = _TOLERANCE) -> bool:
    """Whether ``sum a_i y_i phi(x_i)`` is zero, but for rounding, by the user's own data."""
    rows = np.flatnonzero(a)
    used, beta = problem.subset(rows), (a * problem.y)[rows]
    if problem.bias and abs(dot(beta, np.ones(beta.size)).rounded()) > tolerance:
        return False
    if (D := problem.kernel.dimension(problem.X.shape[1])) is not None:
        # A Gram matrix would hide the smaller features, and any one of them may separate.
        if rows.size * D > _MOST_ENTRIES and not Space(problem).explicit:
            return False
        used = _standardised(used)
        features = used.kernel.features(used.X)
        if not isinstance(features, np.ndarray):
            features = dense(features[:, np.unique(features.indices)])
        moved = features - features[0] if problem.bias else features
        # Far from the origin, the data's own last digit is the limit.
        allowed = a[rows] @ (tolerance * np.abs(moved) + 2 * EPS * np.abs(features))
        return bool((np.abs((ExtendedMatrix(moved.T) @ beta).rounded()) <= allowed).all())
    if separates_all(problem.kernel):
        return False
    # For a valid kernel, w is zero exactly when its product with each of its own samples is.
    K = Space(used).K
    return bool(
        (np.abs((ExtendedMatrix(K) @ beta).rounded()) <= tolerance * (np.abs(K) @ a[rows])).all()
    )


def _twins(problem: BoxQP) -> Array | None:
    """Equal weights on two identical samples with opposite signs, if there are any."""
    X = problem.X
    seen: dict[bytes, int] = {}
    for i in range(problem.n):
        if isinstance(X, np.ndarray):
            key = (X[i] + 0.0).tobytes()
        else:
            span = slice(X.indptr[i], X.indptr[i + 1])
            key = X.indices[span].tobytes() + X.data[span].tobytes()
        twin = seen.setdefault(key, i)
        if problem.y[twin] != problem.y[i]:
            return np.isin(np.arange(problem.n), (twin, i)).astype(np.float64)
    return None


def separates_all(kernel: Kernel) -> bool:
    """Whether distinct samples are always separable, however singular their Gram matrix looks."""
    if isinstance(kernel, Sum | Product) and kernel.always_psd:
        sides = (kernel.left, kernel.right)
        strict = [separates_all(side) for side in sides]
        if isinstance(kernel, Sum):
            return any(strict)
        # Schur's theorem needs the other factor's diagonal to be positive.
        return any(strict) and all(
            s or side(np.zeros((1, 1)), np.zeros((1, 1)))[0, 0] > 0
            for s, side in zip(strict, sides, strict=True)
        )
    return isinstance(kernel, Gaussian)
