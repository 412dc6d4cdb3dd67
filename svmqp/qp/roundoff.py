"""QPs with roundoff in their bounds: right-hand sides such as ``0.1 + 0.2 - 0.3``, meant to be 0.

The checker holds ``x1 - x2 = 5.6e-17`` to its own terms like any other row, and no QP solver sees
that far down. So the QP is solved with 0 for the roundoff, and an LP in the roundoff's own unit
then finds the least move that meets the bounds as given. The result is checked against those.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array
from svmqp.core.driver import Attempt, drive
from svmqp.core.options import Options
from svmqp.core.typeset import listing
from svmqp.qp.attempts import ProgramAnswer, SolvableForm
from svmqp.qp.check import certify
from svmqp.qp.program import Point, Program
from svmqp.qp.proofs import Infeasible, feasibility
from svmqp.qp.scaling import without_roundoff

_OUT_OF_REACH = 1e6  # times the largest miss: room that no move will use up


def attempts(program: Program, options: Options) -> Iterator[Attempt]:
    """The attempts on the QP without its roundoff, if it has any, until one solves that QP."""
    if program.P is None or not options.polish:
        return
    clean, solved = SolvableForm(without_roundoff(program), options), list[ProgramAnswer]()

    def polish(attempt: Attempt, point: Point) -> Iterator[Point | ProgramAnswer]:
        assert attempt.polish is not None
        for answer in map(clean.certify, attempt.polish(point)):
            if answer.certificate.ok:
                solved.append(answer)
                yield answer.point
                yield from _moved(program, clean.program, answer.point, options)
                return

    for attempt in clean.attempts(()) if _roundoff(program, clean.program) else ():
        yield attempt._replace(polish=partial(polish, attempt))
        if solved:
            return


def _moved(
    program: Program, clean: Program, point: Point, options: Options
) -> Iterator[Point | ProgramAnswer]:
    """The clean optimum moved to meet the bounds as given; or as it is, with why it cannot be."""
    lp, unit = _least_move(program, point.x, options.tol / 10)
    if isinstance(proof := feasibility(lp, options.deadline), Infeasible):
        everywhere = _roundoff(program, clean)
        diagnosis = _advice(everywhere, _roundoff(program, clean, proof.y != 0) or everywhere)
        certificate = certify(program, point, options.tol)
        yield ProgramAnswer(point, certificate=certificate, diagnosis=diagnosis)
    else:
        move = drive(SolvableForm(lp, replace(options, solver="HIGHS"))).answer
        up, down = np.split(move.point.x, 2)
        yield Point(point.x + unit * (up - down), point.y, point.z)


def _roundoff(program: Program, clean: Program, among: Any = True) -> dict[str, float]:
    """By name, the roundoff of each row, of those in ``among``, and each column that has any."""
    found = {}
    for side in ("row_lower", "row_upper", "lower", "upper"):
        given, is_row = getattr(program, side), side.startswith("row")
        name = program.row_name if is_row else program.column_name
        for i in np.flatnonzero((given != getattr(clean, side)) & (among if is_row else True)):
            found[name(int(i))] = given[i]
    return found


def _advice(roundoff: dict[str, float], culprits: dict[str, float]) -> str:
    above = 10 ** (np.floor(np.log10(max(map(abs, roundoff.values())))) + 1)
    return (
        "The point is not certified. It is optimal with 0 in place of some tiny bounds, but as "
        "given they make the problem infeasible. They look like rounding errors: "
        f"{listing(f'{name} ({value:.1e})' for name, value in culprits.items())}. To remove them "
        f"from each right-hand side or bound b, use b = np.where(abs(b) < {above:g}, 0, b)."
    )


def _least_move(program: Program, x: Array, tol: float) -> tuple[Program, float]:
    """The LP of the least ``|d|_1`` at which ``x + unit d`` meets each row to ``tol`` of its terms.

    Its columns are the positive and then the negative parts of ``d``.
    """
    A = program.A
    activity, band = A @ x, tol * (abs(A) @ np.abs(x))
    low = np.r_[program.row_lower - activity - band, program.lower - x]
    high = np.r_[program.row_upper - activity + band, program.upper - x]
    unit = float(np.ldexp(1.0, np.frexp(np.r_[low, -high, 0.0].max())[1]))
    low = np.where(low < -_OUT_OF_REACH * unit, -np.inf, low / unit)
    high = np.where(high > _OUT_OF_REACH * unit, np.inf, high / unit)
    m = A.shape[0]
    lp = Program(
        np.ones(2 * x.size),
        sparse.hstack([A, -A], format="csr"),
        low[:m],
        high[:m],
        np.maximum(np.r_[low[m:], -high[m:]], 0.0),
        np.maximum(np.r_[high[m:], -low[m:]], 0.0),
    )
    return lp, unit
