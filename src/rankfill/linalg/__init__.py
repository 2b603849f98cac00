"""SVD and eigenvalue solvers, written against `Operator` alone."""
