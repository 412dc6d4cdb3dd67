"""A batch of two-class problems, from its samples to its certified answers."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmqp.boxqp.check import ON_MARGIN
from svmqp.boxqp.engine.tiles import CompiledTiles, SparsePair, fastest_tiles
from svmqp.core.arrays import EPS, Array, Indices, Matrix, squared_lengths
from svmqp.core.certificate import Certificate
from svmqp.kernels import Gaussian, Kernel, Linear, Polynomial

MOST_SAMPLES = 4000  # of one problem
_MOST_ENTRIES = 2.5e6  # of one problem's kernel columns; several values of C justify more
_DENSE = np.empty((0, 0)), np.empty(0)
_SPARSE = np.empty(0, np.intp), np.empty(0, np.uint32), np.empty(0), np.empty(0), 0, 0


class Solved(NamedTuple):
    """``f(x) = sum beta_j k(x_j, x) + b`` over the problem's own rows ``support``.

    ``norm`` is ``|w|``, ``samples`` counts those with weight, and ``seconds`` is an equal share of
    the time of the problems that were solved together.
    """

    support: Indices
    beta: Array
    b: float
    norm: float
    samples: int
    seconds: float
    certificate: Certificate


class Batch:
    """Problems that each take some of the samples ``X``, which have a ``weight`` and a label."""

    def __init__(
        self, tiles: CompiledTiles, X: Matrix, kernel: Kernel, weight: Array, labels: list[Any]
    ) -> None:
        self.cost, self._weight, self._labels = tiles.cost, weight, labels
        if isinstance(data := tiles.data, SparsePair):
            self._kernel = True, *_DENSE, *data.A, data.features, data.band, *tiles.function
            squares = data.A.norms
        else:
            self._kernel = False, *data.A, *_SPARSE, *tiles.function
            squares = squared_lengths(X)  # the tiles' own may be of centred samples
        if isinstance(kernel, Gaussian):
            self._sizes = np.ones(weight.size), EPS * math.sqrt(kernel.gamma * squares.max() / 2)
        else:
            degree, scale, offset = tiles.function
            self._sizes = degree**0.5 * np.sqrt(scale * squares + offset) ** degree, 0.0

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")  # such a problem is left unsolved
    def of(cls, X: Matrix, kernel: Kernel, weight: Array, labels: list[Any]) -> Batch | None:
        """The batch, if the kernel has a compiled loop and needs no test of its convexity."""
        if type(kernel) not in (Gaussian, Linear, Polynomial) or not kernel.always_psd:
            return None
        if not isinstance(X, np.ndarray) and X.shape[1] > X.size:  # as with hashed features
            used, columns = np.unique(X.indices, return_inverse=True)
            X = sparse.csr_array((X.data, columns, X.indptr), (X.shape[0], used.size + 1))
        tiles = fastest_tiles(kernel, X, X)
        return cls(tiles, X, kernel, weight, labels) if isinstance(tiles, CompiledTiles) else None

    def work(self, m: Any) -> Any:
        """Roughly the nanoseconds that a problem of ``m`` samples takes."""
        return 2e4 + (1 + self.cost / 3) * m * m

    def solve(
        self, rows: Sequence[Indices], signs: Array, Cs: Sequence[float], tol: float, rough: bool
    ) -> Iterator[list[Solved] | None]:
        """Each problem's answer for each of ``Cs``, certified or not; None if one was not reached.

        ``signs`` has the problems' labels end to end. Unless it may be ``rough``, an answer meets
        its margins as closely as a certificate asks at any ``C``, however loose ``tol`` is.
        """
        from svmqp.boxqp.batch import check, loop  # loads numba
        from svmqp.boxqp.engine.iterate import FINEST
        from svmqp.boxqp.engine.simd import LANES
        from svmqp.boxqp.engine.threads import share

        begun, sizes = time.perf_counter(), np.array([own.size for own in rows])
        starts, joined = np.append(0, sizes.cumsum()), np.concatenate(rows)
        betas = np.zeros((len(Cs), joined.size))
        verdicts = np.zeros((len(rows) * len(Cs), check.ENTRIES))
        target = max((tol if rough else min(tol, ON_MARGIN)) / 10, FINEST)
        problems = np.array(Cs, float), target, tol, starts, joined, signs, betas, verdicts
        longest = int(sizes.max())
        most = min(longest, int(_MOST_ENTRIES * len(Cs) ** 0.5 / longest))
        # With a stride of a multiple of 256, rows would crowd a few cache sets.
        width, side = (LANES * ((size // LANES + 2) | 1) for size in (longest, most))
        spaces: deque[Any] = deque()  # a fresh page costs more than the entries on it

        def task(first: int, last: int) -> None:
            try:
                space = spaces.pop()
            except IndexError:
                space = np.empty((most, width)), *np.empty((2, side, side))
            loop.solve_each(
                *self._kernel, self._weight, *self._sizes, *problems, *space, first, last
            )
            spaces.append(space)

        work = float(self.work(sizes).sum()) * len(Cs) ** 0.5
        share(task, len(rows), work, math.ceil(len(rows) / max(4, work / 1e7)))
        seconds, each = (time.perf_counter() - begun) / len(verdicts), iter(verdicts.tolist())
        counts = np.add.reduceat(self._weight[joined] > 0, starts[:-1], dtype=np.intp).tolist()
        for own, start, count in zip(rows, starts.tolist(), counts, strict=False):
            path = []
            for beta, verdict in zip(betas[:, start : start + own.size], each, strict=False):
                if 0 < verdict[check.PRIMAL] < math.inf:
                    support, proof = beta.nonzero()[0], check.read(verdict, tol, own, self._labels)
                    b, norm = verdict[check.BIAS], verdict[check.NORM]
                    path.append(Solved(support, beta[support], b, norm, count, seconds, proof))
            yield path if len(path) == len(Cs) else None
