"""Where the data of a table starts, what its columns are called, and which of them hold text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest
from statistics import median, mode
from typing import NamedTuple

from svmqp.core.wording import option
from svmqp.errors import InputError
from svmqp.io.cells import MISSING, Grid, Row, is_number

LABEL_NAMES = ("label", "target", "class")

_PLAIN_LINES = re.compile(r"(?:-?[0-9]++(?:\.[0-9]*+)?+(?:[eE][-+]?[0-9]++)?+\n)++")


class Layout(NamedTuple):
    """The first row of data, each column's position by name, and the positions that hold text.

    Without a header, the columns are called x1, x2, ... The ``remark`` is a guess to warn of.
    """

    first_row: int
    positions: dict[str, int]
    text: set[int]
    has_header: bool
    remark: str = ""


def folded(name: str) -> str:
    """A name without its letter case and spacing: ``Body_Mass`` is ``body mass``."""
    return " ".join(name.replace("_", " ").casefold().split())


def by_fold(names: Collection[str]) -> dict[str, str]:
    """The names that letter case and spacing are not needed to tell apart, by their folded form."""
    counts = Counter(map(folded, names))
    return {folded(name): name for name in names if counts[folded(name)] == 1}


def find_layout(grid: Grid, header: bool | None, names: Collection[str] = ()) -> Layout:
    """Learn the layout from the table's first rows. ``names`` are those that a header may have."""
    typical = median(row.filled for row in grid.head)
    numeric = _numeric_columns(
        grid.head[len(grid.head) // 2 :] if len(grid.head) < 20 else grid.head
    )
    top = _top_row(grid.head, numeric, typical)
    remark = ""
    if header is not False and (short := _short_header(grid.head, top)):
        top, header = short, True
    if header is None:
        header = _is_header(grid, top, numeric, names)
        # Names just above the data are a header, not a title, even if some are lacking.
        above = next((row for row in grid.head if row.number == top.number - 1), Row(0, []))
        if not header and above.filled > max(typical / 2, 1) and not _has_number(above):
            top, header = above, True
    if header:
        body = [row for row in grid.head if row.number > top.number]
        if not body:
            raise InputError(f"{grid.name} has names in row {top.number}, but no data below them.")
        if (corner := _lacking_name(top, body, names)) is not None:
            top = Row(top.number, [corner, *top.cells])
            remark = "the header is one name short, so the first column is " + (
                f"named {corner!r}." if corner else "left out as row names."
            )
        elif not top.at(0) and any(row.at(0) for row in body):
            remark = "the unnamed first column is left out as row names."
        positions = _named_positions(grid, top, body)
    else:
        # A row above is a title only if it has no number: else it may be a sample with gaps.
        start = next(row for row in grid.head if row is top or _has_number(row))
        body = grid.head[grid.head.index(start) :]
        width = mode(len(row.cells) for row in body)
        used = [j for j in range(width) if any(row.at(j) for row in body)]
        positions = {f"x{j - used[0] + 1}": j for j in range(used[0], used[-1] + 1)}
    numeric = _numeric_columns(body)
    text = {j for j in positions.values() if j not in numeric and _values(body, j)}
    return Layout(body[0].number, positions, text, header, remark)


def require_table(grid: Grid) -> None:
    """Refuse text whose lines do not split into like numbers of cells."""
    widths = Counter(len(row.cells) for row in grid.head if len(row.cells) > 1)
    if 2 * max(widths.values(), default=0) < widths.total():
        raise InputError(
            f"{grid.name} is not in a format that is read: CSV, xlsx, ARFF or LIBSVM. If it is a "
            f"table, name what is between its cells, such as {option('separator', ',')}."
        )


def _has_number(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _values(rows: list[Row], j: int) -> list[str]:
    return [cell for row in rows if (cell := row.at(j)) not in MISSING]


def _numeric_columns(rows: list[Row]) -> set[int]:
    """The columns in which most values are numbers."""
    sample = (row.cells for row in rows[:: max(len(rows) // 50, 1)])
    return {j for j, cells in enumerate(zip_longest(*sample, fillvalue="")) if _is_numeric(cells)}


def _is_numeric(cells: Sequence[str]) -> bool:
    most = cells[(len(cells) - 1) // 2 :]
    if _PLAIN_LINES.fullmatch("\n".join(most) + "\n"):  # one match settles the usual column
        return True
    values = [cell for cell in cells if cell not in MISSING]
    return 2 * sum(map(is_number, values)) > len(values)


def _short_header(head: list[Row], top: Row) -> Row | None:
    """The fullest row above the data, if it is a header that is one name short."""
    start = next(k for k, row in enumerate(head) if row is top or _has_number(row))
    above = max(reversed(head[:start]), key=lambda row: row.filled, default=None)
    if above is None or (above.filled < 3 and above.number + 1 < head[start].number):
        return None  # two cells and a gap are more likely a title
    rest = head[start + 1 :]
    if not _has_number(top) and not any(c in _values(rest, j) for j, c in enumerate(top.cells)):
        return None  # top is the header
    return above if _lacking_name(above, head[start:]) is not None else None


def _lacking_name(top: Row, body: list[Row], names: Collection[str] = ()) -> str | None:
    """If ``top`` is a header without a cell above the first column, the name for that column.

    R writes row names there, which get the name ""; UCI's files have the classes there.
    """
    k = top.filled
    if k < 2 or not all(top.cells[:k]) or any(row.at(k + 1) for row in body):
        return None
    longer = sum(len(row.cells) == len(top.cells) + 1 and bool(row.at(k)) for row in body)
    if 2 * longer <= len(body) or _has_number(top):
        return None
    first = [row.at(0) for row in body]
    if list(names) == ["class", *top.cells[:k]]:  # as in training, though no class repeats here
        return "class"
    wholes = set(filter(str.isdecimal, first))  # R calls a second copy of row 7 "7.1"
    named = (c.partition(".")[0] in wholes or not is_number(c) for c in first)
    if len(set(first)) == len(first) and all(named):
        return ""
    only_text = _numeric_columns(body) == set(range(1, k + 1))
    return "class" if only_text and not set(LABEL_NAMES) & set(map(folded, top.cells)) else None


def _top_row(head: list[Row], numeric: set[int], typical: float) -> Row:
    """The header or, if there is none, the first full row: titles have fewer cells than either."""

    def is_sample(row: Row) -> bool:
        numbers = sum(is_number(cell) for j, cell in enumerate(row.cells) if j in numeric)
        return row.filled >= typical and (2 * numbers > len(numeric) or not numeric)

    first = next((k for k, row in enumerate(head) if is_sample(row)), len(head) - 1)
    # A header may leave the corner above the row names empty.
    full = [row for row in head[:first] if row.filled + (not row.at(0)) >= typical]
    return max(full, key=lambda row: row.filled, default=head[first])


def _is_header(grid: Grid, top: Row, numeric: set[int], names: Collection[str]) -> bool:
    below = [row for row in grid.head if row.number > top.number]
    words = {j for j, cell in enumerate(top.cells) if cell not in MISSING and not is_number(cell)}
    named = sum(bool(top.at(j)) for j in numeric)
    if 2 * len(words & numeric) > named or _counts_columns(top, below):
        return True
    counts = {j: Counter(_values(below, j)) for j in words}
    fresh = {j for j in words if top.at(j) not in counts[j]}
    if set(map(folded, names)) & {folded(top.at(j)) for j in fresh}:
        return True
    if not numeric and len(fresh) == top.filled:
        return True
    # What is left: a sample with a slip or a rare class, or a header of mostly numbers.
    odd = [j for j in fresh if j in numeric or min(counts[j].values(), default=0) >= 5]
    if odd:
        raise grid.error(
            top.number,
            None,
            f"this looks like data, but nothing below is like its {top.at(min(odd))!r}. Pass "
            f"{option('header', True)} if it names the columns, or {option('header', False)} if "
            "it is a sample.",
        )
    return False


def _counts_columns(top: Row, below: list[Row]) -> bool:
    """Whether the row starts 0, 1, 2, as pandas names columns, above values that are not whole."""
    cells = [cell for cell in top.cells if cell][:-1]
    counting = len(cells) >= 3 and cells == [str(k) for k in range(len(cells))]
    return counting and not all(row.at(1).lstrip("-").isdigit() for row in below)


def _named_positions(grid: Grid, top: Row, body: list[Row]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for j, name in enumerate(top.cells):
        if name in positions:
            raise grid.error(top.number, name, "two columns have this name. Rename one.")
        if name:
            positions[name] = j
    if not top.at(0) and any(row.at(0) for row in body):
        positions = {"": 0, **positions}  # the row names that pandas and R write
    return positions
