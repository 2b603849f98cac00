from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import rankfill as rf
from rankfill.image import compress, decompress, psnr
from rankfill.image.cosines import from_cosines, to_cosines

CAT, CAMERA = data.chelsea()[::2, ::2], data.camera()[::2, ::2]


def test_the_share_of_numbers_is_that_of_the_talk():
    picture = np.resize(data.camera(), (622, 1000))
    shares = [compress(picture, rank).share for rank in (5, 20, 50, 100)]
    assert [f"{100 * share:.2g}" for share in shares] == ["1.3", "5.2", "13", "26"]


@pytest.mark.parametrize("picture", [CAT, CAMERA])
@pytest.mark.parametrize("rank", [1, 7, 60])
def test_a_rank_is_as_good_as_lapacks_truncation(picture, rank):
    u, s, vt = np.linalg.svd(np.moveaxis(np.atleast_3d(picture), 2, 0), full_matrices=False)
    best = np.moveaxis(u[..., :rank] * s[:, None, :rank] @ vt[:, :rank], 0, 2).reshape(
        picture.shape
    )
    result = compress(picture, rank)
    assert result.psnr == pytest.approx(peak_signal_noise_ratio(picture, decompress(result.data)))
    assert result.psnr > psnr(picture, np.rint(best).clip(0, 255)) - 0.5


@pytest.mark.parametrize("picture", [CAT, CAMERA * np.uint16(257), CAMERA / 255])
def test_targets_are_met_with_little_to_spare(picture):
    for target in (22, 35, 50):
        assert target <= compress(picture, psnr=target).psnr < target + 0.3
    for size in (2000, 20_000):
        assert 0.93 * size < compress(picture, size=size).size <= size


@given(
    st.integers(1, 20),
    st.integers(1, 20),
    st.sampled_from([(), (1,), (2,), (3,), (4,), (7,)]),
    st.sampled_from(["u1", "u2", "i2", "f4", "f8", "?"]),
    st.sampled_from([1, 2, 60_000]),
)
def test_full_rank_gives_the_image_back(height, width, channels, dtype, top):
    picture = (
        np.random.default_rng(height).integers(0, top, (height, width, *channels)).astype(dtype)
    )
    back = decompress(compress(picture, min(height, width)).data)
    assert back.dtype == picture.dtype
    assert_allclose(back, picture, atol=1e-5 * top * (picture.dtype.kind == "f"))
    assert compress(picture).psnr >= 35


def test_ringing_is_clipped_and_not_wrapped():
    disc = np.uint8(255) * (np.hypot(*np.mgrid[-40:40, -40:40]) < 30)
    back = compress(disc, 6).image
    assert back[30:50, 30:50].min() > 200
    assert back[:5].max() < 60


def test_alpha_is_exact():
    picture = np.dstack([CAT, CAT[::-1, :, 0]])
    assert_array_equal(decompress(compress(picture, 3).data)[..., 3], picture[..., 3])


def test_a_version_1_file_opens():
    rows, cols = np.mgrid[:12, :16]
    expected = np.dstack([20 * rows, 15 * cols, rows * cols, 255 - rows])
    assert_array_equal(decompress(Path(__file__).with_name("fixtures") / "v1.rfi"), expected)


def test_a_damaged_or_newer_file_is_refused():
    whole = compress(CAMERA, 3).data
    for place in range(len(whole) // 2, len(whole) - 1, 37):
        for broken in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :],
        ):
            with pytest.raises(rf.InputError, match="damaged"):
                decompress(broken)
    with pytest.raises(rf.InputError, match="version 2"):
        decompress(whole[:4] + b"\2" + whole[5:])


@pytest.mark.parametrize(
    ("picture", "keywords", "message"),
    [
        (CAT, {"rank": 151}, "rank 150 at the most"),
        (CAT, {"rank": 5, "psnr": 30}, "one of rank, psnr and size"),
        (CAT, {"size": 20}, "needs at least"),
        (CAMERA / 255, {"psnr": 900}, "dB at the most"),
        (np.where(CAMERA[0, 0] == CAMERA, np.nan, 1), {}, "row 0, column 0 .* inpaint"),
    ],
)
def test_bad_input(picture, keywords, message):
    with pytest.raises(rf.InputError, match=message):
        compress(picture, **keywords)


@pytest.mark.parametrize("shape", [(3, 1), (2, 2), (0, 5), (4, 97), (1, 640)])
def test_the_cosine_transforms_are_scipys(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    assert_allclose(to_cosines(rows), fft.dct(rows, norm="ortho"), atol=1e-13)
    assert_allclose(from_cosines(rows), fft.idct(rows, norm="ortho"), atol=1e-13)
