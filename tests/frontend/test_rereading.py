"""A problem that is solved again gives what a first solve would, whatever has changed."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import svmqp
from svmqp.frontend import rereading
from svmqp.frontend.model import Model
from svmqp.frontend.trees.movement import Movement
from tests.frontend import expressions

WARM = "warm start"


@pytest.fixture
def readings(monkeypatch):
    """A list that grows whenever a problem with parameters is read in full."""
    made, read = [], rereading.read_table
    monkeypatch.setattr(rereading, "read_table", lambda *given: made.append(1) or read(*given))
    return made


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def outcome(problem):
    try:
        return svmqp.solve(problem)
    except svmqp.SvmqpError as error:
        return error


def solved_as_afresh(problem):
    """The next solve, which must agree with the first of a new Problem and with a plain reading."""
    again, new = outcome(problem), outcome(cp.Problem(problem.objective, problem.constraints))
    if isinstance(new, Exception):
        assert (type(again), str(again)) == (type(new), str(new))
        return again
    assert again.certificate.ok and new.solver != WARM
    assert again.certificate.assumptions == new.certificate.assumptions
    assert again.objective == pytest.approx(new.objective, rel=1e-12, abs=1e-14)
    ours, theirs = again.table(), new.table()
    assert list(ours.index) == list(theirs.index)
    ours, theirs = (table.drop(columns="kind").to_numpy() for table in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)
    assert ((ours == 0) == (theirs == 0)).all()
    assert_same_program(again._program, Model.of(problem).program)
    return again


def assert_same_program(ours, theirs):
    assert (ours.rows, ours.columns) == (theirs.rows, theirs.columns)
    for name in ("c", "offset", "row_lower", "row_upper", "lower", "upper", "A", "P"):
        a, b = (getattr(program, name) for program in (ours, theirs))
        if a is not None or b is not None:
            a, b = (v.toarray() if sparse.issparse(v) else v for v in (a, b))
            np.testing.assert_allclose(a, b, rtol=1e-12, atol=0, err_msg=name)


class Ingredients:
    """Variables, data and parameters: ``g`` is positive, ``s`` a number and ``v`` a vector."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.x, self.A = cp.Variable(4, name="x"), rng.normal(size=(6, 4)).round(2)
        self.g, self.s, self.v = cp.Parameter(pos=True), cp.Parameter(), cp.Parameter(4)
        self.M, self.Q = cp.Parameter((2, 4)), cp.Parameter((4, 4), PSD=True)
        for parameter in (self.g, self.s, self.v, self.M, self.Q):
            self.move(parameter)

    def move(self, parameter):
        value = self.rng.normal(size=parameter.shape).round(self.rng.choice([1, 17]))
        if parameter is self.Q:
            value = value @ value.T + np.eye(4)
        parameter.value = abs(value) + 0.1 if parameter is self.g else value


FOLLOWED = {
    "cost": lambda m: (m.v @ m.x + m.s, []),
    "weight": lambda m: (m.g * cp.quad_form(m.x, m.A.T @ m.A) - cp.sum(m.x), []),
    "weights": lambda m: (cp.square(m.v) @ cp.square(m.A[:4] @ m.x - 1), []),
    "target": lambda m: (cp.sum_squares(m.A @ (m.x - m.v)), []),
    "lasso": lambda m: (cp.sum_squares(m.A @ m.x - 1) + 3 * m.g * cp.norm1(m.x), []),
    "sides": lambda m: (0, [m.x >= m.v - 1, m.s <= m.x[0] + m.x[1], m.x[2] - m.x[3] == 0.3 * m.s]),
    "not dpp": lambda m: (m.g * m.g * (m.v @ (m.x - m.v)) + m.s * (m.s * m.x[0] + cp.exp(m.s)), []),
    "matrix in a cost": lambda m: (cp.sum(m.M @ m.x) + (m.x @ m.M.T)[1], [m.x[:2] >= m.M @ m.v]),
    "slack atom": lambda m: (m.v @ m.x, [cp.abs(m.x) <= 0.4, cp.norm_inf(m.x) <= 1 + m.g]),
    "product": lambda m: (m.g * ((m.A @ m.x - 1) @ (m.A @ m.x - 1)), []),
    "convex as a whole": lambda m: (-cp.square(cp.sum(m.x) - m.s) / 8, []),
}
READ_AGAIN = {
    "matrix": lambda m: (0, [m.M @ m.x >= 1]),
    "factor of a row": lambda m: (0, [m.g * cp.sum(m.x) >= 1, cp.multiply(m.v, m.x) <= 9]),
    "residual": lambda m: (cp.sum_squares(m.M @ m.x - 1), []),
    "hessian": lambda m: (cp.quad_form(m.x - 1, m.Q), []),
    "divisor": lambda m: (cp.sum(m.x) / m.g, []),
    "huber": lambda m: (cp.sum(cp.huber(m.A @ m.x - 1, m.g)), []),
    "bounds": lambda m: (cp.sum_squares(cp.Variable(4, name="y", bounds=[m.v, None]) - m.x), []),
    "kron": lambda m: (cp.sum(cp.kron(m.M, cp.reshape(m.x, (2, 2), order="F"))), []),
}
SIGNED = {
    "constant piece": lambda m: (cp.sum(cp.maximum(m.x, m.v)), []),
    "simplified": lambda m: (cp.abs(cp.pos(m.x[0] + 2) + m.s), []),
    "concave if negative": lambda m: (m.s * cp.norm1(m.x - 1), []),
    "indefinite if negative": lambda m: (3 * m.s * cp.sum_squares(m.x - 1), []),
    "infeasible if negative": lambda m: (0, [m.x[0] >= 0, m.x[0] <= m.s]),
}
TERMS = FOLLOWED | READ_AGAIN | SIGNED


def built(m, *names):
    terms = [TERMS[name](m) for name in names]
    objective = cp.sum_squares(m.x) + sum(term for term, _ in terms)
    return minimum(objective, *(rule for _, rules in terms for rule in rules))


@pytest.mark.parametrize("name", TERMS)
def test_each_use_of_a_parameter(name, readings):
    problem, results = built(m := Ingredients(1), name), []
    for _ in range(5):
        results.append(solved_as_afresh(problem))
        for parameter in problem.parameters():
            m.move(parameter)
    if name in FOLLOWED:
        assert len(readings) == 5 + 1  # each new Problem, and this one once
    if name not in SIGNED:
        assert sum(result.solver == WARM for result in results) >= 2


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(k, marks=pytest.mark.slow) for k in range(12, 300))]
)
def test_random_mixtures(seed):
    m = Ingredients(seed)
    problem = built(m, *m.rng.choice(list(TERMS), 3, replace=False))
    if seed % 2:
        problem = cp.Problem(cp.Maximize(-problem.objective.expr), problem.constraints)
    for _ in range(4):
        solved_as_afresh(problem)
        m.move(problem.parameters()[m.rng.integers(len(problem.parameters()))])


@pytest.mark.filterwarnings("ignore:conv is deprecated")
@pytest.mark.parametrize("count", [160, pytest.param(1500, marks=pytest.mark.slow)])
def test_parameters_in_any_of_cvxpys_atoms(monkeypatch, readings, count):
    def parameter(self, shape):
        return cp.Parameter(shape, value=self.numbers(shape))

    def read(how, problem):
        try:
            return how(problem).program
        except svmqp.InputError as error:
            assert "disagrees" not in str(error)
            return None

    expressions.quadratic_atoms()
    monkeypatch.setattr(expressions.Trees, "constant", parameter)
    rng, followed = np.random.default_rng(0), 0
    for problem in filter(None, map(expressions.draw, range(count))):
        for moved in [None, *problem.parameters()]:
            if moved is not None:
                moved.value = moved.value + abs(rng.normal(size=moved.shape)).round(2)
            before = len(readings)
            ours = read(lambda problem: rereading.recall(problem, False).model, problem)
            theirs = read(Model.of, problem)
            assert (ours is None) == (theirs is None)
            if ours is not None:
                assert_same_program(ours, theirs)
                followed += moved is not None and len(readings) == before
    assert followed > count / 20


def test_a_matrix_that_stays_is_read_once(readings):
    problem = built(m := Ingredients(0), "matrix", "hessian", "cost")
    for _ in range(3):
        m.move(m.v)
        last = svmqp.solve(problem)
    assert len(readings) == 1 and last.solver == WARM


def test_the_answer_is_the_derived_one():
    x, p = cp.Variable(3), cp.Parameter(nonneg=True)
    problem = minimum(cp.sum_squares(x - np.array([3, -2, 1])) / 2 + p * cp.norm1(x))
    for p.value, expected in [(0.5, [2.5, -1.5, 0.5]), (2.5, [0.5, 0, 0]), (1.5, [1.5, -0.5, 0])]:
        solution = svmqp.solve(problem)
        assert list(solution.value(x)) == expected
    assert solution.solver == WARM and solution.exact().objective == 5.75
    assert solution.derivative(p) == pytest.approx(2)
    assert solution.derivative(p, of=x) == pytest.approx([-1, 1, 0])


def test_sums_of_decimals_are_tidied_at_each_value():
    x, p = cp.Variable(), cp.Parameter(value=1.0)
    problem = minimum(p * x - 0.1 * x - 0.2 * x, x + 0.1 <= p)
    assert isinstance(outcome(problem), svmqp.UnboundedError)
    p.value = 0.3
    program = svmqp.solve(problem)._program
    assert program.c[0] == 0 and program.row_upper[0] == 0.2


def test_infinite_and_missing_values():
    x, p = cp.Variable(2), cp.Parameter(2)
    problem = minimum(cp.sum_squares(x - 3), x <= p)
    for p.value in ([1, 2], [np.inf, 1], [2, np.inf], [-np.inf, 0], None, [1, 1]):
        last = solved_as_afresh(problem)
    assert list(last.value(x)) == [1, 1]


def change_in_place(what, x, p, row, cap, atom):
    match what:
        case "parameter":
            p.value[0] = 7.0
        case "constant":
            cap.args[1].value[...] = 0.25
        case "sparse constant":
            row.value.data[0] = 5.0
        case "bound":
            x.bounds[0][1] = 0.75
        case "bounds":
            x.bounds = [np.full(2, 0.25), np.full(2, 9.0)]
        case "label":
            cap.set_label("cap")
        case "atom's label":
            atom.set_label("distance")
        case "argument":
            atom.args[0] = x - 2


@pytest.mark.parametrize(
    "what",
    [
        "parameter",
        "constant",
        "sparse constant",
        "bound",
        "bounds",
        "label",
        "atom's label",
        "argument",
    ],
)
def test_changes_in_place_are_seen(what):
    x, p = cp.Variable(2, name="x", bounds=[np.zeros(2), 9]), cp.Parameter(2, value=np.ones(2))
    row, atom = cp.Constant(sparse.csc_array([[1.0, 1.0]])), cp.abs(x - 3)
    problem = minimum(cp.sum_squares(x - p) + cp.sum(atom), cap := row @ x <= 1)
    first = svmqp.solve(problem)
    report = str(first), first._program.rows, first.value(p @ x)
    change_in_place(what, x, p, row, cap, atom)
    second = solved_as_afresh(problem)
    assert (str(second), second._program.rows) != report[:2]
    assert (str(first), first._program.rows, first.value(p @ x)) == report


def test_a_solve_by_cvxpy_is_no_change(readings):
    problem = built(m := Ingredients(0), "sides")
    svmqp.solve(problem)
    problem.solve(cp.CLARABEL)
    m.move(m.s)
    assert svmqp.solve(problem).objective == pytest.approx(problem.solve(cp.CLARABEL))
    assert len(readings) == 1


NOT_UNIQUE = {
    "a free direction": lambda x, p: minimum(cp.square(x[0] + x[1] - p), x >= 0),
    "an unused entry": lambda x, p: minimum(cp.square(x[0] - p), x[1] >= x[0], x[1] <= 9),
    "a face": lambda x, p: minimum(cp.square(cp.sum(x)) + cp.sum(x), cp.sum(x) >= p, x >= 0),
    "prices": lambda x, p: minimum(cp.sum_squares(x), cp.sum(x) >= p, 0.3 * cp.sum(x) >= 0.3 * p),
    "a vertex of an LP": lambda x, p: minimum(p * x[0] + 2 * x[1], cp.sum(x) == 1, x >= 0),
}


@pytest.mark.parametrize("name", NOT_UNIQUE)
def test_one_of_many_optima_does_not_depend_on_earlier_solves(name):
    problem = NOT_UNIQUE[name](cp.Variable(2), p := cp.Parameter())
    for p.value in (5.0, 2.0, 1.0, 2.0):
        assert solved_as_afresh(problem).solver != WARM


def test_a_tie_that_is_reached_from_either_side():
    x, p = cp.Variable(3), cp.Parameter()
    problem = minimum(cp.square(x[2]) + p * x[0], x[0] + x[1] == 1, x[:2] >= 0)
    solvers = [solved_as_afresh(problem).solver for p.value in (2.0, 1.0, 0.0, -2.0, -1.0, 0.0)]
    assert [solver == WARM for solver in solvers] == [False, True, False, False, True, False]


def test_a_large_sparse_system():
    x, p = cp.Variable(200), cp.Parameter(value=0.5)
    signal = np.random.default_rng(0).normal(size=200).cumsum()
    problem = minimum(cp.sum_squares(x - signal) + p * cp.norm1(cp.diff(x)))
    svmqp.solve(problem)
    p.value = 0.6
    assert solved_as_afresh(problem).solver == WARM


def test_a_named_solver_is_the_one_that_answers():
    problem = built(Ingredients(0), "cost")
    svmqp.solve(problem)
    assert svmqp.solve(problem, solver="CLARABEL").solver == "CLARABEL"
    assert svmqp.solve(problem, polish=False).solver != WARM


@pytest.mark.parametrize("which", [0, 1])
def test_a_slip_in_following_the_parameters_is_caught(monkeypatch, which):
    """Even where it does not show at the answer: the row is slack, and the entry is 0."""
    x, p = cp.Variable(2, nonneg=True), cp.Parameter(value=1.0)
    problem, at = minimum(cp.sum_squares(x) + p * x[0], x[1] <= p), Movement.at
    svmqp.solve(problem)
    factors = 1 + 1e-9 * np.eye(2)[which]
    monkeypatch.setattr(Movement, "at", lambda *given: map(np.multiply, at(*given), factors))
    with pytest.raises(svmqp.InputError, match="disagrees with cvxpy"):
        svmqp.solve(problem)


def test_earlier_solutions_stay_as_they_were():
    problem, kept = built(m := Ingredients(3), "lasso", "sides", "target", "weight"), []
    for _ in range(3):
        fresh = svmqp.solve(cp.Problem(problem.objective, problem.constraints))
        kept.append((svmqp.solve(problem), fresh.table(), fresh.value(problem.objective.expr)))
        for parameter in problem.parameters():
            m.move(parameter)
    for solution, table, objective in kept:  # nothing has been asked of them yet
        np.testing.assert_allclose(solution.table().iloc[:, 1:], table.iloc[:, 1:], atol=1e-12)
        assert solution.value(problem.objective.expr) == pytest.approx(objective, rel=1e-12)
        assert solution.what_if(rhs={"constraint2": 1.0}).certificate.ok
        assert pickle.loads(pickle.dumps(solution)).objective == solution.objective


def test_nothing_outlives_the_problem():
    problem = built(Ingredients(0), "lasso", "sides")
    svmqp.solve(problem)
    solution = svmqp.solve(problem)
    template = weakref.ref(rereading._memory[problem].template)
    variable = weakref.ref(problem.variables()[0])
    del problem
    gc.collect()
    assert template() is None and solution.solver == WARM
    del solution
    gc.collect()
    assert variable() is None


def test_threads_that_set_one_parameter_each_get_the_optimum_at_some_value():
    x, p = cp.Variable(2), cp.Parameter(value=0.0)
    problem = minimum(cp.sum_squares(x - p), x[0] >= 2 * p)

    def solved(value):
        p.value = value
        return svmqp.solve(problem)

    with ThreadPoolExecutor(4) as pool:
        for solution in pool.map(solved, np.arange(1.0, 25)):
            used = solution.value(p + 0 * x[0])
            assert solution.certificate.ok and list(solution.value(x)) == [2 * used, used]
