"""Users' cvxpy models beside cvxpy's own solves: a sweep of a Parameter, and a model from a loop.

Each run has a problem of its own, built beforehand, so that both sides pay for the first reading.
"""

import time
import warnings
from functools import partial

import cvxpy as cp
import numpy as np

import svmqp
from benchmarks.everyday.measure import Row, apart

_VALUES = 50
_RUNS = 5
LONG = 4.0  # seconds after which a setting is not run again


def _market(n):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n, 5 + n // 10))
    risk = (factors @ factors.T / factors.shape[1] + np.diag(rng.uniform(0.2, 1, n))) / 25
    return rng.uniform(0.01, 0.15, n), risk, cp.Variable(n, name="share")


def risk_aversion(n):
    (returns, risk, share), aversion = _market(n), cp.Parameter(nonneg=True)
    goal = cp.Maximize(returns @ share - aversion * cp.quad_form(share, risk))
    problem = cp.Problem(goal, [cp.sum(share) == 1, share >= 0])
    return problem, aversion, np.logspace(-1, 2, _VALUES)


def return_target(n):
    (returns, risk, share), target = _market(n), cp.Parameter()
    rules = [cp.sum(share) == 1, returns @ share >= target, share >= 0]
    problem = cp.Problem(cp.Minimize(cp.quad_form(share, risk)), rules)
    return problem, target, np.linspace(returns.mean(), 0.98 * returns.max(), _VALUES)


def lasso(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * n, n))
    y = X @ (rng.normal(size=n) * (rng.random(n) < 0.2)) + rng.normal(size=2 * n)
    w, penalty = cp.Variable(n, name="w"), cp.Parameter(nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + penalty * cp.norm1(w)))
    return problem, penalty, 2 * np.abs(X.T @ y).max() * np.logspace(0, -3, _VALUES)


def control(n):
    """Four states and two inputs, over the steps that make about ``n`` variables."""
    rng, steps = np.random.default_rng(0), n // 6
    A, B = np.eye(4) + 0.1 * rng.normal(size=(4, 4)), rng.normal(size=(4, 2))
    A /= np.abs(np.linalg.eigvals(A)).max()
    x, u, start = cp.Variable((4, steps + 1)), cp.Variable((2, steps)), cp.Parameter(4)
    cost, rules = 0, [x[:, 0] == start]
    for t in range(steps):
        cost += cp.sum_squares(x[:, t + 1]) + 0.1 * cp.sum_squares(u[:, t])
        rules += [x[:, t + 1] == A @ x[:, t] + B @ u[:, t], cp.abs(u[:, t]) <= 0.5]
    states = 3 + np.cumsum(0.5 * rng.normal(size=(_VALUES, 4)), axis=0)
    return cp.Problem(cp.Minimize(cost), rules), start, states


_SWEEPS = {
    risk_aversion: (20, 50, 200),
    return_target: (20, 50, 200),
    lasso: (20, 50),
    control: (30, 60, 180),
}
_LARGER = {risk_aversion: (500,), return_target: (500,), lasso: (200,), control: (600,)}


def knapsack(n):
    """Bounded scalar variables, and one row."""
    worth, weight = np.random.default_rng(0).uniform(1, 9, (2, n)).round(2)
    x = cp.hstack([cp.Variable(bounds=[0, 1]) for _ in range(n)])
    return cp.Problem(cp.Maximize(worth @ x), [weight @ x <= n])


def transport(n):
    """A scalar variable for each of ``n`` routes, in sums that Python adds up."""
    rng, sources = np.random.default_rng(0), round((n / 1.2) ** 0.5)
    sinks = n // sources
    cost, need = rng.integers(1, 100, (sources, sinks)), rng.integers(10, 50, sinks)
    x = [[cp.Variable(nonneg=True) for _ in need] for _ in cost]
    rules = [sum(row) <= 1.2 * need.sum() / sources for row in x]
    rules += [sum(row[j] for row in x) >= need[j] for j in range(sinks)]
    total = sum(sum(c * v for c, v in zip(*row, strict=True)) for row in zip(cost, x, strict=True))
    return cp.Problem(cp.Minimize(total), rules)


def inventory(n):
    """Two scalar variables and two constraints for each period."""
    rng, stock, costs, rules = np.random.default_rng(0), 0, [], []
    for price, demand in rng.uniform(1, 9, (n // 2, 2)).round(2):
        made, left = cp.Variable(nonneg=True), cp.Variable(nonneg=True)
        rules += [left == stock + made - demand, made <= 10]
        costs.append(price * made + 0.3 * left)
        stock = left
    return cp.Problem(cp.Minimize(cp.sum(cp.hstack(costs))), rules)


def certified(problem):
    return svmqp.solve(problem).certificate.ok


def swept(solve, sweep):
    (problem, parameter, values), results = sweep, []
    for value in values:
        parameter.value = value
        results.append(solve(problem))
    return all(results)


def _timed(build, ours, theirs):
    """The medians of a few runs; the first, which loads code, does not set them."""
    times = []
    while len(times) < _RUNS and np.sum(times) < LONG:
        times.append([_seconds(solve, build()) for solve in (ours, theirs)])
    return np.median(times, axis=0)


def _seconds(solve, model):
    start = time.perf_counter()
    if not solve(model):
        raise SystemExit("A model was not solved, so its time means nothing.")
    return time.perf_counter() - start


def _solved(solver, problem):
    problem.solve(solver=solver)
    return problem.status == cp.OPTIMAL


def _row(work, setting, peer, sides, build, n):
    times, memory = apart(*sides, partial(build, n), partial(build, 12))
    if sum(times) < LONG:
        times = _timed(partial(build, n), *sides)
    return Row(work, setting, peer, *times, 1.2, memory=memory)


def rows(larger):
    sides = [partial(swept, solve) for solve in (certified, partial(_solved, cp.CLARABEL))]
    work = f"one QP at {_VALUES} values of a Parameter"
    for build, sizes in (_LARGER if larger else _SWEEPS).items():
        for n in sizes:
            setting = f"{build.__name__.replace('_', ' ')}, {n} variables"
            yield _row(work, setting, "cvxpy with Clarabel", sides, build, n)
    sides = certified, partial(_solved, cp.HIGHS)
    n = 30_000 if larger else 3_000
    work = f"{n:,} scalar variables from a loop"
    for build in knapsack, transport, inventory:
        with warnings.catch_warnings(action="ignore"):  # cvxpy advises against loops
            row = _row(work, build.__name__, "cvxpy with HiGHS", sides, build, n)
        yield row
