"""A report, stated once and given as text, as HTML for a notebook or a page, or as a workbook.

Whatever a report holds is text in all of them: never markup, a formula or a control sequence.
"""

from __future__ import annotations

import base64
import functools
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from importlib.resources import files
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from svmqp.core.files import PathLike, as_path, replacing
from svmqp.core.typeset import amount, shown
from svmqp.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
ENDINGS = (".htm", ".html", ".xlsx")
_INLINE_ROWS = 20
_SHEET_ROWS = 2**20 - 1  # Excel's limit, less the header


@dataclass(frozen=True, eq=False)
class Section:
    """A heading, then paragraphs, a table (with its index) and, on a page, a figure.

    A float is shown by ``amount``, and a ``Decimal`` with just the places that it has.
    """

    title: str
    text: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    inline: bool = True  # False keeps it out of a result's own display


@dataclass(frozen=True, eq=False)
class Report:
    """A title and its sections."""

    title: str
    sections: Sequence[Section]

    def print(self, most_rows: int | None = None) -> None:
        """Print to standard output, with at most ``most_rows`` of each table.

        A table keeps its full width in any terminal, since a cropped number is a wrong one.
        """
        from rich.console import Console
        from rich.text import Text

        console = Console(soft_wrap=True)
        lines = [(visible(self.title), "bold")]
        for section in self.sections:
            if body := list(_lines(section, most_rows)):
                lines += [(f"\n{visible(section.title)}", "bold"), *body]
        with console.capture() as captured:  # rich would exit on a closed pipe, with its own code
            for text, style in lines:
                console.print(Text(text, style))
        printable = captured.get().encode(console.encoding, "backslashreplace")
        print(printable.decode(console.encoding), end="")

    def text(self) -> str:
        """The inline form as plain text: no headings, and only the start of a long table."""
        blocks = [[text for text, _ in _lines(s, _INLINE_ROWS)] for s in self._inline]
        title = [visible(self.title)] if self.title else []
        blocks[0] = title + [""] * bool(title and not self._inline[0].text) + blocks[0]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def html(self) -> str:
        """The inline form, for a notebook."""
        return str(_template().inline(self.title, self._inline, _INLINE_ROWS))

    @property
    def _inline(self) -> list[Section]:
        return [section for section in self.sections if section.inline]

    def write(self, path: PathLike) -> None:
        """Write a page or a workbook, as the name's ending says."""
        ending = as_path(path).suffix.lower()
        if ending not in ENDINGS:
            raise InputError(f"Cannot write {path}: end its name in .html or .xlsx.")
        (self._write_xlsx if ending == ".xlsx" else self._write_html)(path)

    def _write_html(self, path: PathLike) -> None:
        """One page that needs no other file, no script and no network."""
        with replacing(path) as scratch:
            scratch.write_text(_template().page(self), encoding="utf-8")

    def _write_xlsx(self, path: PathLike) -> None:
        """All paragraphs on the first sheet, then a sheet for each table."""
        from openpyxl import Workbook

        book = Workbook()
        book.remove(book.active)
        lines = [[self.title]]
        for section in self.sections:
            if section.text:
                lines += [[""], [section.title], *([paragraph] for paragraph in section.text)]
        _add_sheet(book, "Summary", lines)
        for section in self.sections:
            if section.table is not None:
                if len(section.table) > _SHEET_ROWS:
                    raise InputError(f"A worksheet holds {_SHEET_ROWS:,} rows; use JSON instead.")
                _add_sheet(book, section.title, list(_records(section.table)))
        with replacing(path) as scratch:
            book.save(scratch)


class Displayed:
    """The base of results, which show their report as text and, in a notebook, as HTML."""

    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


@functools.cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(visible=visible, cells=_cells, numeric=_numeric, png=_png)
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(source).module


def _lines(section: Section, most_rows: int | None) -> Iterator[tuple[str, str]]:
    """The section's text, and the style of each part."""
    yield from ((visible(paragraph), "") for paragraph in section.text)
    if section.table is not None:
        header, *lines = _aligned(section.table.iloc[:most_rows])
        if hidden := len(section.table) - len(lines):
            lines.append(f"... and {hidden:,} more")
        yield header, "underline"
        yield "\n".join(lines), ""


def visible(text: object) -> str:
    """The text, with each control character spelt out as its escape."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def _records(table: pd.DataFrame) -> Iterator[Sequence[Any]]:
    yield [table.index.name or "", *table.columns]
    yield from table.itertuples(name=None)


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [[_shown(value) for value in record] for record in _records(table)]


def _shown(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Fraction):
        return shown(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "n/a" if math.isnan(value) else amount(float(value))
    return visible(value)


def _numeric(table: pd.DataFrame) -> list[bool]:
    """Which columns are set flush right; the index comes first."""
    return [False] + [
        column.dtype.kind in "iuf" or any(isinstance(value, Decimal | Fraction) for value in column)
        for _, column in table.items()
    ]


def _aligned(table: pd.DataFrame) -> Iterator[str]:
    # Not rich.table, which crops to the terminal and takes seconds for thousands of rows.
    cells, numeric = _cells(table), _numeric(table)
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for record in cells:
        padding = (" " * (w - cell_len(text)) for w, text in zip(widths, record, strict=True))
        parts = zip(record, padding, numeric, strict=True)
        yield "  ".join(pad + text if right else text + pad for text, pad, right in parts).rstrip()


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=144, bbox_inches="tight")
    return base64.b64encode(image.getvalue()).decode()


def _add_sheet(book: Any, title: str, records: Sequence[Sequence[Any]]) -> None:
    from openpyxl.styles import Font

    sheet = book.create_sheet(re.sub(r"[\\/*?:\[\]]", " ", visible(title))[:31])
    for i, record in enumerate(records, 1):
        for j, value in enumerate(map(plain, record), 1):
            if value is None or isinstance(value, int | float):
                sheet.cell(i, j, value)
                continue
            cell = sheet.cell(i, j, text := visible(value))
            # Otherwise "=..." would be a formula, and "#N/A" an error.
            cell.data_type, cell.quotePrefix = "s", text.startswith(("=", "+", "-", "@"))
    for head, column in zip(sheet[1], zip(*records, strict=True), strict=True):
        head.font = Font(bold=True)
        width = max(12, *(cell_len(_shown(value)) for value in column))
        sheet.column_dimensions[head.column_letter].width = min(width, 100) + 2
    sheet.freeze_panes = "A2"


def plain(value: Any) -> Any:
    """``value`` in the types that JSON and a worksheet have. A table becomes a dict of its rows."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(entry) for entry in value]
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 and abs(value) < 2**53 else shown(value)
    if isinstance(value, Decimal):
        value = float(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
