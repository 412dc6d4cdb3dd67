"""What the explorers share: a picture and a report that follow a set of controls."""

from __future__ import annotations

import io
import uuid
from abc import ABC, abstractmethod
from functools import cached_property
from html import escape
from importlib.util import find_spec
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox
from PIL import Image

from svmqp.core.certificate import Certificate
from svmqp.errors import InputError, SvmqpError
from svmqp.plot import style
from svmqp.plot.explorers.still import still

_DPI = 80


class Explorer(ABC):
    """Two panels and a report, redrawn whenever a setting changes.

    ``solution`` is the present answer, or None if ``error`` proves that there is none. Where
    widgets do not run, as in a saved notebook, a still picture of ``figure`` stands in.
    """

    _columns: int  # of controls

    def __init__(self, **settings: Any) -> None:
        self.settings = settings
        self.solution: Any = None
        self.error: SvmqpError | None = None
        # Laying the figure out afresh would cost more than solving and drawing together.
        self.figure = style.figure(2, layout=None)
        self.figure.set_dpi(_DPI)
        self.figure.subplots_adjust(left=0.07, right=0.98, bottom=0.25, top=0.93, wspace=0.22)
        for ax in self.figure.axes:
            ax.xaxis.set_label_coords(0.5, -0.085)
            ax.yaxis.set_label_coords(-0.1, 0.5)
        self._canvas = FigureCanvasAgg(self.figure)
        self._legends: dict[tuple[str, ...], Any] = {}
        self._name = f"svmqp-{uuid.uuid4().hex[:8]}"  # a page may hold explorers of many kernels
        self._stills: list[Any] = []
        self.update()

    def update(self, **changes: Any) -> None:
        """Change some of ``settings``, solve again, and redraw."""
        if unknown := changes.keys() - self.settings.keys():
            raise InputError(f"No setting is called {min(unknown)!r}; use {list(self.settings)}.")
        self._solve(self.settings | changes)
        self.settings |= changes
        for ax in self.figure.axes:  # not ax.clear(), which would rebuild every tick
            for artist in (*ax.collections, *ax.lines, *ax.patches, *filter(None, [ax.legend_])):
                artist.remove()
            ax.ignore_existing_data_limits = True
            ax.set_autoscale_on(True)
        with rc_context({"axes.titley": 1.0}):
            self.report = self._draw()
        self._png = self._render()
        if "controls" in vars(self):
            for name in changes.keys() & self.controls.keys():
                self.controls[name].value = self.settings[name]
        if "_view" in vars(self):
            _, image, report = self._view.children
            image.value, report.value = self._png, self.report
        for shown in self._stills:  # so that a saved notebook has what was last on the screen
            shown.update(self._still(self._png), raw=True)

    def _render(self) -> bytes:
        """The figure as a PNG. Text is slow to draw, so unchanged legends are copied."""
        legends = [ax.legend_ for ax in self.figure.axes if ax.legend_]
        key = tuple(text.get_text() for legend in legends for text in legend.get_texts())
        for legend in legends:
            legend.set_visible(key not in self._legends)
        self._canvas.draw()
        if key in self._legends:
            self._canvas.restore_region(self._legends[key])
        strip = Bbox.from_extents(0, 0, 1, 0.15).transformed(self.figure.transFigure)
        self._legends = {key: self._canvas.copy_from_bbox(strip)}
        for legend in legends:
            legend.set_visible(True)
        return self._encoded(small=False)

    def _encoded(self, small: bool) -> bytes:
        """The canvas as a PNG: quickly, or in 256 colours, for a notebook to store."""
        image, png = Image.fromarray(np.asarray(self._canvas.buffer_rgba())), io.BytesIO()
        if small:
            image = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        image.save(png, "png", compress_level=9 if small else 1)
        return png.getvalue()

    @cached_property
    def controls(self) -> dict[str, Any]:
        """The ipywidgets, by name; each that is named after a setting changes that setting."""
        import ipywidgets

        controls = self._controls(ipywidgets)
        for name, control in controls.items():
            control.layout.width = "auto"
            if name in self.settings:
                control.value = self.settings[name]
                control.observe(lambda change, name=name: self._follow(name, change.new), "value")
        return controls

    def _follow(self, name: str, value: Any) -> None:
        if value != self.settings[name]:
            try:
                self.update(**{name: value})
            finally:  # a value that was refused must not stay on the screen
                self.controls[name].value = self.settings[name]

    @abstractmethod
    def _controls(self, widgets: Any) -> dict[str, Any]: ...

    @abstractmethod
    def _solve(self, settings: dict[str, Any]) -> None:
        """Set ``solution`` and ``error``; bad settings raise, and change nothing."""

    @abstractmethod
    def _draw(self) -> str:
        """Draw both panels, and return the report as HTML."""

    @cached_property
    def _view(self) -> Any:
        import ipywidgets as widgets

        columns = f"repeat({self._columns}, minmax(0, 1fr))"
        grid = widgets.Layout(grid_template_columns=columns, max_width="864px")
        panel = widgets.GridBox(list(self.controls.values()), layout=grid)
        image = widgets.Image(value=self._png, layout={"max_width": "864px"})
        report = widgets.HTML(self.report, layout={"max_width": "864px"})
        return widgets.VBox([panel, image, report]).add_class(self._name)

    def _still(self, png: bytes) -> dict[str, Any]:
        settings = ", ".join(
            f"{name} = {value if isinstance(value, str) else format(float(value), 'g')}"
            for name, value in self.settings.items()
        )
        return still(png, settings, self.report, self._name)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return self._still(self._encoded(small=True))

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if find_spec("ipywidgets"):
            blank = {"text/html": "", "text/plain": ""}  # for front ends that have no widgets
            display(self._view._repr_mimebundle_() | blank, raw=True)
        self._stills.append(display(self._repr_mimebundle_(), raw=True, display_id=True))


def verdict(certificate: Certificate) -> str:
    """One line of HTML on the two objectives and their gap, and what the verdict takes on trust."""
    gap = f"{certificate.relative_gap:.0e}" if certificate.relative_gap else "0"
    return (
        f"<b>{'Certified' if certificate.ok else 'NOT certified'}:</b> "
        f"primal {certificate.primal_objective:.8g}, dual {certificate.dual_objective:.8g}, "
        + escape(" ".join([f"relative gap {gap}.", *certificate.assumptions]))
    )


def pairs(names: Any, values: Any) -> str:
    """``name = value, ...`` as HTML."""
    return ", ".join(
        f"{escape(str(n))} = {v + 0.0:.4g}" for n, v in zip(names, values, strict=True)
    )
