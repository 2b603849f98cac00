"""`rankfill eigs`."""

from typing import Annotated

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.cli.results import Folder, numbered


def eigs(
    sources: common.Sources,
    *,
    k: common.Count = None,
    folder: Folder,
    which: Annotated[
        str, Option(help="LM, SM, LR, SR, LI or SI; for a symmetric matrix also LA, SA or BE.")
    ] = "LM",
    sigma: Annotated[float | None, Option(help="Find the values nearest this.")] = None,
    tol: common.Tolerance = 1e-8,
    max_iter: common.MaxIter = None,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
    reading: common.Reading,
    console: Console,
) -> None:
    """Eigenvalues and vectors of a square grid, or of a long table read as a sparse matrix.

    Example: rankfill eigs edges.csv -k 5 --which LA -o eigs/
    """
    import numpy as np

    from rankfill.api import eigs as solvers
    from rankfill.files.numeric import read_matrix

    matrix = read_matrix(sources, reading.options(is_square=True), "refused").square()
    solve = solvers.eigsh if which in ("LA", "SA", "BE") or device == "cuda" else solvers.eigs
    with console.busy("computing"):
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
    names, columns = numbered("", len(values)), numbered("x", len(values))
    console.say(f"read {matrix.describe()}", read=matrix.describe())
    console.say(
        repr(result).splitlines()[0], converged=result.converged, residuals=result.residuals
    )
    console.say(None, values=values)
    console.table(["", "eigenvalue"], names, values)
    tables = {
        "values": ("", names, ["value"], values[:, None]),
        "vectors": ("row", matrix.row_names, columns, vectors),
    }
    folder.write(console, sources, tables)
