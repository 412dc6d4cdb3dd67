"""A user's LP or QP as the driver runs it: the solvers, proofs of no optimum, and fractions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from svmqp.core.driver import Attempt, Proof
from svmqp.exact.solving import allowance
from svmqp.qp import exact, proofs, roundoff
from svmqp.qp.attempts import ProgramAnswer, SolvableForm


class ProgramForm(SolvableForm):
    """A Program that may have no optimum, or be beyond double precision."""

    may_lack_optimum = True

    def attempts(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        yield from roundoff.attempts(self.program, self.options)
        yield from super().attempts(answers)

    def disprove(self) -> Proof | None:
        return proofs.disprove(self.program, self.options.deadline)

    def exact_attempt(self, start: ProgramAnswer) -> Attempt | None:
        program, options = self.program, self.options
        if (deadline := allowance(options, *exact.size(program))) is None:
            return None
        return Attempt("exact", partial(exact.rounded, program, start.point, options.tol, deadline))
