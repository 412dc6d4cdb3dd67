"""The steps of a derivation in matrix notation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from svmqp.core.formulas import NOTHING, WIDTH, Line, Words, literal, prose
from svmqp.derivation.convex import algebra as al
from svmqp.derivation.convex import printing
from svmqp.derivation.convex.algebra import Condition, Formula
from svmqp.derivation.convex.alphabet import Alphabet
from svmqp.derivation.convex.duality import DualFunction, Infimum
from svmqp.derivation.convex.printing import COMMA, joined, relation, terms, words
from svmqp.derivation.convex.restating import Restatement
from svmqp.derivation.convex.simplifying import DerivedDual
from svmqp.derivation.convex.statement import NamedCondition, StatedProblem
from svmqp.derivation.steps import Step, equals, origin, under

Multipliers = Mapping[NamedCondition, Formula]
Row = tuple[list[Words], Words]  # the pieces of a line, and its note
_IS_ZERO = Words(" = 0", " = 0")
_GAP = Words("  ", r"\quad ")
_SPACE = Words(" ", r"\text{ }")
_LINEAR = "a linear function is bounded only if it is 0."
_ELIMINATED = {
    "idle": "implied by a domain",
    "slack": "eliminated",
    "normalised": "the best value, put in",
}


def paragraph(text: str, head: Words = NOTHING) -> list[Line]:
    pieces = [_SPACE.then(word) if k else word for k, word in enumerate(map(literal, text.split()))]
    return [Line(head, pieces)] if pieces else []


def subgradient(infimum: Infimum) -> list[Words]:
    """Stationarity where an atom has no gradient: minus the slope is in its subdifferential."""
    slopes = joined((words(-slope) for slope in infimum.slopes), COMMA)
    left = printing.bracketed(slopes) if len(infimum.slopes) > 1 else slopes
    return [left, printing.sense("in").then(words(al.call("partial", infimum.curved)))]


class Author:
    """Writes the steps in order, and explains each letter in the step where it first appears."""

    def __init__(self, statement: StatedProblem, alphabet: Alphabet) -> None:
        self._statement, self._meanings = statement, alphabet.meanings
        self._sense = -1 if statement.maximize else 1
        self._explained: set[str] = set()
        self.L = printing.name(alphabet.take("L J"))
        self._g = printing.name(alphabet.take("g h psi"))

    def primal(self, preface: str = "") -> Step:
        statement = self._statement
        rows = [(relation(c.condition), literal(c.label)) for c in statement.constraints]
        lines = paragraph(preface) + _problem(statement.objective, statement.maximize, rows)
        if statement.left_out:
            lines += paragraph(f"and {statement.left_out:,} more constraints")
        sides = [side for c in statement.constraints for side in c.condition[::2]]
        letters = [*(x.formula for x in statement.variables), statement.objective, *sides]
        return Step("Primal", "The problem as given.", lines + self._where(letters))

    def lagrangian(self, multipliers: Multipliers, restated: Restatement | None = None) -> Step:
        objective = restated.objective if restated else self._statement.objective
        explanation, lines = "Each constraint joins the objective, times its own multiplier.", []
        if restated and restated.definitions:
            explanation = "Name the atoms' arguments. Then give each constraint a multiplier."
            rows = [(relation(c.condition), words(y)) for c, y in multipliers.items()]
            lines = _problem(objective, self._statement.maximize, rows)
        penalties = [al.inner(y, c.condition.excess) * self._sense for c, y in multipliers.items()]
        lines.append(Line(equals(self.L), terms(al.added([objective, *penalties]))))
        signs = filter(None, (c.sign(y) for c, y in multipliers.items()))
        if pieces := _in_a_row(signs):
            lines.append(Line(prose("with"), pieces))
        where = self._where([objective, *multipliers.values(), *penalties])
        return Step("Lagrangian", explanation, lines + where)

    def stationarity(self, function: DualFunction) -> Step:
        lines = []
        for infimum in function.infima:
            x, gradient = infimum.variables[0], infimum.gradient()
            if gradient is None:
                names = joined(map(words, infimum.variables), COMMA)
                head = Words("for ", r"\text{for }").then(names).then(Words(":", r"{:}\quad"))
                lines.append(Line(head, subgradient(infimum)))
                continue
            L, name = self.L, words(x)
            head = Words(f"d{L.text}/d{name.text}", rf"\partial {L.latex} / \partial {name.latex}")
            derivative = (gradient + infimum.slopes[0]) * self._sense
            lines.append(Line(equals(head), [*terms(derivative), _IS_ZERO]))
            if infimum.argmin is not None:
                lines.append(
                    Line(prose("so"), [words(x), printing.sense("="), *terms(infimum.argmin)])
                )
        explanation = "At the optimum, the derivative by each primal variable is zero."
        if any(infimum.gradient() is None for infimum in function.infima):
            explanation = "At the optimum, zero is a derivative or a subgradient in each variable."
        shown = [e for i in function.infima for e in (*i.slopes, i.argmin or al.ZERO)]
        return Step("Stationarity", explanation, lines + self._where(shown))

    def substitution(self, function: DualFunction) -> Step:
        sense, g = self._sense, equals(self._g)
        bound, elsewhere = ("inf", "-") if sense > 0 else ("sup", "+")
        parts = [_bound(bound, i.variables, terms(i.terms(sense))) for i in function.infima]
        gathered = terms(function.constant * sense) if function.constant else []
        for first, *rest in parts:
            gathered += [Words(" + ", " + ").then(first) if gathered else first, *rest]
        lines = [Line(g, gathered)]
        for infimum, part in zip(function.infima, parts, strict=True):
            first, *rest = terms(infimum.value * sense)
            pieces = [*part, printing.sense("=").then(first), *rest]
            lines.append(Line(prose("Here" if len(lines) == 1 else "and"), pieces))
            if conditions := _in_a_row(infimum.conditions):
                lines.append(Line(prose("if"), conditions))
            reason = f"the conjugate of {infimum.says}." if infimum.says else _LINEAR
            lines += paragraph(reason, prose("since"))
        lines.append(Line(prose("So").then(g, Words(" ", " ")), terms(function.value * sense)))
        if conditions := _in_a_row(c for i in function.infima for c in i.conditions):
            infinite = Words(f"{elsewhere}infinity", rf"{{{elsewhere}}}\infty")
            lines += [Line(prose("if"), conditions), Line(prose("else"), [infinite])]
        shown = [
            function.value,
            *(e for i in function.infima for c in i.conditions for e in c[::2]),
        ]
        what = "infimum" if sense > 0 else "supremum"
        explanation = f"The dual function is the Lagrangian's {what}, taken term by term."
        return Step("Substitution", explanation, lines + self._where(shown))

    def dual(self, dual: DerivedDual, assumed: Sequence[Condition]) -> Step:
        rows = [
            (c, NOTHING if source in dual.primal.multipliers.values() else origin(words(source)))
            for c, source in dual.conditions
        ]
        lines = _problem(dual.objective * self._sense, self._sense > 0, _intervals(rows))
        gone = (
            (
                [words(e.multiplier), printing.sense("="), *terms(e.value)],
                literal(_ELIMINATED[e.how]),
            )
            for e in dual.eliminations
        )
        lines += under("with", gone)
        if conditions := _in_a_row(assumed):
            lines.append(Line(prose("assuming"), conditions))
        explanation = "The best bound, over the multipliers for which the dual function is finite."
        return Step("Dual", explanation, lines, _build=dual.problem)

    def complementary_slackness(
        self, multipliers: Multipliers, dual: DerivedDual | None = None
    ) -> Step:
        """An eliminated multiplier is shown both as itself and as what stationarity makes it."""
        values = {e.multiplier: e.value for e in dual.eliminations if e.value} if dual else {}
        lines = []
        for c, y in multipliers.items():
            if c.sign(y):
                pieces = [*terms(c.complementarity(y)), _IS_ZERO]
                lines.append(Line(NOTHING, pieces, literal(c.label)))
                if y in values:
                    again = [*terms(c.complementarity(values[y])), _IS_ZERO]
                    lines.append(Line(prose("so"), again))
        explanation = "An inequality holds with equality, or its multiplier is zero."
        lines = lines or paragraph("There are no inequalities.")
        return Step("Complementary slackness", explanation, lines)

    def _where(self, formulas: Iterable[Formula]) -> list[Line]:
        found = dict.fromkeys(name for e in formulas for name in _letters(e))
        new = [name for name in found if name not in self._explained]
        self._explained.update(new)
        colon = Words(": ", r"{:}\;\;")
        entries = (printing.name(name).then(self._meanings[name], colon) for name in new)
        return under("where", (([entry], NOTHING) for entry in entries))


def _letters(e: Formula) -> Iterator[str]:
    """Those that are printed: a trace does not show its identity, nor an entry its unit vector."""
    entries, e = al.split_entries(e)
    yield from (name for entry in entries for name in _letters(entry))
    for node, c in e.terms:
        yield from sorted(symbol.name for symbol in c.free_symbols)
        if node.op == "letter":
            yield node.detail.name
        for k, arg in enumerate((*node.args, node.detail)):
            if isinstance(arg, Formula) and not (node.op == "inner" and not k and al.is_unit(arg)):
                yield from _letters(arg)


def _problem(objective: Formula, maximize: bool, rows: Iterable[Row]) -> list[Line]:
    goal = Line(prose("maximize" if maximize else "minimize"), terms(objective))
    return [goal, *under("subject to", rows)]


def _intervals(rows: list[tuple[Condition, Words]]) -> Iterator[Row]:
    """The rows in pieces, with ``y >= 0`` and ``y <= w`` as ``0 <= y <= w``."""
    signed = {c.left for c, _ in rows if c.sense == ">=" and not c.right}
    capped = {c.left for c, _ in rows if c.sense == "<=" and c.left.node.op == "letter"} & signed
    for c, note in rows:
        if c.left in capped and c.sense == "<=":
            yield [Words("0", "0").then(printing.sense("<=")), *relation(c)], note
        elif not (c.left in capped and c.sense == ">=" and not c.right):
            yield relation(c), note


def _in_a_row(conditions: Iterable[Condition]) -> list[Words]:
    pieces: list[Words] = []
    for condition in dict.fromkeys(conditions):
        own = relation(condition)
        own = own if sum(len(piece.text) for piece in own) > WIDTH else [joined(own)]
        pieces += [pieces.pop().then(Words(",", ",")).then(_GAP), *own] if pieces else own
    return pieces


def _bound(bound: str, variables: list[Formula], inside: list[Words]) -> list[Words]:
    """``inf_x (...)``, which is one piece if it fits on a line."""
    names = joined(map(words, variables), Words(",", ","))
    start = Words(f"{bound}_{names.text} (", rf"\{bound}_{{{names.latex}}}\,\bigl(")
    pieces = [start.then(inside[0]), *inside[1:]]
    pieces[-1] = pieces[-1].then(Words(")", r"\bigr)"))
    return [joined(pieces)] if sum(len(piece.text) for piece in pieces) < WIDTH else pieces
