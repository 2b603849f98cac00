"""Choose the back end for a call, and move data to it and results from it."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from rankfill.backends.compressed import CompressedRows
from rankfill.backends.cpu.layout import Layout
from rankfill.backends.cpu.sparse import SparseMatrix
from rankfill.core.arrays import is_on_device, on_host
from rankfill.core.errors import DeviceError, check_choice
from rankfill.core.protocols import Array


@dataclass(frozen=True)
class Device:
    xp: ModuleType
    layout: Callable[[tuple[int, int], Array, Array], Any]
    matrix: Callable[[Any, Array], CompressedRows[Any]]
    running: Callable[[], AbstractContextManager[None]] = nullcontext

    @property
    def is_gpu(self) -> bool:
        return self.xp is not np

    def put(self, array: Any) -> Array:
        return self.xp.asarray(array if self.is_gpu else to_host(array))

    def hold(self, matrix: SparseMatrix) -> CompressedRows[Any]:
        if not self.is_gpu:
            return matrix
        starts, columns = self.put(matrix.layout.starts), self.put(matrix.layout.columns)
        return self.matrix(self.layout(matrix.shape, starts, columns), self.put(matrix.values))

    def refuse_on_gpu(self, what: str) -> None:
        if self.is_gpu:
            raise DeviceError(f"{what} runs on the CPU only. Use device='cpu'.")


CPU = Device(np, Layout, SparseMatrix)


def gpu() -> Device:
    from rankfill.backends.cuda.runtime import load_cupy, running

    cupy = load_cupy()
    from rankfill.backends.cuda import layout, sparse

    return Device(cupy, layout.Layout, sparse.SparseMatrix, running)


def is_on_gpu(data: object) -> bool:
    """Arrays, and CuPy's sparse matrices and operators."""
    return is_on_device(data) or any(
        kind.__module__.startswith("cupyx.") for kind in type(data).__mro__
    )


def pick_device(name: str | None, data: object = None) -> Device:
    """By default, where the data is."""
    check_choice("device", name, (None, "cpu", "cuda"))
    return gpu() if name == "cuda" or (name is None and is_on_gpu(data)) else CPU


def to_host(data: Any) -> Any:
    if is_on_device(data):
        return on_host(gpu().put(data))
    return data.get() if is_on_gpu(data) and hasattr(data, "get") else data


@dataclass(frozen=True)
class Outlet:
    """Returns results to where the input was. Unpickled where CuPy is not in use, to the host."""

    to_gpu: bool = False

    def __call__(self, array: Any) -> Any:
        if array is None or not (self.to_gpu and "cupy" in sys.modules):
            return on_host(array)
        return sys.modules["cupy"].asarray(array)
