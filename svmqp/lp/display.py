"""An LP written out as mathematics, in plain text or LaTeX."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from svmqp.core.formulas import Line, Words, headed
from svmqp.core.typeset import latex_name, number
from svmqp.qp.program import Program

_MOST_LINES = 12
_MOST_TERMS = 6


@dataclass(frozen=True)
class RowWriter:
    """Sums and inequalities in the names of one LP."""

    lp: Program
    latex: bool = False

    def variable(self, j: int) -> str:
        name = self.lp.column_name(j)
        return latex_name(name) if self.latex else name

    @property
    def dots(self) -> str:
        return r"\dots" if self.latex else "..."

    def linear(self, columns: Iterable[int], values: Iterable[float], offset: float = 0.0) -> str:
        """``2 x - y + 3``, with the middle of a long sum left out."""
        space = r"\," if self.latex else " "
        terms = [(j, value) for j, value in zip(columns, values, strict=True) if value]
        shown = terms if len(terms) <= _MOST_TERMS else terms[:3] + terms[-1:]
        words = [
            ("- " if value < 0 else "+ ")
            + ("" if abs(value) == 1 else number(abs(value), self.latex) + space)
            + self.variable(j)
            for j, value in shown
        ]
        if len(shown) < len(terms):
            words.insert(-1, f"+ {self.dots}")
        if offset or not words:
            words.append(("- " if offset < 0 else "+ ") + number(abs(offset), self.latex))
        text = " ".join(words)
        return text[2:] if text[0] == "+" else "-" + text[2:]

    def between(self, middle: str, lower: float, upper: float) -> str:
        at_most, at_least = (r"\le", r"\ge") if self.latex else ("<=", ">=")
        low, high = number(lower, self.latex), number(upper, self.latex)
        if lower == upper:
            return f"{middle} = {low}"
        if np.isinf(lower) and np.isinf(upper):
            return middle + (r"\text{ free}" if self.latex else " free")
        if np.isinf(upper):
            return f"{middle} {at_least} {low}"
        return ("" if np.isinf(lower) else f"{low} {at_most} ") + f"{middle} {at_most} {high}"

    def row(self, i: int) -> str:
        lp = self.lp
        span = slice(lp.A.indptr[i], lp.A.indptr[i + 1])
        left = self.linear(lp.A.indices[span], lp.A.data[span])
        return self.between(left, lp.row_lower[i], lp.row_upper[i])

    def bounds(self) -> list[str]:
        """One line for each distinct pair of bounds, with the variables that share it."""
        groups: dict[tuple[float, float], list[int]] = {}
        for j, pair in enumerate(zip(self.lp.lower, self.lp.upper, strict=True)):
            groups.setdefault(pair, []).append(j)
        lines = []
        for (lower, upper), members in groups.items():
            names = [self.variable(j) for j in members[:_MOST_TERMS]]
            if len(members) > _MOST_TERMS:
                names[3:] = [self.dots, self.variable(members[-1])]
            lines.append(self.between((r",\ " if self.latex else ", ").join(names), lower, upper))
        return lines


def lines(lp: Program) -> list[Line]:
    """The objective, the first rows and the bounds."""
    plain, latex = (_bodies(RowWriter(lp, latex)) for latex in (False, True))
    objective, *constraints = (
        (Words(text, tex), note) for (text, note), (tex, _) in zip(plain, latex, strict=True)
    )
    goal = "maximize" if lp.maximize else "minimize"
    return headed(goal, [objective]) + headed("subject to", constraints)


def _bodies(writer: RowWriter) -> list[tuple[str, str]]:
    """The mathematics and the note of each line."""
    lp = writer.lp
    m, n = lp.A.shape
    bodies = [(writer.linear(range(n), lp.c, lp.offset), "")]
    bodies += [(writer.row(i), lp.row_name(i)) for i in range(min(m, _MOST_LINES))]
    if m > _MOST_LINES:
        bodies.append((writer.dots, f"{m:,} rows and {n:,} columns in all"))
    bounds = writer.bounds()
    bodies += [(line, "") for line in bounds[:_MOST_LINES]]
    return bodies + [(writer.dots, "more bounds")] * (len(bounds) > _MOST_LINES)
