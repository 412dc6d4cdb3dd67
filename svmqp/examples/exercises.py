"""Homework: a question on a small random model, and its worked solution."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

from svmqp.core.arrays import as_flag
from svmqp.core.formulas import Line, Words, headed, literal
from svmqp.core.typeset import listing, number
from svmqp.errors import InputError
from svmqp.examples.generators import KINDS, Drawn, draw
from svmqp.lp import display
from svmqp.lp.model import LinearProgram
from svmqp.svm.models import SVMModel
from svmqp.svm.notation import Symbols, plain

if TYPE_CHECKING:
    from svmqp.derivation.steps import Derivation, Step

_TASKS = {
    "hard-margin": ("Hard-margin SVM", "Find the separating hyperplane of widest margin."),
    "soft-margin": ("Soft-margin SVM", "Find the hyperplane that best trades margin for slack."),
    "kernel": ("Kernel SVM", "No hyperplane separates these samples. Separate them with a kernel."),
    "lp-max": ("Linear program", "Solve this maximum problem and its dual."),
    "lp-min": ("Linear program", "Solve this minimum problem and its dual."),
}
_PREAMBLE = "\\documentclass{article}\n\\usepackage{amsmath}\n\\begin{document}"


@dataclass(frozen=True, eq=False, repr=False)
class Exercise:
    """What ``exercise`` returns. It shows itself as its question."""

    kind: str
    seed: int
    _drawn: Drawn

    @property
    def model(self) -> LinearProgram | SVMModel:
        """The problem, not yet solved."""
        return self._drawn.model

    @cached_property
    def question(self) -> Step:
        """The data, the problem, and what to find under the names that ``svmqp.mark`` takes."""
        from svmqp.derivation.steps import Step  # loads sympy

        model = self.model
        lines = _lp(model) if isinstance(model, LinearProgram) else _svm(model, self._drawn)
        return Step(*_TASKS[self.kind], lines)

    @cached_property
    def solution(self) -> Derivation:
        """The steps of ``svmqp.derive``, carried on to the optimum and its proof."""
        from svmqp.derivation.worked import worked_solution

        return worked_solution(self.model)

    def latex(self, solution: bool = False, document: bool = False) -> str:
        """The question, and its ``solution`` if asked, as LaTeX that needs only amsmath.

        It is part of a document's body or, with ``document=True``, a whole file.
        """
        from svmqp.derivation.steps import paragraphs

        body = paragraphs([self.question])
        if as_flag(solution, "solution"):
            body += f"\n\n\\subsubsection*{{Solution}}\n\n{self.solution.latex()}"
        whole = as_flag(document, "document")
        return f"{_PREAMBLE}\n\n{body}\n\n\\end{{document}}\n" if whole else f"{body}\n"

    def __repr__(self) -> str:
        return repr(self.question)

    def _repr_latex_(self) -> str:
        return self.question._repr_latex_()


def exercise(kind: str, seed: int = 0) -> Exercise:
    """A problem to work by hand, with ``model``, ``question``, ``solution`` and ``latex()``.

    ``kind`` is "hard-margin", "soft-margin", "kernel", "lp-max" or "lp-min". The optimum and its
    multipliers are unique. They are fractions with numerators below 100, and a common denominator
    of at most 20. A seed gives the same problem on every machine and in every release.
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"There is no kind {kind!r}. The kinds are {listing(map(repr, KINDS))}.")
    if not isinstance(seed, Integral):
        raise InputError(f"seed must be a whole number, not {seed!r}.")
    return Exercise(kind, int(seed), draw(kind, int(seed)))


def _svm(model: SVMModel, drawn: Drawn) -> list[Line]:
    data, primal = model._data, model._is_primal
    samples = []
    for i, (x, y) in enumerate(zip(model.X.tolist(), model.y.tolist(), strict=True), 1):
        point = f"({', '.join(map(number, x))})"
        text = f"X{i} = {point},  y{i} = {y:+.0f}"
        samples.append(Words(text, rf"X_{i} = {point},\quad y_{i} = {y:+.0f}"))
    # A sample is X_i, as in the solution, where x_1 is a coordinate.
    formulas = (re.sub(r"\bx_", "X_", f) for f in data.formulas(Symbols("x_i", False), primal))
    objective, *constraints = (Words(plain(formula), formula) for formula in formulas)
    given = [] if data.hard else [Words(*[f"C = {number(data.C)}"] * 2)]
    asked = [(_named("the multipliers", "alpha", r"\alpha", data.samples), "alpha")]
    if primal:
        asked.append((_named("the weights", "w", "w", model.X.shape[1]), "w"))
    else:
        given.append(Words(*(f"k(x, z) = {data.kernel.formula(latex)}" for latex in (False, True))))
        f = r"f(x) = \sum_i \alpha_i\,y_i\,k(X_i, x) + b"
        given.append(Words(plain(f), f))
    asked.append((Words("the bias b", r"\text{the bias } b"), "b"))
    return [
        *_under("given", samples),
        *_under("minimize" if primal else "maximize", [objective]),
        *_under("subject to", constraints),
        *_under("where", given),
        *_to_find(asked),
        *_under("hint", _hints(drawn, data.samples)),
    ]


def _hints(drawn: Drawn, samples: int) -> list[Words]:
    """Enough to leave a few guesses. A hard margin's support vectors show in a sketch."""
    hints = [literal(f"There are {drawn.free + drawn.bound} support vectors.")]
    if 0 < len(drawn.candidates) < samples:
        hints.append(literal(f"They are among samples {listing(drawn.candidates)}."))
    if drawn.bound:
        words = f"Exactly {drawn.bound} of them {'have' if drawn.bound > 1 else 'has'} "
        hints.append(Words(f"{words}alpha_i = C.", rf"\text{{{words}}} \alpha_i = C."))
    return hints


def _lp(model: LinearProgram) -> list[Line]:
    m, n = model.A.shape
    asked = [
        (_named("the optimum", "x", "x", n), "x"),
        (_named("the shadow prices", "y", "y", m), "shadow_prices"),
        (literal("the optimal value"), "objective"),
    ]
    return [*display.lines(model._program), *_to_find(asked)]


def _to_find(asked: list[tuple[Words, str]]) -> list[Line]:
    return [*headed("find exactly", asked), *_under("check", [literal("the KKT conditions")])]


def _under(head: str, entries: list[Words]) -> list[Line]:
    return headed(head, [(entry, "") for entry in entries])


def _named(what: str, text: str, latex: str, count: int) -> Words:
    """``the weights w1, w2``."""
    indices = range(1, count + 1)
    names = ", ".join(f"{text}{i}" for i in indices), ", ".join(f"{latex}_{i}" for i in indices)
    return Words(f"{what} {names[0]}", rf"\text{{{what} }} {names[1]}")
