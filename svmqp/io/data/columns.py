"""The body of a table, a column at a time, as numbers or as words."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from svmqp.core.arrays import Array
from svmqp.core.files import quoted
from svmqp.errors import InputError, warn
from svmqp.io.cells import MISSING, Grid, not_a_number, number, tidy
from svmqp.io.data.layout import Layout

_TOTALS = {"total", "totals", "sum", "grand total"}


class Columns:
    """The cells below the header. Those at the ``text`` positions are kept as they are spelt."""

    def __init__(
        self, grid: Grid, layout: Layout, text: Collection[int], decimal: str | None
    ) -> None:
        self.grid = grid
        self.decimal = grid.decimal_mark(layout.first_row, decimal)
        self._frame = grid.frame(layout.first_row, self.decimal, text)
        self.rows = self._frame.index
        for j in set(self._frame.columns) - set(layout.positions.values()):
            if len(stray := self._frame.pop(j).dropna()):
                what = f"cell {j + 1}, {quoted([stray.iloc[0]])}, is in a column with no name."
                raise grid.error(stray.index[0], None, what)
        self._check_last_row()

    def words(self, j: int, name: str, known: Sequence[str] = ()) -> pd.Categorical:
        """The column's text, with its categories in order and NaN for a missing cell.

        Other spellings of a word take the ``known`` one, or else, with a warning, the commonest.
        """
        codes, values = pd.factorize(self._frame[j])
        words = [tidy(str(value)) for value in values]
        by_count = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        usual = {_essence(word): word for word in known}
        for k in by_count:
            if words[k] not in MISSING:
                word = usual.setdefault(_essence(words[k]), words[k])
                if word != words[k] and not known:
                    change = f"{quoted([words[k]])} is read as {quoted([word])}."
                    warn(str(self.error(codes == k, name, change)), UserWarning)
                words[k] = word
        categories = pd.Index(sorted(set(words) - MISSING))
        recode = np.append(categories.get_indexer(words), -1)
        return pd.Categorical.from_codes(recode[codes], categories)

    def numbers(self, j: int, name: str, advice: str = "") -> Array:
        """The column's finite numbers, with NaN for a missing cell."""
        column = self._frame[j]
        if column.dtype.kind in "fiu":
            values = column.to_numpy(np.float64)
        else:
            codes, cells = pd.factorize(column)
            parsed = [self._number(cell) for cell in cells]
            if None in parsed:
                k = parsed.index(None)
                raise self.error(codes == k, name, not_a_number(str(cells[k]).strip()) + advice)
            values = np.array([*parsed, np.nan])[codes]
        if np.isinf(values).any():
            raise self.error(np.isinf(values), name, "the value is infinite.")
        return values

    def error(self, where: Any, name: str, what: str) -> InputError:
        """An error at the first row of a mask."""
        return self.grid.error(self.rows[np.argmax(where)], name, what)

    def _number(self, cell: Any) -> float | None:
        if isinstance(cell, bool | np.bool_):
            return None
        if not isinstance(cell, str):
            return float(cell)  # pandas reads in blocks, and some blocks held only numbers
        return np.nan if cell.strip() in MISSING else number(cell, self.decimal)

    def _check_last_row(self) -> None:
        """A row of totals would pass for a sample of one more class."""
        first = self._frame.iloc[:, 0]
        word = first.iloc[-1]
        total = isinstance(word, str) and word.strip(" :").lower() in _TOTALS
        if total and len(first) > 2 and (first == word).sum() == 1:
            what = f"{word!r} looks like a row of totals, not a sample. Remove it."
            raise self.grid.error(self.rows[-1], None, what)


def _essence(word: str) -> str:
    """What ``Male``, ``male.`` and ``male`` share. Codes as short as ``Aa`` and ``AA`` differ."""
    plain = unicodedata.normalize("NFKC", word).removesuffix(".")
    return plain.casefold() if len(plain) > 2 or plain.casefold() == "no" else plain
