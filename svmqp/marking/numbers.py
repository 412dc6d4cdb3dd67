"""Numbers as a student writes them, and the digits to which each is read."""

from __future__ import annotations

import math
import re
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from numbers import Integral, Rational
from typing import Any, Literal, NamedTuple

import numpy as np
from flint import fmpq

from svmqp.errors import InputError
from svmqp.exact.numbers import ZERO, rational

_COMPUTED = 12  # significant digits, from which a number is taken to be a program's output
_WHOLE = 3  # significant digits to which a whole number is read
_IRRATIONAL = 40  # digits to which a square root is evaluated
_LONGEST = 1_000  # characters of a number, and places either side of its point
_FRACTION = re.compile(r"([+-]?\d+)\s*/\s*(\d+)")


class Numeral(NamedTuple):
    """A ``value``, or None for infinity, as ``text`` gives it, and the ``places`` after its point.

    A fraction or a root has no last digit, and so no places.
    """

    kind: Literal["decimal", "whole", "computed", "exact", "irrational"]
    value: fmpq | None
    text: str
    places: int | None = None

    @property
    def radius(self) -> fmpq:
        """Half a unit in the last place."""
        if self.kind == "irrational" and self.value is not None:
            return abs(self.value) / 10 ** (_IRRATIONAL - 10)
        return ZERO if self.places is None else fmpq(10) ** -self.places / 2


def read(given: Any, name: str) -> Numeral:
    """One number of any kind; ``name`` is for the error."""
    if isinstance(given, bool | np.bool_):
        raise InputError(f"{name} must be a number, not {given}.")
    if isinstance(given, Integral):
        return _decimal(Decimal(int(given)), name)
    if isinstance(given, Rational):
        return Numeral("exact", rational(given), str(given))
    if isinstance(given, float | np.floating):
        return _float(given, name)
    if isinstance(given, str | Decimal):
        return _text(str(given), name)
    if hasattr(given, "evalf"):
        return _symbolic(given, name)
    raise InputError(f"{name} must be a number, not a {type(given).__name__}.")


def with_places(answers: list[list[Numeral]], digits: int | None) -> list[list[Numeral]]:
    """The answers, with places for each whole number, whose trailing zeros Python has dropped.

    It has three significant digits, or fewer if the decimals beside it have fewer places: those
    of its own answer or, if that has none, of the others. A vector of zeros is exact. Any number
    with fewer than ``digits`` significant digits is padded with zeros.
    """
    answers = [[_padded(numeral, digits) for numeral in answer] for answer in answers]
    overall = _most_places([numeral for answer in answers for numeral in answer])
    settled = []
    for answer in answers:
        if len(answer) > 1 and all(numeral.value == 0 for numeral in answer):
            settled.append([numeral._replace(places=None) for numeral in answer])
        else:
            beside = _most_places(answer) or overall
            settled.append([_padded(_whole(numeral, beside), digits) for numeral in answer])
    return settled


def root(square: fmpq) -> fmpq:
    """The square root: exact if it is rational, and otherwise to 40 digits."""
    shift = 10**_IRRATIONAL
    return fmpq(math.isqrt(int(square.p * square.q) * shift**2), int(square.q) * shift)


def is_computed(*arrays: Any) -> bool:
    """Whether any of these floats has too many digits to have been typed."""
    values = np.unique(np.concatenate([np.ravel(array) for array in arrays]))
    return any(float(f"{value:.{_COMPUTED}g}") != value for value in values.tolist())


def _most_places(numerals: list[Numeral]) -> int | None:
    places = (numeral.places or 0 for numeral in numerals if numeral.kind == "decimal")
    return max((count for count in places if count > 0), default=None)


def _whole(numeral: Numeral, beside: int | None) -> Numeral:
    if numeral.kind != "whole":
        return numeral
    if not numeral.value:
        return numeral._replace(places=beside)
    places = _padded(numeral, _WHOLE).places or 0
    return numeral._replace(places=places if beside is None else min(places, beside))


def _padded(numeral: Numeral, digits: int | None) -> Numeral:
    if digits is None or numeral.places is None:
        return numeral
    if not numeral.value:  # "0.0" has no significant digit, so it is read as 0 is
        return numeral._replace(kind="whole")
    places = digits - 1 - Decimal(numeral.text).adjusted()
    return numeral._replace(places=max(places, numeral.places))


def _float(given: Any, name: str) -> Numeral:
    """``str`` gives the shortest digits in the float's own precision."""
    number, precision = Decimal(str(given)), np.finfo(type(given)).precision
    if number.is_finite() and number == number.to_integral_value() and abs(given) < 10**precision:
        return _decimal(Decimal(int(number)), name)
    numeral = _decimal(number, name)
    is_full = numeral.value is not None and len(number.as_tuple().digits) >= precision
    return numeral._replace(kind="computed") if is_full else numeral


def _text(given: str, name: str) -> Numeral:
    text = given.strip().replace("\N{MINUS SIGN}", "-")
    try:
        if len(text) <= _LONGEST:
            if parts := _FRACTION.fullmatch(text):
                return Numeral("exact", rational(Fraction(*map(int, parts.groups()))), text)
            return _decimal(Decimal(text), name)
    except (InvalidOperation, ZeroDivisionError):
        pass
    raise InputError(
        f"{name} is {given[:40]!r}, which is not a number. Write a decimal such as '2.50', a "
        "fraction such as '22/3', or a root as sympy.sqrt(2)."
    )


def _decimal(number: Decimal, name: str) -> Numeral:
    if number.is_nan():
        raise InputError(f"{name} is NaN, not a number. Look for a 0/0 or a missing value.")
    if number == Decimal("inf"):
        return Numeral("exact", None, "inf")
    _, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int) or max(-exponent, number.adjusted()) > _LONGEST:
        raise InputError(f"{name} is {number:.3g}, which is out of range.")
    value, text = fmpq(*number.as_integer_ratio()), f"{number:g}"
    if exponent == 0 or (exponent > 0 and len(digits) == 1):  # "1.4e3" shows its digits
        return Numeral("whole", value, text, -exponent)
    return Numeral("computed" if len(digits) >= _COMPUTED else "decimal", value, text, -exponent)


def _symbolic(given: Any, name: str) -> Numeral:
    if getattr(given, "is_Float", False):
        return _float(float(given), name)
    value = given.evalf(_IRRATIONAL)
    if value.is_infinite and value.is_extended_positive:
        return Numeral("exact", None, "inf")
    if not (value.is_Number and value.is_finite):
        raise InputError(f"{name} is {str(given)[:40]}, which is not a real number.")
    kind: Any = "computed" if any(atom.is_Float for atom in given.atoms()) else "irrational"
    return Numeral(kind, _decimal(Decimal(str(value)), name).value, str(given))
