"""The commands compress, decompress and inpaint, on pictures as people save them."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps
from skimage import data

from rankfill.files.picture_formats import read_picture

CAT = data.chelsea()[100:148, 150:214]
DEEP = CAT * np.uint16(256) + np.random.default_rng(0).integers(0, 256, CAT.shape, np.uint16)
HOLE = np.pad(np.ones((4, 9), bool), ((20, 24), (30, 25)))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(autouse=True)
def _mask(tmp_path):
    Image.fromarray(HOLE).save(tmp_path / "mask.png")


def by_pillow(mode):
    def save(path):
        image = Image.fromarray(CAT).convert(mode)
        image.save(path, lossless=True)
        return np.asarray(image.convert({"P": "RGB", "1": "L"}.get(mode, mode)))

    return save


def deep_png(pixels):
    return lambda path: (path.write_bytes(imagecodecs.png_encode(pixels.copy())), pixels)[1]


def deep_tiff(pixels, **keywords):
    return lambda path: (tifffile.imwrite(path, pixels, **keywords), pixels)[1]


@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        *(("png", by_pillow(mode)) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        *(("tif", by_pillow(mode)) for mode in ("CMYK", "RGBA", "F")),
        *((suffix, by_pillow("RGB")) for suffix in ("webp", "bmp")),
        *(("png", deep_png(pixels)) for pixels in (DEEP, DEEP[..., 0], DEEP[..., :2])),
        ("tif", deep_tiff(DEEP, photometric="rgb", compression="lzw")),
        ("tif", deep_tiff(DEEP[..., 0], byteorder=">")),
        ("tif", deep_tiff(DEEP / np.float32(65535), photometric="rgb")),
    ],
)
def test_depth_colours_and_alpha_survive(run, tmp_path, suffix, save):
    pixels = save(tmp_path / f"in.{suffix}")
    assert (
        run(
            "inpaint",
            f"in.{suffix}",
            "--mask",
            "mask.png",
            "-o",
            f"a.{suffix}",
            "--before-after",
            "both.png",
        )[0]
        == 0
    )
    assert (
        run("compress", f"in.{suffix}", "--rank", 48, "-o", "c.rfi", "--sheet", "sheet.png")[0] == 0
    )
    assert run("decompress", "c.rfi", "-o", f"b.{suffix}")[0] == 0
    read = tifffile.imread if suffix == "tif" else imagecodecs.imread
    mended, back = (read(tmp_path / f"{name}.{suffix}") for name in "ab")
    assert mended.dtype == back.dtype == pixels.dtype
    assert_array_equal(mended[~HOLE], pixels[~HOLE])
    assert_allclose(back, pixels, atol=1e-3 * (pixels.dtype.kind == "f"))
    assert (
        read_picture(tmp_path / f"b.{suffix}").describe()
        == read_picture(tmp_path / f"in.{suffix}").describe()
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_picture_comes_out_upright_with_its_profile(run, tmp_path, orientation):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(CAT).save(tmp_path / "in.jpg", exif=exif, icc_profile=PROFILE)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "in.jpg")))
    tag = [(274, "H", 1, orientation, True)]
    stored = np.asarray(Image.open(tmp_path / "in.jpg")) * np.uint16(257)
    tifffile.imwrite(
        tmp_path / "in.tif", stored, photometric="rgb", extratags=tag, iccprofile=PROFILE
    )
    for name in ("in.jpg", "in.tif"):
        assert run("inpaint", name, "--marker", "magenta", "-o", "out.png")[0] == 0
        result = Image.open(tmp_path / "out.png")
        assert_array_equal(ImageOps.exif_transpose(result), shown)
        assert result.info["icc_profile"] == PROFILE


def test_transparency_is_the_damage_by_default_and_a_jpeg_mask_serves(run, tmp_path):
    Image.fromarray(np.dstack([CAT, np.uint8(255) * ~HOLE])).save(tmp_path / "in.png")
    Image.fromarray(HOLE).convert("L").save(tmp_path / "mask.jpg")
    for options in ((), ("--mask", "mask.jpg")):
        output = run("inpaint", "in.png", *options, "-o", "out.png", "--json")[1]
        assert json.loads(output)["filled"] == HOLE.sum()


def test_the_reported_bytes_are_the_files(run, tmp_path):
    Image.fromarray(CAT).save(tmp_path / "in.png")
    output = run("compress", "in.png", "--size", "1.5k", "-o", "c.rfi", "--json")[1]
    assert 1300 < json.loads(output)["bytes"] == (tmp_path / "c.rfi").stat().st_size <= 1500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "inpaint deep.png --mask mask.png -o out.jpg",
            "cannot hold this picture (64 x 48, 16-bit",
        ),
        ("inpaint cut.png --mask mask.png -o out.png", "damaged"),
        ("inpaint text.png --mask mask.png -o out.png", "is not PNG"),
        ("inpaint none.png --mask mask.png -o out.png", "No such file"),
        ("inpaint deep.png -o out.png", "Give --mask or --marker"),
        ("inpaint deep.png --mask mask.png -o mask.png", "would replace"),
        ("inpaint film.gif --mask mask.png -o out.png", "holds 2 pictures"),
        ("inpaint deep.png --marker 1,2 -o out.png", "3 levels"),
        ("compress deep.png -o out.png", "Name it .rfi"),
        ("compress deep.png --size lots -o out.rfi", "50k"),
        ("compress deep.png -o out.rfi --sheet out.xyz", "Cannot write"),
        ("decompress deep.png -o out.png", "not a picture from rankfill compress"),
    ],
)
def test_bad_input(run, tmp_path, arguments, message):
    deep_png(DEEP)(tmp_path / "deep.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "deep.png").read_bytes()[:900])
    (tmp_path / "text.png").write_text("hello")
    Image.fromarray(CAT).save(
        tmp_path / "film.gif", save_all=True, append_images=[Image.fromarray(~CAT)]
    )
    code, _, errors = run(*arguments.split())
    assert (code, errors.count("\n")) == (2, 1)
    assert message in errors
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("pixels", [CAT[..., 0].astype(np.int8), np.dstack([CAT, CAT])[..., :5]])
def test_a_tiff_of_signed_bytes_or_many_bands_is_read_as_written(pixels, run, tmp_path):
    np.save(tmp_path / "in.npy", pixels)
    assert run("inpaint", "in.npy", "--mask", "mask.png", "-o", "out.tif")[0] == 0
    assert_array_equal(read_picture(tmp_path / "out.tif").pixels[~HOLE], pixels[~HOLE])
