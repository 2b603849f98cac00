"""Completion methods, written against `Observed` alone, and the driver that runs them."""
