"""A model's cvxpy statement, kept as source so that what a reader is shown is what is solved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from svmqp.core.arrays import dense

_MOST_WRITTEN = 20  # numbers of an array that are written out


class Source(str):
    """Python code, which a prompt or a notebook shows as code."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return f"```python\n{self}\n```"


class Statement(NamedTuple):
    """Lines that define the variables, then the objective, and the constraints by label.

    All of this text is svmqp's own. A user's data enter only as the values of its names.
    """

    lines: Sequence[str]
    objective: str
    constraints: Mapping[str, str]

    def problem(self, data: Mapping[str, Any]) -> cp.Problem:
        """The problem for these values of the names."""
        scope = {"cp": cp, "np": np, **data}
        exec(_compiled(self._code()), scope)
        return scope["problem"]

    def source(self, definitions: Sequence[str], imports: Sequence[str] = ()) -> Source:
        """A script, in which ``definitions`` give the names their values."""
        opening = ["import cvxpy as cp", "import numpy as np", *imports, ""]
        if any("model." in line for line in definitions):
            opening.append("# The data come from the svmqp model, here called `model`.")
        return Source("\n".join([*opening, *definitions, "", self._code()]))

    def _code(self) -> str:
        rows = [f'    ({c}).set_label("{label}"),' for label, c in self.constraints.items()]
        ending = ["constraints = [", *rows, "]", "problem = cp.Problem(objective, constraints)"]
        return "\n".join([*self.lines, f"objective = {self.objective}", *ending])


def variables(**sizes: str | None) -> list[str]:
    """A line for each variable: of that size, a scalar for "", and left out for None."""
    return [
        f'{name} = cp.Variable({size + ", " * bool(size)}name="{name}")'
        for name, size in sizes.items()
        if size is not None
    ]


def by_label(problem: cp.Problem) -> dict[str, cp.Constraint]:
    return {constraint.label: constraint for constraint in problem.constraints}


def definition(name: str, value: Any, otherwise: str) -> str:
    """A line that gives ``name`` its numbers if they are few, and else the code ``otherwise``."""
    if not 0 < np.prod(np.shape(value)) <= _MOST_WRITTEN:
        return f"{name} = {otherwise}"
    if np.ndim(value) == 0:
        return f"{name} = {_literal(value)}"
    return f"{name} = np.array({_literal(dense(value))})"


def _literal(value: Any) -> str:
    """Digits that read back as the same floats."""
    if np.ndim(value):
        return f"[{', '.join(map(_literal, value))}]"
    # Not larger whole numbers, whose products would overflow as integers.
    if abs(value) < 2**15:
        return repr(float(value)).removesuffix(".0")
    return repr(float(value)).replace("inf", "np.inf")


@cache
def _compiled(code: str) -> CodeType:
    return compile(code, "<svmqp statement>", "exec")
