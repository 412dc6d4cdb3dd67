"""The linear program, and its standard forms."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, Mask
from svmqp.core.certificate import Certificate
from svmqp.core.deadline import Deadline
from svmqp.core.driver import drive, warn_if_short
from svmqp.core.formulas import as_latex, as_text
from svmqp.core.options import Options, as_tolerance
from svmqp.errors import InputError
from svmqp.frontend.changes import grouped
from svmqp.frontend.model import Model
from svmqp.frontend.statement import Source
from svmqp.lp import display, transforms
from svmqp.lp.failure import explain
from svmqp.lp.inputs import by_name, checked_program
from svmqp.lp.solution import LPSolution
from svmqp.lp.statement import problem_of, source_of
from svmqp.qp.attempts import ADVICE
from svmqp.qp.form import ProgramForm, certify_given
from svmqp.qp.program import ActiveSet, Program, implied_point
from svmqp.qp.solution import fields_of

Names = Iterable[Any] | None


@dataclass(frozen=True, eq=False, init=False, repr=False)
class LinearProgram:
    """Minimise or maximise ``c.x + offset`` subject to::

        row_lower <= A x <= row_upper
            lower <=  x  <= upper

    ``A`` is ``(m, n)``: an array, a sparse matrix or a DataFrame. ``c`` and each bound is a
    vector, or one number for all; a missing bound is infinite. ``rows`` and ``columns`` are the
    names, which default to a DataFrame's own, and then to ``r1, r2, ...`` and ``x1, x2, ...``.
    A dict or a labelled Series is matched to them by name, and a bound may name only some. Results
    come back under the labels as they were given; the attributes hold the ``str`` of each.

    Each argument is also a read-only attribute; ``A`` is kept as a ``scipy.sparse.csr_array``.
    """

    c: Array
    A: sparse.csr_array
    row_lower: Array
    row_upper: Array
    lower: Array
    upper: Array
    maximize: bool
    offset: float
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    _program: Program

    def __init__(
        self,
        c: Any,
        A: Any,
        row_lower: Any = -math.inf,
        row_upper: Any = math.inf,
        lower: Any = 0.0,
        upper: Any = math.inf,
        maximize: bool = False,
        offset: float = 0.0,
        rows: Names = None,
        columns: Names = None,
    ) -> None:
        program = checked_program(
            c, A, (row_lower, row_upper), (lower, upper), maximize, offset, rows, columns
        )
        vars(self).update(_arguments(program), _program=program)

    @classmethod
    def standard_max(
        cls, c: Any, A: Any, b: Any, rows: Names = None, columns: Names = None
    ) -> LinearProgram:
        """Maximise ``c.x`` subject to ``A x <= b`` and ``x >= 0``."""
        return cls(c, A, row_upper=b, maximize=True, rows=rows, columns=columns)

    @classmethod
    def standard_min(
        cls, c: Any, A: Any, b: Any, rows: Names = None, columns: Names = None
    ) -> LinearProgram:
        """Minimise ``c.x`` subject to ``A x >= b`` and ``x >= 0``."""
        return cls(c, A, row_lower=b, rows=rows, columns=columns)

    @classmethod
    def from_problem(cls, problem: cp.Problem) -> LinearProgram:
        """A linear ``cvxpy.Problem`` as an LP, whose solution then offers ``sensitivity()``.

        Rows are named after the constraints' labels, and columns after the variables. An atom such
        as ``abs`` adds rows and columns of its own.
        """
        model = Model.of(problem)
        if model.is_conic:
            raise model.lacks("LinearProgram.from_problem", "svmqp.solve(problem) takes it.")
        program = model.program
        if program.P is not None:
            raise InputError("This problem is quadratic, not an LP; svmqp.solve(problem) takes it.")
        rows, columns = grouped(program.rows, model.rows), grouped(program.columns, model.columns)
        return cls(**_arguments(replace(program, rows=rows, columns=columns)))

    @cached_property
    def problem(self) -> cp.Problem:
        """The LP as a ``cvxpy.Problem`` with labelled constraints, built on first use."""
        return problem_of(self._program)

    def source(self) -> Source:
        """Python code that states ``problem`` in cvxpy, to read, or to copy and change.

        Small arrays are written out. The code takes larger ones from a variable ``model``.
        """
        return source_of(self._program)

    def solve(
        self,
        solver: str = "auto",
        tol: float = 1e-9,
        time_limit: float | None = None,
        polish: bool = True,
    ) -> LPSolution[LinearProgram]:
        """The optimum, with its prices and certificate.

        ``solver`` is "auto", "HIGHS", "CLARABEL" or "OSQP"; ``tol`` bounds the relative gap and
        each KKT residual; ``time_limit`` is in seconds; ``polish=False`` keeps the solver's own
        point. Raises ``InfeasibleError`` or ``UnboundedError`` with a verified proof. If neither
        an optimum nor its absence can be proved, warns and returns the best point found.
        """
        return self._solve(Options.of(solver, tol, time_limit, polish))

    def _solve(self, options: Options, basis: ActiveSet | None = None) -> LPSolution[LinearProgram]:
        outcome = drive(ProgramForm(self._program, options, basis))
        if outcome.proof is not None:
            raise explain(self._program, outcome.proof, options.deadline)
        outcome.warn()
        return LPSolution(model=self, _program=self._program, **fields_of(outcome))

    def _with(self, program: Program) -> LinearProgram:
        lp = LinearProgram(**_arguments(program))
        vars(lp)["_program"] = replace(lp._program, assumptions=program.assumptions)
        vars(lp)["_integers"] = self._integers
        return lp

    @cached_property
    def _integers(self) -> Mask:
        """Which columns are integers in the model that this LP was made from."""
        return np.zeros(self.c.size, dtype=bool)

    def certify(
        self, x: Any, shadow_prices: Any = None, tol: float = 1e-9, time_limit: float | None = None
    ) -> Certificate:
        """The certificate of a candidate ``x`` (n,) with ``shadow_prices`` (m,).

        If no prices are given, optimal ones are found: they certify ``x`` if any prices can. Those,
        and the true optimum that ``x`` is compared with, are sought for ``time_limit`` seconds.
        """
        values, deadline = by_name(x, "x", self.columns, "column"), Deadline(time_limit)
        if shadow_prices is None:
            shadow_prices = self.solve(time_limit=time_limit).shadow_prices
        prices = by_name(shadow_prices, "shadow_prices", self.rows, "row")
        point = implied_point(self._program, values, prices)
        return certify_given(self._program, point, as_tolerance(tol), deadline)

    def dual(self) -> LinearProgram:
        """The dual LP, of equal optimal value, whose variables are this one's shadow prices.

        Its columns take the names of these rows, and its rows the names of these columns. A
        two-sided row gives two variables, ``name.lower`` and ``name.upper``, whose sum is its
        price; so does each non-zero bound of a variable.
        """
        dual = transforms.dual(self._program)
        if dual.c.size == 0:
            raise InputError("This LP has no rows and no non-zero bounds, so its dual is empty.")
        return LinearProgram(**_arguments(dual))

    def to_standard_max(self) -> StandardForm:
        """This LP as ``max c.x, A x <= b, x >= 0``, with the way back."""
        return StandardForm(self, maximize=True)

    def to_standard_min(self) -> StandardForm:
        """This LP as ``min c.x, A x >= b, x >= 0``, with the way back."""
        return StandardForm(self, maximize=False)

    def __repr__(self) -> str:
        return as_text(display.lines(self._program))

    def _repr_latex_(self) -> str:
        return f"$${as_latex(display.lines(self._program))}$$"


class StandardForm:
    """An LP in standard form, ``model``, that is equivalent to ``original``.

    A free variable ``x`` becomes ``x.plus - x.minus``; any other is measured from a bound. If the
    sense changes, the objective is negated. ``recover`` maps a solution back.
    """

    def __init__(self, original: LinearProgram, maximize: bool) -> None:
        self.original = original
        self._map = transforms.standardise(original._program, maximize)
        self.model = LinearProgram(**_arguments(self._map.standard))

    def recover(self, solution: LPSolution[LinearProgram]) -> LPSolution[LinearProgram]:
        """A solution of ``model`` as a solution of ``original``, certified afresh against it."""
        if not isinstance(solution, LPSolution) or solution.model is not self.model:
            raise InputError("recover() takes a solution of this standard form's own .model.")
        point, program = self._map.recover(solution._point), self.original._program
        certificate = certify_given(program, point, solution.certificate.tol, Deadline())
        warn_if_short(certificate, ADVICE)
        recovered: dict[str, Any] = {"model": self.original, "_program": program, "_point": point}
        return replace(solution, certificate=certificate, **recovered)

    def solve(self, **options: Any) -> LPSolution[LinearProgram]:
        """``recover(model.solve(**options))``."""
        return self.recover(self.model.solve(**options))

    def __repr__(self) -> str:
        return repr(self.model)

    def _repr_latex_(self) -> str:
        return self.model._repr_latex_()


def _arguments(program: Program) -> dict[str, Any]:
    private = "P", "units", "assumptions"
    return {name: value for name, value in program.__getstate__().items() if name not in private}
