"""The explorers' callbacks, called as the widgets call them, so that exceptions are seen."""

import base64
import itertools
import math
import re

import nbformat.v4
import numpy as np
import pytest
from nbclient import NotebookClient

import svmqp
from svmqp import examples, plot
from svmqp.kernels import Gaussian
from svmqp.plot.explorers import svm
from svmqp.plot.explorers.slider import Slider, round_numbers

FOUR = [[0, 0], [1, 1], [3, 7], [2, 2]], [0, 0, 1, 1]
WIDGET = "application/vnd.jupyter.widget-view+json"


def shown(explorer):
    _, image, report = explorer._view.children
    assert not re.search(r"\s\.[a-z]|svmqp|\w\(\)", report.value), "the screen has no Python"
    return bytes(image.value), report.value


def test_svm_controls_solve_the_problem_that_they_describe():
    explorer, (X, y) = plot.svm_explorer(), examples.overlapping(40)
    before = shown(explorer)
    for name, value in {"kernel": "Gaussian", "gamma": 0.5, "C": 10, "point": 3, "x1": 2}.items():
        explorer.controls[name].value = value
    assert explorer.controls["x2"].value == X[3, 1]
    X[3, 0] = 2
    expected = svmqp.KernelDual(X, y, Gaussian(0.5), C=10).solve()
    assert explorer.solution.objective == pytest.approx(expected.objective)
    picture, report = shown(explorer)
    assert picture != before[0] and f"primal {expected.objective:.8g}" in report


def test_a_point_that_spoils_the_hard_margin_shows_the_proof_until_it_is_moved():
    X, y = examples.separable()
    explorer = plot.svm_explorer(X, y)
    shown(explorer)
    explorer.controls["C"].value = math.inf
    explorer.controls["add positive"].click()
    assert (len(explorer.y), explorer.controls["point"].value) == (41, 40)
    explorer.update(**dict(zip(("x1", "x2"), X[y < 0].mean(axis=0), strict=True)))
    assert explorer.solution is None and explorer.error.proof[40] > 0
    assert "convex hulls" in shown(explorer)[1]
    explorer.update(x1=3, x2=3)
    assert explorer.solution.certificate.ok and explorer.controls["x1"].value == 3


def test_lp_sliders_show_prices_or_the_proof():
    explorer = plot.lp_explorer()
    assert "buttons = 3.5, zippers = 9" in shown(explorer)[1]
    explorer.controls["buttons"].value = -10
    assert explorer.solution is None and "infeasible" in shown(explorer)[1]
    explorer.controls["buttons"].value = 0
    assert explorer.solution.objective == 0
    explorer.controls["buttons"].value = 600
    assert "buttons = 0, zippers = 30" in shown(explorer)[1]


def test_choosing_a_point_does_not_move_it():
    X = np.array(FOUR[0]) * [1, math.pi]
    explorer = plot.svm_explorer(X, FOUR[1])
    objective = explorer.solution.objective
    for point in (1, 2, 3, 0):
        explorer.controls["point"].value = point
        assert explorer.controls["x2"].box.value == f"{X[point, 1]:.6g}"
    assert (explorer.X == X).all() and explorer.solution.objective == objective


@pytest.mark.parametrize("make", [plot.svm_explorer, plot.lp_explorer])
def test_the_browser_holds_no_float_that_it_could_round(make):
    def states(widget):
        yield widget.get_state()
        for child in getattr(widget, "children", ()):
            yield from states(child)

    values = [state["value"] for state in states(make()._view) if "value" in state]
    assert {int, str} <= set(map(type, values)) and float not in map(type, values)


def test_settings_between_the_notches_or_past_them_are_kept():
    for explorer, changes in (
        (plot.lp_explorer(), {"buttons": 1000, "pants": 12.5}),
        (plot.svm_explorer(*FOUR), {"C": 3, "gamma": 1e4, "x1": -50, "x2": 0.1234}),
    ):
        shown(explorer)
        explorer.update(**changes)
        for name, value in changes.items():
            control = explorer.controls[name]
            assert explorer.settings[name] == control.value == float(control.box.value) == value


def test_a_slider_follows_its_bar_and_its_box():
    slider = Slider("C", [-1, 0, 2, math.inf], "50px")
    slider.value = 1e9
    assert slider.bar.value == 2
    slider.bar.value = 3
    assert (slider.value, slider.box.value) == (math.inf, "inf")
    typed = [("0.4", 0.4, 1), ("two", 0.4, 1), ("nan", 0.4, 1), ("", 0.4, 1), (" −7", -1, 0)]
    for text, value, notch in typed:
        slider.box.value = text
        assert (slider.value, slider.box.value, slider.bar.value) == (value, str(value), notch)


@pytest.mark.parametrize(("low", "high"), [(-3.5, 10.5), (-1e-9, 2e-9), (1e6, 1e6 + 1), (0, 499)])
def test_notches_are_round_and_cover_their_range(low, high):
    notches = round_numbers(low, high)
    assert notches[0] <= low < high <= notches[-1] and 100 < len(notches) < 254
    assert all(float(f"{notch:.9g}") == notch for notch in notches)


def test_the_lp_report_names_the_rows_with_slack():
    explorer = plot.lp_explorer()
    assert "buttons are used up; the zippers are used up" in shown(explorer)[1]
    assert "Other" not in shown(explorer)[1]
    explorer.controls["buttons"].bar.value = 60  # the notch of 0
    report = shown(explorer)[1]
    assert "primal 0," in report and "zippers have slack, with 80 left over" in report
    assert "Other prices are optimal too" in report
    primal = explorer.figure.axes[0]
    assert primal.get_xlim()[1] > 40 and primal.get_ylim()[1] > 80  # the zippers' line is in view
    assert "feasible: one point" in primal.get_legend_handles_labels()[1]
    explorer.update(buttons=180, pants=60)  # level lines parallel to the zippers' line
    assert "Other plans earn as much" in shown(explorer)[1]


def test_every_degenerate_lp_has_a_picture_that_agrees_with_its_report():
    explorer = plot.lp_explorer()
    stocks = [(0, 0), (0, 80), (180, 0), (480, 80), (-10, 0), (-60, -20)]
    for (buttons, zippers), profit in itertools.product(stocks, (0, 30)):
        explorer.update(buttons=buttons, zippers=zippers, pants=profit, shirts=profit)
        report, dual = shown(explorer)[1], explorer.figure.axes[1]
        assert dual.get_xlabel() == "price of buttons"
        for ax in explorer.figure.axes:
            assert min(np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())) > 0.3
        if buttons < 0:
            assert "Proved infeasible" in report and "Raise buttons in stock" in report
        else:
            assert (dual.lines[0].get_xydata() == explorer.solution.shadow_prices.values).all()


@pytest.mark.parametrize("gamma", [0.001, 1e-9])
def test_an_uncertified_answer_has_a_reason_and_advice_that_works(gamma, monkeypatch):
    monkeypatch.setattr(svm, "_SECONDS", 60.0)
    explorer = plot.svm_explorer()
    explorer.update(kernel="Gaussian", C=math.inf, gamma=gamma)
    report = shown(explorer)[1]
    assert "NOT certified" in report and "rounding" in report
    assert "Lower C, or raise gamma" in report
    assert explorer.figure.axes[0].get_title().startswith("Hard margin: not certified")
    for advice in ({"C": 1000}, {"C": math.inf, "gamma": 1}):
        explorer.update(**advice)
        assert explorer.solution.certificate.ok


def test_running_out_of_time_is_given_as_the_reason(monkeypatch):
    monkeypatch.setattr(svm, "_SECONDS", 1e-9)
    explorer = plot.svm_explorer()
    explorer.update(kernel="Gaussian", C=math.inf, gamma=0.001)
    assert "ran out of its" in shown(explorer)[1]


def test_a_flat_decision_function_has_no_infinite_margin():
    explorer = plot.svm_explorer([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    assert explorer.figure.axes[0].get_title() == "C = 1: w = 0, 4 support vectors"


def test_a_notebook_stores_the_last_picture_apart_from_the_widget():
    sources = ["from svmqp import plot; e = plot.lp_explorer(); e", "e.update(buttons=600)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, shutdown_kernel="immediate").execute()
    live, still = (output.data for output in notebook.cells[0].outputs)
    assert WIDGET in live and "image/png" not in live and WIDGET not in still
    assert base64.b64decode(still["image/png"]).startswith(b"\x89PNG")
    assert still["image/png"] in still["text/html"] and "buttons = 600" in still["text/html"]


def test_a_bad_setting_changes_nothing():
    explorer = plot.svm_explorer()
    settings = dict(explorer.settings)
    for change in ({"C": -1}, {"kernel": "rbf"}, {"point": 99}, {"x1": math.nan}, {"size": 1}):
        with pytest.raises(svmqp.InputError):
            explorer.update(**change)
    with pytest.raises(svmqp.InputError):
        explorer.controls["C"].value = -1
    assert explorer.settings == settings and explorer.controls["C"].box.value == "1"


def test_a_sliders_range_can_be_changed_without_moving_it():
    explorer = plot.lp_explorer()
    slider = explorer.controls["buttons"]
    slider.min, slider.max = 100, 2000
    assert (slider.min, slider.max, explorer.settings["buttons"]) == (100, 2000, 180)
    slider.bar.value = slider.bar.max
    assert explorer.settings["buttons"] == 2000
