"""The diagonal D that makes D⁻¹ A D symmetric, if any does."""

import math

from rankfill.backends.cpu.kernels.compiler import kernel
from rankfill.core.protocols import Array


@kernel
def scales_along_forest(
    starts: Array, columns: Array, values: Array, queue: Array, scales: Array
) -> bool:
    """Set scales[j] = scales[i] · √(aⱼᵢ / aᵢⱼ) along a breadth-first forest, from all zeros.

    False at an edge with no way back of the same sign. Edges outside the forest are not checked.
    """
    done = queued = 0
    for root in range(len(scales)):
        if scales[root] == 0:
            scales[root], queue[queued], queued = 1.0, root, queued + 1
        while done < queued < len(scales):
            row, done = queue[done], done + 1
            for place in range(starts[row], starts[row + 1]):
                other, back = columns[place], 0.0
                if scales[other] != 0 or values[place] == 0:
                    continue
                for mirror in range(starts[other], starts[other + 1]):
                    back += values[mirror] * (columns[mirror] == row)
                scales[other] = scales[row] * math.sqrt(back / values[place])
                if not 0 < scales[other] < math.inf:
                    return False
                queue[queued], queued = other, queued + 1
    return True
