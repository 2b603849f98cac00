"""A thread that takes one task at a time, and stays awake for a moment between two."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, ClassVar

import numpy as np

from rankfill.core.protocols import Array

# Receives one task's result, or what it raised.
Reply = SimpleQueue[tuple[Any, BaseException | None]]

_LEAST_SUCCESS, _RETRY = 0.7, 16


def _signal(own: Array, value: int, other: Array, awaited: int) -> None:
    own[0] = value


class Counter:
    """How many tasks one side has given, or done."""

    # Sets one counter and watches another for a moment. That takes a kernel, so a back end
    # supplies it once it has loaded its compiler.
    spin: ClassVar[Callable[[Array, int, Array, int], Any]] = _signal

    def __init__(self) -> None:
        self.count, self.shown = 0, np.zeros(16, np.int64)  # on a cache line of its own
        self._success = 1.0

    def show_and_await(self, other: Counter, awaited: int) -> None:
        # On a busy machine the other side may need this very core, so stop when it seldom helps.
        if self._success < _LEAST_SUCCESS and self.count % _RETRY:
            self.shown[0] = self.count
            return
        Counter.spin(self.shown, self.count, other.shown, awaited)
        self._success += 0.1 * (int(other.shown[0] >= awaited) - self._success)


class Worker:
    """Tasks and results go through queues. The counters only tell a side when to look there.

    Waking a thread can take 50 µs, which is as long as many a task.
    """

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Callable[[], Any], Reply]] = SimpleQueue()
        self._given, self._done = Counter(), Counter()
        threading.Thread(target=self._serve, name="rankfill", daemon=True).start()

    def _serve(self) -> None:
        while True:
            _answer(*self._tasks.get())
            self._done.count += 1
            self._done.show_and_await(self._given, self._done.count + 1)

    def start(self, task: Callable[[], Any]) -> Reply:
        """Each task has its own reply, so one that Ctrl-C left unread misleads no later caller."""
        reply: Reply = SimpleQueue()
        self._tasks.put((task, reply))
        self._given.count += 1
        self._given.shown[0] = self._given.count
        return reply

    def outcome(self, reply: Reply) -> tuple[Any, BaseException | None]:
        self._given.show_and_await(self._done, self._given.count)
        return reply.get()


def _answer(task: Callable[[], Any], reply: Reply) -> None:
    try:
        reply.put((task(), None))
    except BaseException as error:
        reply.put((None, error))
