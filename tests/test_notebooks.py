"""Every notebook runs from a clean kernel in both editions, and is fit to publish."""

import ast
import json
import re
import socket

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from docs.refresh import FOLDER, refresh
from svmqp.course.editions import for_students
from tests.shared import SHARED, needs_shared

NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
REUTERS = FOLDER / "11-reuters.ipynb"
ALL = [
    pytest.param(path, marks=[pytest.mark.slow, needs_shared] * (path == REUTERS), id=path.stem)
    for path in NOTEBOOKS
]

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


def students(path):
    return nbformat.reads(json.dumps(for_students(json.loads(path.read_bytes()))), as_version=4)


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def shown(cell):
    """The kinds of output that a cell gives. Digits and pixels vary between machines."""
    return {kind for output in cell.outputs for kind in output.get("data", ["stream"])}


def execute(code, folder, setup=""):
    """Run these cells, after ``setup``. Only one tagged raises-exception may fail."""
    notebook = new_notebook(cells=[new_code_cell(f"{setup}\n{STRICT}"), *code])
    NotebookClient(notebook, timeout=300, shutdown_kernel="immediate").execute(cwd=folder)
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, "raises-exception")]
    assert complaints(notebook) == []
    assert list(folder.iterdir()) == [], "a notebook must not write beside a student's work"


@pytest.fixture(autouse=True)
def plain_kernel(monkeypatch, tmp_path_factory):
    """No profile or backend of the user's, and no progress bar on a slow machine."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.setenv("SVMQP_DATA", str(SHARED / "data"))
    monkeypatch.delenv("MPLBACKEND", raising=False)


def test_the_course_is_whole():
    assert [int(path.name[:2]) for path in NOTEBOOKS] == list(range(1, 15))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_is_stored_with_clean_outputs(path):
    notebook = read(path)
    nbformat.validate(notebook)
    code = cells(notebook, "code")
    assert path.stat().st_size < 300_000
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in shown(cell) for cell in code)
    assert complaints(notebook) == []
    assert not any("execution" in cell.metadata for cell in code)
    assert LOCAL_PATH.findall(path.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_has_the_shape_of_a_lesson(path):
    notebook = read(path)
    text, code = prose(notebook), cells(notebook, "code")
    assert re.match(rf"# {int(path.name[:2])}\. .+\n\n\*\*[^*]+\?\*\*", text), (
        "open with a question"
    )
    assert max(len(cell.source.splitlines()) for cell in code) <= 15
    assert all((FOLDER / link).is_file() for link in re.findall(r"\]\(([^):]+)\)", text))
    assert [cell.source for cell in code if "assert " in cell.source and not cell.outputs] == []

    letters = {"exercise": "E", "answer": "A", "check": "C"}
    parts = (
        cell for cell in notebook.cells if cell.cell_type == "code" or tagged(cell, "exercise")
    )
    order = "".join(letters.get(tag, "") for cell in parts for tag in cell.metadata.get("tags", []))
    assert re.fullmatch("(EAC+){3,}", order), "each exercise has an answer and a check"

    folded = [cell for cell in code if tagged(cell, "answer") and tagged(cell, "hide-cell")]
    assert all(c.source.startswith("# Answer\n") for c in folded), "JupyterLab shows the first line"

    slides = [cell.metadata.slideshow.slide_type for cell in notebook.cells]
    headings = [cell.cell_type == "markdown" and cell.source[0] == "#" for cell in notebook.cells]
    assert [kind == "slide" for kind in slides] == headings


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_the_students_edition_has_no_answers(path):
    full, edition = read(path), students(path)
    nbformat.validate(edition)
    assert outputs(edition) == [] and "<details>" not in prose(edition)
    answers = [cell for cell in edition.cells if tagged(cell, "answer")]
    assert len(answers) == sum(tagged(cell, "exercise") for cell in full.cells)
    for cell in answers:
        assert re.fullmatch(r"(\w+ = \.\.\.  # .+\n?)+", cell.source)
        assert "jupyter" not in cell.metadata and not tagged(cell, "hide-cell")


@pytest.mark.parametrize("path", ALL)
def test_runs(path, tmp_path):
    execute(fresh := cells(read(path), "code"), tmp_path)
    for stored, cell in zip(cells(read(path), "code"), fresh, strict=True):
        assert shown(stored) == shown(cell), f"Run `make notebooks`; stale:\n{cell.source}"


@pytest.mark.parametrize("path", ALL)
def test_the_students_edition_runs_before_it_is_filled_in(path, tmp_path):
    execute(code := cells(students(path), "code"), tmp_path)
    checks = [printed(cell) for cell in code if tagged(cell, "check")]
    assert checks and all(text.startswith("Not answered yet") for text in checks)


# For the answers that are not numbers: what a student might have typed instead.
SLIPS = {
    "cp.sum_squares(w) / 2": "cp.sum_squares(w)",
    "cp.sum(a) -": "2 * cp.sum(a) -",
    "(X @ X.T) ** 2": "(X @ X.T + 1) ** 2",
    "coef0=1": "coef0=0",
    "<= 180": "<= 190",
    "[2000, 110]": "[2000, 120]",
    "s.alpha > 0": "s.alpha > 0.5",
    '"dual feasibility"': '"stationarity"',
    "moves = True": "moves = False",
    "v = [1, -1]": "v = [1, 1]",
    "my_b = [-1, -1]": "my_b = [-1, 1]",
    "culprit = 5": "culprit = 1",
    "/ 2 - 1": "/ 2",
    "1e-6, 1e-9": "1e-3, 1e-3",
    "[10_000, 10]": "[1_000, 10]",
    '"-21/11"': '"21/11"',
    "argmax": "argmin",
}


def wrong_answers(answer):
    """The answer with one slip; or if none applies, with each of its numbers changed in turn."""
    if slips := [answer.replace(old, new) for old, new in SLIPS.items() if old in answer]:
        return slips
    names = [statement.targets[0].id for statement in ast.parse(answer).body]
    changed = "{0} = np.array({0}, float) * 1.3 + 0.7; {0} = {0}.tolist()"
    return [f"{answer}\n{changed.format(n)}" for n in names if re.search(rf"\b{n} = .*#", answer)]


@pytest.mark.parametrize("path", ALL)
def test_the_students_checks_tell_right_from_wrong(path, tmp_path):
    full, edition = cells(read(path), "code"), cells(students(path), "code")
    code, refusals = [], []
    for k, cell in enumerate(edition):
        if tagged(cell, "answer"):
            check = next(later.source for later in edition[k:] if " check(" in later.source)
            solving = edition[k + 1].source * (edition[k + 1].source != check)
            for wrong in wrong_answers(full[k].source):
                refusals.append(new_code_cell(f"{wrong}\n{solving}\n{check}"))
                refusals[-1].metadata.tags = ["raises-exception"]
                code.append(refusals[-1])
            cell.source = full[k].source
        code.append(cell)
    execute(code, tmp_path)
    for cell in refusals:
        assert [o.ename for o in cell.outputs if "ename" in o] == ["WrongAnswer"], cell.source
    for stored, cell in zip(full, edition, strict=True):
        assert shown(stored) == shown(cell) and "Not answered" not in printed(cell), cell.source


def test_reuters_stops_cleanly_without_the_corpus(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SVMQP_DATA", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("https_proxy", url)  # so that not even the real address could be reached
        setup = (
            f"from svmqp.io import reuters; assert reuters.URL; reuters.URL = {url!r}\n"
            "import pooch; pooch.get_logger().disabled = True"  # it announces a download on stderr
        )
        execute(code := cells(read(REUTERS), "code"), tmp_path, setup)
    advice, *rest = map(printed, code)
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
