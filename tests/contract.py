"""What every back end's primitives must do, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.core.arrays import on_host


def build(device, shape, share, dtype, seed):
    rng = np.random.default_rng(seed)
    seen = rng.random(shape) < share * rng.lognormal(0, 0.7, (shape[0], 1))
    dense = np.where(seen, rng.normal(size=shape), 0).astype(dtype)
    order = rng.permutation(seen.sum())
    rows, cols = np.argwhere(seen)[order].T
    return device.hold(rf.Entries(rows, cols, dense[rows, cols], shape).matrix), dense, seen, rng


def close(actual, expected, dtype):
    tolerance = 300 * np.finfo(dtype).eps * max(np.abs(expected).max(initial=0), 1)
    assert_allclose(on_host(actual), expected, rtol=0, atol=tolerance)


def check_products(device, shape, share, width, dtype, seed):
    matrix, dense, seen, rng = build(device, shape, share, dtype, seed)
    left, right = (rng.normal(size=(length, width)) for length in shape)
    factors = device.put(left), device.put(right)
    close(matrix.rmatmul(factors[0]), dense.T @ left, dtype)
    close(matrix.gram(factors[1]), dense.T @ (dense @ right), dtype)
    close(matrix.round_trip(factors[1])[0], dense @ right, dtype)
    close(matrix.matmul(factors[1]), dense @ right, dtype)
    sample = matrix.sample(*factors)
    sampled = on_host(sample.to_dense())
    close(sampled, seen * (left @ right.T), dtype)
    close(matrix.residual(*factors).to_dense(), dense - seen * (left @ right.T), dtype)
    close(matrix.add(sample, -2).to_dense(), dense - 2 * sampled, dtype)
    assert matrix.dot(sample) == pytest.approx(np.sum(dense.astype(float) * sampled))
    assert_array_equal(on_host(matrix.transpose().to_dense()), dense.T)


def check_improve_rows(device, shape, rank, excess, steps):
    matrix, dense, seen, rng = build(device, shape, 0.3, np.float64, seed=rank)
    right, start = rng.normal(size=(shape[1], rank)), rng.normal(size=(shape[0], rank))
    prior, shift = rng.uniform(1, 3, rank), rng.normal(size=shape[1])
    solution, misfit, penalty = matrix.improve_rows(
        *(device.put(right), prior, device.put(start)),
        steps=steps,
        excess=excess,
        shift=device.put(shift),
        weights=matrix.times(matrix),
    )
    solution = on_host(solution)
    for row in range(shape[0]):
        weighted = right.T * dense[row] ** 2
        best = np.linalg.solve(weighted @ right + np.diag(prior), weighted @ (dense[row] - shift))
        assert_allclose(solution[row], best + excess * (best - start[row]), atol=1e-7)
    errors = seen * (dense - shift - solution @ right.T)
    assert misfit == pytest.approx(np.sum(dense**2 * errors**2))
    assert penalty == pytest.approx(np.sum(prior * solution**2))


def check_solve_rows(device, shape, rank, dtype):
    matrix, dense, seen, rng = build(device, shape, 0.3, dtype, seed=rank)
    right, prior = rng.normal(size=(shape[1], rank)) / rank**0.5, rng.uniform(1, 3, rank)
    given = {
        "centre": rng.normal(size=(shape[0], rank)),
        "noise": rng.normal(size=(shape[0], rank)),
        "start": rng.normal(size=(shape[0], rank)),
        "shift": rng.normal(size=shape[1]),
        "row_weights": rng.uniform(0.5, 2, shape[0]),
        "col_weights": rng.uniform(0.5, 2, shape[1]),
    }
    moved = {name: device.put(value) for name, value in given.items()}
    squares = matrix.times(matrix)
    found = matrix.solve_rows(device.put(right), prior, excess=0.6, weights=squares, **moved)
    plain = on_host(matrix.solve_rows(device.put(right), prior).means)
    means, draws, misfits = map(on_host, found)
    for row in range(shape[0]):
        weights, target = dense[row] ** 2 * given["col_weights"], dense[row] - given["shift"]
        weighted = right.T * weights * given["row_weights"][row]
        system = weighted @ right + np.diag(prior)
        best = np.linalg.solve(system, weighted @ target + prior * given["centre"][row])
        draw = best + np.linalg.solve(np.linalg.cholesky(system).T, given["noise"][row])
        draw += 0.6 * (best - given["start"][row])
        close(means[row], best, dtype)
        close(draws[row], draw, dtype)
        size = weights @ target**2 + rank  # which the misfit is found by subtracting from
        close(misfits[row] / size, weights @ (target - right @ draw) ** 2 / size, dtype)
        system = right.T * seen[row] @ right + np.diag(prior)
        close(plain[row], np.linalg.solve(system, dense[row] @ right), dtype)


def check_surveys(device, shape):
    matrix, dense, seen, _ = build(device, shape, 0.3, np.float64, seed=0)
    least, greatest = map(on_host, matrix.extremes())
    assert_array_equal(least, np.where(seen, dense, np.inf).min(axis=0))
    assert_array_equal(greatest, np.where(seen, dense, -np.inf).max(axis=0))
    assert matrix.levels(3) is None
    assert_array_equal(matrix.with_values(np.sign(matrix.values)).levels(3), [-1, 1])
    rows, cols = np.nonzero(seen)
    expected = rf.Entries(rows, cols, dense[rows, cols], shape).matrix.split(0.2, seed=3)
    for part, on_cpu in zip(matrix.split(0.2, seed=3), expected, strict=True):
        assert_array_equal(on_host(part.to_dense()), on_cpu.to_dense())
