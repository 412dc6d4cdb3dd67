"""Where the data of a table starts, what its columns are called, and which of them hold text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from statistics import median, mode
from typing import NamedTuple

from svmqp.core.wording import option
from svmqp.errors import InputError
from svmqp.io.cells import MISSING, Grid, Row, is_number


class Layout(NamedTuple):
    """The first row of data, each column's position by name, and the positions that hold text.

    Without a header, the columns are called x1, x2, ...
    """

    first_row: int
    positions: dict[str, int]
    text: set[int]
    has_header: bool


def folded(name: str) -> str:
    """A name without its letter case and spacing: ``Body_Mass`` is ``body mass``."""
    return " ".join(name.replace("_", " ").casefold().split())


def find_layout(grid: Grid, header: bool | None, names: Collection[str] = ()) -> Layout:
    """Learn the layout from the table's first rows. ``names`` are those that a header may have."""
    typical = median(row.filled for row in grid.head)
    numeric = _numeric_columns(
        grid.head[len(grid.head) // 2 :] if len(grid.head) < 20 else grid.head
    )
    top = _top_row(grid.head, numeric, typical)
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
    return Layout(body[0].number, positions, text, header)


def _has_number(row: Row) -> bool:
    return any(map(is_number, row.cells))


def _values(rows: list[Row], j: int) -> list[str]:
    return [cell for row in rows if (cell := row.at(j)) not in MISSING]


def _numeric_columns(rows: list[Row]) -> set[int]:
    """The columns in which most values are numbers."""
    sample = rows[:: max(len(rows) // 50, 1)]
    columns = (_values(sample, j) for j in range(max(len(row.cells) for row in rows)))
    return {j for j, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(cells)}


def _top_row(head: list[Row], numeric: set[int], typical: float) -> Row:
    """The header or, if there is none, the first full row: titles have fewer cells than either."""

    def is_sample(row: Row) -> bool:
        numbers = sum(is_number(row.at(j)) for j in numeric)
        return row.filled >= typical and (2 * numbers > len(numeric) or not numeric)

    first = next((k for k, row in enumerate(head) if is_sample(row)), len(head) - 1)
    # A header may leave the corner above the row names empty.
    full = [row for row in head[:first] if row.filled + (not row.at(0)) >= typical]
    return max(full, key=lambda row: row.filled, default=head[first])


def _is_header(grid: Grid, top: Row, numeric: set[int], names: Collection[str]) -> bool:
    below = [row for row in grid.head if row.number > top.number]
    words = {j for j, cell in enumerate(top.cells) if cell not in MISSING and not is_number(cell)}
    counts = {j: Counter(_values(below, j)) for j in words}
    fresh = {j for j in words if top.at(j) not in counts[j]}
    if set(map(folded, names)) & {folded(top.at(j)) for j in fresh}:
        return True
    if _counts_columns(top, below):
        return True
    named = sum(bool(top.at(j)) for j in numeric)
    if 2 * len(words & numeric) > named or (not numeric and len(fresh) == top.filled):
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
