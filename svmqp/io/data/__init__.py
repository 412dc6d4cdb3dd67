"""Data files as people have them: CSV, xlsx, ARFF and LIBSVM, compressed or not."""

from __future__ import annotations

import csv
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from svmqp.core.files import PathLike, as_path, open_text, suffix
from svmqp.errors import InputError
from svmqp.io.cells import (
    OTHER_WORKBOOKS,
    WORKBOOKS,
    Grid,
    cell_error,
    first_lines,
    read_grid,
    records,
)
from svmqp.io.data.arff import is_arff, read_arff
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import Dataset, Schema, text_columns
from svmqp.io.data.layout import Layout, find_layout, folded, require_table
from svmqp.io.data.libsvm import is_libsvm, read_libsvm
from svmqp.io.data.matching import matching_table, spelt_as_in_training
from svmqp.io.data.training import Choices, spelt_columns, training_table
from svmqp.io.formats import refuse_other_formats

__all__ = ["DataFile", "Dataset", "Schema", "read_dataset"]

_NO_SEPARATOR = "\x1f"  # a character that no text has

Missing: TypeAlias = Literal["error", "drop", "fill"]
Text: TypeAlias = Literal["error", "onehot"]
Labels: TypeAlias = Literal["classes", "numbers", "none"]
Keys: TypeAlias = str | int | Sequence[str | int]


def read_dataset(
    path: PathLike,
    label: str | int | None = None,
    *,
    missing: Missing = "error",
    text: Text = "error",
    ignore: Keys = (),
    categorical: Keys = (),
    tfidf: Keys = (),
    like: PathLike | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[Any, Any]:
    """Read the samples ``X`` (n, d) and labels ``y`` (n,) in a CSV, xlsx, ARFF or LIBSVM file.

    A table gives a DataFrame of floats and a Series, both indexed by the file's row numbers;
    LIBSVM gives a sparse array, or a dense Gram matrix if it is precomputed, and an array, or for
    several labels a DataFrame (n, k) of 0 and 1. The file may be compressed (.gz, .bz2, .xz, .zip).
    A column is given by its name (x1, x2, ... without a header) or its position from 0.

    Args:
        label: the labels' column; by default one named label, target or class, or else the last.
        missing: "drop" leaves out the rows with missing cells; "fill" puts in the column's median,
            or its commonest text.
        text: "onehot" makes a 0/1 feature, named ``column=value``, of each value of a text column.
        ignore: columns to leave out.
        categorical: columns to encode as by "onehot", even if they hold numbers.
        tfidf: columns of free text, which stay in ``X`` as strings, for a ``TfidfVectorizer``.
        like: the training file, if this is a test file. The options describe both files, ``X``
            gets the training file's features, and ``y`` is None if this file has no labels.
        header: whether a row names the columns, if the table leaves that open.
        sheet: the worksheet, if several hold data.
        separator, decimal: a table's separator and decimal mark, if it leaves them open.
        encoding: the encoding of a text file, if not UTF-8.
    """
    form = header, sheet, separator, decimal, encoding
    data = DataFile(path if like is None else like, *form).for_training(
        label, missing=missing, text=text, ignore=ignore, categorical=categorical, tfidf=tfidf
    )
    if like is not None:
        data = DataFile(path, *form).for_prediction(data.schema)
    return data.X, data.y


@dataclass(frozen=True)
class DataFile:
    """A data file, and how it is written. ``read_dataset`` describes every argument."""

    path: PathLike
    header: bool | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def for_training(
        self,
        label: str | int | None = None,
        *,
        missing: Missing = "error",
        text: Text = "error",
        ignore: Keys = (),
        categorical: Keys = (),
        tfidf: Keys = (),
        labels: Labels = "classes",
    ) -> Dataset:
        """The samples and labels, with the schema that a model needs to read later files.

        With ``labels="numbers"`` text is refused as a label, and with "none" no column is one.
        """
        _check_choice("missing", missing, ("error", "drop", "fill"))
        _check_choice("text", text, ("error", "onehot"))
        _check_choice("labels", labels, ("classes", "numbers", "none"))
        keys = _as_keys(ignore), _as_keys(categorical), _as_keys(tfidf)
        choices = Choices(label, missing, text, *keys, labels)
        if (kind := self._format()) != "libsvm":
            names = [name for name in (label, *choices.tfidf) if isinstance(name, str)]
            file = self._unsplit(names[0]) if labels == "none" and len(names) == 1 else self
            table = file._table(kind, names, partial(spelt_columns, choices=choices))
            return training_table(*table, choices)
        if label is not None or any(keys):
            raise InputError(
                f"{self.path} is in LIBSVM's format, where each line starts with its label and "
                "columns have no names: label, ignore, categorical and tfidf do not apply."
            )
        data = read_libsvm(self._path, self.encoding)
        return data._replace(y=None) if labels == "none" else data

    def for_prediction(self, schema: Schema, missing: Missing | None = None) -> Dataset:
        """The samples, in the features of ``schema``. ``missing`` is by default as in training."""
        expected = schema["format"] == "libsvm"
        if ((kind := self._format(expected)) == "libsvm") != expected:
            wanted = "a table" if schema["format"] == "table" else "a file in LIBSVM's format"
            raise InputError(f"The training data was {wanted}, and {self.path} is not.")
        if schema["format"] == "libsvm":
            return read_libsvm(self._path, self.encoding, schema)
        choice = missing or schema["missing"]
        _check_choice("missing", choice, ("error", "drop", "fill"))
        texts = text_columns(schema)
        file = self._unsplit(texts[0]) if len(texts) == len(schema["features"]) == 1 else self
        table = file._table(kind, schema["columns"], partial(spelt_as_in_training, schema=schema))
        return matching_table(*table, schema, choice)

    @property
    def _path(self) -> Path:
        return as_path(self.path)

    def _format(
        self, expects_libsvm: bool = False
    ) -> Literal["table", "arff", "libsvm", "unknown"]:
        """By the content, or else by the ending."""
        ending = suffix(self._path)
        if ending in (*WORKBOOKS, *OTHER_WORKBOOKS):
            return "table"
        if self.separator is None:
            refuse_other_formats(self._path)
        expects_libsvm |= ending in (".svm", ".libsvm", ".svmlight") and self.separator is None
        if is_libsvm(first_lines(self._path, self.encoding), expects_libsvm):
            return "libsvm"
        with open_text(self._path, self.encoding) as stream:
            if is_arff(stream):
                return "arff"
        return "table" if self.separator or ending in (".csv", ".tsv") else "unknown"

    def _unsplit(self, name: str) -> DataFile:
        """A file whose header is just this name of a free text has one cell a row."""
        if self.separator or suffix(self._path) in (*WORKBOOKS, *OTHER_WORKBOOKS):
            return self
        header = next(filter(str.strip, first_lines(self._path, self.encoding)), "")
        if folded(header.strip().strip('"')) != folded(name):
            return self
        with open_text(self._path, self.encoding) as stream:
            rows = 0  # Read leniently, a stray quotation mark would join rows without a word.
            try:
                for _ in records(stream, _NO_SEPARATOR, strict=True):
                    rows += 1
            except csv.Error:
                what = "the text is too long, or starts with a stray quotation mark."
                raise cell_error(str(self.path), rows + 1, name, what) from None
        return replace(self, separator=_NO_SEPARATOR, header=True)

    def _table(
        self, kind: str, names: Collection[str], spelt: Callable[[Grid, Layout], set[int]]
    ) -> tuple[Layout, Columns]:
        """``names`` are those that a header may have, and ``spelt`` the columns to keep as text."""
        _check_choice("header", self.header, (None, True, False))
        if kind == "arff":
            return read_arff(self._path, self.encoding)
        grid = read_grid(
            self._path, encoding=self.encoding, separator=self.separator, sheet=self.sheet
        )
        if kind == "unknown":
            require_table(grid)
        layout = find_layout(grid, self.header, names)
        return layout, Columns.of(grid, layout, spelt(grid, layout), self.decimal)


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    # The type counts too: pandas' header=0 means the opposite of header=False.
    if not any(value == choice and type(value) is type(choice) for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _as_keys(keys: Any) -> list[str | int]:
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
