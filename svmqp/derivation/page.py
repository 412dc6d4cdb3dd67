"""Lines of mathematics as rows of LaTeX that fit a default page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from svmqp.core.formulas import Line
from svmqp.derivation.widths import characters, phrases, rejoined, unstacked, width

# In points. The article class's text is at least 345 wide, and ``aligned`` may add a gap of 10.
PAGE = 335
_QUAD = 10  # points, of \quad and of the gap between two columns
_INDENT = r"\quad {}"


class PageRow(NamedTuple):
    head: str
    body: str
    note: str = ""


class PageLayout(NamedTuple):
    """``rows``, and the ``cost`` by which one layout is preferred to another."""

    rows: list[PageRow]
    cost: float


def aligned_rows(lines: Sequence[Line]) -> str:
    """The body of an ``aligned`` or ``align*`` environment.

    Heads and notes have columns of their own, unless that leaves the formulas too little room.
    """
    wide_heads = max((width(line.head.latex) for line in lines), default=0) > PAGE / 5
    layouts = [_layout(lines, True, note_column) for note_column in (True, False)]
    if wide_heads or not any(_fits(layout.rows) for layout in layouts):
        layouts += [_layout(lines, False, note_column) for note_column in (True, False)]
    best = min(layouts, key=lambda layout: (not _fits(layout.rows), layout.cost))
    return " \\\\\n".join(
        f"{head} & {rejoined(body)}" + (f" && {note}" if note else "")
        for head, body, note in best.rows
    )


def _layout(lines: Sequence[Line], head_column: bool, note_column: bool) -> PageLayout:
    notes = [f"({line.note.latex})" if line.note.text else "" for line in lines]
    room = PAGE - head_column * max((width(line.head.latex) for line in lines), default=0)
    if note_column and any(notes):
        room -= _QUAD + max(map(width, notes))
    room = max(room, PAGE / 3)
    rows = []
    for line, note in zip(lines, notes, strict=True):
        head, pieces = line.head.latex, [piece.latex for piece in line.pieces]
        if note and not note_column:
            pieces.append(rf"\quad {note}")
        margin = "" if head_column else _INDENT
        if not head_column:
            rows += [PageRow("", body) for body in _wrapped([head], room, "")] * bool(head)
            head = ""
        first, *rest = _wrapped(pieces, room, margin)
        rows += [PageRow(head, first), *(PageRow("", body) for body in rest)]
        if note_column:
            rows[-1] = rows[-1]._replace(note=note)
    return PageLayout(rows, len(rows) * (1 if note_column else 1.25))


def _wrapped(pieces: list[str], room: float, margin: str) -> Iterator[str]:
    """Rows that start with ``margin``, and are indented once more after the first."""
    row, used = margin, width(margin)
    for piece in _cut(pieces, room - width(margin) - _QUAD):
        if row != margin and used + width(piece) > room:
            yield row
            row, used = margin + _INDENT, width(margin) + _QUAD
        row, used = row + piece, used + width(piece)
    yield row


def _cut(pieces: list[str], room: float) -> list[str]:
    """A piece that is too wide for a row is cut into phrases, and such a phrase into characters."""
    pieces = [unstacked(piece, room) if width(piece) > room else piece for piece in pieces]
    for cut in (phrases, characters):
        pieces = [part for p in pieces for part in (cut(p) if width(p) > room else [p])]
    return pieces


def _fits(rows: list[PageRow]) -> bool:
    head, body, note = (max((width(row[k]) for row in rows), default=0) for k in range(3))
    return head + body + (note and _QUAD + note) <= PAGE + 1e-6
