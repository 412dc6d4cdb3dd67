"""A comparison with a peer, and how its time and memory are measured."""

import gc
import multiprocessing
import re
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.svm_problems import in_own_process

_BUDGET = 1.0  # seconds after which neither side is run again
_MOST_RUNS = 41
_UNCERTIFIED = "An answer was not certified, so its time means nothing."


class Row(NamedTuple):
    """One setting of one kind of work: svmqp's cost and the peer's, and the ratio to reach."""

    work: str
    setting: str
    peer: str
    ours: float
    theirs: float
    target: float | None
    unit: str = "s"
    memory: tuple[float, ...] = ()  # svmqp's and the peer's, in MB, from `apart`


def side_by_side(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    """The median seconds of each, run in turn. ``ours`` returns whether its answer is certified.

    Quick work is run many times, and long work twice with the better time kept, so a first run
    that loads code does not count.
    """
    times = [], []
    while len(times[0]) < _MOST_RUNS and (len(times[0]) < 3 or sum(map(sum, times)) < _BUDGET):
        for work, seconds in zip((ours, theirs), times, strict=True):
            start = time.perf_counter()
            result = work()
            seconds.append(time.perf_counter() - start)
            if work is ours and not result:
                raise SystemExit(_UNCERTIFIED)
        if len(times[0]) == 2 and sum(map(sum, times)) > 4 * _BUDGET:
            break
    return statistics.median_low(times[0]), statistics.median_low(times[1])


def apart(
    ours: Callable[[Any], object],
    theirs: Callable[[Any], object],
    build: Callable[[], Any],
    small: Callable[[], Any],
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The seconds of one run of each on ``build()``, and the MB that it adds to the peak memory.

    Each has a process of its own, so all must pickle; a run on ``small()`` first loads the code.
    Memory is the resident size, with the whole peak of any process that the run starts. Only Linux
    lets a peak be reset, so elsewhere it is 0.
    """
    multiprocessing.set_forkserver_preload([__name__, "sklearn.svm", "svmqp.frontend.entry"])
    runs = (in_own_process(_run, w, build, small, start="forkserver")[0] for w in (ours, theirs))
    seconds, memory, (certified, _) = zip(*runs, strict=True)
    if not certified:
        raise SystemExit(_UNCERTIFIED)
    return seconds, memory


def _run(work, build, small):
    warnings.simplefilter("ignore")  # cvxpy advises against loops
    work(small())
    given = build()
    gc.collect()
    for folder in _processes():
        (folder / "clear_refs").write_text("5")  # lowers the peak to the present size
    before, start = _peak(), time.perf_counter()
    result = work(given)
    return time.perf_counter() - start, _peak() - before, bool(result)


def _processes():
    family = [this := psutil.Process(), *this.children(recursive=True)]
    return [Path(f"/proc/{process.pid}") for process in family if psutil.LINUX]


def _peak():
    statuses = "".join((folder / "status").read_text() for folder in _processes())
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024 / 1e6
