"""The sensitivity report: prices and ranges in the model's own names and units."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from svmqp.core.arrays import Array
from svmqp.core.deadline import Deadline
from svmqp.core.progress import progress
from svmqp.core.report import Displayed, Report, Section
from svmqp.core.typeset import listing
from svmqp.errors import SolverError, TimeLimitError, warn
from svmqp.qp.sensitivity import sentences
from svmqp.qp.sensitivity.baseline import Baseline
from svmqp.qp.sensitivity.ranging import OptimalVertex, end_of
from svmqp.qp.solution import ProgramResult, activity
from svmqp.qp.vertex.basis import RESOLUTION, Unverified
from svmqp.qp.vertex.pivots import Instance

_MOST = 8
_RUN = 200  # rows that are priced together


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Displayed):
    """What a solution's ``sensitivity`` returns. It never changes: each table is a fresh copy.

    ``primal_unique`` says whether ``x`` is the only optimum, and ``dual_unique`` whether the shadow
    prices are the only ones. What could not be verified is NaN or None, and has been warned of.
    """

    solution: Any
    _rows: pd.DataFrame
    _columns: pd.DataFrame
    primal_unique: bool | None
    dual_unique: bool | None

    @property
    def rows(self) -> pd.DataFrame:
        """By name: ``activity``, ``slack``, ``shadow_price`` (the solver's), and:

        - ``price_left``, ``price_right``: the optimum's left and right derivative as both of the
          row's bounds move together; infinite if that move makes the LP infeasible;
        - ``rhs_low``, ``rhs_high``: the left price holds from ``rhs`` down to the first, and the
          right price up to the second;
        - ``rhs``: the row's bound; of two, the one nearer to the activity.
        """
        return self._rows.copy()

    @property
    def columns(self) -> pd.DataFrame:
        """By name: ``value``, ``reduced_cost``, ``cost_low``, ``cost_high`` and ``cost``.

        ``x`` stays optimal exactly while that one cost lies in ``[cost_low, cost_high]``.
        """
        return self._columns.copy()

    def summary(self, most: int = _MOST) -> str:
        """The report in plain sentences, a line each, on at most ``most`` rows and columns."""
        return "\n".join(self._sentences(most))

    def _sentences(self, most: int = _MOST) -> list[str]:
        goal = self.solution._program.maximize, self.solution.objective
        unique = self.primal_unique, self.dual_unique
        return list(sentences.describe(*goal, *unique, self._rows, self._columns, most))

    def _report(self) -> Report:
        tables = {"row": self._rows, "column": self._columns}
        sections = [Section("", table=t.rename_axis(k)) for k, t in tables.items() if len(t)]
        return Report("", [Section("", self._sentences()), *sections])


def analyse(
    solution: ProgramResult, rows: list[int], columns: list[int], deadline: Deadline
) -> Sensitivity:
    """The report on the rows and columns at these positions, with a warning if it has gaps."""
    lp, point = solution._program, solution._point
    baseline = Baseline.of(lp, point, activity(lp, point.x), solution.certificate)
    by_row, by_column = np.full((len(rows), 2, 2), np.nan), np.full((len(columns), 2), np.nan)
    unique = np.full((1, 2), None)
    answers = {"row": by_row, "column": by_column, "unique": unique}
    found = baseline.stream(_findings, rows, columns, solution._own_shape, deadline=deadline)
    total = 2 * (len(rows) + len(columns) + 1)
    with suppress(Unverified, TimeLimitError, SolverError):
        for topic, at, side, answer in progress("Sensitivity", found, total=total, unit=" ranges"):
            answers[topic][at, int(side > 0)] = answer

    (left, right), (rhs_low, rhs_high) = by_row.T + 0.0
    left = np.where(np.isclose(left, right, RESOLUTION, 0), right, left)  # one price, found twice
    cost_low, cost_high = by_column.T + 0.0
    row_table = pd.DataFrame(
        {
            "activity": solution._activity[rows],
            "slack": solution._slack[rows],
            "shadow_price": point.y[rows] + 0.0,
            "price_left": left,
            "price_right": right,
            "rhs_low": rhs_low,
            "rhs_high": rhs_high,
            "rhs": baseline.rhs[rows],
        },
        index=list(map(lp.row_name, rows)),
    )
    column_table = pd.DataFrame(
        {
            "value": solution._x[columns] + 0.0,
            "reduced_cost": solution._reduced_costs[columns] + 0.0,
            "cost_low": cost_low,
            "cost_high": cost_high,
            "cost": lp.c[columns],
        },
        index=list(map(lp.column_name, columns)),
    )
    report = Sensitivity(solution, row_table, column_table, *unique[0])
    _warn_of_gaps(report, deadline)
    return report


def _warn_of_gaps(report: Sensitivity, deadline: Deadline) -> None:
    gaps = ["whether x is unique"] * (report.primal_unique is None)
    gaps += ["whether the prices are unique"] * (report.dual_unique is None)
    gaps += [
        name for t in (report._rows, report._columns) for name in t.index[t.isna().any(axis=1)]
    ]
    if deadline.passed:
        cause = "The time limit ran out; allow more time, or name fewer rows and columns."
    else:
        cause = "The LP is so ill-conditioned that rounding hides the answer; try what_if()."
    if gaps:
        warn(f"The sensitivity report has NaN or None for {listing(gaps)}. {cause}")


def _findings(
    baseline: Baseline,
    rows: list[int],
    columns: list[int],
    own_shape: tuple[int, int],
    deadline: Deadline,
) -> Iterator[tuple[str, int, int, Any]]:
    """Each answer, with its topic, its place and its side. One that rounding hides is None."""

    def ask(question: Callable[..., Any], *arguments: Any) -> Any:
        deadline.check()
        with suppress(Unverified), np.errstate(all="ignore"):
            return question(*arguments)
        return None

    if (best := ask(baseline.vertex, deadline)) is None:
        return
    yield "unique", 0, -1, ask(best.unique_values, own_shape[1])
    yield "unique", 0, +1, ask(best.unique_prices, own_shape[0])
    # A run of rows is priced on one side and then on the other, since they need similar bases.
    for first, side in product(range(0, len(rows), _RUN), (-1, +1)):
        run = rows[first : first + _RUN]
        ask(best.moves.prepare, best.parametric.system.n + np.array(run), side)
        for at, i in enumerate(run, first):
            yield "row", at, side, ask(_price, best, baseline.rhs, i, side)
    cone = best.cone if ask(lambda: best.primal_unique) else _cone_at(baseline, best)
    for (at, j), side in product(enumerate(columns), (-1, +1)):
        yield "column", at, side, ask(_cost_end, best, cone, j, side)


def _price(optimum: OptimalVertex, rhs: Array, i: int, side: int) -> tuple[float, float]:
    """The price of row ``i`` on one side, and the right-hand side up to which it holds."""
    if math.isinf(rhs[i]):
        return 0.0, side * math.inf
    parametric = optimum.parametric
    k = parametric.system.n + i
    piece = optimum.rhs_segment(k, side)
    return parametric.price_units[k] * piece.slope, end_of(
        rhs[i], parametric.units[k] * piece.length
    )


def _cost_end(optimum: OptimalVertex, cone: Instance, j: int, side: int) -> float:
    unit = optimum.parametric.price_units[j]  # negative for a maximum
    step = optimum.cost_step(j, side if unit > 0 else -side, cone)
    return float(unit * end_of(optimum.instance.cost[j], step))


def _cone_at(baseline: Baseline, optimum: OptimalVertex) -> Instance:
    """The cone at the solution's own ``x``, which may be another optimum, and no vertex."""
    instance, tol = optimum.instance, max(baseline.tol, RESOLUTION)
    v = np.r_[baseline.point.x, baseline.activity] / optimum.parametric.units
    if np.allclose(v, optimum.v, rtol=tol, atol=RESOLUTION):
        return optimum.cone
    # An unpolished point only comes near its bounds. In the scaled LP, typical sizes are near 1.
    bound = instance.nearest_bounds(v)
    v = np.where(np.isclose(v, bound, rtol=tol, atol=10 * tol), bound, v)
    return instance.cone(np.where(optimum.d == 0, v, optimum.v))
