"""Running compiled code that cannot be interrupted, in a process that can be.

A large factorisation heeds neither a deadline nor Ctrl-C, and some libraries start threads that
hang a later fork. Such work goes to a worker, which is killed if its caller stops waiting. Small
work runs in place, since a worker takes about a second to start. One that has finished
waits a while for more, and then exits by itself.
"""

from __future__ import annotations

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from svmqp.core.deadline import OUT_OF_TIME, Deadline
from svmqp.core.progress import tick
from svmqp.errors import BrokenSolverError, SolverError, TimeLimitError

T = TypeVar("T")

_GRACE = 0.7  # seconds past the deadline, in which a solver may still hand in its last point
_PATIENCE = 30.0  # seconds that an idle worker waits
_idle: list[_Worker] = []
_inside = False
_steps: Iterator[Any] = iter(())  # in a worker, the generator that its caller is reading


def call(function: Callable[..., T], *arguments: Any, deadline: Deadline, large: bool) -> T:
    """``function(*arguments)``; if ``large``, in a worker, so all must pickle.

    Raises ``TimeLimitError`` if the worker overruns the deadline, and ``SolverError`` if it dies.
    """
    with _borrowed(deadline, large) as worker:
        return function(*arguments) if worker is None else worker.ask(deadline, function, arguments)


def stream(
    function: Callable[..., Iterator[T]], *arguments: Any, deadline: Deadline, large: bool
) -> Iterator[T]:
    """The same for a generator, whose items are computed on demand, and are never None."""
    with _borrowed(deadline, large) as worker:
        if worker is None:
            yield from function(*arguments)
            return
        worker.ask(deadline, _begin, (function, arguments))
        while (item := worker.ask(deadline, _advance, ())) is not None:
            yield item


def is_inside() -> bool:
    """Whether this process is a worker, in which threads and failures harm no caller."""
    return _inside


@contextmanager
def _borrowed(deadline: Deadline, large: bool) -> Iterator[_Worker | None]:
    worker = (_rested() or _started(deadline)) if large and not _inside else None
    try:
        yield worker
    finally:
        if worker is not None and worker.process.returncode is None:
            _idle.append(worker)


def _rested() -> _Worker | None:
    """An idle worker that is in no danger of giving up."""
    with suppress(IndexError):
        while worker := _idle.pop():
            if (
                time.monotonic() - worker.last_used < _PATIENCE / 2
                and worker.process.poll() is None
            ):
                return worker
            worker.kill()
    return None


def _started(deadline: Deadline) -> _Worker | None:
    """A new worker; None where there can be none, as in a frozen or embedded Python."""
    if getattr(sys, "frozen", False) or not sys.executable:
        return None
    try:
        worker = _Worker()
        worker.ask(deadline, os.getpid, ())
    except TimeLimitError:
        raise
    except (OSError, RuntimeError, SolverError):  # no process, no thread, or no Python
        return None
    return worker


class _Worker:
    def __init__(self) -> None:
        self.last_used = time.monotonic()
        self.process: Any = subprocess.Popen(
            [sys.executable, "-W", "ignore", "-P", "-c", f"import {__name__} as w; w._serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the caller to act on
        )

    def ask(self, deadline: Deadline, function: Callable[..., Any], arguments: Any) -> Any:
        """The worker's result. Whatever ends the wait for it ends the worker too."""
        request = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        replies: queue.SimpleQueue[tuple[bool, Any] | None] = queue.SimpleQueue()
        limit = time.monotonic() + deadline.remaining + _GRACE
        try:
            threading.Thread(target=self._exchange, args=(request, replies), daemon=True).start()
            while True:
                with suppress(queue.Empty):
                    reply = replies.get(timeout=0.05)
                    break
                tick()
                if time.monotonic() > limit:
                    raise TimeLimitError(OUT_OF_TIME)
            if reply is None:
                raise BrokenSolverError("its process ended, perhaps for lack of memory")
        except BaseException:
            self.kill()
            raise
        self.last_used = time.monotonic()
        returned, value = reply
        if not returned:
            raise value
        return value

    def _exchange(self, request: bytes, replies: queue.SimpleQueue[Any]) -> None:
        """On a thread of its own, since not every platform can wait on a pipe with a timeout."""
        reply = None
        with suppress(Exception):  # the worker has died, or has been killed
            self.process.stdin.write(request)
            self.process.stdin.flush()
            reply = pickle.load(self.process.stdout)
        replies.put(reply)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                pipe.close()


@atexit.register
def _dismiss() -> None:
    while _idle:
        _idle.pop().kill()


def _disown() -> None:
    """A forked child has its parent's workers on file, but must neither use nor end them."""
    while _idle:
        process = _idle.pop().process
        process.returncode = 0
        process.stdin.close()
        process.stdout.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def _serve() -> None:
    """The worker's life: answer each request, until the caller has gone or is long silent."""
    global _inside
    _inside = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints is dropped
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(Exception):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(Exception):
        while True:
            pickle.dump(_reply(*requests.get(timeout=_PATIENCE)), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
    os._exit(0)


def _reply(function: Callable[..., Any], arguments: Any) -> tuple[bool, Any]:
    try:
        return True, function(*arguments)
    except Exception as error:
        return False, error


def _begin(function: Callable[..., Iterator[Any]], arguments: Any) -> None:
    global _steps
    _steps = function(*arguments)


def _advance() -> Any:
    return next(_steps, None)
