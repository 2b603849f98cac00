"""The primitives against dense NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from contract import (
    build,
    check_improve_rows,
    check_products,
    check_solve_rows,
    check_surveys,
    close,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rankfill.api.devices import CPU
from rankfill.backends.cpu.banded import BandedMatrix
from rankfill.backends.cpu.basis import take_out
from rankfill.backends.cpu.layout import Layout, sort_entries
from rankfill.backends.dense import DenseMatrix
from rankfill.core import threads
from rankfill.core.dense import inner, product


@given(
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([0.05, 0.3, 2.0]),
    st.integers(0, 70),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 99),
)
def test_products(device, shape, share, width, dtype, seed):
    check_products(device, shape, share, width, dtype, seed)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_panel_width(device, dtype):
    for width in (1, 2, 3, *range(8, 216, 8), 401):
        check_products(device, (17, 23), 0.2, width, dtype, seed=width)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("share", [0.2, 2.0])
def test_threads_share_out_skewed_rows(device, count, share):
    with threads.using(count):
        check_products(device, (900, 700), share, 40, np.float64, seed=1)


@pytest.mark.parametrize("rank", [1, 5, 33, 130])
@pytest.mark.parametrize("excess", [0.0, 0.6])
def test_improve_rows_reaches_the_ridge_regression(device, rank, excess):
    check_improve_rows(device, (12, 60), rank, excess, steps=400)


@pytest.mark.parametrize("rank", [1, 7, 16, 33, 64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_solve_rows_gives_the_posterior_mean_and_a_draw(device, rank, dtype):
    check_solve_rows(device, (37, 300), rank, dtype)


def test_very_long_rows(device):
    with threads.using(3):
        check_products(device, (7, 40_000), 0.3, 5, np.float64, seed=0)
        check_products(device, (2, 200_000), 2.0, 3, np.float64, seed=0)
        check_improve_rows(device, (7, 40_000), 3, 0.3, steps=20)
        check_solve_rows(device, (7, 40_000), 5, np.float64)


def test_surveys(device):
    check_surveys(device, (200, 150))


@pytest.mark.parametrize("rows", [20_000, 200_000])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_random_blocks_are_white_and_the_same_on_every_device(device, rows, dtype):
    ours, theirs = (
        DenseMatrix(each.put(np.eye(2)), np.dtype(dtype)).random(np.random.default_rng(0), rows, 3)
        for each in (device, CPU)
    )
    assert ours.dtype == dtype
    close(ours, theirs, dtype)
    np.testing.assert_allclose(theirs.T @ theirs / rows, np.eye(3), atol=5 / rows**0.5)


def test_split_depends_on_position_and_seed_alone():
    matrix, dense, *_ = build(CPU, (200, 150), 0.3, np.float64, seed=0)
    kept, held = matrix.split(0.1, seed=3)
    assert_array_equal(kept.to_dense() + held.to_dense(), dense)
    assert held.count / matrix.count == pytest.approx(0.1, abs=0.015)
    assert_array_equal(kept.split(0.2, seed=3)[0].to_dense(), matrix.split(0.2, 3)[0].to_dense())
    assert not np.array_equal(held.to_dense(), matrix.split(0.1, seed=4)[1].to_dense())


def test_a_wide_block_is_scattered_in_strips(device):
    check_products(device, (30, 9000), 0.01, 70, np.float64, seed=0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [1, 4, 40])
def test_tall_products_in_panels(order, width):
    rng = np.random.default_rng(0)
    tall, small = (
        np.asarray(rng.normal(size=(70_001, 50)), order=order),
        rng.normal(size=(50, width)),
    )
    other, expected = rng.normal(size=(70_001, width)), tall @ small
    with threads.using(3):
        close(inner(tall, other), tall.T @ other, float)
        close(product(tall, small, subtract_from=other), other - expected, float)
        close(product(tall, small, out=tall[:, :width]), expected, float)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("shape", "density"),
    [((1, 9), 1), ((300, 70), 0.2), ((9001, 1300), 0.03), ((70000, 90000), 1e-6)],
)
def test_bands_multiply_as_scipy_does(shape, density, transposed, dtype):
    rng = np.random.default_rng(0)
    matrix = sp.random_array(shape, density=density, format="csr", dtype=dtype, rng=rng)
    banded = BandedMatrix(Layout(shape, matrix.indptr, matrix.indices), matrix.data, transposed)
    matrix = (matrix.T if transposed else matrix).astype(np.float64)
    for width in (1, 3, 8, 19):
        block = rng.random((matrix.shape[1], width))
        image = matrix @ block
        with threads.using(2):
            found = *banded.round_trip(block), banded.gram(block), banded.rmatmul(image)
        for ours, truth in zip(found, [image, *[matrix.T @ image] * 3], strict=True):
            np.testing.assert_allclose(ours, truth, rtol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(5, 30_000), (40_001, 900)])
def test_a_large_sort_agrees_with_lexsort_and_keeps_the_order_of_repeats(shape):
    rng = np.random.default_rng(1)
    rows, cols = ((rng.random(700_000) ** 3 * size).astype(np.uint32) for size in shape)
    with threads.using(2):
        layout, values = sort_entries(shape, rows, cols, np.arange(700_000.0))
    order = np.lexsort((cols, rows))
    np.testing.assert_array_equal(values, order)
    np.testing.assert_array_equal([layout.rows(), layout.columns], [rows[order], cols[order]])


@pytest.mark.parametrize(
    ("dtype", "width"), [(np.float64, 4), (np.float64, 8), (np.float32, 8), (np.float32, 16)]
)
@pytest.mark.parametrize(("length", "count"), [(1025, 67), (70_001, 1), (5000, 130)])
@pytest.mark.parametrize("order", "CF")
def test_a_basis_is_taken_out_of_a_block(dtype, width, length, count, order):
    rng = np.random.default_rng(count)
    vectors = np.asfortranarray(np.linalg.qr(rng.normal(size=(length, count)))[0], dtype)
    block = np.array(rng.normal(size=(length, width)), dtype, order=order)
    before, exact = block.copy(), vectors.T.astype(float) @ block
    with threads.using(3):
        shared, rest = take_out(vectors, block)
    tolerance = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(shared, exact, atol=tolerance)
    np.testing.assert_allclose(rest, block - vectors @ exact, atol=tolerance)
    assert (block == before).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1, "subnormal"])
@pytest.mark.parametrize(("shifted", "scaled"), [(True, False), (False, True), (True, True)])
def test_a_dense_matrix_is_centred_before_it_is_multiplied(order, dtype, unit, shifted, scaled):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    unit = info.tiny / 16 if unit == "subnormal" and scaled else 1
    means = (rng.random(301) * info.eps**-0.5 * shifted * unit).astype(dtype)
    spreads = ((1 + scaled * rng.random(301)) * unit).astype(dtype)
    array = np.asarray(rng.normal(size=(1003, 301)) * spreads + means, dtype, order)
    ours = DenseMatrix(array, array.dtype, means if shifted else None, spreads if scaled else None)
    whole = (array.astype(np.float64) - means) / spreads

    def check(found, truth):
        assert np.abs(found - truth).max() < 100 * info.eps * np.abs(truth).max()

    with threads.using(2):
        check(ours.column_sums(np.square), np.square(whole).sum(axis=0))
        for operator, truth in ((ours, whole), (ours.adjoint(), whole.T)):
            block = rng.normal(size=(truth.shape[1], 11)).astype(dtype)
            check(operator.matmul(block), truth @ block)
            check(operator.gram(block), truth.T @ (truth @ block))
