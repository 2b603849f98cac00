"""Inpainting beside scikit-image and plain NumPy, and compression beside LAPACK and JPEG."""

import io
from functools import partial

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFont
from skimage import data
from skimage.restoration import inpaint_biharmonic
from sklearn.datasets import load_sample_image

from benchmarks.plain import inpaint_in_numpy
from benchmarks.timing import Table, peak_megabytes, timed
from rankfill.image import compress, inpaint, psnr
from rankfill.image.smooth import fill_smoothly


def _unseen_pictures():
    """None was used in tuning, which took astronaut, coffee, chelsea, camera, moon, grass, rocket,
    retina, microaneurysms and text.
    """
    yield "china", load_sample_image("china.jpg")
    yield "flower", load_sample_image("flower.jpg")
    yield "portrait", np.asarray(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    yield "motorcycle", data.stereo_motorcycle()[0]
    for name in (
        "immunohistochemistry",
        "hubble_deep_field",
        "brick",
        "gravel",
        "coins",
        "clock",
        "cell",
        "page",
    ):
        yield name, getattr(data, name)()


def _masks(shape):
    rng, (height, width) = np.random.default_rng(7), shape
    yield rng.random(shape) < 0.5
    page = Image.new("L", (width, height))
    for top in range(4, height, 34):
        line = "Five quacking zephyrs jolt my wax bed. " * 3
        ImageDraw.Draw(page).text((-top % 23 - 20, top), line, 255, ImageFont.load_default(24))
    yield np.asarray(page) > 0
    blocks = np.zeros(shape, bool)
    for corner in np.ndindex(height // 56, width // 56):
        top, left = 56 * np.array(corner) + rng.integers(4, 36, 2)
        blocks[top : top + 16, left : left + 16] = True
    yield blocks


def inpaint_quality():
    kinds = ("half", "text", "blocks")
    table = Table(
        "Inpainting, PSNR in dB",
        "picture",
        *(name for kind in kinds for name in (f"{kind}: biharmonic", "gain")),
    )
    gains = []
    for name, picture in _unseen_pictures():
        cells = []
        for missing in _masks(picture.shape[:2]):
            damaged, axis = picture.copy(), -1 if picture.ndim == 3 else None
            damaged[missing] = 0
            theirs = psnr(
                picture, np.rint(255 * inpaint_biharmonic(damaged, missing, channel_axis=axis))
            )
            gains.append(psnr(picture, inpaint(damaged, missing)) - theirs)
            cells += [theirs, f"{gains[-1]:+.2f}"]
        table.row(name + ", grey" * (picture.ndim == 2), *cells)
    table.row(
        "mean",
        *(
            cell
            for mean in np.reshape(gains, (-1, 3)).mean(axis=0)
            for cell in ("", f"{mean:+.2f}")
        ),
    )


def _large_photograph():
    """4,000 x 3,000, as a mosaic of photographs, each strip shifted so that none repeats."""
    sources = [picture[:400, :500] for _, picture in _unseen_pictures() if picture.ndim == 3]
    rng = np.random.default_rng(0)
    strips = (np.hstack([sources[k] for k in rng.integers(len(sources), size=8)]) for _ in range(8))
    return np.vstack([np.roll(strip, 61 * k, axis=1) for k, strip in enumerate(strips)])[:3000]


def _repair_large_photograph():
    rng, scratches = np.random.default_rng(1), Image.new("1", (4000, 3000))
    for _ in range(30):
        ImageDraw.Draw(scratches).line((rng.random(4) * [4000, 3000, 4000, 3000]).tolist(), 1, 5)
    return inpaint(_large_photograph(), np.asarray(scratches))


def inpaint_speed():
    picture, missing = data.immunohistochemistry(), next(_masks((512, 512)))

    def plainly():
        planes = np.ascontiguousarray(np.moveaxis(picture, 2, 0), np.float32) / 255
        fill_smoothly(planes, missing)
        inpaint_in_numpy(planes, missing)
        return np.rint(255 * np.moveaxis(planes, 0, 2))

    (result, ours), (plain, theirs) = timed(partial(inpaint, picture, missing), 10), timed(plainly)
    table = Table(
        "512 x 512 colour, half missing", "its PSNR", "ours", "NumPy (s)", "ours (s)", "ratio"
    )
    table.row(
        f"{psnr(picture, plain):.2f}", f"{psnr(picture, result):.2f}", *table.ratio(theirs, ours)
    )
    table = Table("12 megapixels, thirty long scratches", "seconds", "MB")
    table.row(timed(_repair_large_photograph)[1], round(peak_megabytes(_repair_large_photograph)))


def _jpeg_within(picture, size):
    for quality in range(95, 0, -1):
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if file.tell() <= size:
            return psnr(picture, Image.open(file))
    return "none so small"


def compression():
    picture = _large_photograph()
    result, ours = timed(partial(compress, picture, 50))
    channels = np.moveaxis(picture, 2, 0)
    theirs = timed(
        lambda: [np.linalg.svd(each / 255, full_matrices=False)[1] for each in channels]
    )[1]
    table = Table("Rank 50 of 12 megapixels", "PSNR", "numpy.linalg.svd (s)", "ours (s)", "ratio")
    table.row(result.psnr, *table.ratio(theirs, ours))
    sizes = (10_000, 30_000, 90_000)
    table = Table(
        "PSNR at equal size",
        "picture",
        *(name for size in sizes for name in (f"{size // 1000} kB: ours", "JPEG")),
    )
    for name, picture in _unseen_pictures():
        if name in ("china", "portrait", "motorcycle", "brick"):
            pairs = (
                (compress(picture, size=size).psnr, _jpeg_within(picture, size)) for size in sizes
            )
            table.row(name, *(cell for pair in pairs for cell in pair))
