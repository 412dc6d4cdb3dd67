"""The SVM explorer."""

from __future__ import annotations

import math
from html import escape
from typing import Any

import numpy as np

from svmqp import examples
from svmqp.core.arrays import as_vector, dense
from svmqp.core.driver import Stop, drive
from svmqp.core.options import Options
from svmqp.core.typeset import listing
from svmqp.errors import InputError, NotSeparableError
from svmqp.kernels import Gaussian, Linear, Polynomial
from svmqp.plot import style
from svmqp.plot.explorers.base import Explorer, pairs, verdict
from svmqp.plot.svm import boundary, circle, multipliers, samples
from svmqp.svm import solving
from svmqp.svm.failure import not_separable
from svmqp.svm.models import KernelDual
from svmqp.svm.solution import SVMSolution

_KERNELS = {
    "linear": lambda gamma: Linear(),
    "quadratic": lambda gamma: Polynomial(2, gamma),
    "cubic": lambda gamma: Polynomial(3, gamma),
    "Gaussian": Gaussian,
}
_STEPS = [float(f"{m}e{e}") for e in range(-3, 4) for m in (1, 2, 5)][:-2]
_SECONDS = 2.0  # a slider must answer, even where the problem is too ill-conditioned to certify


def svm_explorer(X: Any = None, y: Any = None) -> SVMExplorer:
    """Controls for ``C``, the kernel, ``gamma`` and the points ``X`` (n, 2) with labels ``y``.

    It shows the boundary, the multipliers and the gap, or the proof that no hard margin exists.
    """
    return SVMExplorer(*(examples.overlapping(40) if X is None else (X, y)))


class SVMExplorer(Explorer):
    """Its settings are ``kernel``, ``C``, ``gamma``, and the chosen ``point`` at ``x1``, ``x2``."""

    _columns = 2

    def __init__(self, X: Any, y: Any) -> None:
        model = KernelDual(X, y)
        if model.X.shape[1] != 2:
            raise InputError(f"The explorer needs 2 features, not {model.X.shape[1]}.")
        self.X, self.classes = dense(model.X).copy(), model.classes
        self.y = self.classes[(model.y > 0).astype(int)]
        super().__init__(kernel="linear", C=1.0, gamma=1.0, point=0, **self._place(0))

    def update(self, **changes: Any) -> None:
        if "point" in changes:
            if changes["point"] not in range(len(self.y)):
                raise InputError(f"point must be from 0 to {len(self.y) - 1}.")
            changes = self._place(changes["point"]) | changes
        super().update(**changes)

    def add(self, label: Any, at: Any = None) -> None:
        """Add a point of class ``label``, by default in the middle, and choose it for moving."""
        if label not in list(self.classes):
            raise InputError(f"The label must be one of {self.classes.tolist()}, not {label!r}.")
        place = self.X.mean(axis=0) if at is None else as_vector(at, "at", 2, "feature")
        self.X, self.y = np.vstack([self.X, place]), np.append(self.y, label)
        if "controls" in vars(self):
            self.controls["point"].max = len(self.y) - 1
        self.update(point=len(self.y) - 1)

    def _place(self, point: int) -> dict[str, float]:
        return {"x1": float(self.X[point, 0]), "x2": float(self.X[point, 1])}

    def _controls(self, widgets: Any) -> dict[str, Any]:
        from svmqp.plot.explorers.slider import Slider, round_numbers

        width = "60px"
        look = {"style": {"description_width": width}}
        controls = {
            "kernel": widgets.Dropdown(options=list(_KERNELS), description="kernel", **look),
            "point": widgets.IntSlider(max=len(self.y) - 1, description="point", **look),
        }
        scales = {"C": [*_STEPS, math.inf], "gamma": _STEPS}
        for (name, notches), feature, column in zip(
            scales.items(), ("x1", "x2"), self.X.T, strict=True
        ):
            reach = (np.ptp(column) or abs(column[0]) or 1.0) / 2
            places = round_numbers(column.min() - reach, column.max() + reach)
            controls[name] = Slider(name, notches, width)
            controls[feature] = Slider(feature, places, width)
        for side, label in zip(("negative", "positive"), self.classes, strict=True):
            button = controls[f"add {side}"] = widgets.Button(description=f"Add to class {label}")
            button.on_click(lambda _, label=label: self.add(label))
        return controls

    def _solve(self, settings: dict[str, Any]) -> None:
        if settings["kernel"] not in _KERNELS:
            raise InputError(f"kernel must be one of {list(_KERNELS)}.")
        X = self.X.copy()
        X[settings["point"]] = settings["x1"], settings["x2"]
        model = KernelDual(
            X, self.y, _KERNELS[settings["kernel"]](settings["gamma"]), settings["C"]
        )
        self.X = X
        # Not model.solve(), whose warnings and errors are worded for a program.
        data = model._data
        self._outcome = outcome = drive(solving.form_of(data, Options.of(time_limit=_SECONDS)))
        if outcome.proof is None:
            self.solution = SVMSolution._of(model, outcome.answer, outcome.solver, outcome.log)
            self.error = None
        else:
            self.solution, self.error = None, not_separable(data, outcome.proof)

    def _draw(self) -> str:
        left, right = self.figure.axes
        left.plot(*self.X[self.settings["point"]], "+", ms=18, color=style.PINK, label="chosen")
        if isinstance(self.error, NotSeparableError):
            return self._draw_proof(self.error)
        s = self.solution
        boundary(s, left)
        multipliers(s, right)
        if not s.certificate.ok:
            return f"{verdict(s.certificate)}<br>{escape(self._reason())}<br>{self._remedy()}"
        free = s.table().query("role == 'free support vector'")["alpha"]
        shown = pairs(free.index[:8].map("α[{}]".format), free[:8]) + ", …" * (len(free) > 8)
        at_c = f"{s.support.size - len(free)} at C, and " * math.isfinite(self.settings["C"])
        return f"{verdict(s.certificate)}<br>Support vectors: {at_c}{len(free)} free. {shown}"

    def _reason(self) -> str:
        """Why the answer is not certified."""
        certificate, table = self.solution.certificate, self.solution.certificate.table()
        excesses = [f"{name} is {r:.0e}" for name, r in table["residual"][~table["holds"]].items()]
        shortfall = listing(excesses) if excesses else certificate.shortfall()
        if self._outcome.stop is Stop.TIME_LIMIT:
            cause = f"The solver ran out of its {_SECONDS:g} seconds."
        elif self.solution.support.size:
            cause = (
                f"The multipliers reach {self.solution.alpha.max():.2g}, so f(x) is a small "
                "difference of large terms, and rounding spoils it."
            )
        else:
            cause = "The problem is so ill-conditioned that no solver found a better point than 0."
        return f"The tolerance is {certificate.tol:g}, but {shortfall}. {cause}"

    def _remedy(self) -> str:
        """Which control to move, for an answer that is not certified."""
        kernel, gamma = self.settings["kernel"], self.settings["gamma"]
        if kernel != "linear" and gamma * self.X.var(axis=0).sum() < 1:
            return "Lower C, or raise gamma: at this gamma the kernel hardly tells points apart."
        return "Lower C, or lower gamma." if kernel in ("quadratic", "cubic") else "Lower C."

    def _draw_proof(self, error: NotSeparableError) -> str:
        left, right = self.figure.axes
        used = np.flatnonzero(error.proof)
        circle(left, self.X[used], "in the proof")
        if self.settings["kernel"] == "linear":
            left.plot(*error.point, "*", ms=15, color=style.INK, label="in both hulls", zorder=5)
        samples(self.X, self.y, left).set_title("No hard margin exists", fontsize="medium")
        for k, label in enumerate(self.classes):
            side = used[self.y[used] == label]
            right.vlines(side, 0, error.proof[side], color=style.COLOURS[k])
            look: dict[str, Any] = {"color": style.COLOURS[k], "marker": style.MARKERS[k]}
            right.scatter(side, error.proof[side], **look, label=f"class {style.literal(label)}")
        style.finish(right, "sample", "weight", "The proof: both classes average to one point")
        weights = pairs(map("weight[{}]".format, used), error.proof[used])
        assert self._outcome.proof is not None
        space = " in the kernel's feature space" * (self.settings["kernel"] != "linear")
        return (
            f"<b>Proved not separable:</b> the two classes' convex hulls share a point{space}. "
            f"With these weights, each class averages to it.{self._outcome.proof.caveat}<br>"
            f"{weights}<br>Lower C from inf, choose another kernel, or move a circled point."
        )
