"""The older methods. Each is fitted to word vectors (n, d) and topics (n, k), and scores (m, k)."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import chi2
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.tree import DecisionTreeClassifier

from svmqp.core.arrays import Array


class Rocchio(BaseEstimator):
    """The cosine with a topic's mean story less ``beta`` times the others' mean, clipped at 0.

    Cosines mean little across topics, so each is measured from the topic's break-even threshold
    on the training stories.
    """

    def __init__(self, beta: float = 1.0) -> None:
        self.beta = beta

    def fit(self, X: sparse.csr_array, Y: Any) -> Self:
        Y = _columns(Y)
        share = normalize(Y, "l1", axis=0) - self.beta * normalize(1 - Y, "l1", axis=0)
        self.prototypes_ = normalize(np.maximum(X.T @ share, 0), axis=0)
        ranked = -np.sort(-(X @ self.prototypes_), axis=0)
        counts = Y.sum(axis=0).astype(int)
        self.thresholds_ = np.where(counts > 0, ranked[counts - 1, range(counts.size)], 1.0)
        return self

    def decision_function(self, X: sparse.csr_array) -> Array:
        return X @ self.prototypes_ - self.thresholds_


class Neighbours(BaseEstimator):
    """A topic's share among the ``k`` nearest stories, each weighted by its cosine."""

    def __init__(self, k: int = 30) -> None:
        self.k = k

    def fit(self, X: sparse.csr_array, Y: Any) -> Self:
        self.search_ = NearestNeighbors(n_neighbors=min(self.k, X.shape[0]), metric="cosine").fit(X)
        self.topics_ = _columns(Y)
        return self

    def decision_function(self, X: sparse.csr_array) -> Array:
        graph = self.search_.kneighbors_graph(X, mode="distance")
        graph.data = 1 - graph.data
        return normalize(graph, "l1") @ self.topics_


class _OnBestWords(BaseEstimator):
    """A topic's probability, from whether a story has each of its best ``words`` by chi-squared."""

    words: int

    def _classifier(self) -> Any:
        raise NotImplementedError

    def fit(self, X: sparse.csr_array, Y: Any) -> Self:
        present = _presence(X)
        self.models_ = []
        for y in _columns(Y).T:
            best = np.argsort(-chi2(present, y)[0], kind="stable")[: self.words]
            self.models_.append((best, self._classifier().fit(present[:, best], y)))
        return self

    def decision_function(self, X: sparse.csr_array) -> Array:
        present = _presence(X)
        return np.column_stack(
            [model.predict_proba(present[:, best]) @ model.classes_ for best, model in self.models_]
        )


class NaiveBayes(_OnBestWords):
    """Bernoulli naive Bayes for each topic."""

    def __init__(self, words: int = 50) -> None:
        self.words = words

    def _classifier(self) -> BernoulliNB:
        return BernoulliNB()


class Trees(_OnBestWords):
    """A decision tree for each topic, with at least ``leaf`` stories in each leaf."""

    def __init__(self, words: int = 300, leaf: int = 5) -> None:
        self.words, self.leaf = words, leaf

    def _classifier(self) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=self.leaf, random_state=0
        )


def _columns(Y: Any) -> Array:
    return np.asarray(Y, dtype=float).reshape(len(Y), -1)


def _presence(X: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(X > 0, dtype=np.float32)
