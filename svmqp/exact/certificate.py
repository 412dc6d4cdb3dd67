"""Certificates that come from rational arithmetic, and so have no tolerance."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from flint import fmpq

from svmqp.core.certificate import CONDITIONS, Certificate, Offenders
from svmqp.exact.numbers import ONE, ZERO, Vector, fraction

# Residuals, and how to name the entry at a given index.
Residuals = tuple[Vector, Callable[[int], str]]


class ExactCertificate(Certificate):
    """A Certificate whose numbers are Fractions and whose ``tol`` is 0.

    ``ok`` says that the gap and every KKT residual is exactly 0. The residuals are absolute.
    """

    @classmethod
    def of(cls, primal: fmpq, dual: fmpq, **conditions: Residuals) -> Self:
        """The certificate with these objectives, and these residuals for each of ``CONDITIONS``."""
        fields: dict[str, Any] = {
            "primal_objective": fraction(primal),
            "dual_objective": fraction(dual),
            "relative_gap": fraction(abs(primal - dual) / (max(abs(primal), abs(dual)) or ONE)),
        }
        worst = []
        for condition in CONDITIONS:
            residuals, name = conditions[condition]
            sizes = list(map(abs, residuals))
            largest = max(sizes, default=ZERO)
            fields[condition] = fraction(largest)
            worst.append(name(sizes.index(largest)) if largest else None)
        return cls(**fields, worst=Offenders(*worst), tol=0)

    @property
    def _standard(self) -> str:
        return "in exact arithmetic"


class RoundedCertificate(Certificate):
    """The certificate of an exact optimum, on a solution that holds its nearest floats.

    The zero residuals are those of the fractions, which ``exact()`` gives. The floats themselves
    are right to the last digit, but on such a problem they need not pass a check of their own.
    """

    @classmethod
    def of(cls, exact: ExactCertificate, tol: float) -> Certificate:
        fields = ("primal_objective", "dual_objective", "relative_gap", *CONDITIONS)
        numbers: dict[str, Any] = {name: float(getattr(exact, name)) for name in fields}
        return cls(**numbers, worst=exact.worst, tol=tol)

    @property
    def _standard(self) -> str:
        return "in exact arithmetic, then rounded to the nearest floats"
