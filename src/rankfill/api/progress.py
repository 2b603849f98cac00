"""A live line on standard error that follows a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rankfill.completion.driver import Step


@contextmanager
def progress_line(shown: bool) -> Iterator[Callable[[Step], None]]:
    if not shown:
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    # A log cannot redraw a line, so there the last state stays.
    with Progress(*columns, console=console, transient=console.is_terminal) as bar:
        task = bar.add_task("starting", total=None)

        def show(step: Step) -> None:
            stage = f"iteration {step.iteration}" if step.iteration else "choosing settings"
            score = "" if step.heldout_rmse is None else f", held-out RMSE {step.heldout_rmse:.4g}"
            text = f"{stage}: rank {step.rank}, residual {step.residual:.3g}{score}"
            bar.update(task, description=text)

        yield show
