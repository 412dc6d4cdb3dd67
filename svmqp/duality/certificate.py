"""Pickled estimators name these classes by this path."""

from svmqp.core.certificate import Certificate, Offenders

__all__ = ["Certificate", "Offenders"]
