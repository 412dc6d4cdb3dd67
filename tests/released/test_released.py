"""What release b69c18e stored still opens. Its files are in b69c18e/, and are never regenerated."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import svmqp
from svmqp.learn.data import DataFile

FOLDER = Path(__file__).parent / "b69c18e"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())  # by that release too


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("load", [unpickled, lambda name: svmqp.load(FOLDER / f"{name}.npz")])
@pytest.mark.parametrize("name", EXPECTED)
def test_an_estimator_predicts_the_same(name, load):
    model, expected = load(name), EXPECTED[name]
    X = np.array(expected["samples"])
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=model.feature_names_in_)
    if name != "exact":  # whose floats cancel, so that its scores depend on the machine
        assert model.decision_function(X) == pytest.approx(np.array(expected["scores"]), abs=1e-9)
        assert model.predict(X).tolist() == expected["labels"]
    assert [c.primal_objective for c in model.certificates_] == expected["objectives"]
    assert [c.ok for c in model.certificates_] == expected["certified"]
    assert list(model.table()["solver"]) == expected["solvers"]
    assert model.certificates_[0].assumptions == () and "objective" in repr(model.certificates_[0])


@pytest.mark.parametrize("name", sorted(set(EXPECTED) - {"precomputed", "exact"}))
def test_a_pickle_is_whole(name, tmp_path):
    model = unpickled(name)
    solutions = list(model.solutions_)
    assert all(s.certificate.ok and s.attempts.empty for s in solutions)
    assert [s.objective for s in solutions] == pytest.approx(EXPECTED[name]["objectives"])
    svmqp.save(pickle.loads(pickle.dumps(model)), tmp_path / "again.npz")
    assert svmqp.load(tmp_path / "again.npz").certificates_ == model.certificates_


def test_an_mps_file_keeps_its_names_and_numbers():
    lp = svmqp.read_lp(FOLDER / "shop.mps")
    assert (lp.rows, lp.columns) == (("oak wood", "NAME", "100%"), ("pants", "shirts $", "é"))
    assert (lp.maximize, lp.offset, list(lp.c)) == (True, 4.5, [25, 30, -0.1])
    assert lp.solve().objective == pytest.approx(2210 + 5 / 6)


def test_data_file_keeps_its_path(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1,a\n2,b\n")
    assert list(DataFile(tmp_path / "a.csv").for_training().y) == ["a", "b"]
