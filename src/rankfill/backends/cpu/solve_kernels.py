"""One ridge regression a row, by preconditioned conjugate gradients."""

from rankfill.backends.cpu.compiler import inlined, kernel
from rankfill.backends.cpu.row_ops import gather_sum, subtract_and_gather, subtract_dots
from rankfill.backends.cpu.simd import MAX_PANEL_BYTES
from rankfill.core.protocols import Array


@inlined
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
        gather_sum(columns, right, out, errors, columns)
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
    excess: float,
    rounding: float,
    solutions: Array,
    vectors: Array,
    per_entry: Array,
) -> tuple[float, float]:
    """Improve `solutions` in place. See `Observed.improve_rows`.

    `weights` and `shift` may be empty. `vectors` is scratch of four rows like a solution, and
    `per_entry` of two rows as long as the longest sparse row, filled with ones.
    """
    residual, direction, response, inverse = vectors[0], vectors[1], vectors[2], vectors[3]
    real, width = values.dtype.type, len(prior)
    negligible, tiny, stretch = real(rounding * rounding), real(1e-30), real(1 + excess)
    total = penalty = 0.0
    for row in range(first, last):
        entries = slice(starts[row], starts[row + 1])
        named, targets, point = columns[entries], values[entries], solutions[row]
        count = len(named)
        errors = per_entry[0][:count]
        row_weights = weights[entries] if len(weights) else per_entry[1][:count]
        mass = real(0)
        for position in range(count):
            errors[position] = targets[position] - (shift[named[position]] if len(shift) else 0)
            mass += row_weights[position]
        for k in range(width):
            # The diagonal of the normal equations, had this row met a typical set of columns.
            inverse[k] = real(1) / max(mass * mean_squares[k] + prior[k], tiny)
            direction[k], residual[k] = point[k], 0

        # Pass 0 finds the loss and the residual at `point`. Each later one is a step.
        loss, fall, size = 0.0, 0.0, real(0)
        for step in range(steps + 1):
            more = step < steps
            quadratic = _descent(
                named, right, prior, direction, errors, row_weights, more, response
            )
            if step and not quadratic > 0:
                break
            length = real(size / quadratic if step else 0)
            loss, fall = loss if step else quadratic, fall + length * size
            previous, size, taken = size, real(0), length if step else real(1)
            for k in range(width):
                point[k] += stretch * length * direction[k]
                residual[k] += taken * response[k]
                size += inverse[k] * residual[k] * residual[k]
            if not more or size <= negligible * abs(loss):
                break
            carry = size / previous if step else real(0)
            for k in range(width):
                direction[k] = inverse[k] * residual[k] + carry * direction[k]
            for position in range(count):
                errors[position] = 0
        # The loss is a parabola along the whole move, with its lowest point at excess = 0.
        total += loss - (1 - excess * excess) * fall
        row_penalty = real(0)
        for k in range(width):
            row_penalty += prior[k] * point[k] * point[k]
        penalty += row_penalty
    return max(total - penalty, 0.0), penalty
