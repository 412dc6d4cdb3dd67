"""Exact answers to tiny LPs, convex QPs and SVMs. It shares no code with the package.

Lemke's method proposes an answer, which is then verified in fractions: an optimum by the KKT
conditions, infeasibility by Farkas's lemma, and unboundedness by a feasible point and a ray.
"""

import math
from fractions import Fraction
from typing import NamedTuple

OPTIMAL, INFEASIBLE, UNBOUNDED = "optimal", "infeasible", "unbounded"


class Truth(NamedTuple):
    status: str
    objective: Fraction | None = None
    x: list[Fraction] | None = None


def decimal(value):
    """A float as the shortest decimal that prints as it; None for an infinite one."""
    if isinstance(value, Fraction | int):
        return Fraction(value)
    return None if math.isinf(value) else Fraction(repr(float(value)))


def decimals(values):
    return [decimals(v) if hasattr(v, "__len__") else decimal(v) for v in values]


def dot(a, b):
    return sum(u * v for u, v in zip(a, b, strict=True) if u and v)


def minimise(P, c, A, row_lower, row_upper, lower, upper):
    """The truth about ``min x'Px / 2 + c.x`` over the rows and bounds. ``P`` is semidefinite."""
    P, c, A, lower = decimals(P), decimals(c), decimals(A), decimals(lower)
    n = len(c)
    identity = [[int(i == j) for j in range(n)] for i in range(n)]
    G, h = [], []  # G x >= h is all but the lower bounds
    for sign, rows, bounds in ((1, A, row_lower), (-1, A, row_upper), (-1, identity, upper)):
        for row, bound in zip(rows, decimals(bounds), strict=True):
            if bound is not None:
                G.append([sign * a for a in row])
                h.append(sign * bound)
    return _verified(P, c, G, h, lower)


def least_squares(F, g, c, *constraints):
    """The same for ``|F x - g|^2 / 2 + c.x``, where ``F`` may have no rows."""
    F, g, c = decimals(F), decimals(g), decimals(c)
    columns = [[row[j] for row in F] for j in range(len(c))]
    P = [[dot(a, b) for b in columns] for a in columns]
    truth = minimise(P, [cj - dot(a, g) for cj, a in zip(c, columns, strict=True)], *constraints)
    if truth.status != OPTIMAL:
        return truth
    return truth._replace(objective=truth.objective + Fraction(dot(g, g), 2))


def svm(X, y, C, bias, degree=1, gamma=1, coef0=0):
    """The truth about an SVM with the kernel ``(gamma x.z + coef0)^degree``; ``x`` is alpha."""
    X, gamma, coef0, y = decimals(X), decimal(gamma), decimal(coef0), [int(sign) for sign in y]
    n, samples = len(y), list(zip(X, y, strict=True))
    Q = [[s * t * (gamma * dot(x, z) + coef0) ** degree for z, t in samples] for x, s in samples]
    zero = [0] * bias
    dual = minimise(Q, [-1] * n, [y] * bias, zero, zero, [0] * n, [C] * n)
    if dual.status == UNBOUNDED:
        return Truth(INFEASIBLE)
    return dual._replace(objective=-dual.objective)


def _verified(P, c, G, h, lower):
    n, origin = len(c), [bound or 0 for bound in lower]
    columns = [[row[j] for row in G] for j in range(n)]
    # x is the origin plus nonnegative steps, of which a free variable has one each way.
    steps = [(j, 1) for j in range(n)] + [(j, -1) for j in range(n) if lower[j] is None]
    M = [[s * t * P[j][k] for k, t in steps] + [-s * a for a in columns[j]] for j, s in steps]
    M += [[t * row[k] for k, t in steps] + [0] * len(G) for row in G]
    q = [s * (c[j] + dot(P[j], origin)) for j, s in steps]
    q += [dot(row, origin) - bound for row, bound in zip(G, h, strict=True)]
    solved, z = _lemke(M, q)
    d, y = [0] * n, z[len(steps) :]
    for (j, sign), length in zip(steps, z, strict=False):
        d[j] += sign * length
    pull = [dot(column, y) for column in columns]

    def signed(values):
        """Nonnegative where a variable has a lower bound, and zero where it is free."""
        return all(v == 0 if low is None else v >= 0 for v, low in zip(values, lower, strict=True))

    assert all(v >= 0 for v in y)
    assert all(low is None or step >= 0 for step, low in zip(d, lower, strict=True))
    if solved:
        x = [start + step for start, step in zip(origin, d, strict=True)]
        Px = [dot(row, x) for row in P]
        slack = [dot(row, x) - bound for row, bound in zip(G, h, strict=True)]
        reduced = [Px[j] + c[j] - pull[j] for j in range(n)]
        assert all(s >= 0 for s in slack) and signed(reduced)
        assert dot(slack, y) == 0 and dot(reduced, d) == 0
        return Truth(OPTIMAL, Fraction(dot(x, Px), 2) + dot(c, x), x)
    if signed([-v for v in pull]) and dot(h, y) > dot(pull, origin):
        return Truth(INFEASIBLE)
    assert all(dot(row, d) == 0 for row in P) and all(dot(row, d) >= 0 for row in G)
    assert dot(c, d) < 0
    feasible = _verified([[0] * n] * n, [0] * n, G, h, lower).status == OPTIMAL
    return Truth(UNBOUNDED if feasible else INFEASIBLE)


def _lemke(M, q):
    """``(True, z)`` with ``0 <= z``, ``0 <= M z + q`` and a zero product; or ``(False, ray)``.

    The tableau holds integers over one denominator. Its columns are the right-hand side, the
    slacks, ``z`` and the artificial variable, so that its first ones break ties lexicographically.
    """
    n = len(q)
    if all(v >= 0 for v in q):
        return True, [0] * n
    T = []
    for i, (row, value) in enumerate(zip(M, q, strict=True)):
        scale = math.lcm(value.denominator, *(v.denominator for v in row))
        whole = [-v.numerator * (scale // v.denominator) for v in row]
        T.append([int(value * scale), *(int(i == j) for j in range(n)), *whole, -1])
    artificial, basis, denominator = 2 * n + 1, list(range(1, n + 1)), 1
    entering, r = artificial, min(range(n), key=lambda i: T[i][: n + 1])
    while True:
        top = T[r] = T[r] if T[r][entering] > 0 else [-v for v in T[r]]
        pivot = top[entering]
        for i, row in enumerate(T):
            if i != r:
                f = row[entering]
                T[i] = [(a * pivot - f * b) // denominator for a, b in zip(row, top, strict=True)]
        denominator, leaving, basis[r] = pivot, basis[r], entering
        if leaving == artificial:
            values = {v: row[0] for v, row in zip(basis, T, strict=True)}
            break
        entering = leaving + n if leaving <= n else leaving - n
        r = _ratio_test(T, entering)
        if r is None:
            values = {v: -row[entering] for v, row in zip(basis, T, strict=True)}
            values[entering] = denominator
            break
    return r is not None, [Fraction(values.get(n + 1 + j, 0), denominator) for j in range(n)]


def _ratio_test(T, column):
    best = None
    for i, row in enumerate(T):
        if row[column] <= 0:
            continue
        if best is not None:
            rival = T[best]
            gaps = (a * rival[column] - b * row[column] for a, b in zip(row, rival, strict=True))
            if next(gap for gap in gaps if gap) > 0:
                continue
        best = i
    return best
