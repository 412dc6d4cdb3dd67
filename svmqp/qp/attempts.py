"""Which solvers are tried on a Program, and in what order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from svmqp.core import worker
from svmqp.core.driver import Answer, Attempt, Form
from svmqp.core.options import Options
from svmqp.qp import backends, check, interior, proximal, simplex
from svmqp.qp.polish import polished
from svmqp.qp.program import ActiveSet, Point, Program
from svmqp.qp.scaling import Scaling, is_moderate
from svmqp.qp.vertex.parametric import finished

ADVICE = "Rescale the rows and columns so that the coefficients are of like size, or raise tol."
_SHORT_SEARCH = 80  # Newton steps, after which another point is likely to be a better start


@dataclass(frozen=True, eq=False)
class ProgramAnswer(Answer):
    """A point of a Program, with its certificate."""

    point: Point


class SolvableForm(Form[ProgramAnswer]):
    """A Program that is known to have an optimum. ``basis`` warms the first attempt."""

    advice = ADVICE

    def __init__(self, program: Program, options: Options, basis: ActiveSet | None = None) -> None:
        self.program, self.options, self.basis = program, options, basis

    def attempts(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        for attempt in self._solvers(answers):
            yield attempt
            if answers and not self.options.polish:  # the caller asked for a solver's own point
                return

    def certify(self, point: Point) -> ProgramAnswer:
        return ProgramAnswer(
            point, certificate=check.certify(self.program, point, self.options.tol)
        )

    def origin(self) -> Point:
        program = self.program
        x = np.clip(0.0, program.lower, program.upper)
        return Point(x, np.zeros(program.A.shape[0]), np.zeros(x.size))

    def _solvers(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        solver = self.options.solver
        if self.program.P is None and solver in ("auto", "HIGHS"):
            yield from self._simplex_attempts(answers)
            if solver == "auto":
                yield from map(partial(self._attempt, "CLARABEL"), (False, True))
        elif solver == "auto":
            yield from self._quadratic_attempts()
        else:
            yield from map(partial(self._attempt, solver), (False, True))

    def _attempt(self, solver: str, scaled: bool, steps: int = proximal.STEPS) -> Attempt:
        return Attempt(
            solver, partial(self._run, solver, scaled), partial(self.polish, steps=steps)
        )

    def _quadratic_attempts(self) -> Iterator[Attempt]:
        """An interior point shows the active set best, so Clarabel is first unless it is dear."""
        program = self.program
        if self.options.polish and interior.suits(program):
            yield self._dense_attempt()
        if program.has_few_dense_rows:
            yield self._short_osqp(steps=200)
        elif program.has_large_kkt_matrix and program.is_curved_in_a_box:
            yield self._short_osqp(steps=150, or_fail=True)._replace(tentative=True)
        yield self._attempt("CLARABEL", False, _SHORT_SEARCH)
        yield self._attempt("CLARABEL", True)
        if not program.has_few_dense_rows:
            yield self._attempt("OSQP", False, steps=0)
        yield self._attempt("CLARABEL", False)
        yield from map(partial(self._attempt, "HIGHS"), (False, True))

    def _dense_attempt(self) -> Attempt:
        method = interior.DenseMethod(self.program, self.options.deadline)

        def polish(point: Point) -> Iterator[Point]:
            yield from method.polished(point)
            yield from self.polish(point, _SHORT_SEARCH)

        return Attempt("interior point", method.solve, polish, tentative=True)

    def _short_osqp(self, **settings: Any) -> Attempt:
        """If its run was too short to show the active set, a second guess does no better."""
        run = partial(backends.solve, self.program, "OSQP", self.options, **settings)
        return Attempt("OSQP", run, lambda point: islice(self.polish(point, 0), 1))

    def _simplex_attempts(self, answers: Sequence[ProgramAnswer]) -> Iterator[Attempt]:
        """HiGHS as it comes; then strict pivots, its own and ours; then afresh on the scaled LP."""

        def attempt(scaled: bool, basis: ActiveSet | None, **settings: Any) -> Attempt:
            return Attempt("HIGHS", partial(self._pivot, scaled, basis, settings), self.polish)

        first = attempt(False, self.basis, **simplex.quickest(self.program))
        yield first._replace(polish=self._polish_unscaled) if is_moderate(self.program) else first
        if answers and (point := answers[-1].point).basis is not None:
            yield attempt(False, point.basis, **simplex.STRICT)
            yield attempt(True, self._scaling.inverse.undo(point).basis, **simplex.STRICT)
            yield Attempt("HIGHS", partial(self._finish, answers[-1].point.basis), self.polish)
        for presolve in ("on", "off"):
            yield attempt(True, None, presolve=presolve, **simplex.STRICT)

    def _pivot(self, scaled: bool, basis: ActiveSet | None, settings: dict[str, Any]) -> Point:
        program = self._scaled if scaled else self.program
        point = simplex.solve(program, self.options.deadline, basis, **settings)
        return self._scaling.undo(point) if scaled else point

    def _finish(self, basis: ActiveSet | None) -> Point:
        program, deadline = self.program, self.options.deadline
        large = program.has_large_bases
        return worker.call(finished, program, basis, deadline, deadline=deadline, large=large)

    def _run(self, solver: str, scaled: bool = False) -> Point:
        point = backends.solve(self._scaled if scaled else self.program, solver, self.options)
        return self._scaling.undo(point) if scaled else point

    def polish(self, point: Point, steps: int = proximal.STEPS) -> Iterator[Point]:
        """Points with exact zeros near ``point``; a search for them may take ``steps``."""
        found = self._polished(self._scaled, self._scaling.inverse.undo(point), steps)
        return map(self._scaling.undo, found)

    def _polish_unscaled(self, point: Point) -> Iterator[Point]:
        """A basis's system is regular, and refinement solves it in any moderate units."""
        return self._polished(self.program, point, 0) if point.basis else self.polish(point)

    def _polished(self, program: Program, start: Point, steps: int) -> Iterator[Point]:
        deadline = self.options.deadline
        large = program.has_large_bases if start.basis else program.has_slow_factors
        return worker.stream(
            polished, program, start, deadline, steps, deadline=deadline, large=large
        )

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling.of(self.program)

    @cached_property
    def _scaled(self) -> Program:
        scaled = self._scaling.apply(self.program)
        with np.errstate(all="ignore"):
            scaled.share_decimals(self.program)
        return scaled
