"""Sphinx settings. The source folder is the checkout, so that links work there and on the site."""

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

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True

RESULTS = """Audit CPath Certificate Dual LPSolution LeaveOneOut PerceptronRun Results
SVMSolution Sensitivity Solution Task ValueCurve"""
MANUAL = (
    "svm svm-family lp your-own-model cones derivatives paths solutions certificate exact proofs"
)
MANUAL += " decisions derivations classifier estimators model-selection"
CONTENTS = {
    "Course": ["svmqp/course/notebooks/*"],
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


def read_sections(app, what, name, obj, options, lines):
    """Napoleon, only where it is needed: it takes any colon in a property's summary for a type."""
    if "Args:" in lines:
        lines[:] = GoogleDocstring(lines, Config(napoleon_use_ivar=True)).lines()


def hide_private_constructor(app, what, name, obj, options, signature, returns):
    """Results are made by svmqp alone, so their constructors are no part of the manual."""
    if what == "class" and name.rpartition(".")[2] in RESULTS.split():
        return "", None
    return None


def setup(app):
    app.connect("autodoc-process-docstring", read_sections)
    app.connect("autodoc-process-signature", hide_private_constructor)
    app.connect("source-read", add_contents)
