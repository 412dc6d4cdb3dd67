from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import svmqp
from svmqp import InputError, reuters
from svmqp.cli import main
from svmqp.io.reuters import Reuters, Stories
from svmqp.reuters.baselines import Neighbours, Rocchio
from svmqp.reuters.methods import named
from tests.shared import SHARED, needs_shared

WORDS = {"grain": "wheat harvest tonnes", "crude": "oil barrel opec", "earn": "profit net shares"}


def stories(count, seed):
    """Stories in which each topic's words give it away."""
    rng = np.random.default_rng(seed)
    chances = dict(zip(WORDS, (0.3, 0.2, 0.6), strict=True))
    topics = [tuple(t for t in WORDS if rng.random() < chances[t]) for _ in range(count)]
    texts = [" ".join(["the market said", *map(WORDS.get, own)]) for own in topics]
    return Stories(texts, topics, list(range(count)))


@pytest.fixture(scope="module")
def corpus():
    return Reuters(stories(150, 0), stories(40, 1))


def test_vectors_are_learnt_from_the_training_stories_alone(corpus):
    test = replace(corpus.test, texts=["gold gold gold oil oil wheat"] * 40)
    task = reuters.vectorise(replace(corpus, test=test))
    assert task.Y_test.columns.tolist() == ["earn", "grain", "crude"]
    assert not {"gold", "the"} & set(task.words)
    idf = 1 + np.log(151 / (1 + task.Y_train[["crude", "grain"]].sum().to_numpy()))
    weights = idf * [1 + np.log(2), 1]
    assert_allclose(task.X_test[[0]].data, weights / np.linalg.norm(weights))


def test_every_method_learns_a_plain_task(corpus):
    results = reuters.compare(reuters.vectorise(corpus))
    table = results.table()
    assert table.columns.tolist() == ["train", "test", *reuters.METHODS]
    assert table.index.tolist() == ["earn", "grain", "crude", "top 3"]
    assert table.loc["top 3", "test"] == sum(map(len, corpus.test.topics))
    assert_allclose(table.iloc[:3, 2:], 100)


def test_one_topic_and_an_estimator_of_ones_own(corpus):
    task = reuters.vectorise(corpus, "crude")
    results = reuters.compare(task, {"mine": svmqp.SVC(kernel="linear"), "old": Rocchio()})
    y, scores = results.topic("crude")
    assert ((scores["mine"] > 0) == y).all() and svmqp.break_even(y, scores["old"]) == 1


def test_baselines_by_hand():
    X, Y = sparse.csr_array([[1, 0], [0.6, 0.8], [0, 1]]), [[1], [0], [0]]
    new = sparse.csr_array([[0.8, 0.6]])
    # The prototype (0.7, -0.9) is clipped to (1, 0), and the one positive story scores 1.
    assert_allclose(Rocchio(beta=1).fit(X, Y).decision_function(new), [[0.8 - 1]])
    assert_allclose(Neighbours(k=2).fit(X, Y).decision_function(new), [[0.8 / (0.8 + 0.96)]])


def test_tuning_never_sees_the_test_stories(corpus):
    blind = replace(reuters.vectorise(corpus), X_test=None, Y_test=None)
    assert reuters.tune(blind, "linear").to_dict() == {0.5: 100, 1: 100, 2: 100, 4: 100}


def test_unknown_names(corpus):
    task = reuters.vectorise(corpus)
    for call in (
        lambda: reuters.vectorise(corpus, ["gold"]),
        lambda: reuters.vectorise(corpus, 4),
        lambda: reuters.compare(task, ["boosting"]),
        lambda: reuters.compare(task, "knn").topic("gold"),
        lambda: reuters.published("Yang"),
    ):
        with pytest.raises(InputError):
            call()


def test_the_command(corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("svmqp.cli.reuters.load_reuters", lambda path: corpus)
    monkeypatch.chdir(tmp_path)
    assert main(["reuters", "--method", "linear", "--method", "naive-bayes", "--tune"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "linear SVM, C = 0.5" in text and "3 of 3 fits are certified" in text
    assert "all topics 61.7 75.2 n/a 86.4" in text and "100.0 100.0" in text
    assert (tmp_path / "reuters.png").read_bytes().startswith(b"\x89PNG")
    assert main(["reuters", "--figure", "curves.txt"]) == 2


@pytest.fixture(scope="module")
def modapte():
    return reuters.vectorise(svmqp.load_reuters(SHARED / "data"))


@needs_shared
@pytest.mark.slow
def test_the_linear_svm_beats_the_published_figure_on_modapte(modapte):
    results = reuters.compare(modapte, "linear SVM")
    assert results.table().loc["all topics", "linear SVM"] >= 87.0
    assert results.models["linear SVM"].table()["certified"].sum() == 90
    assert results.table().index.equals(reuters.published().index)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("method", reuters.METHODS)
def test_each_default_is_what_tuning_chooses(modapte, method):
    _, recipe = named(method)
    assert reuters.tune(modapte, method).idxmax() == getattr(recipe.chosen, recipe.parameter)
