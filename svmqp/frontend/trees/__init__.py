"""The one part of svmqp that knows cvxpy's expression trees. The user's objects are only read.

Each atom on a whitelist is replaced by an affine expression in new, named variables, and the chain
rule then gives the matrices of all of them together. Curvature is not asked of cvxpy, which trusts
``psd_wrap``: ``convexity`` tests it on the matrices.
"""

from svmqp.frontend.trees.atoms import AuxiliaryVariable, Placeholder, Rewriter
from svmqp.frontend.trees.evaluation import Tape
from svmqp.frontend.trees.leaves import bounds, held_value, orientation
from svmqp.frontend.trees.matrices import matrices, multiplied

__all__ = [
    "AuxiliaryVariable",
    "Placeholder",
    "Rewriter",
    "Tape",
    "bounds",
    "held_value",
    "matrices",
    "multiplied",
    "orientation",
]
