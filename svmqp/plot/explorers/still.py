"""The still picture that stands in for an explorer's widget wherever that does not run.

A front end shows one form of each output, and prefers a widget even if its kernel is gone. So the
still is a second output, and its style sheet shows whichever of the two is of use.
"""

from __future__ import annotations

import base64
from html import escape
from typing import Any

_HINT = "Run this cell in Jupyter to explore."

# ipywidgets marks a widget that has no kernel, such as one that was restored from a saved state.
_LIVE = ".{name}:not(.jupyter-widgets-disconnected)"
_STYLE = (
    "body:has({live}) .{name}-still, .{name}.jupyter-widgets-disconnected, "
    # JupyterLab's "Loading widget..." or "model not found", in the output before the still
    ".jp-OutputArea-child:has(+ * .{name}-still):not(:has({live})) {{ display: none }}"
)


def still(png: bytes, settings: str, report: str, name: str) -> dict[str, Any]:
    """A MIME bundle, hidden while a widget of the CSS class ``name`` runs. ``report`` is HTML."""
    picture, caption = base64.b64encode(png).decode(), escape(settings)
    page = (
        f'<div class="{name}-still">'
        f"<style>{_STYLE.format(name=name, live=_LIVE.format(name=name))}</style>"
        f'<img src="data:image/png;base64,{picture}" alt="The explorer at {caption}">'
        f"<p>{report}</p><p><i>A still picture at {caption}. {_HINT}</i></p></div>"
    )
    return {"text/html": page, "image/png": picture, "text/plain": _HINT}
