"""The exit codes. 1 is left to Python's own crashes, so that none passes for a verdict."""

OPTIMAL, BAD_INPUT, INFEASIBLE, UNBOUNDED, UNCERTIFIED = 0, 2, 3, 4, 5
INTERRUPTED, PIPE_CLOSED = 130, 141
