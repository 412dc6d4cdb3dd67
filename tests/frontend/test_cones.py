"""Models with cones: closed forms, the shapes and signs of what comes back, and no optimum."""

import pickle
import warnings

import cvxpy as cp
import numpy as np
import pytest

import svmqp

C = np.array([[2.0, 1.0], [1.0, 2.0]])
RNG = np.random.default_rng(0)
B, D = RNG.normal(size=(2, 3, 4))
H = np.array([[2, 1 - 1j, 0.5j], [1 + 1j, 3, 1], [-0.5j, 1, 4]])


def near(value, tol=1e-9):
    return pytest.approx(value, rel=tol, abs=tol)


def minimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def maximum(objective, *constraints):
    return cp.Problem(cp.Maximize(objective), list(constraints))


def closed_forms():
    x, v, p = cp.Variable(name="x"), cp.Variable(2, name="x"), cp.Variable(5, name="x")
    w, X = cp.Variable(3, name="x"), cp.Variable((2, 2), name="x", PSD=True)
    return {
        "interval": (minimum(x**2 + 1, (x - 3) ** 2 <= 1), 5, -2, 2),
        "disc": (maximum(v @ [3, 4], cp.norm(v) <= 2), 10, 5, [1.2, 1.6]),
        "water filling": (
            maximum(cp.sum(cp.log(np.array([0.8, 1, 3]) + w)), cp.sum(w) == 1, w >= 0),
            np.log(1.4 * 1.4 * 3), 1 / 1.4, [0.6, 0.4, 0],
        ),
        "entropy": (maximum(cp.sum(cp.entr(p)), cp.sum(p) == 1), np.log(5), np.log(5) - 1, 0.2),
        "eigenvalue": (minimum(cp.trace(C @ X), cp.trace(X) == 1), 1, 1, np.eye(2) - 0.5),
        "geometric mean": (maximum(cp.geo_mean(v), v @ [1, 4] <= 8), 2, 1 / 4, [4, 1]),
    }  # fmt: skip


@pytest.mark.parametrize("solver", ["auto", "CLARABEL", "SCS"])
@pytest.mark.parametrize("name", closed_forms())
def test_closed_forms(name, solver):
    problem, optimum, price, point = closed_forms()[name]
    dual = svmqp.dualize(problem)
    direct = svmqp.solve(problem, solver)
    assert direct.solver == solver.replace("auto", "CLARABEL")
    for s in (direct, dual.recover(svmqp.solve(dual.problem, solver))):
        assert s.certificate.ok and s.certificate.assumptions == ()
        assert s.objective == near(optimum) and s.certificate.dual_objective == near(optimum)
        assert s.shadow_price("constraint0") == near(price)
        assert s.multiplier("constraint0") == near(abs(price) if name != "eigenvalue" else -1)
        assert s.value("x") == near(np.array(point) if np.ndim(point) else point)
    assert all(variable.value is None for variable in problem.variables())


def test_what_is_inactive_or_at_a_bound_is_exactly_so():
    problem = closed_forms()["water filling"][0]
    x = problem.variables()[0]
    loose = [cp.norm(x) <= 5, cp.SOC(cp.Constant(9), x), cp.diag(x) << 7 * np.eye(3)]
    s = svmqp.solve(cp.Problem(problem.objective, problem.constraints + loose))
    assert s.value(x)[2] == 0 and list(s.multiplier("constraint1")[:2]) == [0, 0]
    assert s.reduced_cost(x)[2] == near(1 / 3 - 1 / 1.4)
    assert s.multiplier(loose[0]) == 0 and s.slack(loose[0]) == near(5 - np.sqrt(0.52))
    assert not np.hstack(s.multiplier(loose[1])).any() and not s.multiplier(loose[2]).any()
    assert not any(map(s.binding, loose)) and s.rank(loose[2]) == 0
    assert list(s.cones["margin"]) == near([9 - np.sqrt(0.52), 6.4])


@pytest.mark.parametrize("tol", [1e-9, 1e-6, 1e-3])
@pytest.mark.parametrize("offset", [0, 1])
def test_ill_posed_problems_warn(tol, offset):
    x, y = cp.Variable(), cp.Variable()
    for constraint, cause in [
        (x**2 <= 0, "Slater"),
        (cp.bmat([[x, 1], [1, y]]) >> 0, "not attained"),
    ]:
        with pytest.warns(svmqp.UncertifiedWarning, match=cause):
            s = svmqp.solve(minimum(x + offset, constraint), tol=tol)
        assert not s.certificate.ok and s.objective == near(offset, 1e-3)


def test_a_limit_that_is_approached_but_never_met_is_named():
    x = cp.Variable()
    for problem in (minimum(x, cp.exp(x) <= 0), maximum(cp.log(x), x <= 0)):
        with pytest.warns(svmqp.UncertifiedWarning, match="weakly infeasible"):
            assert not svmqp.solve(problem).certificate.ok


def test_a_constant_outside_the_domain_of_a_divergence_is_proved_infeasible():
    x = cp.Variable()
    with pytest.raises(svmqp.InfeasibleError):
        svmqp.solve(minimum(cp.kl_div(x, -0.8), x >= -4, x <= 5))


@pytest.mark.parametrize("tiny", [1e-20, 1e-200])
def test_a_tiny_limit_is_not_taken_for_zero(tiny):
    x, v = cp.Variable(), cp.Variable(3)
    for problem, optimum in [
        (maximum(cp.log(x), x <= tiny), np.log(tiny)),
        (maximum(cp.sum(cp.log(v)), cp.sum(v) <= 3 * tiny), 3 * np.log(tiny)),
        (maximum(cp.sum(cp.log(v)), v <= np.array([tiny, 1, 2])), np.log(2 * tiny)),
    ]:
        s = svmqp.solve(problem)
        assert s.certificate.ok and s.objective == near(optimum)


@pytest.mark.parametrize(
    "fading",
    [
        lambda x, y: cp.exp(-x) + y,
        lambda x, y: cp.logistic(-x) + y,
        lambda x, y: cp.log_sum_exp(cp.hstack([-x, y])),
        lambda x, y: cp.power(x, -6) + y**2,
    ],
)
def test_a_term_that_fades_beside_one_that_stays_is_stated(fading):
    x, y = cp.Variable(name="x"), cp.Variable(name="y")
    s = svmqp.solve(minimum(fading(x, y), y >= 1), tol=1e-8)
    assert s.objective == near(1, 1e-8)
    assert "may not be attained: at no cost, x " in s.certificate.assumptions[-1]
    bounded = svmqp.solve(minimum(fading(x, y), y >= 1, x <= 60), tol=1e-8)
    assert "attained" not in str(bounded.certificate.assumptions)


def test_many_optima_are_not_taken_for_none():
    x, y = cp.Variable(), cp.Variable()
    for problem in (minimum(y, y >= 1, cp.exp(-x) <= 5), minimum(cp.exp(y), y >= 0, x >= y)):
        assert svmqp.solve(problem).certificate.assumptions == ()


def test_a_huge_exponential_is_solved_or_called_too_large():
    x = cp.Variable()
    assert svmqp.solve(minimum(cp.exp(x), x >= 300)).objective == near(np.exp(300))
    with pytest.warns(svmqp.UncertifiedWarning, match="is feasible, but an exponential"):
        svmqp.solve(minimum(cp.exp(x), x >= 800))


def test_a_semidefinite_constraint_has_matrices_and_ranks():
    t, values = cp.Variable(name="t"), np.linalg.eigh(C)
    least = np.outer(values.eigenvectors[:, 0], values.eigenvectors[:, 0])
    below, above = t * np.eye(2) << C, C - t * np.eye(2) >> 0
    for constraint, sense, sign in ((below, "<<", 1), (above, ">>", -1)):
        s = svmqp.solve(maximum(t, constraint))
        assert s.multiplier(constraint) == near(least) and s.rank(constraint) == 1
        assert s.shadow_price(constraint) == near(sign * least)
        assert s.slack(constraint) == near(C - np.eye(2)) and s.binding(constraint) is True
        assert set(s.constraints["sense"]) == {sense}
        assert s.cones.iloc[0].tolist() == ["semidefinite", 2, 0, True, 1, 1]
    s = svmqp.solve(closed_forms()["eigenvalue"][0])
    assert s.rank("x") == 1 and s.reduced_cost("x") == near(C - np.eye(2))
    assert not s.stationarity("x").any() and "multiplier_rank" in str(s)


def cones():
    """Each maps a shift of its arguments' constant terms to a constraint on x."""
    x = cp.Variable(4, name="x")
    X, T = cp.multiply(B, x) + D, cp.stack([cp.diag(x[:2]) + C, cp.diag(x[2:]) + 2 * C])
    weights = np.abs(D) / np.abs(D).sum(axis=0)
    table = {
        "SOC": (cp.SOC, [x[0] + 3, B @ x], {}),
        "SOC, columns": (cp.SOC, [x + 3, X], {}),
        "SOC, rows": (cp.SOC, [x[:3] + 3, X], {"axis": 1}),
        "SOC, complex": (cp.SOC, [x[0] + 3, (B + 1j * D) @ x + 1j], {}),
        "ExpCone": (cp.ExpCone, [x[0], x[1] + 1, x[2] + 3], {}),
        "ExpCone, matrices": (cp.ExpCone, [X, B**2 + 1, X + 4], {}),
        "PowCone3D": (cp.PowCone3D, [x[0] + 1, x[1] + 2, x[2]], {"alpha": 0.3}),
        "PowCone3D, matrices": (cp.PowCone3D, [X + 4, B**2 + 1, X / 2], {"alpha": weights}),
        "PowConeND": (cp.PowConeND, [x[:3] + 1, x[3]], {"alpha": weights[:, 0]}),
        "PowConeND, columns": (cp.PowConeND, [X + 4, 3 * x], {"alpha": weights}),
        "PowConeND, rows": (cp.PowConeND, [X.T + 4, 3 * x], {"alpha": weights.T, "axis": 1}),
        "PSD, not symmetric": (cp.PSD, [X[:, :3] + 4 * np.eye(3)], {}),
        "PSD, a stack": (cp.PSD, [T], {}),
        "PSD, Hermitian": (cp.PSD, [H + cp.diag(x[:3]) + x[3] * 1j * H.imag], {}),
    }
    if hasattr(cp, "RSOC"):  # it came with cvxpy 1.10
        table["RSOC"] = (cp.RSOC, [x[0] + 1, x[1] + 2, B @ x], {})
        table["RSOC, rows"] = (cp.RSOC, [x[:3] + 2, x[1:] + 2, X], {"axis": 1})
    return x, table


@pytest.mark.parametrize("name", cones()[1])
def test_each_cone_is_priced_in_its_arguments_shapes(name):
    x, table = cones()
    kind, args, options = table[name]
    args = list(map(cp.Expression.cast_to_const, args))

    def problem(moves):
        cone = kind(*(a - m for a, m in zip(args, moves, strict=True)), **options)
        return minimum(cp.sum_squares(x - [-6, -5, -7, 8]), cone.set_label("cone"))

    def each(result):
        return result if len(args) > 1 else (result,)

    rng = np.random.default_rng(1)
    moves = [1e-5 * rng.normal(size=a.shape) * (1 + 2j if a.is_complex() else 1) for a in args]
    base = problem([0 * m for m in moves])
    s = svmqp.solve(base)
    prices, point = each(s.shadow_price("cone")), s.value(x)
    assert [np.shape(p) for p in prices] == [a.shape for a in args] and np.any(s.binding("cone"))
    above, below = (svmqp.solve(problem([k * m for m in moves])).objective for k in (1, -1))
    change = sum(np.vdot(p, m).real for p, m in zip(prices, moves, strict=True))
    assert (above - below) / 2 == pytest.approx(change, rel=1e-5)

    dual = svmqp.dualize(base)
    other = svmqp.solve(dual.problem)
    assert other.objective == near(s.objective) and dual.recover(other).value(x) == near(
        point, 1e-7
    )
    assert [v.shape for v in each(dual.variable("cone"))] == [a.shape for a in args]

    x.value = point
    for slack, arg in zip(each(s.slack("cone")), args, strict=True):
        assert slack == near(arg.value)
    assert svmqp.kkt(base, tol=1e-8).certificate.ok


def test_a_quadrature_is_an_assumption():
    x, z = cp.Variable(2), cp.Variable(2)
    cone = cp.RelEntrConeQuad(x, np.array([1.0, 2.0]), z, 3, 3)
    s = svmqp.solve(minimum(cp.sum(z), cone))
    assert s.objective == near(-3 / np.e, 1e-6) and "quadrature" in s.certificate.assumptions[0]


def test_a_rational_approximation_is_an_assumption():
    x = cp.Variable(name="x")
    for p, exact in [(1 / 3, True), (0.123456, False)]:
        s = svmqp.solve(maximum(x**p, x <= 2))
        assert (s.certificate.assumptions == ()) == exact
    assert "power(x, 0.123456)" in s.certificate.assumptions[0] and "10/81" in str(s)
    assert s.objective == near(2 ** (10 / 81), 1e-12)
    s = svmqp.solve(maximum(cp.power(x, 0.123456, approx=False), x <= 2))
    assert s.certificate.assumptions == () and s.objective == near(2**0.123456, 1e-12)


def test_a_quadratic_form_keeps_its_small_eigenvalues():
    """cvxpy's own factor would drop the second, and leave the problem unbounded."""
    x, Q = cp.Variable(2), np.array([[1e8, 1e-2], [1e-2, 4e-8]])
    s = svmqp.solve(maximum(x[1], cp.quad_form(x, Q) <= 1))
    assert s.objective == pytest.approx(np.sqrt(np.linalg.inv(Q)[1, 1]), rel=1e-9)


@pytest.mark.parametrize("limit", [1e-8, 1.0, 1e8])
def test_a_sum_of_squares_may_be_of_any_size(limit):
    x = cp.Variable(3)
    s = svmqp.solve(maximum(x @ [1, 2, 2], cp.sum_squares(x) <= limit))
    assert s.objective == pytest.approx(3 * limit**0.5, rel=1e-9)
    assert s.shadow_price("constraint0") == pytest.approx(1.5 * limit**-0.5, rel=1e-9)


def test_a_product_may_stand_beside_a_cone():
    x = cp.Variable(2)
    assert svmqp.solve(minimum(x @ x, cp.norm(x - [3, 4]) <= 1)).objective == near(16)


def test_complex_least_squares():
    A, b = (B + 1j * D).T, np.array([1, 2j, -1, 1 + 1j])
    z, best = cp.Variable(3, complex=True, name="z"), np.linalg.lstsq(A, b)[0]
    for objective in (cp.norm(A @ z - b), cp.sum_squares(A @ z - b)):
        s = svmqp.solve(minimum(objective))
        assert s.value(z) == near(best) and s.value("z.imag") == near(best.imag)


def test_a_complex_equation_has_a_complex_price():
    z = cp.Variable(complex=True, name="z")
    problem = minimum(cp.abs(z), (z == 3 + 4j).set_label("fix"))
    dual = svmqp.dualize(problem)
    for s in (svmqp.solve(problem), dual.recover(svmqp.solve(dual.problem))):
        assert s.shadow_price("fix") == near(0.6 + 0.8j) and s.binding("fix") is True


def test_hermitian_and_imaginary_variables():
    X, values = cp.Variable((3, 3), hermitian=True), np.linalg.eigh(H)
    problem = minimum(cp.real(cp.trace(H @ X)), cp.real(cp.trace(X)) == 1, X >> 0)
    dual, v = svmqp.dualize(problem), values.eigenvectors[:, 0]
    for s in (svmqp.solve(problem), dual.recover(svmqp.solve(dual.problem))):
        assert s.value(X) == near(np.outer(v, v.conj())) and s.rank("constraint1") == 2
        assert s.multiplier("constraint1") == near(H - values.eigenvalues[0] * np.eye(3))
    y = cp.Variable(imag=True)
    assert svmqp.solve(minimum(cp.abs(y - (3 + 4j)))).value(y) == near(4j)


def test_small_imaginary_parts_count():
    """cvxpy takes a constant whose imaginary part is below 1e-5 to be real."""
    x = cp.Variable()
    assert svmqp.solve(minimum(cp.abs(x - (4e-6 + 3e-6j)))).objective == pytest.approx(3e-6)


def test_a_solution_outlives_its_parameters_and_pickling():
    x, radius, M = cp.Variable(2, name="x"), cp.Parameter(value=2.0), cp.Parameter(nonneg=True)
    M.value = 1.0
    problem = maximum(x @ [3, 4], cp.norm(x) <= radius, cp.sum(cp.huber(x, M)) <= 9)
    s = svmqp.solve(problem)
    radius.value, M.value = 5.0, 3.0
    for kept in (s, pickle.loads(pickle.dumps(s))):
        assert kept.objective == near(10) and kept.slack("constraint1") == near(9 - 3.6)


def test_infeasible_models_name_their_conflict():
    x = cp.Variable(2, name="x")
    ball, far = (cp.norm(x) <= 1).set_label("ball"), (x @ [3, 4] >= 10).set_label("far")
    others = [(x <= 50).set_label("cap"), (cp.sum(cp.exp(x)) <= 99).set_label("growth")]
    with pytest.raises(svmqp.InfeasibleError, match="infeasible: ball and far, added") as caught:
        svmqp.solve(minimum(0, ball, far, *others))
    y = caught.value.conflict["multiplier"]
    assert list(y.index) == ["ball", "far"]
    assert 5 * y["far"] <= -y["ball"] * (1 + 1e-9) < 10 * y["far"]  # |(3, 4)| <= price < 10
    with pytest.raises(svmqp.InputError, match="needs an LP or a QP"):
        caught.value.exact()
    with pytest.raises(svmqp.InfeasibleError, match=r"constraint0.*the domain of log\(x\[0\]\)"):
        svmqp.solve(maximum(cp.log(x[0]), x[0] <= -1))
    X = cp.Variable((2, 2), name="X", PSD=True)
    with pytest.raises(svmqp.InfeasibleError, match=r"constraint0 and X\.PSD"):
        svmqp.solve(minimum(0, cp.trace(C @ X) <= -1, X[0, 1] <= 4))


def test_an_unbounded_model_has_a_ray():
    x, y = cp.Variable(2, name="x"), cp.Variable(name="y")
    with pytest.raises(svmqp.UnboundedError, match=r"moves x\[0\]") as caught:
        svmqp.solve(minimum(cp.norm(x) - 2 * x[0] + cp.exp(y) - y, x[1] == 1))
    ray, point = caught.value.proof, caught.value.point
    assert ray["x[0]"] > 0 and ray["x[1]"] == ray["y"] == 0 and point["x[1]"] == near(1)


def test_what_needs_an_lp_or_qp_says_so(tmp_path):
    problem = closed_forms()["disc"][0]
    s = svmqp.solve(problem)
    for call in (
        s.exact,
        s.sensitivity,
        lambda: svmqp.write_proof(s, tmp_path / "proof.json"),
        lambda: svmqp.write_mps(problem, tmp_path / "model.mps"),
    ):
        with pytest.raises(svmqp.InputError, match=r"needs an LP or a QP.*norm\(x\)"):
            call()
    with pytest.raises(svmqp.InputError, match="cone program, for which HIGHS"):
        svmqp.solve(problem, "HIGHS")
    s.report(tmp_path / "report.html")
    assert not (tmp_path / "proof.json").exists()


def test_a_wrong_conic_form_is_not_certified(monkeypatch):
    from svmqp.frontend.trees import canonical

    def halved(atom, args):
        t = cp.Variable()
        return t, [cp.SOC(2 * t, args[0])]

    monkeypatch.setattr(canonical, "conic_form", halved)
    x = cp.Variable(2)
    for problem in (closed_forms()["disc"][0], minimum(cp.norm(x), x >= 1)):
        with pytest.warns(svmqp.UncertifiedWarning):
            assert not svmqp.solve(problem).certificate.ok


@pytest.mark.parametrize("name", closed_forms())
def test_kkt_takes_another_solvers_point_and_one_by_hand(name):
    problem, optimum, price, point = closed_forms()[name]
    x = problem.variables()[0]
    x.value = np.broadcast_to(point, x.shape)
    s = svmqp.kkt(problem, tol=1e-8)
    assert s.certificate.ok and s.shadow_price("constraint0") == near(price, 1e-6)
    x.value = 1.001 * x.value
    assert not svmqp.kkt(problem).certificate.ok
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver="CLARABEL")
    s = svmqp.kkt(problem)
    assert s.certificate.ok and s.objective == near(optimum, 1e-6)
    problem.constraints[0].save_dual_value(1.05 * problem.constraints[0].dual_value)
    assert not svmqp.kkt(problem).certificate.ok


def test_kkt_heeds_a_domain_that_cvxpys_value_does_not_show():
    x, y = cp.Variable(name="x", value=-1.0), cp.Variable(value=0.0)
    s = svmqp.kkt(minimum(y, y >= 0, cp.inv_pos(x) <= 2))
    assert not s.certificate.ok and s.certificate.worst[1] == "the domain of inv_pos(x)"


def test_the_dual_is_written_in_the_primals_names():
    X = cp.Variable((4, 4), name="X", PSD=True)
    dual = svmqp.dualize(maximum(cp.trace(B.T @ B @ X), (cp.diag(X) == 1).set_label("unit")))
    assert str(dual).splitlines()[:2] == [
        "minimize    sum(unit)",
        "subject to  diag(unit) >> c[X]  (X)",
    ]
    assert r"\text{diag}(\text{unit}) \succeq c_{X}" in dual.latex()
    x = cp.Variable(2, name="x")
    hostile = svmqp.dualize(minimum(cp.norm(x), (x >= 1).set_label(r"50% \input{a}$")))
    assert r"\input" not in hostile.latex() and r"\%" in hostile.latex()


def test_kkt_takes_a_solvers_point_where_the_optimum_is_zero():
    x = cp.Variable(2)
    problem = minimum(cp.sum_squares(x - [1, 2]), cp.sum(cp.log(x)) >= 0)
    problem.solve(solver="CLARABEL")
    assert svmqp.kkt(problem).certificate.ok
    x.value = x.value + 0.01
    assert not svmqp.kkt(problem).certificate.ok


def test_matrix_atoms_take_complex_matrices():
    X, Y = cp.Variable((3, 3), hermitian=True), cp.Variable((3, 3), complex=True)
    shift, values = cp.Parameter(complex=True, value=2 + 0j), np.linalg.eigvalsh(H)
    s = svmqp.solve(minimum(cp.lambda_max(Y), H + shift * np.eye(3) == Y))
    assert s.objective == near(values[-1] + 2)
    s = svmqp.solve(maximum(cp.von_neumann_entr(X) - cp.real(cp.trace(H @ X))))
    assert s.objective == near(np.exp(-1 - values).sum())


def test_a_wrong_split_into_real_numbers_is_refused(monkeypatch):
    from svmqp.frontend.trees import complexes

    split = complexes.real_and_imaginary
    monkeypatch.setattr(
        complexes, "real_and_imaginary", lambda e, leaves: split(cp.conj(e), leaves)
    )
    z = cp.Variable(complex=True)
    with pytest.raises(svmqp.InputError, match="has another value"):
        svmqp.solve(minimum(cp.abs(z), z == 1j))


@pytest.mark.parametrize("optimum", [0, 3, 12])
def test_kkt_takes_a_solvers_point_where_every_variable_is_noise(optimum):
    x = cp.Variable(3)
    problem = {
        0: minimum(cp.norm(x), B.T @ x <= 1),
        3: minimum(cp.sum(cp.exp(x) - x)),
        12: minimum(cp.sum_squares(x - 2) + 100 * cp.norm(x)),
    }[optimum]
    problem.solve(solver="CLARABEL")
    s = svmqp.kkt(problem)
    assert s.certificate.ok and s.objective == near(optimum, 1e-6)
    x.value = x.value + 0.01
    assert not svmqp.kkt(problem).certificate.ok


@pytest.mark.parametrize("budget", [1e3, 1e7])
def test_the_dual_of_squares_and_roots_is_solved_in_any_units(budget):
    x, prices = cp.Variable(3, name="x"), np.array([1.0, 2.0, 4.0])
    for problem, optimum in [
        (maximum(cp.sum(cp.sqrt(x)), prices @ x <= budget), (1.75 * budget) ** 0.5),
        (maximum(prices @ x, cp.sum_squares(x) <= budget**2), 21**0.5 * budget),
    ]:
        dual = svmqp.dualize(problem)
        s = svmqp.solve(dual.problem)
        assert s.objective == near(optimum) and dual.recover(s).certificate.ok
