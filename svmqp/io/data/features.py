"""A table's columns as features, by the recipe in a schema."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from svmqp.core.arrays import Array, Mask, require_memory
from svmqp.core.files import quoted
from svmqp.core.typeset import listing
from svmqp.core.wording import option
from svmqp.errors import InputError
from svmqp.io.data.columns import Columns
from svmqp.io.data.dataset import Dataset, Schema, as_classes

Values: TypeAlias = Array | pd.Categorical | pd.Series  # numbers, categories or free text


def gaps_of(values: Values) -> Mask | None:
    """Which values are missing; None if none is."""
    gaps = np.isnan(values) if isinstance(values, np.ndarray) else values.isna()
    return gaps if np.count_nonzero(gaps) else None


def rows_to_keep(
    columns: Columns, values: dict[str, Values], missing: str, labels: dict[str, Values]
) -> Mask | slice:
    """The rows that the choice of ``missing`` keeps; a slice if all, so that nothing is copied."""
    needed = labels if missing == "fill" else {**values, **labels}
    gaps = {name: gap for name, column in needed.items() if (gap := gaps_of(column)) is not None}
    if not gaps:
        return slice(None)
    for name in labels:
        if name in gaps and gaps[name].all():
            advice = f"Choose another with {option('label', 'NAME')}."
            raise columns.error(0, name, f"the column has no values. {advice}")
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
        raise InputError(f"{columns.name}: every row has a gap, in {quoted(list(gaps))}.")
    return ~lacking


def assemble(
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
    features = [feature for feature in schema["features"] if "tfidf" not in feature]
    width = sum(len(feature.get("categories", [0])) for feature in features)
    require_memory(8 * width * len(rows), f"A table of {width:,} features", "Ignore some columns.")
    matrix = np.empty((width, len(rows)))
    names: list[str] = []
    for feature in features:
        name = feature["name"]
        column = values.pop(name)[keep]
        if (gaps := gaps_of(column)) is not None:
            column = column.copy()
            column[gaps] = feature["fill"]
            notes.append(f"Gaps in {name!r} filled with {feature['fill']!r}: {gaps.sum():,}.")
        if "categories" in feature:
            notes.append(f"{name!r} is encoded as {len(feature['categories'])} features of 0 or 1.")
            for category in feature["categories"]:
                matrix[len(names)] = column == category
                names.append(f"{name}={category}")
        else:
            matrix[len(names)] = column
            names.append(name)
    if len({*names, *values}) < width + len(values):
        raise InputError(f"{columns.name}: a column is named like another's 'name=value'.")
    X = pd.DataFrame(matrix.T, rows, names, copy=False)
    for name, texts in values.items():
        X[name] = pd.Series(np.asarray(texts)[keep], rows, object)
        if blank := (X[name] == "").sum():
            notes.append(f"Rows in which {name!r} is empty, and so has no words: {blank:,}.")
    labels = None if y is None else pd.Series(_classes(y[keep]), rows, name=schema["label"])
    return Dataset(X, labels, schema, tuple(notes))


def _classes(labels: Values) -> Any:
    return as_classes(labels) if isinstance(labels, np.ndarray) else np.asarray(labels)
