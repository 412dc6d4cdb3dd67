"""``mark``: whether some optimum rounds to a student's answers, and if not, what is off."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import cvxpy as cp

from svmqp.core.arrays import require_type
from svmqp.core.typeset import listing
from svmqp.errors import InfeasibleError, InputError, SvmqpError, UnboundedError
from svmqp.frontend.entry import solve
from svmqp.lp.model import LinearProgram
from svmqp.marking.answers import assertions_of, is_blank
from svmqp.marking.diagnosis import Work
from svmqp.marking.optima import Assertion, Optima
from svmqp.marking.programs import PRICES, lp_system, problem_system
from svmqp.marking.result import Marking, Mistake
from svmqp.marking.rounding import near_misses
from svmqp.marking.svm import svm_system
from svmqp.marking.system import Question
from svmqp.svm.models import SVMModel


def mark(model: SVMModel | LinearProgram | cp.Problem, /, **answers: Any) -> Marking:
    """Mark rounded work: the answers are right if some optimum rounds to them all.

    An SVM takes any of ``alpha``, ``w``, ``b``, ``slack``, ``objective``, ``margin`` and
    ``support``; an LP ``x``, ``shadow_prices``, ``reduced_costs``, ``slack`` and ``objective``. A
    cvxpy problem takes its variables by name, ``objective``, and ``shadow_prices`` or
    ``multipliers`` as a dict by constraint label.

    A decimal is read to its last digit, and a string such as ``"2.50"`` keeps its zeros. A whole
    number is read to three digits, or to the places of the decimals beside it if those are fewer.
    A fraction or a sympy number is exact, and a float of 12 digits or more must be right to 5.

    An answer left as None or ``...`` is not ``ok``; one that cannot be read raises ``InputError``.
    """
    kinds = "an SVM model, a LinearProgram or a cvxpy.Problem"
    require_type(model, SVMModel | LinearProgram | cp.Problem, "mark", kinds)
    if not answers:
        raise InputError("mark() needs an answer by name, such as objective=2.5.")
    try:
        optima = _optima(model, "w" in answers)
    except (InfeasibleError, UnboundedError) as error:
        message = f"no numbers can be right for this model. {error}"
        return Marking(False, (), tuple(answers), (Mistake("no optimum", None, None, message),))
    questions = optima.system.questions
    if isinstance(model, cp.Problem):
        answers = _by_label(answers, questions)
    if blank := tuple(name for name, given in answers.items() if is_blank(given)):
        _require_known([name for name in answers if name not in PRICES], questions)
        mistakes = (Mistake("unanswered", None, None, f"fill in {name}.") for name in blank)
        return Marking(False, (), blank, tuple(mistakes))
    _require_known(list(answers), questions)
    assertions = assertions_of(optima, answers)
    if optima.find(assertions) is not None:
        return Marking(True, tuple(answers))
    alone = {
        name: [assertion for assertion in assertions if assertion.answer == name]
        for name in answers
    }
    wrong = [name for name in answers if len(answers) == 1 or optima.find(alone[name]) is None]
    right = tuple(name for name in answers if name not in wrong)
    return Marking(False, right, tuple(wrong), tuple(_mistakes(optima, assertions, wrong)))


def _optima(model: Any, wants_w: bool) -> Optima:
    solution: Any = solve(model) if isinstance(model, cp.Problem) else model.solve()
    if not solution.certificate.ok:
        raise SvmqpError("No optimum of this model could be certified, so nothing can be marked.")
    if isinstance(model, SVMModel):
        return Optima(svm_system(solution, wants_w))
    if isinstance(model, LinearProgram):
        return Optima(lp_system(solution))
    if solution._model.is_conic:
        raise solution._model.lacks("mark()", "")
    return Optima(problem_system(solution))


def _mistakes(optima: Optima, assertions: list[Assertion], wrong: list[str]) -> list[Mistake]:
    work = Work(optima, assertions, wrong)
    slips, mistakes = near_misses(optima, assertions), work.broken()
    if not wrong:
        message = "each answer fits some optimum, but no one optimum fits them all."
        return [Mistake("consistency", None, None, message), *mistakes]
    if slips:
        return slips + mistakes
    if not mistakes and work.given.keys() & wrong and (conflict := work.conflict()):
        mistakes.append(conflict)
    for name in wrong:
        if not (mistakes and name in work.given):
            meaning = optima.system.questions[name].meaning
            message = f"no optimum has your {name}{f' ({meaning})' if meaning else ''}."
            mistakes.append(Mistake("optimality", None, None, message))
    return mistakes


def _by_label(answers: dict[str, Any], questions: dict[str, Question]) -> dict[str, Any]:
    """The answers, with one for each constraint in a dict of prices."""
    spread = {}
    for name, given in answers.items():
        if name not in PRICES or name in questions:
            spread[name] = given
        elif hasattr(given, "items") and len(given):
            spread |= {f"{name}[{getattr(k, 'label', k)!r}]": v for k, v in given.items()}
        elif is_blank(given):
            spread[name] = given
        else:
            raise InputError(f"{name} takes a dict by constraint label, such as {{'budget': 2}}.")
    return spread


def _require_known(names: list[str], questions: Mapping[str, Question]) -> None:
    for name in names:
        if name not in questions:
            known = listing(sorted(questions, key=lambda name: name.endswith("]")), 12)
            raise InputError(f"This model has no answer named {name}. It has {known}.")
