"""Which of a classifier's problems go to the compiled batch, and in what runs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from svmqp.boxqp.batch.entry import MOST_SAMPLES, Batch, Solved
from svmqp.core.arrays import Indices
from svmqp.core.options import Options
from svmqp.learn.gram import shares_kernel
from svmqp.learn.problems import Problems

_RUN = 1e9  # nanoseconds of work between updates of the progress bar
_LEAST_TIME = 1.0  # seconds; the batch heeds no time limit, and gives up on a problem sooner
_SLOW = 5  # times what justifies a shared Gram matrix, for that to beat the batch too
_ALONE = 1200  # samples from which a lone problem does better in the engine, on all cores


def eligible(problems: Problems, options: Options, lone: int = _ALONE) -> Indices:
    """The numbers of the soft-margin problems that are small; a single one up to ``lone``."""
    soft = problems.nu is None and problems.bias and not math.isinf(problems.C)
    allowed = options.solver in ("auto", "native") and options.deadline.remaining > _LEAST_TIME
    if not (soft and allowed and problems.scheme.classes.size):
        return np.empty(0, np.intp)
    sizes = problems.sizes
    return np.flatnonzero(sizes <= (MOST_SAMPLES if sizes.size > 1 else lone))


def batched(
    problems: Problems, numbers: Indices, Cs: Sequence[float], tol: float, rough: bool = False
) -> Iterator[tuple[int, list[Solved]]]:
    """Those of these problems that the batch solves for each of ``Cs``, with their answers."""
    if not numbers.size:
        return
    batch = Batch.of(problems.X, problems.kernel, problems.weight, problems.index.tolist())
    if batch is None or shares_kernel(problems, batch.cost / _SLOW):
        return
    runs = batch.work(problems.sizes[numbers]).cumsum() * len(Cs) // _RUN
    for part in np.split(numbers, np.flatnonzero(runs[1:] != runs[:-1]) + 1):
        rows = list(map(problems.rows, run := part.tolist()))
        signs = np.where(np.concatenate(list(map(problems.positive, run, rows))), 1.0, -1.0)
        answers = batch.solve(rows, signs, Cs, tol, rough)
        yield from ((p, path) for p, path in zip(run, answers, strict=True) if path)
