"""Verified vertices of many LPs that share one matrix: the tool behind ranges and conflicts."""
