"""An SVM in symbols: its primal, and its kernel's values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy import Expr

from svmqp.boxqp.exact import kernels
from svmqp.core.arrays import dense
from svmqp.core.formulas import NOTHING, Line, Words, literal, prose
from svmqp.derivation.lagrange import Constraint, Primal
from svmqp.derivation.letters import Letters, Symbolic, exact_number
from svmqp.derivation.notation import Brackets, Notation
from svmqp.derivation.steps import Relation
from svmqp.errors import InputError
from svmqp.kernels import Custom, Gaussian, Kernel, Linear, Precomputed, Product, Sigmoid, Sum
from svmqp.svm.models import SVMModel

MOST_SAMPLES = 20
MOST_FEATURES = 10  # up to here w and the samples are written by their coordinates


class SymbolicSVM:
    """The model's symbols. Samples are numbered from 1; those of weight 0 are left out.

    With ``explicit`` features, ``w`` has a symbol for each. Otherwise ``w`` and each ``phi_i`` is
    one symbol for a whole vector: products of two are inner products, and obey the same algebra.
    ``alpha`` and ``xi`` go by the box QP's variables, of which a regression has two a sample.
    """

    def __init__(self, model: SVMModel, symbolic: Symbolic, by_features: bool = True) -> None:
        self.model, self.data, self.notation = model, model._data, Notation()
        data, notation = self.data, self.notation
        if data.samples > MOST_SAMPLES:
            raise InputError(
                f"An SVM of {data.samples:,} samples is too large to write out: the limit is "
                f"{MOST_SAMPLES}. Derive it on a few of them; the steps are the same."
            )
        one_class = data.kind == "one-class"
        known = ("X", *["y"] * (not one_class), *data.parameters)
        self.letters = Letters(symbolic, known, notation)
        if not isinstance(symbolic, bool) and not isinstance(symbolic.get("X", True), bool):
            raise InputError("symbolic['X'] must be True or False: samples have their own letters.")
        self.rows, self.y = data.counted.tolist(), self.letters.of("y", model.y)
        self.given = {name: self.letters.of(name, v).item() for name, v in data.parameters.items()}
        D = data.kernel.dimension(data.X.shape[1]) if by_features else None
        self.explicit = D is not None and D <= MOST_FEATURES and "X" not in self.letters
        if D is not None and self.explicit:
            self.w = notation.variables("w", D)
        else:
            self.w = [notation.variable("w", vector=True)]
        self.alpha = self._for_variables("alpha", notation.multiplier)
        self.b = notation.variable("b") if data.bias and not one_class else sympy.S.Zero
        self.width = self.given.get("epsilon", sympy.S.One)
        if "nu" in self.given:
            self.width = notation.variable("rho" if data.target is None else "epsilon")
        self.xi = {} if data.hard else self._for_variables("xi", notation.variable)
        self.phi = {i: self._features(i) for i in self.rows}

    def _for_variables(self, letter: str, symbol: Callable[..., Any]) -> dict[int, Any]:
        """A symbol for each variable; a sample's second has a star."""
        symbols = {i: symbol(letter, i + 1) for i in self.rows}
        for i in self.rows if self.data.target is not None else ():
            shown = Words(f"{letter}{i + 1}*", rf"{{\{letter}_{{{i + 1}}}^*}}")
            symbols[i + self.data.samples] = symbol(f"{letter}_star", i + 1, shown=shown)
        return symbols

    @property
    def unknowns(self) -> list[Any]:
        """The primal's free variables, which are the multipliers of the dual's equations."""
        return [self.b] * (self.b != 0) + [self.width] * ("nu" in self.given)

    @property
    def bias(self) -> Any:
        """The constant term of ``f``."""
        return -self.width if self.data.kind == "one-class" else self.b

    def beta(self, i: int) -> Any:
        """Sample ``i``'s coefficient in ``w``."""
        if self.data.target is None:
            return self.alpha[i] * self.y[i]
        return self.alpha[i] - self.alpha[i + self.data.samples]

    def margin(self, k: int, xi: Any) -> Relation:
        """Variable ``k``'s constraint, with this slack."""
        i = k % self.data.samples
        f, note = np.dot(self.w, self.phi[i]) + self.b, literal(f"sample {i + 1}")
        if self.data.target is None:
            return Relation(Brackets([(self.y[i], f)]), ">=", self.width - xi, note)
        if k == i:
            return Relation(f, ">=", self.y[i] - self.width - xi, note)
        return Relation(f, "<=", self.y[i] + self.width + xi, note)

    def _features(self, i: int) -> list[Any]:
        if self.explicit:
            mapping = kernels.features(self.data.kernel, len(self.X[i]))
            return [
                sympy.sqrt(exact_number(weight)) * sympy.prod(self.X[i][j] for j in factors)
                for factors, weight in mapping
            ]
        if isinstance(self.data.kernel, Linear):
            return [self.notation.variable("X", i + 1, vector=True)]
        shown = Words(f"phi(X{i + 1})", rf"\phi(X_{{{i + 1}}})")
        return [self.notation.variable("phi", i + 1, shown=shown, vector=True)]

    @cached_property
    def X(self) -> Any:
        """The samples as rationals; of many features, only those that some sample has."""
        X = self.data.X
        if X.shape[1] > MOST_FEATURES and not isinstance(self.data.kernel, Precomputed):
            X = X[:, np.unique(X.nonzero()[1])]
        return self.letters.of("X", dense(X))

    def primal(self) -> Primal:
        constraints = [
            Constraint(self.margin(k, self.xi.get(k, 0)), alpha, sign=1)
            for k, alpha in self.alpha.items()
        ]
        mu = self._for_variables("mu", self.notation.multiplier) if self.xi else {}
        for k, xi in self.xi.items():
            constraints.append(Constraint(Relation(xi, ">=", 0), mu[k], sign=1, surplus=True))
        objective = [(sympy.S.Half, np.dot(self.w, self.w)), *self._penalty()]
        variables = [*self.w, *self.unknowns, *self.xi.values()]
        self.letters.require_distinct()
        problem = (Brackets(objective), False, variables, constraints, self._legend())
        return Primal(self.notation, *problem, inner_products=self._inner_products)

    def _penalty(self) -> list[tuple[Any, Any]]:
        if not self.xi:
            return []
        data, C = self.data, self.given.get("C", sympy.S.One)
        weight = np.ones(data.samples) if data.weight is None else data.weight
        slack = sum(exact_number(weight[k % data.samples]) * xi for k, xi in self.xi.items())
        if "nu" not in self.given:
            return [(C, slack)]
        price = C * self.given["nu"] * sum(map(exact_number, weight))
        return [(-price if data.target is None else price, self.width), (C, slack)]

    def _legend(self) -> list[Line]:
        kernel = self.data.kernel
        if isinstance(kernel, Linear):
            return []
        product = Words("phi(x).phi(z)", r"\phi(x) \cdot \phi(z)")
        facts = [product.then(Words(f" = {kernel.formula()}", f" = {kernel.formula(latex=True)}"))]
        if "X" in self.letters:
            facts.append(Words("Kij = phi(Xi).phi(Xj)", r"K_{ij} = \phi(X_i) \cdot \phi(X_j)"))
        if self.explicit:
            x = self.point
            roots = (
                self.notation.terms(sympy.sqrt(exact_number(s)) * sympy.prod(x[j] for j in m))[0]
                for m, s in kernels.features(kernel, len(x))
            )
            text, latex = zip(*roots, strict=True)
            listed = Words(", ".join(text), r",\;".join(latex))
            facts.append(Words("phi(x) = (", r"\phi(x) = (").then(listed).then(Words(")", ")")))
        return [Line(NOTHING if k else prose("where"), [fact]) for k, fact in enumerate(facts)]

    @cached_property
    def point(self) -> list[Any]:
        """The coordinates of a sample to be scored."""
        d = self.data.X.shape[1]
        return [self.notation.variable("x")] if d == 1 else self.notation.variables("x", d)

    def _inner_products(self, expression: Expr) -> Expr:
        """Each product of two feature vectors replaced by the kernel's value."""
        if self.explicit or ("X" in self.letters and isinstance(self.data.kernel, Linear)):
            return expression
        sample = {phi: i for i, (phi,) in self.phi.items()}
        terms = []
        for term in sympy.Add.make_args(expression):
            rest, vectors = term.as_independent(*sample, as_Add=False)
            pair = sorted(sample[v] for v in vectors.free_symbols)
            terms.append(rest * self.gram(pair[0], pair[-1]) if pair else term)
        return sympy.Add(*terms)

    def gram(self, i: int, j: int) -> Any:
        if "X" in self.letters:
            return self.notation.coefficient("K", i + 1, j + 1)
        if isinstance(self.data.kernel, Precomputed):
            return (self.X[i, j] + self.X[j, i]) / 2
        return kernel_value(self.data.kernel, self.X[i], self.X[j])


def kernel_value(kernel: Kernel, x: Any, z: Any) -> Any:
    """``k(x, z)`` in sympy, for two object arrays."""
    match kernel:
        case Sum():
            return kernel_value(kernel.left, x, z) + kernel_value(kernel.right, x, z)
        case Product():
            return kernel_value(kernel.left, x, z) * kernel_value(kernel.right, x, z)
        case Gaussian():
            return sympy.exp(-exact_number(kernel.gamma) * np.dot(x - z, x - z))
        case Sigmoid():
            return sympy.tanh(
                exact_number(kernel.gamma) * np.dot(x, z) + exact_number(kernel.coef0)
            )
        case Custom():
            raise InputError("A kernel given as a function has no formula; pass symbolic=True.")
    coefficients = map(exact_number, kernels.polynomial(kernel).coeffs())
    return sum(c * sympy.S(np.dot(x, z)) ** k for k, c in enumerate(coefficients))
