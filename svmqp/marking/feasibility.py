"""A point that meets linear limits, or the limits that conflict; either passes the exact check."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import fmpq

from svmqp.core.deadline import Deadline
from svmqp.exact import check, solving
from svmqp.exact.face import Guess
from svmqp.exact.numbers import ZERO, Sparse, Vector, combination, dot
from svmqp.exact.program import Bounds, Farkas, Optimum, RationalProgram, Ray
from svmqp.marking.system import CONSTANT, Inequality, terms_at

_THIN = fmpq(1, 10**9)  # of a row's terms


class Clash(NamedTuple):
    """The positions of limits that cannot all hold."""

    limits: list[int]


class _StepBound(NamedTuple):
    """A bound on an unknown's step, and the limit that sets it."""

    step: fmpq
    source: int


def meet(limits: list[Inequality], start: Vector) -> Vector | Clash:
    """Solve for the step from ``start``. A limit on one unknown is a bound, and may fix that."""
    floors: dict[int, _StepBound] = {}
    ceilings: dict[int, _StepBound] = {}
    rows: dict[int, tuple[Sparse, fmpq | None, fmpq | None]] = {}
    for k, limit in enumerate(limits):
        value, form = dot(limit.form, start), {j: a for j, a in limit.form.items() if j != CONSTANT}
        low, high = (None if end is None else end - value for end in (limit.low, limit.high))
        if len(form) != 1:
            rows[k] = form, low, high
            continue
        ((j, a),) = form.items()
        low, high = (low, high) if a > 0 else (high, low)
        if low is not None and (j not in floors or low / a > floors[j].step):
            floors[j] = _StepBound(low / a, k)
        if high is not None and (j not in ceilings or high / a < ceilings[j].step):
            ceilings[j] = _StepBound(high / a, k)

    step, fixed = [ZERO] * len(start), {CONSTANT}
    for j in sorted(floors.keys() | ceilings.keys()):
        step[j] = max(ZERO, floors[j].step) if j in floors else ZERO
        step[j] = min(step[j], ceilings[j].step) if j in ceilings else step[j]
        if j in floors and j in ceilings and floors[j].step >= ceilings[j].step:
            if floors[j].step > ceilings[j].step:
                return Clash([floors[j].source, ceilings[j].source])
            fixed.add(j)
    free = sorted({j for form, _, _ in rows.values() for j in form} - fixed)
    for j in free:
        step[j] = ZERO

    place = {j: at for at, j in enumerate(free)}
    lower: Bounds = [floors[j].step if j in floors else None for j in free]
    upper: Bounds = [ceilings[j].step if j in ceilings else None for j in free]
    A = []
    for form, low, high in rows.values():
        A.append({place[j]: a for j, a in form.items() if j in place})
        moved = dot(form, step)
        lower.append(None if low is None else low - moved)
        upper.append(None if high is None else high - moved)
    program = RationalProgram([ZERO] * len(free), A, [{} for _ in free], lower, upper)
    found = _solved(program, [_THIN * terms_at(limits[k].form, start) for k in rows])
    if isinstance(found, Farkas):
        total = combination([form for form, _, _ in rows.values()], found.y, len(start))
        used = [k for k, y in zip(rows, found.y, strict=True) if y]
        used += [(ceilings if a > 0 else floors)[j].source for j, a in enumerate(total) if a]
        return Clash(sorted(set(used)))
    for j, value in zip(free, found.x, strict=True):
        step[j] = value
    return [at + by for at, by in zip(start, step, strict=True)]


def _solved(program: RationalProgram, thin: Vector) -> Optimum | Farkas:
    """Rows that are ``thin`` about 0 are first tried as equations, which saves a pivot for each."""
    lower, upper = list(program.lower), list(program.upper)
    for k, width in enumerate(thin, program.n):
        low, high = lower[k], upper[k]
        if low is not None and high is not None and -width <= low <= 0 <= high <= width:
            lower[k] = upper[k] = ZERO
    narrowed = replace(program, lower=lower, upper=upper)
    found = solving.solve(narrowed, _guess(narrowed), Deadline())
    if not check.holds(program, found):
        found = solving.solve(program, _guess(program), Deadline())
    assert not isinstance(found, Ray)  # there is no objective
    return found


def _guess(program: RationalProgram) -> Guess:
    """Hold the rows with two bounds, the narrowest most firmly, and solve for the columns."""
    n, firmness = program.n, np.full(len(program.lower), -1.0)
    sides = enumerate(zip(program.lower, program.upper, strict=True))
    widths = [(high - low, k) for k, (low, high) in sides if low is not None and high is not None]
    for rank, (_, k) in enumerate(sorted(widths, reverse=True), 1):
        firmness[k] = -1 / (1 + rank) if k < n else rank if program.A[k - n] else -1.0
    return Guess(np.zeros(firmness.size), firmness)
