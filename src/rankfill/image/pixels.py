"""A user's image as a `Picture`, and computed values as its pixels."""

import math
import os
from typing import Any

import numpy as np
from PIL import Image

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.pictures import Picture


def as_picture(image: Any, alpha: bool | None = None) -> Picture:
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        raise InputError(
            f"Expected an image, not the path {str(image)!r}. Open it with PIL.Image.open."
        )
    if isinstance(image, Image.Image):
        return Picture.from_pillow(image)
    if isinstance(image, np.ma.MaskedArray):
        image = image.data
    return Picture.from_array(np.asarray(image), alpha)


def as_pixels(values: Array, dtype: np.dtype[Any]) -> Array:
    """Rounded and clipped, where a plain cast would truncate and wrap."""
    if dtype.kind == "f":
        return (
            values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
            if dtype.itemsize < values.itemsize
            else values.astype(dtype)
        )
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.rint(values).clip(low, high).astype(dtype)


def peak_of(pixels: Array) -> float:
    """White: the top of an 8-bit or 16-bit type, 1 for values from 0 to 1, and else their span."""
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return float(np.iinfo(pixels.dtype).max)
    low, high = float(np.nanmin(pixels)), float(np.nanmax(pixels))
    return 1.0 if low >= 0 and high <= 1 else max(high, 0) - min(low, 0)


def psnr(original: Any, other: Any) -> float:
    """The peak signal-to-noise ratio in decibels, which is infinite for equal images."""
    original, other = np.asarray(original), np.asarray(other)
    if original.shape != other.shape:
        raise InputError(f"The images differ in shape: {original.shape} and {other.shape}.")
    peak, squares = peak_of(original), 0.0
    for top in range(0, len(original), 32):
        errors = np.subtract(original[top : top + 32], other[top : top + 32], dtype=np.float64)
        errors /= peak
        squares += float(np.vdot(errors, errors))
    return 10 * math.log10(original.size / squares) if squares else math.inf
