"""LIBSVM's sparse format, read by scikit-learn: ``label index:value index:value ...`` a line."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from svmqp.core.files import open_text, quoted
from svmqp.errors import InputError, warn
from svmqp.io.data.dataset import Dataset, Schema, as_classes

MAX_FEATURES = 100_000_000

_LINE = re.compile(r"([^\s,;]+|\d+(,\d+)+)(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)+")


def is_libsvm(lines: list[str]) -> bool:
    """Whether a file that starts with these lines is in LIBSVM's format."""
    samples = [text for line in lines if len((text := line.split("#")[0].strip()).split()) > 1]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in samples) > len(samples)


def read_libsvm(path: Path, encoding: str | None, like: Schema | None = None) -> Dataset:
    """The file's samples; with ``like``, numbered as that file's features and just as wide."""
    X, y = _load(path, encoding)
    has_zero = bool(X.nnz) and X.indices.min() == 0
    zero_based = like["zero_based"] if like else bool(has_zero)
    if has_zero and not zero_based:
        raise InputError(f"{path} counts its features from 0, but the training file did from 1.")
    X = X if zero_based else X[:, 1:]
    width = like["n_features"] if like else X.shape[1]
    if X.shape[1] > width:
        warn(
            f"{path} has {X.shape[1]:,} features and the training file had {width:,}. The "
            f"{X[:, width:].nnz:,} values in the others are left out.",
            UserWarning,
        )
    X.resize(X.shape[0], width)
    parts = X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)  # as scikit-learn needs
    schema = {"format": "libsvm", "n_features": int(width), "zero_based": zero_based}
    return Dataset(sparse.csr_array(parts, shape=X.shape), as_classes(y), schema)


def _load(path: Path, encoding: str | None) -> Any:
    with open_text(path, encoding) as stream:
        try:
            X, y = load_svmlight_file(_Encoded(stream), zero_based=True)
            if np.isfinite(X.data).all() and np.isfinite(y).all() and X.shape[1] <= MAX_FEATURES:
                return X, y
        except (InputError, UnicodeError):
            raise
        except (ValueError, OverflowError):
            pass  # scikit-learn names no line, so look for it
    with open_text(path, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if fault := _fault(line.split("#")[0].split()):
                raise InputError(f"{path}, line {number}: {fault}")
    raise InputError(f"{path} is not in LIBSVM's format: label index:value index:value ...")


class _Encoded:
    """Text as the file of bytes that scikit-learn wants, which it reads line by line."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.read = stream, stream.read

    def __iter__(self) -> Any:
        return map(str.encode, self._stream)


def _fault(words: list[str]) -> str | None:
    if words and not _is_finite(words[0]):
        return f"the label must be one number, not {quoted(words[:1])} (use 0 if it is unknown)."
    last = -1
    for word in words[1:]:
        index, _, value = word.partition(":")
        if index == "qid":
            continue
        if not index.isdecimal() or not _is_finite(value):
            return f"{quoted([word])} is not an index, a colon and a finite number."
        if len(index) > 18 or int(index) >= MAX_FEATURES:
            return f"the index in {quoted([word])} is not below the limit, {MAX_FEATURES:,}."
        if int(index) <= last:
            return f"the indices must increase, but {index} follows {last}."
        last = int(index)
    return None


def _is_finite(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
