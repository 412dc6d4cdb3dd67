"""How wide LaTeX sets our formulas, and where they can be cut.

Widths are in points, for Computer Modern at 10 pt. They are rounded up, so a line that fits here
fits on the page.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

_TOKEN = re.compile(
    r"\\text\{[^{}]*\}|\\begin\{bmatrix\}.*?\\end\{bmatrix\}|\\[A-Za-z]+ ?|\\.|.", re.DOTALL
)
_CLOSERS = {"{": "}", r"\left": r"\right"}
_ARGUMENTS = {r"\frac": 2, r"\tfrac": 2, r"\sqrt": 1, "^": 1, "_": 1}
_INLINE = {r"\frac": "(({}) / ({}))", r"\sqrt": "(({})^{{1/2}})"}
_SCRIPT = 0.82  # the width of a subscript's letters, relative to the line's


def _table(groups: dict[str, float]) -> dict[str, float]:
    return {token: points for tokens, points in groups.items() for token in tokens.split()}


# These include the space on both sides.
_OPERATORS = _table({r"+ - \pm \times": 12.3, r"= < > \le \ge \in \succ \succeq \preceq": 13.4})
_SYMBOLS = _OPERATORS | _table(
    {
        r"} \bf \textstyle": 0,
        r"\,": 1.7,
        r"\; . ' | [ ] \lvert \rvert": 2.8,
        r"( ) , i j l t \_": 4.8,
        r"0 1 2 3 4 5 6 7 8 9 / * b c e \xi \lVert \rVert \{ \}": 5.1,
        r"w \cdot \top \sim \wedge": 7.8,
        r"m \circ \quad \infty \& \% \#": 10,
        r"M W": 11,
        r"\ldots \cdots \dots \sum \inf \log": 16.2,
        r"\sup \exp \det \min \max \tanh": 23,
    }
)
_LETTERS = _table({"f i j l , ' [ ] |": 3.1, "r s t ( ) - I": 4, "a c e g o z": 5, "m w": 8.4})


class Atom(NamedTuple):
    """A symbol or a group with its scripts, which no line break may cut.

    A fraction, a root or an infimum has an ``inline`` form, which says the same and may be cut.
    """

    latex: str
    width: float
    inline: str = ""


@lru_cache(maxsize=4096)
def width(latex: str) -> float:
    """The width of a formula in display style."""
    return sum(atom.width for atom in atoms(latex))


def atoms(latex: str) -> list[Atom]:
    return _group(iter(_TOKEN.findall(latex)))


def unstacked(latex: str, room: float) -> str:
    """A formula with each atom that is wider than ``room`` in its inline form."""
    return "".join(
        unstacked(atom.inline, room) if atom.inline and atom.width > room else atom.latex
        for atom in atoms(latex)
    )


def phrases(latex: str) -> list[str]:
    """A formula cut before each operator, after each comma and between words."""
    found = [""]
    for atom in atoms(_cut_text(latex, r"(?= )")):
        spacing = atom.latex in (" ", r"\,", r"\;") or atom.latex.strip() == r"\quad"
        after_comma = re.search(r"(?<!\\),(\\[,;]|\\quad| )*$", found[-1]) and not spacing
        if after_comma or atom.latex.strip() in _OPERATORS or atom.latex.startswith(r"\text{ "):
            found.append("")
        found[-1] += atom.latex
    return found


def characters(latex: str) -> list[str]:
    """A formula cut wherever it can be, even within a word or a number."""
    return [atom.latex for atom in atoms(_cut_text(latex, r"(?<=.)(?=.)"))]


def rejoined(latex: str) -> str:
    """Neighbouring pieces of text as one."""
    return re.sub(r"(\\text\{[^{}]*\}){2,}", lambda run: run[0].replace(r"}\text{", ""), latex)


def _cut_text(latex: str, where: str) -> str:
    def cut(text: re.Match[str]) -> str:
        return "".join(rf"\text{{{part}}}" for part in re.split(where, text[1]) if part)

    return re.sub(r"\\text\{([^{}]*)\}", cut, latex)


def _group(tokens: Iterator[str], closer: str | None = None) -> list[Atom]:
    found: list[Atom] = []
    for token in tokens:
        atom = _atom(token, tokens)
        if token in ("^", "_") and found:
            base = found.pop()
            inline = base.inline and base.inline + atom.latex
            if base.latex in (r"\inf", r"\sup"):
                inline = rf"{base.latex}\text{{ over }}{atom.latex[2:-1]}\;"
            atom = Atom(base.latex + atom.latex, base.width + atom.width, inline)
        found.append(atom)
        if token.strip() == closer:
            break
    return found


def _atom(token: str, tokens: Iterator[str]) -> Atom:
    """The atom that starts with ``token``."""
    name = token.strip()
    if name in _CLOSERS:
        inside = _group(tokens, _CLOSERS[name])
        latex = token + "".join(atom.latex for atom in inside)
        if len(inside) == 2 and inside[0].latex in _OPERATORS:  # braces take its spaces away
            return Atom(latex, 7.8)
        return Atom(latex, sum(atom.width for atom in inside))
    if name in (r"\right", r"\bigl", r"\bigr"):
        return Atom(token + next(tokens), 7.5)
    if name in _ARGUMENTS:
        parts = [_atom(next(tokens), tokens) for _ in range(_ARGUMENTS[name])]
        scale = 1 if name in (r"\frac", r"\sqrt") else _SCRIPT
        extra = 10 if name == r"\sqrt" else 2.4 if len(parts) > 1 else 0.5
        widest = max(part.width for part in parts)
        inline = _INLINE.get(name, "").format(*(part.latex[1:-1] for part in parts))
        return Atom(token + "".join(part.latex for part in parts), scale * widest + extra, inline)
    return Atom(token, _symbol_width(name))


def _symbol_width(name: str) -> float:
    if name.startswith(r"\text{"):
        return sum(map(_letter_width, name[6:-1]))
    if name.startswith(r"\begin"):
        rows = (row.split("&") for row in name[15:-13].split(r"\\"))
        return 10 + sum(max(map(width, cells)) + 10 for cells in zip_longest(*rows, fillvalue=""))
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    return 0 if not name else 6.6 if name[0] == "\\" and name.islower() else _letter_width(name) + 1


def _letter_width(letter: str) -> float:
    if letter in _LETTERS:
        return _LETTERS[letter]
    if letter == " ":
        return 3.4
    if letter.isascii() and (letter.islower() or letter.isdigit() or letter in ".:;!?/*"):
        return 5.6
    return 10.3 if letter in "MW" or not letter.isascii() else 8.2
