"""A tiny problem: how svmqp is asked, what the oracle says, and whether the two agree."""

import math
import re
import warnings
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import eq, ge, le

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
        x = cp.Variable(self.c.size, name="x")
        rows = [relation(G @ x, bound) for G, relation, bound in self._blocks()]
        problem = cp.Problem(cp.Minimize(self._squares(x) / 2 + self.c @ x), rows)
        solution = svmqp.solve(problem, tol=TOL)
        return solution, solution.value(x)

    def _blocks(self):
        """The rows and then the bounds, each kind as ``relation(G @ x, bound)``."""
        for G, low, high in (
            (self.A, self.row_lower, self.row_upper),
            (np.eye(self.c.size), self.lower, self.upper),
        ):
            for relation, bound, kept in (
                (eq, low, low == high),
                (ge, low, low < high),
                (le, high, low < high),
            ):
                if (i := np.flatnonzero(kept & np.isfinite(bound))).size:
                    yield G[i], relation, bound[i]

    def bears_out(self, error):
        """Whether the error's proof is valid once the data move by a few roundings."""
        if isinstance(error, svmqp.UnboundedError):
            d = error.proof.to_numpy()[: self.c.size]
            cone = Program(
                self.c, self.A, *(np.where(np.isinf(b), b, 0.0) for b in self.constraints[1:])
            )
            flat = self.F is None or all(map(cancels, self.F * d))
            feasible = self.excuses(None, error.point.to_numpy()[: d.size])
            return feasible and flat and cone.excuses(None, d) and self.c @ d < 0
        G, low, high, lower, upper = self.constraints
        if self.F is not None:
            G, low = (np.concatenate([block[k] for block in self._blocks()]) for k in (0, 2))
            high, lower, upper = low, np.full(self.c.size, -np.inf), np.full(self.c.size, np.inf)
        y = error.proof.to_numpy()[: len(G)]
        excess = dot(decimals(y), decimals(np.where(y > 0, low, np.where(y < 0, high, 0))))
        for column, least, most in zip(G.T, lower, upper, strict=True):
            weight = dot(decimals(y), decimals(column))
            if (furthest := decimal(most if weight > 0 else least)) is not None:
                excess -= weight * furthest
            elif not cancels(y * column):
                return False
        return excess > 0

    def _squares(self, x):
        if self.expanded and not self.g.any():
            columns = decimals(self.F.T)
            exact = [[dot(a, b) for b in columns] for a in columns]
            if decimals(P := np.array(exact, dtype=float)) == exact:
                return cp.quad_form(x, cp.psd_wrap(P))
        return cp.sum_squares(self.F @ x - self.g)

    def excuses(self, solution, x):
        """Whether ``x`` meets every row and bound to a few roundings of its terms."""
        if solution and "taken to be exact" in solution.certificate.assumptions[0]:
            return close(solution.objective, self.truth().objective)
        x = decimals(x)
        rows = decimals(np.vstack([self.A, np.eye(len(x))]))
        lows = decimals(np.r_[self.row_lower, self.lower])
        highs = decimals(np.r_[self.row_upper, self.upper])
        for row, low, high in zip(rows, lows, highs, strict=True):
            terms = [a * v for a, v in zip(row, x, strict=True)]
            value, size = sum(terms), sum(map(abs, terms))
            bound = max(last_bit(low), last_bit(high))
            allowed = ROUNDINGS * (33 if low == high and bound else 1)  # see docs/certificate.md
            extra = 6 * (dot(list(map(last_bit, row)), list(map(abs, x))) + bound)
            if low is not None and low - value > allowed * (size + abs(low)) + extra:
                return False
            if high is not None and value - high > allowed * (size + abs(high)) + extra:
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

    def bears_out(self, error):
        """Whether the weights cancel once the samples move by a few roundings."""
        columns = np.c_[self.X, np.ones((self.y.size, int(self.bias)))].T
        return self.degree == 1 and all(map(cancels, columns * error.proof * self.y))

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


def last_bit(number):
    """The lowest bit of a float of over 15 digits, within 2^20 of its last place; otherwise 0."""
    if number is None or number.denominator == 1 or float(f"{float(number):.15g}") == float(number):
        return 0
    return min(Fraction(1, Fraction(float(number)).denominator), 2**20 * Fraction(math.ulp(number)))


def cancels(terms):
    """The products' own rounding, and that of the proof's numbers, count too."""
    return abs(sum(decimals(terms))) <= (ROUNDINGS + Fraction(3, 2**53)) * sum(decimals(abs(terms)))


def close(objective, optimum):
    return abs(decimal(objective) - optimum) <= decimal(TOL) * max(1, abs(optimum))


def verdict(case):
    """One of ``VERDICTS``. Any other error is passed on."""
    truth = case.truth()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            solution, point = case.solve()
        except (svmqp.InfeasibleError, svmqp.UnboundedError) as error:
            infeasible = isinstance(error, svmqp.InfeasibleError)
            if truth.status == (oracle.INFEASIBLE if infeasible else oracle.UNBOUNDED):
                return PROVED
            return ASSUMED if "last digits" in str(error) and case.bears_out(error) else WRONG
    if not solution.certificate.ok:
        return WARNED if any(w.category is svmqp.UncertifiedWarning for w in caught) else WRONG
    if solution.certificate.assumptions:
        return ASSUMED if case.excuses(solution, point) else WRONG
    right = truth.status == oracle.OPTIMAL and close(solution.objective, truth.objective)
    return RIGHT if right else WRONG
