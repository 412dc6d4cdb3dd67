"""A later table, read into the features of the training table."""

from __future__ import annotations

from typing import Any

import pandas as pd

from svmqp.core.files import quoted
from svmqp.core.wording import option
from svmqp.errors import InputError, warn
from svmqp.io.cells import Grid
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import Dataset, Schema
from svmqp.io.data.features import Values, assemble, rows_to_keep
from svmqp.io.data.layout import Layout, by_fold, folded


def spelt_as_in_training(grid: Grid, layout: Layout, schema: Schema) -> set[int]:
    """The positions to read as text for prediction."""
    at = _match(grid.name, layout, schema)
    names = [
        feature["name"] for feature in schema["features"] if {"categories", "tfidf"} & {*feature}
    ]
    names += [schema["label"]] * bool(schema["classes"])
    return layout.text | {at[name] for name in names if name in at}


def matching_table(layout: Layout, columns: Columns, schema: Schema, missing: str) -> Dataset:
    """A table in the features of ``schema``. Its labels may be absent, wholly or in part."""
    at, label, classes = _match(columns.name, layout, schema), schema["label"], schema["classes"]
    values = {
        feature["name"]: _as_in_training(columns, at[feature["name"]], feature, missing)
        for feature in schema["features"]
    }
    keep = rows_to_keep(columns, values, missing, {})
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
    return assemble(columns, schema, values, y, keep, notes)


def _match(table: str, layout: Layout, schema: Schema) -> dict[str, int]:
    """The position of each training column: by name if both files have names, else by order."""
    found, label = layout.positions, schema["label"]
    features = [feature["name"] for feature in schema["features"]]
    if layout.has_header and schema["has_header"]:
        others = by_fold(set(found) - set(schema["columns"]))
        names = {n: n if n in found else others.get(folded(n)) for n in schema["columns"]}
        if absent := [name for name in features if names[name] is None]:
            raise InputError(
                f"{table} lacks {quoted(absent)}, which the model needs. Its columns are "
                f"{quoted(list(found), 20)}."
            )
        return {name: found[own] for name, own in names.items() if own is not None}
    places = [j for name, j in found.items() if name]
    every = [name for name in schema["columns"] if name]
    for order in (every, [name for name in every if name != label]):
        if len(order) == len(places):
            return dict(zip(order, places, strict=True))
    fewer = "" if label is None else f", or {len(every) - 1} without the label"
    raise InputError(
        f"{table} has {len(places)} columns. Without names in both files they are matched in "
        f"order, so it needs {len(every)} as in training{fewer}."
    )


def _as_in_training(columns: Columns, j: int, feature: dict[str, Any], missing: str) -> Values:
    """A column of the kind that it had in training; a category not seen then counts as missing."""
    if "tfidf" in feature:
        return columns.texts(j)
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
