"""What is said of wrong answers. Each amount is worked out from the model's statement."""

import pickle
import re

import pytest

from svmqp import HardMarginPrimal, LinearProgram, SoftMarginPrimal, examples, mark

FIVE, SEWING = examples.five_points(), examples.pants_and_shirts()
LINE = HardMarginPrimal([0, 2, 3], [-1, 1, 1])  # w = 1, b = -1, alpha = (1/2, 1/2, 0)
SOFT = SoftMarginPrimal([0, 2, 3], [-1, 1, 1], C=0.25)  # w = 1/2, b = 0 down to -1/2


@pytest.mark.parametrize(
    ("model", "answers", "expected"),
    [
        (FIVE, {"alpha": [0, 3, 0, 7.333, 4.833]}, ("dual feasibility", None, 0.5)),
        (LINE, {"alpha": [1, 3, -2]}, ("dual feasibility", "sample 2", 2)),
        (SOFT, {"alpha": [2, 2, 0]}, ("dual feasibility", "sample 0", 1.75)),
        (LINE, {"w": 1, "b": 1}, ("primal feasibility", "sample 0", 2)),
        (LINE, {"w": 3, "alpha": [0.5, 0.5, 0]}, ("stationarity", "w[0]", 2)),
        (LINE, {"alpha": [2, 2, 0], "b": -1}, ("complementarity", "sample 1", 6)),
        (FIVE, {"alpha": [0, 2.5, 0, 7.3, 4.8], "b": 8}, ("complementarity", "sample 1", 1)),
        (SOFT, {"w": "1/2", "b": 0, "slack": [3, 0, 0]}, ("consistency", "sample 0", 2)),
        (LINE, {"w": 3}, ("optimality", None, None)),
        (LINE, {"w": -3}, ("primal feasibility", None, None)),
        (SEWING, {"x": [40, 10]}, ("primal feasibility", "zippers", 10)),
        (SEWING, {"x": [-5, 10]}, ("primal feasibility", "pants", 5)),
        (SEWING, {"shadow_prices": [0, 20]}, ("dual feasibility", "shirts", 10)),
        (SEWING, {"x": [40, 0], "shadow_prices": [3.5, 9]}, ("complementarity", "buttons", 100)),
        (
            SEWING,
            {"shadow_prices": [3.5, 9], "reduced_costs": [-4, 0]},
            ("stationarity", "pants", 4),
        ),
        (SEWING, {"x": [40, 0]}, ("optimality", None, None)),
        (SEWING, {"objective": 1000}, ("optimality", None, None)),
    ],
)
def test_the_first_mistake(model, answers, expected):
    result = mark(model, **answers)
    assert not result.ok
    assert result.mistakes[0][:3] == pytest.approx(expected)


def test_the_words():
    assert str(mark(FIVE, alpha=[0, "3.000", 0, 7.333, 4.833], b=9)) == (
        "Not right: alpha. Right: b.\nDual feasibility: sum of alpha_i y_i is 0.5, and must be 0."
    )
    said = str(mark(SEWING, x=[40, 0]))
    assert "feasible, but not optimal" in said
    assert "the left side of buttons is 80, so the shadow price of buttons must be 0" in said


def test_a_missed_support_vector_is_not_put_down_to_rounding():
    three = HardMarginPrimal([[0, 0], [2, 1], [2, -3]], [-1, 1, 1])
    conditions = {mistake.condition for mistake in mark(three, alpha=[0.5, 0.5, 0]).mistakes}
    assert conditions and "rounding" not in conditions


def test_a_condition_that_rounding_explains_is_not_blamed():
    result = mark(FIVE, alpha=[0, 2.5, 0, 7.3, 4.83], objective=5)
    assert (result.right, result.wrong) == (("alpha",), ("objective",))
    assert [mistake.condition for mistake in result.mistakes] == ["optimality"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (0.666, "looks truncated"),
        (0.668, "off by one in its last digit"),
        (1, "read as 1.00"),
        (2 / 3 + 1e-3, "Solve more accurately"),
    ],
)
def test_slips_of_rounding(given, words):
    mistakes = mark(LinearProgram.standard_max([1], [[3]], [2]), x=given).mistakes
    mistake = mistakes[-1 if given == 1 else 0]  # so large a slip comes after the condition
    assert mistake[:2] == ("rounding", "x1")
    assert words in mistake.message


def test_the_answer_is_not_shown():
    for answers in ({"objective": 900}, {"x": [0, 0]}, {"shadow_prices": [50, 50]}):
        said = str(mark(SEWING, **answers))
        assert not {"1350", "30", "20", "3.5", "9"} & set(re.findall(r"\d+(?:\.\d+)?", said))


def test_answers_from_two_optima():
    lp = LinearProgram.standard_max([1, 1], [[1, 1], [1, 0]], [4, 3])
    result = mark(lp, x=[3, 1], slack=[0, 2])
    assert (result.ok, result.right, result.wrong) == (False, ("x", "slack"), ())
    assert {mistake.condition for mistake in result.mistakes} == {"consistency"}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (HardMarginPrimal([0, 1, 2], [1, -1, 1]), "no feasible point"),
        (LinearProgram.standard_max([1], [[1]], [-1]), "no feasible point"),
        (LinearProgram.standard_max([1], [[-1]], [1]), "unbounded"),
    ],
)
def test_a_model_with_no_optimum(model, cause):
    result = mark(model, objective=0)
    assert not result
    assert result.mistakes[0].condition == "no optimum"
    assert cause in str(result)


def test_labels_stay_text_and_a_result_pickles():
    result = mark(LinearProgram.standard_max([1], [[1]], [1], rows=["<i>$x$"]), x=[5])
    assert "&lt;i&gt;$x$" in result._repr_html_()
    assert "<i>" not in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)) == result
