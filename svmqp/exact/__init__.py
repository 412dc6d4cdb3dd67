"""LPs and convex QPs in rational arithmetic: one solver, and a separate check."""
