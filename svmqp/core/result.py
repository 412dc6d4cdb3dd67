"""What every solution answers, whatever its model, in floats or in fractions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from svmqp.core.certificate import Certificate
from svmqp.core.driver import Log, LogEntry
from svmqp.core.files import PathLike
from svmqp.core.report import Displayed, Section


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Displayed, ABC):
    """``certificate`` is the proof, and ``solver`` the solver that answered."""

    certificate: Certificate
    solver: Any
    _log: Log = ()

    @property
    def attempts(self) -> pd.DataFrame:
        """A row for each attempt, in order: its ``solver``, ``seconds`` and ``outcome``."""
        return pd.DataFrame(list(self._log), columns=LogEntry._fields)

    @abstractmethod
    def value(self, variable: Any) -> Any:
        """The value of a variable, by name."""

    @abstractmethod
    def shadow_price(self, constraint: Any) -> Any:
        """d(optimum)/d(right-hand side) of a constraint, for a maximum and a minimum alike."""

    @abstractmethod
    def multiplier(self, constraint: Any) -> Any:
        """The shadow price with the textbook's sign, which for an inequality is never negative."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The whole solution as one table."""

    @abstractmethod
    def exact(self, time_limit: float | None = None) -> Result:
        """The same solution in ``fractions.Fraction``, with KKT verified in rational arithmetic."""

    def report(self, path: PathLike) -> None:
        """Write the solution, its certificate and its attempts as a page (.html) or as .xlsx."""
        report, attempts = self._report(), self.attempts.set_index("solver")
        record = [Section("Attempts", table=attempts.round({"seconds": 4}))] if self._log else []
        replace(report, sections=[*report.sections, *record]).write(path)
