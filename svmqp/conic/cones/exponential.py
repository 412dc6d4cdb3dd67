"""The exponential cone: the closure of ``y exp(x / y) <= t`` with ``y > 0``.

Its boundary is made of the rays ``(r, 1, exp r)``, and the dual's of their normals
``(-1, r - 1, exp -r)``. So a projection is a search for one number, ``r`` (Friberg 2023).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from svmqp.conic.cones.base import Cone, Derivative, exponents, normalised, norms, root
from svmqp.core.arrays import Array, Indices, Mask

_FAR = 1e30  # a ratio x / y beyond which the rays no longer turn
_UNDERFLOW = 1500.0  # a step in r that takes exp r through every float


class _Rays(NamedTuple):
    """For the cones ``curved``: unit vectors along ``s`` and ``z``, and the lengths of those."""

    curved: Indices
    primal: Array
    dual: Array
    s: Array
    z: Array
    log_turn: Array  # how much faster the dual ray turns than the primal one


class Exponential(Cone):
    """``count`` cones of points ``(x, y, t)``."""

    def __init__(self, count: int) -> None:
        super().__init__(count, 3)

    @property
    def centre(self) -> Array:
        return np.array([-0.8, 0.6, 1.0])

    def split(self, v: Array) -> tuple[Array, Array]:
        held, rays = _regions(v)
        s, z = np.where(held, 0.0, v), np.where(held, 0.0 - v, 0.0)
        s[rays.curved], z[rays.curved] = rays.s[:, None] * rays.primal, rays.z[:, None] * rays.dual
        return s, z

    def derivative(self, v: Array) -> Derivative:
        held, rays = _regions(v)
        with np.errstate(all="ignore"):
            odds = np.nan_to_num(np.log(rays.s) - np.log(rays.z) - rays.log_turn)
        tangents = np.cross(rays.primal, rays.dual) * np.sqrt(expit(-odds))[:, None]
        still, count = np.flatnonzero(held), rays.curved.size
        entries = (3 * rays.curved[:, None] + np.arange(3)).ravel()
        rows = sparse.csr_array(
            (
                np.concatenate([np.ones(still.size), rays.dual.ravel(), tangents.ravel()]),
                np.concatenate([still, entries, entries]),
                np.concatenate([np.arange(still.size), still.size + 3 * np.arange(2 * count + 1)]),
            ),
            (still.size + 2 * count, v.size),
        )
        return Derivative(rows, np.concatenate([np.zeros(still.size + count), expit(odds)]))

    def balance(self, sizes: Array, dual: bool = False) -> tuple[Array, Array]:
        """The automorphisms are ``(x - a y, y, t / exp a)``.

        Where ``t`` is 0, no float is small enough for ``exp a``, so ``a`` just outweighs ``x``.
        A multiplier whose ``y`` is 0 lies on a flat face, where ``t`` is evened out with ``x``.
        """
        x, y, t = sizes[:, [1, 0, 2] if dual else [0, 1, 2]].T
        flat = dual & (y == 0) & (x > 0) & (t > 0)
        steps = np.clip(exponents(t) - exponents(np.where(flat, x, y)), -1000, 1000)
        vanished = (t == 0) & (y > 0)
        a = np.where(vanished, -1 - 2 * x / np.where(vanished, y, 1.0), steps * np.log(2))
        powers = np.zeros(sizes.shape)
        powers[:, 2] = steps if dual else -steps
        return powers, a if dual else -a


@np.errstate(all="ignore")
def _regions(v: Array) -> tuple[Mask, _Rays]:
    """Where the projection is linear, the entries that go to 0; elsewhere, the rays."""
    unit, scale = normalised(v)
    x, y, t = unit.T
    inside = (y > 0) & (t > 0) & (x <= y * (np.log(t) - np.log(y)))
    polar = (x > 0) & (t < 0) & (y <= x * (1 + np.log(-t) - np.log(x)))
    corner = (x <= 0) & (y <= 0)
    held = np.column_stack([polar, polar | corner, polar | (corner & (t <= 0))])
    curved = np.flatnonzero(~(inside | polar | corner))
    r = _ratio(*unit[curved].T)
    down, up = np.exp(-np.maximum(r, 0)), np.exp(np.minimum(r, 0))
    primal, dual = np.column_stack([r * down, down, up]), np.column_stack([-up, (r - 1) * up, down])
    lengths = norms(primal), norms(dual)
    primal, dual = primal / lengths[0][:, None], dual / lengths[1][:, None]
    s, z = (
        np.maximum((unit[curved] * ray).sum(axis=1), 0.0) * scale[curved, 0]
        for ray in (primal, -dual)
    )
    return held, _Rays(curved, primal, dual, s, z, r + 3 * np.log(lengths[0] / lengths[1]))


def _ratio(x: Array, y: Array, t: Array) -> Array:
    """The ``r`` whose two rays span a plane through the point, each with a positive share."""

    def off_plane(r: Array, which: Indices) -> tuple[Array, Array]:
        """Divided by ``cosh r``, which makes it nearly linear far from 0."""
        xs, ys, ts = x[which], y[which], t[which]
        a, b, q = (r - 1) * xs + ys, xs - r * ys, r * (r - 1) + 1
        up, down = expit(2 * r), expit(-2 * r)
        both = np.sqrt(up * down)
        value = a * up - b * down - ts * q * both
        bend = 2 * r - 1 + q * (down - up)
        return value, xs * up + ys * down + both * (2 * (a + b) * both - ts * bend)

    low, high = np.clip(1 - y / x, -_FAR, _FAR), np.clip(x / y, -_FAR, _FAR)
    low = np.where(x > 0, low, np.minimum(high, 0) - _UNDERFLOW)
    high = np.where(y > 0, high, np.maximum(low, 0) + _UNDERFLOW)
    guess = np.sign(t) * np.log(np.maximum(np.abs(t) / np.hypot(x, y), 1.0))
    return root(off_plane, low, high, np.clip(guess, low, high))
