"""Which pixels of a picture are missing."""

from typing import Any

import numpy as np
from PIL import Image, ImageColor

from rankfill.core.errors import InputError, check_positive
from rankfill.core.protocols import Array
from rankfill.files.pictures import Picture
from rankfill.image.pixels import as_picture, peak_of

TRANSPARENT = "transparent"


def _painted(mask: Picture) -> Array:
    """Light on dark, or anything on a transparent layer. A lossy file's faint noise is ignored."""
    opacity, level = mask.opacity, np.abs(mask.colours.astype(np.float32)).max(axis=2)
    if opacity is not None and not opacity.all():
        return opacity > 0
    return level > level.max() / 2 if mask.is_lossy else level > 0


def _from_mask(picture: Picture, mask: Any) -> Array:
    given = mask if isinstance(mask, Picture | Image.Image) else np.asarray(mask)
    if isinstance(given, np.ndarray) and (
        given.dtype.kind not in "biuf" or given.ndim not in (2, 3)
    ):
        raise InputError(f"`missing` must be an array of true and false, or {TRANSPARENT!r}.")
    height, width, channels = picture.colours.shape
    if (
        isinstance(given, np.ndarray)
        and given.dtype == bool
        and given.shape == picture.pixels.shape
    ):
        return np.atleast_3d(given)[..., :channels]
    marks = _painted(as_picture(given))
    if marks.shape != (height, width):
        raise InputError(
            f"The mask is {marks.shape[1]} x {marks.shape[0]} pixels, but the image {width} x "
            f"{height}. Make it the same size."
        )
    return marks[..., None]


def _from_marker(picture: Picture, marker: Any, tolerance: float) -> Array:
    colours = picture.colours
    try:
        if isinstance(marker, str):
            rgb = ImageColor.getrgb(marker)[:3]
            grey = colours.shape[2] == 1 and len(set(rgb)) == 1
            marker = np.array(rgb[:1] if grey else rgb) * peak_of(colours) / 255
        levels = np.broadcast_to(np.asarray(marker, np.float64), colours.shape[2])
    except TypeError, ValueError:
        raise InputError(
            f"The marker must be a colour of this image: a name such as 'white', '#ff00ff', or "
            f"{colours.shape[2]} level{'s' * (colours.shape[2] > 1)}. It is {marker!r}."
        ) from None
    levels = levels.astype(colours.dtype) if colours.dtype.kind == "f" else levels
    near = [
        (plane >= level - tolerance) & (plane <= level + tolerance)
        for plane, level in zip(np.moveaxis(colours, 2, 0), levels, strict=True)
    ]
    return np.logical_and.reduce(near)[..., None]


def find_damage(picture: Picture, missing: Any, marker: Any, tolerance: float) -> Array:
    """True for each missing value, in the shape of the picture's colours."""
    check_positive("tolerance", tolerance, or_zero=True)
    colours, opacity = picture.colours, picture.opacity
    damage = ~np.isfinite(colours) if colours.dtype.kind == "f" else np.zeros(colours.shape, bool)
    if isinstance(missing, str) and missing == TRANSPARENT:
        if opacity is None:
            raise InputError("The image has no transparency. Give a mask or a marker colour.")
        damage |= (opacity < peak_of(opacity))[..., None]
    elif missing is not None:
        damage |= _from_mask(picture, missing)
    if marker is not None:
        damage |= _from_marker(picture, marker, tolerance)
    return damage
