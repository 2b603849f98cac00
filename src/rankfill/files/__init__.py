"""Paths to data, and results to paths."""
