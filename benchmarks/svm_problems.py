"""The data and the stopwatch that the SVM benchmarks share."""

import lzma
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

import svmqp
from svmqp.kernels import Gaussian, Linear

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "svm"


def load(name, odd=False):
    """A LIBSVM file as a sparse ``X`` and signs ``y``; those of many classes are split in two.

    The letters are split into halves of the alphabet, or into ``odd`` and even ones.
    """
    with lzma.open(DATA / f"{name}.xz") as file:
        X, y = load_svmlight_file(file)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    if name == "mnist.t":
        X, y = X / 255, y % 2
    elif name == "letter.scale":
        y = y % 2 if odd else y <= 13
    return X, np.where(y == y.max(), 1.0, -1.0)


def timed(function, repeats=1):
    """The median seconds of ``function()``, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def load_compiled_code():
    """Solve small problems, so that no timing includes compilation or its cache."""
    X, y = load("a9a")
    for samples in X[:2500], X[:2500, :9].toarray() + 1:
        for kernel in Linear(), Gaussian(0.05):
            svmqp.KernelDual(samples, y[:2500], kernel, 100).solve()
    svmqp.SoftMarginPrimal(X[:100], y[:100]).solve("native")


def in_own_process(function, *arguments, start="spawn"):
    """``function``'s result in a fresh interpreter, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    result = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def row(*cells):
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))
