"""Wait for another thread without the GIL, and without going to sleep."""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from rankfill.backends.cpu.kernels.compiler import kernel
from rankfill.core.protocols import Array

# About 0.3 ms.
_TURNS = 40_000


def _read(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.load_atomic(address, "acquire", 8)

    return types.int64(counter), generate


read = intrinsic(_read)


@kernel
def signal_and_wait(own: Array, value: int, other: Array, awaited: int) -> float:
    """Set one counter, and return when the other has reached `awaited`, or after a short while."""
    own[0] = value
    # A chain of roots passes the time, and leaves the rest of the core to its other thread.
    root = 1.0
    for _ in range(_TURNS):
        if read(other) >= awaited:
            break
        root = math.sqrt(root + 1)
    return root
