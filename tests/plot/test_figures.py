"""The geometry of the SVM and LP figures."""

import numpy as np
import pandas as pd
import pytest

import svmqp
from svmqp import examples, plot
from svmqp.kernels import Gaussian


def drawn(ax, label):
    (artist,) = (a for a in ax.get_children() if str(a.get_label()).startswith(label))
    return artist


def corners(ax):
    return {tuple(point) for point in np.round(drawn(ax, "feasible").get_xy(), 9) + 0.0}


@pytest.mark.parametrize(
    "model",
    [
        svmqp.SoftMarginPrimal(*examples.overlapping()),
        svmqp.KernelDual(*examples.rings(), Gaussian(sigma=1)),
    ],
    ids=["linear", "gaussian"],
)
def test_lines_lie_on_their_levels(model):
    s = model.solve()
    ax = plot.boundary(s)
    for label, level in (("boundary", 0), ("margins", 1)):
        points = np.concatenate(drawn(ax, label).get_segments())
        assert np.abs(s.decision_function(points)) == pytest.approx(level, abs=2e-3)
    starts, ends = np.swapaxes(drawn(ax, "slack").get_segments(), 0, 1)
    assert np.array_equal(starts, model.X[s.slack > 0])
    assert s.decision_function(ends) == pytest.approx(model.y[s.slack > 0], abs=2e-3)
    assert np.array_equal(drawn(ax, "support vector").get_offsets(), model.X[s.support])


def test_one_feature_is_drawn_as_a_curve():
    x, f = drawn(plot.boundary(examples.five_points().solve()), "$f(x)$").get_data()
    assert f == pytest.approx(2 * x**2 / 3 - 16 * x / 3 + 9)


def test_every_multiplier_is_on_the_staircase():
    ax = plot.multipliers(svmqp.SoftMarginPrimal(*examples.overlapping(), C=2).solve())
    margin, alpha = np.vstack([drawn(ax, c).get_offsets() for c in ("class -1", "class 1")]).T
    assert ((margin == 1) | (alpha == np.where(margin < 1, 2, 0))).all()


def test_regions_of_primal_and_dual():
    primal, dual = plot.primal_and_dual(examples.pants_and_shirts().solve())
    assert corners(primal) == {(0, 0), (40, 0), (30, 20), (0, 30)}
    assert corners(dual) >= {(12.5, 0), (3.5, 9), (0, 30)}
    assert drawn(dual, "optimum").get_xydata().tolist() == [[3.5, 9]]
    assert drawn(primal, "buttons").get_segments()[0] @ [2, 6] == pytest.approx(180)
    assert drawn(primal, "level lines").get_segments()[7] @ [25, 30] == pytest.approx(1350)


def test_an_lp_in_cvxpy_is_solved_and_drawn():
    assert plot.feasible_region(examples.diet().problem).get_title() == "Minimum 10.8"


def test_an_lp_without_an_optimum_can_be_drawn():
    assert (
        plot.feasible_region(examples.pants_and_shirts(stock=(-1, 80))).get_title() == "Infeasible"
    )
    strip = svmqp.LinearProgram([1, 0], [[1, 1]], 1, 2, lower=-np.inf)
    sums = np.sum(list(corners(plot.feasible_region(strip))), axis=1)
    assert (sums.min(), sums.max()) == pytest.approx((1, 2))


def test_legends_cover_no_data_and_names_stay_text():
    X, y = examples.separable()
    frame = pd.DataFrame(X, columns=[r"$\bad{$", "_b"])
    s = svmqp.HardMarginPrimal(frame, y).solve()
    for ax in (plot.boundary(s), plot.multipliers(s), plot.feasible_region(examples.diet())):
        ax.figure.canvas.draw()
        legend = ax.get_legend().get_window_extent()
        assert 0 <= legend.y0 < legend.y1 < ax.xaxis.label.get_window_extent().y0


@pytest.mark.parametrize("draw", [plot.boundary, plot.multipliers, plot.primal_and_dual])
def test_an_unsolved_model_is_refused(draw):
    with pytest.raises(svmqp.InputError, match=r"\.solve\(\)"):
        draw(examples.xor())


def test_more_dimensions_are_refused():
    with pytest.raises(svmqp.InputError, match="1 or 2 features"):
        plot.samples(np.eye(3), [0, 1, 1])
    with pytest.raises(svmqp.InputError, match="77 variables"):
        plot.feasible_region(examples.stigler())


@pytest.mark.parametrize("features", [1, 3])
def test_a_tube_has_its_slacks_from_the_targets_to_its_edges(features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, features))
    s = svmqp.NuRegression(X, X[:, 0] + rng.normal(size=30), Gaussian(0.2), nu=0.4).solve()
    starts, ends = np.swapaxes(drawn(plot.tube(s), "slack").get_segments(), 0, 1)
    outside = s.slack > 0
    assert starts[:, 1] == pytest.approx(s.model.y[outside])
    assert abs(ends[:, 1] - s.predict(X[outside])) == pytest.approx(s.value("epsilon"))
    error, beta = drawn(plot.multipliers(s), "sample").get_offsets().T
    edge = np.isclose(abs(error), s.value("epsilon"))
    assert (edge | (beta == np.sign(error) * outside)).all()
    with pytest.raises(svmqp.InputError, match=r"plot\.tube"):
        plot.boundary(s)


def test_nu_has_its_margins_at_rho_and_one_class_has_none():
    X, y = examples.overlapping()
    s = svmqp.NuClassification(X, y, nu=0.4).solve()
    points = np.concatenate(drawn(plot.boundary(s), "margins").get_segments())
    assert abs(s.decision_function(points)) == pytest.approx(s.value("rho"))
    s = svmqp.OneClass(X, Gaussian(0.2), nu=0.2).solve()
    ax = plot.boundary(s)
    ends = np.array(drawn(ax, "slack").get_segments())[:, 1]
    assert s.decision_function(ends) == pytest.approx(0, abs=2e-3)
    assert "margins" not in ax.get_legend_handles_labels()[1]
    for figure in plot.tube, plot.losses, plot.lifting:
        with pytest.raises(svmqp.InputError):
            figure(s)
