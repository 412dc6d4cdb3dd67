"""A QP's sensitivity: the first piece of the path along which one limit, or one cost, moves.

The optimum's derivative in a limit is that row's price, and in a cost it is that column's value.
Either is linear on a piece, whichever basis is taken there, so no answer depends on the basis.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from svmqp.core import worker
from svmqp.core.arrays import Array
from svmqp.core.blas import one_blas_thread
from svmqp.core.deadline import Deadline
from svmqp.core.files import PathLike
from svmqp.core.progress import progress
from svmqp.core.report import Displayed, Report, Section
from svmqp.core.typeset import amount, listing
from svmqp.errors import SolverError, TimeLimitError, warn
from svmqp.qp.limits import Limits, finite
from svmqp.qp.path import SAME, OptimalBasis
from svmqp.qp.sensitivity.baseline import Baseline
from svmqp.qp.sensitivity.ranging import end_of
from svmqp.qp.solution import ProgramResult, activity
from svmqp.qp.vertex.basis import Unverified

_MOST = 8
_LEGEND = (
    'A rate is the change in the {0} for each unit more of the {1}. "Rate below" holds for {1}s '
    'as low as "Down to", and "Rate above" as high as "Up to".'
)


@dataclass(frozen=True, eq=False, repr=False)
class QuadraticSensitivity(Displayed):
    """What a QP solution's ``sensitivity`` returns. It never changes: each table is a fresh copy.

    ``primal_unique`` says whether ``x`` is the only optimum, and ``dual_unique`` whether the shadow
    prices are the only ones. What could not be verified is NaN or None, and has been warned of.
    """

    solution: Any
    _rows: pd.DataFrame
    _columns: pd.DataFrame
    primal_unique: bool | None
    dual_unique: bool | None
    _at: tuple[list[int], list[int]]  # the positions of those rows and columns

    @property
    def rows(self) -> pd.DataFrame:
        """By name: ``activity``, ``slack``, ``shadow_price`` (the solver's), ``rhs``, and:

        - ``price_left``, ``price_right``: the optimum's left and right derivative in ``rhs``;
          infinite if that move makes the problem infeasible;
        - ``rate_left``, ``rate_right``: the derivatives of those prices in ``rhs``;
        - ``rhs_low``, ``rhs_high``: the left price and rate hold down to the first, and the right
          ones up to the second. There the constraints that bind change.
        """
        return self._rows.copy()

    @property
    def columns(self) -> pd.DataFrame:
        """By name: ``value``, ``reduced_cost``, ``cost`` (the linear coefficient), and:

        - ``value_left``, ``value_right``: the value as the cost begins to fall or rise; they differ
          only if the optimum is not unique, and one is infinite if the problem turns unbounded;
        - ``rate_left``, ``rate_right``: the derivatives of those values in the cost;
        - ``cost_low``, ``cost_high``: the costs down to and up to which they hold.
        """
        return self._columns.copy()

    def summary(self, most: int = _MOST) -> str:
        """The report in plain sentences, a line each, on the ``most`` rows that are worth most."""
        return "\n".join(self._sentences(most))

    def report(self, path: PathLike) -> None:
        """Write the summary, the tables and the certificate as a page (.html) or as .xlsx."""
        sections = [*self._report().sections, self.solution.certificate._section()]
        Report(self.solution._title, sections).write(path)

    def _sentences(self, most: int = _MOST) -> Iterator[str]:
        goal, rows = (
            "maximum" if self.solution._program.maximize else "minimum",
            self._rows.dropna(),
        )
        yield " ".join(
            [f"The {goal} is {amount(self.solution.objective)}."]
            + ["Other plans reach it too."] * (self.primal_unique is False)
            + ["The shadow prices are not unique: act on the left and right prices."]
            * (self.dual_unique is False)
        )
        prices = rows[["price_left", "price_right"]].abs()
        matters = (prices > 0).any(axis=1) | (rows[["rate_left", "rate_right"]] != 0).any(axis=1)
        worth = prices.replace(np.inf, 0.0).max(axis=1)[matters]
        dearest = worth.sort_values(ascending=False, kind="stable").index
        for name, row in rows.loc[dearest[:most]].iterrows():
            up = _move(row.price_right, row.rate_right, row.rhs_high, +1)
            down = _move(row.price_left, row.rate_left, row.rhs_low, -1)
            yield f"{name} binds at {amount(row.rhs)}: {up}; {down}."
        if len(dearest) > most:
            yield f"Also binding: {listing(dearest[most:])}."
        if not matters.all():
            yield f"A small change in {listing(rows.index[~matters])} leaves the {goal} as it is."

    def _report(self) -> Report:
        constraints, variables = map(Limits.take, self.solution._limits, self._at)
        rows, columns = self._rows, self._columns
        word = "profit" if self.solution._program.maximize else "cost"
        by_row = {"Slack": rows["slack"].to_numpy(), **_sides(rows, "price", "rhs", "infeasible")}
        by_column = {
            "Reduced cost": columns["reduced_cost"].to_numpy(),
            f"Unit {word}": columns["cost"].to_numpy(),
            **_sides(columns, "value", "cost", "unbounded"),
        }
        rest = ".rows, .columns and report(path) have them all."
        tables = (
            constraints.section(by_row, rest, (_LEGEND.format("price", "limit"),)),
            variables.section(by_column, rest, (_LEGEND.format("value", f"unit {word}"),)),
        )
        summary = Section("Optimum", list(self._sentences()))
        return Report("", [summary, *(section for section in tables if section.order)])


def _sides(table: pd.DataFrame, slope: str, moved: str, if_infinite: str) -> dict[str, Any]:
    """The columns on the two sides, under the headings of a report."""
    return {
        f"{slope.title()} below": finite(table[f"{slope}_left"], if_infinite),
        "Rate below": table["rate_left"].to_numpy(),
        "Down to": finite(table[f"{moved}_low"], "no end"),
        f"{slope.title()} above": finite(table[f"{slope}_right"], if_infinite),
        "Rate above": table["rate_right"].to_numpy(),
        "Up to": finite(table[f"{moved}_high"], "no end"),
    }


def _move(price: float, rate: float, end: float, side: int) -> str:
    way, toward = ("more", "up") if side > 0 else ("less", "down")
    if math.isinf(price):
        return f"any {way} is infeasible"
    reach = "without limit" if math.isinf(end) else f"{toward} to {amount(end)}"
    if rate == 0:
        return f"with {way}, the price stays {amount(price)}, {reach}"
    verb = "rises" if side * rate > 0 else "falls"
    return f"each unit {way}, the price {verb} from {amount(price)} by {amount(abs(rate))}, {reach}"


def analyse_quadratic(
    solution: ProgramResult, rows: list[int], columns: list[int], deadline: Deadline
) -> QuadraticSensitivity:
    """The report on the rows and columns at these positions, with a warning if it has gaps."""
    qp, point = solution._program, solution._point
    baseline = Baseline.of(qp, point, activity(qp, point.x), solution.certificate)
    entries = [qp.c.size + i for i in rows] + columns
    answers, unique = np.full((len(entries), 2, 3), np.nan), [None, None]
    arguments = baseline, entries, solution._own_shape, deadline
    found = worker.stream(_findings, *arguments, deadline=deadline, large=qp.has_slow_factors)
    with suppress(Unverified, TimeLimitError, SolverError), one_blas_thread():
        total = 2 * len(entries) + 2
        for at, which, answer in progress("Sensitivity", found, total=total, unit=" ranges"):
            (unique if at is None else answers[at])[which] = answer

    lines = answers[:, :, :2]
    lines[:, 0] = np.where(np.isclose(lines[:, 0], lines[:, 1], SAME, 0), lines[:, 1], lines[:, 0])

    def sides(part: Array, slope: str, moved: str) -> dict[str, Array]:
        names = f"{slope}_left {slope}_right rate_left rate_right {moved}_low {moved}_high"
        return dict(zip(names.split(), part.T.reshape(6, -1) + 0.0, strict=True))

    by_row = {
        "activity": solution._activity[rows],
        "slack": solution._slack[rows],
        "shadow_price": point.y[rows] + 0.0,
        **sides(answers[: len(rows)], "price", "rhs"),
        "rhs": baseline.rhs[rows],
    }
    by_column = {
        "value": solution._x[columns] + 0.0,
        "reduced_cost": solution._reduced_costs[columns] + 0.0,
        **sides(answers[len(rows) :], "value", "cost"),
        "cost": qp.c[columns],
    }
    gaps = [what for what, known in zip(("x", "the prices"), unique, strict=True) if known is None]
    gaps = [f"the uniqueness of {what}" for what in gaps]
    gaps += [qp.entry_name(k) for k, a in zip(entries, answers, strict=True) if np.isnan(a).any()]
    if gaps:
        late = "The time limit ran out; allow more time, or name fewer rows and columns."
        cause = late if deadline.passed else "Rounding hides the answer; rescale the problem."
        warn(f"The sensitivity report has NaN or None for {listing(gaps)}. {cause}")
    return QuadraticSensitivity(
        solution,
        pd.DataFrame(by_row, index=list(map(qp.row_name, rows))),
        pd.DataFrame(by_column, index=list(map(qp.column_name, columns))),
        unique[0],
        unique[1],
        (rows, columns),
    )


def _findings(
    baseline: Baseline, entries: list[int], own_shape: tuple[int, int], deadline: Deadline
) -> Iterator[tuple[int | None, int, Any]]:
    """Whether x and the prices are unique; then each entry's place, a side, and its answer."""
    with np.errstate(all="ignore"):
        basis = OptimalBasis.of(baseline.program, baseline.point, deadline)
    now = np.r_[baseline.program.c, baseline.rhs]
    (m, n), first_row = own_shape, baseline.program.c.size
    for which, own in enumerate([np.arange(n), first_row + np.arange(m)]):
        with suppress(Unverified):
            yield None, which, basis.is_unique(own)
    for (at, k), side in product(enumerate(entries), (-1, +1)):
        with suppress(Unverified):
            yield at, int(side > 0), _first_piece(basis, now[k], k, side)


def _first_piece(basis: OptimalBasis, now: float, k: int, side: int) -> tuple[float, float, float]:
    """The optimum's derivative as a cost or limit leaves ``now``, its rate, and where they end."""
    qp, is_column = basis.qp, k < basis.qp.kkt.n
    if math.isinf(now):
        return 0.0, 0.0, side * math.inf
    unit, slope_unit = (qp.price_units[k], qp.units[k])[:: 1 if is_column else -1]
    way = side * np.sign(unit)  # a maximum is held as the minimum of its negative
    slope, length = None, 0.0
    for end, line in basis.slopes(np.array([k]), way):
        if slope is not None and not np.allclose(line[:, 0], slope, rtol=SAME, atol=0):
            break
        slope, length = line[:, 0], end
    if slope is None:
        return (-way if is_column else way) * slope_unit * math.inf, 0.0, now
    rate = slope_unit * slope[1] / (way * unit)
    return slope_unit * slope[0], rate, end_of(now, way * unit * length)
