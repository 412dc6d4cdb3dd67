"""``mark``: whether some optimum rounds to a student's answers, and if not, what is off."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import cvxpy as cp

from svmqp.core.arrays import require_type
from svmqp.core.typeset import listing
from svmqp.errors import InfeasibleError, InputError, SvmqpError, UnboundedError
from svmqp.exact.program import require_size
from svmqp.frontend.entry import solve
from svmqp.frontend.model import Model
from svmqp.lp.model import LinearProgram
from svmqp.marking.answers import assertions_of, is_blank
from svmqp.marking.cones import ConeOptima
from svmqp.marking.diagnosis import Work
from svmqp.marking.optima import Assertion, Optima
from svmqp.marking.programs import PRICES, lp_system, price_name, problem_system
from svmqp.marking.result import Marking, Mistake
from svmqp.marking.rounding import near_misses
from svmqp.marking.svm import svm_size, svm_system
from svmqp.qp.exact import size
from svmqp.svm.models import SVMModel

_MOST_DIGITS = 15


def mark(
    model: SVMModel | LinearProgram | cp.Problem, /, *, digits: int | None = None, **answers: Any
) -> Marking:
    """Mark rounded work: the answers are right if some optimum rounds to them all.

    An SVM takes any of ``alpha``, ``w``, ``b``, ``slack``, ``objective``, ``margin`` and
    ``support``; an LP ``x``, ``shadow_prices``, ``reduced_costs``, ``slack`` and ``objective``. A
    cvxpy problem takes its variables by name, ``objective``, and ``shadow_prices`` or
    ``multipliers`` as a dict by constraint label.

    A decimal is read to its last digit, and a string such as ``"2.50"`` keeps its zeros. A whole
    number is read to three digits, or to the places of the decimals beside it if those are fewer.
    A fraction or a sympy number is exact, and a float of 12 digits or more must be right to 4.
    With ``digits``, a shorter number is read to that many significant digits, so that 0.4 does
    not pass for 3/8.

    An answer left as None or ``...`` is not ``ok``; one that cannot be read raises ``InputError``.
    """
    kinds = "an SVM model, a LinearProgram or a cvxpy.Problem"
    require_type(model, SVMModel | LinearProgram | cp.Problem, "mark", kinds)
    if digits is not None and not (isinstance(digits, Integral) and 0 < digits <= _MOST_DIGITS):
        raise InputError(f"digits must be a whole number from 1 to {_MOST_DIGITS}, not {digits!r}.")
    if not answers:
        raise InputError("mark() needs an answer by name, such as objective=2.5.")
    if isinstance(model, cp.Problem):
        answers = _by_label(answers, Model.of(model))
    try:
        optima = _optima(model)
    except (InfeasibleError, UnboundedError) as error:
        cause = "is unbounded" if isinstance(error, UnboundedError) else "has no feasible point"
        message = f"this model {cause}, so no numbers can be right. Solving it gives the proof."
        return Marking(False, (), tuple(answers), (Mistake("no optimum", None, None, message),))
    _require_known(answers, optima.system.questions, isinstance(model, cp.Problem))
    if blank := tuple(name for name, given in answers.items() if is_blank(given)):
        mistakes = (Mistake("unanswered", None, None, f"fill in {name}.") for name in blank)
        return Marking(False, (), blank, tuple(mistakes))
    assertions = assertions_of(optima, answers, digits)
    if optima.find(assertions) is not None:
        return Marking(True, tuple(answers))
    alone = {name: [a for a in assertions if a.answer == name] for name in answers}
    wrong = [name for name in answers if len(answers) == 1 or optima.find(alone[name]) is None]
    right = tuple(name for name in answers if name not in wrong)
    return Marking(False, right, tuple(wrong), tuple(_mistakes(optima, assertions, wrong)))


def _optima(model: SVMModel | LinearProgram | cp.Problem) -> Optima:
    if isinstance(model, SVMModel):
        require_size(*svm_size(model._data))
        return Optima(svm_system(_certified(model.solve())))
    if isinstance(model, LinearProgram):
        require_size(*size(model._program))
        return Optima(lp_system(_certified(model.solve())))
    require_size(*size(Model.of(model).program))
    solution = _certified(solve(model))
    return ConeOptima(solution) if solution._model.is_conic else Optima(problem_system(solution))


def _certified(solution: Any) -> Any:
    if not solution.certificate.ok:
        raise SvmqpError("No optimum of this model could be certified, so nothing can be marked.")
    return solution


def _mistakes(optima: Optima, assertions: list[Assertion], wrong: list[str]) -> list[Mistake]:
    work = Work(optima, assertions, wrong)
    mistakes = work.broken()
    if not wrong:
        message = "each answer fits some optimum, but no one optimum fits them all."
        return [Mistake("consistency", None, None, message), *mistakes]
    slips, are_slight = near_misses(optima, assertions, wrong)
    if are_slight:
        return slips + mistakes
    if not mistakes and work.given.keys() & wrong:
        if isinstance(optima, ConeOptima):
            mistakes += filter(None, [optima.conflict(assertions, work.point)])
        else:
            mistakes += filter(None, [work.conflict()])
    for name in wrong:
        if not (mistakes and name in work.given):
            meaning = optima.system.questions[name].meaning
            message = f"no optimum has your {name}{f' ({meaning})' if meaning else ''}."
            mistakes.append(Mistake("optimality", None, None, message))
    return mistakes + slips if len(slips) == 1 else mistakes  # several large slips are no rounding


def _by_label(answers: dict[str, Any], model: Model) -> dict[str, Any]:
    """The answers, with one for each constraint in a dict of prices."""
    variables, spread = [group.name for group in model.column_index.groups], {}
    for name, given in answers.items():
        if name in variables or name not in PRICES:
            spread[name] = given
        elif hasattr(given, "items") and len(given):
            spread |= {price_name(name, model.row(key)): value for key, value in given.items()}
        elif is_blank(given):
            spread[name] = given
        else:
            raise InputError(f"{name} takes a dict by constraint label, such as {{'budget': 2}}.")
    return spread


def _require_known(names: Iterable[str], questions: Iterable[str], is_problem: bool) -> None:
    for name in names:
        if name not in questions and not (is_problem and name in PRICES):
            known = listing((key for key in questions if not key.endswith("]")), 12)
            if is_problem:
                known += (
                    ". Prices go by label, as in shadow_prices={'budget': 2} or multipliers={...}. "
                    "Complex values, and the prices of cones with several arguments, are not marked"
                )
            raise InputError(f"This model has no answer named {name}. It has {known}.")
