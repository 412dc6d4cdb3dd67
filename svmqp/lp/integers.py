"""A linear program with integer columns, as ``read_lp`` gives it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from svmqp.core.arrays import Mask
from svmqp.core.options import Options
from svmqp.core.typeset import latex_text, listing
from svmqp.core.wording import relax_advice
from svmqp.errors import InputError
from svmqp.lp.failure import explain
from svmqp.lp.model import LinearProgram
from svmqp.lp.solution import LPSolution
from svmqp.qp.integers.fixing import solve_fixed
from svmqp.qp.program import ActiveSet
from svmqp.qp.solution import fields_of


class IntegerProgram(LinearProgram):
    """The ``model`` of its solution is the LP with the ``integers`` fixed.

    Whatever else would ignore that they are whole is refused.
    """

    _integers: Mask

    def __init__(self, integers: Iterable[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        names = set(integers)
        vars(self)["_integers"] = np.array([name in names for name in self.columns])

    def _solve(self, options: Options, basis: ActiveSet | None = None) -> LPSolution[LinearProgram]:
        outcome = solve_fixed(self._program, self._integers, options)
        if outcome.proof is not None:
            raise explain(outcome.program, outcome.proof, options.deadline, relax_advice(True))
        outcome.warn()
        fixed = self._with(outcome.program)
        return LPSolution(model=fixed, _program=fixed._program, **fields_of(outcome))

    @property
    def problem(self) -> NoReturn:
        raise self._lacks("problem")

    def source(self) -> NoReturn:
        raise self._lacks("source()")

    def certify(self, *arguments: Any, **options: Any) -> NoReturn:
        raise self._lacks("certify()")

    def dual(self) -> NoReturn:
        raise self._lacks("dual()")

    def to_standard_max(self) -> NoReturn:
        raise self._lacks("to_standard_max()")

    def to_standard_min(self) -> NoReturn:
        raise self._lacks("to_standard_min()")

    def _lacks(self, feature: str) -> InputError:
        return InputError(
            f"{feature} needs an LP, and this model has {self._named}. Use solve().model, in which "
            "they are fixed, or read the file with relax=True."
        )

    @property
    def _named(self) -> str:
        return f"integers: {listing(self.columns[j] for j in np.flatnonzero(self._integers))}"

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self._named}"

    def _repr_latex_(self) -> str:
        return f"{super()._repr_latex_()} $${latex_text(self._named)}$$"
