"""The LP that corrects a nearly feasible point: a step of iterative refinement.

What the point misses by is found in extended precision and magnified, so that a solver with a
tolerance of 1e-7 sees it (Gleixner, Steffy and Wolter 2016). Each row is widened by its rounding.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array
from svmqp.core.precision import Extended
from svmqp.qp import check
from svmqp.qp.program import Program

_OUT_OF_REACH = 1e9  # times the largest miss: room that no move will use up


@dataclass(frozen=True, eq=False)
class Correction:
    """``lp`` finds the least ``|d|_1`` at which ``x + unit d`` is feasible for ``program``.

    Its rows are the program's, and its columns the positive and then the negative parts of ``d``.
    """

    program: Program
    x: Extended
    lp: Program
    unit: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, program: Program, x: Extended, share: float = 1.0) -> Correction:
        """Each row also has this ``share`` of its leeway."""
        n, (lower, upper), values = x.high.size, program.extended_bounds, check.entries(program, x)
        terms = program.row_terms(x.high) + np.abs(values.rounded()[n:])
        band = np.r_[np.zeros(n), check.BAND * terms + share * check.leeway(program, x.high)]
        low, high = (lower - values).rounded() - band, (upper - values).rounded() + band
        unit = float(np.ldexp(1.0, np.frexp(np.r_[low, -high, 0.0].max())[1]))
        low = np.where(low < -_OUT_OF_REACH * unit, -np.inf, low / unit)
        high = np.where(high > _OUT_OF_REACH * unit, np.inf, high / unit)
        lp = Program(
            np.ones(2 * n),
            sparse.hstack([program.A, -program.A], format="csr"),
            low[n:],
            high[n:],
            np.maximum(np.r_[low[:n], -high[:n]], 0.0),
            np.maximum(np.r_[high[:n], -low[:n]], 0.0),
        )
        return cls(program, x, lp, unit)

    def corrected(self, parts: Array) -> Extended:
        """``x`` after a move of ``lp``; an entry that lands on a bound or on 0 is exactly there."""
        up, down = np.split(parts[: self.lp.c.size], 2)
        x = (self.x + self.unit * (up - down)).normalised()
        lower, upper = (side[: up.size] for side in self.program.extended_bounds)
        for target in (lower, upper, Extended(0.0)):
            landed = np.abs((x - target).rounded()) <= check.BAND * self.unit * (up + down)
            x = target.where(landed, x)
        return x
