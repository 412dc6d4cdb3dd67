"""Both explorers in JupyterLab, by mouse and keyboard; and what a saved notebook shows of them."""

import re
import subprocess
import sys

import nbformat
import pytest

from tests.browser.lab import SCREENSHOTS
from tests.browser.pages import page_of, visit

pytestmark = pytest.mark.browser

TRAPS = re.compile(r"\s\.[a-z]|svmqp|Loading widget|Error displaying")


def test_choosing_points_moves_none(lab, page):
    notebook = lab.run(page, "plot.svm_explorer([[0, 0], [1, 1], [3, 7], [2, 2]], [0, 0, 1, 1])")
    for key in ["ArrowRight"] * 3 + ["ArrowLeft"] * 3 + ["ArrowRight"] * 2:  # with no pause
        notebook.press("point", key)
    notebook.wait()
    assert [notebook.number(name).input_value() for name in ("x1", "x2")] == ["3", "7"]
    assert "Certified: primal 1, dual 1," in notebook.text

    notebook.press("point", "ArrowRight")
    notebook.wait()
    notebook.type("x1", "3")  # the nearest points are now (1, 1) and (3, 2), so |w|^2 = 4/5
    notebook.says("primal 0.4, dual 0.4,")
    before = notebook.picture()
    notebook.press("x1", "ArrowRight")
    notebook.wait()
    assert notebook.number("x1").input_value() == "3.05" and notebook.picture() != before


def test_the_svm_explorer_says_what_is_wrong_and_what_to_move(lab, page, blocked):
    notebook = lab.run(page, "plot.svm_explorer()")
    notebook.drag("C", 1)
    notebook.says("Proved not separable", "Lower C from inf")
    assert not TRAPS.search(notebook.text)

    notebook.output.get_by_role("combobox").select_option("Gaussian")
    notebook.says("Certified:")
    notebook.output.get_by_role("button", name="Add to class 1").click()
    notebook.wait()
    assert notebook.slider("point").inner_text().split() == ["point", "40"]

    notebook.drag("gamma", 0)
    notebook.wait()
    notebook.says("NOT certified", "The tolerance is 1e-09, but", "Lower C, or raise gamma")
    assert not TRAPS.search(notebook.text) and notebook.picture() and blocked == []


def test_the_lp_explorer_at_its_corners(lab, page):
    notebook = lab.run(page, "plot.lp_explorer()")
    notebook.says("primal 1350, dual 1350", "buttons = 3.5, zippers = 9")
    assert notebook.drag("buttons in stock", 0) > 500
    notebook.says("Proved infeasible", "buttons used ≤ -60", "Raise buttons in stock")
    notebook.wait()
    assert not TRAPS.search(notebook.text)

    notebook.type("buttons in stock", "1")
    notebook.says("primal 12.5,")
    notebook.press("buttons in stock", "ArrowLeft")
    notebook.wait()
    notebook.says("primal 0, dual 0,", "pants = 0, shirts = 0", "zippers have slack, with 80 left")
    assert notebook.number("buttons in stock").input_value() == "0" and notebook.picture()


def test_settings_made_in_code_survive_the_page(lab, page):
    source = "e = plot.lp_explorer(); display(e); e.update(buttons=0); e.update(buttons=900.5)"
    notebook = lab.run(page, source)
    notebook.command("docmanager:save")
    notebook = lab.open(page, notebook.path)
    notebook.says("buttons have slack, with 420.5 left")
    notebook.press("profit on shirts", "ArrowRight")  # the kernel still lives
    notebook.says("primal 2480,")
    assert notebook.number("buttons in stock").input_value() == "900.5" and notebook.picture()


@pytest.mark.parametrize("state", [False, True], ids=["without-state", "with-state"])
def test_a_saved_notebook_shows_the_still(lab, page, blocked, tmp_path, state):
    lab.configure("@jupyter-widgets/jupyterlab-manager/plugin", saveState=state)
    notebook = lab.run(page, "plot.lp_explorer()")
    notebook.type("buttons in stock", "600")
    notebook.says("primal 2400,")
    notebook.wait()
    assert notebook.picture() and "still picture" not in notebook.text
    notebook.save_and_shut_down()
    stored = nbformat.read(notebook.path, as_version=4)
    assert ("widgets" in stored.metadata) == state
    still = f"data:image/png;base64,{stored.cells[0].outputs[-1].data['image/png']}"

    # A copy that has been edited elsewhere is not trusted, as a classmate's is not.
    stored.cells[0].source += " "
    nbformat.write(stored, untrusted := notebook.path.with_suffix(".copy.ipynb"))
    for path in (untrusted, notebook.path):
        notebook = lab.open(page, path)
        notebook.says("A still picture at buttons = 600", "primal 2400,")
        assert notebook.picture() == still and not TRAPS.search(notebook.text)
        assert notebook.output.get_by_role("slider").count() == 0
    page.screenshot(path=SCREENSHOTS / f"reopened-{state}.png")
    notebook.run()
    assert notebook.picture() != still

    visit(page, page_of(untrusted, tmp_path))
    assert [image.get_attribute("src") for image in page.locator("article img").all()] == [still]
    assert page.locator("article img").is_visible() and blocked == []

    export = [sys.executable, "-m", "nbconvert", "--to=html", f"--output-dir={tmp_path}", untrusted]
    subprocess.run(export, check=True, capture_output=True)
    page.goto((tmp_path / untrusted.with_suffix(".html").name).as_uri())
    assert page.locator("img:visible").get_attribute("src") == still
