"""An estimator as a header and arrays of format 1."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from svmqp.core.arrays import Matrix
from svmqp.errors import InputError
from svmqp.kernels import Kernel
from svmqp.learn.machine import Record
from svmqp.learn.storage.archive import Arrays, Header
from svmqp.learn.storage.vocabulary import KERNELS, MEASURES, PARAMETERS
from svmqp.learn.svc import SVC


def estimator(model: Any) -> tuple[Header, Arrays]:
    scaler, svc = parts(model)
    if not svc.__sklearn_is_fitted__():
        raise InputError("This SVC is not fitted yet, so there is nothing to save.")
    machine = svc._machine
    names = getattr(scaler or svc, "feature_names_in_", None)
    header: Header = {
        "estimator": "SVC",
        "parameters": _parameters(svc._as_fitted()),
        "strategy": machine.scheme.strategy,
        "kernel": _kernel(machine.kernel),
        "n_samples": machine.shape[0],
        "n_features": machine.shape[1],
        "feature_names": None if names is None else list(names),
        "steps": [name for name, _ in model.steps] if model is not svc else None,
        "problems": [_record(record) for record in machine.records],
    }
    arrays: Arrays = {
        "classes": _classes(svc.classes_),
        "class_weight": svc.class_weight_,
        "support": machine.support.astype(np.int64),
        "n_support": machine.n_support.astype(np.int64),
        "b": machine.b,
        **_matrix("beta", machine.beta),
        **_matrix("vectors", machine.vectors),
        **_matrix("w", machine.w),
    }
    if scaler is not None:
        arrays |= _matrix("mean", scaler.mean_ if scaler.with_mean else None)
        arrays |= _matrix("scale", scaler.scale_)
    return header, arrays


def parts(model: Any) -> tuple[StandardScaler | None, SVC]:
    """The scaler, if there is one, and the SVC."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    if [type(step) for step in steps] in ([SVC], [StandardScaler, SVC]):
        return steps[0] if len(steps) == 2 else None, steps[-1]
    found = ", ".join(f"{type(s).__module__.partition('.')[0]}.{type(s).__name__}" for s in steps)
    advice = " Save its best_estimator_." if hasattr(model, "best_estimator_") else ""
    raise InputError(
        "A model file holds a svmqp.SVC, alone or after a StandardScaler in a Pipeline; it cannot "
        f"hold {found}.{advice}"
    )


def _parameters(svc: SVC) -> Header:
    weights: Any = svc.class_weight
    if isinstance(weights, dict):  # JSON's keys could only be text
        weights = [[_plain(label), _plain(weight)] for label, weight in weights.items()]
    return {name: _plain(getattr(svc, name)) for name in (*PARAMETERS, "C", "time_limit")} | {
        "kernel": svc.kernel if isinstance(svc.kernel, str) else None,
        "class_weight": weights,
        **({} if svc.indefinite == "error" else {"indefinite": svc.indefinite}),
    }


def _kernel(kernel: Kernel) -> Header:
    for name, (kind, fields) in KERNELS.items():
        if type(kernel) is kind:
            return {"name": name} | {field: _plain(getattr(kernel, field)) for field in fields}
    raise InputError(
        "A kernel of your own is code, which a model file never holds. Build it from "
        "svmqp.kernels, or fit with kernel='precomputed'."
    )


def _record(record: Record) -> Header:
    proof = {name: _plain(getattr(record.certificate, name)) for name in MEASURES}
    if record.certificate.assumptions:
        proof["assumptions"] = list(record.certificate.assumptions)
    if record.certificate._doubt:
        proof["doubt"] = record.certificate._doubt
    return {
        "samples": record.samples,
        "norm": _plain(record.norm),
        "solver": record.solver,
        "certificate": proof | {"worst": record.certificate.worst._asdict()},
    }


def _plain(value: Any) -> Any:
    """The value as strict JSON can hold it, which has no number for infinity."""
    if isinstance(value, Kernel):
        return _kernel(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    try:
        return float(value) if math.isfinite(value) else str(float(value))
    except TypeError:
        raise InputError(f"A model file cannot hold the value {value!r}.") from None


def _classes(classes: NDArray[Any]) -> NDArray[Any]:
    """Python strings, which NumPy would pickle, become its own."""
    stored = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    if stored.dtype.hasobject or stored.tolist() != classes.tolist():
        raise InputError(f"A model file holds numbers or text as classes, not {classes!r}.")
    return stored


def _matrix(name: str, matrix: Matrix | None) -> Arrays:
    if not isinstance(matrix, sparse.csr_array):
        return {} if matrix is None else {name: np.asarray(matrix, np.float64)}
    return {
        f"{name}_data": matrix.data,
        f"{name}_indices": matrix.indices.astype(np.int64),
        f"{name}_indptr": matrix.indptr.astype(np.int64),
    }
