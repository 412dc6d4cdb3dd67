"""The site, read from disk with no network."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tests.browser.lab import ROOT
from tests.browser.pages import build, page_of, visit

pytestmark = pytest.mark.browser

# MathJax sets a command that it does not know in red, and any other error as an merror.
FAULTS = "[data-mjx-error], mjx-container [fill=red], .math:not(:has(mjx-container))"


def test_every_formula_is_set_with_no_request_to_another_host(page, blocked, tmp_path):
    site, faults, in_text, in_outputs = build(ROOT, tmp_path), [], 0, 0
    page.on("requestfailed", lambda request: faults.append(request.url))
    page.on("pageerror", faults.append)
    for path in sorted(site.rglob("*.html")):
        visit(page, path)
        faults += [(path.name, text) for text in page.locator(FAULTS).all_text_contents()]
        in_text += page.locator("p mjx-container svg").count()
        in_outputs += page.locator(".cell_output mjx-container svg").count()
    assert (faults, blocked) == ([], [])
    assert in_text > 100 and in_outputs > 5


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_an_answer_of_code_and_prose_is_one_fold(page, tmp_path, theme):
    def answer():
        return {"tags": ["answer", "hide-cell"]}

    printed = [new_output("stream", text="forty-two\n")]
    cells = [
        new_markdown_cell("# Lesson\n\nWhat is $6 \\cdot 7$?"),
        new_code_cell("print(product)", outputs=printed, metadata=answer()),
        new_markdown_cell("Since $6 \\cdot 7 = 42$.", metadata=answer()),
        new_markdown_cell("The next question."),
    ]
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    nbformat.write(notebook, path := tmp_path / "lesson.ipynb")
    page.emulate_media(color_scheme=theme)
    visit(page, page_of(path, tmp_path))
    parts = [page.get_by_text(text) for text in ("product", "forty-two", "Since", "The next")]
    assert [part.is_visible() for part in parts] == [False, False, False, True]
    page.get_by_text("Show the answer").click()
    assert all(part.is_visible() for part in parts) and page.locator(FAULTS).count() == 0
