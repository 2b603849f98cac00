"""A study is a list of cases, and running one gives a `Run`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rankfill.completion.method import Settings

FAILED = "failed"
type Table = list[list[str]]  # the first row holds the names


class Source(NamedTuple):
    """A problem, which `make` builds anew from each seed."""

    name: str
    make: Callable[[int], Any]
    # Anything but its name that tells it from another, for resuming.
    digest: str = ""


class Decomposition(NamedTuple):
    """A call of `svds`, in place of a completion."""

    svd: str
    k: int


@dataclass(frozen=True)
class Case:
    experiment: str
    source: Source
    task: Settings | Decomposition
    # How the settings differ from those of its neighbours, in words.
    settings: str = ""
    repeat: int = 0
    # Further keywords of `complete`.
    keywords: Mapping[str, Any] = field(default_factory=dict)
    # Further columns of its row.
    notes: Mapping[str, float] = field(default_factory=dict)
    # Whether to score every iterate, and not the last alone.
    traced: bool = True


class Point(NamedTuple):
    seconds: float
    rank: int
    residual: float
    rmse: float
    all_rmse: float


@dataclass(frozen=True)
class Run:
    experiment: str
    problem: str
    method: str
    svd: str
    settings: str
    repeat: int
    status: str
    iterations: int = 0
    rank: int = 0
    seconds: float = math.nan
    residual: float = math.nan
    # On held-out cells; on all cells whose truth is known; and that over their root mean square.
    rmse: float = math.nan
    all_rmse: float = math.nan
    relative_error: float = math.nan
    notes: Mapping[str, float] = field(default_factory=dict)
    curve: Sequence[Point] = field(default=(), repr=False)

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.method, self.settings, self.svd and f"({self.svd})")))


class Section(NamedTuple):
    title: str
    texts: Sequence[str]
    tables: Sequence[Table]
    # Each returns a `Plot`. Drawing waits until a page is asked for.
    plots: Sequence[Callable[[], Any]] = ()


class Study(NamedTuple):
    title: str
    introduction: str
    cases: Sequence[Case]
    sections: Callable[[Sequence[Run]], list[Section]]
