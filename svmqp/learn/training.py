"""Solving the problems, in parallel through joblib, and gathering their answers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from scipy import sparse

from svmqp.boxqp.check import BoxAnswer, Candidate, certify, severity
from svmqp.boxqp.convexity import restored, tested
from svmqp.boxqp.decision import SMALL, Hyperplane
from svmqp.boxqp.exact.rounding import ExactOptimum
from svmqp.boxqp.form import MOST_DENSE, SOLVERS
from svmqp.boxqp.problem import Convexity
from svmqp.core.arrays import Array, Indices, dense, frozen, require_memory, scattered
from svmqp.core.blas import one_blas_thread
from svmqp.core.certificate import Certificate
from svmqp.core.deadline import Deadline
from svmqp.core.driver import Log, LogEntry, Outcome, drive
from svmqp.core.options import Options
from svmqp.core.progress import progress
from svmqp.core.typeset import listing
from svmqp.core.wording import option
from svmqp.errors import KernelNotPSDError, warn
from svmqp.kernels import Linear, Precomputed
from svmqp.learn.batching import batched, eligible
from svmqp.learn.gram import sharing_kernel
from svmqp.learn.machine import Machine, Record
from svmqp.learn.problems import Problems
from svmqp.svm import solving
from svmqp.svm.candidates import candidate_of
from svmqp.svm.data import Data, SVMData
from svmqp.svm.failure import not_separable
from svmqp.svm.machines.duals import dual_of
from svmqp.svm.solution import SVMSolution, values_of

# An estimator is fitted many times over, so loading the compiled solver pays on all but toy data.
_TOY_SAMPLES, _TOY_PROBLEMS = 100, 10
_MOST_THREADS = 4  # each holds a factor, and some of its work needs the interpreter
_DRIFT = 1e-6  # in a score, beside the margin


@dataclass(frozen=True)
class Settings:
    """The arguments of each ``solve``; the time limit starts afresh with each problem."""

    solver: str
    tol: float
    time_limit: float | None

    def options(self) -> Options:
        return Options.of(self.solver, self.tol, self.time_limit, choices=SOLVERS)


@dataclass(frozen=True, eq=False)
class _Fit:
    """One answer without its data: the coefficients ``beta`` of its own rows ``support``."""

    support: Indices
    beta: Array
    plane: Hyperplane | None
    offset: float
    record: Record
    log: Log = ()  # an older pickle has none of these
    failure: str = ""
    convexity: Convexity | None = None  # without its matrix

    @property
    def b(self) -> float:
        return self.offset if self.plane is None else self.plane.b


class Solutions(Sequence[SVMSolution]):
    """Each problem's full solution, made when asked for, so that ``X`` is held only once."""

    def __init__(self, problems: Problems, fits: list[_Fit]) -> None:
        self._problems, self._fits = problems, fits

    def __len__(self) -> int:
        return len(self._fits)

    def __getitem__(self, p: Any) -> Any:
        if isinstance(p, slice):
            return [self[q] for q in range(len(self))[p]]
        fit, data = self._fits[p], _data_of(self._problems, range(len(self))[p])
        data = restored(data, fit.convexity)
        alpha = data.alpha_of(scattered(fit.beta, fit.support, data.samples))
        stored = Candidate(alpha, fit.plane, fit.offset)
        if fit.plane is None and isinstance(data.kernel, Linear):
            stored = candidate_of(data, None, fit.offset, alpha=alpha)
        answer = judged(data, stored, fit.record.certificate.tol)
        return SVMSolution._of(dual_of(data), answer, fit.record.solver, fit.log)

    def __repr__(self) -> str:
        return f"<the solutions of {len(self):,} problem{'s' * (len(self) > 1)}>"


def train(
    problems: Problems, settings: Settings, n_jobs: int | None, warns: bool = True
) -> tuple[Machine, Solutions]:
    """Solve every problem and, if it ``warns``, warn once if any answer is not certified."""
    options, P = settings.options(), len(problems.scheme)  # bad settings are refused first
    if isinstance(problems.kernel, Linear) and not _sparse_weights(problems):
        _require_room(P, problems.X.shape[1])
    toy = problems.n <= _TOY_SAMPLES and P <= _TOY_PROBLEMS
    found: dict[int, _Fit] = {}

    def solved() -> Iterator[tuple[int, _Fit]]:
        if not toy or options.solver == "native":
            yield from _in_batch(problems, options)
        if rest := [p for p in range(P) if p not in found]:
            yield from _one_by_one(problems, rest, settings, n_jobs, SMALL if toy else 0)

    for p, fit in progress("Fitting", solved(), total=P, unit="problem"):
        found[p] = fit
    fits = [found[p] for p in range(P)]
    machine = _gathered(problems, fits)
    if warns:
        failure = next((fit.failure for fit in fits if fit.failure), "")
        _warn_if_short(machine, problems, settings, failure)
        _warn_if_flat(machine, problems)
    return machine, Solutions(problems, fits)


def _in_batch(problems: Problems, options: Options) -> Iterator[tuple[int, _Fit]]:
    for p, [found] in batched(problems, eligible(problems, options), [problems.C], options.tol):
        support, beta, b, norm, samples, seconds, certificate = found
        if not certificate.ok:
            continue
        record, log = Record(certificate, "native", samples, norm), ("native", seconds, "certified")
        yield p, _Fit(support, beta, None, b, record, (LogEntry(*log),))


def _one_by_one(
    problems: Problems,
    numbers: list[int],
    settings: Settings,
    n_jobs: int | None,
    native_above: int,
) -> Iterator[tuple[int, _Fit]]:
    """These problems by the general route, where each linear one has its weights."""
    if isinstance(problems.kernel, Linear):
        _require_room(len(numbers), problems.X.shape[1])
    solve = partial(_fit, settings, native_above, _sparse_weights(problems))
    shared = sharing_kernel(problems)
    each = zip(numbers, each_problem(shared, numbers, settings.time_limit), strict=True)
    tasks = (
        delayed(solve)(data, problems.scheme.name(p), (shared.rows(p), shared.n))
        for p, data in each
    )
    # Sweeps need no BLAS, whose idle threads would spin on the cores that they share.
    with one_blas_thread() if _sweeps(problems) else nullcontext():
        yield from zip(numbers, _workers(problems, settings, n_jobs)(tasks), strict=True)


def _sweeps(problems: Problems) -> bool:
    """Whether the problems are linear and their samples sparse."""
    return isinstance(problems.kernel, Linear) and sparse.issparse(problems.X)


def _sparse_weights(problems: Problems) -> bool:
    """Whether a linear model's weights would outweigh its samples, and so are not kept."""
    X = problems.X
    return _sweeps(problems) and len(problems.scheme) > max(X.size / X.shape[1], 1)


def _require_room(P: int, d: int) -> None:
    what = f"Holding the {d:,} weights of each of {P:,} binary problems"
    require_memory(16 * P * d, what, f"Use {option('multi_class', 'ovr')}, or fewer features.")


def _workers(problems: Problems, settings: Settings, n_jobs: int | None) -> Parallel:
    """The jobs that were asked for; by default one, unless one solve would leave cores idle.

    The solver shares kernel work among the cores, but its sweeps of sparse rows use only one.
    """
    if len(problems.scheme) == 1:
        return Parallel(1, return_as="generator")
    large = not problems.scheme.pairwise and np.count_nonzero(problems.weight) > MOST_DENSE
    native = settings.options().solver in ("auto", "native")
    if n_jobs is None and _sweeps(problems) and large and native and effective_n_jobs(None) == 1:
        from numba import config

        return Parallel(
            min(config.NUMBA_NUM_THREADS, _MOST_THREADS), prefer="threads", return_as="generator"
        )
    return Parallel(n_jobs, return_as="generator")


def recertify(machine: Machine, problems: Problems, tol: float) -> tuple[Certificate, ...]:
    """The certificates of the machine's own numbers, computed afresh from these data."""
    shared, certificates = sharing_kernel(problems), []
    each = progress("Certifying", each_problem(shared), total=len(machine.scheme), unit="problem")
    for p, data in enumerate(each):
        alpha, w, b = machine.as_stated(p, data, machine.coefficients(p)[shared.rows(p)])
        stored = candidate_of(data, w, b, alpha=alpha)
        certificates.append(judged(data, stored, tol).certificate)
    return tuple(certificates)


def judged(data: SVMData, stored: Candidate, tol: float) -> BoxAnswer:
    """Stored numbers with their certificate; fractions may settle a doubt of the objective."""
    return ExactOptimum(data, Options.of(tol=tol)).confirm(certify(data, stored, tol))


def each_problem(
    problems: Problems, numbers: Sequence[int] = (), time_limit: float | None = None
) -> Iterator[SVMData]:
    """These problems, or all. Those that have the same rows share one test of the kernel."""
    scheme, common = problems.scheme, None
    if scheme.against_the_rest:
        with _named(scheme.name(0)):
            common = tested(_data_of(problems, 0), Deadline(time_limit)).convexity
    return (replace(_data_of(problems, p), convexity=common) for p in numbers or range(len(scheme)))


@contextmanager
def _named(name: str) -> Iterator[None]:
    """Say in which problem the kernel is indefinite, if it has a name."""
    try:
        yield
    except KernelNotPSDError as error:
        message = f"{name}: {error}" if name else str(error)
        raise KernelNotPSDError(message, error.min_eigenvalue) from None


def _data_of(problems: Problems, p: int) -> SVMData:
    """Problem ``p``. If it has one class only, every ``C`` has the same optimum, so 1 will do."""
    data = problems.data(p)
    if data.hard and _constant(data):
        return replace(data, C=1.0, weight=frozen(np.sign(data.upper)))
    return data


def _constant(data: SVMData) -> float:
    """The sign of a label that no sample has, or that all have; otherwise 0.

    With a bias, ``w = 0`` and ``b`` = that sign is optimal, as its objective is 0.
    """
    signs = data.y[data.upper > 0]
    return float(signs[0]) if data.total == 0 and (signs == signs[0]).all() else 0.0


def _fit(
    settings: Settings,
    native_above: int,
    sparse_weights: bool,
    data: SVMData,
    name: str,
    among: tuple[Indices, int],
) -> _Fit:
    """Solve the problem called ``name``, whose samples are those rows ``among`` the caller's."""
    sign = _constant(data)
    guess = ("constant", Candidate(np.zeros(data.n), offset=sign)) if sign else None
    options = settings.options()
    with _named(name):
        data = tested(data, options.deadline)
        outcome = drive(solving.form_of(data, options, native_above=native_above, guess=guess))
    if outcome.proof is not None:
        assert isinstance(data, Data)  # only a hard margin can lack an optimum
        raise not_separable(data, outcome.proof, f"{name}: ", among)
    answer = _as_stored(data, outcome)
    function, beta = answer.function, data.beta(answer.alpha)
    support, width = np.flatnonzero(beta), float(data.width(values_of(data, answer)))
    plane = function if isinstance(function, Hyperplane) else None
    if plane and sparse_weights:
        drift = np.abs(data.X @ (data.X.T @ beta - plane.w)).max()
        plane = plane if drift > settings.tol / 100 * width else None
    return _Fit(
        support,
        beta[support],
        plane,
        function.offset if plane else function.b,
        Record(answer.certificate, outcome.solver, data.counted.size, answer.norm, width),
        outcome.log,
        outcome.failure,
        data.convexity and replace(data.convexity, matrix=None),
    )


def _as_stored(data: SVMData, outcome: Outcome[BoxAnswer]) -> BoxAnswer:
    """The answer, certified again if the floats that a Machine keeps would not do it justice.

    They hold no fractions, and measure a plane from the origin, which may be far from the data.
    """
    answer, f = outcome.answer, outcome.answer.function
    plane, offset, changed = None, f.offset, outcome.solver == "exact"
    if isinstance(f, Hyperplane):
        plane = Hyperplane(f.kernel, f.w, f.centre)
        plain = Hyperplane(f.kernel, f.w, np.zeros(f.w.size), f.b)
        if f.centre.any():
            drift = data.y * data.unfold(plain.scores(data.X)) - answer.margins
            if np.abs(drift).max() > _DRIFT * data.unit(answer.margins, answer.rho):
                plane, offset, changed = plain, f.b, True
    candidate = Candidate(answer.alpha, plane, offset)
    return judged(data, candidate, answer.certificate.tol) if changed else answer


def _gathered(problems: Problems, fits: list[_Fit]) -> Machine:
    X, scheme, kernel = problems.X, problems.scheme, problems.kernel
    used = [problems.rows(p)[fit.support] for p, fit in enumerate(fits)]
    counts = np.array([rows.size for rows in used])
    divided = problems.nu is not None and scheme.classes.size > 0
    rho = np.array([f.record.width if divided and f.record.width > 0 else 1.0 for f in fits])
    rows = np.concatenate(used)
    support = np.flatnonzero(np.bincount(rows, minlength=X.shape[0]))
    n_support = counts
    if scheme.pairwise or scheme.strategy == "ovr":
        support = support[np.argsort(problems.targets[support], kind="stable")]
        n_support = np.bincount(problems.targets[support], minlength=scheme.classes.size)
    place = np.zeros(X.shape[0], np.intp)
    place[support] = np.arange(support.size)
    values = np.concatenate([fit.beta for fit in fits]) / rho.repeat(counts)
    beta = sparse.csr_array(
        (values, place[rows], np.append(0, counts.cumsum())), (len(fits), support.size)
    )
    beta.sort_indices()
    vectors = None if isinstance(kernel, Precomputed) else frozen(X[support])
    return Machine(
        scheme,
        kernel,
        X.shape,
        support,
        n_support,
        vectors,
        beta,
        np.array([fit.b for fit in fits]) / rho,
        _planes(problems, fits, beta, vectors, rho),
        tuple(fit.record for fit in fits),
        index=problems.index.take(support),
    )


def _planes(
    problems: Problems, fits: list[_Fit], beta: sparse.csr_array, vectors: Any, rho: Array
) -> Array | None:
    """``w`` (P, D), if any answer was certified as a plane, since its expansion may cancel."""
    kernel, planes = problems.kernel, {p: fit.plane for p, fit in enumerate(fits) if fit.plane}
    if not planes and (not isinstance(kernel, Linear) or _sparse_weights(problems)):
        return None
    _require_room(len(fits), D := kernel.dimension(problems.X.shape[1]) or 0)
    w = np.zeros((len(fits), D))
    if len(planes) < len(fits):
        w[:] = dense(beta @ kernel.features(vectors))
    for p, plane in planes.items():
        w[p] = plane.w / rho[p]
    return w


def _warn_if_short(machine: Machine, problems: Problems, settings: Settings, failure: str) -> None:
    """One warning for all the problems. ``failure`` is that of a solver that the user named."""
    proofs = [record.certificate for record in machine.records]
    if failed := sum(not proof.ok for proof in proofs):
        worst = max(range(len(proofs)), key=lambda p: severity(proofs[p]))
        limited = settings.time_limit not in (None, math.inf)
        what, which = "The fit", "In it"
        if machine.scheme.classes.size:
            what = f"{failed:,} of {len(proofs):,} binary problems"
            which = f"In the worst, {machine.scheme.name(worst)}"
        ease = "raise nu" if _margin_is_free(problems) else "lower C"
        warn(
            f"{what} could not be certified at tolerance {settings.tol:g}. {which}, "
            f"{proofs[worst].shortfall()}. {'Allow more time, s' if limited else 'S'}tandardise "
            f"the features, {ease}, or raise tol. {failure}".rstrip()
        )
    elif failure:
        warn(f"{failure} Every answer is certified, but table() shows by whom.", UserWarning)


def _warn_if_flat(machine: Machine, problems: Problems) -> None:
    """Where nu leaves no margin, the optimum is ``w = 0``, and the scores mean nothing."""
    flat = [p for p, r in enumerate(machine.records) if r.certificate.ok and r.width <= 0]
    if flat and _margin_is_free(problems):
        cause = "the samples surround the origin"
        if machine.scheme.classes.size:
            cause = f"the classes overlap in {listing(map(machine.scheme.name, flat))}"
        warn(
            f"nu = {problems.nu:g} leaves no margin, since {cause}: rho and w are 0, and every "
            "sample gets the same score. Raise nu, or use a more flexible kernel.",
            UserWarning,
        )


def _margin_is_free(problems: Problems) -> bool:
    """Whether ``rho`` is a variable, as in a nu classifier or a one-class machine."""
    return problems.nu is not None and problems.scheme.strategy != "regression"
