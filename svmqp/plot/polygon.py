"""The geometry of an LP in two variables, apart from its drawing."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from svmqp.core.arrays import Array, Indices
from svmqp.lp.model import LinearProgram


@dataclass(frozen=True, eq=False)
class HalfPlanes:
    """``normals @ x <= limits``: one for each finite side of a row, then of a variable's bounds.

    ``owner`` is the row that each comes from, counting the two variables after the last row.
    """

    normals: Array
    limits: Array
    owner: Indices

    @classmethod
    def of(cls, lp: LinearProgram) -> HalfPlanes:
        A = np.vstack([lp.A.toarray(), np.eye(2)])
        limits = np.r_[lp.row_upper, lp.upper, -lp.row_lower, -lp.lower]
        finite, owner = np.isfinite(limits), np.tile(np.arange(len(A)), 2)
        return cls(np.vstack([A, -A])[finite], limits[finite], owner[finite])

    def landmarks(self) -> Array:
        """The region's vertices (k, 2), which a view of it should hold.

        If there are none, or just one, which sets no scale: every point where two lines cross.
        """
        crossings = [
            np.linalg.solve(self.normals[pair], self.limits[pair])
            for pair in map(list, combinations(range(self.limits.size), 2))
            if np.linalg.matrix_rank(self.normals[pair]) == 2
        ]
        points = np.reshape(crossings, (-1, 2))
        vertices = points[(self._excess(points) <= 0).all(axis=1)]
        has_extent = len(vertices) and not np.allclose(vertices, vertices[0], rtol=1e-9, atol=0)
        return vertices if has_extent else points

    def clip(self, low: Array, high: Array) -> Array:
        """The corners (k, 2), in order, of the part of the region within a box."""
        polygon = np.array([low, [high[0], low[1]], high, [low[0], high[1]]])
        for k, (normal, limit) in enumerate(zip(self.normals, self.limits, strict=True)):
            inside, kept = self._excess(polygon)[:, k] <= 0, []
            for i in range(len(polygon)):
                start, end = polygon[i - 1], polygon[i]
                if inside[i] != inside[i - 1]:
                    share = (limit - normal @ start) / (normal @ (end - start))
                    kept.append(start + np.clip(share, 0, 1) * (end - start))
                if inside[i]:
                    kept.append(end)
            polygon = np.reshape(kept, (-1, 2))
        return polygon

    def _excess(self, points: Array) -> Array:
        """How far each point is past each limit, beyond rounding."""
        terms = np.abs(points).max(axis=0, initial=0.0) @ np.abs(self.normals.T)
        return points @ self.normals.T - self.limits - 1e-12 * terms


def window(points: Array) -> tuple[Array, Array]:
    """The low and high corners of a view that holds ``points`` with room to spare."""
    low, high = points.min(axis=0), points.max(axis=0)
    span = np.where(high > low, high - low, np.where(high != 0, np.abs(high), 1.0))
    return low - 0.06 * span, high + 0.3 * span


def chord(normal: Array, level: float, low: Array, high: Array) -> Array:
    """Two points (2, 2) between which the line ``normal.x = level`` crosses a whole box."""
    solved = int(np.argmax(np.abs(normal) * (high - low)))
    given = 1 - solved
    ends = np.array([low, high])
    ends[:, solved] = (level - normal[given] * ends[:, given]) / normal[solved]
    return ends
