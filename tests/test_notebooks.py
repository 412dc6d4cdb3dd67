"""Every notebook runs from a clean kernel, with its exercises' answers, and is fit to publish."""

import re
import socket
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from docs.refresh import refresh
from tests.shared import SHARED, needs_shared

FOLDER = Path(__file__).parents[1] / "svmqp/course/notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
REUTERS = FOLDER / "11-reuters.ipynb"

ANSWER = re.compile(r"<details><summary>Answer</summary>\n\n.*?```python\n(.*?)```\n\n</de", re.S)
LOCAL_PATH = re.compile(r"(?<![\w.:/])/(?:home|Users|tmp|work|root|usr|opt|var)/|\b[A-Z]:\\\\Users")

# Jupyter would hide a library's DeprecationWarning, and any warning's second appearance.
STRICT = "import warnings; warnings.simplefilter('error')"


def name(path):
    return path.stem


def read(path):
    return nbformat.read(path, as_version=4)


def cells(notebook, kind):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def prose(notebook):
    return "\n\n".join(cell.source for cell in cells(notebook, "markdown"))


def outputs(notebook):
    return [output for cell in cells(notebook, "code") for output in cell.outputs]


def complaints(notebook):
    return [o for o in outputs(notebook) if o.output_type == "error" or o.get("name") == "stderr"]


def shown(cell):
    """The kinds of output that a cell gives. Digits and pixels vary between machines."""
    return {kind for output in cell.outputs for kind in output.get("data", ["stream"])}


def execute(notebook, folder, setup=""):
    """Run ``setup``, the notebook and its answers; return the notebook's own code cells."""
    own = cells(notebook, "code")
    answers = map(new_code_cell, ANSWER.findall(prose(notebook)))
    notebook.cells = [new_code_cell(f"{setup}\n{STRICT}"), *own, *answers]
    NotebookClient(notebook, timeout=300, shutdown_kernel="immediate").execute(cwd=folder)
    assert complaints(notebook) == []
    return own


def check_against_stored(path, folder):
    fresh = execute(read(path), folder)
    for stored, cell in zip(cells(read(path), "code"), fresh, strict=True):
        assert shown(stored) == shown(cell), f"Run `make notebooks`; stale:\n{cell.source}"


@pytest.fixture(autouse=True)
def plain_kernel(monkeypatch, tmp_path_factory):
    """No profile or backend of the user's, and no progress bar on a slow machine."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)


def test_the_course_is_whole():
    assert [int(path.name[:2]) for path in NOTEBOOKS] == list(range(1, 12))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_is_stored_with_clean_outputs(path):
    notebook = read(path)
    nbformat.validate(notebook)
    code = cells(notebook, "code")
    assert path.stat().st_size < 500_000
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in shown(cell) for cell in code)
    assert complaints(notebook) == []
    assert not any("execution" in cell.metadata for cell in code)
    assert LOCAL_PATH.findall(path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_has_the_shape_of_a_lesson(path):
    notebook = read(path)
    text, answers = prose(notebook), ANSWER.findall(prose(notebook))
    assert re.match(rf"# {int(path.name[:2])}\. .+\n\n\*\*[^*]+\?\*\*", text), (
        "open with a question"
    )
    assert len(answers) == text.count("<details>") in (2, 3)
    assert all("assert " in answer for answer in answers)
    assert max(len(cell.source.splitlines()) for cell in cells(notebook, "code")) <= 15
    assert all((FOLDER / link).is_file() for link in re.findall(r"\]\(([^):]+)\)", text))


@pytest.mark.parametrize("path", [path for path in NOTEBOOKS if path != REUTERS], ids=name)
def test_runs(path, tmp_path):
    check_against_stored(path, tmp_path)


@pytest.mark.slow
@needs_shared
def test_reuters_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("SVMQP_DATA", str(SHARED / "data"))
    check_against_stored(REUTERS, tmp_path)


def test_reuters_stops_cleanly_without_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("SVMQP_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("https_proxy", url)  # so that not even the real address could be reached
        setup = (
            f"from svmqp.io import reuters; assert reuters.URL; reuters.URL = {url!r}\n"
            "import pooch; pooch.get_logger().disabled = True"  # it announces a download on stderr
        )
        code = execute(read(REUTERS), tmp_path, setup)
    advice, *rest = ("".join(output.text for output in cell.outputs) for cell in code)
    assert f"Get {url}" in advice and "SVMQP_DATA" in advice
    assert rest and all(text.startswith("Skipped") for text in rest)


def test_refresh_stores_outputs_and_spares_a_skipped_notebook(tmp_path):
    path = tmp_path / "lesson.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell("6 * 7")]), path)
    assert refresh(path) == "refreshed"
    assert [output.data for output in outputs(read(path))] == [{"text/plain": "42"}]

    sources = ["print('Get the corpus.')", "print('Skipped')"]
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources))), path)
    assert refresh(path) == "left as it was. Get the corpus."
    assert outputs(read(path)) == []
