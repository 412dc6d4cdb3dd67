"""Building the site, and reading its pages from disk."""

import subprocess
import sys

from tests.browser.lab import ROOT


def build(source, site, *settings):
    """As `make site` does; ``settings`` replace some of docs/conf.py's."""
    options = ["-q", "-W", "-c", ROOT / "docs", *(f"-D{setting}" for setting in settings)]
    subprocess.run([sys.executable, "-m", "sphinx", *options, source, site], check=True, cwd=ROOT)
    return site


def page_of(notebook, folder):
    """The page of a site that has only this notebook."""
    (folder / "source").mkdir()
    (folder / "source/lesson.ipynb").write_bytes(notebook.read_bytes())
    settings = "root_doc=lesson", "include_patterns=*.ipynb"
    return build(folder / "source", folder / "site", *settings) / "lesson.html"


def visit(page, path):
    """Open a page, and wait until its formulas are set."""
    page.goto(path.as_uri())
    page.evaluate("window.MathJax?.startup?.promise.then(() => null)")
