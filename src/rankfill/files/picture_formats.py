"""Read and write picture files at their full depth.

Pillow reduces 16-bit colour to 8 bits without a word, so deep files go to other libraries.
"""

import io
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from rankfill.core.errors import DataWarning, InputError
from rankfill.core.protocols import Array
from rankfill.files.pictures import MOST_PIXELS, Picture, check_size

_FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".jpg": "JPEG", ".jpeg": "JPEG"}
_FORMATS |= {".webp": "WEBP", ".bmp": "BMP", ".npy": "NPY"}
_READABLE = ("PNG", "TIFF", "JPEG", "WEBP", "BMP", "GIF")
_OPTIONS: dict[str, dict[str, Any]] = {
    "PNG": {"compress_level": 3},
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True},
}
_LONGEST_SIDE = {"WEBP": 16_383, "JPEG": 65_500}
# A PNG starts with its signature and its header chunk, in which this byte is the depth.
_PNG_DEPTH, _PNG_HEAD = 24, 33


def _upright(pixels: Array, orientation: int) -> Array:
    """By EXIF's numbers, from 1 to 8."""
    turned = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    down, across = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(turned[::down, ::across])


def _refuse_several(path: Path, count: int) -> None:
    if count > 1:
        raise InputError(f"{path} holds {count} pictures. Save the one that you want by itself.")


def _deep_tiff(path: Path, data: bytes) -> Picture | None:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page, kinds = tiff.pages.first, tifffile.PHOTOMETRIC
        has_bands = page.photometric == kinds.MINISBLACK and page.samplesperpixel > 2
        # Pillow drops the sign of a byte, and knows no more than two grey channels.
        if page.bitspersample <= 8 and not (has_bands or page.dtype == np.int8):
            return None
        _refuse_several(path, sum(not each.aspage().is_reduced for each in tiff.pages))
        check_size(page.imagelength, page.imagewidth, str(path))
        if page.photometric not in (kinds.MINISBLACK, kinds.RGB, kinds.SEPARATED):
            raise InputError(f"{path} is not plain grey, RGB or CMYK. Save it as one of those.")
        pixels = page.asarray()
        pixels = np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels
        info: dict[str, Any] = {"icc_profile": page.iccprofile} if page.iccprofile else {}
        if page.resolutionunit != tifffile.RESUNIT.NONE:
            info["dpi"] = page.get_resolution(tifffile.RESUNIT.INCH)
        return Picture.from_array(
            _upright(pixels, page.tags.valueof("Orientation", 1)),
            bool(page.extrasamples and page.extrasamples[-1]),
            is_cmyk=page.photometric == kinds.SEPARATED,
            info=info,
        )


def _decode(path: Path, data: bytes) -> Picture:
    if path.suffix.lower() == ".npy":
        return Picture.from_array(np.load(io.BytesIO(data)))
    if data.startswith((b"II", b"MM")) and (picture := _deep_tiff(path, data)):
        return picture
    image = Image.open(io.BytesIO(data), formats=_READABLE)
    check_size(image.height, image.width, str(path))
    # A camera's JPEG may carry previews as further frames.
    _refuse_several(path, 1 if image.format == "MPO" else getattr(image, "n_frames", 1))
    picture = Picture.from_pillow(image)
    if image.format != "PNG" or data[_PNG_DEPTH] <= 8:
        return picture
    from imagecodecs import png_decode

    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return Picture.from_array(_upright(png_decode(data), orientation), info=picture.info)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_picture(path: Path) -> Picture:
    data = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return _decode(path, data)
    except InputError, MemoryError:
        raise
    except Image.DecompressionBombError:
        cause = f"it is past the limit of {MOST_PIXELS // 10**6} million pixels. Cut it into parts"
    except UnidentifiedImageError:
        cause = "it is damaged, or is not PNG, JPEG, TIFF, WebP, BMP or GIF. Save it as PNG"
    except Exception as error:  # each decoder has errors of its own
        cause = f"it is damaged ({str(error).rstrip('.')}). Get a whole copy"
    raise InputError(f"Cannot read {path}: {cause}.")


def is_picture_name(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def check_name(path: Path | None) -> None:
    if path is not None and not is_picture_name(path):
        raise InputError(f"Cannot write {path} in that format. Name it {', '.join(_FORMATS)}.")


def check_format(picture: Picture, path: Path) -> str:
    """The format that `path` names, if that keeps the picture's depth, colours and alpha."""
    check_name(path)
    name = _FORMATS[path.suffix.lower()]
    dtype, channels = picture.pixels.dtype, picture.colours.shape[2]
    usual = channels in (1, 3)
    fits = {
        "PNG": usual and dtype in (np.uint8, np.uint16),
        "JPEG": (usual or picture.is_cmyk) and dtype == np.uint8 and not picture.has_alpha,
        "WEBP": usual and dtype == np.uint8,
        "BMP": usual and dtype == np.uint8 and not picture.has_alpha,
        "NPY": not picture.is_cmyk,
    }
    if not fits.get(name, True) or max(picture.pixels.shape) > _LONGEST_SIDE.get(name, MOST_PIXELS):
        remedy = ".png or .tif" if fits["PNG"] else ".tif"
        raise InputError(
            f"{path} cannot hold this picture ({picture.describe()}). Name it {remedy}."
        )
    return name


def _write_deep_png(picture: Picture, file: BinaryIO) -> None:
    """The chunks that describe the picture come from Pillow, which writes them for one pixel."""
    from imagecodecs import png_encode

    data = png_encode(np.ascontiguousarray(picture.pixels), level=_OPTIONS["PNG"]["compress_level"])
    Image.new("RGB", (1, 1)).save(small := io.BytesIO(), "PNG", **picture.info)
    chunks = PngImagePlugin.ChunkStream(small)
    small.seek(_PNG_HEAD)
    while (chunk := chunks.read())[0] != b"IDAT":
        small.seek(chunk[1] + chunk[2] + 4)
    metadata = small.getvalue()[_PNG_HEAD : chunk[1] - 8]
    file.write(b"".join((data[:_PNG_HEAD], metadata, data[_PNG_HEAD:])))


def _write_tiff(picture: Picture, file: BinaryIO) -> None:
    import tifffile

    channels = picture.colours.shape[2]
    pixels = picture.pixels[..., 0] if picture.pixels.shape[2:] == (1,) else picture.pixels
    kind = "separated" if picture.is_cmyk else "rgb" if channels == 3 else "minisblack"
    extras = ["unspecified"] * (channels - 1) * (kind == "minisblack") + [
        "unassalpha"
    ] * picture.has_alpha
    dpi = picture.info.get("dpi")
    tifffile.imwrite(
        file,
        pixels,
        photometric=kind,
        planarconfig="contig" if pixels.ndim == 3 else None,
        extrasamples=extras or None,
        compression="zlib",
        iccprofile=picture.info.get("icc_profile"),
        resolution=dpi and (float(dpi[0]), float(dpi[1])),
        metadata=None,
    )


def write_picture(picture: Picture, path: Path, file: BinaryIO) -> None:
    name = check_format(picture, path)
    if name == "NPY":
        np.save(file, picture.pixels)
    elif name == "TIFF":
        _write_tiff(picture, file)
    elif picture.pixels.dtype == np.uint16:
        _write_deep_png(picture, file)
    else:
        picture.to_pillow().save(file, name, **_OPTIONS.get(name, {}), **picture.info)
    if name == "JPEG":
        warnings.warn("JPEG alters every pixel slightly. PNG does not.", DataWarning, stacklevel=1)
