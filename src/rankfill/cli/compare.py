"""`rankfill compare`."""

import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.core.errors import InputError, check_choice

_WORDS = {"true": True, "false": False, "none": False, "default": None}


def _generating(text: str) -> Any:
    return Option(help=text, rich_help_panel="Generating, with no file")


@dataclass(frozen=True)
class Generating:
    generate: Annotated[str | None, _generating("low-rank, thesis or ratings.")] = None
    shape: Annotated[str | None, _generating("Such as 300x200, the default.")] = None
    true_rank: Annotated[int | None, _generating("By default 8, or n/2 for thesis.")] = None
    observed: Annotated[float | None, _generating("The share of cells.")] = None
    noise: Annotated[float | None, _generating("Over the signal, or in stars.")] = None
    condition: Annotated[
        float | None, _generating("The largest singular value over the least.")
    ] = None
    holes: Annotated[str | None, _generating("uniform or blocks.")] = None

    def maker(self) -> Any:
        from inspect import signature

        from rankfill import generate

        given = {name: value for name, value in vars(self).items() if value is not None}
        if not given:
            return None
        kind, text = given.pop("generate", "low-rank"), given.pop("shape", "300x200")
        check_choice("--generate", kind, ("low-rank", "thesis", "ratings"))
        if not re.fullmatch(r"\d+([x,×]\d+)?", text.replace(" ", "").lower()):
            raise InputError(f"--shape must be like 300x200, not {text!r}.")
        sides = [int(side) for side in re.findall(r"\d+", text)]
        if kind == "thesis" and self.shape and sides[0] != sides[-1]:
            raise InputError(f"The thesis's matrices are square. Give --shape {sides[0]}.")
        make, rank = (
            getattr(generate, kind.replace("-", "_")),
            given.pop("true_rank", None if kind == "thesis" else min(8, *sides)),
        )
        if unknown := given.keys() - signature(make).parameters.keys():
            raise InputError(f"--generate {kind} takes no --{unknown.pop()}. Leave it out.")
        return partial(make, sides[0] if kind == "thesis" else (sides[0], sides[-1]), rank, **given)


def _split(text: str | None) -> list[str]:
    return [word.strip() for word in (text or "").split(",") if word.strip()]


def _value(word: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return _WORDS.get(word.lower(), word)


def _parameters(texts: list[str]) -> dict[str, list[Any]]:
    parameters: dict[str, list[Any]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        if not _split(values):
            raise InputError(f"--param must be like rank=2,5,10, not {text!r}.")
        parameters.setdefault(name.strip(), []).extend(map(_value, _split(values)))
    return parameters


def compare(
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="[IN]...", help="Files as for complete.", show_default=False),
    ] = None,
    *,
    methods: Annotated[str | None, Option(help="Between commas, such as auto,svt,niht.")] = None,
    svd: Annotated[
        str | None, Option(help="Engines, such as gesdd,arpack,randomized,auto.")
    ] = None,
    rank: Annotated[str | None, Option(help="Ranks, such as 2,5,10.")] = None,
    max_iter: common.MaxIter = None,
    param: Annotated[
        list[str] | None, Option(help="Values of any setting, as in svt.tau=100,300.")
    ] = None,
    repeats: Annotated[int | None, Option(help="Of each case; 3 by default.")] = None,
    hide: Annotated[float, Option(help="The share of the file's entries to score on.")] = 0.2,
    study: Annotated[str | None, Option(help="thesis, papers or svd, in place of a grid.")] = None,
    full: Annotated[
        bool, Option("--full/--quick", help="The study's size. Full takes hours.")
    ] = False,
    time_limit: Annotated[
        float | None, Option(help="Seconds a run; 60, or 600 with --full.")
    ] = None,
    output: common.TableOut = None,
    report: Annotated[
        Path | None, Option(help="A web page of tables, curves and box plots.")
    ] = None,
    seed: common.Seed = 0,
    threads: common.Threads = None,
    generating: Generating,
    reading: common.Reading,
    console: Console,
) -> None:
    """Compare methods, SVD engines and settings, on your file or on generated matrices.

    Example: rankfill compare ratings.csv --methods auto,niht --rank 2,5 --report study.html
    """
    from rankfill.files.atomic import check_outputs, write_together
    from rankfill.files.document import read_document
    from rankfill.study.compare import compare
    from rankfill.study.comparison import check_name

    files = [path for path in (output, report) if path and path != Path("-")]
    journal = files[0].with_name(f"{files[0].name}.journal") if files else None
    check_outputs([output, report, journal], sources or [])
    if output:
        check_name(output)
    console.piping, data = Path("-") in (output, report), generating.maker()
    if data and (sources or study):
        raise InputError(
            "A file or a study brings its own data. Leave out the options that generate it."
        )
    given = [
        f"{name}={text}"
        for name, text in (("rank", rank), ("max_iter", max_iter))
        if text is not None
    ]
    parameters = _parameters([*given, *(param or [])])
    if sources:
        with console.busy("reading"):
            data = read_document(sources, reading.options()).entries
    try:
        result = compare(
            data,
            _split(methods),
            svd=_split(svd),
            params=parameters,
            repeats=repeats,
            hide=hide,
            study=study,
            full=full,
            time_limit=time_limit,
            journal=journal,
            seed=seed,
            threads=threads,
            progress=console.shows_progress,
        )
    except KeyboardInterrupt:
        if journal:
            print("Interrupted. The same command goes on from here.", file=sys.stderr)
        raise
    writers: dict[Path, Any] = {}
    if output:
        writers[output] = partial(result.write_table, output)
    if report:
        writers[report] = result.write_page
    with console.busy("writing"):
        write_together(writers)
    if journal:
        journal.unlink(missing_ok=True)
    columns = result.columns
    console.say(
        repr(result),
        runs=[dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    )
    console.wrote(list(writers))
