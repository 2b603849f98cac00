"""Reach a Dask cluster, and run tasks on it."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rankfill.core import threads
from rankfill.core.errors import ClusterError

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 60


def _distributed() -> Any:
    try:
        import distributed
    except ImportError:
        raise ClusterError(
            "A cluster needs Dask. Install rankfill with its extra `dask`."
        ) from None
    return distributed


@contextmanager
def connected(address: str) -> Iterator[None]:
    distributed = _distributed()
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except OSError, ValueError:
        raise ClusterError(
            f"No Dask scheduler answers at {address!r}. Check the address, as in tcp://host:8786, "
            "and that `dask scheduler` runs there."
        ) from None
    with client:
        yield


def current_client() -> Any:
    try:
        return _distributed().get_client()
    except ValueError:
        raise ClusterError(
            "Dask input needs a cluster. Start one with dask.distributed.Client(), or compute() it."
        ) from None


def capacity(client: Any) -> tuple[int, float]:
    """The workers' threads, and their bytes of memory."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise ClusterError("The scheduler has no workers. Start some with `dask worker`.") from None
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return sum(w["nthreads"] for w in workers), sum(
        w["memory_limit"] or float("inf") for w in workers
    )


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with threads.using(1):
        return function(*arguments)


def submit(client: Any, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    """Like `map`. Arrays travel inside the tasks, so that Dask can redo whatever a worker loses."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return [
            client.submit(_on_one_thread, function, *arguments, pure=False)
            for arguments in zip(*columns, strict=False)
        ]


def gather(client: Any, futures: Any) -> Any:
    from concurrent.futures import CancelledError

    try:
        return client.gather(futures)
    except _distributed().KilledWorker:
        raise ClusterError(
            "Several workers died on one task, most likely out of memory. Add workers."
        ) from None
    except (CancelledError, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(".") if str(error) else type(error).__name__
        raise ClusterError(
            f"The cluster could not finish a task: {cause}. Check that it still runs."
        ) from None
