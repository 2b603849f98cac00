"""How kernels are compiled and launched, and the two instructions that they are built on."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cuda.core import LaunchConfig, Stream, launch
from numba import cuda, typeof

from rankfill.backends.notice import announce_compiling
from rankfill.core.protocols import Array

WARP = 32
# The widest load that one thread can make.
PACK_BYTES = 16
_SIMULATED = bool(cuda.core.config.ENABLE_CUDASIM)
# Numba renews its cache when a kernel's own file changes, but not when this one does.
_REVISION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]


class Kernel:
    """Its arrays arrive flat. `variant` names the constants that the function closes over."""

    def __init__(self, function: Callable[..., None], threads: int, *variant: object) -> None:
        function.__qualname__ = "_".join(map(str, (function.__name__, *variant, _REVISION)))
        try:
            self.dispatcher = cuda.jit(cache=True)(function)
        except RuntimeError:  # no writable folder for the cache
            self.dispatcher = cuda.jit(function)
        self.threads = threads
        self._loaded: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def __call__(self, threads: int, *arguments: Any) -> None:
        """Run on at least `threads` threads."""
        blocks = max(-(-threads // self.threads), 1)
        # The kernel would misread any other array.
        assert all(each.flags.c_contiguous for each in arguments if _is_array(each))
        if _SIMULATED:
            flat = (each.ravel() if _is_array(each) else each for each in arguments)
            self.dispatcher[blocks, self.threads](*flat)
        else:
            self._launch(blocks, arguments)

    def _launch(self, blocks: int, arguments: tuple[Any, ...]) -> None:
        """Past the dispatcher, which spends 20 µs on each CuPy array: more than a short pass."""
        words: list[Any] = []
        kinds: list[Any] = []
        for each in arguments:
            if _is_array(each):
                # Numba's array: two owners, the size, the item's size, the data, shape and stride.
                size, step, memory = each.size, each.itemsize, each.data
                words += 0, 0, size, step, memory.ptr, size, step
                kinds.append(each.dtype)
            else:
                words.append(each)
                kinds.append(type(each))
        if (key := (memory.device_id, *kinds)) not in self._loaded:
            self._loaded[key] = self._load(arguments), Stream.from_handle(0)
        kernel, default_stream = self._loaded[key]
        launch(default_stream, LaunchConfig(grid=blocks, block=self.threads), kernel, *words)

    def _load(self, arguments: tuple[Any, ...]) -> Any:
        alike = (np.empty(0, each.dtype) if _is_array(each) else each for each in arguments)
        compiled = self.dispatcher.compile(tuple(map(typeof, alike)))
        if self.dispatcher.stats.cache_misses:
            announce_compiling()
        return compiled.library.get_cufunc().kernel


def _is_array(argument: Any) -> bool:
    return bool(getattr(argument, "ndim", 0))


def is_aligned(array: Any) -> bool:
    """Whether `move` may read it in whole packs."""
    return array.flags.c_contiguous and (_SIMULATED or array.data.ptr % PACK_BYTES == 0)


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
