"""How kernels are compiled: without the GIL, cached on disk, and announced."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event

from rankfill.backends.notice import announce_compiling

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
_SHARED_SOURCES = ("compiler.py", "simd.py", "row_ops.py", "tile_ops.py", "../../cell_hash.py")
_REVISION = hashlib.sha256(
    b"".join((Path(__file__).parent / name).read_bytes() for name in _SHARED_SOURCES)
).hexdigest()[:8]


class _Unrefreshed:
    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        pass


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own first imports all that it could compile, which doubles its start-up time.

    A kernel that allocates nothing and calls no BLAS runs without any of that.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return super().load_overload(sig, _Unrefreshed(target_context))


def kernel[F: Callable[..., Any]](function: F) -> F:
    function.__qualname__ += f"_{_REVISION}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable folder for the cache
        return numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return compiled


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A part of a kernel. Compiled on its own, it would be optimised again in its caller."""
    return numba.njit(inline="always", **_OPTIONS)(function)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("rankfill."):
            announce_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
