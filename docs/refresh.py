"""Run notebooks from a clean kernel, and save them with their outputs.

Usage: python docs/refresh.py [NOTEBOOK ...]. With no arguments, it runs them all.
"""

import base64
import io
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

from svmqp.core.files import replacing

FOLDER = Path(__file__).parents[1] / "svmqp/course/notebooks"


def in_256_colours(png: str) -> str:
    """A third of the size, since the notebooks are installed with the package."""
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(
        small := io.BytesIO(), "png", optimize=True
    )
    return base64.b64encode(small.getvalue()).decode()


def refresh(path: Path) -> str:
    """Rewrite one notebook, unless it could not run to its end; say which happened."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook, record_timing=False, store_widget_state=False, coalesce_streams=True
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = [output.text.strip() for output in outputs if output.get("name") == "stdout"]
    if any(text.startswith("Skipped") for text in printed):  # Reuters, without its corpus
        return f"left as it was. {printed[0]}"
    for data in (output.data for output in outputs if "image/png" in output.get("data", {})):
        data["image/png"] = in_256_colours(data["image/png"])
    with replacing(path) as scratch:
        nbformat.write(notebook, scratch)
    return "refreshed"


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    for path in map(Path, sys.argv[1:] or sorted(FOLDER.glob("*.ipynb"))):
        print(f"{path.name}: {refresh(path)}", flush=True)
