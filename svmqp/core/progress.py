"""How long work shows progress: a bar for counted steps, or a stopwatch that ``tick`` refreshes."""

from __future__ import annotations

import functools
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

QUIET_SECONDS = 2.0


def progress(what: str, steps: Iterable[Any] | None = None, **options: Any) -> Any:
    """A tqdm bar that appears only if the work lasts, and leaves no trace.

    Setting the environment variable ``TQDM_DISABLE=1`` turns every bar off.
    """
    if not (sys.stderr and sys.stderr.isatty()):  # a log file keeps every frame
        options.setdefault("mininterval", QUIET_SECONDS)
    return _bar_type()(steps, desc=what, delay=QUIET_SECONDS, leave=False, **options)


@functools.cache
def _bar_type() -> Any:
    """tqdm, less the thread and the semaphore that it would leave in the process."""
    from tqdm import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


if hasattr(os, "register_at_fork"):  # another thread may have held the lock
    os.register_at_fork(after_in_child=_bar_type.cache_clear)


class _Stopwatch:
    """Quick work never makes a bar at all."""

    def __init__(self, what: str) -> None:
        self.what, self.begun = what, time.monotonic()
        self.bar: Any = None

    def show(self, note: str) -> None:
        if self.bar is None and time.monotonic() - self.begun > 0.1:
            self.bar = progress(self.what, bar_format="{desc}: {elapsed}{postfix}", miniters=0)
        if self.bar is not None:
            self.bar.set_postfix_str(note, refresh=False)
            self.bar.update(0)


_running: ContextVar[_Stopwatch | None] = ContextVar("stopwatch", default=None)


@contextmanager
def stopwatch(what: str) -> Iterator[None]:
    """Show how long ``what`` has taken, at each ``tick``. Inside another stopwatch, that shows."""
    if _running.get() is not None:
        yield
        return
    token = _running.set(watch := _Stopwatch(what))
    try:
        yield
    finally:
        _running.reset(token)
        if watch.bar is not None:
            watch.bar.close()


def tick(note: str = "") -> None:
    """Refresh the running stopwatch, if there is one, with a note on how far the work has got."""
    if watch := _running.get():
        watch.show(note)
