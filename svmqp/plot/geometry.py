"""The geometry behind an SVM: rival separators, the classes' convex hulls, and feature space."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from scipy.spatial import ConvexHull, QhullError

from svmqp.core.arrays import Array, dense
from svmqp.errors import InputError, NotSeparableError
from svmqp.kernels import KernelLike, Linear
from svmqp.plot import style
from svmqp.plot.polygon import HalfPlanes, chord
from svmqp.plot.svm import Drawn, as_solution, circle, data_of, flagged, samples
from svmqp.svm.data import Data
from svmqp.svm.models import HardMarginPrimal

_GRID = 121  # points a side at which a decision function is traced
_RIVALS = (style.INK, style.GREEN, style.PINK, style.AMBER, style.SKY)  # not the classes' colours
_HEIGHT, _TURN = 28.0, 9.0  # degrees: the eye looks down, and nearly along the plane


def separators(X: Any, y: Any, rivals: Mapping[Any, Any], ax: Axes | None = None) -> Axes:
    """Samples ``X`` (n, 2), and the boundary ``f = 0`` of each of ``rivals``, by name.

    A rival is anything with a ``decision_function``: a solution, a perceptron or an estimator.
    """
    _planar(X, y)
    if not isinstance(rivals, Mapping):
        raise InputError("rivals must be a dict from a name to a solution or a perceptron.")
    ax = samples(X, y, ax)
    u, v = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    for k, (name, rival) in enumerate(rivals.items()):
        f = rival.decision_function(np.column_stack([u.ravel(), v.ravel()])).reshape(u.shape)
        curves: Any = contour_generator(u, v, f).lines(0)
        look: dict[str, Any] = {"colors": _RIVALS[k % 5], "linestyles": style.DASHES[k % 4]}
        ax.add_collection(LineCollection(curves, **look, lw=1.7, label=style.literal(name)))
    return style.finish(ax, ax.get_xlabel(), ax.get_ylabel(), columns=2)


def hulls(X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Each class's convex hull, for ``X`` (n, 2), with the hard margin that the two decide.

    If the hulls are apart, the boundary bisects their nearest points, ``2 sum alpha_i x_i / sum
    alpha`` over each class. If they meet, a common point is tied to the samples that it averages.
    """
    points, signs = _planar(X, y)
    ax = samples(X, y, ax)
    for colour, sign in zip(style.COLOURS, (-1, 1), strict=False):
        ax.fill(*_hull(points[signs == sign]).T, fc=(colour, 0.12), ec=(colour, 0.6), zorder=1)
    try:
        solution = HardMarginPrimal(X, y).solve()
    except NotSeparableError as error:
        ties = [np.array([error.point, x]) for x in points[error.proof > 0]]
        ax.plot(*error.point, "*", ms=15, color=style.INK, mec="w", label="common point", zorder=5)
        ax.add_collection(LineCollection(ties, colors=style.INK, lw=0.9))
        circle(ax, points[error.proof > 0], "what it averages")
        title = "The hulls meet: no margin"
    else:
        shares = 2 * solution.alpha / solution.alpha.sum()
        ends = np.array([(shares * (signs == sign)) @ points for sign in (-1, 1)])
        low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
        across = ends[1] - ends[0]
        line = chord(across, across @ ends.mean(axis=0), low, high)
        ax.plot(*line.T, color=style.INK, label="boundary")
        look: dict[str, Any] = {"color": style.GREEN, "lw": 2.2, "ms": 9, "mew": 2, "zorder": 5}
        ax.plot(*ends.T, "x-", **look, label="nearest points")
        title = f"The hulls are {2 * solution.margin:.3g} apart"
    return style.finish(ax, ax.get_xlabel(), ax.get_ylabel(), title, columns=2)


def lifting(
    solution: Drawn,
    ax: Axes | None = None,
    *,
    X: Any = None,
    y: Any = None,
    kernel: KernelLike | None = None,
) -> Axes:
    """The samples in a feature space of three dimensions, and the flat boundary between them.

    The kernel must have three explicit features, as ``(x.z)^2`` has in the plane. A given ``ax``
    is replaced by a three-dimensional Axes in the same place, which is returned. The other
    arguments are those of ``boundary``.
    """
    solution = as_solution(solution, X, y, kernel)
    data_of(solution, two_classes=True)
    model, w = solution.model, solution.w
    if w is None or w.size != 3 or not w.any():
        raise InputError(
            "Lifting needs a non-zero w of three features, as Polynomial(degree=2, coef0=0) "
            "gives for samples in the plane."
        )
    features = dense(model.kernel.features(model.X))
    # The feature that matters least goes upright, so that the plane stands like a wall.
    order = np.roll(np.arange(3), 2 - np.argmin(np.abs(w) * np.ptp(features, axis=0)))
    features, w = features[:, order], w[order]
    flat = style.panel(ax)
    space: Any = flat.figure.add_subplot(flat.get_subplotspec(), projection="3d", proj_type="ortho")
    flat.remove()
    for k, label in enumerate(model.classes):
        look = {"color": style.COLOURS[k], "marker": style.MARKERS[k], "ms": 4.5, "mec": "white"}
        name = f"class {style.literal(label)}"
        space.plot(*features[model.y == 2 * k - 1].T, ls="", mew=0.4, **look, label=name)
    if len(wall := _section(w, solution.b, features.min(axis=0), features.max(axis=0))):
        plane = Poly3DCollection([wall], fc=(style.GREY, 0.25), ec=style.INK, label="boundary")
        space.add_collection3d(plane)
    normal = w * np.ptp(features, axis=0)
    space.view_init(_HEIGHT, np.degrees(np.arctan2(normal[0], -normal[1])) + _TURN)
    space.locator_params(nbins=4)
    x_name, y_name, z_name = (rf"$\phi_{k + 1}(x)$" for k in order)
    space.set_zlabel(z_name)
    return style.finish(space, x_name, y_name, flagged("In feature space", solution))


def _planar(X: Any, y: Any) -> tuple[Array, Array]:
    data = Data.of(X, y, Linear(), 1.0, True)
    if data.X.shape[1] != 2:
        raise InputError(f"This figure needs samples with 2 features, not {data.X.shape[1]}.")
    return dense(data.X), data.y


def _hull(points: Array) -> Array:
    """The corners (k, 2) in order; points on one line give its two ends."""
    try:
        return points[ConvexHull(points).vertices]
    except QhullError:
        return points[np.lexsort(points.T)[[0, -1]]]


def _section(w: Array, b: float, low: Array, high: Array) -> Array:
    """The corners (k, 3), in order, of the part of the plane ``w.x + b = 0`` within a box."""
    solved = int(np.argmax(np.abs(w)))
    given = np.arange(3) != solved
    slope, height = -w[given] / w[solved], -b / w[solved]
    limits = np.array([high[solved] - height, height - low[solved]])
    shadow = HalfPlanes(np.array([slope, -slope]), limits, np.arange(2)).clip(
        low[given], high[given]
    )
    return np.insert(shadow, solved, shadow @ slope + height, axis=1)
