"""Matrix completion and truncated SVD. Start with `rankfill.complete` or `rankfill.svds`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankfill._public import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Load NumPy and Numba when a public name is first used, so that importing is quick."""
    if not name.startswith("_") or name == "__all__":
        public = import_module("rankfill._public")
        if name == "__all__" or name in public.__all__:
            return globals().setdefault(name, getattr(public, name))
    raise AttributeError(f"module 'rankfill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
