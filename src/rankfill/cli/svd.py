"""`rankfill svd`."""

from typing import Annotated

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.cli.results import Folder, numbered


def svd(
    sources: common.Sources,
    *,
    k: common.Count = None,
    folder: Folder,
    variance: Annotated[float | None, Option(help="Choose k to reach this share.")] = None,
    threshold: Annotated[float | None, Option(help="Find every value above this.")] = None,
    smallest: Annotated[bool, Option("--smallest", help="Find the smallest values.")] = False,
    center: Annotated[bool, Option("--center", help="Subtract each column's mean.")] = False,
    scale: common.Scale = False,
    method: Annotated[str, Option(help="The SVD engine.")] = "auto",
    tol: common.Tolerance = 1e-8,
    max_iter: common.MaxIter = None,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
    scheduler: common.Scheduler = None,
    reading: common.Reading,
    console: Console,
) -> None:
    """Singular values and vectors of a full grid, or of a long table read as a sparse matrix.

    Example: rankfill svd counts.csv -k 10 -o svd/
    """
    from rankfill.api.svds import svds
    from rankfill.files.numeric import read_matrix

    matrix = read_matrix(sources, reading.options(on_cluster=bool(scheduler)), "refused")
    with console.busy("computing"):
        result = svds(
            matrix.values,
            k,
            which="smallest" if smallest else "largest",
            variance=variance,
            threshold=threshold,
            center=center,
            scale=scale,
            method=method,
            tol=tol,
            max_iter=max_iter,
            seed=seed,
            device=device,
        )
    names = numbered("", len(result.s))
    console.say(f"read {matrix.describe()}", read=matrix.describe())
    console.say(
        repr(result).splitlines()[0], converged=result.converged, residuals=result.residuals
    )
    console.say(None, values=result.s)
    console.table(["", "singular value"], names, result.s)
    tables = {
        "values": ("", names, ["value"], result.s[:, None]),
        "u": ("row", matrix.row_names, numbered("u", len(names)), result.u),
        "v": ("column", matrix.col_names, numbered("v", len(names)), result.vt.T),
    }
    folder.write(console, sources, tables)
