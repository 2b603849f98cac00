"""`rankfill pca`."""

from functools import partial
from typing import Annotated

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.cli.results import Folder, numbered
from rankfill.core.errors import InputError, check_count


def pca(
    sources: common.Sources,
    *,
    k: common.Count = None,
    folder: Folder,
    variance: Annotated[float | None, Option(help="Choose k to reach this share.")] = None,
    scale: common.Scale = False,
    whiten: Annotated[bool, Option("--whiten", help="Give the scores unit variance.")] = False,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
    scheduler: common.Scheduler = None,
    reading: common.Reading,
    console: Console,
) -> None:
    """Principal components (ten by default), with scores, loadings and plots.

    A grid's holes are filled first. In a long table, a cell that is not listed is zero.

    Example: rankfill pca lab.csv --scale --variance 0.9 -o pca/
    """
    import numpy as np

    from rankfill.estimators.components import Components
    from rankfill.files.numeric import read_matrix

    check_count("-k", k)
    if variance is not None and (k or not 0 < variance < 1):
        raise InputError("--variance is a share between 0 and 1, and takes the place of -k.")
    matrix = read_matrix(sources, reading.options(on_cluster=bool(scheduler)), "allowed").real()
    rows, cols = matrix.values.shape
    if rows < 2:
        raise InputError(f"PCA needs at least two rows, and {sources[0]} has one.")
    wanted = variance or k or min(10, rows, cols)
    model = Components(wanted, scale=scale, whiten=whiten, device=device)
    is_whole = matrix.is_long or not np.isnan(matrix.values.sum())
    holes = 0 if is_whole else np.isnan(matrix.values).sum()
    with console.busy("computing"):
        scores = model.find_components(matrix.values, holes > 0, seed)
        scores = model.scores_of(matrix.values, holes=True) if scores is None else scores
    shares, names = model.explained_variance_ratio_, numbered("PC", model.n_components_)
    table = np.column_stack([model.explained_variance_, shares, np.cumsum(shares)])
    headings = ["variance", "share", "together"]
    console.say(f"read {matrix.describe()}", read=matrix.describe())
    if holes:
        console.say(f"filled {holes:,} empty cells first", filled=holes)
    console.table(["", *headings], names, table[:, 0], *table[:, 1:].T.round(4))
    console.say(None, variance=table[:, 0], share=shares)
    if folder.output is not None:
        from rankfill.report.plots import score_plot, scree_plot

        loadings = model.components_.T
        tables = {
            "scores": ("row", matrix.row_names, names, scores),
            "loadings": ("column", matrix.col_names, names, loadings),
            "variance": ("", names, headings, table),
        }
        pictures = {
            "scree": partial(scree_plot, shares),
            "scores": partial(score_plot, scores, shares, matrix.row_names),
        }
        folder.write(console, sources, tables, pictures)
