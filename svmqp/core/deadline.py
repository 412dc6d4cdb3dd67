"""The time limit. Work that has a partial result asks ``passed``; any other calls ``check``."""

from __future__ import annotations

import math
import time

from svmqp.core.arrays import as_number
from svmqp.errors import TimeLimitError

OUT_OF_TIME = "The time limit ran out; allow more time."


class Deadline:
    """The moment at which ``time_limit`` seconds from now run out; None means never."""

    def __init__(self, time_limit: float | None = None) -> None:
        limit = math.inf if time_limit is None else time_limit
        self._end = time.monotonic() + as_number(limit, "time_limit", positive=True, infinite=True)
        self._reserved = 0.0

    @property
    def remaining(self) -> float:
        """Seconds left for work: never negative, and infinite if there is no limit."""
        return max(self._end - self._reserved - time.monotonic(), 0.0)

    @property
    def passed(self) -> bool:
        return self.remaining == 0.0

    def check(self) -> None:
        """Raise ``TimeLimitError`` if the time has run out."""
        if self.passed:
            raise TimeLimitError(OUT_OF_TIME)

    def reserve(self, seconds: float) -> None:
        """Set this much time aside for the certificate, unless the work has already had to stop."""
        if not self.passed:
            self._reserved = seconds

    def within(self, seconds: float) -> Deadline:
        """A deadline for part of the work: this one, or ``seconds`` from now if that is sooner."""
        part = Deadline(seconds)
        part._end = min(part._end, self._end - self._reserved)
        return part
