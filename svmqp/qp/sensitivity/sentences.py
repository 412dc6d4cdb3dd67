"""A sensitivity report in plain words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from svmqp.core.typeset import amount, listing

_PRIMAL = {
    True: "No other plan reaches it.",
    False: "Other plans reach it too.",
    None: "Whether other plans reach it is not known.",
}
_DUAL = {
    True: "The shadow prices are unique.",
    False: "The shadow prices are not unique: act on the left and right prices.",
    None: "Whether the shadow prices are unique is not known.",
}


def describe(
    maximize: bool,
    objective: float,
    primal_unique: bool | None,
    dual_unique: bool | None,
    rows: pd.DataFrame,
    columns: pd.DataFrame,
    most: int,
) -> Iterator[str]:
    """The optimum, the dearest rows, the rows that are worth nothing, and the columns' ranges."""
    goal = "maximum" if maximize else "minimum"
    yield (f"The {goal} is {amount(objective)}. {_PRIMAL[primal_unique]} {_DUAL[dual_unique]}")
    rows = rows.dropna()
    prices = rows[["price_left", "price_right"]].abs()
    worth = prices.replace(np.inf, 0.0).max(axis=1)[(prices > 0).any(axis=1)]
    dearest = worth.sort_values(ascending=False, kind="stable").index
    for name, row in rows.loc[dearest[:most]].iterrows():
        more = _move(row.price_right, row.rhs_high, f"the {goal}", +1)
        less = _move(row.price_left, row.rhs_low, "it" if goal in more else f"the {goal}", -1)
        yield f"{name} binds at {amount(row.rhs)}: {more}; {less}."
    if len(dearest) > most:
        yield f"Also binding: {listing(dearest[most:])}."
    idle = rows.drop(dearest)
    if len(idle):
        yield f"A small change in {listing(idle.index)} leaves the {goal} as it is."
    columns = columns.dropna()
    word = "profit" if maximize else "cost"
    if len(columns) > most:  # those in use come first
        columns = columns.iloc[np.argsort(columns["value"].to_numpy() == 0, kind="stable")[:most]]
    for name, column in columns.iterrows():
        yield (
            f"{name} is {amount(column.value)}: this plan stays optimal {_interval(column, word)}."
        )


def _move(price: float, end: float, goal: str, side: int) -> str:
    way = "more" if side > 0 else "less"
    if math.isinf(price):
        return f"any {way} is infeasible"
    reach = f"{'up' if side > 0 else 'down'} to {amount(end)}"
    reach = "without limit" if math.isinf(end) else reach
    if price == 0:
        return f"{way} changes nothing" + ("" if math.isinf(end) else f", {reach}")
    verb = "raises" if side * price > 0 else "lowers"
    return f"each unit {way} {verb} {goal} by {amount(abs(price))}, {reach}"


def _interval(column: Any, word: str) -> str:
    low, high = amount(column.cost_low), amount(column.cost_high)
    subject = f"while its unit {word}, now {amount(column.cost)},"
    if math.isinf(column.cost_low) and math.isinf(column.cost_high):
        return f"whatever its unit {word}"
    if math.isinf(column.cost_low):
        return f"{subject} is at most {high}"
    if math.isinf(column.cost_high):
        return f"{subject} is at least {low}"
    if column.cost_low == column.cost_high:
        return f"only {subject} does not change"
    return f"{subject} is between {low} and {high}"
