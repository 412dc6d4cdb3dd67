"""Exact LP solutions and proofs, against worked and published values."""

import math
import pickle
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import svmqp
from svmqp import LinearProgram, examples
from svmqp.qp.exact import exact_proof
from svmqp.qp.proofs import Infeasible
from tests.shared import SHARED, needs_shared

NETLIB = SHARED / "data/lp/netlib"
SMALLEST = [
    "afiro",
    "sc50b",
    "sc50a",
    "sc105",
    "kb2",
    "adlittle",
    "scagr7",
    "stocfor1",
    "blend",
    "sc205",
    "recipe",
    "share2b",
]


def decimals(values):
    return np.vectorize(lambda v: F(repr(float(v))), otypes=[object])(values)


def test_the_diet():
    e = examples.diet().solve().exact()
    assert e.objective == F(54, 5)
    assert dict(e.x) == {"meat": F(4, 5), "vegetables": 3}
    assert dict(e.shadow_prices) == {"calories": F(7, 1500), "protein": F(1, 75)}
    assert e.certificate.ok
    assert e.certificate.gap == 0
    assert e.certificate.table()["holds"].all()
    assert "7/1500" in repr(e)
    assert "7/1500" in e._repr_html_()


@pytest.mark.parametrize(
    ("example", "options"),
    [
        (examples.stigler, {}),
        (examples.stigler, {"solver": "CLARABEL"}),
        (examples.pants_and_shirts, {"solver": "OSQP", "tol": 1e-3, "polish": False}),
    ],
)
def test_every_field_is_the_float_one_in_fractions(example, options):
    s, e = example().solve(), example().solve(**options).exact()
    for field in ("x", "shadow_prices", "reduced_costs", "activity", "slack"):
        values = getattr(e, field)
        assert {type(value) for value in values} == {F}
        pd.testing.assert_series_equal(values.astype(float), getattr(s, field), rtol=1e-10)


def test_rows_without_bounds_and_lps_without_rows():
    e = LinearProgram([1, -1], [[1, 1]], upper=0.3, offset=0.1).solve().exact()
    assert (e.objective, e.slack.iloc[0]) == (F(-1, 5), math.inf)
    assert LinearProgram([2], np.zeros((0, 1)), lower=0.7).solve().exact().objective == F(7, 5)


@needs_shared
@pytest.mark.parametrize("name", SMALLEST)
def test_netlib_matches_the_published_optimum_to_30_digits(name):
    known = pd.read_csv(NETLIB / "optimal.csv", index_col="name", dtype=str).loc[name]
    e = svmqp.read_lp(NETLIB / f"{name}.mps.gz").solve().exact()
    published = F(known["published_exact"]) + F(known["objective_constant"])
    assert abs(e.objective / published - 1) < F(1, 10**30)
    assert e.certificate.ok


def assert_contradiction(lp, y):
    combined = decimals(lp.A.toarray()).T @ y.to_numpy()
    needed = sum(
        v * decimals(lo if v > 0 else hi)
        for v, lo, hi in zip(y, lp.row_lower, lp.row_upper, strict=True)
        if v
    )
    most = sum(
        v * decimals(hi if v > 0 else lo)
        for v, lo, hi in zip(combined, lp.lower, lp.upper, strict=True)
        if v
    )
    assert needed > most


def test_an_exact_proof_of_infeasibility_survives_pickling():
    lp = LinearProgram([1], [[0.3], [0.7]], [1, -np.inf], [np.inf, 1], -np.inf, rows=["a", "b"])
    with pytest.raises(svmqp.InfeasibleError) as raised:
        lp.solve()
    assert dict(pickle.loads(pickle.dumps(raised.value)).exact()) == {"a": 1, "b": F(-3, 7)}


@needs_shared
@pytest.mark.parametrize("name", ["itest2", "itest6", "galenet", "bgprtr", "woodinfe", "forest6"])
def test_infeasible_netlib_lps_have_exact_proofs(name):
    lp = svmqp.read_lp(SHARED / f"data/lp/netlib-infeasible/{name}.mps.gz")
    with pytest.raises(svmqp.InfeasibleError) as raised:
        lp.solve()
    assert_contradiction(lp, raised.value.exact())


def test_an_exact_ray():
    with pytest.raises(svmqp.UnboundedError) as raised:
        LinearProgram([1, 1], [[0.3, -0.7]], 1, 1, maximize=True).solve()
    assert dict(raised.value.exact()) == {"x1": 1, "x2": F(3, 7)}


def test_an_lp_that_is_feasible_only_to_a_tolerance():
    lp = LinearProgram([1], [[3], [1]], [1, 1 / 3], [1, 1 / 3])
    with pytest.raises(svmqp.InfeasibleError, match="multiply") as raised:
        lp.solve().exact()
    assert_contradiction(lp, raised.value.proof)
    assert raised.value.exact().equals(raised.value.proof)


def test_names_stay_text_in_html():
    lp = LinearProgram.standard_max([1], [[1]], [1], rows=["<b>r</b>"], columns=["<i>"])
    html = lp.solve().exact()._repr_html_()
    assert "&lt;b&gt;r" in html
    assert "<i>" not in html


def test_a_proof_that_holds_only_to_rounding_has_no_exact_form():
    thin = LinearProgram([1, 0], [[1, 1], [1, 1.000000000000001]], [1, 2], [1, 2], -np.inf)
    with pytest.raises(svmqp.InputError, match="the problem is feasible"):
        exact_proof(thin._program, Infeasible(np.array([-1.0, 1.0])))
