"""LPs and QPs beside HiGHS and Clarabel, and how the time of ``exact()`` grows.

The public test sets have one size, so ``--larger`` leaves them out.
"""

import warnings
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd

import svmqp
from benchmarks import maros_meszaros, netlib
from benchmarks.everyday.measure import Row, apart, side_by_side
from benchmarks.everyday.models import LONG, certified

QPS = netlib.DATA.parent / "qp"


def rows(larger):
    with warnings.catch_warnings(action="ignore"):  # of MPS dialects, and Clarabel's inaccuracy
        public = [] if larger else [median_netlib(), all_maros_meszaros()]
    yield from public
    yield from dense_box(20_000 if larger else 2_000)
    yield from exact_growth(1_000 if larger else 100)


def median_netlib():
    """The two times of the LP whose ratio is the higher of the middle two."""
    times = []
    for name, _, lp in netlib.problems("netlib", "optimal.csv"):
        (ours, solution), (theirs, _) = (
            netlib.best_time(measure, lp) for measure in (netlib.ours, netlib.peer)
        )
        if not solution.certificate.ok:
            raise SystemExit(f"{name} was not certified, so its time means nothing.")
        times.append((ours / theirs, name, ours, theirs))
    _, name, ours, theirs = sorted(times)[len(times) // 2]
    return Row("the median Netlib LP", name, "highspy", ours, theirs, 1.5)


def all_maros_meszaros():
    published = pd.read_csv(QPS / "optimal.csv", index_col="name").published
    solvers = maros_meszaros.with_svmqp, maros_meszaros.with_clarabel
    runs = [
        [
            maros_meszaros.run(solve, maros_meszaros.model(QPS / f"{name}.mat"), best)
            for solve in solvers
        ]
        for name, best in published.items()
    ]
    seconds, claimed, right = np.array(runs).T
    if (claimed[0] > right[0]).any():
        raise SystemExit("A certified objective is not the published one.")
    setting = f"{claimed[0].sum():.0f} of {len(published)} certified"
    return Row("Maros-Meszaros", setting, "Clarabel", *seconds.sum(1).tolist(), 2.5)


def dense_box(n):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(200, n))
    settings = {
        "wide, in [0, 1]": (A, rng.normal(size=200), 1.0),
        "wide, most bounds active": (A, 10 * rng.normal(size=200), 100 / n),
        "tall, in [0, 1]": (A.T, rng.normal(size=n), 1.0),
    }
    for setting, data in settings.items():
        build, small = partial(least_squares, *data), partial(least_squares, A[:9, :9], A[9, :9], 1)
        times, memory = apart(certified, by_clarabel, build, small)
        if sum(times) < LONG:
            times = side_by_side(lambda b=build: certified(b()), lambda b=build: by_clarabel(b()))
        yield Row(f"a dense box QP, 200 by {n:,}", setting, "Clarabel", *times, 1.5, memory=memory)


def by_clarabel(problem):
    return problem.solve(solver="CLARABEL")


def least_squares(A, b, upper):
    x = cp.Variable(A.shape[1])
    return cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b)), [x >= 0, x <= upper])


def exact_growth(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10 * n, 10))
    y = np.sign(X[:, 0] + X[:, 1] + rng.normal(size=10 * n))
    for setting, features in {"10 real features": X, "3 whole features": X[:, :3].round()}.items():
        solutions = (svmqp.SoftMarginPrimal(features[:k], y[:k]).solve() for k in (10 * n, n))
        times = side_by_side(*(partial(is_exact, solution) for solution in solutions))
        yield Row(f"exact() on {10 * n:,} rows", setting, f"itself on {n:,}", *times, None)


def is_exact(solution):
    return solution.exact().certificate.ok
