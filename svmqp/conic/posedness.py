"""Telling an optimum from a point that only approaches one which does not exist.

An optimum that is not attained, a missing multiplier, a duality gap and weak infeasibility all
allow residuals as small as one likes. Each leaves one of the marks in ``Symptom``.
"""

from __future__ import annotations

from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.conic.cones import Exponential
from svmqp.conic.program import ConePoint, ConeProgram
from svmqp.conic.residuals import DualResiduals, KKTResiduals
from svmqp.conic.scaling import ConeScaling, balance_at
from svmqp.core.arrays import EPS, Array, Mask

# With g the size of a point in the program's units, one that runs off has a backward error of about
# 1 / g^2 or more. This is the most that the error times g^2 may be.
SIGNATURE = 1e-3
SETTLED = 1e-11  # a backward error that rounding explains
_FAR = 8.0  # units; nearer in, only an exponential can fall to what passes for 0
_LEAST_VANISHED = 1e-9  # of a unit


class Symptom(Enum):
    """Each value is a certificate's reason for doubt."""

    RUNAWAY = "the point is too far beyond the size of the data for its residuals to prove much"
    FADING = "the objective's terms fade to nothing as the point moves out"
    PINNED = "an entry of a cone that must be positive is held at 0 by the constraints"


def symptom(program: ConeProgram, point: ConePoint, kkt: KKTResiduals) -> Symptom | None:
    """Why the point's small residuals do not show that an optimum is near, if they do not."""
    priced = (cone for cone, rows in program.product if point.z[rows].any())
    can_fade = kkt.primal.growth > _FAR or any(isinstance(cone, Exponential) for cone in priced)
    runaway = kkt.backward * np.square(max(kkt.primal.growth, kkt.z_growth, 1.0)) > SIGNATURE
    fading = can_fade and kkt.bulk > 0 and SIGNATURE * kkt.cost <= kkt.uncertainty
    if (runaway or fading) and not _holds_when_balanced(program, point, fading):
        return Symptom.RUNAWAY if runaway else Symptom.FADING
    return Symptom.PINNED if _is_pinned(program, point, kkt) else None


def _holds_when_balanced(program: ConeProgram, point: ConePoint, fading: bool) -> bool:
    """The test of growth in units that suit the point, for an optimum such as ``exp(40)``.

    Those units would also suit a point that runs off, but for the floors; so there are none.
    """
    error = max(KKTResiduals(program, point, floor=0.0).error, EPS)
    if not error <= (SETTLED if fading else SIGNATURE):
        return False
    scaled = ConeScaling(program, balance_at(program, point.x)).scaled(point)
    return bool(error * np.abs(np.r_[scaled.x, scaled.z]).max(initial=1.0) ** 2 <= SIGNATURE)


def _is_pinned(program: ConeProgram, point: ConePoint, kkt: KKTResiduals) -> bool:
    """Whether a floor hides a contradiction, as in ``exp(x) <= t <= 0`` at ``x = -40``.

    The floors let 0 stand for ``exp(-40)``. That is fair only if ``t`` is free to be positive.
    """
    product, rows = program.product, program.rotated
    least = max(kkt.backward / SIGNATURE, _LEAST_VANISHED) * min(kkt.primal.growth, 1.0)
    x = np.where(np.abs(point.x) <= least * program.units.column, 0.0, point.x)
    vanished = (rows.terms(x) == 0) & (product.rotated(product.centre) > 0)
    if not (vanished & product.curved).any():
        return False
    failing = ~(KKTResiduals(program, replace(point, x=x), floor=0.0).cone_errors <= SIGNATURE)
    dual = DualResiduals(product, point.rotated(product))
    failing |= product.largest(dual.outside) > SIGNATURE * dual.size
    needed = vanished & product.curved & failing
    return bool(needed.any()) and not _can_rise(program, needed, vanished)


def _can_rise(program: ConeProgram, needed: Mask, vanished: Mask) -> bool:
    """Whether some direction raises each cone's ``needed`` rows, and breaks no vanished row."""
    product, G = program.product, _rows_in_units(program)
    at, largest = np.flatnonzero(needed), abs(G).max(axis=1).toarray().ravel()
    # The rows of a cone share a unit, so one may be too small for HiGHS, which drops such entries.
    G = sparse.diags_array(1 / np.where(largest > 0, largest, 1.0)) @ G
    cones, which = np.unique(product.owner[at], return_inverse=True)
    sums = sparse.csr_array((np.ones(at.size), (which, at)), (cones.size, product.size)) @ G
    return _direction(sums, G[vanished], product.equations[vanished]) is not None


@np.errstate(all="ignore")
def escape(program: ConeProgram, point: ConePoint, negligible: float) -> Array | None:
    """A direction that costs nothing, and along which a ``negligible`` term fades further.

    Such a point is near the infimum, as ``x = 50`` is for ``1 + exp(-x)``, which has no minimum.
    """
    product, units = program.product, program.units
    z, outward = np.abs(point.rotated(product)), np.sign(product.rotated(product.centre))
    for cone, rows in product:
        if isinstance(cone, Exponential):
            outward[rows[:, 1]] = 0.0
    price = z * units.row / units.cost
    priced = (price > SETTLED) & (price == product.largest(price)) & product.curved
    faded = priced & (outward > 0) & (z * program.rotated.terms(point.x) <= negligible)
    moving = (product.largest(faded + 0.0) > 0) & ~priced & (outward != 0)
    if not moving.any():
        return None
    G = sparse.diags_array(np.where(outward < 0, -1.0, 1.0)) @ _rows_in_units(program)
    parts = [G, sparse.csr_array([-program.c * units.column / units.cost])]
    if program.P is not None:
        parts.append(ConeScaling(program).program.P)
    still = np.r_[(outward == 0) | priced | product.equations, False]
    kept = sparse.vstack(parts, format="csr")
    still = np.r_[still, np.ones(kept.shape[0] - still.size, bool)]
    return _direction(G[moving].sum(axis=0)[None], kept, still)


def _rows_in_units(program: ConeProgram) -> sparse.csr_array:
    units = program.units
    return sparse.diags_array(1 / units.row) @ program.rotated.G @ sparse.diags_array(units.column)


def _direction(raised: Any, kept: sparse.csr_array, still: Mask) -> Array | None:
    """One that lifts each ``raised`` row, lowers no ``kept`` row, and moves no ``still`` one."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import, and seldom needed

    rows = [LinearConstraint(raised, 1.0), LinearConstraint(kept, 0.0, np.where(still, 0, np.inf))]
    return milp(np.zeros(kept.shape[1]), constraints=rows, bounds=Bounds()).x
