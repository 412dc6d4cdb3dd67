"""Pickled estimators name this class by this path."""

from svmqp.boxqp.decision import Hyperplane

__all__ = ["Hyperplane"]
