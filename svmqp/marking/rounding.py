"""Answers that are wrong only in how they were rounded."""

from __future__ import annotations

from decimal import Decimal

from flint import fmpq

from svmqp.exact.numbers import ZERO
from svmqp.marking.optima import Assertion, Optima
from svmqp.marking.result import Mistake

_HALF = fmpq(1, 2)
_INACCURATE = 100  # times the tolerance, within which a computed number is called inaccurate
_MOST_RETRIED = 6
_SLIGHT = fmpq(1, 20)  # of a number: a greater slip may well be an error of method


def near_misses(
    optima: Optima, assertions: list[Assertion], wrong: list[str]
) -> tuple[list[Mistake], bool]:
    """The slips in last digits that explain the answers, if any do, and whether all are small."""
    wider = [_widened(a) if a.answer in wrong else a for a in assertions]
    if (point := optima.find(wider)) is None:
        return [], False
    # Of several optima, another may round to more of the numbers.
    wider = [own if own.holds(point) else wide for own, wide in zip(assertions, wider, strict=True)]
    missed = [k for k, assertion in enumerate(assertions) if not assertion.holds(point)]
    for k in missed[:_MOST_RETRIED] if len(missed) > 1 else []:
        trial = [*wider[:k], assertions[k], *wider[k + 1 :]]
        if (found := optima.find(trial)) is not None:
            wider, point = trial, found
    slips = [(a, a.quantity.at(point)) for a in assertions if not a.holds(point)]
    mistakes = [Mistake("rounding", a.quantity.place, None, _advice(a, true)) for a, true in slips]
    return mistakes, all(abs(a.middle - true) <= _SLIGHT * abs(true) for a, true in slips)


def _widened(assertion: Assertion) -> Assertion:
    numeral = assertion.numeral
    if numeral is None or numeral.value is None or assertion.high is None:
        return assertion
    radius = assertion.high - numeral.value
    if numeral.kind == "computed":
        radius *= _INACCURATE
    elif numeral.kind == "whole":
        radius = max(3 * radius, _HALF) if numeral.value else 3 * radius
    elif numeral.kind == "decimal":
        radius *= 3
    return assertion._replace(low=numeral.value - radius, high=numeral.value + radius)


def _advice(assertion: Assertion, true: fmpq) -> str:
    numeral = assertion.numeral
    assert numeral is not None
    written = numeral.value or ZERO
    said = f"{assertion.quantity.name} is {numeral.text}, which"
    if numeral.kind == "computed":
        return (
            f"{said} is close, but right to fewer than 4 digits. Solve more accurately, or round "
            "it to the digits that you trust."
        )
    if (places := numeral.places or 0) > -int((typed := Decimal(numeral.text)).as_tuple().exponent):
        return f"{said} is read as {typed:.{max(places, 0)}f}. Give more digits."
    if abs(true - written) < 2 * numeral.radius and abs(true) > abs(written):
        return f"{said} looks truncated. Round its last digit to the nearest."
    return f"{said} is off by one in its last digit. Carry more digits, and round at the end."
