"""What a caller asks of a solve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from svmqp.core.arrays import as_number
from svmqp.core.deadline import Deadline
from svmqp.errors import InputError

SOLVERS = ("auto", "OSQP", "CLARABEL", "HIGHS")


@dataclass(frozen=True)
class Options:
    """The checked arguments of a ``solve()``. The clock starts when they are made."""

    solver: str
    tol: float
    deadline: Deadline
    polish: bool

    @classmethod
    def of(
        cls,
        solver: str = "auto",
        tol: float = 1e-9,
        time_limit: float | None = None,
        polish: bool = True,
        choices: tuple[str, ...] = SOLVERS,
    ) -> Options:
        name = {choice.lower(): choice for choice in choices}.get(str(solver).lower())
        if name is None:
            known = ", ".join(map(repr, choices))
            raise InputError(f"Unknown solver {solver!r}: choose one of {known}.")
        return cls(name, as_tolerance(tol), Deadline(time_limit), bool(polish))


def as_tolerance(tol: Any) -> float:
    """A relative tolerance, strictly between 0 and 1."""
    if as_number(tol, "tol", positive=True) >= 1:
        raise InputError(f"tol is a relative error, so it must be below 1, not {tol}.")
    return float(tol)
