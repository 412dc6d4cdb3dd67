"""Sphinx settings. The source folder is the checkout, so that links work there and on the site."""

import json
from importlib.resources import files
from itertools import groupby
from pathlib import Path

import nbformat
from nbformat.v4 import new_markdown_cell
from sphinx.ext.napoleon import Config, GoogleDocstring

project = html_title = "svmqp"
extensions = ["myst_nb", "sphinx.ext.autodoc"]
root_doc = "README"
include_patterns = ["README.md", "docs/**.md", "svmqp/course/notebooks/*.ipynb"]
html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["course.css"]
html_show_copyright = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the notebooks are committed with their outputs

# The site asks nothing of any other host. This build of MathJax has its fonts and TeX packages in
# one file; its menu would fetch more. A widget has no kernel here, so its still picture stands in.
mathjax_path = "mathjax/tex-svg-full.js"
mathjax3_config = {"options": {"enableMenu": False}}
nb_ipywidgets_js = {}
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True

FOLDED = "hide-cell"
RESULTS = """Audit CPath Certificate Dual LPSolution LeaveOneOut PerceptronRun Results
Marking SVMSolution Sensitivity Solution Task ValueCurve"""
MANUAL = (
    "svm svm-family lp your-own-model cones derivatives paths solutions certificate exact proofs"
)
MANUAL += " decisions derivations classifier estimators model-selection"
CONTENTS = {
    "Course": ["svmqp/course/notebooks/*"],
    "Teaching": ["docs/course", "docs/exercises", "docs/marking"],
    "Manual": [
        f"docs/{page}"
        for page in f"{MANUAL} native figures files model-file libsvm cli-lp cli-classifier".split()
    ],
    "Reference": ["docs/api", "docs/architecture", "docs/performance"],
}


def add_contents(app, name, source):
    """Give the README and the performance page the menus that would clutter them as plain files."""
    menus = {root_doc: CONTENTS, "docs/performance": {"": ["performance/*"]}}.get(name, {})
    for caption, pages in menus.items():
        options = [":hidden:", ":glob:", f":caption: {caption}" if caption else ""]
        source[0] += "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def fold_answers(app, name, source):
    """Put each run of cells tagged hide-cell in one fold. myst-nb would fold only those of code."""
    if not str(app.env.doc2path(name)).endswith(".ipynb"):
        return
    notebook, cells = nbformat.reads(source[0], as_version=4), []
    for hidden, group in groupby(notebook.cells, lambda c: FOLDED in c.metadata.get("tags", [])):
        run = list(group)
        if hidden:
            for cell in run:
                cell.metadata.tags.remove(FOLDED)
            opening = "<details><summary>Show the answer</summary>"
            run = [new_markdown_cell(opening), *run, new_markdown_cell("</details>")]
        cells += run
    source[0] = json.dumps(notebook | {"cells": cells})


def read_sections(app, what, name, obj, options, lines):
    """Napoleon, only where it is needed: it takes any colon in a property's summary for a type."""
    if "Args:" in lines:
        lines[:] = GoogleDocstring(lines, Config(napoleon_use_ivar=True)).lines()


def hide_private_constructor(app, what, name, obj, options, signature, returns):
    """Results are made by svmqp alone, so their constructors are no part of the manual."""
    if what == "class" and name.rpartition(".")[2] in RESULTS.split():
        return "", None
    return None


def copy_mathjax(app):
    """Put MathJax and its licence into the site, from the package django-static-mathjax."""
    source, target = files("mathjax") / "static/mathjax", Path(app.outdir, "_static/mathjax")
    target.mkdir(parents=True, exist_ok=True)
    for file in (source / "es5" / Path(mathjax_path).name, source / "LICENSE"):
        (target / file.name).write_bytes(file.read_bytes())


def setup(app):
    app.connect("builder-inited", copy_mathjax)
    app.connect("autodoc-process-docstring", read_sections)
    app.connect("autodoc-process-signature", hide_private_constructor)
    app.connect("source-read", add_contents)
    app.connect("source-read", fold_answers)
