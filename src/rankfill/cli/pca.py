"""`rankfill pca`."""

from functools import partial
from typing import Annotated

from typer import Option

from rankfill.cli import common
from rankfill.core.errors import InputError, check_count


def pca(
    source: common.Source,
    k: common.Count = None,
    output: common.Folder = None,
    variance: Annotated[float | None, Option(help="Choose k to reach this share.")] = None,
    scale: common.Scale = False,
    whiten: Annotated[bool, Option("--whiten", help="Give the scores unit variance.")] = False,
    layout: common.Layout = None,
    header: common.Header = None,
    seed: common.Seed = 0,
    device: common.Device = "cpu",
) -> None:
    """Principal components (ten by default), with scores, loadings and plots.

    A grid's holes are filled first. In a long table, a cell that is not listed is zero.

    Example: rankfill pca lab.csv --scale --variance 0.9 -o pca/
    """
    import numpy as np

    from rankfill.estimators import PCA
    from rankfill.files.numeric import read_matrix, write_named

    check_count("-k", k)
    if variance is not None and (k or not 0 < variance < 1):
        raise InputError("--variance is a share between 0 and 1, and takes the place of -k.")
    matrix = read_matrix(source, layout, header)
    rows, cols = matrix.values.shape
    if rows < 2:
        raise InputError(f"PCA needs at least two rows, and {source} has one.")
    wanted = variance or k or min(10, rows, cols)
    model = PCA(wanted, scale=scale, whiten=whiten, random_state=seed, device=device)
    with common.plain_warnings():
        scores = model.fit_transform(matrix.values)
    shares, names = model.explained_variance_ratio_, common.numbered("PC", model.n_components_)
    table = np.column_stack([model.explained_variance_, shares, np.cumsum(shares)])
    headings = ["variance", "share", "together"]
    print(matrix.describe())
    if not matrix.document.structure.is_long and (holes := np.isnan(matrix.values).sum()):
        print(f"filled {holes:,} empty cells first")
    common.print_table(["", *headings], names, table[:, 0], *table[:, 1:].T.round(4))
    if output is not None:
        from rankfill.report.plots import score_plot, scree_plot

        loadings = model.components_.T
        writers = {
            "scores.csv": partial(write_named, "row", matrix.row_names, names, scores),
            "loadings.csv": partial(write_named, "column", matrix.col_names, names, loadings),
            "variance.csv": partial(write_named, "", names, headings, table),
            "scree.png": partial(scree_plot, shares),
            "scores.png": partial(score_plot, scores, shares, matrix.row_names),
        }
        common.write_results(output, source, writers)
