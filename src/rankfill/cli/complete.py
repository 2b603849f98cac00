"""`rankfill complete`."""

import math
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from rankfill.cli import common
from rankfill.core.errors import InputError, RankfillWarning

if TYPE_CHECKING:
    from rankfill.api.fit import Fit
    from rankfill.files.read import Document

INTERRUPTED = 130


def complete(
    source: common.Source,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to write it filled.")
    ] = None,
    mask: Annotated[
        Path | None, Option(help="With -o: a grid of 1 for filled, 0 for observed.")
    ] = None,
    method: Annotated[
        str, Option(help="auto, bayes, gauss-newton, als, soft-impute, niht or svt.")
    ] = "auto",
    rank: Annotated[int | None, Option(help="The rank, or a cap on it.")] = None,
    lam: Annotated[float | None, Option(help="The penalty of als and soft-impute.")] = None,
    svd: Annotated[str | None, Option(help="The SVD engine of svt, niht and soft-impute.")] = None,
    tol: Annotated[float | None, Option(help="The method's tolerance.")] = None,
    max_iter: common.MaxIter = None,
    time_limit: Annotated[float | None, Option(help="The most seconds.")] = None,
    center: Annotated[str | None, Option(help="none, mean, rows, columns or both.")] = None,
    scale: Annotated[str | None, Option(help="none, rows, columns or both.")] = None,
    layout: common.Layout = None,
    header: common.Header = None,
    duplicates: Annotated[str | None, Option(help="mean or last, for a cell given twice.")] = None,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
    threads: Annotated[int | None, Option(help="By default, every core.")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")] = False,
) -> None:
    """Complete a grid with empty cells, or a list of row id, column id and value.

    Example: rankfill complete ratings.csv -o filled.csv
    """
    from rankfill.files.atomic import check_outputs
    from rankfill.files.read import read_document
    from rankfill.files.write import check_writable, write_filled

    check_outputs([output, mask], [source])
    document = read_document(source, layout, header, duplicates)
    check_writable(document, output, mask)
    if mask and (not output or document.structure.is_long):
        raise InputError("--mask goes with -o and a grid. A long table gets a `filled` column.")
    fit = _fit_and_score(
        document,
        method,
        time_limit,
        rank=rank,
        lam=lam,
        svd=svd,
        tol=tol,
        max_iter=max_iter,
        center=center != "none" and center,
        scale=scale != "none" and scale,
        seed=seed,
        device=device,
        threads=threads,
        progress=sys.stderr.isatty() and not quiet,
    )
    if output:
        write_filled(document, fit, output, mask)
    if not quiet:
        print(f"read       {document.describe()}")
        print(replace(fit, warnings=()))
        print(f"wrote      {output}" if output else "Add -o FILLED.csv to write the filled table.")
    full = len(document.entries) == math.prod(fit.shape) and not document.structure.is_long
    hint = "No cell is empty. If the file lists row id, column id and value, add --layout long."
    for warning in [*fit.warnings, *[hint] * full]:
        print(f"warning: {warning}", file=sys.stderr)
    if fit.status == "interrupted":
        raise typer.Exit(INTERRUPTED)


def _fit_and_score(
    document: "Document", method: str, time_limit: float | None, **keywords: Any
) -> "Fit":
    """A method that chose nothing on held-out entries is run once more, for an honest error."""
    from rankfill.api.complete import complete

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RankfillWarning)
        fit = complete(document.entries, method, time_limit=time_limit, **keywords)
        left = None if time_limit is None else time_limit - fit.seconds
        if fit.heldout_rmse is not None or fit.status == "interrupted" or (left and left < 0):
            return fit
        try:
            trial = complete(document.entries, method, time_limit=left, validation=0.1, **keywords)
        except KeyboardInterrupt:
            return fit
    if (
        trial.status in ("interrupted", "reached time_limit", "diverged")
        and trial.status != fit.status
    ):
        return fit
    return replace(fit, heldout_rmse=trial.heldout_rmse, baseline_rmse=trial.baseline_rmse)
