"""`inpaint`: fill in the missing pixels of an image."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from rankfill.api.progress import progress_bar
from rankfill.core import threads as pool
from rankfill.core.errors import DataWarning, InputError, check_choice, check_count
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array
from rankfill.files.pictures import Picture
from rankfill.image import patches
from rankfill.image.damage import TRANSPARENT, find_damage
from rankfill.image.patch_kernels import SIDE
from rankfill.image.pixels import as_picture, as_pixels, peak_of
from rankfill.image.smooth import fill_smoothly

if TYPE_CHECKING:
    from rankfill.completion.method import Settings

# An alias is never evaluated by help() or inspect, which would not find `Settings`.
type Choice = str | Settings


def inpaint(
    image: Any,
    missing: Any = None,
    *,
    marker: Any = None,
    tolerance: float = 0,
    method: Choice = "patches",
    alpha: bool | None = None,
    threads: int | None = None,
    progress: bool = False,
    **keywords: Any,
) -> Any:
    """A copy of `image` with its missing pixels filled, and all others exactly as they were.

    image: an array of shape (height, width) or (height, width, channels), or a Pillow image.
    missing: a mask that is true at the damage, or "transparent". NaN is always missing.
    marker, tolerance: pixels within `tolerance` levels of this colour are missing too.
    method: "patches", or a method of `complete` to treat the whole image as one matrix. Further
        keywords go to `complete`.
    alpha: whether the last channel of an array is opacity. By default it is, of two or four.
    """
    if method != "patches":
        _check_method(method)
    elif keywords:
        raise InputError(f"The method 'patches' has no setting {next(iter(keywords))!r}.")
    check_count("threads", threads)
    picture = as_picture(image, alpha)
    damage = find_damage(picture, missing, marker, tolerance)
    if np.ma.is_masked(image):
        damage |= find_damage(picture, np.ma.getmaskarray(image), None, 0)
    result = replace(picture, pixels=picture.pixels.copy())
    if not damage.any():
        hint = "Check the mask, or the marker colour and its tolerance."
        warnings.warn(f"No pixel is missing, so nothing changed. {hint}", DataWarning, stacklevel=2)
    else:
        with pool.using(threads):
            _fill(result, damage, method, progress, keywords)
        if isinstance(missing, str) and missing == TRANSPARENT:
            result.pixels[..., -1] = peak_of(result.pixels[..., -1])
    if isinstance(image, Picture):
        return result
    return result.to_pillow() if isinstance(image, Image.Image) else result.pixels


def _check_method(method: Choice) -> None:
    # The methods of `complete` take a twentieth of a small job to import.
    from rankfill.api.options import METHODS
    from rankfill.completion.method import Settings

    if not isinstance(method, Settings):
        check_choice("method", method, ["patches", *METHODS])


def _fill(
    picture: Picture,
    damage: Array,
    method: Choice,
    progress: bool,
    keywords: dict[str, Any],
) -> None:
    colours, holes = picture.colours, np.logical_or.reduce(list(np.moveaxis(damage, 2, 0)))
    check_fits(holes.shape, 16 * colours.shape[2] + 16, "Repair a part of the image at a time.")
    unknown = holes | _hidden_nearby(picture, holes)
    if unknown.all():
        raise InputError(
            "Every pixel is missing, so there is nothing to fill from. Is the mask inverted?"
        )
    if method == "patches":
        with progress_bar(progress, "rounds") as report:
            filled = _by_patches(colours, unknown, holes, report)
    else:
        filled = _as_one_matrix(colours, unknown, method, progress=progress, **keywords)[holes]
    colours[holes] = np.where(damage[holes], as_pixels(filled, colours.dtype), colours[holes])


def _hidden_nearby(picture: Picture, holes: Array) -> Array | bool:
    """The colour under a transparent pixel means nothing, so it must not bleed into the damage."""
    if picture.opacity is None or not (hidden := (picture.opacity == 0) & ~holes).any():
        return False
    from scipy.ndimage import maximum_filter

    return hidden & maximum_filter(holes, 4 * SIDE + 1)


def _as_one_matrix(colours: Array, unknown: Array, method: Choice, **keywords: Any) -> Array:
    """The channels stand side by side, and so share their left factor."""
    from rankfill.api.complete import complete

    if unknown.all(axis=0).any() or unknown.all(axis=1).any():
        message = (
            "One matrix cannot restore a whole row or column of pixels. The default method can."
        )
        warnings.warn(message, DataWarning, stacklevel=4)
    matrix = np.where(unknown[..., None], np.nan, colours).reshape(len(colours), -1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Nothing is observed in")  # it would count channels too
        return complete(matrix, method, **keywords).fill().reshape(colours.shape)


def _by_patches(colours: Array, unknown: Array, wanted: Array, report: Any) -> Array:
    """The colours at `wanted`, a row for each pixel."""
    planes, known = np.moveaxis(colours, 2, 0), ~unknown
    ranges = [(float(values.min()), float(values.max())) for values in (p[known] for p in planes)]
    lows, span = np.array(ranges)[:, 0], max(high - low for low, high in ranges) or 1.0
    scaled = np.zeros(planes.shape, np.float32)
    for plane, low, target in zip(planes, lows, scaled, strict=True):
        np.divide(plane - low, span, out=target, where=known)
    height, width = unknown.shape
    extra = [(0, max(patches.SMALLEST_SIDE - size, 0)) for size in (height, width)]
    if min(height, width) < patches.SMALLEST_SIDE:
        scaled, unknown = (
            np.pad(scaled, [(0, 0), *extra], "symmetric"),
            np.pad(unknown, extra, "symmetric"),
        )
    fill_smoothly(scaled, unknown)
    patches.repair(scaled, unknown, report)
    return scaled[:, :height, :width][:, wanted].T * np.float64(span) + lows
