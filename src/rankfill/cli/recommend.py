"""`rankfill recommend`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.cli.results import deliver
from rankfill.core.errors import InputError, check_count

if TYPE_CHECKING:
    from rankfill.api.fit import Fit
    from rankfill.api.labels import Labels
    from rankfill.files.document import Document

_LINES_AT_ONCE = 2**19


def recommend(
    model: common.ModelFile,
    rows: Annotated[
        list[str] | None, Argument(help="Row ids. By default, every row.", show_default=False)
    ] = None,
    *,
    count: Annotated[int, Option("-n", "--top", help="How many columns for each row.")] = 10,
    rate: Annotated[
        list[str] | None, Option(help="COLUMN=VALUE: one rating of a new row. Repeat it.")
    ] = None,
    new: Annotated[Path | None, Option(help="A file of new rows to recommend for.")] = None,
    output: common.TableOut = None,
    reading: common.Reading,
    console: Console,
) -> None:
    """The best unobserved columns for rows of a saved model, or for new rows.

    Example: rankfill recommend films.rfm --rate Alien=5 --rate Brazil=2 -n 5
    """
    import numpy as np

    from rankfill.files.atomic import check_outputs
    from rankfill.files.document import read_document
    from rankfill.files.ids import shown_ids
    from rankfill.files.model import load
    from rankfill.files.writers import Piece, check_table

    check_count("-n", count)
    check_outputs([output], [model, *filter(None, [new])])
    if rate and (new or rows):
        raise InputError("--rate describes one new row. Give no row ids or --new with it.")
    with console.busy("reading"):
        fit = load(model)
        if new:
            fit = _with_new_rows(fit, read_document([new], reading.options()))
        elif rate:
            fit = _rated(fit, rate)
    entries, count = fit.source.entries, min(count, fit.shape[1])
    places = (
        _places(entries.row_labels, rows, "For a new row, use --rate.")
        if rows
        else np.arange(fit.shape[0])
    )
    if output:
        check_table(output, (len(places) * count, 4), "Write CSV or Parquet.")
    row_ids, col_ids = shown_ids(entries.row_labels), shown_ids(entries.col_labels)

    def pieces() -> Iterator[Piece]:
        for part in np.array_split(places, len(places) * count // _LINES_AT_ONCE + 1):
            found = fit.recommend_at(part, count)
            lengths = np.array([len(best) for best in found], int)
            i, j = np.repeat(part, lengths), np.concatenate(found)
            ranks = np.arange(len(i)) - np.repeat(np.cumsum(lengths) - lengths, lengths) + 1
            yield Piece([row_ids.take(i), ranks, col_ids.take(j), fit.predict_at(i, j)])

    deliver(console, output, "recommendations", ["row", "rank", "column", "prediction"], pieces())


def _places(labels: Labels, names: Sequence[str], remedy: str) -> Any:
    known = labels.numbered()
    for name in names:
        if not known.has(name):
            raise InputError(f"The model has no {labels.noun} {name!r}. {remedy}")
    return known.find(names)


def _with_new_rows(fit: Fit, document: Document) -> Fit:
    from rankfill.api.entries import Entries

    new, columns = document.entries, fit.source.entries.col_labels
    if document.is_long and new.col_ids is not None and columns.ids is None:
        cols = _places(columns, list(new.col_ids), "They are numbered from 1.")[new.cols]
        new = Entries.from_codes(new.rows, cols, new.values, new.row_labels, columns, None)
    return fit.fold_in(new)


def _rated(fit: Fit, ratings: list[str]) -> Fit:
    import numpy as np

    from rankfill.api.entries import Entries
    from rankfill.api.labels import Labels

    names, values, columns = [], [], fit.source.entries.col_labels
    for rating in ratings:
        name, _, value = rating.rpartition("=")
        try:
            values.append(float(value.replace(",", ".")) if name else float(name))
        except ValueError:
            raise InputError(f"--rate takes COLUMN=VALUE, as in Alien=5, not {rating!r}.") from None
        names.append(name.strip())
    places, label = (
        _places(columns, names, "Check its spelling."),
        Labels("row", 1, np.array(["new"], object)),
    )
    return fit.fold_in(
        Entries.from_codes(0 * places, places, np.array(values), label, columns, None)
    )
