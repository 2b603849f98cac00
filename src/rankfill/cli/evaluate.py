"""`rankfill evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console


def evaluate(
    sources: common.Sources,
    *,
    model: Annotated[
        Path | None, Option(help="Score this saved model on the entries, and fit nothing.")
    ] = None,
    folds: Annotated[int, Option(help="For cross-validation.")] = 5,
    reading: common.Reading,
    fitting: common.Fitting,
    console: Console,
) -> None:
    """A method's error by cross-validation, or a saved model's on a test file.

    Example: rankfill evaluate ratings.csv --method als, or rankfill evaluate test.csv --model m.rfm
    """
    from rankfill.api.cross_validation import cross_validate
    from rankfill.api.scores import score_fit
    from rankfill.files.document import read_document
    from rankfill.files.model import load

    with console.busy("reading"):
        document = read_document(sources, reading.options())
    with console.busy("evaluating"):
        if model:
            scores = score_fit(load(model), document.entries)
        else:
            scores = cross_validate(document.entries, folds=folds, **fitting.keywords())
    console.say(f"read {document.description}", read=document.description)
    fields = {name: value for name, value in vars(scores).items() if name != "predictions"}
    console.say(repr(scores), **fields)
