"""An SVM model written out as mathematics, in plain text or LaTeX."""

from __future__ import annotations

from svmqp.core import formulas
from svmqp.core.formulas import NOTHING, Line, Words, headed, literal
from svmqp.core.typeset import number
from svmqp.kernels import Linear
from svmqp.svm.data import Data

# Plain text for each LaTeX phrase, so that one statement serves both.
_PLAIN = {
    r"\tfrac12 \lVert w \rVert^2": "|w|^2 / 2",
    r"\tfrac12": "1/2",
    r"\sum_{i,j}": "sum_ij",
    r" \cdot ": ".",
    r"\ge": ">=",
    r"\le": "<=",
    r"\,": " ",
    "\\": "",
}


def as_text(data: Data, primal: bool) -> str:
    return f"{_title(data, primal)}\n{formulas.as_text(_lines(data, primal))}"


def as_latex(data: Data, primal: bool) -> str:
    title = Line(NOTHING, [literal(_title(data, primal))])
    return f"$${formulas.as_latex([title, *_lines(data, primal)])}$$"


def _lines(data: Data, primal: bool) -> list[Line]:
    objective, *constraints = ((Words(_plain(body), body), "") for body in _statement(data, primal))
    legend = Words(*(_legend(data, primal, latex) for latex in (False, True)))
    lines = headed("minimize" if primal else "maximize", [objective])
    return lines + headed("subject to", constraints) + headed("where", [(legend, "")] * any(legend))


def _title(data: Data, primal: bool) -> str:
    kind = f"{'Hard' if data.hard else 'Soft'}-margin {'primal' if primal else 'dual'}"
    return f"{kind} on {data.n:,} samples"


def _statement(data: Data, primal: bool) -> list[str]:
    weighted = not data.hard and (data.upper != data.C).any()
    if primal:
        x = "x_i" if isinstance(data.kernel, Linear) else r"\phi(x_i)"
        objective = r"\tfrac12 \lVert w \rVert^2"
        constraints = [rf"y_i\,(w \cdot {x}{' + b' if data.bias else ''}) \ge 1"]
        if not data.hard:
            objective += r" + C \sum_i " + (r"s_i\,\xi_i" if weighted else r"\xi_i")
            constraints = [constraints[0] + r" - \xi_i", r"\xi_i \ge 0"]
    else:
        objective = (
            r"\sum_i \alpha_i - \tfrac12 \sum_{i,j} \alpha_i\,\alpha_j\,y_i\,y_j\,k(x_i, x_j)"
        )
        box = r"0 \le \alpha_i \le C" + (r"\,s_i" if weighted else "")
        constraints = [r"\alpha_i \ge 0" if data.hard else box]
        constraints += [r"\sum_i \alpha_i\,y_i = 0"] * data.bias
    return [objective, *constraints]


def _legend(data: Data, primal: bool, latex: bool) -> str:
    facts = [] if data.hard else [f"C = {number(data.C, latex)}"]
    if not data.hard and (data.upper != data.C).any():
        facts.append(r"s_i = \text{the sample's weight}" if latex else "s_i = the sample's weight")
    if not primal:
        facts.append(f"k(x, z) = {data.kernel.formula(latex)}")
    elif not isinstance(data.kernel, Linear):
        product = r"\phi(x) \cdot \phi(z)"
        facts.append(f"{product if latex else _plain(product)} = {data.kernel.formula(latex)}")
    return (r",\quad " if latex else ",  ").join(facts)


def _plain(latex: str) -> str:
    for phrase, text in _PLAIN.items():
        latex = latex.replace(phrase, text)
    return latex
