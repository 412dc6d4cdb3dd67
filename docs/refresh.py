"""Run notebooks from a clean kernel, and save them with their outputs.

Usage: python docs/refresh.py [NOTEBOOK ...]. With no arguments, it runs them all.
"""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from svmqp.core.files import replacing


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
    with replacing(path) as scratch:
        nbformat.write(notebook, scratch)
    return "refreshed"


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    for path in map(
        Path,
        sys.argv[1:] or sorted(Path(__file__).parents[1].glob("svmqp/course/notebooks/*.ipynb")),
    ):
        print(f"{path.name}: {refresh(path)}", flush=True)
