"""The steps of a Pipeline that come before the SVM, as JSON and arrays, and back.

A transformer is restored by fitting it to one blank sample, which has scikit-learn check its
parameters and set up its private state, and then putting the stored arrays in place.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # documented, despite its name

from svmqp.core.arrays import require_memory
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.learn.storage.archive import Arrays, Header
from svmqp.learn.storage.entries import numbers, plain, require

# Each transformer that can be stored, and the arrays that it learns.
TRANSFORMERS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "StandardScaler": (preprocessing.StandardScaler, ("mean", "var", "scale")),
    "MinMaxScaler": (
        preprocessing.MinMaxScaler,
        ("min", "scale", "data_min", "data_max", "data_range"),
    ),
    "MaxAbsScaler": (preprocessing.MaxAbsScaler, ("max_abs", "scale")),
    "RobustScaler": (preprocessing.RobustScaler, ("center", "scale")),
    "Normalizer": (preprocessing.Normalizer, ()),
    "TfidfVectorizer": (TfidfVectorizer, ("idf",)),
    "ColumnTransformer": (ColumnTransformer, ()),
    "Pipeline": (Pipeline, ()),
}

# Parameters that are stored in another form, or that do not affect the result.
_APART = {"steps", "transformers", "remainder", "vocabulary", "memory", "n_jobs", "verbose"}
_TUPLES = {"feature_range", "quantile_range", "ngram_range"}
_WEIGHTING = ("norm", "use_idf", "smooth_idf", "sublinear_tf", "dtype")


def encode(step: Any, arrays: Arrays) -> Header | str:
    """The description of a fitted step, whose arrays are added to ``arrays``."""
    if step is None or isinstance(step, str):
        return step or "passthrough"
    name = type(step).__name__
    kind, learnt = TRANSFORMERS.get(name, (None, ()))
    if type(step) is not kind:
        raise InputError(
            f"A model file cannot hold the step {name}. It holds scikit-learn's "
            f"{listing(TRANSFORMERS, len(TRANSFORMERS))}; apply any other before the model."
        )
    stored: Header = {"type": name, "parameters": _parameters(step), "arrays": {}}
    if kind is Pipeline:
        return stored | {"steps": [[key, encode(part, arrays)] for key, part in step.steps]}
    require_fitted(step)
    for attribute in learnt:
        if (values := getattr(step, f"{attribute}_", None)) is not None:
            stored["arrays"][attribute] = key = f"{attribute}_{len(arrays)}"
            arrays[key] = values
    if kind is TfidfVectorizer:
        terms = sorted(step.vocabulary_, key=step.vocabulary_.get)
        return stored | {"terms": terms, "fixed_vocabulary": step.vocabulary is not None}
    stored |= {
        "n_features": step.n_features_in_,
        "feature_names": plain(getattr(step, "feature_names_in_", None)),
        "output": getattr(step, "_sklearn_output_config", {}).get("transform"),
    }
    if kind is ColumnTransformer:
        stored |= {"parts": _parts(step, stored, arrays), "sparse": bool(step.sparse_output_)}
    return stored


def require_fitted(step: Any) -> None:
    if not hasattr(step, "vocabulary_") and not hasattr(step, "n_features_in_"):
        raise InputError(f"The step {type(step).__name__} is not fitted, so it cannot be saved.")


def _parameters(step: Any) -> Header:
    """Those that are not at their defaults, so that an older scikit-learn can take the rest."""
    name, kind = type(step).__name__, type(step)
    defaults = (kind([]) if kind in (Pipeline, ColumnTransformer) else kind()).get_params(False)
    stored: Header = {}
    for key, value in step.get_params(deep=False).items():
        if key in _APART or repr(value) == repr(defaults[key]):
            continue
        if key == "input":
            raise InputError(
                f"A model file cannot hold a {name} with input={value!r}, which opens files. "
                "Read the texts yourself, and fit with input='content'."
            )
        if isinstance(value, dict):
            stored[key] = {part: plain(weight) for part, weight in value.items()}
        else:
            stored[key] = (
                np.dtype(value).name if key == "dtype" else plain(value, f"{name}'s {key}")
            )
    return stored


def _parts(step: ColumnTransformer, stored: Header, arrays: Arrays) -> list[Header]:
    """Each transformer with the columns that it was given in the fit; the remainder is last."""
    given = {name: part for name, part, _ in step.transformers} | {"remainder": step.remainder}
    parts = []
    for name, fitted, columns in step.transformers_:
        if isinstance(columns, slice):
            columns = np.ravel(_safe_indexing(_blank(stored, positions=True), columns, axis=1))
        part = given[name] if isinstance(given[name], str) else fitted
        if (place := step.output_indices_[name]).start == place.stop:
            part = "drop"  # a part with no columns is never fitted
        parts.append({"name": name, "columns": plain(columns), "step": encode(part, arrays)})
    return parts


def chain(stored: Sequence[Any], arrays: Arrays, width: int | None) -> tuple[list[Any], int | None]:
    """Steps that follow each other, and how many features they make of ``width``, if known."""
    steps = []
    for description in stored:
        step, width = _decode(description, arrays, width)
        steps.append(step)
    return steps, width


def _decode(stored: Any, arrays: Arrays, width: int | None) -> tuple[Any, int | None]:
    if stored in ("passthrough", "drop"):
        return stored, 0 if stored == "drop" else width
    kind, learnt = TRANSFORMERS[stored["type"]]
    parameters = {k: tuple(v) if k in _TUPLES else v for k, v in stored["parameters"].items()}
    require(not (_APART | {"input"}) & parameters.keys(), "parameters")
    if kind is Pipeline:
        names, descriptions = zip(*stored["steps"], strict=True)
        steps, width = chain(descriptions, arrays, width)
        return Pipeline(list(zip(names, steps, strict=True)), **parameters), width
    if kind is TfidfVectorizer:
        step, width = _vectorizer(stored, parameters), len(stored["terms"])
    else:
        require(width in (None, stored["n_features"]), "n_features")
        if kind is ColumnTransformer:
            step, width = _by_columns(stored, parameters, arrays)
        else:
            step, width = kind(**parameters).fit(_blank(stored)), stored["n_features"]
            vars(step).pop("n_samples_seen_", None)  # the blank sample's
        if stored["output"] is not None:
            step.set_output(transform=stored["output"])
    for attribute in learnt:
        if getattr(step, f"{attribute}_", None) is not None:
            setattr(step, f"{attribute}_", _learnt(stored, attribute, arrays, width or 0))
    return step, width


def _learnt(stored: Header, attribute: str, arrays: Arrays, size: int) -> Any:
    """A stored array, in the precision that it was learnt in, which the results depend on."""
    if attribute == "var" and attribute not in stored["arrays"]:
        return None  # format 1 did not keep it
    name = stored["arrays"][attribute]
    values = numbers(arrays, name, size)
    require(attribute != "scale" or bool((values > 0).all()), name)
    return values.astype(arrays[name].dtype)


def _vectorizer(stored: Header, parameters: Header) -> TfidfVectorizer:
    terms = stored["terms"]
    require(isinstance(terms, list) and all(isinstance(term, str) for term in terms), "terms")
    if "dtype" in parameters:
        parameters["dtype"] = np.dtype(parameters["dtype"]).type
    weighting = {name: parameters[name] for name in _WEIGHTING if name in parameters}
    # The other parameters come later: a fit would repeat its warnings about them.
    with np.errstate(divide="ignore"):
        step = TfidfVectorizer(vocabulary=terms, lowercase=False, **weighting).fit([""])
    fixed = step.fixed_vocabulary_ = bool(stored["fixed_vocabulary"])
    step.set_params(**{"lowercase": True, "vocabulary": terms if fixed else None} | parameters)
    step._validate_params()
    try:
        step.build_analyzer()
    except re.error:
        require(False, "token_pattern")
    return step


def _by_columns(stored: Header, parameters: Header, arrays: Arrays) -> tuple[Any, int]:
    """The ColumnTransformer and its width. Its parts are dropped in the fit, and then put in."""
    parts, blank = stored["parts"], _blank(stored)
    listed = [part for part in parts if part["name"] != "remainder"]
    kept = {part["name"]: "passthrough" for part in parts if part["step"] == "passthrough"}
    outline = [(part["name"], kept.get(part["name"], "drop"), part["columns"]) for part in listed]
    # The fit makes a private note of whether the remainder is dropped, which must be true.
    used = any(part["name"] == "remainder" and part["step"] != "drop" for part in parts)
    step = ColumnTransformer(outline, remainder="passthrough" if used else "drop", **parameters)
    step.fit(blank)
    restored, width = {}, 0
    step.output_indices_ = {"remainder": slice(0, 0)}
    for part, (name, _, columns) in zip(parts, step.transformers_, strict=True):
        given = np.size(_safe_indexing(blank, columns, axis=1))
        restored[name], made = _decode(part["step"], arrays, given)
        step.output_indices_[name] = slice(width, width := width + (made or 0))
    step.transformers_ = [
        (name, own if name in kept else restored[name], columns)
        for name, own, columns in step.transformers_
    ]
    step.transformers = [(name, restored[name], columns) for name, _, columns in outline]
    step.remainder, step.sparse_output_ = restored.get("remainder", "drop"), bool(stored["sparse"])
    return step, width


def _blank(stored: Header, positions: bool = False) -> Any:
    """One sample with the step's columns, which holds zeros, or else their ``positions``."""
    d, names = stored["n_features"], stored["feature_names"]
    require_memory(64 * d, f"A step with {d:,} features", "Load it on a larger one.")
    row = (np.arange(d) if positions else np.zeros(d))[None]
    return row if names is None else pd.DataFrame(row, columns=names)
