"""`compress` and `decompress`: a picture by its truncated SVD."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rankfill.core import threads as pool
from rankfill.core.errors import InputError, check_count, check_positive
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.files.atomic import replacing
from rankfill.files.factored_picture import FactoredPicture
from rankfill.files.picture_formats import read_bytes
from rankfill.files.pictures import Picture
from rankfill.image import pixels
from rankfill.image.factoring import Factoring, rebuilt

DEFAULT_PSNR = 35.0
_BISECTIONS = 7


@dataclass(frozen=True, repr=False, eq=False)
class Compressed:
    data: bytes  # the whole file
    image: Array  # what it decompresses to
    ranks: tuple[int, ...]  # for each decorrelated channel, the strongest first
    psnr: float

    @property
    def share(self) -> float:
        """The numbers kept, rank · (height + width + 1) for a channel, over those of the image."""
        height, width = self.image.shape[:2]
        return float(np.mean(self.ranks)) * (height + width + 1) / (height * width)

    @property
    def size(self) -> int:
        return len(self.data)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as file:
            file.write(self.data)

    def __repr__(self) -> str:
        ranks = self.ranks[:1] if len(set(self.ranks)) == 1 else self.ranks
        return (
            f"rank {' + '.join(map(str, ranks))}: {self.share:.1%} of the numbers, "
            f"{self.size:,} bytes, {self.psnr:.1f} dB"
        )


def compress(
    image: Any,
    rank: int | None = None,
    *,
    psnr: float | None = None,
    size: int | None = None,
    alpha: bool | None = None,
    threads: int | None = None,
) -> Compressed:
    """Keep each channel to `rank`, or reach `psnr` decibels (35 by default), or fit `size` bytes.

    image: an array of shape (height, width) or (height, width, channels), or a Pillow image.
    alpha: whether the last channel of an array is opacity, which is stored exactly. By default it
        is, of two or four.
    """
    check_count("threads", threads)
    check_goal(rank, psnr, size)
    if np.ma.is_masked(image):
        raise InputError("Some pixels are masked. Fill them first, with inpaint.")
    with pool.using(threads):
        return to_goal(factorise(pixels.as_picture(image, alpha)), rank, psnr, size)


def check_goal(rank: int | None, psnr: float | None, size: int | None) -> None:
    check_count("rank", rank)
    check_count("size", size)
    check_positive("psnr", psnr)
    if [rank, psnr, size].count(None) < 2:
        raise InputError("Give one of rank, psnr and size, not several.")


def to_goal(
    factoring: Factoring, rank: int | None, psnr: float | None, size: int | None
) -> Compressed:
    if rank is not None:
        return at_rank(factoring, rank)
    if size is not None:
        return _finished(factoring, _within_size(factoring, size))
    return _finished(factoring, _reaching_psnr(factoring, psnr or DEFAULT_PSNR))


def decompress(source: bytes | str | os.PathLike[str]) -> Array:
    """The image in a file from `compress`, or in its bytes."""
    return read_compressed(source).pixels


def read_compressed(source: bytes | str | os.PathLike[str]) -> Picture:
    data, name = (
        (source, "The data")
        if isinstance(source, bytes)
        else (read_bytes(Path(source)), str(source))
    )
    with pool.using():
        return rebuilt(FactoredPicture.from_bytes(data, name))


def factorise(picture: Picture) -> Factoring:
    colours = picture.colours
    check_fits(colours.shape[:2], 12 * colours.shape[2], "Compress a part of the image at a time.")
    if colours.dtype.kind == "f" and not (finite := np.isfinite(colours)).all():
        row, col, _ = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(
            f"The pixel at row {row}, column {col} is not finite. Fill it first, with inpaint."
        )
    return Factoring(picture)


def at_rank(factoring: Factoring, rank: int) -> Compressed:
    if rank > factoring.most:
        raise InputError(f"rank is {rank}, but this image has rank {factoring.most} at the most.")
    step = factoring.step_for(rank)
    return _finished(factoring, factoring.rounded([rank] * len(factoring.planes), step))


def _finished(factoring: Factoring, factored: FactoredPicture) -> Compressed:
    picture = rebuilt(factored)
    quality = pixels.psnr(factoring.picture.colours, picture.colours)
    return Compressed(factored.to_bytes(), picture.pixels, factored.ranks, quality)


def _either_side(
    factoring: Factoring, is_past: Callable[[FactoredPicture], bool]
) -> tuple[FactoredPicture | None, FactoredPicture | None]:
    """The finest coding that is not yet past a target, and the coarsest that is.

    It works down from no products at all, so that no more triplets are found than it needs.
    """
    found: dict[bool, tuple[float, FactoredPicture]] = {}

    def test(step: float) -> bool:
        factored = factoring.rounded(factoring.ranks_for(step), step)
        found[past := is_past(factored)] = step, factored
        return past

    step = max(2 * (factoring.total_squares / factoring.sides) ** 0.5, factoring.finest_step)
    while not test(step) and step > factoring.finest_step:
        step = max(step / 2, factoring.finest_step)
    for _ in range(_BISECTIONS * (len(found) == 2)):
        test((found[False][0] * found[True][0]) ** 0.5)
    before, past = (found[side][1] if side in found else None for side in (False, True))
    return before, past


def _reaching_psnr(factoring: Factoring, target: float) -> FactoredPicture:
    def quality(factored: FactoredPicture) -> float:
        return pixels.psnr(factoring.picture.colours, rebuilt(factored).colours)

    def reaches(factored: FactoredPicture) -> bool:
        # What the truncation alone loses rules out most steps, without a pass over the pixels.
        kept = sum(
            np.sum(s[:rank] ** 2) for s, rank in zip(factoring.values, factored.ranks, strict=True)
        )
        allowed = factoring.planes.size * 10 ** (-target / 10)
        hopeless = 0.999 * factoring.total_squares - kept > 2 * allowed
        return not hopeless and quality(factored) >= target

    best, enough = _either_side(factoring, reaches)
    if enough is None:
        assert best is not None
        raise InputError(f"This image reaches {quality(best):.1f} dB at the most. Lower psnr.")
    return enough


def _within_size(factoring: Factoring, size: int) -> FactoredPicture:
    fitting, smallest = _either_side(factoring, lambda factored: len(factored.to_bytes()) > size)
    if fitting is None:
        assert smallest is not None
        raise InputError(
            f"This image needs at least {len(smallest.to_bytes()):,} bytes. Raise size."
        )
    return fitting
