"""A picture's pixels, with what must be kept beside them."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array

MOST_PIXELS, MOST_CHANNELS = 170_000_000, 16
_KEPT = ("icc_profile", "dpi", "exif")


def check_size(height: int, width: int, name: str = "The image") -> None:
    if height * width > MOST_PIXELS:
        raise InputError(
            f"{name} is {width:,} x {height:,}, past the limit of {MOST_PIXELS // 10**6} million "
            "pixels. Cut it into parts."
        )


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array  # (height, width) or (height, width, channels)
    has_alpha: bool
    is_cmyk: bool = False
    # The colour profile, resolution and camera data, as Pillow names them.
    info: dict[str, Any] = field(default_factory=dict)
    is_lossy: bool = False

    @classmethod
    def from_array(cls, pixels: Array, alpha: bool | None = None, **fields: Any) -> Self:
        channels = pixels.shape[2] if pixels.ndim == 3 else 1
        if pixels.ndim not in (2, 3) or not pixels.size or channels > MOST_CHANNELS:
            raise InputError(
                "An image must have the shape (height, width) or (height, width, channels), with "
                f"up to {MOST_CHANNELS} channels, not {pixels.shape}."
            )
        if pixels.dtype.kind not in "biuf":
            raise InputError(f"An image must hold real numbers, but its type is {pixels.dtype}.")
        check_size(*pixels.shape[:2])
        return cls(
            pixels, channels in (2, 4) if alpha is None else alpha and channels > 1, **fields
        )

    @classmethod
    def from_pillow(cls, image: Image.Image) -> Self:
        """Upright, and in true colours if it has a palette."""
        is_lossy, image = image.format in ("JPEG", "MPO"), ImageOps.exif_transpose(image)
        info = {key: image.info[key] for key in _KEPT if image.info.get(key)}
        base = Image.getmodebase(image.mode)
        if image.mode != "CMYK" and image.mode[0] not in "IF":
            image = image.convert(
                ("L" if base == "L" else "RGB") + "A" * image.has_transparency_data
            )
        pixels, is_cmyk = np.asarray(image), image.mode == "CMYK"
        return cls.from_array(
            pixels, "A" in image.mode, is_cmyk=is_cmyk, info=info, is_lossy=is_lossy
        )

    def to_pillow(self) -> Image.Image:
        pixels = self.pixels[..., 0] if self.pixels.shape[2:] == (1,) else self.pixels
        size, cmyk = (pixels.shape[1], pixels.shape[0]), self.is_cmyk
        image = Image.frombytes("CMYK", size, pixels.tobytes()) if cmyk else Image.fromarray(pixels)
        image.info.update(self.info.items())
        return image

    @property
    def colours(self) -> Array:
        """A view of every channel but the opacity: (height, width, channels)."""
        return self.pixels[..., :-1] if self.has_alpha else np.atleast_3d(self.pixels)

    @property
    def opacity(self) -> Array | None:
        return self.pixels[..., -1] if self.has_alpha else None

    def describe(self) -> str:
        height, width, channels = self.colours.shape
        kind = {1: "grey", 3: "colour"}.get(
            channels, "CMYK" if self.is_cmyk else f"{channels} channels"
        )
        depth = (
            f"{8 * self.pixels.itemsize}-bit{' floating-point' * (self.pixels.dtype.kind == 'f')}"
        )
        return f"{width:,} x {height:,}, {depth} {kind}{' with alpha' * self.has_alpha}"
