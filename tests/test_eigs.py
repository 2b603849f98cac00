"""eigsh and eigs against dense LAPACK and known spectra."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

import rankfill as rf

paths = pytest.mark.parametrize("method", ["auto", "iterative"])
KEYS = {
    "LM": lambda w: -abs(w),
    "SM": abs,
    "LA": lambda w: -w,
    "SA": lambda w: w,
    "LR": lambda w: -w.real,
    "SR": lambda w: w.real,
    "LI": lambda w: -abs(w.imag),
    "SI": lambda w: abs(w.imag),
}


def random_matrix(size, seed=0, complex_=False):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(size, size)) + (1j * rng.normal(size=(size, size)) if complex_ else 0)
    return values * (rng.random((size, size)) < 0.3)


def ring(size):
    return sp.csr_array(
        2 * np.eye(size) - np.roll(np.eye(size), 1, 0) - np.roll(np.eye(size), -1, 0)
    )


def check(result, dense, key, exact):
    values, vectors = result
    bound = 1e-8 * np.linalg.norm(dense, 2) + 1e-300
    assert result.converged
    assert_allclose(key(values), np.sort(key(exact))[: len(values)], atol=100 * bound)
    assert_allclose(np.linalg.norm(vectors, axis=0), 1)
    assert np.linalg.norm(dense @ vectors - vectors * values, axis=0).max() <= bound


@given(
    st.integers(1, 220),
    st.integers(1, 9),
    st.sampled_from(["LM", "SM", "LA", "SA"]),
    st.booleans(),
    st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array]),
    st.sampled_from(["auto", "iterative"]),
)
def test_hermitian(size, k, which, complex_, form, method):
    dense = random_matrix(size, k, complex_)
    dense = dense + dense.conj().T
    result = rf.eigsh(form(dense), min(k, size), which, method=method)
    check(result, dense, KEYS[which], np.linalg.eigvalsh(dense))
    assert_allclose(result.vectors.conj().T @ result.vectors, np.eye(min(k, size)), atol=1e-9)


@paths
@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("which", ["LM", "SM", "LR", "SR", "LI"])
def test_general(method, complex_, which):
    dense = random_matrix(160, 1, complex_)
    check(
        rf.eigs(sp.csr_array(dense), 5, which, method=method),
        dense,
        KEYS[which],
        np.linalg.eigvals(dense),
    )


@paths
def test_both_ends(method):
    result = rf.eigsh(np.diag(np.arange(200.0)), 5, "BE", method=method)
    assert_allclose(result.values, [199, 198, 197, 1, 0], atol=1e-8)


@paths
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("solve", "keywords"),
    [
        (rf.eigsh, {"which": "SA"}),
        (rf.eigsh, {"which": "SM"}),
        (rf.eigsh, {"sigma": 0}),
        (rf.eigs, {"which": "SR"}),
    ],
)
def test_zero_is_an_eigenvalue_too(method, form, solve, keywords):
    result = solve(form(np.diag(np.arange(100))), 3, method=method, **keywords)
    assert_allclose(result.values, [0, 1, 2], atol=1e-8)


@pytest.mark.parametrize("which", ["SR", "SM"])
def test_zero_and_repeated_values_of_a_general_matrix(which):
    values = np.concatenate([[0, 1, 1, 1], np.arange(2, 198)])
    basis = np.eye(200) + 0.02 * random_matrix(200)
    result = rf.eigs(basis * values @ np.linalg.inv(basis), 5, which)
    assert_allclose(result.values, [0, 1, 1, 1, 2], atol=1e-5)


@pytest.mark.parametrize("which", ["SA", "SM", "LA"])
def test_ring_laplacian_from_a_start_of_ones(which):
    exact = 2 - 2 * np.cos(2 * np.pi * np.arange(400) / 400)
    result = rf.eigsh(ring(400), 5, which, init=np.ones(400))
    check(result, ring(400).toarray(), KEYS[which], exact)
    assert result.values[1] == pytest.approx(result.values[2], abs=1e-10)


@paths
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
def test_shift_invert(method, form):
    general = random_matrix(170)
    symmetric = general + general.T
    exact = np.linalg.eigvalsh(symmetric)
    for sigma in (0.5, exact[60]):
        result = rf.eigsh(form(symmetric), 4, sigma=sigma, method=method)
        check(result, symmetric, lambda w, sigma=sigma: abs(w - sigma), exact)
    above = rf.eigsh(form(symmetric), 3, "LA", sigma=0.5, method=method)
    assert_allclose(above.values, exact[exact > 0.5][:3])
    for sigma in (0.5, 1 + 2j):
        result = rf.eigs(form(general), 4, sigma=sigma, method=method)
        check(result, general, lambda w, sigma=sigma: abs(w - sigma), np.linalg.eigvals(general))


def test_a_function_or_an_operator_as_the_matrix():
    general = random_matrix(200)
    for solve, dense in ((rf.eigsh, general + general.T), (rf.eigs, general)):
        for result in (solve(dense.dot, 4, n=200), solve(aslinearoperator(dense), 4)):
            check(result, dense, KEYS["LM"], np.linalg.eigvals(dense))


@pytest.mark.parametrize(("factor", "dtype"), [(1e-170, float), (1e170, float), (1e-9, np.float32)])
def test_values_scale_with_the_matrix(factor, dtype):
    general = random_matrix(200)
    for solve, dense in ((rf.eigsh, general + general.T), (rf.eigs, general)):
        values = solve((dense * factor).astype(dtype), 3).values
        assert_allclose(
            abs(values) / factor, np.sort(abs(np.linalg.eigvals(dense)))[:-4:-1], rtol=1e-4
        )


@pytest.mark.parametrize("dense", [np.eye(200), np.zeros((200, 200)), np.ones((200, 200))])
def test_degenerate_matrices(dense):
    check(rf.eigsh(sp.csr_array(dense), 6), dense, KEYS["LM"], np.linalg.eigvalsh(dense))


def test_an_unconverged_run_says_so():
    for solve, matrix in ((rf.eigsh, ring(1000)), (rf.eigs, random_matrix(400))):
        with pytest.warns(rf.ConvergenceWarning):
            result = solve(matrix, 4, max_iter=5)
        assert (result.converged, len(result.values)) == (False, 4)


def test_one_asymmetric_entry_points_to_eigs():
    matrix = ring(2000).tolil()
    matrix[3, 900] = 1e-4
    with pytest.raises(rf.InputError, match=r"not symmetric.*eigs"):
        rf.eigsh(matrix, 2)


@pytest.mark.parametrize(
    ("matrix", "keywords", "message"),
    [
        (np.ones((3, 4)), {}, "square"),
        (np.eye(3), {"k": 4}, "has 3 eigenvalues"),
        (np.eye(3), {"which": "LR"}, "'LA'"),
        (np.eye(3), {"sigma": 1j}, "real"),
        (np.diag([1, np.nan]), {}, "row 1, column 1 is NaN"),
        (lambda x: x, {}, "`n`"),
        (lambda x: x[1:], {"n": 5}, "shape"),
        (lambda x: x, {"n": 5, "sigma": 1}, "factorised"),
    ],
)
def test_bad_arguments(matrix, keywords, message):
    with pytest.raises(rf.InputError, match=message):
        rf.eigsh(matrix, **keywords)


def test_a_crowded_end_that_just_beats_an_isolated_value():
    matrix = sp.diags_array(np.append(1, np.linspace(-1.001, 0, 2000)))
    assert rf.eigsh(matrix, 1).values == pytest.approx([-1.001])


@pytest.mark.parametrize("offset", [0.0, 0.5])
def test_a_shift_among_values_far_below_the_norm(offset):
    values = np.append(np.arange(-2000, 2000) + offset, 1e10)
    found = rf.eigsh(sp.diags_array(values), 5, sigma=0).values
    assert_allclose(abs(found), np.sort(abs(values))[:5], atol=1e-5)


def test_shift_invert_on_a_large_general_matrix():
    diagonal = np.arange(5000.0)
    matrix = sp.diags_array([diagonal, np.full(4999, 0.3)], offsets=[0, 1])
    result = rf.eigs(matrix, 3, sigma=100.2)
    assert_allclose(result.values, [100, 101, 99])
    assert result.n_iter < 500


def test_a_grid_laplacian_through_many_restarts():
    first, second = (
        sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n)) for n in (90, 70)
    )
    exact = np.add.outer(*(2 - 2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1)) for n in (90, 70)))
    result = rf.eigsh(sp.kronsum(first, second), 8, "LA")
    assert_allclose(result.values, np.sort(exact, None)[:-9:-1], rtol=1e-12)
    assert_allclose(result.vectors.T @ result.vectors, np.eye(8), atol=1e-10)


def _grid_laplacian(side):
    path = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(path, path).tocsr()


def test_a_shift_on_a_value_with_more_copies_than_are_wanted():
    result = rf.eigsh(_grid_laplacian(40), 6, sigma=4.0)
    assert result.converged
    assert_allclose(result.values, 4, atol=1e-12)


def test_a_tight_tolerance_does_not_make_a_large_matrix_look_unsymmetric():
    result, ends = rf.eigsh(_grid_laplacian(70), 1, "SA", tol=1e-13), 4 - 4 * np.cos(np.pi / 71)
    assert_allclose(result.values, ends, atol=1e-12)


def _undirected(size, seed, pieces=1):
    """Weights over several decades, in `pieces` components and one isolated node."""
    rng = np.random.default_rng(seed)
    half = rng.lognormal(0, 2, (size, size)) * (rng.random((size, size)) < 8 * pieces / size)
    piece = np.append(-1, np.arange(size - 1) % pieces)
    return (half + half.T) * (piece[:, None] == piece) * (piece >= 0)


def _walk(weights):
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


@given(
    st.integers(8, 300),
    st.integers(1, 5),
    st.sampled_from(["LM", "LR", "SR"]),
    st.sampled_from([sp.csr_array, sp.csc_array, sp.coo_matrix]),
    st.booleans(),
)
def test_a_walk_on_an_undirected_graph(size, pieces, which, form, by_columns):
    walk = _walk(_undirected(size, size, pieces))
    walk = walk.T if by_columns else walk
    check(rf.eigs(form(walk), 7, which), walk, KEYS[which], np.linalg.eigvals(walk))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
def test_such_a_walk_takes_far_fewer_steps_than_arpack(form):
    walk = form(_walk(_undirected(600, 0)))
    balanced, general = rf.eigs(walk, 5), rf.eigs(walk, 5, method="arpack")
    assert_allclose(balanced.values, general.values, atol=1e-7)
    assert balanced.n_iter < general.n_iter / 3


@pytest.mark.parametrize("change", [1 + 1e-5, 3, -1, 0])
def test_one_edge_that_breaks_the_balance(change):
    walk = _walk(_undirected(300, 1))
    walk[-1, walk[-1].argmax()] *= change
    check(rf.eigs(sp.csr_array(walk), 5), walk, KEYS["LM"], np.linalg.eigvals(walk))


@pytest.mark.parametrize("drift", [1.01, 1.1, 1.3, 1e4])
def test_balancing_scales_that_grow_along_a_chain(drift):
    ones = np.ones(199)
    chain = sp.diags_array([ones, np.arange(200.0), drift * ones], offsets=[-1, 0, 1])
    result = rf.eigs(chain, 4)
    assert result.converged
    residuals = np.linalg.norm(chain @ result.vectors - result.vectors * result.values, axis=0)
    assert residuals.max() <= 1e-8 * np.linalg.norm(chain.toarray(), 2)
