"""`rankfill compress` and `rankfill decompress`."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.core.errors import InputError

_SHEET_RANKS = (5, 20, 50, 100)


def _bytes(text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([km]?)b?", text.lower())):
        raise InputError(f"--size must be like 50000, 50k or 1.5M, not {text!r}.")
    return int(float(match[1]) * {"": 1, "k": 10**3, "m": 10**6}[match[2]])


def compress(
    source: common.PictureIn,
    *,
    output: Annotated[Path | None, Option("--output", "-o", help="The .rfi file to write.")] = None,
    rank: Annotated[int | None, Option(help="The rank of each channel.")] = None,
    psnr: Annotated[float | None, Option(help="The decibels to reach; 35 by default.")] = None,
    size: Annotated[str | None, Option(help="The most bytes, such as 50k.")] = None,
    sheet: Annotated[
        Path | None, Option(help="A picture of several ranks and the original.")
    ] = None,
    sheet_rank: Annotated[
        list[int] | None, Option(help="A rank for it; 5, 20, 50 and 100.")
    ] = None,
    threads: common.Threads = None,
    console: Console,
) -> None:
    """Store a picture as its truncated SVD. JPEG is smaller at the same quality.

    Example: rankfill compress photo.png --rank 50 -o photo.rfi --sheet ranks.png
    """
    from rankfill.core.errors import check_count
    from rankfill.core.threads import using
    from rankfill.files.atomic import check_outputs, write_together
    from rankfill.files.picture_formats import (
        check_name,
        is_picture_name,
        read_picture,
        write_picture,
    )
    from rankfill.image import compression
    from rankfill.image.sheet import contact_sheet

    check_outputs([output, sheet], [source])
    if output and is_picture_name(output):
        raise InputError(
            f"No viewer could open {output}. Name it .rfi; decompress makes a picture of it."
        )
    check_name(sheet)
    check_count("--threads", threads)
    compression.check_goal(*(goal := (rank, psnr, _bytes(size))))
    for each in sheet_rank or ():
        check_count("--sheet-rank", each)
    console.piping = output == Path("-")
    picture = read_picture(source)
    writers: dict[Path, Any] = {}
    with console.busy("compressing"), using(threads):
        factoring = compression.factorise(picture)
        result = compression.to_goal(factoring, *goal)
        if output:
            writers[output] = lambda file: file.write(result.data)
        if sheet:
            ranks = set(sheet_rank or [r for r in _SHEET_RANKS if r < factoring.most]) - {rank}
            shown = [compression.at_rank(factoring, r) for r in sorted(ranks, reverse=True)]
            shown = sorted([*shown, result], key=lambda each: each.size)
            pictures = [*(replace(picture, pixels=each.image) for each in shown), picture]
            page = contact_sheet(pictures, [*map(repr, shown), "original"])
            writers[sheet] = partial(write_picture, page, sheet)
        write_together(writers)
    console.say(f"read       {picture.describe()}", read=picture.describe())
    console.say(
        repr(result), ranks=result.ranks, share=result.share, bytes=result.size, psnr=result.psnr
    )
    console.say(None if writers else "Add -o FILE.rfi to write it.")
    console.wrote(list(writers))


def decompress(
    source: Annotated[Path, Argument(metavar="IN", help="From rankfill compress.")],
    *,
    output: common.PictureOut,
    console: Console,
) -> None:
    """Turn a compressed picture back into an ordinary one.

    Example: rankfill decompress photo.rfi -o photo.png
    """
    from rankfill.files.atomic import check_outputs, write_together
    from rankfill.files.picture_formats import write_picture
    from rankfill.image.compression import read_compressed

    check_outputs([output], [source])
    picture = read_compressed(source)
    write_together({output: partial(write_picture, picture, output)})
    console.say(f"read       {picture.describe()}", read=picture.describe())
    console.wrote([output])
