"""A user's cvxpy problem as a Program, and where each of its variables and constraints went."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Array, Mask
from svmqp.core.typeset import listing
from svmqp.errors import InputError
from svmqp.frontend import convexity
from svmqp.frontend.comparison import Original
from svmqp.frontend.objective import Objective
from svmqp.frontend.parts import Affine, AffineRows, Auxiliary, Block, Parts, numbered
from svmqp.frontend.reading import read
from svmqp.qp.program import Program


@dataclass(frozen=True, eq=False)
class Model:
    """``program``, whose ``columns`` and ``rows`` are the user's and then the auxiliary ones.

    For each row, ``senses`` has "<=", ">=" or "==", and ``is_bound`` says whether it is a
    variable's bound, written as a constraint. ``objective`` is the program's before any repair, and
    ``assumptions`` go into each of its certificates.
    """

    program: Program
    columns: list[Block]
    rows: list[Block]
    senses: Any
    is_bound: Mask
    auxiliaries: list[Auxiliary]
    objective: Objective
    assumptions: tuple[str, ...]
    original: Original

    @classmethod
    def of(cls, problem: Any) -> Model:
        """Raises ``InputError`` unless ``problem`` is a continuous LP or convex QP."""
        parts = read(problem)
        n = parts.lower.size
        objective, P, assumptions = convexity.convex_objective(parts)
        convexity.require_tight(parts)
        lower, upper = parts.lower.copy(), parts.upper.copy()
        relations = parts.relations + _auxiliary_rows(parts, lower, upper)
        sizes = [relation.left.k.size for relation in relations]
        names = numbered(relation.name for relation in relations)
        rows = [
            Block(name, relation.shape, start, relation.source)
            for name, relation, start in zip(
                names, relations, accumulate([0, *sizes]), strict=False
            )
        ]
        senses = np.repeat(np.array([r.sense for r in relations], dtype="U2"), sizes)
        rhs = -np.concatenate([np.zeros(0)] + [r.left.k for r in relations]) + 0.0
        program = Program(
            objective.c,
            sparse.vstack([sparse.csr_array((0, n))] + [r.left.M for r in relations], format="csr"),
            np.where(senses == "<=", -np.inf, rhs),
            np.where(senses == ">=", np.inf, rhs),
            lower,
            upper,
            P,
            objective.offset,
            parts.maximize,
            tuple(name for block in rows for name in block.names()),
            tuple(name for block in parts.columns for name in block.names()),
        )
        _require_room(program.lower, program.upper, program.column_name)
        _require_room(program.row_lower, program.row_upper, program.row_name)
        is_bound = np.repeat(np.array([r.is_bound for r in relations], dtype=bool), sizes)
        index = _Index(rows, "constraint")
        original = Original(problem, parts.columns, list(map(index.find, problem.constraints)))
        model = cls(
            program,
            parts.columns,
            rows,
            senses,
            is_bound,
            parts.auxiliaries,
            objective,
            assumptions,
            original,
        )
        for x in original.random_points():
            model._compare(x)
        return model

    @np.errstate(all="ignore")
    def confirm(self, x: Array) -> None:
        """Raise ``InputError`` unless the program is the user's problem at the answer ``x``."""
        self._compare(x)
        if self.objective.expanded:
            self.objective.require_accuracy(self.tightened(x, Affine.at))

    @np.errstate(all="ignore")
    def _compare(self, x: Array) -> None:
        x = self.tightened(self.original.signed(x), lambda affine, x: affine.M @ x + affine.k)
        m, n = self.own_shape
        auxiliary = np.diff(self.program.A[:, n:].indptr) > 0  # and not the rows of symmetry
        auxiliary[:m] = False
        self.original.require_agreement(replace(self.program, P=self.objective.P), x, auxiliary)

    @cached_property
    def own_shape(self) -> tuple[int, int]:
        """How many of the rows and of the columns are the user's own."""
        m, n = (
            sum(block.size for block in blocks if block.source is not None)
            for blocks in (self.rows, self.columns)
        )
        return m, n

    @cached_property
    def rhs(self) -> Array:
        return np.where(self.senses == "<=", self.program.row_upper, self.program.row_lower)

    @cached_property
    def orientation(self) -> Any:
        """For each row, the sign that turns its shadow price into its multiplier, and back."""
        return self.program.sense * np.where(self.senses == ">=", 1, -1)

    def column(self, variable: Any) -> Block:
        """The block of a variable, given as itself or by name."""
        return self._column_index.find(variable)

    def row(self, constraint: Any) -> Block:
        """The block of a constraint, given as itself or by label."""
        return self._row_index.find(constraint)

    @cached_property
    def _column_index(self) -> _Index:
        return _Index(self.columns, "variable")

    @cached_property
    def _row_index(self) -> _Index:
        return _Index(self.rows, "constraint")

    def tightened(self, x: Any, evaluate: Callable[[Affine, Any], Any]) -> Any:
        """``x`` with each auxiliary variable at its atom's value; ``evaluate`` is ``M x + k``."""
        x = x.copy()
        for auxiliary in self.auxiliaries:
            t = x[auxiliary.block.span]
            if auxiliary.rule is not None and auxiliary.argument is not None:
                t[:] = auxiliary.rule(evaluate(auxiliary.argument, x))
                continue
            values = [evaluate(piece.value, x) for piece in auxiliary.pieces]
            t[auxiliary.pieces[0].owners] = values[0]
            for piece, value in zip(auxiliary.pieces, values, strict=True):
                (np.minimum if auxiliary.sense == "<=" else np.maximum).at(t, piece.owners, value)
        return x


class _Index:
    def __init__(self, blocks: list[Block], kind: str) -> None:
        self._kind = kind
        self._by_name = {block.name: block for block in blocks}
        # By the objects themselves, which hash by identity: an id() would not survive pickling.
        self._by_source = {block.source: block for block in blocks if block.source is not None}

    def find(self, key: Any) -> Block:
        known = self._by_source if isinstance(key, cp.Variable | cp.Constraint) else self._by_name
        block = known.get(key) if isinstance(key, str | cp.Variable | cp.Constraint) else None
        if block is None:
            raise InputError(
                f"{str(key)[:60]!r} is not a {self._kind} of this problem. Pass the very object "
                f"that the problem holds, or a name: {listing(self._by_name) or 'it has none'}."
            )
        return block


def _auxiliary_rows(parts: Parts, lower: Array, upper: Array) -> list[AffineRows]:
    """The rows that tie auxiliary variables to their pieces. A constant piece becomes a bound."""
    relations = []
    for auxiliary in parts.auxiliaries:
        for piece in auxiliary.pieces:
            columns, value = auxiliary.block.start + piece.owners, piece.value
            if auxiliary.sense == ">=" and not value.M.nnz:
                np.maximum.at(lower, columns, value.k)
            elif auxiliary.sense == "<=" and not value.M.nnz:
                np.minimum.at(upper, columns, value.k)
            else:
                t = sparse.csr_array(
                    (np.ones(columns.size), columns, np.arange(columns.size + 1)), value.M.shape
                )
                left = Affine(t - value.M, -value.k)
                relations.append(AffineRows(piece.name, piece.shape, left, auxiliary.sense))
    return relations


def _require_room(lower: Array, upper: Array, name: Callable[[int], str]) -> None:
    empty = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
    if empty.size:
        i = int(empty[0])
        raise InputError(
            f"{name(i)} must lie from {lower[i]:g} to {upper[i]:g}, as no number does."
        )
