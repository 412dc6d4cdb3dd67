"""Whether a kernel is positive semidefinite on the samples. KKT proves nothing otherwise."""

from __future__ import annotations

import numpy as np

from svmqp.boxqp.problem import BoxQP
from svmqp.core.arrays import EPS, Array
from svmqp.core.definite import is_definite, least_eigenpair
from svmqp.core.precision import ExtendedMatrix, dot
from svmqp.errors import InputError, KernelNotPSDError
from svmqp.kernels import Precomputed

TESTED_WHOLE = 2000  # samples whose whole Gram matrix is tested for a negative eigenvalue
_TESTED_PART = 500  # and the size of each part that is tested otherwise


class ValidGram(Precomputed):
    """A Gram matrix that is known to be positive semidefinite, and so needs no test."""

    always_psd = True


def assumptions(problem: BoxQP) -> tuple[str, ...]:
    """What a certificate of this problem takes on trust."""
    if problem.kernel.always_psd or problem.n <= TESTED_WHOLE:
        return ()
    return (
        "The kernel is assumed to be positive semidefinite on these samples: above "
        f"{TESTED_WHOLE:,} of them, only part of the Gram matrix may have been tested.",
    )


def require_convex(problem: BoxQP, alpha: Array | None = None) -> None:
    """Raise KernelNotPSDError if a kernel that no theorem vouches for is shown to be indefinite.

    Of a large Gram matrix only a part is tested: evenly spaced samples or, given ``alpha``,
    support vectors, the free ones first.
    """
    if problem.kernel.always_psd:
        return
    rows = np.flatnonzero(problem.upper)
    if problem.n > TESTED_WHOLE and alpha is None:
        rows = rows[:: rows.size // _TESTED_PART + 1]
    elif problem.n > TESTED_WHOLE and alpha is not None:
        order = np.lexsort((-alpha, alpha == problem.upper, alpha == 0))
        rows = np.sort(order[: min(_TESTED_PART, max(np.count_nonzero(alpha), 1))])
    X = problem.subset(rows).X
    require_psd(np.asarray(X) if isinstance(problem.kernel, Precomputed) else problem.kernel(X, X))


def require_psd(K: Array) -> Array:
    """``K`` made exactly symmetric; raises if it is not symmetric or has a negative eigenvalue."""
    size = np.abs(K).max()
    if np.abs(K - K.T).max() > 1e-12 * size:
        i, j = np.unravel_index(np.abs(K - K.T).argmax(), K.shape)
        raise InputError(
            f"The Gram matrix is not symmetric: K[{i}, {j}] is {K[i, j]:.17g}, but K[{j}, {i}] is "
            f"{K[j, i]:.17g}. If that is rounding, pass (K + K.T) / 2."
        )
    K = (K + K.T) / 2
    if is_definite(K, max(1e-13, 2 * len(K) * EPS) * size):
        return K
    least, v = least_eigenpair(K)
    # The proof: v'Kv < 0, by more than errors in the entries' last digits could explain.
    if dot(v, ExtendedMatrix(K) @ v).rounded() < -1e-13 * size * np.abs(v).sum() ** 2:
        raise KernelNotPSDError(
            f"The kernel is not positive semidefinite on these samples: its Gram matrix has the "
            f"eigenvalue {least:.6g}, so the dual is not convex and no answer could be certified. "
            f"Use a valid kernel such as Gaussian, or add {-1.01 * least:.3g} to the diagonal and "
            "pass the matrix as Precomputed.",
            float(least),
        )
    return K
