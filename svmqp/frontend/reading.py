"""From a cvxpy problem to its parts: named blocks, and a matrix for each expression."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array
from svmqp.errors import InputError
from svmqp.frontend import trees
from svmqp.frontend.parts import (
    Affine,
    AffineRows,
    Auxiliary,
    Block,
    Parts,
    Piece,
    Square,
    numbered,
)


def read(problem: Any) -> Parts:
    """The parts of ``problem``, with its parameters at their present values."""
    variables = _variables(problem)
    bounds = [trees.bounds(variable) for variable in variables]
    rewriter = trees.Rewriter()
    objective = rewriter.affine(problem.objective.expr)
    stated = [
        (name, source, *trees.orientation(constraint, name), rewriter.affine(constraint.expr))
        for name, source, constraint in _constraints(problem)
    ]
    added = [auxiliary.variable for auxiliary in rewriter.auxiliaries]
    table = _Matrices(variables + added, rewriter, [objective] + [row[-1] for row in stated])
    names = numbered(variable.name() for variable in variables + added)
    starts = accumulate((variable.size for variable in variables + added), initial=0)
    sources = variables + [None] * len(added)
    shapes = [variable.shape for variable in variables + added]
    columns = [Block(*fields) for fields in zip(names, shapes, starts, sources, strict=False)]
    relations = [
        AffineRows(name, e.shape, table.linear(e, name, sign), sense, source, is_bound)
        for name, source, sign, sense, is_bound, e in stated
    ]
    auxiliaries = [
        _auxiliary(auxiliary, block, table)
        for auxiliary, block in zip(rewriter.auxiliaries, columns[len(variables) :], strict=True)
    ]
    free = np.full(sum(variable.size for variable in added), np.inf)
    lower, upper = (np.concatenate(side) for side in zip(*bounds, (-free, free), strict=True))
    maximize = isinstance(problem.objective, cp.Maximize)
    return Parts(
        maximize, *table.quadratic(objective), relations, auxiliaries, columns, lower, upper
    )


def _variables(problem: Any) -> list[cp.Variable]:
    if not isinstance(problem, cp.Problem):
        hint = " Pass its .problem." if hasattr(type(problem), "problem") else ""
        raise InputError(f"Expected a cvxpy.Problem, not a {type(problem).__name__}.{hint}")
    if not any(variable.size for variable in problem.variables()):
        raise InputError("The problem has no variables.")
    if any(leaf.is_complex() for leaf in problem.constants() + problem.parameters()):
        raise InputError("The problem has complex numbers, so it is not a real LP or QP.")
    if type(problem.objective) not in (cp.Minimize, cp.Maximize):
        raise InputError(
            f"The objective is a {type(problem.objective).__name__}. Only cvxpy's own Minimize "
            "and Maximize are supported."
        )
    copies = Counter((v.id, v.name(), v.shape) for v in problem.variables())
    if twice := [name for (_, name, _), count in copies.items() if count > 1]:
        raise InputError(
            f"Two variables have the name {twice[0]} and the same id, so it is unclear whether "
            "they are one. Pickle or copy a problem whole, and not in parts."
        )
    return list(problem.variables())


def _constraints(problem: cp.Problem) -> Iterator[tuple[str, Any, cp.Constraint]]:
    """Name, source and constraint: the user's, each once, and then those that attributes imply."""
    first: dict[int, tuple[str, cp.Constraint]] = {}
    for position, constraint in enumerate(problem.constraints):
        first.setdefault(id(constraint), (constraint.label or f"constraint{position}", constraint))
    yield from ((name, constraint, constraint) for name, constraint in first.values())
    for X in problem.variables():
        if X.attributes["symmetric"] and X.shape[-1] > 1:
            i, j = np.triu_indices(X.shape[-1], 1)
            yield f"{X.name()}.symmetric", None, X[..., i, j] - X[..., j, i] == 0


def _auxiliary(auxiliary: trees.AuxiliaryVariable, block: Block, table: _Matrices) -> Auxiliary:
    pieces = []
    for suffix, e, owners in auxiliary.pieces:
        entries = np.broadcast_to(np.arange(e.size).reshape(e.shape, order="F"), owners.shape)
        value = table.linear(e, auxiliary.atom)[entries.ravel(order="F")]
        name = ".".join(filter(None, (block.name, suffix)))
        pieces.append(Piece(name, owners.shape, value, owners.ravel(order="F")))
    argument = (
        None if auxiliary.argument is None else table.linear(auxiliary.argument, auxiliary.atom)
    )
    return Auxiliary(block, auxiliary.atom, auxiliary.sense, pieces, auxiliary.rule, argument)


class _Matrices:
    """The matrices of all the affine expressions. Placeholders of squares take the last columns."""

    def __init__(
        self, variables: list[cp.Variable], rewriter: trees.Rewriter, roots: list[cp.Expression]
    ) -> None:
        self._placeholders = rewriter.placeholders
        wanted = roots + [e for placeholder in self._placeholders for e in placeholder.args]
        for auxiliary in rewriter.auxiliaries:
            wanted += [e for _, e, _ in auxiliary.pieces]
            wanted += [] if auxiliary.argument is None else [auxiliary.argument]
        expressions = list({id(e): e for e in wanted}.values())
        starts = accumulate((e.size for e in expressions), initial=0)
        self._start = dict(zip(map(id, expressions), starts, strict=False))
        held = [placeholder.variable for placeholder in self._placeholders]
        M, self._k = trees.matrices(expressions, variables + held)
        n = sum(variable.size for variable in variables)
        self._M, self._weights = M[:, :n], M[:, n:]
        self._ends = np.cumsum([variable.size for variable in held], dtype=np.intp)

    def linear(self, e: cp.Expression, where: str, sign: int = 1) -> Affine:
        """``sign * e``, which must hold no square."""
        span = self._span(e)
        first, last = self._weights.indptr[[span.start, span.stop]]
        if first < last:
            which = np.searchsorted(self._ends, self._weights.indices[first], "right")
            raise InputError(
                f"The atom {self._placeholders[which].atom} is inside {where}, so this is not an "
                "LP or a QP: a quadratic term can only be added to the objective."
            )
        affine = self._affine(span, where)
        return affine if sign > 0 else -affine

    def quadratic(self, e: cp.Expression) -> tuple[Affine, list[Square]]:
        """The scalar ``e`` as an affine part and squares."""
        span, squares = self._span(e), []
        affine, weights = self._affine(span, "the objective"), self._weights[span].toarray().ravel()
        if not np.isfinite(np.r_[weights, affine.k]).all():
            raise _not_finite("the objective")
        for held, weight in zip(self._placeholders, np.split(weights, self._ends), strict=False):
            squares.append(self._square(held, weight))
        return affine, squares

    def _square(self, held: trees.Placeholder, weight: Array) -> Square:
        U, *others = (self.linear(arg, held.atom).M for arg in held.args)
        if held.Q is not None:
            return Square(held.atom, U.indices, weight[0] * held.Q, held.sign, weight[0])
        if held.pairs is None:
            return Square(held.atom, U.indices, sparse.diags_array(weight, format="csr"), held.sign)
        (V,), weight = others, weight.reshape(held.variable.shape, order="F")
        i, j = (side[weight != 0] for side in held.pairs)
        data = np.repeat(weight[weight != 0], i.shape[1])
        W = sparse.csr_array((data, (i.ravel(), j.ravel())), (U.shape[0], V.shape[0]))
        columns = np.union1d(U.indices, V.indices)
        Q = trees.multiplied(U[:, columns], W, V[:, columns])
        return Square(held.atom, columns, Q, held.sign, factors=(U, W, V))

    def _span(self, e: cp.Expression) -> slice:
        return slice(self._start[id(e)], self._start[id(e)] + e.size)

    def _affine(self, span: slice, where: str) -> Affine:
        affine = Affine(self._M[span], self._k[span])
        if not np.isfinite(affine.M.data).all() or np.isnan(affine.k).any():
            raise _not_finite(where)
        return affine


def _not_finite(where: str) -> InputError:
    return InputError(f"There is a NaN or an infinite coefficient in {where}. Fill it in first.")
