"""`rankfill eigs`."""

from functools import partial
from typing import Annotated

from typer import Option

from rankfill.cli import common


def eigs(
    source: common.Source,
    k: common.Count = None,
    output: common.Folder = None,
    which: Annotated[
        str, Option(help="LM, SM, LR, SR, LI or SI; for a symmetric matrix also LA, SA or BE.")
    ] = "LM",
    sigma: Annotated[float | None, Option(help="Find the values nearest this.")] = None,
    tol: common.Tolerance = 1e-8,
    max_iter: common.MaxIter = None,
    layout: common.Layout = None,
    header: common.Header = None,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
) -> None:
    """Eigenvalues and vectors of a square grid, or of a long table read as a sparse matrix.

    Example: rankfill eigs edges.csv -k 5 --which LA -o eigs/
    """
    import numpy as np

    from rankfill.api import eigs as solvers
    from rankfill.files.numeric import read_matrix, write_named

    matrix = read_matrix(source, layout, header).without_holes().square()
    solve = solvers.eigsh if which in ("LA", "SA", "BE") or device == "cuda" else solvers.eigs
    with common.plain_warnings():
        result = solve(
            matrix.values,
            k,
            which,
            sigma=sigma,
            tol=tol,
            max_iter=max_iter,
            seed=seed,
            device=device,
        )
    values, vectors = (part if np.imag(part).any() else np.real(part) for part in result)
    names, columns = common.numbered("", len(values)), common.numbered("x", len(values))
    print(matrix.describe())
    print(repr(result).splitlines()[0])
    common.print_table(["", "eigenvalue"], names, values)
    writers = {
        "values.csv": partial(write_named, "", names, ["value"], values[:, None]),
        "vectors.csv": partial(write_named, "row", matrix.row_names, columns, vectors),
    }
    common.write_results(output, source, writers)
