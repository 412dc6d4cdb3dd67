"""Seeded random models that mix every supported form, against cvxpy and finite differences."""

import cvxpy as cp
import numpy as np
import pytest

import svmqp

ACCURATE = {"solver": "CLARABEL", "canon_backend": "SCIPY", "tol_gap_abs": 1e-10, "tol_feas": 1e-10}
ACCURATE["tol_gap_rel"] = 1e-10


def random_model(seed):
    """A feasible, bounded problem, and the Parameter that is each constraint's right-hand side."""
    rng = np.random.default_rng(seed)
    normal = lambda *shape: rng.normal(size=shape)  # noqa: E731
    attributes = [{}, {"nonneg": True}, {"nonpos": True}, {"bounds": [-1, 2]}, {"bounds": [0, 1]}]
    t, v, X = (
        cp.Variable(shape, name=name, **attributes[rng.integers(5)])
        for name, shape in (("t", ()), ("v", (4,)), ("X", (2, 3)))
    )
    everything = cp.hstack([t, v, cp.vec(X, order="F")])
    mix = lambda k: normal(k, 11) @ everything + normal(k)  # noqa: E731
    F, weight = normal(4, 2), cp.Parameter(nonneg=True, value=rng.uniform(0.5, 2))
    piecewise = [
        lambda: cp.sum(cp.pos(mix(3))),
        lambda: cp.sum(cp.neg(X - normal(2, 3))),
        lambda: cp.abs(t - 0.3),
        lambda: cp.norm1(mix(2)),
        lambda: cp.sum(cp.norm_inf(X + normal(2, 3), axis=1)),
        lambda: cp.sum(cp.maximum(v, t, normal(4))),
        lambda: -cp.sum(cp.minimum(X, normal(2, 3), t)),
        lambda: cp.max(mix(3)) - cp.sum(cp.min(X + normal(2, 3), axis=0)),
        lambda: cp.pos(cp.abs(cp.sum(mix(1))) - 0.2),
        lambda: cp.sum_largest(mix(4), 2),
        lambda: cp.sum(cp.cummax(mix(3))),
    ]
    quadratic = [
        lambda: cp.sum_squares(mix(3)),
        lambda: cp.sum_squares(X),
        lambda: cp.quad_form(v, cp.psd_wrap(F @ F.T)),  # singular
        lambda: cp.quad_form(mix(4), cp.psd_wrap(F @ F.T)),
        lambda: cp.square(t) + rng.uniform(size=4) @ cp.square(v),
        lambda: cp.sum_squares(cp.pos(mix(2))),
        lambda: cp.sum(cp.huber(mix(3), 0.5)),
    ]
    pick = lambda forms, k: [forms[i]() for i in rng.choice(len(forms), k, replace=False)]  # noqa: E731
    cost = 2 * normal(11) @ everything + 1.5 + weight * sum(pick(piecewise, 2))
    cost += sum(pick(quadratic, 2 * (seed % 3 > 0)))

    t.value, v.value, X.value = (u.project(0.5 * normal(*u.shape)) for u in (t, v, X))
    rows = [(everything, "<=", 3), (everything, ">=", 3), (mix(2), "==", 0), (mix(3), ">=", 0.2)]
    rows += [(normal(2, 2) @ X, "<=", 0.2), (cp.cumsum(mix(3)), "<=", 0.2)]
    rows += [(e, "<=", 0.2) for e in pick(piecewise, 1)]
    rows += [(-e, ">=", 0.2) for e in pick(piecewise, 1)]
    sides = {}
    for k, (e, sense, room) in enumerate(rows):
        room = room * rng.uniform(0.5, 1, e.shape) * (-1 if sense == ">=" else 1)
        rhs = cp.Parameter(e.shape, value=e.value + room)
        written = {
            "<=": [e <= rhs, rhs >= e],
            ">=": [e >= rhs, rhs <= e],
            "==": [e == rhs, rhs == e],
        }
        sides[written[sense][rng.integers(2)].set_label(f"c{k}")] = rhs
    objective = cp.Maximize(-cost) if seed % 2 else cp.Minimize(cost)
    return cp.Problem(objective, list(sides)), sides


@pytest.mark.parametrize("seed", range(24))
def test_optimum_dual_and_kkt_agree_with_cvxpy(seed):
    problem, sides = random_model(seed)
    s, dual = svmqp.solve(problem), svmqp.dualize(problem)
    of_dual = svmqp.solve(dual.problem)
    assert s.certificate.ok and of_dual.certificate.ok
    assert of_dual.objective == pytest.approx(s.objective, rel=1e-9)
    assert dual.problem.solve(**ACCURATE) == pytest.approx(s.objective, rel=1e-6)
    assert dual.recover(of_dual).certificate.ok

    assert problem.solve(**ACCURATE) == pytest.approx(s.objective, rel=1e-7)
    assert svmqp.kkt(problem).certificate.ok
    for variable in problem.variables():
        variable.value = s.value(variable)
    assert problem.objective.value == pytest.approx(s.objective, rel=1e-12)
    for constraint in sides:
        gap = np.abs(constraint.expr.value)
        np.testing.assert_allclose(s.slack(constraint), gap, atol=1e-12)
        np.testing.assert_array_equal(s.binding(constraint), gap < 1e-10)


@pytest.mark.parametrize("seed", range(30, 38))
def test_shadow_prices_are_finite_differences(seed):
    problem, sides = random_model(seed)
    s, rng, step = svmqp.solve(problem), np.random.default_rng(seed), 1e-6
    for constraint, rhs in sides.items():
        given, direction = rhs.value, rng.normal(size=rhs.shape)
        optima = []
        for sign in (1, -1):
            rhs.value = given + sign * step * direction
            optima.append(svmqp.solve(problem).objective)
        rhs.value = given
        slope = np.sum(s.shadow_price(constraint) * direction)
        assert (optima[0] - optima[1]) / (2 * step) == pytest.approx(slope, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("seed", range(42, 51))
def test_kkt_accepts_the_optimum_alone_without_any_dual_value(seed):
    problem, _ = random_model(seed)
    s = svmqp.solve(problem)
    assert not svmqp.kkt(problem).certificate.ok  # the feasible point that the model was built on
    for variable in problem.variables():
        variable.value = s.value(variable)
    assert svmqp.kkt(problem, tol=1e-9).certificate.ok
