"""A Program's vectors under its names."""

from __future__ import annotations

from typing import Any

import pandas as pd

from svmqp.qp.program import Program


def by_row(program: Program, values: Any, name: str) -> pd.Series:
    """A fresh Series of floats or Fractions, under the rows' names."""
    return pd.Series(values + 0, index=program.rows and list(program.rows), name=name)


def by_column(program: Program, values: Any, name: str) -> pd.Series:
    """The same under the columns' names."""
    return pd.Series(values + 0, index=program.columns and list(program.columns), name=name)
