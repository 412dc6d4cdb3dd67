"""The box QP in rational arithmetic."""
