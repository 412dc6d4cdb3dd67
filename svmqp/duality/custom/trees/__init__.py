"""The one part of svmqp that knows cvxpy's expression trees. The user's objects are only read.

Each atom on a whitelist is replaced by an affine expression in new, named variables, and cvxpy then
gives the matrices of all the affine expressions together. Curvature is not asked of cvxpy, which
trusts ``psd_wrap``: ``convexity`` tests it on the matrices.
"""

from svmqp.duality.custom.trees.atoms import Rewriter, Stand
from svmqp.duality.custom.trees.leaves import bounds, held_value, orientation
from svmqp.duality.custom.trees.matrices import matrices

__all__ = ["Rewriter", "Stand", "bounds", "held_value", "matrices", "orientation"]
