"""The worker process. A step that sleeps for an hour stands for one that cannot be interrupted."""

import itertools
import math
import os
import signal
import sys
import threading
import time

import psutil
import pytest

from svmqp.core import worker
from svmqp.core.deadline import Deadline
from svmqp.errors import SolverError


def call(function, *arguments, time_limit=None):
    return worker.call(function, *arguments, deadline=Deadline(time_limit), large=True)


def test_large_work_goes_to_one_other_process_and_small_work_stays():
    assert call(os.getpid) == call(os.getpid) != os.getpid()
    assert worker.call(os.getpid, deadline=Deadline(), large=False) == os.getpid()


def test_errors_come_back_and_printing_does_no_harm():
    pid = call(os.getpid)
    with pytest.raises(ValueError, match=r"math domain error|nonnegative"):
        call(math.sqrt, -1)
    assert call(os.write, 1, b"banner") == 6 and call(os.getpid) == pid


def test_a_stream_is_computed_on_demand():
    endless = worker.stream(itertools.count, 3, deadline=Deadline(), large=True)
    assert list(itertools.islice(endless, 2)) == [3, 4]


def test_the_deadline_kills_the_worker():
    pid = call(os.getpid)
    with pytest.raises(TimeoutError):
        call(time.sleep, 3600, time_limit=0.01)
    assert not psutil.pid_exists(pid) and call(abs, -1) == 1


def test_ctrl_c_kills_the_worker():
    pid = call(os.getpid)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        call(time.sleep, 3600)
    signal.signal(signal.SIGINT, previous)
    assert not psutil.pid_exists(pid)


def test_a_worker_that_dies_is_a_failed_solver():
    with pytest.raises(SolverError, match="process ended"):
        call(os._exit, 1)


@pytest.mark.parametrize("executable", ["", "no-such-python"])
def test_with_no_python_to_start_the_work_is_done_in_place(executable, monkeypatch):
    worker._dismiss()
    monkeypatch.setattr(sys, "executable", executable)
    assert call(os.getpid) == os.getpid()
