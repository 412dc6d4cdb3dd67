"""A table as samples and labels: for training, and for prediction with the training's recipe."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from svmqp.core.arrays import Array, Mask, require_memory
from svmqp.core.files import quoted
from svmqp.core.typeset import listing
from svmqp.core.wording import option
from svmqp.errors import InputError, warn
from svmqp.io.cells import MISSING, Grid, is_number
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import Dataset, Schema, as_classes
from svmqp.io.data.layout import Layout, find_layout, folded

MAX_CATEGORIES = 1000

_LABEL_NAMES = ("label", "target", "class")
_MEASURE = re.compile(r"[-+]?\d[\d.,]*\s*(\D{1,8})")

Values: TypeAlias = Array | pd.Categorical


class Choices(NamedTuple):
    """What the user says of a training table's columns; ``read_dataset`` describes each."""

    label: str | int | None
    missing: str
    text: str
    ignore: Sequence[str | int]
    categorical: Sequence[str | int]


def training_table(
    grid: Grid, choices: Choices, header: bool | None, decimal: str | None
) -> Dataset:
    """Read a table, and record how each of its columns became features."""
    layout = find_layout(grid, header, [choices.label] if isinstance(choices.label, str) else [])
    at = layout.positions
    ignored = [_resolve(grid, layout, key) for key in choices.ignore]
    label = _label_name(grid, layout, choices.label, ignored)
    names = [name for name in at if name not in (label, "", *ignored)]
    if not names:
        raise InputError(f"{grid.name} has no column of features beside the label, {label!r}.")
    if "" in at and "" not in (label, *ignored):
        warn(f"{grid.name}: the unnamed first column is left out as row names.", UserWarning)
    encoded = {_resolve(grid, layout, key) for key in choices.categorical}
    text = [name for name in names if at[name] in layout.text and name not in encoded]
    if text and choices.text == "error":
        raise _text_error(grid, layout, text, label if choices.label is None else None)
    for name in text:
        _check_not_measures(grid, layout, name)
    encoded.update(text, [label] * _has_codes(grid, layout, label))
    columns = Columns(grid, layout, layout.text | {at[name] for name in encoded}, decimal)
    values = {
        name: columns.words(at[name], name)
        if name in encoded
        else columns.numbers(at[name], name, f" Correct it, or pass {option('categorical', name)}.")
        for name in names
    }
    y: Values
    if at[label] in layout.text or label in encoded:
        y = columns.words(at[label], label)
    else:
        y = columns.numbers(
            at[label], label, f" For text labels, pass {option('categorical', label)}."
        )
    keep = _rows_to_keep(columns, values, choices.missing, {label: y})
    schema = {
        "format": "table",
        "label": label,
        "classes": None if isinstance(y, np.ndarray) else y[keep].unique().sort_values().tolist(),
        "missing": choices.missing,
        "has_header": layout.has_header,
        "columns": list(at),
        "features": [_feature(grid, name, values[name][keep]) for name in names],
    }
    notes = [f"The labels are taken from {label!r}."] if choices.label is None else []
    return _assemble(columns, schema, values, y, keep, notes)


def matching_table(
    grid: Grid, schema: Schema, missing: str, header: bool | None, decimal: str | None
) -> Dataset:
    """Read a table into the features of ``schema``. Its labels may be absent, wholly or in part."""
    layout = find_layout(grid, header, schema["columns"])
    at, label, classes = _match(grid, layout, schema), schema["label"], schema["classes"]
    text = {at[feature["name"]] for feature in schema["features"] if "categories" in feature}
    if label in at and classes:
        text.add(at[label])
    columns = Columns(grid, layout, layout.text | text, decimal)
    values = {
        feature["name"]: _as_in_training(columns, at[feature["name"]], feature, missing)
        for feature in schema["features"]
    }
    keep = _rows_to_keep(columns, values, missing, {})
    y: Values | None = None
    if label in at:
        y = (
            columns.words(at[label], label, classes)
            if classes
            else columns.numbers(at[label], label)
        )
    notes, used = [], set(at.values())
    if unused := [name for name, j in layout.positions.items() if j not in used]:
        notes.append(f"The model does not use {quoted(unused)}.")
    if y is not None and (unknown := pd.isna(y[keep])).any():
        if not unknown.all():
            notes.append(f"The labels are not used, since some are missing: {unknown.sum():,}.")
        y = None
    return _assemble(columns, schema, values, y, keep, notes)


def _by_fold(names: Collection[str]) -> dict[str, str]:
    """The names that letter case and spacing are not needed to tell apart, by their folded form."""
    counts = Counter(map(folded, names))
    return {folded(name): name for name in names if counts[folded(name)] == 1}


def _resolve(grid: Grid, layout: Layout, key: str | int) -> str:
    names = list(layout.positions)
    if isinstance(key, Integral) and -len(names) <= int(key) < len(names):
        return names[int(key)]
    if isinstance(key, str) and key in names:
        return key
    if isinstance(key, str) and (name := _by_fold(names).get(folded(key))):
        return name
    raise InputError(
        f"{grid.name} has no column {key!r}. Its {len(names)} columns are {quoted(names, 20)}."
    )


def _label_name(grid: Grid, layout: Layout, label: str | int | None, ignored: list[str]) -> str:
    if label is not None:
        return _resolve(grid, layout, label)
    names = [name for name in layout.positions if name not in ignored] or list(layout.positions)
    obvious = [name for name in names if folded(name) in _LABEL_NAMES]
    return obvious[0] if len(obvious) == 1 else names[-1]


def _text_error(grid: Grid, layout: Layout, text: list[str], guess: str | None) -> InputError:
    name, j = text[0], layout.positions[text[0]]
    body = (row for row in grid.head if row.number >= layout.first_row)
    row = next(row for row in body if row.at(j) not in MISSING and not is_number(row.at(j)))
    label = (
        f" The label was taken to be {guess!r}; if it is not, pass {option('label', name)} or "
        "another."
    )
    return grid.error(
        row.number,
        name,
        f"{quoted([row.at(j)])} is text. Pass {option('text', 'onehot')} for a 0/1 feature of each "
        f"value in {quoted(text)}, or {option('ignore', name)} to leave a column out."
        + (label if guess else ""),
    )


def _has_codes(grid: Grid, layout: Layout, name: str) -> bool:
    """Whether the column has a cell such as 007, whose spelling a number would lose."""
    body = (row for row in grid.head if row.number >= layout.first_row)
    return any(re.fullmatch(r"0\d+", row.at(layout.positions[name])) for row in body)


def _check_not_measures(grid: Grid, layout: Layout, name: str) -> None:
    """Numbers with a unit, such as 36.6 mm, would become a category each."""
    j = layout.positions[name]
    cells = {row.at(j) for row in grid.head if row.number >= layout.first_row} - MISSING
    units = {(match := _MEASURE.fullmatch(cell)) and match[1] for cell in cells}
    if len(cells) > 5 and len(units) == 1 and None not in units:
        raise grid.error(
            layout.first_row,
            name,
            f"the numbers carry a unit, as in {min(cells)!r}. Remove the unit, or pass "
            f"{option('categorical', name)} if they are categories.",
        )


def _match(grid: Grid, layout: Layout, schema: Schema) -> dict[str, int]:
    """The position of each training column: by name if both files have names, else by order."""
    found, label = layout.positions, schema["label"]
    features = [feature["name"] for feature in schema["features"]]
    if layout.has_header and schema["has_header"]:
        others = _by_fold(set(found) - set(schema["columns"]))
        names = {n: n if n in found else others.get(folded(n)) for n in schema["columns"]}
        if absent := [name for name in features if names[name] is None]:
            raise InputError(
                f"{grid.name} lacks {quoted(absent)}, which the model needs. Its columns are "
                f"{quoted(list(found), 20)}."
            )
        return {name: found[own] for name, own in names.items() if own is not None}
    places = [j for name, j in found.items() if name]
    every = [name for name in schema["columns"] if name]
    for order in (every, [name for name in every if name != label]):
        if len(order) == len(places):
            return dict(zip(order, places, strict=True))
    raise InputError(
        f"{grid.name} has {len(places)} columns. Without names in both files they are matched in "
        f"order, so it needs {len(every)} as in training, or {len(every) - 1} without the label."
    )


def _as_in_training(columns: Columns, j: int, feature: dict[str, Any], missing: str) -> Values:
    """A column of the kind that it had in training; a category not seen then counts as missing."""
    if "categories" not in feature:
        return columns.numbers(j, feature["name"])
    words = columns.words(j, feature["name"], feature["categories"])
    known = words.set_categories(feature["categories"])
    if (unseen := known.isna() & ~words.isna()).any():
        new = f"{quoted(list(words[unseen].unique()))} did not occur in training, unlike "
        new += quoted(feature["categories"])
        if missing == "error":
            choices = f"{option('missing', 'drop')} or {option('missing', 'fill')}"
            advice = f"To treat that as missing, pass {choices}."
            raise columns.error(unseen, feature["name"], f"{new}. {advice}")
        count = f"Such cells are treated as missing: {unseen.sum():,}."
        warn(str(columns.error(unseen, feature["name"], f"{new}. {count}")), UserWarning)
    return known


def _rows_to_keep(
    columns: Columns, values: dict[str, Values], missing: str, labels: dict[str, Values]
) -> Mask | slice:
    """The rows that the choice of ``missing`` keeps; a slice if all, so that nothing is copied."""
    needed = labels if missing == "fill" else {**values, **labels}
    gaps = {name: gap for name, column in needed.items() if (gap := pd.isna(column)).any()}
    if not gaps:
        return slice(None)
    for name, gap in gaps.items():
        if labels and gap.all():
            advice = (
                f"Choose another with {option('label', 'NAME')}"
                if name in labels
                else f"Pass {option('ignore', name)}"
            )
            raise columns.error(gap, name, f"the column has no values. {advice}.")
    lacking = np.logical_or.reduce(list(gaps.values()))
    if missing != "drop":
        name = next(name for name, gap in gaps.items() if gap[np.argmax(lacking)])
        fill = (
            "" if name in labels else f", or {option('missing', 'fill')} to fill in a typical value"
        )
        raise columns.error(
            lacking,
            name,
            f"the value is missing (rows with gaps: {lacking.sum():,} of {lacking.size:,}). Pass "
            f"{option('missing', 'drop')} to leave such rows out{fill}.",
        )
    if lacking.all():
        raise InputError(f"{columns.grid.name}: every row has a gap, in {quoted(list(gaps))}.")
    return ~lacking


def _feature(grid: Grid, name: str, values: Values) -> dict[str, Any]:
    """A column's entry in the schema. Gaps are filled by the median, or the commonest category."""
    if pd.isna(values).all():
        raise InputError(
            f"{grid.name}: the column {name!r} has no values. Pass {option('ignore', name)}."
        )
    if isinstance(values, np.ndarray):
        known = values[~np.isnan(values)]
        known.sort()  # vectorised, and so quicker than np.median's selection
        low, high = known[(known.size - 1) // 2], known[known.size // 2]
        return {"name": name, "fill": float(low / 2 + high / 2)}
    counts = values.remove_unused_categories().value_counts()
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"{grid.name}: the column {name!r} has {len(counts):,} different values, and at most "
            f"{MAX_CATEGORIES:,} are encoded. If it identifies the rows, pass "
            f"{option('ignore', name)}."
        )
    return {"name": name, "fill": counts.idxmax(), "categories": counts.index.tolist()}


def _assemble(
    columns: Columns,
    schema: Schema,
    values: dict[str, Values],
    y: Values | None,
    keep: Mask | slice,
    notes: list[str],
) -> Dataset:
    rows = columns.rows[keep]
    if len(dropped := columns.rows.difference(rows)):
        which = listing(dropped)
        notes.append(f"Rows left out for missing values: {len(dropped):,} ({which}).")
    width = sum(len(feature.get("categories", [0])) for feature in schema["features"])
    require_memory(8 * width * len(rows), f"A table of {width:,} features", "Ignore some columns.")
    features: dict[str, Array] = {}
    for feature in schema["features"]:
        name = feature["name"]
        column = values.pop(name)[keep]
        if (gaps := pd.isna(column)).any():
            column = column.copy()
            column[gaps] = feature["fill"]
            notes.append(f"Gaps in {name!r} filled with {feature['fill']!r}: {gaps.sum():,}.")
        if "categories" in feature:
            notes.append(f"{name!r} is encoded as {len(feature['categories'])} features of 0 or 1.")
            features |= {f"{name}={c}": (column == c).astype(float) for c in feature["categories"]}
        else:
            features[name] = column
    if len(features) < width:
        raise InputError(f"{columns.grid.name}: a column is named like another's 'name=value'.")
    X = pd.DataFrame(features, index=rows, copy=False)
    labels = None if y is None else pd.Series(_classes(y[keep]), rows, name=schema["label"])
    return Dataset(X, labels, schema, tuple(notes))


def _classes(labels: Values) -> Any:
    return as_classes(labels) if isinstance(labels, np.ndarray) else np.asarray(labels)
