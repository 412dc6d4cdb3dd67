"""A kernel machine as the driver runs it: which solvers are tried, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmqp.boxqp.check import BoxAnswer, Candidate, certify, without_noise
from svmqp.boxqp.convexity import MEMORY, tested
from svmqp.boxqp.decision import SMALL
from svmqp.boxqp.exact.rounding import ExactOptimum, rounded_attempt
from svmqp.boxqp.native import NativeSolver
from svmqp.boxqp.polish import polish
from svmqp.boxqp.problem import BoxQP
from svmqp.boxqp.rays import DualRay, find_ray
from svmqp.boxqp.space import Space
from svmqp.core.arrays import Array, Indices, scattered
from svmqp.core.driver import Attempt, Form, Outcome, Stop, drive
from svmqp.core.options import SOLVERS as CVXPY_SOLVERS
from svmqp.core.options import Options

SOLVERS = (*CVXPY_SOLVERS, "native")
MOST_DENSE = 3000  # the most samples on which dense methods follow a failure of the native solver
_FEW_STEPS = 100  # of polishing, while a more accurate solver is still to come


@dataclass(eq=False)
class BoxForm(Form[BoxAnswer]):
    """``statement(space, solver, options)`` solves the machine's own cvxpy statement.

    "auto" starts with the native solver above ``native_above`` samples. That solver starts from
    ``start``, an alpha (n,), and keeps within ``memory`` bytes. A ``guess``, with the name of its
    source, is tried before any solver.
    """

    problem: BoxQP
    options: Options
    statement: Callable[[Space, str, Options], Candidate]
    start: Array | None = None
    memory: float = MEMORY
    native_above: int = SMALL
    guess: tuple[str, Candidate] | None = None

    advice = (
        "Standardise the features, or lower C: the problem is too ill-conditioned as it stands."
    )

    def __post_init__(self) -> None:
        self.problem = tested(self.problem, self.options.deadline, self.memory)
        self.may_lack_optimum = self.problem.hard
        if self.problem.hard:
            self.advice += " If the classes touch to within rounding, only a finite C will do."
        elif not self.problem.margin_unit:
            self.advice = (
                "The margin is too narrow to measure. Raise nu, or standardise the features."
            )

    def attempts(self, answers: Sequence[BoxAnswer]) -> Iterator[Attempt]:
        solvers = self._solvers(answers)
        for attempt in solvers:
            yield attempt
            if answers and answers[-1].certificate.residual <= self.options.tol:
                yield from self._with_room_for_rounding(answers[-1])
                break
        yield from solvers

    def _with_room_for_rounding(self, start: BoxAnswer) -> Iterator[Attempt]:
        """Where only the cost of rounding is in doubt, stricter margins are surely met."""
        options = replace(self.options, tol=self.options.tol / 1e3)
        allowed = options.polish and options.solver in ("auto", "native")
        if allowed and (stricter := self.problem.tightened(options.tol)) is not None:
            yield next(NativeSolver(stricter, options, start.alpha, self.memory).attempts())

    def _solvers(self, answers: Sequence[BoxAnswer]) -> Iterator[Attempt]:
        solver, n = self.options.solver, self.problem.counted.size
        names: tuple[str, ...] = ("OSQP", "CLARABEL") if solver == "auto" else (solver,)
        if self.guess is not None:
            source, candidate = self.guess
            yield Attempt(source, lambda: candidate)
            yield Attempt(source, partial(self._polish, answers[-1], _FEW_STEPS))
        if solver == "native" or (solver == "auto" and n > self.native_above):
            yield from NativeSolver(self.problem, self.options, self.start, self.memory).attempts()
            if n > MOST_DENSE:
                return
            if answers:
                yield Attempt(
                    "native", partial(self._polish, answers[-1], _FEW_STEPS), telling=True
                )
            names = ("CLARABEL",)  # a first-order method will not succeed where that failed
        if solver == "native":
            return
        all_steps = 20 * self.problem.n + _FEW_STEPS
        for name in names:
            # A hard margin is polished at length only after the search for a ray.
            patient = name == names[-1] and not (self.problem.hard and name == names[0])
            improve = partial(self._polished, all_steps if patient else _FEW_STEPS)
            yield Attempt(name, partial(self._through_cvxpy, name), improve, telling=True)
        if self.options.polish:  # no solver gave a usable start, so the polish does it all
            yield Attempt(
                "active set", lambda: self._polish(self.certify(self.origin()), all_steps)
            )

    def certify(self, point: Candidate) -> BoxAnswer:
        point = without_noise(self.problem, point)
        return self._exact.confirm(certify(self.problem, point, self.options.tol))

    def disprove(self) -> DualRay | None:
        return find_ray(self.problem, self.problem.counted, self.options.deadline)

    def exact_attempt(self, start: BoxAnswer) -> Attempt | None:
        return rounded_attempt(self.problem, start.alpha, self.options)

    def origin(self) -> Candidate:
        return Candidate(np.zeros(self.problem.n))

    @cached_property
    def _exact(self) -> ExactOptimum:
        return ExactOptimum(self.problem, self.options)

    @cached_property
    def _counted(self) -> Indices:
        """Variables of weight 0 take no part in the dense methods, and come back as 0."""
        return np.flatnonzero(self.problem.upper)

    @cached_property
    def _space(self) -> Space:
        return Space(self.problem.subset(self.problem.counted))

    def _through_cvxpy(self, solver: str) -> Candidate:
        return self._on_all_rows(self.statement(self._space, solver, self.options))

    def _polished(self, steps: int, raw: Candidate) -> Iterator[Candidate]:
        yield self._polish(self.certify(raw), steps)

    def _polish(self, start: BoxAnswer, steps: int) -> Candidate:
        surplus = -start.shortfall / self.problem.unit(start.margins, start.rho)
        point = start.alpha[self._counted], surplus[self._counted]
        return self._on_all_rows(polish(self._space, *point, self.options.deadline, steps))

    def _on_all_rows(self, candidate: Candidate) -> Candidate:
        if self._counted.size == self.problem.n:
            return candidate
        alpha = scattered(candidate.alpha, self._counted, self.problem.n)
        return replace(candidate, alpha=alpha, slack=None, mu=None)


class _ExactOnly(BoxForm):
    """Nothing but the exact attempt, from ``start``."""

    def __post_init__(self) -> None:
        self.may_lack_optimum = False

    def attempts(self, answers: Sequence[BoxAnswer]) -> Iterator[Attempt]:
        return iter(())

    def origin(self) -> Candidate:
        return super().origin() if self.start is None else Candidate(self.start)


def in_decimals(form: BoxForm, outcome: Outcome[BoxAnswer]) -> Outcome[BoxAnswer]:
    """The outcome; or the exact one, if that can be had and this one holds only for the floats."""
    if not outcome.answer.binary:
        return outcome
    exact = drive(_ExactOnly(form.problem, form.options, form.statement, outcome.answer.alpha))
    settled = exact.stop in (Stop.CERTIFIED, Stop.NO_OPTIMUM)
    return replace(exact if settled else outcome, log=outcome.log + exact.log)
