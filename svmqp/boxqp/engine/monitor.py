"""What a long solve shows, and when it must stop."""

from __future__ import annotations

import math
import time

import numpy as np

from svmqp.boxqp.engine.iterate import Iterate, LinearIterate
from svmqp.core.deadline import Deadline
from svmqp.core.progress import tick

_INTERVAL = 0.25  # seconds between reports


class Monitor:
    """Shows the current gap, and sets time aside for the certificate."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self._begun = self._shown = time.monotonic()

    def report(self, gap: float) -> bool:
        """Show this relative gap, unless it is NaN, and say whether the time is up."""
        if self._due() and not math.isnan(gap):
            self._shown = time.monotonic()
            tick(f"relative gap {gap:.1e}")
        return self.deadline.passed

    def should_stop(self, point: Iterate) -> bool:
        """Show the point's gap, and say whether only the time to certify the point is left."""
        if self._due():
            self.report(point.relative_gap())
        if self.deadline.remaining < math.inf and not isinstance(point, LinearIterate):
            certificate = point.gram.cost * point.beta.size * int(np.count_nonzero(point.beta))
            elapsed = time.monotonic() - self._begun
            self.deadline.reserve(elapsed * min(certificate / (point.work + 1), 1.0))
        return self.deadline.passed

    def _due(self) -> bool:
        return time.monotonic() - self._shown > _INTERVAL
