"""Testing a symmetric matrix for negative eigenvalues."""

from __future__ import annotations

from typing import Any

import numpy as np
import qdldl
from scipy import linalg, sparse

from svmqp.core import worker
from svmqp.core.arrays import Array, Matrix, dense
from svmqp.core.blas import one_blas_thread
from svmqp.core.deadline import Deadline

_QUICK = 2_500  # rows of a dense matrix that is factored within a second


def is_definite(M: Matrix, shift: float) -> bool:
    """Whether ``M + shift I`` has a Cholesky factor.

    A shift just above rounding lets a singular matrix pass. One below minus the method's own
    rounding error makes success a proof.
    """
    n, diagonal = M.shape[0], M.diagonal()
    if sparse.issparse(M) and (2 * diagonal + shift > abs(M).sum(axis=1)).all():
        return True  # by Gershgorin's theorem
    return worker.call(_has_factor, M, shift, deadline=Deadline(), large=n > _QUICK)


def _has_factor(M: Any, shift: float) -> bool:
    n = M.shape[0]
    if sparse.issparse(M) and n > _QUICK and M.nnz < n * n / 10:
        try:
            shifted = sparse.csc_matrix(M + shift * sparse.eye_array(n))
            return bool((qdldl.Solver(shifted).factors()[1] > 0).all())
        except RuntimeError:  # a zero pivot
            return False
    shifted = np.array(dense(M), order="F")
    shifted[np.diag_indices(n)] += shift
    with one_blas_thread():
        factor, failed = linalg.lapack.dpotrf(shifted, lower=True, overwrite_a=True, clean=False)
    return not failed and bool(np.isfinite(factor.diagonal()).all())


def unit_diagonal(M: Any) -> Any:
    """``M``, whose diagonal is positive, scaled on both sides to make that 1."""
    scale = M.diagonal() ** -0.5
    unit = M * scale * scale[:, None]
    return unit.tocsr() if sparse.issparse(unit) else unit


def least_eigenpair(M: Array) -> tuple[float, Array]:
    """The least eigenvalue, and its eigenvector."""
    return worker.call(_least_eigenpair, M, deadline=Deadline(), large=len(M) > _QUICK)


def _least_eigenpair(M: Array) -> tuple[float, Array]:
    (least,), vectors = linalg.eigh(M, subset_by_index=(0, 0))
    return float(least), vectors[:, 0]
