"""How kernels are compiled: without the GIL, cached on disk, and announced."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  Numba would load it in mid-call, after BLAS has been limited.
from numba.core import event

from rankfill.backends.notice import announce_compiling

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    # Not `nnan` or `ninf`, which would defeat every test for a non-finite value.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so slices need no reference counts.
    "_nrt": False,
}

# Numba renews its cache when a kernel's own file changes, but not when these do.
_SHARED_SOURCES = ("compiler.py", "simd.py", "row_ops.py", "tile_ops.py", "../cell_hash.py")
_REVISION = hashlib.sha256(
    b"".join((Path(__file__).parent / name).read_bytes() for name in _SHARED_SOURCES)
).hexdigest()[:8]


def kernel(function: F) -> F:
    function.__qualname__ += f"_{_REVISION}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable folder for the cache
        return numba.njit(**_OPTIONS)(function)


def inlined(function: F) -> F:
    """A part of a kernel. Compiled on its own, it would be optimised again in its caller."""
    return numba.njit(inline="always", **_OPTIONS)(function)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("rankfill."):
            announce_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
