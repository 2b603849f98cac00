"""The primitives against dense NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.core import threads
from rankfill.core.dense import inner, product


def build(shape, share, dtype, seed):
    rng = np.random.default_rng(seed)
    seen = rng.random(shape) < share * rng.lognormal(0, 0.7, (shape[0], 1))
    dense = np.where(seen, rng.normal(size=shape), 0).astype(dtype)
    order = rng.permutation(seen.sum())
    rows, cols = np.argwhere(seen)[order].T
    return rf.Entries(rows, cols, dense[rows, cols], shape).matrix, dense, seen, rng


def close(actual, expected, dtype):
    tolerance = 300 * np.finfo(dtype).eps * max(np.abs(expected).max(initial=0), 1)
    assert_allclose(actual, expected, rtol=0, atol=tolerance)


def check_products(shape, share, width, dtype, seed):
    matrix, dense, seen, rng = build(shape, share, dtype, seed)
    left, right = (rng.normal(size=(length, width)) for length in shape)
    close(matrix.matmul(right), dense @ right, dtype)
    close(matrix.rmatmul(left), dense.T @ left, dtype)
    close(matrix.gram(right), dense.T @ (dense @ right), dtype)
    close(matrix.round_trip(right)[0], dense @ right, dtype)
    sample = matrix.sample(left, right)
    close(sample.to_dense(), seen * (left @ right.T), dtype)
    close(matrix.residual(left, right).to_dense(), dense - seen * (left @ right.T), dtype)
    close(matrix.add(sample, -2).to_dense(), dense - 2 * sample.to_dense(), dtype)
    assert matrix.dot(sample) == pytest.approx(np.sum(dense.astype(float) * sample.to_dense()))
    assert_array_equal(matrix.transpose().to_dense(), dense.T)


@given(
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([0.05, 0.3, 2.0]),
    st.integers(0, 70),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 99),
)
def test_products(shape, share, width, dtype, seed):
    check_products(shape, share, width, dtype, seed)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_panel_width(dtype):
    for width in (1, 2, 3, *range(8, 216, 8), 401):
        check_products((17, 23), 0.2, width, dtype, seed=width)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("share", [0.2, 2.0])
def test_threads_share_out_skewed_rows(count, share):
    with threads.using(count):
        check_products((900, 700), share, 40, np.float64, seed=1)


@pytest.mark.parametrize("rank", [1, 5, 33, 130])
@pytest.mark.parametrize("excess", [0.0, 0.6])
def test_solve_rows_is_ridge_regression(rank, excess):
    matrix, dense, seen, rng = build((12, 60), 0.3, np.float64, seed=rank)
    right, start = rng.normal(size=(60, rank)), rng.normal(size=(12, rank))
    prior, shift, weights = rng.uniform(1, 3, rank), rng.normal(size=60), matrix.times(matrix)
    solution, misfit, penalty = matrix.solve_rows(
        right, prior, start, steps=400, excess=excess, shift=shift, weights=weights
    )
    for row in range(12):
        weighted = right.T * dense[row] ** 2
        best = np.linalg.solve(weighted @ right + np.diag(prior), weighted @ (dense[row] - shift))
        assert_allclose(solution[row], best + excess * (best - start[row]), atol=1e-7)
    errors = seen * (dense - shift - solution @ right.T)
    assert misfit == pytest.approx(np.sum(dense**2 * errors**2))
    assert penalty == pytest.approx(np.sum(prior * solution**2))


def test_split_depends_on_position_and_seed_alone():
    matrix, dense, *_ = build((200, 150), 0.3, np.float64, seed=0)
    kept, held = matrix.split(0.1, seed=3)
    assert_array_equal(kept.to_dense() + held.to_dense(), dense)
    assert held.count / matrix.count == pytest.approx(0.1, abs=0.015)
    assert_array_equal(kept.split(0.2, seed=3)[0].to_dense(), matrix.split(0.2, 3)[0].to_dense())
    assert not np.array_equal(held.to_dense(), matrix.split(0.1, seed=4)[1].to_dense())


def test_a_wide_block_is_scattered_in_strips():
    check_products((30, 9000), 0.01, 70, np.float64, seed=0)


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
