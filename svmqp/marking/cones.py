"""The optima of a cone program, which are no polyhedron, and so are searched by solving again.

A range for a variable becomes a bound, and one for a price lets its row give way at that price.
The result counts only if the certificate of the original program holds for it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from flint import fmpq
from scipy import sparse

from svmqp.conic.cones import Nonnegative
from svmqp.conic.form import ConeAnswer, ConeForm
from svmqp.conic.program import ConePoint, ConeProgram
from svmqp.conic.proofs import ConeInfeasible
from svmqp.core.driver import Outcome, drive
from svmqp.core.options import Options
from svmqp.exact.numbers import Vector, nearest_floats, rational
from svmqp.frontend.cones.form import ModelForm, stated_residuals, tightened
from svmqp.frontend.cones.lowering import Lowering
from svmqp.frontend.solution import Solution
from svmqp.marking.optima import Assertion, Optima
from svmqp.marking.programs import problem_system
from svmqp.marking.result import Mistake
from svmqp.marking.system import PRIMAL, as_float


class ConeOptima(Optima):
    """After the constant, the system's unknowns are the model's columns and then its prices."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(problem_system(solution))
        self.tolerance = fmpq(1, 10**6)  # narrower bounds would leave a solver no interior
        self._lowering, self._options = Lowering(solution._model), Options.of()
        m, n = solution._program.A.shape
        self._x, self._y = slice(1, 1 + n), slice(1 + n, 1 + n + m)

    def find(self, assertions: list[Assertion]) -> Vector | None:
        point = list(self.system.optimum)
        missed = [a for a in assertions if not a.holds(point)]
        if not missed:
            return point
        if any(a.numeral is None or not a.quantity.is_unknown for a in missed):
            return None  # an infinity; or the objective, which is the same at all optima
        if (outcome := self._solved(assertions)).proof is not None:
            return None
        program, found = self._lowering.program, outcome.answer.point
        tail = None if found.tail is None else found.tail[: program.h.size]
        own = ConePoint(found.x[: program.c.size], found.z[: program.h.size], tail)
        with np.errstate(all="ignore"):
            if not ModelForm(self._lowering, self._options).certify(own).certificate.ok:
                return None
        optimum = self._lowering.point(own)
        point[self._x], point[self._y] = map(rational, optimum.x), map(rational, optimum.y)
        return point if all(a.holds(point) for a in assertions) else None

    def conflict(self, assertions: list[Assertion], written: Vector) -> Mistake | None:
        """Whether the variables, which were ``written`` so, are infeasible or only not optimal."""
        values = [a for a in assertions if a.numeral and _unknown(a) < self._x.stop]
        values = [a for a in values if a.quantity.is_unknown]
        if self.find(values) is not None:
            return None
        outcome = self._solved(values)
        if not isinstance(outcome.proof, ConeInfeasible):
            if outcome.proof is not None or not outcome.answer.certificate.ok:
                return None
            return Mistake("optimality", None, None, "your values are feasible, but not optimal.")
        if len(values) == self._lowering.model.own_shape[1]:
            with np.errstate(all="ignore"):
                x, undefined = tightened(self._lowering, nearest_floats(written[self._x]))
                residuals, _, name = stated_residuals(self._lowering, x)
            k = int(np.abs(residuals).argmax())
            if not undefined and (amount := abs(float(residuals[k]))) > 0:
                message = f"your values break {name(k)} by about {amount:.2g}."
                return Mistake(PRIMAL, name(k), amount, message)
        message = "no point with your values meets the constraints and the functions' domains."
        return Mistake(PRIMAL, None, None, message)

    def _solved(self, assertions: list[Assertion]) -> Outcome[ConeAnswer]:
        """The program with two rows for each variable's range, and two columns for each price's."""
        lowering, program = self._lowering, self._lowering.program
        ranges = {_unknown(a): _range(a) for a in assertions if a.quantity.is_unknown}
        columns = [j for j in ranges if j < self._x.stop]
        rows = [j for j in ranges if j >= self._x.stop]
        values = lowering._expansion[np.array(columns, int) - self._x.start]
        prices = lowering._combinations[:, np.array(rows, int) - self._y.start]
        prices = lowering.model.program.sense * prices
        (low, high), (least, most) = (
            np.reshape([ranges[j] for j in chosen], (-1, 2)).T for chosen in (columns, rows)
        )
        extra = 2 * len(rows)
        blocks = [
            [program.G, sparse.hstack([prices, -prices])],
            [sparse.vstack([values, -values]), None],
            [None, sparse.eye_array(extra)],
        ]
        none = sparse.csr_array((extra, extra))
        restricted: ConeProgram = replace(
            program,
            c=np.r_[program.c, most, -least],
            G=sparse.csr_array(sparse.block_array(blocks)),
            h=np.r_[program.h, -low, high, np.zeros(extra)],
            cones=[*program.cones, Nonnegative(2 * len(ranges))],
            P=None if program.P is None else sparse.csr_array(sparse.block_diag([program.P, none])),
            row_name=str,
            column_name=str,
        )
        return drive(ConeForm(restricted, self._options))


def _unknown(assertion: Assertion) -> int:
    return next(iter(assertion.quantity.forms[0]), 0)


def _range(assertion: Assertion) -> list[float]:
    """That of the unknown, drawn in a little so that a point on its edge is safely inside."""
    (sign,), (low, high) = assertion.quantity.forms[0].values(), assertion.ends
    inset = (high - low) / 10**6
    return sorted(as_float(sign * end) for end in (low + inset, high - inset))
