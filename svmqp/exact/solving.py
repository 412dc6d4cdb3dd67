"""The exact solver's one entry, and when "auto" falls back on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from svmqp.core import worker
from svmqp.core.arrays import EPS
from svmqp.core.deadline import Deadline
from svmqp.core.options import Options
from svmqp.core.progress import stopwatch
from svmqp.errors import InputError, SolverError, SvmqpError
from svmqp.exact import check
from svmqp.exact.face import Guess
from svmqp.exact.pivoting import pivot
from svmqp.exact.program import ExactOutcome, RationalProgram

SMALL_ENTRIES = 2_000  # rows and columns together
SMALL_NONZEROS = 25_000
MOST_SECONDS = 10.0
_QUICK = 120  # coupled equations that FLINT solves within a second

AS_DECIMALS = "With its numbers read as exact decimals"
BY_ROUNDING = "The proof in .proof holds for data that differ only in their last few digits."


def solve(program: RationalProgram, guess: Guess, deadline: Deadline) -> ExactOutcome:
    """The optimum or a proof of none, which has passed the exact check."""
    large = min(program.n, len(program.A) + sum(map(bool, program.P))) > _QUICK
    nameless = replace(program, name=str)  # so that it pickles
    with stopwatch("Exact arithmetic"):
        outcome = worker.call(pivot, nameless, guess, deadline, deadline=deadline, large=large)
    if not check.holds(program, outcome):
        raise SvmqpError("The exact solver's answer failed the exact check, which is a bug.")
    return outcome


def allowance(options: Options, entries: int, coefficients: int) -> Deadline | None:
    """The time that a fallback may take, or None if the options or the size rule one out.

    Rounding the answer costs up to ``EPS / 2``, so a smaller tolerance cannot be promised.
    """
    wanted = options.solver == "auto" and options.polish and options.tol >= EPS
    small = entries <= SMALL_ENTRIES and coefficients <= SMALL_NONZEROS
    return options.deadline.within(MOST_SECONDS) if wanted and small else None


@contextmanager
def as_fallback() -> Iterator[None]:
    """In a fallback, a problem with no exact form or no answer in floats is a failed attempt."""
    try:
        yield
    except (InputError, OverflowError) as error:
        raise SolverError(str(error).rstrip(".")) from None
