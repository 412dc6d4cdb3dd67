"""A derivation's LaTeX fits the page, as LaTeX itself measures it."""

import re

import cvxpy as cp
import numpy as np
import pytest

from svmqp import KernelDual, LinearProgram, derive
from svmqp.core.formulas import Line, Words, literal, prose
from svmqp.derivation import widths
from svmqp.derivation.page import aligned_rows
from svmqp.examples import diet, five_points, pants_and_shirts, xor
from svmqp.kernels import Gaussian, Polynomial
from tests.derive import textbook as book
from tests.derive.pdflatex import compiled, document, needs_latex, overflows
from tests.derive.test_problems import S, hostile, minimum


def long_names():
    v = cp.Variable(6, name="the power that is sent down each channel " * 2)
    M = cp.Variable((4, 4), name="W" * 50)
    errors = cp.sum_squares(v + np.arange(6) / 7e7) + cp.sum_squares(M + book.A[:4, :4] / 1e7)
    return minimum(errors, (cp.sum(v) >= 1).set_label("a label of many words " * 8))


def long_sums():
    parts = [cp.Variable(name=f"quantity{i}") for i in range(8)]
    total = sum(parts)
    return minimum(cp.rel_entr(total, parts[0]) - cp.sqrt(total), total <= 1, parts[0] <= 2)


@pytest.fixture(scope="module")
def derivations():
    models = [book.lasso(), book.water_filling(), book.logistic_regression(), book.risk_limit()]
    models += [book.max_cut(), hostile(), long_names(), long_sums()]
    models += [minimum(cp.tr_inv(S), cp.trace(S) <= 1), diet(), xor(), five_points()]
    models += [KernelDual([0.125, 1.5, 2.375], [0, 1, 0], Gaussian(0.3) + Polynomial(3))]
    return [*map(derive, models), derive(pants_and_shirts(), True), derive(five_points(), True)]


def formulas_of(derivations):
    """The body, the head and the note of every line."""
    lines = [line for d in derivations for step in d for line in step._lines]
    bodies = {"".join(piece.latex for piece in line.pieces) for line in lines}
    return sorted(bodies | {words.latex for line in lines for words in (line.head, line.note)})


@needs_latex
def test_whole_derivations_fit(derivations, tmp_path):
    taller_than_a_page = derive(LinearProgram.standard_max([1], np.ones((45, 1)), range(1, 46)))
    body = "\n\n".join(d.latex() for d in [*derivations, taller_than_a_page])
    assert overflows(document(body), tmp_path) == []


@needs_latex
def test_single_steps_are_no_wider_than_the_page(derivations, tmp_path):
    body = "\n\n".join(f"\\[{step.latex()}\\]" for d in derivations for step in d)
    assert [line for line in overflows(document(body), tmp_path) if "hbox" in line] == []


@needs_latex
def test_widths_are_close_to_latexs_and_not_below(derivations, tmp_path):
    formulas = formulas_of(derivations)
    ask = r"\settowidth{\dimen0}{$\displaystyle %s$}\typeout{WIDTH \the\dimen0}"
    log = compiled(document("\n".join(ask % formula for formula in formulas)), tmp_path)
    true = np.array(re.findall(r"^WIDTH (.*)pt", log, re.M), float)
    estimates = np.array([widths.width(formula) for formula in formulas])
    assert [f for f, short in zip(formulas, estimates < true, strict=True) if short] == []
    assert estimates.sum() < 1.15 * true.sum()


def test_cutting_loses_nothing(derivations):
    for formula in formulas_of(derivations):
        for cut in (widths.phrases, widths.characters):
            parts = cut(formula)
            assert widths.rejoined("".join(parts)) == widths.rejoined(formula)
            bare = [re.sub(r"\\[{}]", "", part) for part in parts]
            assert all(part.count("{") == part.count("}") for part in bare)


@pytest.mark.parametrize(
    ("stacked", "inline"),
    [
        (r"\log\frac{a + b}{c} + \frac{1}{2}", r"\log((a + b) / (c)) + \frac{1}{2}"),
        (r"\sqrt{a + b}^{3}", r"((a + b)^{1/2})^{3}"),
        (r"\inf_{a,b}(a)", r"\inf\text{ over }a,b\;(a)"),
    ],
)
def test_only_what_is_too_wide_is_written_inline(stacked, inline):
    assert widths.unstacked(stacked, room=20) == inline
    assert widths.unstacked(stacked, room=100) == stacked


def test_heads_and_notes_keep_their_columns_where_there_is_room():
    line = Line(prose("subject to"), [Words("x >= 1", r"x \ge 1")], literal("floor"))
    assert aligned_rows([line]) == r"\text{subject to}\quad & x \ge 1 && (\text{floor})"
