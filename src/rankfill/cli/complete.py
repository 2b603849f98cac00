"""`rankfill complete`."""

import math
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.core.errors import DataWarning

if TYPE_CHECKING:
    from rankfill.api.fit import Fit

EXIT_CODES = {"diverged": 3, "interrupted": 130}
_FIELDS = (
    *("shape", "method", "rank", "settings", "reason", "converged", "status", "n_iter"),
    *("residual", "heldout_rmse", "baseline_rmse", "seconds"),
)


def complete(
    sources: common.Sources,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The filled table, in any format that is read.")
    ] = None,
    mask: Annotated[Path | None, Option(help="A table of 1 for filled, 0 for observed.")] = None,
    intervals: Annotated[
        Path | None, Option(help="A table of each filled cell with its interval.")
    ] = None,
    level: Annotated[float, Option(help="The probability of those intervals.")] = 0.9,
    model: Annotated[Path | None, Option(help="A model file, for predict and recommend.")] = None,
    report: Annotated[Path | None, Option(help="A web page on the fit and its errors.")] = None,
    checkpoint: Annotated[
        Path | None, Option(help="A file from which a killed run goes on.")
    ] = None,
    checkpoint_every: Annotated[float, Option(help="The seconds between its renewals.")] = 60,
    dtype: Annotated[
        str, Option(help="Of a long table: float32, float64, or auto by its size and values.")
    ] = "auto",
    scheduler: common.Scheduler = None,
    reading: common.Reading,
    fitting: common.Fitting,
    console: Console,
) -> None:
    """Complete a grid with empty cells, or a list of row id, column id and value.

    Example: rankfill complete lab.xlsx -o filled.xlsx --report report.html
    """
    from rankfill.api.complete import complete
    from rankfill.api.uncertainty import check_level
    from rankfill.files import filled
    from rankfill.files.atomic import check_outputs, check_room, write_together
    from rankfill.files.document import read_document
    from rankfill.files.model import write_model

    paths = [output, mask, intervals, model, report, checkpoint]
    check_outputs(paths, sources)
    check_level(level)
    console.piping = Path("-") in paths
    with console.busy("reading"):
        document = read_document(sources, reading.options(dtype=dtype, on_cluster=bool(scheduler)))
    filled.check_writable(document, output, mask, intervals)
    if model:
        check_room(model, len(document.entries) * (4 + document.entries.dtype.itemsize))
    if len(document.entries) == math.prod(document.entries.shape) and not document.is_long:
        hint = "No cell is empty. Mark holes with --missing, or give --layout long for a list."
        warnings.warn(hint, DataWarning, stacklevel=1)
    keeping: dict[str, Any] = {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
    fit = complete(
        document.entries, progress=console.shows_progress, **keeping, **fitting.keywords()
    )
    with console.busy("scoring on held-out entries"):
        fit = _scored(fit, fitting.time_limit)

    writers: dict[Path, Any] = {}
    for path, as_mask in ((output, False), (mask, True)):
        if path:
            writers[path] = partial(filled.write_filled, document, fit, path, as_mask)
    if intervals and fit.errors is not None:
        writers[intervals] = partial(filled.write_intervals, document, fit, intervals, level)
    elif intervals:
        warnings.warn("The run ended too soon to give intervals.", DataWarning, stacklevel=1)
    if model:
        writers[model] = partial(write_model, fit)
    if report:
        from rankfill.report.page import write_page

        writers[report] = partial(write_page, fit, sources[0].name.strip("-"))
    with console.busy("writing"):
        write_together(writers)
    if checkpoint and fit.status != "interrupted":
        checkpoint.unlink(missing_ok=True)
    console.say(f"read       {document.description}", read=document.description)
    console.say(repr(replace(fit, warnings=())), **{name: getattr(fit, name) for name in _FIELDS})
    console.say(
        None if writers else "Add -o FILLED.csv to write the filled table.",
        observed=len(document.entries),
    )
    console.wrote(list(writers))
    console.exit_code = EXIT_CODES.get(fit.status, 0)


def _scored(fit: Fit, time_limit: float | None) -> Fit:
    """A method that chose nothing on held-out entries is run once more, for an honest error."""
    left = None if time_limit is None else time_limit - fit.seconds
    if fit.status == "interrupted" or (left is not None and left <= 0):
        return fit
    try:
        return fit.scored(time_limit=left)
    except KeyboardInterrupt:
        return fit
