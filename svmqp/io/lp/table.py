"""The linear program that a spreadsheet user keeps: a column a variable, and a row a constraint."""

from __future__ import annotations

import math
import re
from collections import Counter

from scipy import sparse

from svmqp.core.files import quoted
from svmqp.errors import InputError
from svmqp.io.cells import Grid, Row, is_number, not_a_number, number
from svmqp.io.lp.parsed import Parsed

_RELATIONS = {
    **dict.fromkeys(("<=", "=<", "<", "≤", "≦", "⩽"), "<="),
    **dict.fromkeys((">=", "=>", ">", "≥", "≧", "⩾"), ">="),
    **dict.fromkeys(("=", "==", "＝"), "="),
}
_SENSE = re.compile(r"(?<!per )(?<!/)\b(max|min)(imi[sz]e|imum)?\b", re.IGNORECASE)
_BOUND = re.compile(r"(lower|upper)([ _]bounds?)?:?", re.IGNORECASE)
_SUM = re.compile(r"\b(totals?|sum|sumproduct|lhs|used|usage|actual|left[ -]hand side)\b", re.I)
_INEQUALITY = re.compile(rf"(?:{'|'.join(_RELATIONS)})[\s;,|]*[-+$€£]?[.,]?\d")
_SIGNS = re.compile(r"all( variables)?\s*(>=|≥)\s*0\.?", re.I)  # says what holds anyway
_LAYOUT = "Each row has a name, the coefficients, a relation (<=, >= or =) and a right-hand side."


def has_relation(row: Row) -> bool:
    """Whether the row looks like a constraint."""
    return any(map(_relation, row.cells))


def parse_table(grid: Grid, decimal: str | None = None) -> Parsed:
    """The model in a table. Empty coefficients are 0, and variables are >= 0 unless it says."""
    return _Table(grid, decimal).parse()


def _relation(cell: str) -> str | None:
    return _RELATIONS.get(cell.replace(" ", "").lstrip("'"))  # '= is how one types = in Excel


class _Table:
    """Where the parts of the model lie: the relations' column anchors the rest."""

    def __init__(self, grid: Grid, decimal: str | None) -> None:
        self.grid = grid
        rows = list(grid.rows())
        places = Counter(j for row in rows for j, cell in enumerate(row.cells) if _relation(cell))
        if not places:
            raise InputError(f"{grid.name} has no cell that holds just a relation. {_LAYOUT}")
        self.relation = places.most_common(1)[0][0]
        model = [row for row in rows if has_relation(row) or self.is_objective(row)]
        used = sorted({j for row in model for j, cell in enumerate(row.cells) if cell})
        self.name = used[0]
        self.rhs = next((j for j in used if j > self.relation), self.relation + 1)
        if all(is_number(row.at(self.name) or "0") for row in model) or self.name == self.relation:
            raise grid.error(model[0].number, None, f"it does not start with a name. {_LAYOUT}")
        self.header = self.find_header(rows[: rows.index(model[0])], model[0])
        self.body = [row for row in rows if row.number > self.header.number]
        self.variables = self.find_variables()
        self.decimal = grid.decimal_mark(self.header.number + 1, decimal)
        self.refuse_sums()

    def is_objective(self, row: Row) -> bool:
        """A row with max or min and no relation; without numbers, only if it says nothing else."""
        if has_relation(row) or not any(map(_SENSE.search, row.cells)):
            return False
        alone = row.filled == 1 and any(map(_SENSE.fullmatch, row.cells))
        return alone or any(map(is_number, row.cells[: self.relation]))

    def find_header(self, above: list[Row], first: Row) -> Row:
        """The row that best names the variables. Words beat numbers, which may be the model's."""

        def rank(row: Row) -> tuple[bool, int, int, bool, int]:
            names = list(filter(None, row.cells[self.name + 1 : self.relation]))
            words = sum(not is_number(name) for name in names)
            return words > 1, len(names), words, not row.at(self.name), row.filled

        header = max(above, key=rank, default=None)
        if header is None or not rank(header)[1] or is_number(header.at(self.rhs)):
            raise self.grid.error(first.number, None, "no row above it names the variables.")
        return header

    def find_variables(self) -> dict[str, int]:
        variables: dict[str, int] = {}
        for j in range(self.name + 1, self.relation):
            name = self.header.at(j)
            if name in variables:
                raise self.grid.error(self.header.number, name, "two variables have this name.")
            if name:
                variables[name] = j
        return variables

    def refuse_sums(self) -> None:
        """A solver's sheet has the rows' sums before the relation, where they pass for a variable.

        They are known by their name; or by a hint, a like name or no cost, if they are all 0 or
        meet every row, one of them exactly.
        """
        name, j = list(self.variables.items())[-1]
        rows = [row for row in self.body if _relation(row.at(self.relation))]
        costless = not any(row.at(j) for row in self.body if self.is_objective(row))
        if not _SUM.fullmatch(name):
            if not ((_SUM.search(name) or costless) and all(row.at(j) for row in rows)):
                return
            sums = [(self.value(row, j), *self.sides(row)) for row in rows]
            met = all(low - 1e-6 <= total <= high + 1e-6 for total, low, high in sums)
            tight = any(math.isclose(total, side) for total, *sides in sums for side in sides)
            if not (met and tight) and any(total for total, *_ in sums):
                return
        advice = "this looks like the rows' sums. Remove it or, if it is a variable, " + (
            "rename it." if _SUM.search(name) else "write its cost as 0."
        )
        raise self.grid.error(self.header.number, name, advice)

    def parse(self) -> Parsed:
        constraints: dict[str, Row] = {}
        special: dict[str, Row] = {}
        for row in self.body:
            role, name = self.role(row), row.at(self.name) or f"row {row.number}"
            if role is None:
                continue
            self.check_strays(row)
            found, key = (constraints, name) if role == "constraint" else (special, role)
            if key in found:
                what = f"row {found[key].number} is the {key!r} row already."
                raise self.grid.error(row.number, None, what)
            found[key] = row
        if "objective" not in special:
            what = "a row named max or min, with no relation and no right-hand side"
            raise InputError(f"{self.grid.name} has no objective: {what}.")
        sides = [self.sides(row) for row in constraints.values()]
        arguments = {
            "c": self.values(special["objective"]),
            "A": sparse.csr_array([self.values(row) for row in constraints.values()]),
            "row_lower": [low for low, _ in sides],
            "row_upper": [high for _, high in sides],
            "lower": self.bounds(special.get("lower"), 0.0),
            "upper": self.bounds(special.get("upper"), math.inf),
            "maximize": self.maximize(special["objective"]),
            "rows": list(constraints),
            "columns": list(self.variables),
        }
        return Parsed(arguments)

    def role(self, row: Row) -> str | None:
        """What the row is; None for a heading or a note, which has one cell of text."""
        relation = row.at(self.relation)
        if _relation(relation):
            return "constraint"
        if self.is_objective(row) and row.at(self.rhs).strip("0.,") in ("", *self.senses(row)):
            return "objective"
        if (bound := _BOUND.fullmatch(row.at(self.name))) and not relation + row.at(self.rhs):
            return bound[1].lower()
        if row.filled == 1 and any(row.cells[: self.name + 1]):
            note = "".join(row.cells)
            if _INEQUALITY.search(note) and not _SIGNS.fullmatch(note):
                raise self.grid.error(row.number, None, f"a constraint is in one cell. {_LAYOUT}")
            return None
        found = f"{quoted([relation])} is not a relation" if relation else "it has no relation"
        if self.is_objective(row):
            found += "; if it is the objective, leave its right-hand side empty"
        elif not relation + row.at(self.rhs):
            found += "; if it is the objective, name it max or min"
        raise self.grid.error(row.number, None, f"{found}. {_LAYOUT}")

    def senses(self, row: Row) -> list[str]:
        """The cells that say max or min: those that say only that, if there are any."""
        cells = [row.at(j) for j in (self.name, self.relation, self.rhs)]
        return list(filter(_SENSE.fullmatch, cells)) or list(filter(_SENSE.search, cells))

    def maximize(self, row: Row) -> bool:
        senses = {m[1].lower() for cell in self.senses(row) for m in _SENSE.finditer(cell)}
        if len(senses) != 1:
            raise self.grid.error(row.number, None, "the objective's name must be max or min.")
        return senses == {"max"}

    def check_strays(self, row: Row) -> None:
        """Notes may stand right of the model; nothing else lies outside its columns."""
        known = {self.name, *self.variables.values(), self.relation, self.rhs}
        for j, cell in enumerate(row.cells):
            if cell and j not in known and (j < self.rhs or is_number(cell)):
                where = "right of the right-hand side" if j > self.rhs else "under no variable"
                raise self.grid.error(row.number, None, f"{quoted([cell])} stands {where}.")

    def sides(self, row: Row) -> tuple[float, float]:
        if not row.at(self.rhs):
            raise self.grid.error(row.number, None, "the right-hand side is empty.")
        rhs = self.value(row, self.rhs, infinite=True)
        relation = _relation(row.at(self.relation))
        return -math.inf if relation == "<=" else rhs, math.inf if relation == ">=" else rhs

    def values(self, row: Row) -> list[float]:
        return [self.value(row, j) if row.at(j) else 0.0 for j in self.variables.values()]

    def bounds(self, row: Row | None, usual: float) -> list[float]:
        return [
            self.value(row, j, infinite=True) if row and row.at(j) else usual
            for j in self.variables.values()
        ]

    def value(self, row: Row, j: int, infinite: bool = False) -> float:
        value, column = number(row.at(j), self.decimal), self.header.at(j) or "right-hand side"
        if value is None:
            raise self.grid.error(row.number, column, not_a_number(row.at(j)))
        if math.isinf(value) and not infinite:
            raise self.grid.error(row.number, column, "a coefficient cannot be infinite.")
        return value
