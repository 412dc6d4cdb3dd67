"""``SVC`` on small data, on many classes and on sparse text, beside scikit-learn's."""

import lzma
import pickle
from functools import partial

import numpy as np
import pandas as pd
from sklearn import datasets, svm
from sklearn.feature_extraction.text import TfidfVectorizer

import svmqp
from benchmarks.everyday.measure import Row, apart, side_by_side
from benchmarks.svm_problems import DATA

SETTINGS = (1, 1), (10, 1), (100, 0.25), (0.3, 4)  # C, and gamma as a multiple of "scale"
_LONG = 10.0  # seconds of one run of both, beside which a fresh process costs nothing


def read(name):
    with lzma.open(DATA / f"{name}.xz") as file:
        X, y = datasets.load_svmlight_file(file)
    return X.toarray(), y


def enlarged(X, y):
    """Ten jittered copies of each sample."""
    noise = np.random.default_rng(0).normal(size=(10 * len(X), X.shape[1]))
    return np.tile(X, (10, 1)) + 0.1 * X.std(axis=0) * noise, np.tile(y, 10)


def head(X, y, n):
    """A function that gives the first ``n`` samples, and that pickles."""
    return partial(tuple, (X[:n], y[:n]))


def ours(kind, parameters, data):
    return not getattr(svmqp, kind)(**parameters).fit(*data).fit_status_


def theirs(kind, parameters, data):
    return getattr(svm, kind)(**parameters).fit(*data)


def compared(work, setting, target, X, y, weighed, kind="SVC", **parameters):
    """The row for one fit, with its memory if it is ``weighed``. A long one is run only there."""
    sides = [partial(side, kind, parameters) for side in (ours, theirs)]
    times, memory = (), ()
    if weighed:
        step = max(len(y) // 150, 1)
        times, memory = apart(*sides, head(X, y, None), head(X[::step], y[::step], None))
    if sum(times) < _LONG:
        times = side_by_side(*(partial(side, (X, y)) for side in sides))
    return Row(work, setting, "scikit-learn", *times, target, memory=memory)


def stories(count):
    """Reuters stories of the 20 commonest first topics, as 55,000 words and pairs of words."""
    train = svmqp.load_reuters(DATA.parent / "reuters21578.tar.gz").train
    topics = pd.Series([topics[0] if topics else None for topics in train.topics])
    common = topics[topics.isin(topics.value_counts().index[:20])]
    chosen = common.iloc[np.argsort(common.groupby(common).cumcount(), kind="stable")[:count]]
    words = TfidfVectorizer(ngram_range=(1, 2), max_features=55_000)
    return words.fit_transform([train.texts[i] for i in chosen.index]), chosen.to_numpy(str)


def sets(larger):
    """Each one's name, data and target.

    Ten times the whole of letter.scale would take minutes, so there ``larger`` adds a tenth.
    """
    letters, digits = read("letter.scale"), datasets.load_digits(return_X_y=True)
    for name, data, target in [
        ("iris", datasets.load_iris(return_X_y=True), 2),
        ("heart_scale", read("heart_scale"), 1),
        ("digits, 10 classes", digits, 1),
        ("500 digits, 10 classes", [part[:500] for part in digits], 1.5),
        ("800 letters, 26 classes", [part[:800] for part in letters], 1.5),
    ]:
        yield (f"ten times {name}", enlarged(*data), target) if larger else (name, data, target)
    if larger:
        tenth = [part[: len(part) // 10] for part in letters]
        yield "a tenth of letter.scale, 26 classes", tenth, None
    yield f"{'the whole of ' * larger}letter.scale, 26 classes", letters, 0.33


def rows(larger):
    """Memory is measured at the first setting."""
    ours("SVC", {}, datasets.load_iris(return_X_y=True))  # loads the compiled code
    for name, (X, y), target in sets(larger):
        for k, (C, factor) in enumerate(SETTINGS[:2] if larger else SETTINGS):
            gamma = "scale" if factor == 1 else factor / X.shape[1] / X.var()
            setting = f"C = {C}, gamma = {factor} scale"
            yield compared(f"SVC on {name}", setting, target, X, y, k == 0, C=C, gamma=gamma)
    irises = [part[50:] for part in datasets.load_iris(return_X_y=True)]
    digits = [part[:500] for part in datasets.load_digits(return_X_y=True)]
    for kind, name, data in ("SVC", "100 irises", irises), ("NuSVC", "500 digits", digits):
        work = f"{kind} on {'ten times ' * larger}{name}"  # as given, the batch takes neither
        yield compared(work, "defaults", None, *(enlarged(*data) if larger else data), True, kind)
    X, y = stories(7000 if larger else 2000)
    work = f"linear SVC on {len(y):,} texts of 20 classes, {X.shape[1]:,} features"
    for C in (1,) if larger else (1, 30):
        yield compared(work, f"C = {C}", 0.5, X, y, C == 1, C=C, kernel="linear")
    sizes = (len(pickle.dumps(k.SVC(kernel="linear").fit(X, y))) / 1e6 for k in (svmqp, svm))
    yield Row(work, "size, pickled", "scikit-learn", *sizes, 3, "MB")
