"""One pool of threads for kernels and BLAS calls alike.

Idle BLAS threads spin and starve any other pool, so BLAS is held to one thread while rankfill
works, and large products are cut into pieces for this pool. Numba's own `parallel=True` is not
used: it aborts when two Python threads call it, or after a fork.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Waking a thread takes about as long as this many multiply-adds in a kernel.
WORK_PER_THREAD = 600_000

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)


@cache
def _blas(scipy_is_loaded: bool) -> Any:
    """The BLAS libraries in this process. SciPy brings its own, so look again once it is in."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Shared:
    """The pool, and the BLAS thread counts that the last call to leave must put back."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max_workers=256, thread_name_prefix="rankfill")
        self.lock = threading.Lock()
        self.calls = 0
        self.original: dict[str, tuple[Any, int]] = {}

    def set_blas(self, count: int) -> None:
        with self.lock:
            for library in _blas("scipy.linalg" in sys.modules):
                self.original.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(count)

    def count_call(self, change: int) -> None:
        with self.lock:
            self.calls += change
            while self.calls == 0 and self.original:
                library, count = self.original.popitem()[1]
                library.set_num_threads(count)


_shared = _Shared()


def _reset_after_fork() -> None:
    global _shared
    inherited, _shared = _shared, _Shared()
    _shared.original = inherited.original


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def _default_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # joblib and batch schedulers give each worker process its share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores or 1, int(share)) if share.isdigit() and int(share) else cores or 1


@contextmanager
def using(count: int | None = None) -> Iterator[None]:
    """Run the body on `count` threads. None keeps an enclosing choice, or takes every core."""
    shared = _shared
    token = _thread_count.set(count or _thread_count.get(0) or _default_count())
    shared.count_call(+1)
    try:
        shared.set_blas(1)
        yield
    finally:
        _thread_count.reset(token)
        shared.count_call(-1)


@contextmanager
def lent_to_blas(work: float) -> Iterator[None]:
    """Let BLAS use our threads for one LAPACK call, if it is long enough to repay their spin."""
    with using():
        try:
            if work > 2e8:
                _shared.set_blas(_thread_count.get())
            yield
        finally:
            _shared.set_blas(1)


def parts_for(work: float) -> int:
    """How many threads repay their cost on a job of `work` multiply-adds."""
    return max(1, min(_thread_count.get(), int(work / WORK_PER_THREAD)))


def run(task: Callable[[int], T], parts: int) -> list[T]:
    """Call task(0) to task(parts − 1) side by side."""
    others = [_shared.pool.submit(task, part) for part in range(1, parts)]
    return [task(0), *(other.result() for other in others)]


def over_range(task: Callable[[slice], T], length: int, work: float) -> list[T]:
    """Call `task` on equal slices of range(length), side by side."""
    parts = min(parts_for(work), max(length, 1))
    return run(lambda part: task(slice(length * part // parts, length * (part + 1) // parts)), parts)
