"""How far a model that scikit-learn has fitted is from the optimum of its own problem."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC

from svmqp.boxqp.check import severity
from svmqp.core.arrays import Indices, frozen
from svmqp.core.certificate import CONDITIONS, Certificate
from svmqp.core.deadline import OUT_OF_TIME
from svmqp.core.options import Options
from svmqp.core.report import Displayed, Report, Section
from svmqp.errors import InputError, warn
from svmqp.learn.audit import liblinear, libsvm
from svmqp.learn.audit.finding import Finding, Training, samples_for


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Displayed):
    """What ``audit`` returns.

    Of the ``compared`` samples, those at the positions ``disagreements`` get another label from the
    optimum than from the fitted model. ``notes`` says what might explain a poor result.
    """

    disagreements: Indices
    compared: int
    notes: tuple[str, ...]
    _findings: tuple[Finding, ...]
    _title: str

    @property
    def certificate(self) -> Certificate:
        """The fitted model's gap and KKT residuals; of several binary problems, the worst's."""
        return self._worst.certificate

    @property
    def certificates(self) -> dict[str, Certificate]:
        """The fitted model's certificate on each binary problem, by a name such as "a vs b"."""
        return {finding.name: finding.certificate for finding in self._findings}

    @property
    def optimum(self) -> Certificate:
        """The weakest certificate of the optima that the model was compared with."""
        return max((finding.optimum for finding in self._findings), key=severity)

    @property
    def differing(self) -> int:
        """How many predictions differ from the optimum's."""
        return self.disagreements.size

    def table(self) -> pd.DataFrame:
        """A row a binary problem: the model's ``objective``, the ``optimum``, and the certificate.

        Two more columns are in units of the margin, which no ``C`` inflates. ``margin_violation``
        is the furthest that a ``y f(x)`` is from where its alpha requires (NaN for a LinearSVC,
        which has no alpha), and ``score_error`` the largest ``|f(x) - f*(x)|`` on the training set.
        """
        rows = {
            finding.name: {
                "objective": finding.certificate.primal_objective,
                "optimum": finding.optimum.primal_objective,
                **{
                    name: getattr(finding.certificate, name)
                    for name in ("relative_gap", *CONDITIONS)
                },
                "margin_violation": finding.violation,
                "score_error": finding.score_error,
            }
            for finding in self._findings
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("problem")

    @property
    def _worst(self) -> Finding:
        return max(self._findings, key=lambda finding: severity(finding.certificate))

    def _report(self) -> Report:
        largest, count = self.table().max(), len(self._findings)
        best = "certified optimum's" if self.optimum.ok else "best point's, which is NOT certified"
        errors = f"Scores are within {largest['score_error']:.1e} of the optimum's"
        if not np.isnan(violation := largest["margin_violation"]):
            errors += f"; margins violate KKT by at most {violation:.1e}"
        text = [
            f"{self.differing:,} of {self.compared:,} predictions differ from the {best}",
            errors,
            *self.notes,
            *[f"The worst of {count:,} binary problems is {self._worst.name}:"] * (count > 1),
        ]
        return Report(self._title, [Section("Audit", text), self.certificate._section()])


def audit(
    fitted: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    X_test: Any = None,
    tol: float = 1e-9,
    time_limit: float | None = None,
) -> Audit:
    """The true gap and KKT residuals of a fitted scikit-learn ``SVC`` or ``LinearSVC``.

    It may be the last step of a Pipeline, or the best estimator of a search. ``X`` (n, d), ``y``
    and ``sample_weight`` (n,) must be those it was fitted on. Each binary problem is solved and
    certified at ``tol``, and the two models' predictions are compared on ``X_test``, or else ``X``.
    After ``time_limit`` seconds the best points found stand in for the optima, with a warning.
    """
    options = Options.of(tol=tol, time_limit=time_limit)
    model, X, X_test = _unwrapped(fitted, X, X_test)
    library = libsvm if isinstance(model, SVC) else liblinear
    training = Training.of(model, X, y, sample_weight)
    new = training.X if X_test is None else samples_for(model, X_test, "X_test")
    findings = library.examine(model, training, new, options)
    ours = model.classes_[library.predict(model, np.array([f.scores for f in findings]))]
    try:
        theirs = model.predict(X if X_test is None else X_test)
    except (TypeError, ValueError) as error:
        raise InputError(f"The fitted model cannot predict these samples: {error}") from None
    title = f"Audit of {type(model).__name__}(C={model.C:g}) on {training.which.size:,} samples"
    notes = tuple(library.notes(model, training, findings))
    report = Audit(frozen(np.flatnonzero(ours != theirs)), ours.size, notes, tuple(findings), title)
    if not report.optimum.ok:
        advice = "Raise tol, or standardise the features and refit."
        warn(
            f"The point that the model is compared with is not certified at tolerance {tol:g}: "
            f"{report.optimum.shortfall()}. {OUT_OF_TIME if options.deadline.passed else advice}"
        )
    return report


def _unwrapped(fitted: Any, X: Any, X_test: Any) -> tuple[SVC | LinearSVC, Any, Any]:
    """The SVM inside any searches and pipelines, and the samples as they reach it."""
    name = type(fitted).__name__
    if hasattr(fitted, "best_estimator_"):
        return _unwrapped(fitted.best_estimator_, X, X_test)
    if isinstance(fitted, Pipeline):
        if len(fitted) > 1 and hasattr(fitted, "classes_"):
            X, X_test = (None if Z is None else fitted[:-1].transform(Z) for Z in (X, X_test))
        return _unwrapped(fitted[-1], X, X_test)
    if not isinstance(fitted, SVC | LinearSVC):
        own = type(fitted).__module__.startswith("svmqp.")
        raise InputError(
            f"audit takes scikit-learn's SVC or LinearSVC, fitted, not this {name}."
            + " svmqp's own fits already carry their certificates." * own
        )
    if not hasattr(fitted, "classes_"):
        raise InputError(f"This {name} is not fitted; call its fit(X, y) first.")
    return fitted, X, X_test
