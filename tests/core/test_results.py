"""Every solution answers the same calls."""

import pickle
from fractions import Fraction

import cvxpy as cp
import numpy as np
import openpyxl
import pytest

import svmqp
from svmqp import examples
from svmqp.kernels import Gaussian, Precomputed


def shop():
    pants, shirts = cp.Variable(name="pants", nonneg=True), cp.Variable(name="shirts", nonneg=True)
    buttons = (2 * pants + 6 * shirts <= 180).set_label("buttons")
    return cp.Problem(cp.Maximize(25 * pants + 30 * shirts), [buttons, 2 * pants + shirts <= 80])


KINDS = {
    "lp": (lambda: examples.pants_and_shirts().solve(), "pants", 30, "buttons", 3.5),
    "cvxpy": (lambda: svmqp.solve(shop()), "pants", 30, "buttons", 3.5),
    "svm": (lambda: examples.five_points().solve(), "b", 9, "margin", [0, 2.5, 0, 22 / 3, 29 / 6]),
}


@pytest.fixture(params=[False, True], ids=["floats", "fractions"])
def exact(request):
    return request.param


@pytest.fixture(params=KINDS)
def case(request, exact):
    solve, *expected = KINDS[request.param]
    return solve().exact() if exact else solve(), *expected


def test_values_and_prices_by_name(case, exact):
    s, variable, value, constraint, price = case
    assert isinstance(s.value(variable), Fraction if exact else float)
    assert s.value(variable) == pytest.approx(value)
    for found in (s.shadow_price(constraint), s.multiplier(constraint)):
        assert np.array(found, float) == pytest.approx(np.array(price))
    assert s.exact().value(variable) == value and s.certificate.assumptions == ()
    assert list(s.attempts) == ["solver", "seconds", "outcome"]
    assert repr(pickle.loads(pickle.dumps(s))) == repr(s)
    for call in (s.value, s.shadow_price, s.multiplier):
        with pytest.raises(svmqp.InputError, match="nonesuch"):
            call("nonesuch")


def test_reports_are_written(case, tmp_path):
    s = case[0]
    s.report(tmp_path / "s.html")
    s.report(tmp_path / "s.XLSX")
    assert "Certified optimal" in (tmp_path / "s.html").read_text("utf-8")
    with (tmp_path / "s.XLSX").open("rb") as stream:
        assert {"Certificate", "Attempts"} < set(openpyxl.load_workbook(stream).sheetnames)
    with pytest.raises(svmqp.InputError, match=r"\.html or \.xlsx"):
        s.report(tmp_path / "s.pdf")


def test_an_lp_and_its_cvxpy_model_have_one_table(exact):
    lp, model = (s.exact() if exact else s for s in (KINDS["lp"][0](), KINDS["cvxpy"][0]()))
    assert lp.table().to_numpy().tolist() == model.table().to_numpy().tolist()
    assert lp.table().loc["buttons"].tolist() == ["constraint", 180, 0, 3.5, 3.5]
    assert lp.table().loc["shirts"].tolist() == ["variable", 20, 20, 0, 0]


@pytest.mark.parametrize("maximize", [False, True])
def test_an_lps_multipliers_have_the_textbooks_signs(maximize):
    c = np.array([2, -3, 5, 7, -11]) * (-1 if maximize else 1)
    lower, upper = [1, -np.inf, 1, 1, 1], [np.inf, 2, 1, 2, 2]
    s = svmqp.LinearProgram(c, np.eye(5), lower, upper, -np.inf, maximize=maximize).solve()
    assert [s.multiplier(row) for row in s.model.rows] == [2, 3, -5, 7, 11]
    assert [s.shadow_price(row) for row in s.model.rows] == list(c)


def test_an_svms_names_mean_what_they_do_in_its_cvxpy_statements():
    primal = svmqp.SoftMarginPrimal(*examples.overlapping(), C=0.7)
    s = primal.solve()
    for model in (primal, primal.dual()):
        stated = svmqp.solve(model.problem)
        for name, variable in model.variables.items():
            assert s.value(variable) == pytest.approx(stated.value(name), abs=1e-8)
        for name, constraint in model.constraints.items():
            assert s.multiplier(constraint) == pytest.approx(stated.multiplier(name), abs=1e-8)
            assert s.shadow_price(name) == pytest.approx(stated.shadow_price(name), abs=1e-8)


def test_names_stay_text_in_a_report(tmp_path):
    s = svmqp.LinearProgram([1], [[1]], 1, rows=["<script>"], columns=["=1+1"]).solve()
    s.report(tmp_path / "s.html")
    s.report(tmp_path / "s.xlsx")
    assert "<script>" not in (tmp_path / "s.html").read_text("utf-8")
    assert openpyxl.load_workbook(tmp_path / "s.xlsx")["Variables"]["A2"].data_type == "s"


def test_an_assumption_is_printed_with_the_verdict_and_stored(tmp_path):
    X, y = examples.rings(60)
    model = svmqp.SVC(kernel=Precomputed()).fit(Gaussian(0.01)(X, X).astype("float32"), y)
    (assumption,) = model.certificates_[0].assumptions
    assert "positive semidefinite" in assumption and assumption in repr(model.certificates_[0])
    svmqp.save(model, tmp_path / "model.npz")
    assert svmqp.load(tmp_path / "model.npz").certificates_ == model.certificates_


def test_pickled_results_keep_their_objects():
    problem = shop()
    s, dual = svmqp.solve(problem), svmqp.dualize(problem)
    s.value(problem.variables()[0]), dual.variable(problem.constraints[0])
    problem, t, again = pickle.loads(pickle.dumps((problem, s, dual)))
    assert repr(again) == repr(dual) and t.value(problem.variables()[0]) == 30
    assert again.variable(problem.constraints[0]).name() == "buttons"
