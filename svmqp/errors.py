"""The errors and the warning that svmqp raises. An error that denies an optimum carries a proof."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any


class SvmqpError(Exception):
    """The base of every error that svmqp raises."""


class InputError(SvmqpError, ValueError):
    """The input cannot be used as it stands; the message names the cause."""


class TimeLimitError(SvmqpError, TimeoutError):
    """``time_limit`` ran out in work that has no partial result to give."""


class SolverError(SvmqpError):
    """A solver gave no point. The driver records the reason, and goes on."""


class BrokenSolverError(SolverError):
    """A solver is missing or has crashed, which is worth a warning even if another answers."""


# Evidence has defaults below so that the errors survive pickling, and so cross to worker processes.


class KernelNotPSDError(SvmqpError):
    """The Gram matrix has a negative eigenvalue, ``min_eigenvalue``, so the dual is not convex."""

    def __init__(self, message: str, min_eigenvalue: float = float("nan")) -> None:
        super().__init__(message)
        self.min_eigenvalue = min_eigenvalue


class _NoOptimumError(SvmqpError):
    """There is no optimum, as ``proof`` shows.

    ``exact`` maps a time limit to an exact proof, and ``problem`` is what ``write_proof`` states.
    """

    _problem: Any = None  # an older pickle has none

    def __init__(
        self,
        message: str,
        proof: Any = None,
        point: Any = None,
        *,
        exact: Callable[[float | None], Any] | None = None,
        problem: Any = None,
    ) -> None:
        super().__init__(message)
        self.proof, self.point, self._exact, self._problem = proof, point, exact, problem

    def exact(self, time_limit: float | None = None) -> Any:
        """A proof of the same form as ``proof``, in fractions, verified in rational arithmetic.

        Raises ``TimeoutError`` if that takes over ``time_limit`` seconds.
        """
        if self._exact is not None:
            return self._exact(time_limit)
        if self.proof is not None and all(isinstance(entry, Fraction) for entry in self.proof):
            return self.proof.copy()
        raise InputError("This error has no model from which to compute an exact proof.")


class InfeasibleError(_NoOptimumError):
    """No point meets the constraints.

    ``proof`` holds a multiplier ``y`` for each row: positive where it takes the row's lower bound,
    negative where it takes the upper. The rows then add up to ``(A'y).x >= y.bound``, which no
    ``x`` within the variables' own bounds can meet (Farkas's lemma).

    For an LP or QP, ``conflict`` lists rows and bounds that cannot all hold, none of which can be
    left out; and if the dual is infeasible too, ``ray`` is the improving ray that shows it.
    """

    def __init__(
        self, message: str, proof: Any = None, *more: Any, conflict: Any = None, ray: Any = None,
        **evidence: Any,
    ) -> None:  # fmt: skip
        super().__init__(message, proof, *more, **evidence)
        self.conflict, self.ray = conflict, ray


class UnboundedError(_NoOptimumError):
    """The objective improves without end.

    ``proof`` is a ray ``d`` and ``point`` a feasible ``x``: ``x + t d`` is feasible for every
    ``t >= 0``, and its objective improves in proportion to ``t``.
    """


class NotSeparableError(InfeasibleError):
    """No hard margin exists.

    ``proof`` holds a weight ``a >= 0`` for each sample, with ``sum a_i y_i phi(x_i) = 0``. With a
    bias, each class's weights sum to 1, and ``point`` is ``sum a_i phi(x_i)`` over either class: a
    point of both convex hulls. Without one, all the weights sum to 1, and ``point`` is the origin,
    which lies in the hull of the ``y_i phi(x_i)``. ``point`` is None if ``phi`` is not explicit.
    """


class UncertifiedWarning(UserWarning):
    """The answer is the best point found, but its certificate does not hold."""


def warn(message: str, category: type[Warning] = UncertifiedWarning) -> None:
    """Warn at the caller's own line, however deep inside the package the cause lies."""
    package, level, frame = str(Path(__file__).parent), 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
