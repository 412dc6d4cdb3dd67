"""What an exercise's check is made of."""

from __future__ import annotations

from typing import Any

from svmqp.core.report import Displayed
from svmqp.core.typeset import listing


class WrongAnswer(AssertionError):
    """An exercise's check has failed."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would be of our code."""
        return str(self).splitlines()


def answered(**answers: Any) -> bool:
    """Whether no answer is still ``...``; otherwise it prints which are."""
    if blank := [name for name, answer in answers.items() if answer is ...]:
        print(f"Not answered yet: fill in {listing(blank, len(blank))} above, and run that cell.")
    return not blank


def check(right: Any, hint: str = "") -> None:
    """Say so if an answer is ``right``, and otherwise raise an ``AssertionError`` with the hint.

    ``right`` is a truth value, or the result of ``svmqp.mark``, which says for itself what is off.
    """
    is_marked = isinstance(right, Displayed)
    if not right:
        raise WrongAnswer(f"{right if is_marked else 'Not right yet.'}\n{hint}".strip())
    print(right if is_marked else "Right.")
