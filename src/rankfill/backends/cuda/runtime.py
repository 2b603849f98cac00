"""Find the GPU, and turn its failures into errors that say what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from rankfill.core.errors import DeviceError


def load_cupy() -> ModuleType:
    try:
        import cupy
        import numba_cuda  # noqa: F401
    except ImportError as error:
        raise DeviceError(
            f"device='cuda' needs CuPy and numba-cuda, but {error.name or 'one'} cannot be "
            "imported. Install rankfill with its `gpu` extra, or use device='cpu'."
        ) from error
    try:
        cupy.cuda.Stream.null.synchronize()
    except RuntimeError as error:
        raise DeviceError(
            f"device='cuda' found no usable NVIDIA GPU ({error}). Check the driver with "
            "nvidia-smi, or use device='cpu'."
        ) from error
    return cupy


@contextmanager
def running() -> Iterator[None]:
    """Kernels run on the default stream, so CuPy's work goes there too."""
    cupy = load_cupy()
    callers = cupy.cuda.get_current_stream()
    callers.synchronize()
    try:
        with cupy.cuda.Stream.null as stream:
            yield
            stream.synchronize()
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise DeviceError(
            f"The GPU has too little memory. {error} Use float32 or a lower rank, free the "
            "card, or use device='cpu'."
        ) from None
