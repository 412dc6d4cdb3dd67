"""svmqp verify, and --proof, as a user types them."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import svmqp
from svmqp.cli import BAD_INPUT, INFEASIBLE, UNBOUNDED, UNCERTIFIED, main
from tests.proof.cases import clouds

CLOTHES = ",pants,shirts,,\nmax,25,30,,\nbuttons,2,6,<=,180\nzippers,2,1,<=,80\nroom,1,1,<=,99\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, code=0):
        result, printed = main(shlex.split(line)), capsys.readouterr()
        assert result == code, printed.err
        return printed.err if code else printed.out

    return command


def write_samples(X, y):
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": y}).to_csv("data.csv", index=False)


@pytest.mark.parametrize(
    ("model", "code", "finding"),
    [
        (CLOTHES, 0, "the optimum lies between 1350 and 1350"),
        (CLOTHES + "order,1,0,>=,50\n", INFEASIBLE, "is infeasible"),
        (",x,y,,\nmax,1,1,,\nlead,1,-1,<=,1\n", UNBOUNDED, "is unbounded"),
    ],
)
def test_the_proof_of_an_lp(run, model, code, finding):
    Path("model.csv").write_text(model)
    run("lp model.csv --proof p.json", code)
    assert finding in run("verify p.json")
    svmqp.write_mps(svmqp.read_lp("model.csv"), "model.mps")
    assert "The proof is of model.mps" in run("verify p.json model.mps")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("99", "98", "'room', 'upper', the proof has 99 and the model 98"),
        ("room,1,1", "room,1,0", "only the proof has 'shirts'"),
        ("room", "space", "only the model has 'space'"),
        ("max", "min", "the proof has max and the model min"),
        ("<=,99", "=,99", "the proof has none and the model 99"),
    ],
)
def test_a_true_proof_of_another_lp_is_refused(run, old, new, complaint):
    Path("model.csv").write_text(CLOTHES)
    Path("other.csv").write_text(CLOTHES.replace(old, new))
    run("lp model.csv --proof p.json --proof p.vipr")
    assert complaint in run("verify p.json other.csv", BAD_INPUT)


def test_bad_files_and_names(run):
    Path("model.csv").write_text(CLOTHES)
    assert "must end in" in run("lp model.csv --proof p.txt", BAD_INPUT)
    assert json.loads(run("lp model.csv --json --proof p.json --proof p.vipr"))["objective"] == 1350
    assert "viprchk" in run("verify p.vipr", BAD_INPUT)
    assert "cannot be read" in run("verify absent.json", BAD_INPUT)
    assert "not JSON" in run("verify model.csv p.json", BAD_INPUT)
    Path("p.json").write_text(Path("p.json").read_text().replace('"3.5"', '"3.6"'))
    assert "p.json is refused" in run("verify p.json model.csv", BAD_INPUT)


def test_an_answer_with_no_proof_is_still_reported(run):
    Path("model.csv").write_text(",x,y,,\nmax,1,1,,\nlead,1,-1,<=,1\n")
    said = run("lp model.csv --proof p.vipr -o report.html", UNCERTIFIED)
    assert "p.vipr was not written" in said and Path("report.html").exists()
    write_samples(np.array([[0.1, 0], [0, 0.1]]), [0, 1])
    said = run("fit data.csv --kernel sigmoid --proof p.json", UNCERTIFIED)
    assert "p.json was not written" in said and Path("data-model.npz").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--standardise",
        "--kernel linear --multi-class ovr --class-weight balanced",
        "--kernel poly --no-bias",
    ],
)
def test_the_proof_of_a_classifier(run, options):
    write_samples(*clouds(20, classes=3))
    run(f"fit data.csv {options} --proof p.json")
    said = run("verify p.json data-model.npz")
    assert said.count("the optimum lies between") == 3 and "The proof is of data-model.npz" in said


def test_sparse_samples(run):
    X, y = clouds(12)
    dump_svmlight_file(np.c_[X[:, 0], 0 * y, X[:, 1] * y], y, "data.svm")
    run("fit data.svm --proof p.json")
    assert "The proof is of" in run("verify p.json data-model.npz")


def test_a_true_proof_of_another_classifier_is_refused(run):
    X, y = clouds(12)
    write_samples(X, y)
    run("fit data.csv --gamma 1 --proof p.json")
    others = {
        "'C', the proof has 1 and the model 2": svmqp.SVC(2, gamma=1).fit(X, y),
        "'gamma'": svmqp.SVC(gamma=2).fit(X, y),
        "the sample": svmqp.SVC(gamma=1).fit(X + 1, y),
        "number of samples": svmqp.SVC(gamma=1).fit(X[:-1], y[:-1]),
        "not that problem's optimum": svmqp.SVC(gamma=1).fit(X, 1 - y),
        "and the model 3": svmqp.SVC(gamma=1).fit(X, np.arange(12) % 3),
    }
    for complaint, other in others.items():
        svmqp.save(other, "other.npz")
        assert complaint in run("verify p.json other.npz", BAD_INPUT)
    Path("model.csv").write_text(CLOTHES)
    run("lp model.csv --proof lp.json")
    assert "not a proof of" in run("verify p.json model.csv", BAD_INPUT)
    assert "not of an SVM" in run("verify lp.json data-model.npz", BAD_INPUT)


def test_classes_that_overlap_have_a_proof(run):
    write_samples(*clouds(20))
    run("fit data.csv --kernel linear -C inf --proof p.json", INFEASIBLE)
    assert "is not separable" in run("verify p.json")
