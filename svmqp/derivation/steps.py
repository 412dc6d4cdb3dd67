"""A derivation and its steps: sympy's results, and how they are shown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import cvxpy as cp
import sympy

from svmqp.core.formulas import NOTHING, Line, Words, as_text, prose
from svmqp.core.typeset import latex_text, listing
from svmqp.derivation.notation import Notation, value_of
from svmqp.derivation.page import aligned_rows
from svmqp.errors import InputError

_MOST_UNBROKEN = 20  # rows of a step that is kept on one page
_RELATIONS = {
    "=": (sympy.Eq, "="),
    "<=": (sympy.Le, r"\le"),
    ">=": (sympy.Ge, r"\ge"),
    "<": (sympy.Lt, "<"),
    ">": (sympy.Gt, ">"),
}


@dataclass(frozen=True)
class Relation:
    """``left sign right``, whose sides may be ``Brackets``, and a ``note`` on where it is from."""

    left: Any
    sign: str
    right: Any
    note: Words = NOTHING

    @property
    def value(self) -> Any:
        relate = _RELATIONS[self.sign][0]
        return relate(value_of(self.left), value_of(self.right), evaluate=False)

    def pieces(self, notation: Notation) -> list[Words]:
        first, *rest = notation.terms(self.right)
        sign = Words(f" {self.sign} ", f" {_RELATIONS[self.sign][1]} ")
        *left, last = notation.terms(self.left)
        return [*left, last.then(sign).then(first), *rest]

    def words(self, notation: Notation) -> Words:
        return reduce(Words.then, self.pieces(notation))

    def line(self, notation: Notation, head: Words = NOTHING) -> Line:
        return Line(head, self.pieces(notation), self.note)


def listed(items: Sequence[Words]) -> list[Words]:
    """The pieces of a line that lists ``items``, with commas."""
    return [*(item.then(Words(",  ", r",\quad ")) for item in items[:-1]), *items[-1:]]


def under(head: str, rows: Iterable[tuple[list[Words], Words]]) -> list[Line]:
    """A line for each row of pieces and its note, with ``head`` before the first."""
    return [Line(NOTHING if k else prose(head), *row) for k, row in enumerate(rows)]


def origin(name: Words) -> Words:
    """The note on a dual constraint: the primal variable that it comes from."""
    return Words("from ", r"\text{from }").then(name)


def equals(left: Words) -> Words:
    """The head of a line that gives the value of ``left``."""
    return left.then(Words(" =", " ={}"))


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One step, which shows itself as LaTeX in Jupyter and as text elsewhere.

    ``expression`` is its sympy expression, if it has one: an objective, the Lagrangian or the
    decision function. ``relations`` holds its sympy equations and inequalities. The steps for a
    cvxpy problem are in matrix notation, and have neither.
    """

    title: str
    explanation: str
    _lines: Sequence[Line]
    expression: Any = None
    relations: tuple[Any, ...] = ()
    _build: Callable[[], cp.Problem] | None = None

    @cached_property
    def problem(self) -> cp.Problem:
        """The dual that is shown, in cvxpy. Its variables are named by the constraints' labels."""
        if self._build is None:
            raise AttributeError("Only the dual that is derived from a cvxpy problem has .problem.")
        return self._build()

    def latex(self) -> str:
        """The step as LaTeX for maths mode: an ``aligned`` environment."""
        return f"\\begin{{aligned}}\n{aligned_rows(self._lines)}\n\\end{{aligned}}"

    def __repr__(self) -> str:
        return f"{self.title}. {self.explanation}\n{as_text(self._lines, flush_right=True)}"

    def _repr_latex_(self) -> str:
        return _formula([self])


@dataclass(frozen=True, eq=False, repr=False)
class Derivation:
    """The steps from a primal to its dual, in order. Each is an attribute, and all can be iterated.

    ``symbols`` gives each sympy symbol by its name. They carry no assumptions, so they equal those
    that ``sympy.symbols`` makes.
    """

    primal: Step
    lagrangian: Step
    stationarity: Step
    substitution: Step
    dual: Step
    complementary_slackness: Step
    _solved: dict[str, Step | str] = field(default_factory=dict)  # a step, or why there is none

    @property
    def linear_system(self) -> Step:
        """An SVM's equations for its free support vectors' alphas and ``b``, and their solution."""
        return self._optional_step("linear_system")

    @property
    def decision_function(self) -> Step:
        """An SVM's ``f(x)`` at its exact optimum, or in letters."""
        return self._optional_step("decision_function")

    @property
    def kkt(self) -> Step:
        """The KKT conditions of a cvxpy problem or an exercise, with the optimum put in."""
        return self._optional_step("kkt")

    @property
    def symbols(self) -> dict[str, sympy.Symbol]:
        """Every symbol of every step, by name."""
        parts = [part for step in self for part in (step.expression, *step.relations)]
        found = {symbol for part in parts if part is not None for symbol in part.free_symbols}
        return {symbol.name: symbol for symbol in sympy.ordered(found)}

    def latex(self) -> str:
        """All the steps as the body of a LaTeX document, which needs only the package amsmath."""
        return paragraphs(self)

    def _optional_step(self, name: str) -> Step:
        absent = "An LP's derivation ends with complementary slackness."
        if name == "kkt":
            absent = "Only a cvxpy problem has that step."
        elif "kkt" in self._solved:
            absent = "Only an SVM model has one."
        step = self._solved.get(name, absent)
        if isinstance(step, str):
            titles = listing((step.title.lower() for step in self), most=8)
            raise InputError(f"There is no {name.replace('_', ' ')}. {step} The steps: {titles}.")
        return step

    def __iter__(self) -> Iterator[Step]:
        parts = [*vars(self).values(), *self._solved.values()]
        return (part for part in parts if isinstance(part, Step))

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))

    def _repr_latex_(self) -> str:
        return _formula(self)


def paragraphs(steps: Iterable[Step]) -> str:
    """The steps under their headings, for the body of a LaTeX document."""
    blocks = []
    for step in steps:
        rows = aligned_rows(step._lines)
        display = f"\\begin{{align*}}\n{rows}\n\\end{{align*}}"
        if rows.count(r"\\") >= _MOST_UNBROKEN:
            display = f"{{\\allowdisplaybreaks\n{display}}}"
        blocks.append(f"\\paragraph{{{step.title}.}} {_running(step.explanation)}\n{display}")
    return "\n\n".join(blocks)


def _running(text: str) -> str:
    """Text for a paragraph, which can break between words."""
    words = text.split()
    return " ".join(
        w if re.fullmatch(r"[A-Za-z0-9.,:;'()-]+", w) else f"${latex_text(w)}$" for w in words
    )


def _formula(steps: Iterable[Step]) -> str:
    r"""The steps under their headings as one formula, which is all that Sphinx will typeset.

    MathJax expands no macro in a formula of over 5 kB, so none is used here: not even ``\textbf``
    or a backslashed space.
    """
    blocks = (
        rf"{{\bf\text{{{step.title}.}}}}\;{latex_text(step.explanation)}"
        rf" \\[1ex] \quad {step.latex()}"
        for step in steps
    )
    return "$$\\begin{array}{l}\n" + " \\\\\n\\\\\n".join(blocks) + "\n\\end{array}$$"
