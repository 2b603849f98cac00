"""Conjugate gradients for a positive semidefinite system."""

from collections.abc import Callable

import numpy as np

from rankfill.core.protocols import Array


def conjugate_gradients(
    apply: Callable[[Array], Array],
    target: Array,
    precondition: Callable[[Array], Array],
    tol: float,
    max_steps: int,
) -> Array:
    """Solve apply(x) = target from x = 0, until the residual has fallen by the factor `tol`."""
    solution, residual = np.zeros_like(target), target
    direction = precondition(residual)
    size = first_size = float(np.vdot(residual, direction))
    for _ in range(max_steps):
        if size <= tol**2 * first_size:
            break
        response = apply(direction)
        curvature = float(np.vdot(direction, response))
        if not curvature > 0:
            break
        solution = solution + size / curvature * direction
        residual = residual - size / curvature * response
        scaled = precondition(residual)
        previous, size = size, float(np.vdot(residual, scaled))
        direction = scaled + size / previous * direction
    return solution
