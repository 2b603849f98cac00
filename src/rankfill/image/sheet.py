"""Several pictures side by side with captions, for the eye alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rankfill.files.pictures import Picture
from rankfill.image.pixels import as_pixels, peak_of

_WIDTHS, _GAP, _TEXT = (400, 900), 8, 15


def _preview(picture: Picture, peak: float, low: float) -> Image.Image:
    levels = np.nan_to_num((picture.pixels.astype(np.float32) - low) * (255 / peak))
    shown = levels if picture.colours.shape[2] in (1, 3) or picture.is_cmyk else levels[..., 0]
    image = (
        replace(picture, pixels=as_pixels(shown, np.dtype(np.uint8))).to_pillow().convert("RGBA")
    )
    scale = max(min(_WIDTHS[1] / max(image.size), 1), min(_WIDTHS[0] / max(image.size), 8))
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.LANCZOS)


def contact_sheet(pictures: Sequence[Picture], captions: Sequence[str]) -> Picture:
    """Up to three to a row. The last picture sets black and white."""
    colours = pictures[-1].colours
    previews = [_preview(each, peak_of(colours), min(float(colours.min()), 0)) for each in pictures]
    across = 2 if len(previews) == 4 else min(len(previews), 3)
    width, height = max(previews[0].width, _WIDTHS[0]) + _GAP, previews[0].height + 2 * _TEXT + _GAP
    sheet = Image.new(
        "RGB", (across * width + _GAP, -(-len(previews) // across) * height + _GAP), "white"
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(_TEXT)
    for number, (preview, caption) in enumerate(zip(previews, captions, strict=True)):
        left, top = _GAP + number % across * width, _GAP + number // across * height
        sheet.paste(preview, (left, top), preview)
        pen.text((left, top + preview.height + _TEXT // 3), caption, "black", font)
    return Picture.from_pillow(sheet)
