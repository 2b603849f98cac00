"""Ways to follow a long job: a live line on standard error, or a record of each step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rankfill.completion.driver import Step
from rankfill.core.factors import Model


class Recorder(ABC):
    """A callback for `complete` that is shown each model, in the user's units and off the clock."""

    @abstractmethod
    def record(self, step: Step, model: Model) -> None: ...

    def __call__(self, step: Step) -> None:
        return None


@contextmanager
def _live(*columns: str) -> Iterator[Callable[..., None]]:
    """Yields a function that updates the line. `columns` are named as in Rich."""
    from rich import progress
    from rich.console import Console

    console, parts = Console(stderr=True), [getattr(progress, name)() for name in columns]
    # A log cannot redraw a line, so there the last state stays.
    with progress.Progress(
        *parts, "{task.description}", console=console, transient=console.is_terminal
    ) as line:
        yield partial(line.update, line.add_task("starting", total=None))


@contextmanager
def progress_line(shown: bool) -> Iterator[Callable[[Step], None]]:
    if not shown:
        yield lambda step: None
        return
    with _live("SpinnerColumn", "TimeElapsedColumn") as update:

        def show(step: Step) -> None:
            stage = f"iteration {step.iteration}" if step.iteration else "choosing settings"
            score = "" if step.heldout_rmse is None else f", held-out RMSE {step.heldout_rmse:.4g}"
            text = f"{stage}: rank {step.rank}, residual {step.residual:.3g}{score}"
            update(description=text)

        yield show


@contextmanager
def progress_bar(shown: bool, noun: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes how many are done, and of how many."""
    if not shown:
        yield lambda done, total: None
        return
    with _live("BarColumn", "TimeRemainingColumn") as update:
        yield lambda done, total: update(
            completed=done, total=total, description=f"{done:,} of {total:,} {noun}"
        )
