"""Running LaTeX, where it is installed."""

import re
import shutil
import subprocess

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")


def document(body):
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    return f"{start}\n{body}\n\\end{{document}}\n"


def compiled(source, folder):
    """The log of a run that met no error."""
    (folder / "d.tex").write_text(source)
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "d.tex"]
    status = subprocess.run(command, cwd=folder, capture_output=True).returncode
    log = (folder / "d.log").read_text("latin-1")
    assert status == 0, log[-1000:]
    return log


def overflows(source, folder):
    """LaTeX's complaints of lines that are too wide and pages that are too long."""
    return re.findall("^Overfull.*", compiled(source, folder), re.M)
