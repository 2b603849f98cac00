"""One pool of threads for kernels and BLAS calls alike.

Idle BLAS threads spin and starve any other pool, so BLAS is held to one thread while rankfill
works, and large products are cut into pieces for this pool. Numba's own `parallel=True` is not
used: it aborts when two Python threads call it, or after a fork.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from rankfill.core.protocols import Array
from rankfill.core.workers import Worker

# Waking a thread takes about as long as this many multiply-adds in a kernel.
WORK_PER_THREAD = 600_000

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)


@cache
def _blas(scipy_is_loaded: bool) -> Any:
    """The BLAS libraries in this process. SciPy brings its own, so look again once it is in."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Shared:
    def __init__(self) -> None:
        self.idle: list[Worker] = []
        self.blas_owner = threading.RLock()


_shared = _Shared()


@contextmanager
def _blas_on(count: int) -> Iterator[None]:
    """The count is the whole process's, so one Python thread at a time sets and restores it."""
    owner = _shared.blas_owner
    if not owner.acquire(blocking=False):
        yield
        return
    before = []
    try:
        for library in _blas("scipy.linalg" in sys.modules):
            if (threads := library.num_threads) != count:
                before.append((library, threads))
                library.set_num_threads(count)
        yield
    finally:
        for library, threads in before:
            library.set_num_threads(threads)
        owner.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared))


def _default_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # joblib and batch schedulers give each worker process its share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores or 1, int(share)) if share.isdigit() and int(share) else cores or 1


@contextmanager
def using(count: int | None = None) -> Iterator[None]:
    """Run the body on `count` threads. None keeps an enclosing choice, or takes every core.

    Code that imports SciPy late enters this again, so that SciPy's own BLAS is held too.
    """
    token = _thread_count.set(count or _thread_count.get(0) or _default_count())
    try:
        with _blas_on(1):
            yield
    finally:
        _thread_count.reset(token)


def lent_to_blas(work: float) -> AbstractContextManager[None]:
    """Let BLAS use our threads for one LAPACK call, if it is long enough to repay their spin."""
    return _blas_on(_thread_count.get()) if work > 2e8 else nullcontext()


def parts_for(work: float) -> int:
    """How many threads repay their cost on a job of `work` multiply-adds."""
    return max(1, min(_thread_count.get(), int(work / WORK_PER_THREAD)))


def _idle_worker() -> Worker:
    try:
        return _shared.idle.pop()
    except IndexError:
        return Worker()


def run[T](task: Callable[[int], T], parts: int) -> list[T]:
    """Call task(0) to task(parts − 1) side by side."""
    if parts == 1:
        return [task(0)]
    workers = [_idle_worker() for _ in range(1, parts)]
    # Every thread is busy now, so this one, like the others, starts no more.
    token = _thread_count.set(1)
    try:
        replies = [worker.start(partial(task, part)) for part, worker in enumerate(workers, 1)]
        try:
            own = task(0)
        finally:
            outcomes = list(map(Worker.outcome, workers, replies, strict=True))
    finally:
        _shared.idle.extend(workers)
        _thread_count.reset(token)
    for _, error in outcomes:
        if error is not None:
            raise error
    return [own, *(result for result, _ in outcomes)]


def over_range[T](task: Callable[[slice], T], length: int, work: float) -> list[T]:
    """Call `task` on equal slices of range(length), side by side."""
    parts = min(parts_for(work), max(length, 1))
    return run(
        lambda part: task(slice(length * part // parts, length * (part + 1) // parts)), parts
    )


def over_runs[T](task: Callable[[int, int], T], starts: Array, work_per_item: float) -> list[T]:
    """Call task(first, last) side by side, on runs of groups that hold equally many items.

    Group g holds the items from starts[g] up to starts[g + 1].
    """
    parts = parts_for(starts[-1] * work_per_item)
    middles = [int(starts.searchsorted(starts[-1] * part // parts)) for part in range(1, parts)]
    bounds = [0, *middles, len(starts) - 1]
    return run(lambda part: task(bounds[part], bounds[part + 1]), parts)
