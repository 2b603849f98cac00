"""`rankfill inpaint`."""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rankfill.cli import common
from rankfill.cli.console import Console
from rankfill.core.errors import DataWarning, InputError


def _colour(text: str | None) -> Any:
    try:
        return text and [float(level) for level in text.split(",")]
    except ValueError:
        return text


def inpaint(
    source: common.PictureIn,
    *,
    output: common.PictureOut,
    mask: Annotated[Path | None, Option(help="A picture that is white at the damage.")] = None,
    marker: Annotated[
        str | None, Option(help="The damage's colour: magenta, #ff00ff or 255,0,255.")
    ] = None,
    tolerance: Annotated[float, Option(help="How many levels from that colour still count.")] = 0,
    transparent: Annotated[
        bool, Option("--transparent", help="The damage is what is not opaque.")
    ] = False,
    before_after: Annotated[Path | None, Option(help="A picture of both, side by side.")] = None,
    method: Annotated[
        str, Option(help="patches, or a method of complete for one matrix.")
    ] = "patches",
    rank: Annotated[int | None, Option(help="The rank of that matrix.")] = None,
    threads: common.Threads = None,
    console: Console,
) -> None:
    """Repair scratches, text, blocks or scattered pixels. With no option, transparency or NaN.

    Example: rankfill inpaint old.png --mask scratches.png -o mended.png
    """
    from rankfill.files.atomic import check_outputs, write_together
    from rankfill.files.picture_formats import check_format, check_name, read_picture, write_picture
    from rankfill.image import inpainting
    from rankfill.image.damage import TRANSPARENT, find_damage
    from rankfill.image.sheet import contact_sheet

    check_outputs([output, before_after], [source, *filter(None, [mask])])
    check_name(before_after)
    if mask and transparent:
        raise InputError("Give --mask or --transparent, not both.")
    picture, unmarked = read_picture(source), not (mask or marker)
    check_format(picture, output)
    missing: Any = mask and read_picture(mask)
    if transparent or (unmarked and picture.has_alpha):
        missing = TRANSPARENT
    count = int(find_damage(picture, missing, _colour(marker), tolerance).any(axis=2).sum())
    if unmarked and not count:
        raise InputError(f"{source} has no transparency and no NaN. Give --mask or --marker.")
    settings: dict[str, Any] = {} if rank is None else {"rank": rank}
    settings |= {"method": method, "threads": threads, "progress": console.shows_progress}
    result = inpainting.inpaint(
        picture, missing, marker=_colour(marker), tolerance=tolerance, **settings
    )
    writers = {output: partial(write_picture, result, output)}
    if before_after:
        page = contact_sheet([picture, result], ["before", "after"])
        writers[before_after] = partial(write_picture, page, before_after)
    with console.busy("writing"):
        write_together(writers)
    share = count / result.colours[..., 0].size
    if mask and share > 0.9:
        hint = "The mask marks nearly everything. If black marks the damage, invert it."
        warnings.warn(hint, DataWarning, stacklevel=1)
    console.say(f"read       {picture.describe()}", read=picture.describe())
    console.say(f"filled     {count:,} pixels, {share:.1%} of the picture", filled=count)
    console.wrote(list(writers))
