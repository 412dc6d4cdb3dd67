"""Worked examples, as models that are not yet solved; seeded data and exercises."""

from svmqp.examples.clouds import overlapping, rings, separable
from svmqp.examples.exercises import exercise
from svmqp.examples.worked import diet, five_points, pants_and_shirts, stigler, xor

__all__ = [
    "diet",
    "exercise",
    "five_points",
    "overlapping",
    "pants_and_shirts",
    "rings",
    "separable",
    "stigler",
    "xor",
]
