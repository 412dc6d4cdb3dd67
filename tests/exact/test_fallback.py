"""The fallback of "auto" on problems that are beyond double precision."""

import math
import pickle
from fractions import Fraction as F

import numpy as np
import pytest
import sympy
from scipy.linalg import hilbert

import svmqp
from svmqp import KernelDual, LinearProgram
from svmqp.boxqp.exact.rounding import rounded_attempt
from svmqp.core.deadline import Deadline
from svmqp.core.options import Options
from svmqp.exact import solving
from svmqp.kernels import Polynomial
from svmqp.qp.confirmation import Confirmation
from svmqp.qp.form import ProgramForm
from svmqp.qp.proofs import Infeasible, Unbounded
from svmqp.svm.failure import not_separable


def hilbert_lp(n=10):
    b = np.arange(n) % 2
    return LinearProgram(np.ones(n), hilbert(n), b, b, -np.inf)


def quintic_svm():
    X = [637, 269.8, 41, 16.5, 813.3, 912.8, 606.6, 729.5]
    return KernelDual(X, np.arange(8) % 2, Polynomial(5))


def test_an_ill_conditioned_lp_is_right_to_the_last_digit():
    lp = hilbert_lp()
    s = lp.solve()
    H = sympy.Matrix(10, 10, [sympy.Rational(repr(v)) for v in hilbert(10).ravel().tolist()])
    x = H.LUsolve(sympy.Matrix([0, 1] * 5))
    assert (s.solver, s.certificate.ok) == ("exact", True)
    assert list(s.x) == [float(F(v.p, v.q)) for v in x]
    assert s.exact().objective == sum(x)
    # The floats fail a check of their own, so the certificate says whose it is.
    assert not lp.certify(s.x, s.shadow_prices).ok
    assert "in exact arithmetic, then rounded" in repr(s.certificate)


def test_an_ill_conditioned_svm_still_scores_right():
    model = quintic_svm()
    s = pickle.loads(pickle.dumps(model.solve()))
    assert (s.solver, s.certificate.ok) == ("exact", True)
    e, X = s.exact(), [F(repr(x)) for x in model.X[:, 0].tolist()]
    beta = e.alpha * model.y.astype(int)
    f = [beta @ [(x * z + 1) ** 5 for z in X] + e.b for x in [*X, F(500)]]
    assert list(s.decision_function([*model.X[:, 0], 500])) == list(map(float, f))
    assert (s.b, s.objective) == (float(e.b), float(e.objective))
    assert s.w == pytest.approx(e.w.astype(float), rel=1e-15, abs=0)
    assert list(s.table()["role"]) == list(e.table()["role"])


def test_a_kernel_of_many_features_is_rescued_as_an_expansion():
    X = np.random.default_rng(0).integers(-9, 9, (5, 40))
    model = KernelDual(X, [0, 1, 0, 1, 1], Polynomial(3))
    answer, s = rounded_attempt(model._data, np.zeros(5), Options.of()).run(), model.solve()
    assert answer.alpha == pytest.approx(s.alpha)
    assert answer.function.scores(X + 1.0) == pytest.approx(s.decision_function(X + 1))


@pytest.mark.parametrize("model", [hilbert_lp, quintic_svm])
@pytest.mark.parametrize("options", [{"solver": "CLARABEL"}, {"polish": False}, {"tol": 1e-17}])
def test_only_auto_falls_back(model, options):
    with pytest.warns(svmqp.UncertifiedWarning):
        assert model().solve(**options).solver != "exact"


def test_past_its_size_it_warns(monkeypatch):
    monkeypatch.setattr(solving, "SMALL_ENTRIES", 19)
    with pytest.warns(svmqp.UncertifiedWarning):
        assert not hilbert_lp(12).solve().certificate.ok
    with pytest.raises(svmqp.InfeasibleError, match="changed in their last digits"):
        hilbert_lp(14).solve()


def test_out_of_time_it_gives_up(monkeypatch):
    monkeypatch.setattr(solving, "MOST_SECONDS", 1e-9)
    with pytest.warns(svmqp.UncertifiedWarning, match="ill-conditioned"):
        last = quintic_svm().solve().attempts.iloc[-1]
    assert (last.solver, last.outcome) == ("exact", "out of time")


def test_it_proves_that_there_is_no_optimum():
    def outcome(lp):
        form = ProgramForm(lp._program, Options.of())
        start = form.certify(form.origin())
        return Confirmation(lp._program, Options.of()).result(start, Deadline(), final=False)

    assert isinstance(outcome(LinearProgram([1], [[1]], row_upper=-1)), Infeasible)
    assert isinstance(outcome(LinearProgram([-1], [[1]], row_lower=1)), Unbounded)
    assert outcome(LinearProgram([1], [[3], [1]], [1, 1 / 3], [1, 1 / 3])) is None  # by rounding
    data = KernelDual([0, 1, 3], [0, 1, 0], C=math.inf)._data
    ray = rounded_attempt(data, np.zeros(3), Options.of()).run()
    assert list(not_separable(data, ray).exact()) == [F(2, 3), 1, F(1, 3)]
