"""Products of two expressions that both have variables: what they share, and which entries meet."""

from __future__ import annotations

import pickle
from itertools import product

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.core.arrays import Indices
from svmqp.frontend.internals import is_affine_atom
from svmqp.frontend.trees.constants import constant
from svmqp.frontend.trees.kinds import kind, positions


def cores(left: cp.Expression, right: cp.Expression) -> tuple[cp.Expression, cp.Expression]:
    """A subtree of each factor, of which the factor is a linear map with no constant term.

    They are the largest two that are alike, as ``A x - b`` is in ``0.5 * (A x - b) @ (A x - b)``,
    or else the smallest. A product that is multiplied out no further than these keeps its accuracy.
    """
    chains = _chain(left), _chain(right)
    return next((pair for pair in product(*chains) if alike(*pair)), (chains[0][-1], chains[1][-1]))


def replaced(e: cp.Expression, core: cp.Expression, new: cp.Expression) -> cp.Expression:
    """The factor ``e``, with ``new`` for its core."""
    if e is core:
        return new
    return e.copy([arg if arg.is_constant() else replaced(arg, core, new) for arg in e.args])


def alike(a: cp.Expression, b: cp.Expression) -> bool:
    """Whether two affine expressions were typed the same."""
    if a is b or a.shape != b.shape:
        return a is b
    if a.is_constant() and b.is_constant():
        differ = constant(a) != constant(b)
        return not (differ.nnz if sparse.issparse(differ) else differ.any())
    return (
        type(a) is type(b)
        and is_affine_atom(a)
        and len(a.args) == len(b.args)
        and pickle.dumps(a.get_data()) == pickle.dumps(b.get_data())
        and all(map(alike, a.args, b.args))
    )


def pairs(e: cp.Expression) -> tuple[Indices, Indices]:
    """``i, j``, such that ``e`` is the sum over their last axis of ``left[i] * right[j]``."""
    i, j = (positions(arg.shape) for arg in e.args)
    if kind(e) == "multiply":
        i, j = i[..., None], j[..., None]
    elif j.ndim > 1:
        i, j = i[..., None, :], j.mT[..., None, :, :] if i.ndim > 1 else j.mT
    shape = (*e.shape, i.shape[-1])
    return np.broadcast_to(i, shape), np.broadcast_to(j, shape)


def _chain(e: cp.Expression) -> list[cp.Expression]:
    """``e``, the argument of which it is a linear map, that one's, and so on."""
    varying = [arg for arg in e.args if not arg.is_constant()]
    scales = kind(e) in ("multiply", "matmul") or (kind(e) == "divide" and e.args[1].is_constant())
    maps = is_affine_atom(e) and len(e.args) == 1 and kind(e) != "cumsum"
    return [e, *_chain(varying[0])] if len(varying) == 1 and (scales or maps) else [e]
