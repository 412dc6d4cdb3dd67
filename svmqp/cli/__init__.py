"""The ``svmqp`` command. Each subcommand is imported only when it is run."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from svmqp.cli.exit_codes import (
    BAD_INPUT,
    INFEASIBLE,
    INTERRUPTED,
    OPTIMAL,
    PIPE_CLOSED,
    UNBOUNDED,
    UNCERTIFIED,
)
from svmqp.cli.output import tell
from svmqp.core.wording import in_shell_terms
from svmqp.errors import InfeasibleError, SvmqpError, UnboundedError

__all__ = ["BAD_INPUT", "INFEASIBLE", "OPTIMAL", "UNBOUNDED", "UNCERTIFIED", "main"]

app = App(
    name="svmqp",
    help="Support vector machines and linear programs whose every answer comes with its proof.",
    result_action="return_value",
)
app.command("svmqp.cli.demo:demo", name="demo", help="Solve the worked examples from both sides.")
app.command("svmqp.cli.course:course", name="course", help="Write out the course's notebooks.")
app.command("svmqp.cli.lp:lp", name="lp", help="Solve an LP file and report its shadow prices.")
app.command("svmqp.cli.fit:fit", name="fit", help="Train a certified SVM on a data file.")
app.command("svmqp.cli.predict:predict", name="predict", help="Apply a model to a data file.")
app.command("svmqp.cli.inspect:inspect", name="inspect", help="Write an HTML report on a model.")
app.command("svmqp.cli.verify:verify", name="verify", help="Check a proof file exactly.")
app.command("svmqp.cli.reuters:reuters", name="reuters", help="Categorise the Reuters stories.")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    try:
        code = _run(arguments)
        if sys.stdout:
            sys.stdout.flush()  # now, since at exit a closed pipe could no longer be handled
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    return code


def _run(arguments: Sequence[str] | None) -> int:
    try:
        # Unlike the library, the command owns its process, and so how its warnings are shown.
        with in_shell_terms(), warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: tell(f"svmqp: warning: {message}")
            return app(arguments, exit_on_error=False) or OPTIMAL
    except CycloptsError:  # already printed
        return BAD_INPUT
    except BrokenPipeError:
        raise
    except SystemExit as stop:  # rich, which prints the help, answers a closed pipe with exit(1)
        raise stop.__context__ or stop from None
    except (SvmqpError, OSError) as error:
        tell(f"svmqp: {error}")
        if isinstance(error, InfeasibleError):
            return INFEASIBLE
        return UNBOUNDED if isinstance(error, UnboundedError) else BAD_INPUT
