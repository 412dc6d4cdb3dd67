"""Numbers and users' names, set as plain text or LaTeX."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from decimal import Context
from fractions import Fraction
from typing import Any

_LONGEST_SHOWN = 100  # bits of a numerator or denominator: about 30 digits

# Set in maths mode, where LaTeX and every version of MathJax read them alike.
_SPECIAL = {c: "\\" + c for c in "_&%#${}"} | {
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "`": "{}'",
}


def number(value: float, latex: bool = False) -> str:
    """A number to ten significant digits, without a negative zero."""
    text = f"{value + 0.0:.10g}"
    if not latex:
        return text
    if math.isinf(value):
        return text.replace("inf", r"\infty")
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text)


def amount(value: float, digits: int = 8) -> str:
    """A number for a report: so many significant digits, or as many as reach the hundredths."""
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e13 else 0
    return f"{value + 0.0:.{max(digits, whole_digits + 2)}g}"


def shown(value: Any) -> str:
    """A float to ten digits, a fraction as ``22/3``, and a very long one as ``~`` and 20 digits."""
    if hasattr(value, "evalf"):  # a rational times a square root, in sympy
        factor = value.as_coeff_Mul()[0]
        short = max(abs(factor.p), factor.q).bit_length() <= _LONGEST_SHOWN
        return str(value) if short else f"~{value.evalf(20)}"
    if not isinstance(value, Fraction):
        return amount(value, 10) if isinstance(value, float) else str(value)
    if max(value.numerator.bit_length(), value.denominator.bit_length()) <= _LONGEST_SHOWN:
        return str(value)
    return f"~{Context(prec=20).divide(value.numerator, value.denominator):g}"


def latex_text(text: str) -> str:
    """A user's text for LaTeX's maths mode, where it stays text whatever it holds."""
    pieces = re.split(f"([{re.escape(''.join(_SPECIAL))}])", " ".join(text.split()))
    return "".join(_SPECIAL.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)


def latex_name(name: str) -> str:
    """A name for LaTeX's maths mode: ``x1`` as a subscripted letter, any other as text."""
    match = re.fullmatch(r"([A-Za-z])([0-9]*)", name)
    if match is None:
        return latex_text(name)
    return f"{match[1]}_{{{match[2]}}}" if match[2] else name


def listing(names: Iterable[object], most: int = 6) -> str:
    """``a, b and c``, cut short after ``most`` names."""
    words = [str(name) for name in names]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
