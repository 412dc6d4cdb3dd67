"""Holding BLAS to one thread.

Its threads spin while they wait, which makes small factorisations many times slower on a busy
machine, and their number changes the rounding.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _Limit(threading.Thread):
    """The limit has a thread of its own: threadpoolctl lets only the one that set it lift it."""

    def __init__(self) -> None:
        super().__init__(name="svmqp-blas", daemon=True)
        self.held, self.released, self.libraries = (
            threading.Event(),
            threading.Event(),
            _libraries(),
        )
        self.limiter: Any = None

    def run(self) -> None:
        try:
            with self.libraries.limit(limits=1) as self.limiter:
                self.held.set()
                self.released.wait()
        finally:
            self.held.set()


class _Holders:
    """The first to enter sets the limit, and the last to leave lifts it."""

    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.limit: _Limit | None = None

    def enter(self) -> None:
        with self.lock:
            self.count += 1
            if self.count == 1:
                with suppress(RuntimeError):  # Python is shutting down, and starts no thread
                    self.limit = _Limit()
                    self.limit.start()
                    self.limit.held.wait()

    def leave(self) -> None:
        with self.lock:
            self.count -= 1
            if self.count == 0 and self.limit is not None:
                self.limit.released.set()
                if self.limit.is_alive():
                    self.limit.join()
                self.limit = None


_holders = _Holders()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """While any thread is inside this context, BLAS starts no threads of its own."""
    holders = _holders
    try:
        holders.enter()
        yield
    finally:
        holders.leave()


def _after_fork() -> None:
    """The child has the limit, but not the threads that would have lifted it."""
    global _holders
    limit, _holders = _holders.limit, _Holders()
    if limit is not None and limit.limiter is not None:
        with suppress(Exception):
            limit.limiter.restore_original_limits()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
