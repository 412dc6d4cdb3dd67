"""The cvxpy front end: from a user's problem to a form, and back to their names."""
