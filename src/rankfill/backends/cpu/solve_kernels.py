"""One ridge regression a row, by preconditioned conjugate gradients."""

import numpy as np

from rankfill.backends.cpu.compiler import kernel
from rankfill.backends.cpu.row_ops import gather_sum, subtract_and_gather, subtract_dots
from rankfill.backends.cpu.simd import MAX_PANEL_BYTES
from rankfill.core.protocols import Array


@kernel
def _descent(
    columns: Array,
    right: Array,
    prior: Array,
    point: Array,
    errors: Array,
    weights: Array,
    gradient_wanted: bool,
    out: Array,
) -> float:
    """With targets in `errors`, return the ridge loss at `point`; out = −½ its gradient."""
    fused = gradient_wanted and len(point) * point.itemsize <= MAX_PANEL_BYTES
    if fused:
        subtract_and_gather(columns, right, point, errors, weights, out)
    else:
        subtract_dots(columns, right, point, errors)
    loss = 0.0
    for position in range(len(errors)):
        weighted = weights[position] * errors[position]
        loss += weighted * errors[position]
        errors[position] = weighted
    if gradient_wanted and not fused:
        gather_sum(columns, right, errors, out)
    for k in range(len(point)):
        pull = prior[k] * point[k]
        loss += pull * point[k]
        out[k] -= pull
    return loss


@kernel
def conjugate_gradients(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    last: int,
    weights: Array,
    shift: Array,
    right: Array,
    prior: Array,
    mean_squares: Array,
    steps: int,
    solutions: Array,
    vectors: Array,
    per_entry: Array,
) -> float:
    """Improve `solutions` in place and return the total loss. See `Observed.solve_rows`.

    `weights` and `shift` may be empty. `vectors` is scratch of four rows like a solution, and
    `per_entry` of two rows as long as the longest sparse row, filled with ones.
    """
    residual, direction, response, inverse = vectors[0], vectors[1], vectors[2], vectors[3]
    real, width = values.dtype.type, len(prior)
    negligible = np.finfo(values.dtype).eps ** 2
    total = 0.0
    for row in range(first, last):
        entries = slice(starts[row], starts[row + 1])
        named, targets, point = columns[entries], values[entries], solutions[row]
        count = len(named)
        errors = per_entry[0][:count]
        row_weights = weights[entries] if len(weights) else per_entry[1][:count]
        mass = real(0)
        for position in range(count):
            errors[position] = targets[position]
            mass += row_weights[position]
        if len(shift):
            for position in range(count):
                errors[position] -= shift[named[position]]
        loss = _descent(named, right, prior, point, errors, row_weights, True, residual)

        # The diagonal of the normal equations, had this row met a typical set of columns.
        for k in range(width):
            diagonal = mass * mean_squares[k] + prior[k]
            inverse[k] = real(1) / diagonal if diagonal > 0 else real(0)
            direction[k] = 0
        size = real(1)
        for step in range(steps):
            previous, size = size, real(0)
            for k in range(width):
                size += inverse[k] * residual[k] * residual[k]
            if size <= negligible * abs(loss):
                break
            carry = size / previous
            for k in range(width):
                direction[k] = inverse[k] * residual[k] + carry * direction[k]
            for position in range(count):
                errors[position] = 0
            more = step + 1 < steps
            curvature = _descent(
                named, right, prior, direction, errors, row_weights, more, response
            )
            if not curvature > 0:
                break
            length = real(size / curvature)
            loss -= length * size
            for k in range(width):
                point[k] += length * direction[k]
                residual[k] += length * response[k]
        total += loss
    return total
