"""A training table as samples and labels, with the schema that records how it was read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from svmqp.core.files import quoted
from svmqp.core.wording import option
from svmqp.errors import InputError, warn
from svmqp.io.cells import MISSING, Grid, is_number
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import Dataset
from svmqp.io.data.features import Values, assemble, gaps_of, rows_to_keep
from svmqp.io.data.layout import LABEL_NAMES, Layout, by_fold, folded

MAX_CATEGORIES = 1000

_CODE = re.compile(r"0\d+")
_MEASURE = re.compile(r"[-+]?\d[\d.,]*\s*(\D{1,8})")


class Choices(NamedTuple):
    """What the user says of a training table's columns; ``read_dataset`` describes each."""

    label: str | int | None
    missing: str
    text: str
    ignore: Sequence[str | int]
    categorical: Sequence[str | int]
    tfidf: Sequence[str | int]
    labels: str


def spelt_columns(grid: Grid, layout: Layout, choices: Choices) -> set[int]:
    """The positions to read as text for training: also labels such as 007, which a number loses."""
    body = [row for row in grid.head if row.number >= layout.first_row]
    at, keys = layout.positions, (*choices.categorical, *choices.tfidf)
    unused = {_resolve(grid.name, layout, key) for key in (*choices.ignore, *choices.tfidf)}
    unused |= {name for name, j in at.items() if all(row.at(j) in MISSING for row in body)}
    label = at[_label_name(grid.name, layout, choices.label, unused)]
    codes = choices.labels == "classes" and any(_CODE.fullmatch(row.at(label)) for row in body)
    encoded = {at[_resolve(grid.name, layout, key)] for key in keys}
    return layout.text | encoded | ({label} if codes else set())


def training_table(layout: Layout, columns: Columns, choices: Choices) -> Dataset:
    """The samples of a table, with a record of how each of its columns became features."""
    at, table, void = layout.positions, columns.name, columns.empty()
    ignored = {_resolve(table, layout, key) for key in choices.ignore}
    empty = [name for name, j in at.items() if j in void and name not in ignored]
    prose = {_resolve(table, layout, key) for key in choices.tfidf}
    encoded = {_resolve(table, layout, key) for key in choices.categorical}
    label = None
    if choices.labels != "none":
        label = _label_name(table, layout, choices.label, {*ignored, *empty, *prose})
    if twice := sorted(prose & {label, *encoded}):
        raise InputError(
            f"{table}: {twice[0]!r} cannot be free text and also "
            f"{'the label' if twice[0] == label else 'categorical'}."
        )
    unused = {label, "", *ignored, *empty}
    names = [name for name in at if name not in unused]
    if not names:
        beside = "" if label is None else f" beside the label, {label!r}"
        raise InputError(f"{table} has no column of features{beside}.")
    if layout.remark and "" not in (label, *ignored):
        warn(f"{table}: {layout.remark}", UserWarning)
    guess = label if choices.label is None else None
    notes = [] if guess is None else [f"The labels are taken from {label!r}."]
    if empty:
        notes.append(f"Empty columns are left out: {quoted(empty)}.")
    if guess is not None and set(LABEL_NAMES) & set(map(folded, empty)):
        warn(f"{table}: {notes[1]} {notes[0]}", UserWarning)
    encoded.update(name for name in names if columns.declared(at[name]) and name not in prose)
    text = [name for name in names if at[name] in layout.text and name not in encoded | prose]
    for name in text:
        _check_not_measures(columns, at[name], name)
    if guess is not None and columns.is_prose(at[guess]) and columns.identifies_rows(at[guess]):
        advice = f"Pass {option('tfidf', guess)} to learn from its words"
        what = f"this column is taken for the labels, but it holds free text. {advice}"
        raise columns.error(0, guess, f"{what}, or {option('label', guess)} if these are classes.")
    if text and choices.text == "error":
        raise _text_error(columns, at, text, guess)
    encoded.update(text)
    values = {name: _column(columns, at[name], name, encoded, prose) for name in names}
    y = None if label is None else _labels(layout, columns, label, encoded, choices.labels)
    labels = {} if label is None or y is None else {label: y}
    keep = rows_to_keep(columns, values, choices.missing, labels)
    filled = set(at.values()) - void  # without a header, a later file shows no empty margins
    first, last = min(filled), max(filled)
    classes = y[keep].unique().sort_values().tolist() if isinstance(y, pd.Categorical) else None
    schema = {
        "format": "table",
        "label": label,
        "classes": classes,
        "missing": choices.missing,
        "has_header": layout.has_header,
        "columns": [name for name, j in at.items() if first <= j <= last],
        "features": [_feature(table, name, values[name][keep]) for name in names],
    }
    for name in names:
        if name in encoded and columns.identifies_rows(at[name]):
            warn(
                f"{table}: nearly every row has its own value of {name!r}, so a model will learn "
                f"its rows by heart and be useless on new ones. {_ignore_or_tfidf(name)}",
                UserWarning,
            )
    return assemble(columns, schema, values, y, keep, notes)


def _column(columns: Columns, j: int, name: str, encoded: set[str], prose: set[str]) -> Values:
    if name in prose:
        return columns.texts(j)
    if name in encoded:
        return columns.words(j, name)
    return columns.numbers(j, name, f" Correct it, or pass {option('categorical', name)}.")


def _labels(layout: Layout, columns: Columns, label: str, encoded: set[str], kind: str) -> Values:
    j = layout.positions[label]
    if kind == "numbers":
        other = f" A regression predicts numbers; name their column with {option('label', 'NAME')}."
        return columns.numbers(j, label, other * (j in layout.text))
    if j in layout.text or label in encoded or _has_codes(columns, j):
        return columns.words(j, label)
    return columns.numbers(j, label, f" For text labels, pass {option('categorical', label)}.")


def _ignore_or_tfidf(name: str) -> str:
    return (
        f"Pass {option('ignore', name)} to leave it out or, if it is free text, "
        f"{option('tfidf', name)} to learn from its words."
    )


def _resolve(table: str, layout: Layout, key: str | int) -> str:
    if isinstance(key, str) and key in layout.positions:
        return key
    names = list(layout.positions)
    if isinstance(key, Integral) and -len(names) <= int(key) < len(names):
        return names[int(key)]
    if isinstance(key, str) and (name := by_fold(names).get(folded(key))):
        return name
    raise InputError(
        f"{table} has no column {key!r}. Its {len(names)} columns are {quoted(names, 20)}."
    )


def _label_name(table: str, layout: Layout, label: str | int | None, unused: set[str]) -> str:
    if label is not None:
        return _resolve(table, layout, label)
    names = [name for name in layout.positions if name not in unused] or list(layout.positions)
    obvious = [name for name in names if name.strip("_ ").casefold() in LABEL_NAMES]
    return obvious[0] if len(obvious) == 1 else names[-1]


def _text_error(
    columns: Columns, at: dict[str, int], text: list[str], guess: str | None
) -> InputError:
    """Columns that identify the rows come first, since encoding the others would encode them."""
    unique = [name for name in text if columns.identifies_rows(at[name])]
    prose = [name for name in text if columns.is_prose(at[name])]
    name = (prose or unique or text)[0]
    cells = pd.Series(columns[at[name]], dtype=object)
    known = [cell for cell in cells.dropna().unique() if cell.strip() not in MISSING]
    word = next((cell for cell in known if not is_number(cell)), known[0])
    if prose:
        advice = (
            f"Pass {option('tfidf', name)} to learn from the words of this free text, or "
            f"{option('ignore', name)} to leave it out."
        )
    elif unique:
        advice = (
            f"Nearly every row has its own value of {quoted(unique)}, which tells a model nothing. "
            + _ignore_or_tfidf(name)
        )
    else:
        advice = (
            f"Pass {option('text', 'onehot')} for a 0/1 feature of each value in {quoted(text)}, "
            f"or {option('ignore', name)} to leave a column out."
        )
    if guess:
        other = next((name for name in text if name not in unique + prose), "NAME")
        advice += (
            f" The label was taken to be {guess!r}; if it is not, pass {option('label', other)} or "
            "another."
        )
    return columns.error(cells == word, name, f"{quoted([word.strip()])} is text. {advice}")


def _has_codes(columns: Columns, j: int) -> bool:
    """Whether the column was kept as it is spelt, and has a cell such as 007."""
    return any(_CODE.fullmatch(str(cell).strip()) for cell in columns.cells.get(j, ())[:1000])


def _check_not_measures(columns: Columns, j: int, name: str) -> None:
    """Numbers with a unit, such as 36.6 mm, would become a category each."""
    cells = {cell.strip() for cell in columns[j][:1000] if isinstance(cell, str)} - MISSING
    units = {(match := _MEASURE.fullmatch(cell)) and match[1] for cell in cells}
    if len(cells) > 5 and len(units) == 1 and None not in units:
        other = f", or pass {option('categorical', name)} if they are categories"
        what = f"the numbers carry a unit, as in {min(cells)!r}. Remove the unit"
        raise columns.error(0, name, f"{what}{'' if columns.identifies_rows(j) else other}.")


def _feature(table: str, name: str, values: Values) -> dict[str, Any]:
    """A column's entry in the schema. Gaps are filled by the median, or the commonest category."""
    if isinstance(values, pd.Series):
        if not values.str.contains(r"\w\w").any():
            raise InputError(f"{table}: {name!r} holds no word of two or more letters or digits.")
        return {"name": name, "fill": "", "tfidf": True}
    known = values.copy() if (gaps := gaps_of(values)) is None else values[~gaps]
    if not known.size:
        raise InputError(f"{table}: no row with a label has a value of {name!r}. Ignore it.")
    if isinstance(known, np.ndarray):
        known.sort()  # vectorised, and so quicker than np.median's selection
        low, high = known.item((known.size - 1) // 2), known.item(known.size // 2)
        return {"name": name, "fill": low / 2 + high / 2}
    counts = known.remove_unused_categories().value_counts()
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"{table}: the column {name!r} has {len(counts):,} different values, and at most "
            f"{MAX_CATEGORIES:,} are encoded. {_ignore_or_tfidf(name)}"
        )
    return {"name": name, "fill": counts.idxmax(), "categories": counts.index.tolist()}
