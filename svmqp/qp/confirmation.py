"""Exact arithmetic on what floating point leaves in doubt.

Fractions take every digit literally, and the last digit of a computed number is an accident: it
makes dependent rows contradict each other, or cut the feasible set in two. So the exact outcome
stands, unless it hangs on that digit and a verdict holds to rounding. That verdict then says so.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmqp.core.deadline import Deadline
from svmqp.core.options import Options
from svmqp.core.precision import granularity
from svmqp.core.typeset import shown
from svmqp.errors import SolverError, TimeLimitError
from svmqp.exact.numbers import nearest_floats
from svmqp.exact.program import ExactOutcome, Farkas, Optimum, RationalProgram, Ray
from svmqp.exact.solving import AS_DECIMALS, as_fallback
from svmqp.qp import check, exact
from svmqp.qp.attempts import ProgramAnswer
from svmqp.qp.program import Point, Program
from svmqp.qp.proofs import Infeasible, Unbounded

_QUICK_ENTRIES, _QUICK_NONZEROS, _QUICK_SECONDS = 200, 1_000, 2.0
_BLOWN_UP = 1e6  # times a verdict's own terms: the size of an optimum that rests on a last digit
_FRAGILE = 1e-3  # of the optimum


class Confirmation:
    """The exact outcome of a program, found once. If ``quick``, it is worth a second opinion."""

    def __init__(self, program: Program, options: Options) -> None:
        self._program, self._options = program, options
        entries, nonzeros = exact.size(program)
        self.quick = entries <= _QUICK_ENTRIES and nonzeros <= _QUICK_NONZEROS
        self._found: tuple[RationalProgram, ExactOutcome] | None = None

    def result(
        self, start: ProgramAnswer, deadline: Deadline, final: bool
    ) -> ProgramAnswer | Infeasible | Unbounded | None:
        """The exact outcome in floats.

        A lack of optimum that is within the data's rounding is not raised until the ``final``
        attempt, and not then if ``start`` is optimal to that rounding.
        """
        program, point = self._program, start.point
        with as_fallback():
            if self._found is None:
                quick, self.quick = self.quick, False  # a failure is not worth repeating
                self._found, self.quick = exact.outcome(program, point, deadline), quick
            rational, found = self._found
            if isinstance(found, Optimum):
                return self._flagged(exact.rounded(program, rational, found, self._options.tol))
            proof: Infeasible | Unbounded
            if isinstance(found, Farkas):
                proof = Infeasible(nearest_floats(found.y))
                beyond_rounding = check.proves_infeasible(program, proof.y, point.x)
            else:
                proof = Unbounded(nearest_floats(found.x), nearest_floats(found.d))
                beyond_rounding = check.proves_ray(program, proof.ray, point.y)
        if not final:
            return proof if beyond_rounding else None
        primal, dual = check.backward_errors(start.certificate)
        optimal = (
            max(primal, dual) <= check.ROUNDING and start.certificate.residual <= self._options.tol
        )
        return _qualified(start, _lack(found)) if optimal else proof

    def of_answer(self, answer: ProgramAnswer) -> ProgramAnswer:
        """A certified answer; if rounding has a say in it, confirmed, qualified or put in doubt."""
        if not self.quick or not (
            any(check.backward_errors(answer.certificate)) or self._is_tied(answer.point)
        ):
            return answer
        try:
            found = self.result(answer, self._deadline, final=False)
        except (SolverError, TimeLimitError):
            return answer
        assert self._found is not None
        certificate = replace(answer.certificate, assumptions=())
        if isinstance(found, ProgramAnswer):
            optimum = found.certificate.primal_objective
            unit = check.measure(self._program, answer.point, certificate.tol).unit
            if abs(certificate.primal_objective - optimum) <= certificate.tol * unit:
                return replace(answer, certificate=certificate)
            fact = f"the optimum is {shown(optimum)}"
            by_rounding = self._is_computed and self._terms(found) > _BLOWN_UP * self._terms(answer)
        else:
            fact, by_rounding = _lack(self._found[1]), not isinstance(found, Unbounded)
        if by_rounding:
            return _qualified(answer, fact)
        return replace(answer, certificate=replace(certificate, _doubt=f"in fractions {fact}"))

    def of_proof(self, proof: Infeasible | Unbounded) -> Infeasible | Unbounded | None:
        """The proof: confirmed, qualified, or dropped."""
        if self.quick:
            with suppress(SolverError, TimeLimitError), as_fallback():
                found = exact.refutation(self._program, proof, self._deadline)
                if isinstance(found, Farkas if isinstance(proof, Infeasible) else Ray):
                    return replace(proof, to_rounding=False)
                by_rounding = self._is_computed or isinstance(found, Farkas)
                return replace(proof, to_rounding=True) if by_rounding else None
        return proof

    @property
    def _deadline(self) -> Deadline:
        return self._options.deadline.within(_QUICK_SECONDS)

    @property
    def _is_computed(self) -> bool:
        """Whether any coefficient may have a rounding error."""
        A, P = self._program.rounding_errors[0], self._program.P
        return bool(A.data.any() or (P is not None and granularity(P.data).any()))

    def _is_tied(self, point: Point) -> bool:
        """Whether more computed rows and bounds meet than there are columns. They may just miss."""
        program = self._program
        values = np.r_[point.x, program.A @ point.x]
        near = check.ROUNDING * np.r_[np.abs(point.x), program.row_terms(point.x)]
        tight = (np.abs(values - np.array(program.entry_bounds)) <= near).any(axis=0)
        return bool(
            tight.sum() > point.x.size and (self._is_computed or program.rounding_errors[1].any())
        )

    def _flagged(self, answer: ProgramAnswer) -> ProgramAnswer:
        """An exact optimum, with an assumption if it is an accident of computed coefficients."""
        program, point, certificate = self._program, answer.point, answer.certificate
        with np.errstate(all="ignore"):
            reach = np.abs(point.y) @ (program.rounding_errors[0] @ np.abs(point.x))
        if not reach > _FRAGILE * max(abs(certificate.primal_objective), 1.0):
            return answer
        assumption = (
            "The last digits of the coefficients are taken to be exact, though they look like "
            f"rounding errors and could move the optimum by {reach:.1e}. If a row is meant to "
            "follow from the others, leave it out."
        )
        return replace(answer, certificate=replace(certificate, assumptions=(assumption,)))

    def _terms(self, answer: ProgramAnswer) -> float:
        x, y = answer.point.x, answer.point.y
        return float(self._program.column_terms(x, y).max() * (np.abs(x).max() or 1.0))


def _lack(found: ExactOutcome) -> str:
    return f"the problem is {'infeasible' if isinstance(found, Farkas) else 'unbounded'}"


def _qualified(answer: ProgramAnswer, fact: str) -> ProgramAnswer:
    assumption = (
        f"{AS_DECIMALS}, {fact}, but only through their rounding. The verdict holds once they are "
        "changed in their last digits."
    )
    return replace(
        answer, certificate=replace(answer.certificate, assumptions=(assumption,), _doubt="")
    )
