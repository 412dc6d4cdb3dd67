"""Training the methods, scoring the test stories, and choosing settings without them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.base import clone

from svmqp.core.progress import progress
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.learn.metrics import break_even
from svmqp.reuters.methods import METHODS, named
from svmqp.reuters.task import Task

_TOP = 10


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """By method: the fitted ``models``, and their ``scores`` (m, k) of ``task``'s test stories."""

    task: Task
    models: dict[str, Any]
    scores: dict[str, pd.DataFrame]

    def table(self) -> pd.DataFrame:
        """Break-even points in percent, a column a method, beside the counts of stories.

        The rows are the ten commonest topics, then micro-averages over those and over all.
        """
        train, test = self.task.Y_train, self.task.Y_test
        top = test.columns[:_TOP].tolist()
        groups = {topic: [topic] for topic in top} | {f"top {len(top)}": top}
        if test.shape[1] > _TOP:
            groups["all topics"] = test.columns.tolist()
        rows = {
            name: {"train": train[topics].sum().sum(), "test": test[topics].sum().sum()}
            | {m: 100 * break_even(test[topics], f[topics]) for m, f in self.scores.items()}
            for name, topics in groups.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("topic")

    def topic(self, name: str) -> tuple[pd.Series, dict[str, pd.Series]]:
        """Which test stories have this topic, and each method's scores: what a curve needs."""
        Y = self.task.Y_test
        if name not in Y.columns:
            raise InputError(f"There is no topic {name!r} among {listing(Y.columns, _TOP)}.")
        return Y[name], {method: scores[name] for method, scores in self.scores.items()}

    def __repr__(self) -> str:
        return self.table().to_string(float_format="{:.1f}".format)

    def _repr_html_(self) -> str:
        return self.table().to_html(float_format="{:.1f}".format)


def compare(task: Task, methods: Sequence[str] | Mapping[str, Any] = METHODS) -> Results:
    """Train each method on the training stories, and score the test stories.

    ``methods`` lists some of ``METHODS``, or maps names of your own to estimators that have
    ``fit(X, Y)`` and ``decision_function(X)``.
    """
    if isinstance(methods, Mapping):
        models = {name: clone(estimator) for name, estimator in methods.items()}
    else:
        names = [methods] if isinstance(methods, str) else methods
        models = {name: method.estimator() for name, method in map(named, names)}
    Y, scores = task.Y_test, {}
    y = task.Y_train.squeeze(axis="columns").to_numpy()  # one topic is two classes
    for name, model in progress("Comparing", models.items(), unit="method"):
        model.fit(task.X_train, y)
        values = model.decision_function(task.X_test).reshape(Y.shape)
        scores[name] = pd.DataFrame(values, Y.index, Y.columns)
    return Results(task, models, scores)


def tune(task: Task, method: str) -> pd.Series:
    """The micro-averaged break-even, in percent, of each candidate for the method's setting.

    Only the training stories are used: the first two thirds to fit, and the last to score, since
    the test stories too come later than those trained on.
    """
    name, recipe = named(method)
    X, Y, cut = task.X_train, task.Y_train, 2 * len(task.Y_train) // 3
    inner = Task(X[:cut], Y.iloc[:cut], X[cut:], Y.iloc[cut:], task.words)
    results = compare(inner, {str(value): recipe.estimator(value) for value in recipe.candidates})
    points = [100 * break_even(inner.Y_test, scores) for scores in results.scores.values()]
    return pd.Series(points, pd.Index(recipe.candidates, name=recipe.parameter), name=name)
