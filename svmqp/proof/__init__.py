"""Proof files: writing them for ``svmqp/verify.py``, and matching them with a model's file."""
