"""`rankfill svd`."""

from functools import partial
from typing import Annotated

from typer import Option

from rankfill.cli import common


def svd(
    source: common.Source,
    k: common.Count = None,
    output: common.Folder = None,
    variance: Annotated[float | None, Option(help="Choose k to reach this share.")] = None,
    threshold: Annotated[float | None, Option(help="Find every value above this.")] = None,
    smallest: Annotated[bool, Option("--smallest", help="Find the smallest values.")] = False,
    center: Annotated[bool, Option("--center", help="Subtract each column's mean.")] = False,
    scale: common.Scale = False,
    method: Annotated[str, Option(help="The SVD engine.")] = "auto",
    tol: common.Tolerance = 1e-8,
    max_iter: common.MaxIter = None,
    layout: common.Layout = None,
    header: common.Header = None,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
) -> None:
    """Singular values and vectors of a full grid, or of a long table read as a sparse matrix.

    Example: rankfill svd counts.csv -k 10 -o svd/
    """
    from rankfill.api.svds import svds
    from rankfill.files.numeric import read_matrix, write_named

    matrix = read_matrix(source, layout, header).without_holes()
    with common.plain_warnings():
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
    names = common.numbered("", len(result.s))
    print(matrix.describe())
    print(repr(result).splitlines()[0])
    common.print_table(["", "singular value"], names, result.s)
    writers = {
        "values.csv": partial(write_named, "", names, ["value"], result.s[:, None]),
        "u.csv": partial(
            write_named, "row", matrix.row_names, common.numbered("u", len(names)), result.u
        ),
        "v.csv": partial(
            write_named, "column", matrix.col_names, common.numbered("v", len(names)), result.vt.T
        ),
    }
    common.write_results(output, source, writers)
