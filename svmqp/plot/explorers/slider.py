"""A slider whose value changes only when a user changes it. This file needs ipywidgets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import ipywidgets as widgets
import numpy as np
from traitlets import CFloat


class Slider(widgets.HBox):
    """A bar that stops at each of ``notches``, which ascend, and a box to read or type ``value``.

    A browser's ``FloatSlider`` rounds whatever value it is given, and sends that back as if the
    user had moved it: 7 becomes 7.04, and 0 becomes 7e-15. Here the browser holds only a notch's
    index and a text. ``value`` may be any number, and the bar rests at the nearest notch.
    """

    value = CFloat(math.nan)

    def __init__(self, caption: str, notches: Sequence[float], caption_width: str) -> None:
        self.notches = notches
        self.bar = widgets.IntSlider(
            max=len(notches) - 1,
            description=caption,
            readout=False,
            layout={"flex": "1", "width": "auto"},
            style={"description_width": caption_width},
        )
        self.box = widgets.Text(continuous_update=False, layout={"width": "90px"})
        super().__init__([self.bar, self.box])
        self.observe(self._show, "value")
        self.bar.observe(self._slid, "value")
        self.box.observe(self._typed, "value")

    @property
    def min(self) -> float:
        """The lowest notch. To set either end gives evenly spaced notches."""
        return self.notches[0]

    @min.setter
    def min(self, low: float) -> None:
        self._span(low, self.max)

    @property
    def max(self) -> float:
        return self.notches[-1]

    @max.setter
    def max(self, high: float) -> None:
        self._span(self.min, high)

    def _span(self, low: float, high: float) -> None:
        self.notches = [low, *(at for at in round_numbers(low, high) if low < at < high), high]
        with self.bar.hold_trait_notifications():
            self.bar.max, self.bar.value = len(self.notches) - 1, self._nearest

    @property
    def _nearest(self) -> int:
        midpoints = np.add(self.notches[:-1], self.notches[1:]) / 2
        return int(np.searchsorted(midpoints, self.value, side="right"))

    @property
    def _text(self) -> str:
        return f"{self.value:.6g}"

    def _show(self, _: Any = None) -> None:
        self.bar.value, self.box.value = self._nearest, self._text

    def _slid(self, change: Any) -> None:
        if change.new != self._nearest:
            self.value = self.notches[change.new]

    def _typed(self, change: Any) -> None:
        """A number is kept within the bar's range; any other text gives way to the value."""
        if change.new != self._text:
            with suppress(ValueError):
                if not math.isnan(number := float(change.new.replace("−", "-"))):
                    self.value = min(max(number, self.min), self.max) + 0.0
            self._show()


def round_numbers(low: float, high: float) -> list[float]:
    """From 100 to 250 evenly spaced round numbers, which reach past ``low`` and ``high``."""
    exponent = math.floor(math.log10((high - low) / 100))
    digit = max(d for d in (1, 2, 5) if d == 1 or d * 10.0**exponent <= (high - low) / 100)
    step = digit * 10.0**exponent
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    return [float(f"{k * digit}e{exponent}") for k in multiples]
