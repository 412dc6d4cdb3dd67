"""What ``mark`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from svmqp.core.report import Displayed, Report, Section
from svmqp.core.typeset import listing

_MOST_SHOWN = 6


class Mistake(NamedTuple):
    """One thing that is off, and a ``message`` that says so.

    ``condition`` is "primal feasibility", "dual feasibility", "stationarity", "complementarity",
    "optimality", "consistency", "rounding", "unanswered" or "no optimum". ``where`` names the
    sample, row or column, and ``amount`` is by how much the numbers as written miss the condition;
    either may be None.
    """

    condition: str
    where: str | None
    amount: float | None
    message: str


@dataclass(frozen=True, repr=False)
class Marking(Displayed):
    """The verdict on some answers, which is true just if it is ``ok``.

    ``mistakes`` has all that was found to be off. ``right`` names the answers that some optimum
    rounds to when each is taken alone, and ``wrong`` the others.
    """

    ok: bool
    right: tuple[str, ...] = ()
    wrong: tuple[str, ...] = ()
    mistakes: tuple[Mistake, ...] = ()

    def __bool__(self) -> bool:
        return self.ok

    def _report(self) -> Report:
        if self.ok:
            reason = Section("Feedback", ["An optimum rounds to what you wrote."])
            return Report(f"Right: {listing(self.right)}.", [reason])
        title = f"Not right: {listing(self.wrong)}." if self.wrong else "Not right together."
        if self.mistakes[0].condition in ("unanswered", "no optimum"):
            title = "Not marked."
        elif self.right and self.wrong:
            title += f" Right: {listing(self.right)}."
        lines = [f"{f.condition.capitalize()}: {f.message}" for f in self.mistakes[:_MOST_SHOWN]]
        if (more := len(self.mistakes) - _MOST_SHOWN) > 0:
            lines.append(f"... and {more:,} more in .mistakes")
        return Report(title, [Section("Feedback", lines)])
