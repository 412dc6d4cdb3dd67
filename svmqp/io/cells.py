"""A CSV file or a worksheet as rows of text cells, and a cell as a number."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from svmqp.core.files import open_text, quoted, suffix
from svmqp.core.wording import option
from svmqp.errors import InputError
from svmqp.io.formats import refuse_other_formats
from svmqp.io.workbooks import Sheet, sheets_as_csv

WORKBOOKS = (".xlsx", ".xlsm")
MISSING = frozenset(
    spelling
    for word in ("", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null")
    for spelling in (word, word.lower(), word.upper())
)

_HEAD_ROWS, _HEAD_CELLS = 1000, 50_000  # how much of a table is looked at to learn its layout
_RUN_CELLS, _RUN_ROWS = 2**21, 2**15  # parsed at once, at most; longer runs overflow the cache
_WIDE = 500
_LONGEST_CELL = 2**26  # characters
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_CURRENCY = re.compile(r"^([+-]?)\s*[$€£¥]\s*|(?<=\d)\s*[$€£¥]$")
_ACCOUNTING = re.compile(r"[$€£¥]\s*\((\d.*)\)|\([$€£¥]\s*(\d.*)\)|[$€£¥]\s*-|-\s+[$€£¥]")
_PLAIN = re.compile(r"-?\d+(\.\d*)?")
_WORD = re.compile(r"[^\W\diI]")  # starts with a letter, and is not inf
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}\s'’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def tidy(cell: str) -> str:
    """The cell without surrounding spaces, and with each accented letter in its one usual form."""
    return unicodedata.normalize("NFC", cell.strip())


def number(cell: str, decimal: str = ".") -> float | None:
    """The value of a cell such as ``-1,234.5``, ``$25``, ``($25)`` or ``15%``, or None."""
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    if _WORD.match(cell):
        return None
    text = cell.strip().replace("−", "-").replace("–", "-")
    if booked := _ACCOUNTING.fullmatch(text):
        text = f"-{booked[1] or booked[2]}" if booked.lastindex else "0"
    text = _CURRENCY.sub(r"\1", text)
    if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
        return -math.inf if text[0] == "-" else math.inf
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER[decimal].fullmatch(digits):
        return None
    plain = re.sub(rf"[^\d{decimal}eE+-]", "", digits).replace(",", ".")
    return float(plain) if digits == text else float(plain) / 100


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if _WORD.match(cell):
        return False
    return number(cell) is not None or number(cell, ",") is not None


def cell_error(table: str, row: int, column: str | None, what: str) -> InputError:
    """An error that starts with its place in a table."""
    place = "" if column is None else f", column {column!r}"
    return InputError(f"{table}, row {row}{place}: {what}")


class Row(NamedTuple):
    """A row's number, as a spreadsheet counts from 1, and its cells without surrounding spaces."""

    number: int
    cells: list[str]

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Grid:
    """A table of cells, read afresh on each pass so that a large one is never held as text.

    ``name`` starts its messages, and ``head`` holds its first rows that are not blank.
    A worksheet also has a ``title``, defined ``names``, and ``formulas`` by row and position.
    """

    def __init__(
        self, name: str, opener: Callable[[], AbstractContextManager[IO[str]]], separator: str
    ) -> None:
        self.name, self._open, self._separator = name, opener, separator
        self.title, self.names, self.formulas = "", dict[str, str](), dict[tuple[int, int], str]()
        with closing(self.rows()) as rows:
            self.head = _head(rows)

    def rows(self) -> Generator[Row]:
        """Every row that is not blank."""
        with self._open() as stream:
            try:
                yield from _rows(stream, self._separator)
            except csv.Error as error:
                raise InputError(f"{self.name}: {error}. Is a quotation mark left open?") from None

    def error(self, row: int, column: str | None, what: str) -> InputError:
        return cell_error(self.name, row, column, what)

    def decimal_mark(self, first_row: int, given: str | None = None) -> str:
        """The mark that the numbers from ``first_row`` on show; an error if they leave it open."""
        if given is not None:
            if given not in _NUMBER:
                raise InputError(f"decimal must be '.' or ',', not {given!r}.")
            return given
        votes, doubt = self._votes(row for row in self.head if row.number >= first_row)
        if doubt and not votes:
            votes, _ = self._votes(row for row in self.rows() if row.number >= first_row)
        if doubt and not votes:
            raise self.error(
                doubt[0],
                None,
                f"the mark in {doubt[1]!r} may set off decimals or thousands. Say which is the "
                f"decimal mark: {option('decimal', '.')} or {option('decimal', ',')}.",
            )
        return "," if votes[","] > votes["."] else "."

    def _votes(self, rows: Iterable[Row]) -> tuple[Counter[str], tuple[int, str] | None]:
        """How many cells are numbers under one mark alone, and the first that fits both."""
        votes: Counter[str] = Counter()
        doubt = None
        for row in rows:
            for cell in row.cells:
                if "." not in cell and "," not in cell:
                    continue
                marks = [mark for mark in _NUMBER if number(cell, mark) is not None]
                english = self._separator == "," and ("," not in cell or cell[0] in "$£")
                if len(marks) == 1 or (marks and english):
                    votes[marks[0]] += 1
                elif marks and ("," in cell or self._separator == ";"):
                    doubt = doubt or (row.number, cell)
                if votes.total() > 1000:
                    break
            if votes.total() > 100:
                break
        return votes, doubt

    def frame(self, first_row: int, decimal: str, text: Collection[int]) -> pd.DataFrame:
        """The rows from ``first_row`` on, by row number and column position, at pandas' speed.

        The ``text`` columns come as they are spelt. The others come as numbers, with NaN for a
        missing cell, or as objects if some cell is not a plain number. A blank row is all NaN.
        """
        width = max(len(row.cells) for row in self.head) + 1  # the last catches overlong rows
        columns: dict[str, Any] = {
            "dtype": dict.fromkeys(text, object),  # "category" would read 007 as 7
            "na_values": {j: [""] if j in text else MISSING for j in range(width)},
        }
        if width > _WIDE:  # those two cost pandas much for each column, and these for each cell
            columns = {"converters": dict.fromkeys(text, _as_spelt), "na_values": MISSING}
        with self._open() as stream:
            for _ in islice(records(stream, self._separator), first_row - 1):
                pass
            try:
                runs = pd.read_csv(
                    stream,
                    sep=self._separator,
                    names=range(width),
                    **columns,
                    keep_default_na=False,
                    decimal=decimal,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    # Left to join its own runs of rows, pandas warns of columns of mixed types.
                    low_memory=False,
                    chunksize=min(max(_RUN_CELLS // width, 2000), _RUN_ROWS),
                )
                frames = list(runs)
            except pd.errors.ParserError as error:
                raise self._parser_error(width, error) from None
        frame = pd.concat(frames) if len(frames) > 1 else frames[0]
        frame.index = pd.RangeIndex(first_row, first_row + len(frame), name="row")
        return frame

    def _parser_error(self, width: int, error: Exception) -> InputError:
        last = 0
        for last, cells in self.rows():
            if len(cells) > width:
                return self.error(last, None, f"it has {len(cells)} cells, more than those above.")
        return self.error(last, None, f"a quotation mark may be left open ({error}).")


def read_grid(
    path: Path,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    wanted: Callable[[Row], bool] = lambda row: row.filled > 1 and any(map(is_number, row.cells)),
) -> Grid:
    """The table in a text file or a workbook; of several sheets, the one with a ``wanted`` row."""
    if path.name.startswith("~$") and suffix(path) in WORKBOOKS and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is not a workbook: Excel gives such a name to the lock file that it keeps "
            f"while {path.name[2:]} is open. Read that one."
        )
    if suffix(path) in OTHER_WORKBOOKS:
        raise InputError(f"{path} is a kind of workbook that is not read. Save it as xlsx or CSV.")
    if suffix(path) in WORKBOOKS:
        grid = _worksheet(path, sheet, wanted)
    elif sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    elif separator is not None and (len(separator) != 1 or separator in '\r\n"'):
        raise InputError(f"separator must be one character, such as ';', not {separator!r}.")
    else:
        if separator is None:
            refuse_other_formats(path)
        opener = partial(open_text, path, encoding)
        grid = Grid(str(path), opener, separator or _separator(first_lines(path, encoding)))
    if not grid.head:
        raise InputError(f"{grid.name} is empty.")
    return grid


def first_lines(path: Path, encoding: str | None) -> list[str]:
    """The start of a text file: enough to tell its format."""
    with open_text(path, encoding) as stream:
        lines = stream.readlines(2**20)[:100]
    if any("\0" in line for line in lines):
        raise InputError(
            f"{path} is not text. If it is UTF-16, pass {option('encoding', 'utf-16')}."
        )
    return lines


def _as_spelt(cell: str) -> str | None:
    """A space after NA keeps pandas from making NaN of it, so that its row is not blank."""
    return f"{cell} " if cell and cell in MISSING else cell or None


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """The cells of each row. A cell may be a whole document, which ``csv`` refuses by default."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=not strict, strict=strict)
    while True:
        limit = csv.field_size_limit(_LONGEST_CELL)  # the whole process shares it
        try:
            record = next(reader, None)
        finally:
            csv.field_size_limit(limit)
        if record is None:
            return
        yield record


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    for count, record in enumerate(records(lines, separator), 1):
        if any(cells := list(map(str.strip if "".join(record).isascii() else tidy, record))):
            yield Row(count, cells)


def _head(rows: Iterable[Row]) -> list[Row]:
    head, size = [], 0
    for row in islice(rows, _HEAD_ROWS):
        head.append(row)
        size += len(row.cells)
        if size > _HEAD_CELLS and len(head) >= 20:
            break
    return head


def _separator(lines: list[str]) -> str:
    """Of the separators that split most rows, the one that lays bare the most numbers.

    Free text has numbers and commas of its own, so there one that splits all rows alike is better.
    """
    tables: dict[str, list[list[str]]] = {}

    def score(separator: str) -> tuple[int, int]:
        if not any(separator in line for line in lines):
            return 0, 0
        try:
            rows = [row.cells for row in _head(_rows(lines, separator))]
        except csv.Error:  # a cell is too long, which reading will report
            rows = []
        tables[separator] = rows
        split = [cells for cells in rows if len(cells) > 1]
        if not split or 3 * len(split) < len(rows):
            return 0, 0
        numbers = sum(is_number(cell) for cells in split for cell in cells[:50])
        return numbers, max(Counter(map(len, split)).values())

    scores = {separator: score(separator) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    if not any(scores[best]):
        return " " if tables.get(",") != [] and score(" ")[0] else ","
    even = [s for s, (_, alike) in scores.items() if alike and alike >= 0.9 * len(tables[s])]
    prose = [s for s in even if is_prose(max(cells, key=len) for cells in tables[s])]
    return prose[0] if prose and best not in even else best


def is_prose(cells: Iterable[str]) -> bool:
    """Whether most of the cells have four words or more."""
    lengths = [len(cell.split(maxsplit=3)) for cell in cells]
    return 2 * lengths.count(4) > len(lengths)


def _worksheet(path: Path, sheet: str | None, wanted: Callable[[Row], bool]) -> Grid:
    def grid(title: str, content: Sheet) -> Grid:
        made = Grid(f"{path}, sheet {title!r}", lambda: nullcontext(io.StringIO(content.text)), ",")
        made.title, made.names, made.formulas = title, content.names, content.formulas
        return made

    grids = {title: grid(title, content) for title, content in sheets_as_csv(path, sheet).items()}
    filled = [title for title in grids if grids[title].head] or list(grids)[:1]
    titles = [title for title in filled if any(map(wanted, grids[title].head))] or filled
    if len(titles) != 1:
        raise InputError(
            f"{path} has the sheets {quoted(titles)}. Choose one with {option('sheet', 'NAME')}."
        )
    return grids[titles[0]]


def not_a_number(cell: str) -> str:
    """The sentence for a cell that should be a number and is not."""
    if cell.startswith("="):
        return f"the formula {quoted([cell])} has no saved result. Save it from a spreadsheet."
    if is_number(cell):
        marks = f"{option('decimal', '.')} or {option('decimal', ',')}"
        return f"{cell!r} has another decimal mark than the table: {marks}?"
    return f"{quoted([cell])} is not a number."
