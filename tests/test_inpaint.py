import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data
from skimage.restoration import inpaint_biharmonic

import rankfill as rf
from rankfill.image import inpaint, patches, psnr, smooth

FACE = data.astronaut()[70:180, 170:290]


def damaged(picture, missing, value=0):
    copy = picture.copy()
    copy[missing] = value
    return copy


def mask(kind):
    missing = np.zeros(FACE.shape[:2], bool)
    if kind == "scattered":
        missing = np.random.default_rng(0).random(missing.shape) < 0.5
    elif kind == "lines":
        missing[[0, 30, 31, 54, 55, 109]] = missing[:, [0, 20, 21, 22, 60, 119]] = True
    else:
        missing[60:76, 2:18] = missing[20:36, 95:111] = missing[84:100, 70:86] = True
    return missing


@pytest.mark.parametrize("kind", ["scattered", "lines", "blocks"])
def test_it_beats_the_biharmonic_fill(kind):
    missing = mask(kind)
    theirs = 255 * inpaint_biharmonic(damaged(FACE, missing), missing, channel_axis=-1)
    assert psnr(FACE, inpaint(damaged(FACE, missing), missing)) > psnr(FACE, theirs) + 0.5


def test_the_smooth_fill_is_biharmonic_without_tension(monkeypatch):
    monkeypatch.setattr(smooth, "_TENSION", 0.0)
    monkeypatch.setattr(smooth, "_TOL", 1e-5)
    missing, planes = np.pad(mask("scattered")[2:-2, 2:-2], 2), FACE[None, ..., 0] / np.float32(255)
    theirs = inpaint_biharmonic(planes[0], missing)
    smooth.fill_smoothly(planes, missing)
    assert_allclose(planes[0].clip(theirs.min(), theirs.max()), theirs, atol=1e-3)


def test_a_group_is_shrunk_as_its_svd_says():
    planes = np.moveaxis(FACE, 2, 0).reshape(3, -1).astype(np.float32, order="C") / 255
    rows, cols = np.random.default_rng(0).integers(0, 100, (2, 48))
    stack = (
        np.array(
            [
                np.moveaxis(FACE[r : r + 6, c : c + 6], 2, 0).ravel()
                for r, c in zip(rows, cols, strict=True)
            ]
        )
        / 255
    )
    u, s, vt = np.linalg.svd(stack - stack.mean(axis=0), full_matrices=False)
    groups = (rows * FACE.shape[1] + cols).astype(np.int32)[None]
    found = patches._Shrinker(3).small_parts(planes, FACE.shape[1], groups, 0.01)
    assert_allclose(found[0], (u * s / (1 + (s**2 / (0.01 * s @ s)) ** 2)) @ vt, atol=1e-4)


def test_tiles_and_threads_leave_no_trace(monkeypatch):
    missing = mask("lines")
    tiled = inpaint(FACE, missing, threads=2)
    assert_array_equal(inpaint(FACE, missing, threads=1), tiled)
    monkeypatch.setattr(patches, "_TILE", 999)
    assert psnr(tiled[missing], inpaint(FACE, missing)[missing]) > 50


@given(
    st.integers(1, 45),
    st.integers(2, 45),
    st.sampled_from([(), (1,), (2,), (3,), (4,), (5,)]),
    st.sampled_from(["u1", "u2", ">u2", "i2", "i8", "f2", "f4", "f8", "?"]),
)
def test_known_pixels_come_back_and_hidden_values_do_not_matter(height, width, channels, dtype):
    rng = np.random.default_rng(height * width)
    picture = rng.integers(1, 200, (height, width, *channels)).astype(dtype)
    missing = rng.random((height, width)) < 0.3
    missing[0, :2] = True, False
    before, result = picture.copy(), inpaint(picture, missing, alpha=False)
    assert result.dtype == picture.dtype
    assert_array_equal(picture, before)
    assert_array_equal(result[~missing], picture[~missing])
    assert_array_equal(result, inpaint(damaged(picture, missing), missing, alpha=False))
    assert picture[~missing].min() <= result.min() <= result.max() <= picture[~missing].max()


def test_every_way_to_mark_the_damage_gives_one_result():
    missing = mask("blocks")
    expected, marked = inpaint(FACE, missing), damaged(FACE, missing, (255, 0, 255))
    in_blue = damaged(0 * FACE, missing, (0, 0, 255))
    for result in (
        inpaint(marked, marker="magenta"),
        inpaint(marked, marker=(250, 3, 255), tolerance=5),
        inpaint(marked, in_blue),
        inpaint(Image.fromarray(marked), Image.fromarray(missing)),
        inpaint(np.ma.array(marked, mask=np.dstack([missing] * 3))),
        np.rint(inpaint(damaged(FACE.astype(float), missing, np.nan))),
    ):
        assert_array_equal(result, expected)
    holed = np.dstack([marked, 255 * ~missing]).astype(np.uint8)
    assert_array_equal(
        inpaint(holed, "transparent"), np.dstack([expected, np.full(missing.shape, 255)])
    )


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_the_result_follows_the_scale(factor):
    missing = mask("blocks")
    assert psnr(inpaint(FACE / 255, missing), inpaint(FACE * factor, missing) / factor / 255) > 60


def test_alpha_is_kept_and_hidden_colours_do_not_bleed():
    logo = np.full((60, 60, 4), (200, 40, 40, 180), np.uint8)
    logo[:, 30:] = 0
    missing = np.pad(np.ones((8, 6), bool), ((26, 26), (24, 30)))
    assert_allclose(inpaint(damaged(logo, missing, (9, 9, 9, 180)), missing) * 1.0, logo, atol=2)


def test_one_missing_channel_leaves_the_others():
    picture = FACE / 255
    picture[50, 50, 1] = np.nan
    assert_array_equal(inpaint(picture)[50, 50, ::2], picture[50, 50, ::2])


@pytest.mark.parametrize("method", ["auto", "svt", rf.NIHT(rank=2)])
def test_the_whole_image_as_one_matrix_recovers_a_tartan(method):
    rng = np.random.default_rng(0)
    tartan = np.einsum("ik,jkc->ijc", rng.normal(size=(110, 2)), rng.normal(size=(120, 2, 3)))
    assert_allclose(inpaint(tartan, mask("scattered"), method=method), tartan, atol=0.02)


@pytest.mark.parametrize(
    ("image", "keywords", "message"),
    [
        (
            FACE,
            {"missing": np.ones((120, 110))},
            "mask is 110 x 120 pixels, but the image 120 x 110",
        ),
        (FACE, {"missing": np.ones((110, 120))}, "Every pixel is missing"),
        (FACE, {"missing": "transparent"}, "no transparency"),
        (FACE, {"missing": "mask.png"}, "array of true and false"),
        (FACE, {"marker": "blurple"}, "marker must be a colour"),
        (FACE, {"marker": "red", "rank": 3}, "no setting 'rank'"),
        (FACE, {"method": "magic"}, "'patches', 'auto'"),
        (np.moveaxis(FACE, 2, 0), {}, "height, width, channels"),
        (np.broadcast_to(0, (20_000, 20_000)), {}, "limit of 170 million"),
    ],
)
def test_bad_input(image, keywords, message):
    with pytest.raises(rf.InputError, match=message):
        inpaint(image, **keywords)


def test_a_marker_that_matches_nothing_is_pointed_out():
    with pytest.warns(rf.DataWarning, match="No pixel is missing"):
        assert_array_equal(inpaint(FACE, marker="magenta"), FACE)


def test_one_matrix_says_that_it_cannot_restore_a_whole_line():
    with pytest.warns(rf.DataWarning, match="whole row or column of pixels"):
        inpaint(FACE, mask("lines"), method="als", rank=3, lam=100)


def test_a_masked_array_adds_its_mask_to_the_one_given():
    pixels, own, given = np.full((24, 24), 50, np.uint8), *np.zeros((2, 24, 24), bool)
    own[3, 4] = given[15, 16] = True
    pixels[own | given] = 255
    assert (inpaint(np.ma.MaskedArray(pixels, own), given) == 50).all()
