"""A tiny problem: how svmqp is asked, what the oracle says, and whether the two agree."""

import re
import warnings
from dataclasses import dataclass, replace
from fractions import Fraction

import cvxpy as cp
import numpy as np

import svmqp
from svmqp.kernels import Linear, Polynomial
from tests.campaign import oracle
from tests.campaign.oracle import decimal, decimals, dot

TOL = 1e-9
ROUNDINGS = Fraction(8, 2**53)  # of its terms, by which a point with an assumption may miss a row
VERDICTS = RIGHT, PROVED, ASSUMED, WARNED, WRONG = "right", "proved", "assumed", "warned", "wrong"


@dataclass
class Program:
    """Minimise ``|F x - g|^2 / 2 + c.x``; an LP has no ``F``.

    With ``expanded``, svmqp gets ``F'F`` as a matrix, if floats hold it exactly and ``g`` is 0.
    """

    c: np.ndarray
    A: np.ndarray
    row_lower: np.ndarray
    row_upper: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    F: np.ndarray | None = None
    g: np.ndarray | None = None
    expanded: bool = False

    @property
    def constraints(self):
        return self.A, self.row_lower, self.row_upper, self.lower, self.upper

    def truth(self):
        squares = ([], []) if self.F is None else (self.F, self.g)
        return oracle.least_squares(*squares, self.c, *self.constraints)

    def solve(self):
        """The solution and its point."""
        if self.F is None:
            solution = svmqp.LinearProgram(self.c, *self.constraints).solve(tol=TOL)
            return solution, solution.x
        x, rows = cp.Variable(self.c.size, name="x"), []
        for side, low, high in (
            (self.A @ x, self.row_lower, self.row_upper),
            (x, self.lower, self.upper),
        ):
            equal = low == high
            if (i := np.flatnonzero(equal)).size:
                rows.append(side[i] == low[i])
            if (i := np.flatnonzero(np.isfinite(low) & ~equal)).size:
                rows.append(side[i] >= low[i])
            if (i := np.flatnonzero(np.isfinite(high) & ~equal)).size:
                rows.append(side[i] <= high[i])
        problem = cp.Problem(cp.Minimize(self._squares(x) / 2 + self.c @ x), rows)
        solution = svmqp.solve(problem, tol=TOL)
        return solution, solution.value(x)

    def _squares(self, x):
        if self.expanded and not self.g.any():
            columns = decimals(self.F.T)
            exact = [[dot(a, b) for b in columns] for a in columns]
            if decimals(P := np.array(exact, dtype=float)) == exact:
                return cp.quad_form(x, cp.psd_wrap(P))
        return cp.sum_squares(self.F @ x - self.g)

    def excuses(self, solution, x):
        """Whether ``x`` meets every row and bound to a few roundings of its terms."""
        x = decimals(x)
        rows = decimals(np.vstack([self.A, np.eye(len(x))]))
        lows = decimals(np.r_[self.row_lower, self.lower])
        highs = decimals(np.r_[self.row_upper, self.upper])
        for row, low, high in zip(rows, lows, highs, strict=True):
            terms = [a * v for a, v in zip(row, x, strict=True)]
            value, size = sum(terms), sum(map(abs, terms))
            computed = (
                low is not None and low == high and decimal(float(f"{float(low):.15g}")) != low
            )
            allowed = ROUNDINGS * (32 if computed else 1)  # as docs/certificate.md states
            if low is not None and low - value > allowed * (size + abs(low)):
                return False
            if high is not None and value - high > allowed * (size + abs(high)):
                return False
        return True


@dataclass
class Machine:
    """An SVM with the kernel ``(gamma x.z + coef0)^degree``."""

    X: np.ndarray
    y: np.ndarray
    C: float
    bias: bool
    primal: bool
    solver: str
    degree: int = 1
    gamma: float = 1.0
    coef0: float = 0.0

    @property
    def model(self):
        kernel = Polynomial(self.degree, gamma=self.gamma, coef0=self.coef0)
        if (self.degree, self.gamma, self.coef0) == (1, 1, 0):
            kernel = Linear()
        dual = svmqp.KernelDual(self.X, self.y, kernel, self.C, self.bias)
        return dual.primal() if self.primal else dual

    def truth(self):
        return oracle.svm(self.X, self.y, self.C, self.bias, self.degree, self.gamma, self.coef0)

    def solve(self):
        solution = self.model.solve(self.solver, tol=TOL)
        return solution, solution.alpha

    def excuses(self, solution, alpha):
        """Whether the answer is right for the samples' binary values, and says that it is."""
        (assumption,) = solution.certificate.assumptions
        truth = replace(self, X=[[Fraction(v) for v in row] for row in self.X.tolist()]).truth()
        if "binary" not in assumption or truth.status != oracle.OPTIMAL:
            return False
        if stated := re.search(r"up to (\S+)\. ", assumption):  # to two digits
            own = self.truth().objective
            if own is None or abs(own - truth.objective) > 1.05 * float(stated[1]):
                return False
        return close(solution.objective, truth.objective)


def close(objective, optimum):
    return abs(decimal(objective) - optimum) <= decimal(TOL) * max(1, abs(optimum))


def verdict(case):
    """One of ``VERDICTS``. Any other error is passed on."""
    truth = case.truth()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            solution, point = case.solve()
        except svmqp.InfeasibleError:
            return PROVED if truth.status == oracle.INFEASIBLE else WRONG
        except svmqp.UnboundedError as error:
            if truth.status == oracle.INFEASIBLE and "last digits" in str(error):
                point = error.point.to_numpy()[: case.c.size]
                return ASSUMED if case.excuses(error, point) else WRONG
            return PROVED if truth.status == oracle.UNBOUNDED else WRONG
    if not solution.certificate.ok:
        return WARNED if any(w.category is svmqp.UncertifiedWarning for w in caught) else WRONG
    if solution.certificate.assumptions:
        return ASSUMED if case.excuses(solution, point) else WRONG
    right = truth.status == oracle.OPTIMAL and close(solution.objective, truth.objective)
    return RIGHT if right else WRONG
