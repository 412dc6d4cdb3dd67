"""Integer models, against enumeration and dynamic programming."""

import itertools
import json
import os
import pickle
import re
import signal
import threading
import time

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import svmqp
from svmqp import InputError, UncertifiedWarning, verify
from svmqp.cli import main
from svmqp.qp.integers import highs

PLANT = """Maximize
 profit: 5 make - 30 open + 2 buy
Subject To
 link: make - 100 open <= 0
 market: make + buy <= 20
Binary
 open
End
"""


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plant.lp").write_text(PLANT)
    return tmp_path / "plant.lp"


def fixed(objective, *constraints, **options):
    return svmqp.solve(cp.Problem(objective, list(constraints)), integers="fix", **options)


@pytest.mark.parametrize("seed", range(12))
def test_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.integers(-4, 9, (3, 4)), rng.integers(3, 20, 3)
    c = rng.integers(-3, 9, 4) * 10.0 ** rng.choice([-9, 0, 6])
    X = cp.Variable((2, 2), boolean=[(0, 1)], integer=[(1, 0)], bounds=[-1.5, 2.5])
    x, unit = X.flatten(order="C"), np.abs(c).max()
    s = fixed(cp.Maximize(c @ x + unit), A @ x <= b)
    free, values = (-1.5, 2.5), itertools.product((0, 1), range(-1, 3))
    found = [linprog(-c / unit, A, b, bounds=[free, (u, u), (v, v), free]) for u, v in values]
    assert s.certificate.ok and "a gap of 0." in s.certificate.assumptions[1]
    assert s.objective / unit == pytest.approx(1 - min(r.fun for r in found if r.success))
    y = s.shadow_price("constraint0")
    assert s.reduced_cost(X).ravel() / unit == pytest.approx((c - A.T @ y) / unit, abs=1e-9)


@pytest.mark.parametrize("M", [1e3, 1e8, 1e10, 1e13])
@pytest.mark.parametrize("seed", range(2))
def test_big_m_against_dynamic_programming(M, seed):
    rng, T = np.random.default_rng(seed), 10
    demand, setup = rng.integers(1, 60, T), rng.integers(50, 300, T)
    best = [0]
    for t in range(1, T + 1):
        best.append(min(best[k] + setup[k] + demand[k:t] @ np.arange(t - k) for k in range(t)))
    make, run = cp.Variable(T, nonneg=True), cp.Variable(T, boolean=True)
    stock = cp.cumsum(make - demand)
    s = fixed(cp.Minimize(setup @ run + cp.sum(stock)), stock >= 0, make <= M * run)
    assert s.certificate.ok and s.objective == best[-1]


def test_a_row_that_whole_values_only_just_break():
    x = cp.Variable(3, boolean=True)
    s = fixed(cp.Maximize([3, 2, 1] @ x), [1, 1.00000001, 0.5] @ x <= 2)
    assert s.certificate.ok and list(s.value(x)) == [1, 0, 1]


def test_no_integer_point_is_not_called_proved():
    x = cp.Variable(2, integer=True, bounds=[0, 9])
    with pytest.warns(UncertifiedWarning, match=r"no integer point.*not proved"):
        s = fixed(cp.Minimize(x[0]), 2 * x[0] - 2 * x[1] == 1)
    assert not s.certificate.ok
    with pytest.raises(svmqp.InfeasibleError, match=r"relaxation.*integers='fix'") as caught:
        fixed(cp.Minimize(x[0]), cp.sum(x) >= 19)
    assert list(caught.value.exact()) == [1]


def test_a_false_status_is_not_believed(monkeypatch):
    monkeypatch.setattr(
        highs, "search", lambda *_, **__: highs.Incumbent(None, np.inf, "Infeasible")
    )
    x = cp.Variable(integer=True)
    with pytest.warns(UncertifiedWarning, match="better choice.*a gap of 0.25"):
        s = fixed(cp.Maximize(x), x <= 2.25)
    assert s.objective == 2 and "the relaxation's values, rounded" in s.certificate.assumptions[0]


def test_unbounded_needs_an_integer_point():
    x, y = cp.Variable(2, integer=True), cp.Variable()
    with pytest.raises(svmqp.UnboundedError, match="integer model is unbounded") as caught:
        fixed(cp.Maximize(x[0]), 2 * x[0] - 3 * x[1] == 1)
    assert caught.value.point @ [2, -3] == 1 and not (caught.value.point % 1).any()
    with pytest.warns(UncertifiedWarning, match="no integer point"):
        fixed(cp.Maximize(y), 2 * x == 1)


def test_refusals():
    n, on = cp.Variable(name="n", integer=True), cp.Variable(2, name="on", boolean=[(2,)])
    problem = cp.Problem(cp.Maximize(n), [n <= 2.5])
    for call in (svmqp.solve, svmqp.kkt, svmqp.dualize, svmqp.relax):
        with pytest.raises(InputError, match=r"no shadow prices.*integers='fix'"):
            call(problem)
    with pytest.raises(InputError, match="'refuse' or 'fix'"):
        svmqp.solve(problem, integers=True)
    for objective, complaint in [
        (cp.square(n - 0.3), "has a quadratic objective"),
        (cp.exp(n) - n, "needs cones"),
        (cp.sum(on), "boolean attribute of on"),
        (cp.Variable(integer=True, bounds=[0.2, 0.8]), "none lies from 0.2 to 0.8"),
        (cp.abs(1e15 * n), "needs less than 1e"),
    ]:
        with pytest.raises(InputError, match=complaint):
            fixed(cp.Minimize(objective))


def test_a_continuous_model_assumes_nothing():
    x = cp.Variable()
    assert fixed(cp.Minimize(cp.square(x - 1))).certificate.assumptions == ()


def market_split():
    """Cornuéjols and Dawande's family: points come at once, and the proof takes hours."""
    A, x = np.random.default_rng(0).integers(0, 100, (6, 50)), cp.Variable(50, boolean=True)
    return cp.Minimize(cp.norm1(A @ x - A.sum(axis=1) // 2))


def test_a_time_limit_leaves_a_certified_choice_and_its_gap():
    fixed(cp.Minimize(cp.Variable(boolean=True)))  # starts the worker
    with pytest.warns(UncertifiedWarning, match=r"a gap of \d+ \(100%\).*time limit"):
        s = fixed(market_split(), time_limit=2)
    assert s.certificate.ok and "(100%)" in s.certificate.assumptions[1]


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
def test_ctrl_c(request):
    # A run that a shell starts in the background inherits a Ctrl-C that is ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer, begun = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        fixed(market_split(), time_limit=30)
    assert time.monotonic() - begun < 5


@pytest.mark.parametrize("from_file", [True, False])
def test_the_assumptions_survive(plant, from_file):
    if from_file:
        s = svmqp.read_lp(plant, integers="fix").solve()
    else:
        make, buy = (cp.Variable(name=name, nonneg=True) for name in ("make", "buy"))
        on = cp.Variable(name="open", boolean=True)
        rows = make <= 100 * on, (make + buy <= 20).set_label("market")
        s = fixed(cp.Maximize(5 * make - 30 * on + 2 * buy), *rows)
    assert s.objective == 70 and s.table().shadow_price["open"] == -30
    assert "value of open" not in s.sensitivity().summary()  # it is no limit to move a little
    for text in (repr(s), repr(s.sensitivity())):
        assert re.search(r"open +1 +integer +-30", text)
    assumed, changed = s.certificate.assumptions, s.what_if(rhs={"market": 5})
    assert "(open)" in assumed[0] and "gives 70" in assumed[1] and changed.objective == -5
    for other in (s.exact(), changed, changed.exact(), pickle.loads(pickle.dumps(s))):
        assert other.certificate.assumptions == assumed
    with pytest.raises(svmqp.InfeasibleError, match="HiGHS chose") as caught:
        s.what_if(lower={"make": 101}, rhs={"market": 200})
    s.report("plant.html")
    svmqp.write_proof(s, "plant.json"), svmqp.write_proof(s, "plant.vipr")
    svmqp.write_proof(caught.value, "error.json")
    texts = [verify.check(*verify.read(name)) for name in ("plant.json", "error.json")]
    texts += [plant.with_suffix(ending).read_text() for ending in (".html", ".vipr")]
    for text in (*texts, repr(s), s.sensitivity().summary()):
        assert all(sentence in text for sentence in assumed)


def test_nothing_drops_the_integers_in_silence(plant):
    model = svmqp.read_lp(plant, integers="fix")
    assert repr(model).endswith("integers: open")
    for call in (model.dual, model.to_standard_max, lambda: svmqp.write_mps(model, "plant.mps")):
        with pytest.raises(InputError, match="this model has integers: open"):
            call()
    assert svmqp.read_lp(plant, True).solve().objective == 94


def test_the_command(plant, capsys):
    assert main(["lp", "plant.lp"]) == 2 and "--fix-integers" in capsys.readouterr().err
    assert main(["lp", "plant.lp", "--fix-integers", "--relax"]) == 2
    assert main(["lp", "plant.lp", "--fix-integers", "--json", "--proof", "proof.json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["objective"] == 70 and answer["columns"]["open"]["reduced_cost"] == -30
    assert "HiGHS chose" in answer["certificate"]["assumptions"][0]
    assert main(["verify", "proof.json", "plant.lp", "--fix-integers"]) == 0
    assert "fixes the integers" in capsys.readouterr().out
    half = svmqp.read_lp(plant, True).solve().what_if(lower={"open": 0.5}, upper={"open": 0.5})
    svmqp.write_proof(half, "half.json")
    assert main(["verify", "half.json", "plant.lp", "--fix-integers"]) == 2
    assert "fixes 'open' at 0.5" in capsys.readouterr().err
