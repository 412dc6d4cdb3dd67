"""How soon a large solve stops, after its time limit and after Ctrl-C.

    python benchmarks/stopping.py

The LP is max c.x with A x <= b and x >= 0, where A is square with 8 random entries a column, so
that its factors fill in. The QP subtracts 0.001 sum_squares(x). Each is stopped at several moments,
and the longest delay is shown. A run that ends before its moment is not counted.
"""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

import svmqp
from svmqp.kernels import Gaussian

MOMENTS = 1, 3, 7
rng = np.random.default_rng(0)


def lp(n):
    entries = rng.integers(1, 99, 8 * n), (rng.integers(0, n, 8 * n), np.repeat(np.arange(n), 8))
    A = sparse.csr_array(entries, (n, n), float)
    return svmqp.LinearProgram.standard_max(rng.integers(40, 50, n), A, rng.integers(50, 99, n))


def qp(n, solver="auto"):
    given, x = lp(n), cp.Variable(n, nonneg=True)
    gain = given.c @ x - 0.001 * cp.sum_squares(x)
    return partial(
        svmqp.solve, cp.Problem(cp.Maximize(gain), [given.A @ x <= given.row_upper]), solver
    )


def svm(n, C=10.0):
    X = rng.normal(size=(n, 10))
    return svmqp.KernelDual(X, X[:, 0] * X[:, 1] + rng.normal(size=n) > 0, Gaussian(0.1), C)


WORK = {
    "LP, 8,000": lambda: lp(8000).solve,
    "LP, 2,000": lambda: lp(2000).solve,
    "LP, 4,000, CLARABEL": lambda: partial(lp(4000).solve, "CLARABEL"),
    "QP, 4,000": lambda: qp(4000),
    "QP, 3,000, CLARABEL": lambda: qp(3000, "CLARABEL"),
    "QP, 700, OSQP": lambda: qp(700, "OSQP"),
    "QP, 3,000, HIGHS": lambda: qp(3000, "HIGHS"),
    "SVM, 50,000": lambda: svm(50_000).solve,
    "SVM, 3,000, OSQP": lambda: partial(svm(3000).solve, "OSQP"),
    "SVM, 900, OSQP": lambda: partial(svm(900, 1e4).solve, "OSQP"),
    "sensitivity, 1,000": lambda: lp(1000).solve().sensitivity,
    "exact, 1,000": lambda: lp(1000).solve().exact,
    "path, 4,000": lambda: partial(svmqp.c_path, svm(4000), 0.01, 1e4),
    "leave-one-out, 4,000": lambda: partial(svmqp.leave_one_out, svm(4000)),
}


def after_limit(work, moment):
    start = time.perf_counter()
    with suppress(TimeoutError):
        work(time_limit=moment)
    return time.perf_counter() - start - moment


def after_ctrl_c(work, moment):
    """The signal comes from a timer thread, which compiled code that holds the GIL delays too."""
    timer = threading.Timer(moment, os.kill, [os.getpid(), signal.SIGINT])
    start = time.perf_counter()
    with suppress(KeyboardInterrupt):
        timer.start()
        work()
        timer.cancel()
    return time.perf_counter() - start - moment


if __name__ == "__main__":
    warnings.simplefilter("ignore", svmqp.UncertifiedWarning)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    svmqp.leave_one_out(svm(600)), svmqp.c_path(svm(600), 1, 2)  # loads the compiled code
    print(f"{'seconds late':<24}{'time limit':>12}{'Ctrl-C':>10}")
    for name, make in WORK.items():
        work = make()
        late = [max(stop(work, t) for t in MOMENTS) for stop in (after_limit, after_ctrl_c)]
        print(f"{name:<24}{max(late[0], 0):>12.1f}{max(late[1], 0):>10.1f}", flush=True)
