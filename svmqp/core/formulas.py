"""Lines of mathematics, laid out in columns as plain text or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from svmqp.core.typeset import latex_text

WIDTH = 76  # characters of a line


class Words(NamedTuple):
    """The same mathematics in plain text and in LaTeX."""

    text: str
    latex: str

    def width(self, latex: bool) -> int:
        """About how many characters wide it is; in LaTeX a Greek letter takes two."""
        return len(re.sub("alpha|phi|sqrt", "..", self.text) if latex else self.text)

    def then(self, other: Words, between: Words | None = None) -> Words:
        gap = between or NOTHING
        return Words(self.text + gap.text + other.text, self.latex + gap.latex + other.latex)


NOTHING = Words("", "")


def literal(text: str) -> Words:
    """Text, perhaps a user's, that stays text."""
    return Words(" ".join(text.split()), latex_text(text))


def prose(text: str) -> Words:
    """Words that introduce a line."""
    return literal(text).then(Words("", r"\quad"))


@dataclass(frozen=True)
class Line:
    """A ``head``, then mathematics in pieces between which it may break, then a ``note``."""

    head: Words
    pieces: Sequence[Words]
    note: Words = NOTHING

    def rows(self, latex: bool) -> Iterator[tuple[Words, Words, Words]]:
        head, row = self.head, NOTHING
        for piece in self.pieces:
            if row.text and row.then(piece).width(latex) > WIDTH:
                yield head, row, NOTHING
                head, row = NOTHING, Words(" ", r"\quad {}")
            row = row.then(piece)
        yield head, row, self.note


def headed(head: str, entries: Sequence[tuple[Words, str]]) -> list[Line]:
    """A line for each piece of mathematics and its note, with ``head`` before the first."""
    return [
        Line(NOTHING if k else prose(head), [body], literal(note))
        for k, (body, note) in enumerate(entries)
    ]


def as_text(lines: Sequence[Line], flush_right: bool = False) -> str:
    """The heads stand at the left or, for a chain of equations, against the mathematics."""
    rows = [[part.text for part in row] for line in lines for row in line.rows(latex=False)]
    indent = max((len(head) for head, _, _ in rows), default=0)
    width = min(max((len(body) for _, body, note in rows if note), default=0), WIDTH)
    start = f"  {{:>{indent}}} " if flush_right else f"{{:<{max(indent, 10) + 2}}}"
    return "\n".join(
        f"{start.format(head)}{body:<{width}}  {note and f'({note})'}".rstrip()
        for head, body, note in rows
    )


def as_latex(lines: Sequence[Line]) -> str:
    """An ``aligned`` environment, for maths mode."""
    rows = [
        f"{head.latex} & {body.latex}" + (f" && ({note.latex})" if note.text else "")
        for line in lines
        for head, body, note in line.rows(latex=True)
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
