"""Marking rounded answers against the set of all optima."""
