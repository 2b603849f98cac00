"""How kernels are compiled and launched, and the two instructions that they are built on."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import cuda

from rankfill.backends.notice import announce_compiling
from rankfill.core.protocols import Array

WARP = 32
# The widest load that one thread can make.
PACK_BYTES = 16
_SIMULATED = bool(cuda.core.config.ENABLE_CUDASIM)
# numba-cuda warns of a smaller grid. Spare blocks return at once.
_LEAST_BLOCKS = 1 if _SIMULATED else 128
# Numba renews its cache when a kernel's own file changes, but not when this one does.
_REVISION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]


class Kernel:
    """Its arrays arrive flat. `variant` names the constants that the function closes over."""

    def __init__(self, function: Callable[..., None], threads: int, *variant: object) -> None:
        function.__qualname__ = "_".join(map(str, (function.__name__, *variant, _REVISION)))
        try:
            self.compiled = cuda.jit(cache=True)(function)
        except RuntimeError:  # no writable folder for the cache
            self.compiled = cuda.jit(function)
        self.threads, self.ready = threads, _SIMULATED

    def __call__(self, threads: int, *arguments: Any) -> None:
        """Run on at least `threads` threads."""
        blocks = max(-(-threads // self.threads), _LEAST_BLOCKS)
        self.compiled[blocks, self.threads](*map(_flat, arguments))
        if not self.ready:
            self.ready = True
            if self.compiled.stats.cache_misses:
                announce_compiling()


def _flat(argument: Any) -> Any:
    if getattr(argument, "ndim", 0) < 2:
        return argument
    assert argument.flags.c_contiguous  # or the kernel would write into a copy
    return argument.ravel()


@cuda.jit(device=True)  # type: ignore[untyped-decorator]
def sum_lanes(value: Any, first: int, last: int) -> Any:
    """The sum over the lanes whose numbers differ in the bits first, 2·first, ... below `last`."""
    distance = first
    while distance < last:
        value += cuda.shfl_xor_sync(0xFFFFFFFF, value, distance)
        distance *= 2
    return value


@cuda.jit(device=True)  # type: ignore[untyped-decorator]
def from_member(value: Any, member: int, lanes: int) -> Any:
    """The value that lane number `member` holds, in this lane's group of `lanes`."""
    if lanes == 1:
        return value
    return cuda.shfl_sync(0xFFFFFFFF, value, cuda.threadIdx.x & (WARP - lanes) | member)


def _move(source: Array, start: Any, target: Array, place: int, count: int) -> None:
    """Copy `count` numbers, a constant, in one access. Both positions are multiples of it."""
    for k in range(count):
        target[place + k] = source[start + k]


def _move_as_vector(_: Any, source: Any, start: Any, target: Any, place: Any, count: Any) -> Any:
    from llvmlite import ir
    from numba import types

    if not hasattr(count, "literal_value"):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(source.dtype), count.literal_value)
        size = count.literal_value * source.dtype.bitwidth // 8

        def address(kind: Any, array: Any, position: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [position]), vector.as_pointer())

        loaded = builder.load(address(source, *values[:2]), align=size)
        builder.store(loaded, address(target, *values[2:4]), align=size)
        return context.get_dummy_value()

    return types.void(source, types.int64, target, types.int64, count), generate


if _SIMULATED:
    move: Callable[..., None] = _move
else:
    from numba.cuda.extending import intrinsic

    move = intrinsic(_move_as_vector)
