"""One ridge regression a row, by preconditioned conjugate gradients."""

from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.backends.cpu.kernels.row_ops import gather_sum, subtract_and_gather, subtract_dots
from rankfill.backends.cpu.kernels.simd import MAX_PANEL_BYTES
from rankfill.core.protocols import Array

# A row's vectors: residual, direction, response, preconditioner, and one tile's response.
VECTORS, SUMS = 5, 5
# _SIZE is the residual's, and zero once a row is done. _PLACE is the entry that it has reached.
_LOSS, _FALL, _SIZE, _QUADRATIC, _PLACE = range(SUMS)


@inlined
def _misfit(
    columns: Array,
    right: Array,
    point: Array,
    errors: Array,
    weights: Array,
    gradient_wanted: bool,
    out: Array,
) -> float:
    """With targets in `errors`, return the squared error at `point`; out = −½ its gradient."""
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
    return loss


@inlined
def _first_from(columns: Array, low: int, high: int, edge: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if columns[middle] < edge else (low, middle)
    return low


@inlined
def _take_step(
    point: Array,
    own: Array,
    sums: Array,
    prior: Array,
    step: int,
    more: bool,
    excess: float,
    rounding: float,
) -> None:
    """Pass 0 has found the loss and the residual at `point`. Each later one gives a step."""
    real, quadratic = point.dtype.type, sums[_QUADRATIC]
    residual, direction, response, inverse = own[0], own[1], own[2], own[3]
    for k in range(len(prior)):
        pull = prior[k] * direction[k]
        quadratic += pull * direction[k]
        response[k] -= pull
    previous, size, sums[_SIZE] = real(sums[_SIZE]), real(0), 0
    if step and not quadratic > 0:
        return
    length = real(previous / quadratic if step else 0)
    if not step:
        sums[_LOSS] = quadratic
    sums[_FALL] += length * previous
    taken, stretch = length if step else real(1), real(1 + excess)
    for k in range(len(prior)):
        point[k] += stretch * length * direction[k]
        residual[k] += taken * response[k]
        size += inverse[k] * residual[k] * residual[k]
    if more and size > rounding * rounding * abs(sums[_LOSS]):
        sums[_SIZE], carry = size, size / previous if step else real(0)
        for k in range(len(prior)):
            direction[k] = inverse[k] * residual[k] + carry * direction[k]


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
    tile: int,
    vectors: Array,
    sums: Array,
    per_entry: Array,
) -> tuple[float, float]:
    """Improve `solutions` in place. See `Observed.improve_rows`.

    Rows go in groups, which pass together over `tile` rows of `right` at a time. `weights` and
    `shift` may be empty. The rest is scratch: for each row of a group, VECTORS rows like a
    solution and SUMS numbers; and two rows as long as the longest sparse row, filled with ones.
    """
    real, width = values.dtype.type, len(prior)
    total = penalty = 0.0
    for top in range(first, last, len(sums)):
        members = min(len(sums), last - top)
        for member in range(members):
            row, own = top + member, vectors[member]
            mass = real(0 if len(weights) else starts[row + 1] - starts[row])
            for weight in weights[starts[row] : starts[row + 1]]:
                mass += weight
            for k in range(width):
                # The diagonal of the normal equations, had this row met a typical set of columns.
                own[3, k] = real(1) / max(mass * mean_squares[k] + prior[k], real(1e-30))
                own[1, k], own[0, k] = solutions[row, k], 0
            sums[member, _SIZE], sums[member, _FALL] = 1, 0

        for step in range(steps + 1):
            more = step < steps
            for left in range(0, len(right), tile):
                for member in range(members):
                    row, own, state = top + member, vectors[member], sums[member]
                    if not state[_SIZE]:
                        continue
                    begin, end = int(state[_PLACE]) if left else starts[row], starts[row + 1]
                    if left + tile < len(right):
                        end = _first_from(columns, begin, end, left + tile)
                    named, targets = columns[begin:end], values[begin:end]
                    errors = per_entry[0][: end - begin]
                    for position in range(len(errors)):
                        errors[position] = 0
                    for position in range(0 if step else len(errors)):
                        known = shift[named[position]] if len(shift) else real(0)
                        errors[position] = targets[position] - known
                    shares = weights[begin:end] if len(weights) else per_entry[1][: end - begin]
                    out = own[4 if left else 2]
                    loss = _misfit(named, right, own[1], errors, shares, more, out)
                    state[_PLACE], state[_QUADRATIC] = (
                        end,
                        loss + state[_QUADRATIC] if left else loss,
                    )
                    for k in range(width if left else 0):
                        own[2, k] += out[k]
            for member in range(members):
                if sums[member, _SIZE]:
                    point, own = solutions[top + member], vectors[member]
                    _take_step(point, own, sums[member], prior, step, more, excess, rounding)

        for member in range(members):
            # The loss is a parabola along the whole move, with its lowest point at excess = 0.
            total += sums[member, _LOSS] - (1 - excess * excess) * sums[member, _FALL]
            point, row_penalty = solutions[top + member], real(0)
            for k in range(width):
                row_penalty += prior[k] * point[k] * point[k]
            penalty += row_penalty
    return max(total - penalty, 0.0), penalty
