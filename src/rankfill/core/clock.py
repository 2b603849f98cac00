"""The time that a run has taken."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self) -> None:
        self._origin = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self._origin

    @contextmanager
    def paused(self) -> Iterator[None]:
        reading = self.seconds()
        try:
            yield
        finally:
            self._origin = time.perf_counter() - reading

    def advance_to(self, seconds: float) -> None:
        """Count on from the reading of an earlier process."""
        self._origin = min(self._origin, time.perf_counter() - seconds)
