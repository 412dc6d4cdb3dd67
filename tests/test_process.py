"""Every run ends, and leaves the process as it was. Each script here has a process of its own."""

import os
import subprocess
import sys
import textwrap

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp.kernels import Polynomial

posix_only = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")
HANG = 240  # seconds after which a script counts as hung
SETUP = """
import os, signal, sys, threading, time, warnings
import numpy as np
import svmqp
rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5))
y = X[:, 0] * X[:, 1] > 0

def least_squares(m, n, solver):
    import cvxpy as cp
    x = cp.Variable(n, nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(rng.normal(size=(m, n)) @ x - 1)))
    return svmqp.solve(problem, solver).certificate.ok
"""


def run(script, **environment):
    command = [sys.executable, "-c", SETUP + textwrap.dedent(script)]
    environment = os.environ | {"TQDM_DISABLE": "1"} | environment
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()[-1]


@posix_only
def test_solves_in_threads_leave_warnings_and_ctrl_c_alone():
    script = """
    from concurrent.futures import ThreadPoolExecutor
    def solve(k):
        model = svmqp.KernelDual(X[: 60 + k], y[: 60 + k], svmqp.kernels.Gaussian(1))
        return model.solve().certificate.ok and least_squares(30, 20, "auto")
    solve(0)
    signal.signal(signal.SIGINT, lambda *_: print("handled", end=" "))
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        solved = all(pool.map(solve, range(24)))
    signal.raise_signal(signal.SIGINT)
    print(solved, warnings.filters == filters, threading.active_count())
    """
    assert run(script) == "handled True True 1"


@posix_only
def test_a_forked_child_solves_again():
    script = """
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
    def solve():
        sizes = (400, 300), (1500, 40)  # in place, and in a worker
        fits = [least_squares(*size, "CLARABEL") for size in sizes]
        return all(fits) and svmqp.SVC().fit(X, y).fit_status_ == 0
    solve()
    if (child := os.fork()) == 0:
        signal.alarm(120)
        sys.exit(not solve())
    print(os.waitpid(child, 0)[1], solve())
    """
    assert run(script) == "0 True"


def test_a_thread_may_outlive_the_main_one():
    script = """
    def late():
        threading.main_thread().join()
        print(svmqp.SVC().fit(X, y).fit_status_, least_squares(1500, 40, "auto"))
    threading.Thread(target=late).start()
    """
    assert run(script) == "0 True"


def test_with_no_cache_folder_the_solver_is_compiled_in_memory():
    script = """
    from numba.core import caching
    def read_only(self):
        raise PermissionError
    caching._CacheLocator.ensure_cache_path = read_only
    print(svmqp.SVC().fit(X, y).fit_status_)
    """
    assert run(script) == "0"


@posix_only
def test_ctrl_c_is_not_swallowed_by_osqp():
    script = """
    import osqp
    solve = osqp.OSQP.solve
    def endless(self, **options):
        self.update_settings(max_iter=2**30, eps_abs=1e-300, eps_rel=1e-300)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        return solve(self, **options)
    osqp.OSQP.solve = endless
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        least_squares(50, 40, "OSQP")
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert run(script) == "interrupted"


@posix_only
def test_ctrl_c_is_not_swallowed_by_highs():
    script = """
    from svmqp.qp import simplex
    simplex.tick = lambda note: signal.raise_signal(signal.SIGINT)  # in the middle of a run
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        svmqp.LinearProgram.standard_max(np.ones(60), rng.random((60, 60)), np.ones(60)).solve()
    except KeyboardInterrupt:
        print("interrupted", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    """
    assert run(script) == "interrupted True"


@posix_only
@pytest.mark.parametrize(
    "command", ["lp lp.csv --json", "lp lp.csv", "predict m.npz x.csv", "--help"]
)
def test_a_closed_pipe_ends_a_command_quietly(command, tmp_path):
    (tmp_path / "lp.csv").write_text(",x,y,,\nmax,1,2,,\ncap,1,1,<=,4\n")
    (tmp_path / "x.csv").write_text("1.5,2.5\n3.5,0.5\n")
    svmqp.save(svmqp.SVC().fit(*svmqp.examples.rings()), tmp_path / "m.npz")
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "svmqp", *command.split()]
    done = subprocess.run(
        arguments, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, timeout=HANG
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.filterwarnings("ignore::svmqp.UncertifiedWarning")
@pytest.mark.parametrize("kernel", ["linear", Polynomial(3)], ids=str)
def test_a_solver_that_makes_no_progress_gives_up(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = X[:, 0] + X[:, 1] + rng.normal(size=600) > 0
    if kernel == "linear":
        X[:, 2] = 1.7e12 + 86_400_000 * np.arange(600)
    model = svmqp.SVC(kernel=kernel, time_limit=HANG).fit(X + 2000, y)
    assert model.solutions_[0].attempts["solver"].iloc[-1] != "native" or model.fit_status_ == 0


@pytest.mark.parametrize("tiny", [1e-320, 5e-324, 1e-300])
@pytest.mark.parametrize("place", ["c", "A", "b"])
def test_subnormal_numbers_are_solved(place, tiny):
    c, A, b = np.array([1.0, 1, -1]), np.array([[1.0, 0, 0], [0, 1, 1], [0, 0, -1]]), np.ones(3)
    {"c": c[2:], "A": A[0, 1:], "b": b[2:]}[place][0] = tiny
    s = svmqp.LinearProgram.standard_max(c, A, b).solve()
    assert s.certificate.ok and s.objective == 2
    x = cp.Variable(3, nonneg=True)
    problem = cp.Problem(cp.Maximize(c @ x - cp.sum_squares(x) / 4), [A @ x <= b])
    assert svmqp.solve(problem).objective == pytest.approx(1.5)


def test_a_name_that_starts_with_a_tilde_is_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    svmqp.write_mps(svmqp.examples.diet().problem, "~diet.mps")
    assert svmqp.read_lp("~diet.mps").solve().objective == pytest.approx(10.8)
    (tmp_path / "~$shop.xlsx").write_bytes(b"\x05owner")
    for read in (svmqp.read_lp, svmqp.read_dataset):
        with pytest.raises(svmqp.InputError, match=r"lock file.*while shop\.xlsx is open"):
            read("~$shop.xlsx")


def test_extreme_numbers_and_wrong_types_get_an_answer_or_a_clear_error(capfd):
    x, five = cp.Variable(2), svmqp.examples.five_points()
    s = svmqp.solve(cp.Problem(cp.Minimize(cp.sum_squares(x)), [x >= 1e40]))
    assert s.objective == pytest.approx(2e80) and capfd.readouterr() == ("", "")
    with pytest.warns(svmqp.UncertifiedWarning):
        beyond_floats = svmqp.LinearProgram.standard_max([2], [[1e-320]], [4]).solve()
    assert beyond_floats.exact().table().loc["x1", "slack"] == 4 * 10**320
    for call, cause in [
        (lambda: svmqp.solve(cp.Problem(cp.Minimize(1e308 * cp.sum_squares(x)))), "overflows"),
        (lambda: svmqp.leave_one_out(svmqp.SoftMarginPrimal(five.X * 1e200, five.y)), "overflow"),
        (lambda: svmqp.LinearProgram([1], [[1]], rows=1), "list of names"),
        (lambda: svmqp.SVC(kernel=np.eye(2)).fit(five.X, five.y), "kernel"),
        (lambda: svmqp.Dual(five.problem), "dualize"),
    ]:
        with pytest.raises(svmqp.InputError, match=cause):
            call()


def test_highs_is_stopped_when_it_loops_without_pivoting():
    script = """
    A = [[2.2, 2.6, -0.2, -2], [2.20000000043, 2.59999999981, -0.19999999976, -2.0000000004]]
    rows = [-0.60000000016, -np.inf], [np.inf, -0.59999999863]
    bounds = [0, -np.inf, 0, -np.inf], [2.1, 2.5, 17.4, 3.8]
    print(svmqp.LinearProgram([4.25, 1.15, -6.8, 6.11], A, *rows, *bounds).solve().certificate.ok)
    """
    assert run(script) == "True"
