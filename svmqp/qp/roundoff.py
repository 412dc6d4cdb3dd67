"""Programs that are feasible only to rounding, or whose bounds are rounding errors themselves.

If ``b`` was computed as ``A @ x``, dependent rows contradict each other in the last digit. A basis
puts all of that on one row, so the least move is found that shares it among them.

A bound such as ``0.1 + 0.2 - 0.3`` is meant to be 0, and no solver sees that far down. So the
program is solved with 0 in its place, and the least move then meets the bounds as given.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from svmqp.core.arrays import Array
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Attempt
from svmqp.core.options import Options
from svmqp.core.typeset import listing
from svmqp.qp import check
from svmqp.qp.attempts import ProgramAnswer, SolvableForm
from svmqp.qp.correction import Correction
from svmqp.qp.program import Point, Program
from svmqp.qp.proofs import AuxiliaryLP
from svmqp.qp.scaling import without_roundoff


def least_move(program: Program, point: Point, deadline: Deadline) -> Point | None:
    """The point, with the same prices, moved to where it is feasible to rounding, if it can be."""
    x, y = point.extended

    def moved(step: Correction, found: Point) -> Point | None:
        new = step.corrected(found.x)
        candidate = replace(point, x=new.high + 0.0, refined=(new, y), anchor=point.anchor or x)
        return candidate if check.is_feasible(program, new, check.ROUNDING, lenient=True) else None

    for share in (0.0, 1 / 16, 1.0) if check.leeway(program, point.x).any() else (0.0,):
        step = Correction.of(program, x, share)
        if result := AuxiliaryLP(step.lp, deadline, partial(moved, step)).search():
            break
    return result


def attempts(program: Program, options: Options) -> Iterator[Attempt]:
    """The attempts on the program without its roundoff, if it has any, until one solves that."""
    clean, solved = SolvableForm(without_roundoff(program), options), list[ProgramAnswer]()
    if not _roundoff(program, clean.program).any():
        return

    def polish(attempt: Attempt, point: Point) -> Iterator[Point | ProgramAnswer]:
        assert attempt.polish is not None
        for answer in map(clean.certify, attempt.polish(point)):
            if answer.certificate.ok:
                solved.append(answer)
                yield answer.point
                moved = least_move(program, answer.point, options.deadline)
                yield from filter(None, [moved, _assumed(program, clean.program, answer)])
                return

    for attempt in clean.attempts(()):
        yield attempt._replace(polish=partial(polish, attempt))
        if solved:
            return


def _assumed(program: Program, clean: Program, answer: ProgramAnswer) -> ProgramAnswer | None:
    """The clean program's answer, if what was removed is no more than the rounding of a sum."""
    removed, largest = _roundoff(program, clean), np.abs(answer.point.x).max()
    norms = np.r_[np.ones(program.c.size), abs(program.A).sum(axis=1)]
    if (np.abs(removed) > check.ROUNDING * norms * max(largest, _largest_bound(program))).any():
        return None
    if any(float(f"{bound:.6g}") == bound for bound in removed[removed != 0]):  # somebody typed it
        return None
    names = listing(f"{program.entry_name(k)} ({removed[k]:.1e})" for k in np.flatnonzero(removed))
    assumption = (
        f"Bounds that look like rounding errors, and could not be met, were read as 0: {names}."
    )
    certificate = answer.certificate
    assumptions = (assumption, *certificate.assumptions)
    return replace(answer, certificate=replace(certificate, assumptions=assumptions))


def _roundoff(program: Program, clean: Program) -> Array:
    """For each column and then each row, the bound that was read as 0, or else 0."""
    lower, upper = np.where(
        np.not_equal(program.entry_bounds, clean.entry_bounds), program.entry_bounds, 0.0
    )
    return np.where(lower != 0, lower, upper)


def _largest_bound(program: Program) -> float:
    """Up to 1: the size of the numbers whose sum a bound may be, where the optimum is all 0."""
    sizes = np.abs(program.entry_bounds)
    return float(min(sizes[np.isfinite(sizes)].max(initial=0.0), 1.0))
