"""Stories as word vectors, and their topics as columns of 0 and 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.io.reuters import Reuters, Stories


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Word vectors ``X`` (n, d) of unit length, and topics ``Y`` (n, k), to train and to test on.

    Each ``Y`` is a DataFrame of 0 and 1, by story number and topic, with the topics in order of
    their training stories, most first. ``words`` (d,) names the columns of ``X``.
    """

    X_train: sparse.csr_array
    Y_train: pd.DataFrame
    X_test: sparse.csr_array
    Y_test: pd.DataFrame
    words: NDArray[Any]

    def __repr__(self) -> str:
        return (
            f"{len(self.Y_train):,} training and {len(self.Y_test):,} test stories, "
            f"{self.words.size:,} words, {self.Y_train.shape[1]} topics"
        )


def vectorise(corpus: Reuters, topics: int | Sequence[str] | None = None) -> Task:
    """The task of finding these ``topics``: a list, the commonest so many, or by default all.

    A word that occurs ``tf`` times in a story, and in ``df`` of the ``n`` training stories, weighs
    ``(1 + ln tf) (1 + ln((1 + n) / (1 + df)))`` before the vector is scaled to length 1. English
    stop words and words in fewer than three training stories are left out.
    """
    Y = _indicator(corpus.train, corpus.topics)
    names = _chosen(Y.sum().sort_values(ascending=False, kind="stable").index.tolist(), topics)
    words = TfidfVectorizer(sublinear_tf=True, min_df=3, stop_words="english")
    X_train = sparse.csr_array(words.fit_transform(corpus.train.texts)).sorted_indices()
    X_test = sparse.csr_array(words.transform(corpus.test.texts))
    Y_test = _indicator(corpus.test, names)
    return Task(X_train, Y[names], X_test, Y_test, words.get_feature_names_out())


def _chosen(known: list[str], topics: int | Sequence[str] | None) -> list[str]:
    if topics is None:
        return known
    if isinstance(topics, int | np.integer):
        if not 1 <= topics <= len(known):
            raise InputError(f"topics must be from 1 to {len(known)}, not {topics}.")
        return known[:topics]
    wanted = [topics] if isinstance(topics, str) else list(topics)
    if not wanted or not set(wanted) <= set(known):
        raise InputError(f"topics must be some of {listing(known, 10)}, not {wanted}.")
    return [topic for topic in known if topic in wanted]


def _indicator(stories: Stories, topics: list[str]) -> pd.DataFrame:
    rows = [[topic in own for topic in topics] for own in stories.topics]
    index, columns = pd.Index(stories.ids, name="story"), pd.Index(topics, name="topic")
    return pd.DataFrame(np.array(rows, np.int64), index, columns)
