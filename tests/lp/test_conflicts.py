import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmqp import InfeasibleError, LinearProgram, UnboundedError
from svmqp.qp.vertex.basis import Unverified
from svmqp.qp.vertex.parametric import ParametricLP
from tests.lp.degenerate import INF, assert_contradiction, in_other_units, optimum, random_lp


def is_feasible(lp, members):
    """Whether the LP can be met when it keeps only these rows and bounds."""
    m, n = lp.A.shape
    sides = {"row_lower": np.full(m, -INF), "row_upper": np.full(m, INF)}
    sides |= {"lower": np.full(n, -INF), "upper": np.full(n, INF)}
    for name, kind, relation, *_ in members:
        prefix, k = ("row_", lp.rows.index(name)) if kind == "row" else ("", lp.columns.index(name))
        for side in {">=": ["lower"], "<=": ["upper"], "=": ["lower", "upper"]}[relation]:
            sides[prefix + side][k] = getattr(lp, prefix + side)[k]
    return np.isfinite(optimum(lp, c=np.zeros(n), **sides))


def has_improving_ray(lp):
    names = ("row_lower", "row_upper", "lower", "upper")
    cone = {k: np.where(np.isinf(getattr(lp, k)), getattr(lp, k), 0.0) for k in names}
    return np.isinf(optimum(lp, **cone))


def assert_improving_ray(lp, ray):
    ray = ray.to_numpy()
    assert (1 if lp.maximize else -1) * (lp.c @ ray) > 1e-9 * (abs(lp.c) @ abs(ray))
    rounding = 1e-12 * (abs(lp.A) @ abs(ray))
    assert (lp.A @ ray <= rounding)[np.isfinite(lp.row_upper)].all()
    assert (lp.A @ ray >= -rounding)[np.isfinite(lp.row_lower)].all()
    assert (ray[np.isfinite(lp.upper)] <= 0).all() and (ray[np.isfinite(lp.lower)] >= 0).all()


@pytest.mark.parametrize("seed", range(100))
def test_the_verdict_is_right_and_a_conflict_has_no_spare_member(seed):
    plain = random_lp(seed, solvable=False)
    lp, *_, money = in_other_units(plain, seed, digits=6 * (seed % 2))
    solver, expected = ("auto", "auto", "auto", "CLARABEL", "OSQP")[seed % 5], optimum(plain)
    if np.isfinite(expected):
        assert lp.solve().objective / money == pytest.approx(expected, abs=1e-9)
    elif (expected > 0) == lp.maximize:
        with pytest.raises(UnboundedError) as caught:
            lp.solve(solver)
        assert_improving_ray(lp, caught.value.proof)
    else:
        with pytest.raises(InfeasibleError) as caught:
            lp.solve(solver)
        error, members = caught.value, list(caught.value.conflict.itertuples())
        assert_contradiction(lp, error)
        assert not is_feasible(plain, members)
        assert all(is_feasible(plain, members[:k] + members[k + 1 :]) for k in range(len(members)))
        assert (error.ray is not None) == has_improving_ray(plain) == ("both inf" in str(error))
        if error.ray is not None:
            assert_improving_ray(lp, error.ray)


def orders():
    return LinearProgram(
        [1, 1, 1],
        [[1, 1, 0], [2, 0, 0], [0, 0, 1]],
        row_lower=[10, -INF, 1],
        row_upper=[INF, 8, INF],
        upper=[INF, 5, 9],
        rows=["demand", "hours", "other"],
        columns=["own", "bought", "z"],
    )


def test_the_conflict_is_told_in_the_models_names():
    with pytest.raises(InfeasibleError, match="demand, hours and bought <= 5 cannot all") as caught:
        orders().solve()
    error = pickle.loads(pickle.dumps(caught.value))
    assert list(error.conflict.itertuples(name=None)) == [
        ("demand", "row", ">=", 10, 1),
        ("hours", "row", "<=", 8, -0.5),
        ("bought", "bound", "<=", 5, -1),
    ]
    assert "0 >= 1." in str(error) and error.ray is None


def test_a_conflict_that_could_not_be_reduced_does_not_claim_to_be(monkeypatch):
    def fail(*_):
        raise Unverified

    monkeypatch.setattr(ParametricLP, "solve", fail)
    with pytest.raises(InfeasibleError, match="whether fewer of them conflict") as caught:
        orders().solve()
    assert_contradiction(orders(), caught.value)


def test_a_row_with_no_coefficients():
    with pytest.raises(InfeasibleError, match="r2 can never hold: it says 0 >= 3"):
        LinearProgram.standard_min([1], [[1], [0]], [1, 3]).solve()


def test_primal_and_dual_both_infeasible():
    lp = LinearProgram.standard_max([2, -1], [[1, -1], [-1, 1]], [1, -2])
    for side in (lp, lp.dual()):
        with pytest.raises(InfeasibleError, match="and its dual are both infeasible") as caught:
            side.solve()
        assert_improving_ray(side, caught.value.ray)


def test_a_ray_names_only_the_variables_that_it_needs():
    lp = LinearProgram(
        [-1, 0, 0, 0], [[1, 2, 0, 0]], row_upper=1, lower=[0, -INF, -INF, 0], columns=list("abcd")
    )
    with pytest.raises(UnboundedError, match="falls without end as a rises and b falls") as caught:
        lp.solve()
    assert_allclose(caught.value.proof, [1, -0.5, 0, 0])
