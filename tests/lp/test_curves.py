import numpy as np
import pytest
from numpy.testing import assert_allclose

import svmqp
from svmqp import InputError, LinearProgram, UncertifiedWarning
from svmqp.plot import style
from svmqp.plot.curves import value_curve
from svmqp.qp.sensitivity.ranging import OptimalVertex
from svmqp.qp.vertex.basis import Unverified
from tests.lp.degenerate import INF, in_other_units, random_lp, with_cost_moved, with_row_moved
from tests.shared import SHARED, needs_shared


@pytest.fixture(scope="module")
def clothes():
    return svmqp.examples.pants_and_shirts().solve()


def test_buttons(clothes):
    curve = clothes.rhs_curve("buttons")
    assert_allclose(curve.breakpoints, [0, 80, 480], rtol=1e-14)
    assert_allclose(curve.values, [0, 1000, 2400], rtol=1e-14)
    assert_allclose(curve.slopes, [INF, 12.5, 3.5, 0], rtol=1e-14)
    assert_allclose(curve.at([-1, 0, 180, 1e9]), [-INF, 0, 1350, 2400])
    assert_allclose(curve.table().iloc[-1], [480, INF, 0, 2400, 2400])
    assert "infeasible below 0" in repr(curve)


def test_pants(clothes):
    curve = clothes.cost_curve("pants")
    assert_allclose(curve.breakpoints, [10, 60], rtol=1e-14)
    assert_allclose(curve.slopes, [0, 30, 40], rtol=1e-14)
    assert curve.at(70) == pytest.approx(2800)


def assert_matches_resolving(curve, value):
    """Convexity makes agreement at each breakpoint and between them agreement everywhere."""
    marks = np.unique(np.r_[curve.breakpoints, curve.current])
    ends = marks[0] - [1e-3, 1e3], marks[-1] + [1e-3, 1e3]
    points = np.concatenate([marks, (marks[1:] + marks[:-1]) / 2, *ends])
    assert_allclose(curve.at(points), [value(t - curve.current) for t in points], 1e-9, 1e-8)
    assert (np.diff(curve.breakpoints) > 0).all()
    bends = np.diff(curve.slopes)
    assert (bends > 1e-9).all() or (bends < -1e-9).all()


def curves_of(solution):
    lp = solution.model
    bounded = np.flatnonzero(np.isfinite(lp.row_lower) | np.isfinite(lp.row_upper))
    by_row = {i: solution.rhs_curve(lp.rows[i]) for i in bounded}
    return by_row, dict(enumerate(map(solution.cost_curve, lp.columns)))


@pytest.mark.parametrize("seed", range(18))
def test_curves_match_resolving(seed):
    lp = random_lp(seed)
    by_row, by_column = curves_of(lp.solve("CLARABEL" if seed % 4 == 0 else "auto"))
    for i, curve in by_row.items():
        assert_matches_resolving(curve, lambda step, i=i: with_row_moved(lp, i, step))
    for j, curve in by_column.items():
        assert_matches_resolving(curve, lambda step, j=j: with_cost_moved(lp, j, step))


@pytest.mark.parametrize("seed", range(40, 50))
def test_units_change_no_curve(seed):
    lp = random_lp(seed)
    scaled, rows, columns, money = in_other_units(lp, seed)
    pairs = zip(
        curves_of(scaled.solve()), curves_of(lp.solve()), (rows, money * columns), strict=True
    )
    for found, expected, units in pairs:
        for k, curve in expected.items():
            steps = (found[k].breakpoints - found[k].current) / units[k]
            assert_allclose(steps, curve.breakpoints - curve.current, 1e-9, 1e-11)
            assert_allclose(found[k].slopes * units[k] / money, curve.slopes, 1e-9)


@needs_shared
def test_long_curves_of_a_real_lp():
    lp = svmqp.read_lp(SHARED / "data/lp/netlib/adlittle.mps.gz")
    solution = lp.solve()
    for curve, value in [
        (solution.rhs_curve(lp.rows[1]), lambda step: with_row_moved(lp, 1, step)),
        (solution.cost_curve(lp.columns[1]), lambda step: with_cost_moved(lp, 1, step)),
    ]:
        assert curve.breakpoints.size > 5
        assert_matches_resolving(curve, value)


def test_a_curve_that_cannot_be_followed_says_so(clothes, monkeypatch):
    def fail(*_):
        raise Unverified

    monkeypatch.setattr(OptimalVertex, "moved", fail)
    with pytest.warns(UncertifiedWarning, match="buttons"):
        curve = clothes.rhs_curve("buttons")
    assert_allclose(curve.at([50, 80, 200, 480, 500]), [np.nan, 1000, 1420, 2400, np.nan])
    assert "not traced above 480" in repr(curve)


def test_a_free_row_has_no_curve():
    with pytest.raises(InputError, match="no bound"):
        LinearProgram([1], [[1]]).solve().rhs_curve("r1")


def drawn(curve, **options):
    ax = style.figure().axes[0]
    assert value_curve(curve, ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax, {line.get_label(): line.get_xydata() for line in ax.lines}


def test_the_plot_shows_the_curve(clothes):
    ax, lines = drawn(clothes.rhs_curve("buttons"))
    assert_allclose(lines["optimum"], [[0, 0], [80, 1000], [480, 2400], [ax.get_xlim()[1], 2400]])
    assert_allclose(lines["breakpoint"][:, 0], [0, 80, 480])
    assert_allclose(lines["now"], [[180, 1350]])
    (shade,) = ax.patches
    assert shade.get_label() == "infeasible"
    assert shade.get_x() + shade.get_width() == pytest.approx(0)
    assert "3.5" in [text.get_text() for text in ax.texts]
    assert "buttons" in ax.get_xlabel() and ax.get_ylabel()
    legend = ax.get_legend().get_window_extent()
    assert not legend.overlaps(ax.bbox) and not legend.overlaps(ax.xaxis.label.get_window_extent())
    assert all(
        ax.bbox.contains(*corner) for t in ax.texts for corner in t.get_window_extent().corners()
    )


def test_the_plot_keeps_to_its_limits(clothes):
    _, lines = drawn(clothes.rhs_curve("buttons"), limits=(200, 300))
    assert list(lines) == ["optimum"]
    assert_allclose(lines["optimum"], [[200, 1420], [300, 1770]])
    with pytest.raises(InputError, match="low < high"):
        value_curve(clothes.rhs_curve("buttons"), limits=(1, 0))


def test_the_plot_of_a_line_and_of_a_single_point():
    solution = LinearProgram([1], [[1], [1]], 2, 2, rows=[r"$\bad$", "b"]).solve()
    ax, lines = drawn(solution.rhs_curve(r"$\bad$"))
    assert_allclose(lines["breakpoint"], [[2, 2]])
    assert len(ax.patches) == 2
    _, lines = drawn(solution.cost_curve("x1"))
    assert_allclose(lines["optimum"][:, 1], 2 * lines["optimum"][:, 0])
