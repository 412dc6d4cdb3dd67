"""One-sided prices on hard LPs, against the exact oracle's difference quotients."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.campaign import oracle
from tests.campaign.families import case_of
from tests.campaign.oracle import decimal

STEPS = Fraction(1, 10**60), Fraction(1, 10**12)  # a breakpoint within the second is a tie


def exact_price(case, optimum, i, step):
    lower, upper = list(case.row_lower), list(case.row_upper)
    for bounds in (lower, upper):
        bounds[i] = bounds[i] if math.isinf(bounds[i]) else decimal(bounds[i]) + step
    moved = oracle.least_squares([], [], case.c, case.A, lower, upper, case.lower, case.upper)
    if moved.status != oracle.OPTIMAL:
        return math.copysign(math.inf, step)
    return float((moved.objective - optimum) / step)


@pytest.mark.filterwarnings("ignore:The sensitivity report has NaN")
@pytest.mark.parametrize(
    "family", ["parallel", "nearly_infeasible", "nearly_unbounded", "big_m", "offset", "polynomial"]
)
def test_each_price_is_right_or_withheld(family):
    given = withheld = 0
    for seed in range(0, 24, 2):
        case = case_of(f"lp_{family}", seed)
        if (truth := case.truth()).status != oracle.OPTIMAL:
            continue
        rows = case.solve()[0].sensitivity().rows
        found = rows[["price_left", "price_right"]].to_numpy()
        for (i, k), price in np.ndenumerate(found):
            if math.isnan(price):
                withheld += 1
                continue
            given += 1
            exact = (exact_price(case, truth.objective, i, (2 * k - 1) * step) for step in STEPS)
            # A price of 1e13 has only a few digits that the data's own rounding leaves alone.
            assert any(price == pytest.approx(e, rel=1e-2, abs=1e-9) for e in exact), (seed, i)
    assert given > withheld
