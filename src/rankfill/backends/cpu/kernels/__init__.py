"""The compiled loops. Numba is slow to import, so each module is loaded on its first use."""

from types import ModuleType

import lazy_loader

from rankfill.core.workers import Counter

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> ModuleType:
    module = _load(name)
    Counter.spin = _load("waiting").signal_and_wait
    return module
