"""Seeded families of tiny problems. Even seeds give short decimals, and odd ones full floats."""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np

from tests.campaign.cases import Machine, Program

INF = np.inf


class Draw:
    def __init__(self, family, seed):
        self.rng = np.random.default_rng([zlib.crc32(family.encode()), seed])
        self.short = seed % 2 == 0

    def whole(self, low, high, size=None):
        """From ``low`` to ``high``, inclusive."""
        return self.rng.integers(low, high + 1, size)

    def chance(self, p, size=None):
        return self.rng.random(size) < p

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def power(self, low, high, size=None):
        return 10.0 ** self.whole(low, high, size)

    def numbers(self, *shape):
        values = self.rng.normal(0, 3, shape)
        return values.round(self.whole(0, 2)) if self.short else values

    def typed(self, values):
        """Computed values as a person would type them, without the arithmetic's last digits."""
        if not self.short:
            return values
        return np.reshape([float(f"{v:.15g}") for v in np.ravel(values)], np.shape(values))


def _around(draw, A, x, room=1.0):
    """An LP in which ``x`` is feasible, but for rounding, with slacks of about ``room``."""
    m, n = A.shape
    b, kind = A @ x, draw.rng.choice(4, m, p=[0.4, 0.35, 0.15, 0.1])  # <=, >=, range, equation
    below, above = room * abs(draw.numbers(2, m)) * (kind != 3)
    return Program(
        draw.numbers(n),
        A,
        draw.typed(np.where(kind == 0, -INF, b - below)),
        draw.typed(np.where(kind == 1, INF, b + above)),
        draw.typed(np.where(draw.chance(0.8, n), np.minimum(np.floor(x), 0), -INF)),
        draw.typed(np.where(draw.chance(0.5, n), x + abs(draw.numbers(n)), INF)),
    )


def _system(draw):
    n = draw.whole(2, 4)
    return draw.numbers(draw.whole(2, 4), n), abs(draw.numbers(n))


def plain(draw):
    case = _around(draw, *_system(draw))
    if draw.chance(0.3):  # which may leave no feasible point
        move = draw.numbers(len(case.A))
        case.row_lower, case.row_upper = draw.typed(move + np.array(case.constraints[1:3]))
    return case


def degenerate(draw):
    n = draw.whole(2, 3)
    A, x = draw.whole(-2, 2, (draw.whole(3, 5), n)) * 1.0, draw.whole(0, 2, n) * 1.0
    A[-1] = A[0] * draw.pick(1, 2, -1)
    case = _around(draw, A, x, room=0)
    return replace(case, c=A[1] * draw.pick(1, -1)) if draw.chance(0.5) else case


def parallel(draw):
    A, x = _system(draw)
    tilt = draw.power(-13, -5)
    A[1] = draw.typed(A[0] + tilt * draw.numbers(x.size))
    case = _around(draw, A, x)
    b, room = A[:2] @ x, draw.pick(0, tilt, tilt) * abs(draw.numbers(2))
    case.row_lower[:2] = draw.typed([b[0] - room[0], -INF])
    case.row_upper[:2] = draw.typed([INF, b[1] + room[1]])
    return case


def nearly_infeasible(draw):
    """The last row asks for a hair more, or less, than a sum of the others allows."""
    A, x = _system(draw)
    case = _around(draw, draw.typed(np.vstack([A, draw.whole(1, 3, len(A)) @ A])), x)
    b, hair = case.A @ x, draw.pick(1, -1) * draw.power(-15, -6)
    case.row_lower = draw.typed(np.r_[np.full(len(A), -INF), b[-1] + hair * max(abs(b[-1]), 1)])
    case.row_upper = draw.typed(np.r_[b[:-1], INF])
    return case


def nearly_unbounded(draw):
    """Along a direction of ones, the rows and the cost change by a hair or not at all."""
    A, x = _system(draw)
    rows = np.vstack([A, draw.numbers(x.size)])
    hairs = draw.whole(-1, 1, len(rows)) * draw.power(-14, -6, len(rows))
    rows[:, -1] = draw.typed(hairs - rows[:, :-1].sum(axis=1).round(2 if draw.short else 17))
    return replace(_around(draw, rows[:-1], x), c=rows[-1], upper=np.full(x.size, INF))


def big_m(draw):
    """A switch ``z`` in [0, 1], with ``x <= M z`` or ``x <= M (1 - z)``, and a cost of its own."""
    case, M = _around(draw, *_system(draw)), draw.power(5, 13)
    m, n = case.A.shape
    on = draw.chance(0.5)
    link = np.r_[np.eye(n)[draw.whole(0, n - 1)], -M if on else M]
    low, high = draw.pick((0, 1), (0, 1), (0, 0), (1, 1))
    return Program(
        np.r_[case.c, draw.typed(draw.numbers(1) * draw.pick(1, 1e3, M))],
        np.vstack([np.c_[case.A, np.zeros(m)], link]),
        np.r_[case.row_lower, -INF],
        np.r_[case.row_upper, 0 if on else M],
        np.r_[case.lower, low],
        np.r_[case.upper, high],
    )


def offset(draw):
    """Times far from 0, with rows on their differences, as in a schedule."""
    n, m = draw.whole(2, 4), draw.whole(2, 4)
    start = draw.pick(1, 1.7) * draw.power(6, 13)
    A = np.array([draw.rng.permutation(np.r_[1.0, -1.0, np.zeros(n - 2)]) for _ in range(m)])
    case = _around(draw, A, abs(draw.numbers(n)))
    if draw.chance(0.3):
        case.upper -= draw.whole(0, 3, n) * (case.upper - 3 > case.lower)
    if draw.chance(0.7):
        case.c = draw.whole(-3, 3, m) @ A
    case.lower, case.upper = draw.typed(case.lower + start), draw.typed(case.upper + start)
    return case


def _trend(draw):
    """Powers of calendar years, and a noisy curve."""
    n = draw.whole(2, 4)
    years = draw.whole(1950, 2020) + np.sort(draw.rng.choice(12, n + 1, replace=False))
    return np.vander(years * 1.0, n), draw.typed(draw.numbers(n + 1) + 20)


def polynomial(draw):
    """The fit of least greatest error."""
    V, y = _trend(draw)
    m, n = V.shape
    free, ones = np.full(m, INF), np.ones((m, 1))
    A, lower = np.block([[V, ones], [V, -ones]]), np.r_[-free[:n], 0]
    return Program(np.eye(n + 1)[n], A, np.r_[y, -free], np.r_[free, y], lower, free)


def polynomial_squares(draw):
    """The fit of least squares, with a cap on its value in the last year."""
    V, y = _trend(draw)
    free = np.full(V.shape[1], INF)
    return Program(np.zeros(free.size), V[-1:], -free[:1], y[-1:], -free, free, V, y)


def computed(draw):
    """More equations than they have rank, with ``b = A @ x`` left as floats round it."""
    A, x = _system(draw)
    A = np.vstack([A, A[0] + A[1]])
    b = A @ x
    return replace(_around(draw, A, x), row_lower=b, row_upper=b)


def in_units(draw, case):
    row, column = draw.power(-6, 6, len(case.A)), draw.power(-6, 6, case.c.size)
    factors = (row[:, None] * column, row, row, 1 / column, 1 / column)
    scaled = [draw.typed(v * factor) for v, factor in zip(case.constraints, factors, strict=True)]
    F = None if case.F is None else draw.typed(case.F * column)
    return Program(draw.typed(case.c * column), *scaled, F, case.g, case.expanded)


def with_squares(family, draw):
    """A family's LP, plus squares of any rank."""
    case = family(draw)
    F = draw.numbers(draw.whole(1, case.c.size), case.c.size)
    if family is nearly_unbounded:
        F[:, -1] = draw.typed(-F[:, :-1].sum(axis=1))
    g = draw.numbers(len(F)) * draw.pick(0, 1)
    if family is offset:
        F = np.eye(case.c.size)[: len(F)]
        bounds = np.r_[case.lower, case.upper]
        g = draw.typed(draw.numbers(len(F)) + bounds[np.isfinite(bounds)].max(initial=0))
    return replace(case, F=F, g=g, expanded=draw.chance(0.5))


def svm_plain(draw):
    n, d = draw.whole(3, 6), draw.whole(1, 3)
    y = draw.rng.permutation(np.r_[1, -1, draw.rng.choice([1, -1], n - 2)])
    X = draw.typed(draw.numbers(n, d) + draw.pick(0, 3) * y[:, None])
    C = INF if draw.chance(0.4) else float(draw.power(-2, 3))
    solver = draw.pick("auto", "auto", "auto", "native")
    return Machine(X, y, C, bool(draw.chance(0.8)), bool(draw.chance(0.5)), solver)


def svm_degenerate(draw):
    """Points of a small grid, which repeat and lie in line."""
    case = svm_plain(draw)
    return replace(case, X=draw.whole(-1, 1, case.X.shape) * (1.0 if draw.short else 1 / 3))


def svm_touching(draw):
    """A sample a hair from the other class's hull, on either side."""
    case = svm_plain(draw)
    others, hair = case.X[case.y != case.y[0]], draw.pick(0, 1, 1, 1) * draw.power(-14, -3)
    case.X[0] = draw.typed((others[0] + others[-1]) / 2 + hair * draw.numbers(case.X.shape[1]))
    return replace(case, C=draw.pick(INF, INF, float(draw.power(0, 12))))


def svm_parallel(draw):
    """Two features that nearly repeat each other."""
    case = svm_plain(draw)
    copy = draw.typed(case.X[:, 0] + draw.power(-13, -3) * draw.numbers(case.y.size))
    return replace(case, X=np.c_[case.X, copy])


def svm_big_c(draw):
    return replace(draw.pick(svm_plain, svm_degenerate)(draw), C=float(draw.power(5, 14)))


def svm_offset(draw):
    case = svm_plain(draw)
    far = draw.pick(1, 1.7) * draw.power(3, 13) * np.r_[1, draw.whole(0, 1, case.X.shape[1] - 1)]
    return replace(case, X=draw.typed(case.X + far))


def svm_units(draw):
    case = svm_plain(draw)
    return replace(case, X=draw.typed(case.X * draw.power(-7, 7, draw.pick(1, case.X.shape[1]))))


def svm_kernel(draw):
    """A polynomial kernel, on data that may lie off the origin."""
    case = draw.pick(svm_plain, svm_plain, svm_degenerate)(draw)
    X = draw.typed(case.X + draw.pick(0, 0, 10, 100, 2000, 1e5))
    gamma, coef0 = draw.pick(1.0, 0.1, 1 / 3), draw.pick(0.0, 1.0, 0.3)
    return replace(case, X=X, degree=int(draw.whole(2, 4)), gamma=gamma, coef0=coef0)


def svm_years(draw):
    """Powers of calendar years as features."""
    case = svm_plain(draw)
    years = draw.whole(1950, 2020) + draw.rng.choice(25, case.y.size, replace=False)
    years = years + (0.0 if draw.short else draw.rng.random(years.size))
    return replace(case, X=np.vander(years, draw.whole(3, 5))[:, :-1])


_SHARED = (
    plain,
    degenerate,
    parallel,
    nearly_infeasible,
    nearly_unbounded,
    big_m,
    offset,
    computed,
)
_MACHINES = (
    svm_plain, svm_degenerate, svm_touching, svm_parallel, svm_big_c, svm_offset, svm_units,
    svm_kernel, svm_years,
)  # fmt: skip
LP = {f"lp_{family.__name__}": family for family in (*_SHARED, polynomial)}
LP["lp_units"] = lambda draw: in_units(draw, plain(draw))
QP = {f"qp_{family.__name__}": partial(with_squares, family) for family in _SHARED}
QP["qp_polynomial"] = polynomial_squares
QP["qp_units"] = lambda draw: in_units(draw, with_squares(plain, draw))
SVM = {family.__name__: family for family in _MACHINES}
FAMILIES = LP | QP | SVM


def case_of(family, seed):
    return FAMILIES[family](Draw(family, seed))
