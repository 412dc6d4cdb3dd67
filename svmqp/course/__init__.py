"""The course. Its notebooks' checks call these two functions."""

from svmqp.course.checks import answered, check

__all__ = ["answered", "check"]
