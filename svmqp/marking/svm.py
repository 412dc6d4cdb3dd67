"""The KKT system of a kernel machine, in the notation of ``BoxQP``."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from flint import fmpq
from scipy import sparse

from svmqp.boxqp.exact import kernels
from svmqp.boxqp.exact.problem import upper_bounds
from svmqp.core.names import Names
from svmqp.errors import InputError, NotSeparableError
from svmqp.exact.numbers import ONE, ZERO, Sparse, dot, inner, rational, sparse_rows
from svmqp.kernels import Linear, Precomputed
from svmqp.marking.numbers import is_computed, root
from svmqp.marking.system import (
    COMPLEMENTARITY,
    DUAL,
    PRIMAL,
    STATIONARITY,
    Inequality,
    KKTSystem,
    Quantity,
    Question,
    as_float,
    combined,
    constant,
)
from svmqp.svm.data import SVMData
from svmqp.svm.solution import SVMSolution

_FEW = 25_000  # entries of a feature map that is cheap, however few the samples
_MARGINS = {
    "svm": "y f(x)",
    "nu-svm": "y f(x) - rho",
    "one-class": "f(x)",
    "regression": "epsilon + f(x) - y",
    "nu-regression": "epsilon + f(x) - y",
}
_SUMS = {
    "one-class": ("alpha_i", ""),
    "regression": ("alpha_i - alpha_star_i", ""),
    "nu-regression": ("alpha_i - alpha_star_i", "alpha_i + alpha_star_i"),
}


def svm_size(data: SVMData) -> tuple[int, int]:
    """The entries and coefficients of the system, as the limits of exact arithmetic count them."""
    width = _dimension(data) or data.samples
    return data.n + width, data.n * width


def svm_system(solution: SVMSolution[Any]) -> KKTSystem:
    """From a certified solution, in fractions if the kernel allows."""
    best: Any = solution
    with suppress(InputError, NotSeparableError):
        best = solution.exact()
    data = solution.model._data
    numbers = [data.X.data if sparse.issparse(data.X) else data.X, [*data.parameters.values()]]
    numbers += [vector for vector in (data.weight, data.target) if vector is not None]
    if best is not solution and not isinstance(data.kernel, Precomputed):
        numbers.append(list(map(as_float, kernels.polynomial(data.kernel).coeffs())))
    system = KKTSystem(is_exact=best is not solution and not is_computed(*numbers))
    _MachineConditions(system, best).state()
    return system


def _dimension(data: SVMData) -> int | None:
    """That of ``w``, if the kernel has an explicit map that is worth forming."""
    D, n = data.kernel.dimension(data.X.shape[1]), data.samples
    return D if D is not None and max(n, _FEW // n) >= D else None


class _MachineConditions:
    """The unknowns are alpha, b and rho, and either ``w`` or each sample's ``w.phi(x)``."""

    def __init__(self, system: KKTSystem, solution: Any) -> None:
        self.system, self.solution, self.data = system, solution, solution.model._data
        data, values = self.data, solution._values
        self.y, self.upper = list(map(rational, data.y)), upper_bounds(data)
        self.places = [data.sample_name(i) for i in range(data.n)]
        self.alpha = system.unknowns(map(rational, values.alpha))
        self.beta = [
            {self.alpha[k]: self.y[k] for k in range(i, data.n, data.samples)}
            for i in range(data.samples)
        ]
        self.b = self._unknown(values.b) if data.bias else {}
        self.rho = {} if data.mass is None else self._unknown(values.rho)
        self.scores = self._by_features() if _dimension(data) else self._by_gram()

    def state(self) -> None:
        """Add the conditions and the questions."""
        data, required = self.data, self.data.constants(rational, self.upper)[0]
        shortfalls = []
        for k, sign in enumerate(self.y):
            score = self.scores[k % data.samples]
            margin = combined((sign, score), (sign, self.b), (-1, self.rho))
            shortfalls.append(combined((1, constant(required[k])), (-1, margin)))
            if data.target is None:
                self._sample(k, margin, required[k])
            else:
                self._sample(k, combined((-1, shortfalls[k])), ZERO)
        self._equalities()
        self._ask_multipliers()
        self._ask_slack(shortfalls)
        self._ask_scalars()

    def _unknown(self, value: Any) -> Sparse:
        return {self.system.unknowns([rational(value)])[0]: ONE}

    def _by_features(self) -> list[Sparse]:
        """``w_k = sqrt(weight_k) u_k``, and the unknowns are ``u``, which is rational."""
        data, system = self.data, self.system
        features, rows = kernels.features(data.kernel, data.X.shape[1]), sparse_rows(data.X)
        if not (is_linear := isinstance(data.kernel, Linear)):
            rows = [kernels.monomials(features, x) for x in rows]
        samples = list(zip(rows, self.beta, strict=True))
        u = system.defined(
            [
                combined(*((x[k], beta) for x, beta in samples if k in x and weight))
                for k, (_, weight) in enumerate(features)
            ]
        )
        system.invariants += [{j: ONE} for j in u]
        names = Names(data.columns if is_linear and data.columns is not None else range(len(u)))
        coefficient = "alpha_i y_i" if data.target is None else "beta_i"
        formula = f"the sum of {coefficient} {'x_i' if is_linear else 'phi(x_i)'} in that feature"
        w = [
            Quantity(name, [{j: root(weight) or ONE}], min, True, name, formula, STATIONARITY)
            for name, j, (_, weight) in zip(map("w[{}]".format, names), u, features, strict=True)
        ]
        meaning = "" if is_linear else "in the order of kernel.features"
        system.questions["w"] = Question(w, meaning, (len(w),), "feature", names)
        return [{u[k]: features[k][1] * v for k, v in x.items() if features[k][1]} for x in rows]

    def _by_gram(self) -> list[Sparse]:
        data = self.data
        if isinstance(data.kernel, Precomputed):
            K = sparse_rows(data.X)
        elif isinstance(self.solution, SVMSolution):
            K = sparse_rows(data.kernel(data.X, data.X))
        else:
            X = sparse_rows(data.X)
            K = [dict(enumerate(row)) for row in kernels.gram(data.kernel, X, X)]
        forms = [combined(*((value, self.beta[j]) for j, value in row.items())) for row in K]
        scores = [{j: ONE} for j in self.system.defined(forms)]
        self.system.invariants += [scores[i] for i in data.counted]
        return scores

    def _sample(self, k: int, form: Sparse, required: fmpq) -> None:
        """The conditions on one alpha, and on the margin that it prices."""
        system, place, C = self.system, self.places[k], self.upper[k]
        is_star = k >= self.data.samples
        name = f"alpha{'_star' * is_star} of {place}"
        alpha = Inequality({self.alpha[k]: ONE}, None, None, COMPLEMENTARITY, place, name)
        subject = "epsilon + y - f(x)" if is_star else _MARGINS[self.data.kind]
        margin = alpha._replace(form=form, subject=f"{subject} of {place}")
        system.limits.append(alpha._replace(low=ZERO, high=C, condition=DUAL))
        if C is None:
            system.limits.append(margin._replace(low=required, condition=PRIMAL))
        elif C:
            at_C = alpha._replace(low=C, is_tight=True)
            system.pairs.append((at_C, margin._replace(low=required)))
        if C is None or C:
            at_0 = alpha._replace(high=ZERO, is_tight=True)
            system.pairs.append((at_0, margin._replace(high=required, is_tight=C is None)))

    def _equalities(self) -> None:
        _, total, mass = self.data.constants(rational, self.upper)
        signed, plain = _SUMS.get(self.data.kind, ("alpha_i y_i", "alpha_i"))
        for value, signs, terms in ((total, self.y, signed), (mass, [ONE] * self.data.n, plain)):
            if value is not None:
                form = dict(zip(self.alpha, signs, strict=True))
                self.system.limits.append(
                    Inequality(form, value, value, DUAL, None, f"sum of {terms}")
                )

    def _per_sample(self, name: str, forms: Any, meaning: str = "", **fields: Any) -> None:
        index = self.data.index
        quantities = [
            Quantity(f"{name} of {place}", own, max, place=place, **fields)
            for place, own in zip(self.places, forms, strict=False)
        ]
        names = Names(index) if index.is_unique else None
        question = Question(quantities, meaning, (len(index),), "sample", names, name == "support")
        self.system.questions[name] = question

    def _ask_multipliers(self) -> None:
        n, alpha = self.data.samples, [[{j: ONE}] for j in self.alpha]
        self._per_sample("alpha", alpha[:n], is_unknown=True)
        sizes = alpha
        if self.data.target is not None:
            self._per_sample("alpha_star", alpha[n:], is_unknown=True)
            self._per_sample("beta", ([beta] for beta in self.beta), "alpha - alpha_star")
            sizes = [[beta, combined((-1, beta))] for beta in self.beta]
        self._per_sample("support", sizes, "the support vectors' positions, counted from 0")

    def _ask_slack(self, shortfalls: list[Sparse]) -> None:
        n = self.data.samples
        forms = [
            [constant(ZERO), *([] if C is None else shortfalls[i::n])]
            for i, C in enumerate(self.upper[:n])
        ]
        formula = "the amount by which your f(x) misses the margin there"
        if self.data.target is not None:
            for own in forms:  # with nu = 1, epsilon may be negative, and both sides have slack
                own.append(combined((1, own[1]), (1, own[2])))
            formula = "the distance by which your f(x) leaves the target outside the tube"
        self._per_sample("slack", forms, formula=formula, condition="consistency")

    def _ask_scalars(self) -> None:
        system, data = self.system, self.data

        def ask(name: str, forms: list[Sparse], meaning: str, is_unknown: bool = False) -> None:
            system.questions[name] = Question([Quantity(name, forms, min, is_unknown)], meaning)

        ask("b", [self.b], "as in f(x) = w.x + b" if data.bias else "0 with no bias", data.bias)
        ask("objective", [constant(rational(self.solution.objective))], "the optimal value")
        width, name = self._width(), "rho" if data.target is None else "epsilon"
        if "nu" in data.parameters:
            ask(name, [width], "", is_unknown=True)
        beta, scores = ([dot(f, system.optimum) for f in v] for v in (self.beta, self.scores))
        vanishes = isinstance(self.solution, SVMSolution) and not self.solution._answer.norm
        if (squared := inner(beta, scores)) > 0 and not vanishes:
            forms = [combined((1 / root(squared), width))]
        else:
            forms = [] if dot(width, system.optimum) else [constant(ZERO)]
        numerator = "1" if data.kind == "svm" else name
        ask("margin", forms, f"{numerator} / |w|, which is half the distance between the margins")

    def _width(self) -> Sparse:
        """``data.width``, which is affine in ``b`` and ``rho``, as a form."""
        values = self.solution._values
        fixed, with_b, with_rho = (
            self.data.width(values._replace(b=b, rho=rho, read=rational))
            for b, rho in ((ZERO, ZERO), (ONE, ZERO), (ZERO, ONE))
        )
        return combined(
            (1, constant(fixed)), (with_b - fixed, self.b), (with_rho - fixed, self.rho)
        )
