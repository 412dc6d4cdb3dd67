"""One pool of threads for the process, and a loop that shares its pieces among them."""

from __future__ import annotations

import functools
import math
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from numba import config

# Work is estimated in nanoseconds of one core throughout the engine. It is counted, never timed,
# so that every choice that rests on it, and so every result, is repeatable.
_WORTH_A_THREAD = 4e5
_LONGEST_PIECE = 2e7  # Ctrl-C is noticed between pieces
_GRAIN = 32


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(config.NUMBA_NUM_THREADS, thread_name_prefix="svmqp")


if hasattr(os, "register_at_fork"):  # a forked child has the pool, but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(task: Callable[[int, int], object], size: int, work: float, length: int = 0) -> None:
    """Call ``task(start, stop)`` on pieces that cover ``range(size)``, on all cores if it pays.

    Give the pieces' ``length`` if the task's rounding depends on it.
    """
    if work < _WORTH_A_THREAD:
        task(0, size)
        return
    threads = min(config.NUMBA_NUM_THREADS, math.ceil(work / _WORTH_A_THREAD))
    count = max(threads * min(4, math.ceil(work / threads / 1e6)), work / _LONGEST_PIECE)
    length = length or _GRAIN * math.ceil(size / count / _GRAIN)
    starts = deque(range(0, size, length))

    def drain() -> None:
        while True:
            try:
                start = starts.popleft()
            except IndexError:
                return
            task(start, min(start + length, size))

    others = []
    try:
        with suppress(RuntimeError):  # once the main thread has ended, the pool takes no work
            for _ in range(threads - 1):
                others.append(_pool().submit(drain))
        drain()
    finally:
        starts.clear()
        for other in others:
            if not other.cancel():  # one that never began is not waited for
                other.result()
