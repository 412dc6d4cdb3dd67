"""Sums written as a person would write them, in plain text or LaTeX.

sympy sorts terms by their names and multiplies brackets out. Here symbols keep the order in which
they were introduced, and a sum may keep brackets that show where it came from.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Inexact
from functools import reduce
from typing import Any

import sympy
from sympy import Expr, Symbol

from svmqp.core.formulas import WIDTH, Words
from svmqp.core.typeset import latex_name

_GREEK = {name: f"\\{name}" for name in ("alpha", "mu", "nu", "rho", "xi")}
_GREEK["epsilon"] = r"\varepsilon"
_SHORT = 10**12  # numerators and denominators below this are written out


@dataclass(frozen=True)
class Brackets:
    """A sum of products ``factor * (inner)``, which are shown without being multiplied out."""

    products: Sequence[tuple[Any, Any]]

    @property
    def value(self) -> Expr:
        return sympy.Add(*(factor * value_of(inner) for factor, inner in self.products))


def value_of(side: Any) -> Any:
    """The sympy expression of a ``Brackets``, an expression or a number."""
    return side.value if isinstance(side, Brackets) else sympy.sympify(side, strict=True)


_TIMES = Words(" ", r"\,")
_OPEN, _CLOSE = Words("(", "("), Words(")", ")")
_DOT = Words(".", r" \cdot ")


class Notation:
    """The symbols of one derivation. Those that it did not introduce are coefficients."""

    def __init__(self) -> None:
        self._words: dict[Symbol, Words] = {}
        self._rank: dict[Symbol, int] = {}  # of each variable
        self._multipliers: set[Symbol] = set()
        self._vectors: set[Symbol] = set()

    def coefficient(self, letter: str, *indices: int, shown: Words | None = None) -> Symbol:
        """The symbol ``a12``, or ``a1_12`` once an index has two digits."""
        digits = list(map(str, indices))
        wide = any(len(index) > 1 for index in digits)
        symbol = Symbol(letter + ("_" if wide else "").join(digits))
        subscript = f"_{{{(',' if wide else '').join(digits)}}}" if digits else ""
        latex = _GREEK.get(letter, letter) + subscript
        self._words[symbol] = shown or Words(symbol.name, latex)
        return symbol

    def variable(
        self, letter: str, *indices: int, shown: Words | None = None, vector: bool = False
    ) -> Symbol:
        """A symbol by which terms are ordered. Two ``vector`` factors make an inner product."""
        symbol = self.coefficient(letter, *indices, shown=shown)
        self._rank.setdefault(symbol, len(self._rank))
        if vector:
            self._vectors.add(symbol)
        return symbol

    def multiplier(self, letter: str, index: int, shown: Words | None = None) -> Symbol:
        """A variable that stands before the others in a product."""
        self._multipliers.add(symbol := self.variable(letter, index, shown=shown))
        return symbol

    def variables(self, letter: str, count: int) -> list[Symbol]:
        """``letter1`` to ``letter<count>``."""
        return [self.variable(letter, i + 1) for i in range(count)]

    def is_variable(self, name: str) -> bool:
        return any(symbol.name == name for symbol in self._rank)

    def name(self, symbol: Symbol) -> Words:
        return self._words.get(symbol) or Words(symbol.name, _latex_of(symbol.name))

    def terms(self, side: Any) -> list[Words]:
        """The terms of a sum, each with its sign; a line may break between any two."""
        signed = self._products(side) if isinstance(side, Brackets) else self._sum(side)
        return signed_sum(signed or [(False, Words("0", "0"))])

    def _products(self, brackets: Brackets) -> list[tuple[bool, Words]]:
        """A bracket is one term if it fits on a line."""
        if all(factor == 1 for factor, _ in brackets.products):
            return self._sum(brackets.value)
        signed = []
        for factor, inner in brackets.products:
            within = self._products(inner) if isinstance(inner, Brackets) else self._sum(inner)
            if factor == 1 or len(within) < 2:
                signed += within if factor == 1 else self._sum(factor * value_of(inner))
                continue
            negative, outside = self._outside(sympy.sympify(factor))
            first, *middle, last = signed_sum(within)
            pieces = [outside.then(_OPEN).then(first), *middle, last.then(_CLOSE)]
            if sum(len(piece.text) for piece in pieces) <= WIDTH:
                pieces = [reduce(Words.then, pieces)]
            signed += [(negative, pieces[0]), *map(_unsigned, pieces[1:])]
        return signed

    def _outside(self, factor: Expr) -> tuple[bool, Words]:
        """What stands before a bracket: nothing for -1, and another bracket for a sum."""
        if factor.is_Add:
            return False, reduce(Words.then, [_OPEN, *self.terms(factor), _CLOSE, _TIMES])
        negative, words = self._term(factor)
        return negative, Words("", "") if factor == -1 else words.then(_TIMES)

    def _sum(self, expression: Any) -> list[tuple[bool, Words]]:
        return list(map(self._term, self.ordered(expression)))

    def ordered(self, expression: Any) -> list[Expr]:
        """A sum's terms in the order of ``_place``, but ``b - a x`` rather than ``-a x + b``."""
        terms = [term for term in sympy.Add.make_args(sympy.expand(expression)) if term != 0]
        terms.sort(key=self._place)
        lower_degree = terms and self._place(terms[-1])[0] > self._place(terms[0])[0]
        if lower_degree and terms[0].as_coeff_Mul()[0] < 0 < terms[-1].as_coeff_Mul()[0]:
            terms.insert(0, terms.pop())
        return terms

    def _place(self, term: Expr) -> tuple[Any, ...]:
        """Higher degrees first, then as in a dictionary, and constants last."""
        powers = [(v, p) for v, p in term.as_powers_dict().items() if v in self._rank]
        ranks = sorted(self._rank[v] for v, power in powers for _ in range(int(power)))
        return -len(ranks), ranks, sympy.default_sort_key(term)

    def _term(self, term: Expr) -> tuple[bool, Words]:
        """Whether the term is negative, and its size: number, coefficients, variables, vectors."""
        number, rest = term.as_coeff_Mul()
        factors = [factor for factor in sympy.Mul.make_args(rest) if factor != 1]
        factors.sort(key=self._place_in_product)
        words = [rational(abs(number))] if abs(number) != 1 or not factors else []
        vectors = [f for f in factors if f.as_base_exp()[0] in self._vectors]
        words += [self._factor(factor) for factor in factors if factor not in vectors]
        if vectors:
            words.append(_chain(map(self._factor, vectors), _DOT))
        return bool(number < 0), _chain(words, _TIMES)

    def _place_in_product(self, factor: Expr) -> tuple[Any, ...]:
        base = factor.as_base_exp()[0]
        if base in self._rank:
            return 1 if base in self._multipliers else 2, self._rank[base]
        return 0, sympy.default_sort_key(factor)

    def _factor(self, factor: Expr) -> Words:
        base, power = factor.as_base_exp()
        if not (base.is_Symbol and power.is_Integer and power > 0):
            names = {symbol: self.name(symbol).latex for symbol in factor.free_symbols}
            return Words(str(factor), sympy.latex(factor, symbol_names=names))
        text, latex = self.name(base)
        if power == 1:
            return Words(text, latex)
        if base in self._vectors:
            text, latex = f"|{text}|", rf"\lVert {latex} \rVert"
        return Words(f"{text}^{power}", f"{latex}^{{{power}}}")


def _latex_of(name: str) -> str:
    """A user's letter: ``p``, ``p1``, ``p_1`` or ``lambda`` as mathematics, and others as text."""
    stem, _, index = name.partition("_")
    plain = name.isascii() and stem.isalnum() and (index.isalnum() or name == stem)
    latex = sympy.latex(Symbol(name)) if plain else ""
    return latex if latex.startswith("\\") or (plain and len(stem) == 1) else latex_name(name)


def rational(value: Any) -> Words:
    """A whole number; a decimal if it ends and its denominator is 100 or more; or a fraction.

    Whatever is too long to read is cut to its first digits, and followed by dots.
    """
    value = sympy.Rational(value)
    context = Context(prec=17, rounding=ROUND_DOWN)
    decimal = context.divide(value.p, value.q)
    if context.flags[Inexact] and max(value.p, value.q) >= _SHORT:
        digits, _, power = f"{Context(prec=6, rounding=ROUND_DOWN).plus(decimal):g}".partition("e")
        scale = Words(f"e{power}", rf" \cdot 10^{{{int(power)}}}") if power else Words("", "")
        return Words(f"{digits}...", rf"{digits}{{\ldots}}").then(scale)
    if value.q == 1 or (value.q >= 100 and not context.flags[Inexact]):
        return Words(f"{decimal:f}", f"{decimal:f}")
    return common_fraction(value)


def common_fraction(value: Any) -> Words:
    """A whole number or a fraction, and never a decimal."""
    return Words(str(value), str(value) if value.q == 1 else rf"\tfrac{{{value.p}}}{{{value.q}}}")


def _chain(words: Iterable[Words], between: Words) -> Words:
    texts, latexes = zip(*words, strict=True)
    return Words(between.text.join(texts), between.latex.join(latexes))


def signed_sum(signed: list[tuple[bool, Words]]) -> list[Words]:
    (negative, first), *rest = signed
    return [Words("-" * negative, "{-}" * negative).then(first)] + [
        Words(*[" - " if minus else " + "] * 2).then(term) for minus, term in rest
    ]


def _unsigned(term: Words) -> tuple[bool, Words]:
    return term.text.startswith(" - "), Words(term.text[3:], term.latex[3:])
