"""The rational solver from any start, and the exact check, on programs of every shape."""

from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from flint import fmpq
from scipy import sparse

from svmqp import InputError
from svmqp.core.deadline import Deadline
from svmqp.core.typeset import shown
from svmqp.exact import check, linear, pivoting, solving
from svmqp.exact.face import Guess
from svmqp.exact.numbers import dot, fraction, sparse_rows
from svmqp.exact.program import Farkas, Optimum, Ray
from svmqp.lp.statement import problem_of
from svmqp.qp.exact import as_rational, exact_optimum
from svmqp.qp.program import Point, Program

INF = np.inf


def program(c, A, rows=(-INF, INF), bounds=(0, INF), P=None, maximize=False):
    A = sparse.csr_array(np.array(A, dtype=float))
    m, n = A.shape
    sides = [np.full(m, side, float) for side in rows] + [np.full(n, b, float) for b in bounds]
    P = None if P is None else sparse.csr_array(np.array(P, dtype=float))
    return Program(np.array(c, dtype=float), A, *sides, P=P, maximize=maximize)


def random_program(rng):
    """Small whole numbers, so that ties, dependent rows and flat directions are common."""
    m, n = rng.integers(0, 7), rng.integers(1, 7)

    def sides(size):
        low = rng.integers(-2, 2, size).astype(float)
        high = low + rng.integers(0, 4, size)
        return np.where(rng.random(size) < 0.4, -INF, low), np.where(
            rng.random(size) < 0.5, INF, high
        )

    maximize, root = rng.random() < 0.5, rng.integers(-1, 2, (rng.integers(0, n + 1), n))
    P = root.T @ root * (-1 if maximize else 1) if rng.random() < 0.6 else None
    A = rng.integers(-2, 3, (m, n)) * (rng.random((m, n)) < 0.7)
    return program(rng.integers(-3, 4, n), A, sides(m), sides(n), P, maximize)


def rational(p):
    return as_rational(p, Deadline())


def solve(exact, guess, deadline=None):
    return solving.solve(exact, guess, deadline or Deadline())


def in_cvxpy(p):
    linear = problem_of(replace(p, c=p.sense * p.c, maximize=False))
    (x,), cost = linear.variables(), linear.objective.expr
    if p.P is not None:
        cost += cp.quad_form(x, cp.psd_wrap(p.sense * p.P.toarray())) / 2
    return cp.Problem(cp.Maximize(-cost) if p.maximize else cp.Minimize(cost), linear.constraints)


def cold(p):
    return Guess(np.zeros(sum(p.A.shape)), np.repeat([1.0, -1.0], p.A.shape[::-1]))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("patience", [pivoting._PATIENCE, -1], ids=["default", "bland"])
def test_any_start_gives_the_outcome_that_clarabel_finds(patience, monkeypatch):
    monkeypatch.setattr(pivoting, "_PATIENCE", patience)
    rng, seen = np.random.default_rng(patience + 1), set()
    for _ in range(80):
        p = random_program(rng)
        exact, size = rational(p), sum(p.A.shape)
        outcomes = [solve(exact, Guess(*rng.normal(size=(2, size)))) for _ in range(3)]
        (kind,) = {type(outcome) for outcome in outcomes}
        seen.add((kind, p.P is None))
        problem = in_cvxpy(p)
        problem.solve(solver=cp.CLARABEL)
        if kind is Optimum:
            (value,) = {check.certify(exact, outcome).primal_objective for outcome in outcomes}
            assert float(value) == pytest.approx(problem.value, abs=1e-6)
        else:  # where both sides are infeasible, Clarabel may name either
            assert problem.status.startswith("unbounded" if kind is Ray else ("inf", "unb"))
    assert len(seen) == 6


def test_it_ends_on_an_lp_where_the_largest_price_rule_cycles(monkeypatch):
    A = [[0.5, -5.5, -2.5, 9], [0.5, -1.5, -0.5, 1], [1, 0, 0, 0]]  # Chvátal's example
    p = program([10, -57, -9, -24], A, (-INF, [0, 0, 1]), maximize=True)
    exact = rational(p)
    assert solve(exact, cold(p)).x == [1, 0, 1, 0]
    monkeypatch.setattr(pivoting, "_PATIENCE", INF)
    with pytest.raises(TimeoutError):
        solve(exact, cold(p), Deadline(0.3))


def test_a_wrong_float_point_is_pivoted_away_from_and_not_rounded():
    p = program([1, 1.000000000000001], [[3, 3]], (-INF, 1), maximize=True)
    answer = exact_optimum(
        p, Point(np.array([1 / 3, 0]), np.array([1 / 3]), np.zeros(2)), Deadline()
    )
    assert list(answer.point.x) == [0, Fraction(1, 3)]
    assert answer.point.y[0] == Fraction("1.000000000000001") / 3


def test_a_singular_qp_worked_on_paper():
    # min (x + y)^2 / 2 - x - 2 y with y <= 1/10: y is at its bound, and x + y = 1.
    p = program([-1, -2], [[0, 1]], (-INF, 0.1), (-INF, INF), P=[[1, 1], [1, 1]])
    answer = exact_optimum(p, Point(np.zeros(2), np.zeros(1), np.zeros(2)), Deadline())
    assert (*answer.point.x, *answer.point.y) == (Fraction(9, 10), Fraction(1, 10), -1)
    assert answer.certificate.primal_objective == Fraction(-3, 5)


TINY = fmpq(1, 10**400)  # far below the least float


@pytest.mark.parametrize(
    ("condition", "x", "y", "z"),
    [
        ("stationarity", [1, 0], [2], [0, 3 + TINY]),
        ("primal_infeasibility", [1 - TINY, 0], [2], [0, 3]),
        ("dual_infeasibility", [1, 0], [2 + TINY], [-TINY, 3 - TINY]),
        ("complementarity", [1 + TINY, 0], [2], [0, 3]),
    ],
)
def test_the_check_sees_the_least_fault(condition, x, y, z):
    exact = rational(program([2, 5], [[1, 1]], (1, INF)))
    point = Optimum(*([fmpq(v) for v in vector] for vector in ([1, 0], [2], [0, 3])))
    assert check.certify(exact, point).ok
    certificate = check.certify(exact, Optimum(*(list(map(fmpq, v)) for v in (x, y, z))))
    assert not certificate.ok
    assert getattr(certificate, condition) > 0
    assert condition.replace("_", " ") in certificate.shortfall()
    assert repr(certificate).startswith("NOT certified")


def test_the_check_refuses_false_proofs():
    one, zero = fmpq(1), fmpq(0)
    clash = rational(program([0], [[1], [1]], ([2, -INF], [INF, 1]), (-INF, INF)))
    assert check.holds(clash, Farkas([one, -one]))
    for y in ([-one, one], [one, TINY - 1], [zero, zero]):
        assert not check.holds(clash, Farkas(y))
    open_ended = rational(program([-1, 0], [[1, -1]], (-INF, 0)))
    assert check.holds(open_ended, Ray([zero, zero], [one, one]))
    assert not check.holds(open_ended, Ray([TINY, zero], [one, one]))
    for d in ([one, 1 - TINY], [zero, one]):
        assert not check.holds(open_ended, Ray([zero, zero], d))
    assert not check.holds(replace(open_ended, P=[{0: TINY}, {}]), Ray([zero, zero], [one, one]))


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[2, 1], [1, 2]], True),
        ([[0.01, 0.03], [0.03, 0.09]], True),
        ([[0.01, 0.03], [0.03, 0.08999999999999998]], False),
        ([[0, 1e-200], [1e-200, 1]], False),
        ([[1, 0], [0, -1e-300]], False),
        ([[1, 0.5], [0.5000000000000001, 1]], False),
        ([[0, 0], [0, 0]], True),
    ],
)
def test_semidefiniteness_is_decided_exactly(matrix, expected):
    assert linear.is_semidefinite(sparse_rows(np.array(matrix)), Deadline()) is expected


def test_refusals(monkeypatch):
    with pytest.raises(InputError, match="not convex"):
        rational(program([0, 0], [[1, 1]], P=[[1, 1], [1, 0.9999999999999999]]))
    with pytest.raises(InputError, match=r"too large.*20,001"):
        rational(program(np.ones(20_000), np.ones((1, 20_000))))
    monkeypatch.setattr(linear, "MOST_COUPLED", 1)
    with pytest.raises(InputError, match="2 of its equations"):
        linear.BlockSystem(sparse_rows(np.array([[1.0, 2], [3, 4]])))


def test_floats_mean_their_shortest_decimals():
    assert fraction(0.1) == Fraction(1, 10)
    assert fraction(0.1 + 0.2) == Fraction("0.30000000000000004")
    assert fraction(1e23) == 10**23
    assert fraction(Fraction(1, 3)) == Fraction(1, 3)


def test_a_fraction_too_long_for_python_to_print_is_shown_short():
    assert shown(Fraction(10**5000, 3 * 10**5000 + 1)) == "~0.33333333333333333333"


@pytest.mark.parametrize("seed", range(10))
def test_a_sparse_system_is_solved_unless_its_pattern_is_singular(seed):
    rng = np.random.default_rng(seed)
    A = rng.integers(1, 99, (12, 12)) * (rng.random((12, 12)) < 0.25)
    rows, x = sparse_rows(A.astype(float)), [fmpq(k, 7) for k in range(12)]
    if np.linalg.matrix_rank(A) == 12:
        assert linear.BlockSystem(rows).solve([dot(row, x) for row in rows]) == x
    else:
        with pytest.raises(ZeroDivisionError):
            linear.BlockSystem(rows)
