"""`rankfill predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.cli.results import deliver
from rankfill.files.options import ReadOptions


def predict(
    model: common.ModelFile,
    pairs: Annotated[Path, Argument(help="A table of row id and column id; - for standard input.")],
    *,
    output: common.TableOut = None,
    level: Annotated[float | None, Option(help="Add intervals of this probability.")] = None,
    header: common.Header = None,
    row: common.RowColumn = None,
    col: common.ColColumn = None,
    sheet: common.Sheet = None,
    console: Console,
) -> None:
    """Predict the listed cells from a saved model, in their order.

    Example: rankfill predict films.rfm pairs.csv --level 0.9 -o predicted.csv
    """
    from rankfill.api.labels import warn_of_unseen
    from rankfill.files.atomic import check_outputs
    from rankfill.files.ids import positions_of, read_pairs
    from rankfill.files.model import load
    from rankfill.files.writers import Piece, check_table

    check_outputs([output], [model, pairs])
    with console.busy("predicting"):
        fit = load(model)
        sides = fit.source.entries.row_labels, fit.source.entries.col_labels
        ids = read_pairs(pairs, ReadOptions(header=header, row=row, col=col, sheet=sheet), sides)
        i, j = (
            positions_of(side, texts.to_pylist())[codes]
            for side, (codes, texts) in zip(sides, ids, strict=True)
        )
        if output:
            check_table(output, (len(i), 5), "Write CSV or Parquet.")
        columns = [*(texts.take(codes) for codes, texts in ids), fit.predict_at(i, j)]
        columns += () if level is None else fit.interval_at(i, j, level)
    console.say(None, pairs=len(i), unseen=warn_of_unseen(i, j, stacklevel=1))
    names = ["row", "column", "prediction", "low", "high"][: len(columns)]
    deliver(console, output, "predictions", names, [Piece(columns)])
