"""How each way of writing a number is read, on models whose one optimum is known."""

from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
import sympy

from svmqp import HardMarginPrimal, InputError, LinearProgram, examples, mark

FIVE, XOR = examples.five_points(), examples.xor()
ALPHA = np.array([0, 5 / 2, 0, 22 / 3, 29 / 6])


def fixed_at(*values):
    """An LP whose only point is these fractions."""
    values = list(map(F, values))
    A, b = np.diag([v.denominator for v in values]), [v.numerator for v in values]
    return LinearProgram(1, A, b, b, lower=-np.inf)


RIGHT = [
    *[7.3, 7.33, 7.333333333, "7.333", " 22 / 3 ", "+7.3", "0.733e1", Decimal("7.33")],
    *[F(22, 3), sympy.Rational(22, 3), sympy.Float(7.33), 22 / 3, 22 / 3 + 1e-6, str(22 / 3)],
    *[np.float32(7.33), np.float32(22 / 3), np.float64(7.3), np.array(7.33), np.longdouble("7.3")],
]
WRONG = [
    *[7, 7.0, "7", 7.4, 7.334, 7.333333334, "7.30", Decimal("7.30"), -7.3, "7e0", "1e1", np.inf],
    *[F(7333, 1000), "7333/1000", sympy.sqrt(54), np.float32(7.34), 22 / 3 + 1e-3, 1e300],
]


@pytest.mark.parametrize("given", RIGHT + WRONG, ids=repr)
def test_ways_to_write_22_thirds(given):
    assert mark(fixed_at("22/3"), x=[given]).ok == any(given is right for right in RIGHT)


@pytest.mark.parametrize(
    ("true", "given", "ok"),
    [
        (["1350.6"], [1351], True),
        (["1350.6"], [1350], False),
        (["1350.6"], [1400], False),
        (["1350.6"], ["1.35e3"], True),
        (["1380"], ["1.4e3"], True),
        (["1380", "12.3"], ["1.4e3", 12], False),
        (["0.004", "0.01"], ["0.0", "0.0"], False),
        (["1350.6", "1/3"], [1351, 0.333], True),
        (["12.04"], [12], True),
        (["12.06"], [12], False),
        (["9.004"], [9], True),
        (["9.04"], [9], False),
        (["9.04"], ["9.0"], True),
        (["9.04", "1/3"], [9.0, 0.3], True),
        (["9.04", "1/3"], [9.0, 0.333], False),
        (["1/2", "1/2"], [1, 1], False),
        (["2/3", "4/3"], [1, 1], False),
        (["0.0003", "1/3"], [0, 0.333], True),
        (["0.003", "1/3"], [0, 0.333], False),
        (["0.0003", "2"], [0, 2], False),
        (["1/8"], [0.12], True),
        (["1/8"], [0.13], True),
        (["0.0012"], ["1e-3"], True),
        (["0.0016"], ["1e-3"], False),
        (["-1/3"], ["\N{MINUS SIGN}0.33"], True),
        (["22/3", "29/6"], [22 / 3, 4.8334], False),
        (["2.54"], [2.50], True),
        (["2.54"], ["2.50"], False),
    ],
)
def test_digits(true, given, ok):
    assert mark(fixed_at(*true), x=given).ok == ok


@pytest.mark.parametrize(
    ("true", "given", "digits", "ok"),
    [
        (["3/8"], [0.4], 1, True),
        (["3/8"], [0.4], 2, False),
        (["3/8"], [0.38], 2, True),
        (["2/5", "9", "0"], [0.4, 9, 0], 15, True),
        (["0.004", "0.01"], [0, 0.01], 3, False),
        (["0.004", "0.01"], ["0.0", 0.01], 3, False),
        (["9.004"], [9], 4, False),
        (["1380"], ["1.4e3"], 3, False),
        (["22/3", "22/3"], ["22/3", 22 / 3], 10, True),
        (["22/3"], [7.333], 10, False),
    ],
)
def test_digits_can_be_required(true, given, digits, ok):
    assert mark(fixed_at(*true), x=given, digits=digits).ok == ok


@pytest.mark.parametrize("digits", [0, 2.5, "3", 10**9])
def test_digits_are_a_small_whole_number(digits):
    with pytest.raises(InputError, match="from 1 to 15"):
        mark(FIVE, b=9, digits=digits)


def test_the_five_points_and_xor():
    assert mark(FIVE, alpha=[0, 2.5, 0, 7.333, 4.833], b=9)
    assert mark(XOR, alpha=[0.125] * 4, b=0)
    assert not mark(XOR, alpha=[0, 0, 0, 0])


def test_a_vector_of_zeros_borrows_no_places():
    wide = HardMarginPrimal([10, 110], [-1, 1])  # w = 1/50, b = -6/5, alpha = 1/5000
    assert mark(wide, alpha=[0.0002] * 2, b=-1.2)
    assert mark(wide, alpha=[0, 0], b=-1.2).wrong == ("alpha",)


def test_roots():
    root = sympy.sqrt(2)
    assert mark(XOR, margin=root, w=sympy.Matrix([0, 0, -1 / root, 0, 0, 0]))
    assert mark(XOR, margin=np.sqrt(2), w=[0, 0, -0.707, 0, 0, 0])
    assert not mark(XOR, margin=root + sympy.Rational(1, 10**20))
    assert not mark(XOR, margin="99/70")


@pytest.mark.parametrize(
    "given",
    [
        ALPHA.astype(np.float32),
        ALPHA.round(2).astype(np.float32),
        pd.Series(ALPHA.round(2), dtype="float32"),
        ALPHA[:, None],
        tuple(ALPHA),
        ALPHA + np.array([3e-7, -1e-6, -2e-9, 0, 1e-6]) / 3,
        np.array(["0", "5/2", "0", "7.33", "4.83"]),
        dict(reversed(list(enumerate(ALPHA)))),
    ],
)
def test_containers(given):
    assert mark(FIVE, alpha=given)


def test_a_solvers_error_is_measured_by_the_entrys_own_size():
    lp = fixed_at(10**7, "1/3", "1/3000000000")
    assert mark(lp, x=[1e7 + 1 / 3, 1 / 3, 1 / 3e9])
    assert not mark(lp, x=[1e7, 2 / 3, 1 / 3e9])
    assert not mark(lp, x=[1e7, 1 / 3, 2 / 3e9])


@pytest.mark.parametrize("blank", [None, ..., "...", "", [0, ..., 0, 1, 1], [None] * 5, {0: ...}])
def test_an_unfilled_cell_is_not_ok(blank):
    result = mark(FIVE, alpha=blank, b=9)
    assert not result
    assert str(result) == "Not marked.\nUnanswered: fill in alpha."


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({}, "needs an answer"),
        ({"alfa": 1}, "no answer named alfa. It has w, alpha"),
        ({"alpha": [1, 2]}, "takes 5 numbers, one for each sample, not 2 numbers"),
        ({"alpha": 1}, "not one number"),
        ({"alpha": [[1, 2], [3]]}, "differ in length"),
        ({"alpha": {0: 1}}, "no value for 1, 2, 3 and 4"),
        ({"alpha": [0, np.nan, 0, 0, 0]}, "alpha of sample 1 is NaN"),
        ({"b": [9, 9]}, "takes one number"),
        ({"b": True}, "must be a number"),
        ({"b": 1j}, "must be a number"),
        ({"b": "9,0"}, "not a number"),
        ({"b": "1/0"}, "not a number"),
        ({"b": "1e999999999"}, "out of range"),
        ({"b": -np.inf}, "out of range"),
        ({"b": sympy.Symbol("t")}, "not a real number"),
        ({"b": sympy.sqrt(-2)}, "not a real number"),
        ({"alpha": FIVE.variables["alpha"]}, r"Give its \.value"),
        ({"support": [1, 5]}, "from 0 to 4"),
        ({"support": ALPHA > 0}, "positions"),
    ],
)
def test_unreadable_answers(answers, message):
    with pytest.raises(InputError, match=message):
        mark(FIVE, **answers)


def test_a_solution_is_not_a_model():
    with pytest.raises(InputError, match="takes a model"):
        mark(FIVE.solve(), b=9)


def test_a_large_model_is_refused():
    X = np.random.default_rng(0).normal(size=(600, 600))
    with pytest.raises(InputError, match="too large"):
        mark(HardMarginPrimal(X, X[:, 0] > 0), b=0)
