"""Rewriting the atoms on the whitelist as affine expressions in new variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Indices, as_matrix
from svmqp.errors import InputError
from svmqp.frontend.internals import is_affine_atom
from svmqp.frontend.trees.constants import as_dense, constant, require_divisor
from svmqp.frontend.trees.kinds import brief, kind, owners, positions
from svmqp.frontend.trees.leaves import is_selection
from svmqp.frontend.trees.products import alike, cores, pairs, replaced

SUPPORTED = (
    "affine expressions; abs, pos, neg, maximum, minimum, max, min, norm1, norm_inf, sum_largest "
    "and cummax; and, in the objective, sum_squares, square, quad_form, huber and products"
)
_QUADRATICS = {"power": "square", "quad_over_lin": "sum_squares", "quad_form": "quad_form"}


@dataclass(eq=False)
class AuxiliaryVariable:
    """A variable that stands for an atom: ``parts.Auxiliary``, while its pieces are expressions.

    A piece is a name's suffix, an expression, and the entry of the variable that owns each entry.
    """

    variable: cp.Variable
    atom: str
    sense: str
    pieces: list[tuple[str, cp.Expression, Indices]] = field(default_factory=list)
    rule: Callable[[Any], Any] | None = None
    argument: cp.Expression | None = None


@dataclass(frozen=True, eq=False)
class Placeholder:
    """A variable that holds the place of a quadratic atom.

    With one argument ``v``, that is ``v'Qv`` or, if ``Q`` is None, each square of ``v``. With two,
    it is their product, in which the entries ``pairs`` meet.
    """

    variable: cp.Variable
    atom: str
    args: list[cp.Expression]
    Q: sparse.csr_array | None = None
    sign: int = 0
    pairs: tuple[Indices, Indices] | None = None


class Rewriter:
    """Makes expressions affine, and collects the variables that it adds to do so."""

    def __init__(self) -> None:
        self.auxiliaries: list[AuxiliaryVariable] = []
        self.placeholders: list[Placeholder] = []
        self._done: dict[int, tuple[cp.Expression, cp.Expression]] = {}
        self._count: Counter[str] = Counter()

    def affine(self, e: cp.Expression) -> cp.Expression:
        """``e`` without parameters or nonlinear atoms; a shared subtree is rewritten once."""
        if isinstance(e, cp.Variable | cp.Constant):
            return e
        if id(e) not in self._done:
            self._done[id(e)] = e, self._rewrite(e)  # keeping e keeps its id taken
        return self._done[id(e)][1]

    def _rewrite(self, e: cp.Expression) -> cp.Expression:
        if e.is_constant():
            return cp.Constant(constant(e))
        if kind(e) == "wrap":  # a claim that nothing has checked, or a real number's own value
            return self.affine(e.args[0])
        if rule := getattr(self, f"_atom_{kind(e)}", None):
            return rule(e)
        if not is_affine_atom(e):
            raise _refusal(e)
        if not (e.is_atom_convex() and e.is_atom_concave()):
            if kind(e) in ("multiply", "matmul"):
                return self._product(e)
            raise InputError(
                f"{brief(e)} is not linear in its variables, so this is not an LP or a QP."
            )
        require_divisor(e)
        args = [self.affine(arg) for arg in e.args]
        return e if all(new is old for new, old in zip(args, e.args, strict=True)) else e.copy(args)

    def _auxiliary(
        self, e: cp.Expression, atom: str, sense: str, shape: Any, **sign: bool
    ) -> AuxiliaryVariable:
        self._count[atom] += 1
        name = e.label or f"{atom}_{self._count[atom]}"
        self.auxiliaries.append(
            AuxiliaryVariable(cp.Variable(shape, name=name, **sign), atom, sense)
        )
        return self.auxiliaries[-1]

    def _envelope(
        self, e: cp.Expression, atom: str, sense: str, pieces: dict[str, cp.Expression]
    ) -> cp.Variable:
        """The maximum (">=") or minimum ("<=") of pieces that broadcast or reduce to ``e``."""
        either, both = (any, all) if sense == ">=" else (all, any)
        nonneg = either(piece.is_nonneg() for piece in pieces.values()) or "minus" in pieces
        nonpos = both(piece.is_nonpos() for piece in pieces.values())
        auxiliary = self._auxiliary(
            e, atom, sense, e.shape, nonneg=nonneg, nonpos=nonpos and not nonneg
        )
        for suffix, piece in pieces.items():
            auxiliary.pieces.append((suffix, piece, owners(e, piece)))
        return auxiliary.variable

    def _extreme(self, e: cp.Expression, sense: str) -> cp.Expression:
        args = [self.affine(arg) for arg in e.args]
        varying = sum(not arg.is_constant() for arg in args)
        hinge = len(args) == 2 and any(arg.is_constant() and arg.is_zero() for arg in args)
        atom = "pos" if hinge and sense == ">=" else kind(e)
        pieces = {
            f"arg{k}" if varying > 1 or a.is_constant() else "": a for k, a in enumerate(args)
        }
        return self._envelope(e, atom, sense, pieces)

    def _atom_maximum(self, e: cp.Expression) -> cp.Expression:
        return self._extreme(e, ">=")

    def _atom_minimum(self, e: cp.Expression) -> cp.Expression:
        return self._extreme(e, "<=")

    _atom_max, _atom_min = _atom_maximum, _atom_minimum

    def _atom_abs(self, e: cp.Expression) -> cp.Expression:
        v = self.affine(e.args[0])
        if v.is_nonneg() or v.is_nonpos():
            return v if v.is_nonneg() else -v
        return self._envelope(e, "abs", ">=", {"plus": v, "minus": -v})

    def _atom_norm1(self, e: cp.Expression) -> cp.Expression:
        return cp.sum(self.affine(cp.abs(e.args[0]).set_label(e.label)), e.axis, e.keepdims)

    def _atom_norm_inf(self, e: cp.Expression) -> cp.Expression:
        v = self.affine(e.args[0])
        if v.is_nonneg() or v.is_nonpos():
            return self._envelope(e, "norm_inf", ">=", {"": v if v.is_nonneg() else -v})
        return self._envelope(e, "norm_inf", ">=", {"plus": v, "minus": -v})

    def _atom_sum_largest(self, e: cp.Expression) -> cp.Expression:
        """``min over q of k q + sum pos(v - q)``, where the best ``q`` is the k-th largest."""
        v = self.affine(e.args[0])
        groups = owners(e, v).ravel(order="F")
        k = min(e.k, v.size // e.size)
        q = self._free(e, "threshold", (e.size,), partial(_kth_largest, k, groups), v)
        excess = cp.pos(v - cp.reshape(q[groups], v.shape, order="F"))
        total = self.affine(cp.sum(excess, e.axis, e.keepdims))
        return k * cp.reshape(q, e.shape, order="F") + total

    def _atom_huber(self, e: cp.Expression) -> cp.Expression:
        """``min over s of (v - s)^2 + 2 M |s|``, where the best ``s`` is what exceeds ``M``."""
        v, M = self.affine(e.args[0]), float(constant(e.M))
        s = self._free(e, "outlier", e.shape, _beyond_last, cp.hstack([cp.vec(v, order="F"), [M]]))
        return self.affine(cp.square(v - s) + 2 * M * cp.abs(s))

    def _free(self, e: cp.Expression, name: str, shape: Any, rule: Any, v: Any) -> cp.Variable:
        auxiliary = self._auxiliary(e, name, "==", shape)
        auxiliary.rule, auxiliary.argument = rule, v
        return auxiliary.variable

    def _running(
        self, e: cp.Expression, sense: str, how: np.ufunc
    ) -> tuple[AuxiliaryVariable, Any, Any]:
        """A variable for ``how.accumulate``, its argument, and the index of each entry's last."""
        v = self.affine(e.args[0])
        if isinstance(e.axis, tuple):
            raise InputError(f"{brief(e)} runs along several axes. Give it one.")
        v, axis = (cp.vec(v, order="C"), 0) if e.axis is None or v.ndim == 0 else (v, e.axis)
        auxiliary = self._auxiliary(e, kind(e), sense, v.shape, nonneg=v.is_nonneg())
        auxiliary.argument = v
        auxiliary.rule = partial(_accumulated, how, v.shape, axis)
        before = np.maximum(np.arange(v.shape[axis]) - 1, 0)
        return auxiliary, v, np.take(positions(v.shape), before, axis)

    def _atom_cumsum(self, e: cp.Expression) -> cp.Expression:
        auxiliary, v, last = self._running(e, "==", np.add)
        t, own = auxiliary.variable, positions(v.shape)
        auxiliary.pieces.append(("", v + cp.multiply(1.0 * (last != own), _take(t, last)), own))
        return cp.reshape(t, e.shape, order="F")

    def _atom_cummax(self, e: cp.Expression) -> cp.Expression:
        auxiliary, v, last = self._running(e, ">=", np.maximum)
        t, own = auxiliary.variable, positions(v.shape)
        auxiliary.pieces += [("now", v, own), ("before", _take(t, last), own)]
        return cp.reshape(t, e.shape, order="F")

    def _quadratic(self, e: cp.Expression, arg: cp.Expression, Q: Any = None) -> cp.Variable:
        v = self.affine(arg)
        sign = 0 if Q is not None else int(v.is_nonneg()) - int(v.is_nonpos())
        variable = cp.Variable(v.shape if Q is None else (), nonneg=Q is None)
        args = [self._residual(e, v)]
        self.placeholders.append(Placeholder(variable, _QUADRATICS[kind(e)], args, Q, sign))
        return variable

    def _residual(self, e: cp.Expression, v: cp.Expression) -> cp.Expression:
        """All but a plain variable is given a name, ``r = A x - b``: ``A'A`` is never formed."""
        if is_selection(v):
            return v
        auxiliary = self._auxiliary(e, "residual", "==", v.shape)
        auxiliary.pieces.append(("", v, positions(v.shape)))
        return auxiliary.variable

    def _product(self, e: cp.Expression) -> cp.Variable:
        inner = cores(*e.args)
        first = self._residual(e, self.affine(inner[0]))
        second = first if alike(*inner) else self._residual(e, self.affine(inner[1]))
        args = list(map(self.affine, map(replaced, e.args, inner, (first, second))))
        variable = cp.Variable(e.shape)
        self.placeholders.append(Placeholder(variable, "product", args, pairs=pairs(e)))
        return variable

    def _atom_power(self, e: cp.Expression) -> cp.Expression:
        p, (base,) = float(constant(e.p)), e.args
        if p == 2 and kind(base) == "pnorm" and base.p == 2:
            return cp.sum(self._quadratic(e, base.args[0]), base.axis, base.keepdims)
        if p not in (1, 2):
            raise _refusal(e)
        return self.affine(base) if p == 1 else self._quadratic(e, base)

    def _atom_quad_over_lin(self, e: cp.Expression) -> cp.Expression:
        if not e.args[1].is_constant():
            raise _refusal(e)
        if not (divisor := as_dense(constant(e.args[1])).item()) > 0:
            raise InputError(f"{brief(e)} divides by {divisor:g}, which must be greater than 0.")
        return cp.sum(self._quadratic(e, e.args[0]), e.axis, e.keepdims) / divisor

    def _atom_quad_form(self, e: cp.Expression) -> cp.Expression:
        Q = as_matrix(constant(e.args[1]), "The matrix of quad_form")
        return self._quadratic(e, e.args[0], sparse.csr_array(Q))


def _kth_largest(k: float, owners: Indices, values: Any) -> Any:
    groups = values[np.argsort(owners, kind="stable")].reshape(owners.max() + 1, -1)
    return np.sort(groups)[:, -int(np.ceil(k))]


def _beyond_last(values: Any) -> Any:
    """The limit comes last among the values, so that it is a fraction when they are."""
    return values[:-1] - np.clip(values[:-1], -values[-1], values[-1])


def _accumulated(how: np.ufunc, shape: tuple[int, ...], axis: int, values: Any) -> Any:
    return how.accumulate(values.reshape(shape, order="F"), axis).ravel(order="F")


def _take(e: cp.Expression, places: Indices) -> cp.Expression:
    return cp.reshape(cp.vec(e, order="F")[places.ravel("F")], places.shape, order="F")


def _spelt(e: cp.Expression) -> str:
    """The atom's name, with the function that the user is likely to have typed for it."""
    if kind(e) == "power" and (typed := {0.5: "sqrt", -1: "inv_pos"}.get(float(constant(e.p)))):
        return f"power ({typed})"
    if kind(e) == "pnorm" and e.p == 2:
        return "pnorm (norm2)"
    return kind(e) or type(e).__name__.removesuffix("Approx").removesuffix("Atom").lower()


def _refusal(e: cp.Expression) -> InputError:
    return InputError(
        f"The atom {_spelt(e)}, in {brief(e)}, is not supported: svmqp takes LPs and convex QPs, "
        f"made of {SUPPORTED}."
    )
