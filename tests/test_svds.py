"""svds against dense LAPACK."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import rankfill as rf

paths = pytest.mark.parametrize("method", ["auto", "lanczos"])
forms = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def gaussian(shape, seed=0, share=1.0, dtype=np.float64):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=shape) + (
        1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else 0
    )
    return (matrix * (rng.random(shape) < share)).astype(dtype)


def with_values(values, shape):
    u, v = (np.linalg.qr(gaussian((side, len(values)), side))[0] for side in shape)
    return (u * values) @ v.T


def check(result, dense, tol=1e-8, smallest=False):
    u, s, vt = (part.astype(np.result_type(part, np.float64)) for part in result)
    exact, count = np.linalg.svd(dense, compute_uv=False), len(s)
    bound = tol * exact[0] + 1e-300
    assert result.converged
    assert result.n_converged == count
    assert_allclose(s, exact[-count:] if smallest else exact[:count], rtol=0, atol=bound)
    assert_allclose(u.conj().T @ u, np.eye(count), atol=tol)
    assert_allclose(vt @ vt.conj().T, np.eye(count), atol=tol)
    sides = dense @ vt.conj().T - u * s, dense.conj().T @ u - vt.conj().T * s
    residuals = np.max([np.linalg.norm(side / (exact[0] or 1), axis=0) for side in sides], axis=0)
    assert residuals.max() <= tol
    assert_allclose(result.residuals / (exact[0] or 1), residuals, atol=tol / 10)


@settings(max_examples=120)
@given(
    st.tuples(st.integers(1, 260), st.integers(1, 260)),
    st.floats(0, 1),
    st.sampled_from([0.02, 0.3, 1.0]),
    st.sampled_from([np.float32, np.float64, np.complex64, np.complex128]),
    st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array, sp.csc_matrix, aslinearoperator]),
    st.sampled_from(["auto", "lanczos"]),
    st.sampled_from([1.0, 0.9, 0.3]),
)
def test_any_matrix(shape, portion, share, dtype, form, method, decay):
    dense = gaussian(shape, 1, share, dtype) * (decay ** np.arange(shape[1]).clip(0, 40)).astype(
        dtype
    )
    result = rf.svds(form(dense), max(1, round(portion**3 * min(shape))), method=method)
    check(result, dense.astype(np.result_type(dtype, float)), max(1e-8, 150 * np.finfo(dtype).eps))
    assert result.u.dtype == result.vt.dtype == dtype


@pytest.mark.parametrize("method", ["lanczos", "subspace", "arpack", "gesvd", "gesdd"])
@pytest.mark.parametrize("shape", [(300, 120), (90, 400)])
def test_every_engine(method, shape):
    dense = gaussian(shape, share=0.2)
    check(rf.svds(sp.csr_array(dense), 5, method=method), dense)


def test_an_inexact_result_says_so():
    dense = gaussian((400, 300))
    for keywords in ({"method": "randomized"}, {"method": "lanczos", "max_iter": 4}):
        with pytest.warns(rf.ConvergenceWarning, match="of 5 triplets"):
            result = rf.svds(dense, 5, **keywords)
        assert not result.converged
        assert len(result.s) == 5 > result.n_converged
    low = with_values([5, 4, 3], (400, 300))
    check(rf.svds(low, 3, method=rf.Randomized(2, 0)), low)


@pytest.mark.parametrize("kind", ["coo", "lil", "dok", "bsr", "dia", "csc"])
def test_sparse_formats(kind):
    dense = np.tril(np.triu(gaussian((200, 180)), -3), 4)
    check(rf.svds(sp.coo_array(dense).asformat(kind), 4), dense)


def test_other_inputs(tmp_path):
    dense = gaussian((700, 500), share=0.1)
    np.save(tmp_path / "a.npy", dense)
    for form in (
        np.load(tmp_path / "a.npy", "r"),
        pd.DataFrame(dense),
        np.repeat(dense, 2, 1)[:, ::2],
    ):
        check(rf.svds(form, 3, method="lanczos"), dense)
    left, right = gaussian((700, 2), 1), gaussian((500, 2), 2)
    total = rf.SparsePlusLowRank(sp.csr_array(dense), left, right)
    check(rf.svds(total, 4), dense + left @ right.T)


@paths
@forms
@pytest.mark.parametrize("copies", [2, 4, 5, 9, 21])
def test_every_copy_of_a_repeated_value(method, form, copies):
    dense = np.diag(np.concatenate([np.ones(copies), np.linspace(0.99, 0.01, 300 - copies)]))
    check(rf.svds(form(dense), copies + 2, method=method), dense)


def test_arpack_is_made_to_find_every_copy():
    dense = np.diag(np.concatenate([np.ones(4), np.linspace(0.99, 0.01, 196)]))
    check(rf.svds(dense, 6, method="arpack"), dense)


@pytest.mark.parametrize("method", ["auto", "lanczos", "subspace", "arpack"])
@forms
@pytest.mark.parametrize(
    "dense",
    [np.eye(200), np.ones((220, 200)), np.zeros((200, 220)), with_values([3, 2, 1], (250, 200))],
)
def test_degenerate_matrices(method, form, dense):
    check(rf.svds(form(dense), 6, method=method), dense)


@paths
@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 1), (70, 60)])
def test_the_full_svd(method, shape):
    check(rf.svds(gaussian(shape), min(shape), method=method), gaussian(shape))


@pytest.mark.parametrize("method", ["auto", "lanczos", "arpack"])
@forms
@pytest.mark.parametrize(
    ("factor", "dtype"),
    [(1e-14, float), (1e-170, float), (1e170, float), (1e-8, np.float32), (1e30, np.float32)],
)
def test_values_scale_with_the_matrix(method, form, factor, dtype):
    dense = gaussian((220, 200))
    result = rf.svds(form((dense * factor).astype(dtype)), 5, method=method)
    assert_allclose(
        result.s / factor, np.linalg.svd(dense)[1][:5], rtol=1e-5 if dtype is np.float32 else 1e-12
    )


@paths
@forms
def test_small_values_keep_their_digits(method, form):
    values = 10.0 ** -np.arange(0, 11, 2)
    dense = with_values(values, (300, 200))
    result = rf.svds(form(dense), 6, method=method)
    check(result, dense)
    assert_allclose(result.s, values, rtol=0, atol=2e-15)


@paths
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.coo_array])
@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_small_integers_are_computed_in_floating_point(method, form, dtype):
    dense = np.random.default_rng(0).integers(0, 256, (200, 170)).astype(dtype)
    check(rf.svds(form(dense), 4, method=method), dense.astype(float))


@paths
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array, aslinearoperator]
)
@pytest.mark.parametrize("shape", [(500, 180), (170, 400)])
@pytest.mark.parametrize(("center", "scale"), [(True, False), (True, True), (False, True)])
def test_implicit_centring_and_scaling(method, form, shape, center, scale):
    dense = gaussian(shape, share=0.3) * np.linspace(1, 50, shape[1])
    dense[:, 3], dense[:, 4], dense[:, 5] = 0.1, 0, dense[:, 5] + 1e3
    explicit = dense - dense.mean(axis=0) * center
    spreads = np.sqrt((explicit**2).sum(axis=0) / (shape[0] - 1))
    explicit = explicit / np.where(spreads > 1e-9, spreads, 1) if scale else explicit
    result = rf.svds(form(dense), 5, center=center, scale=scale, method=method)
    check(result, explicit)
    assert_allclose(result.variance_shares, result.s**2 / np.sum(explicit**2))


def test_centres_and_scales_can_be_given():
    dense, center, scale = gaussian((200, 170)), np.arange(170), np.linspace(1, 3, 170)
    check(rf.svds(sp.csr_array(dense), 3, center=center, scale=scale), (dense - center) / scale)


@paths
@forms
def test_the_same_bits_twice_and_fixed_signs(method, form):
    dense = gaussian((900, 700), share=0.3)
    first, second, other = (rf.svds(form(dense), 5, method=method, seed=seed) for seed in (0, 0, 1))
    for one, two in zip(first, second, strict=True):
        assert_array_equal(one, two)
    assert_allclose(first.vt, other.vt, atol=1e-5)


def test_fewer_vectors():
    result = rf.svds(gaussian((60, 40)), 5, nu=0, nv=2)
    assert (result.u.shape, result.s.shape, result.vt.shape) == ((60, 0), (5,), (2, 40))


@pytest.mark.parametrize("shape", [(900, 600), (600, 2000)])
def test_warm_starts_and_extension_save_products(shape):
    dense = gaussian(shape, share=0.1) / np.sqrt(np.arange(1, shape[1] + 1))
    matrix = sp.csr_array(dense)
    cold = rf.svds(matrix, 4)
    warm, longer = rf.svds(matrix * 1.01, 4, init=cold), rf.svds(matrix, 20).extend(23)
    check(warm, dense * 1.01)
    check(longer, dense)
    assert warm.n_products < cold.n_products
    assert len(longer.s) == 23


@pytest.mark.parametrize("method", ["lanczos", "subspace"])
def test_a_start_on_the_wrong_vectors_still_finds_the_largest(method):
    dense = np.diag(np.linspace(1, 2, 300))
    check(rf.svds(dense, 3, method=method, init=np.eye(300, 3, -290)), dense)


@paths
@forms
def test_k_by_variance_or_threshold(method, form):
    values = 1 / np.sqrt(np.arange(1, 201))
    dense = with_values(values, (300, 200))
    expected = 1 + np.searchsorted(np.cumsum(values**2) / np.sum(values**2), 0.75)
    for rule, count in (
        ({"variance": 0.75}, expected),
        ({"threshold": 0.15}, 44),
        ({"threshold": 0.15, "k": 7}, 7),
        ({"variance": 1}, 200),
    ):
        result = rf.svds(form(dense), method=method, **rule)
        check(result, dense)
        assert len(result.s) == count
    assert rf.svds(form(dense), threshold=2).u.shape == (300, 0)


@paths
@forms
@pytest.mark.parametrize("shape", [(500, 150), (150, 500), (200, 200)])
@pytest.mark.parametrize("nulls", [0, 2])
def test_the_smallest_values(method, form, shape, nulls):
    dense = gaussian(shape, share=0.2)
    dense[:nulls], dense[:, :nulls] = dense[-1] if nulls else 0, 0
    if shape[0] < shape[1] and nulls:
        dense[0] = 0
    check(rf.svds(form(dense), 4, which="smallest", method=method), dense, smallest=True)


def test_the_smallest_of_an_ill_conditioned_matrix():
    dense = with_values(np.geomspace(1, 1e-9, 150), (200, 150))
    check(rf.svds(dense, 3, which="smallest", method="lanczos"), dense, smallest=True)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN.*complete"), (-np.inf, "infinite")])
def test_a_value_that_is_not_finite(form, value, message):
    dense = gaussian((300, 260))
    dense[270, 7] = value
    with pytest.raises(rf.InputError, match=f"row 270, column 7 is {message}"):
        rf.svds(form(dense), 2, center=True)


@pytest.mark.parametrize(
    ("matrix", "keywords", "message"),
    [
        (np.ones((5, 4)), {"k": 5}, "has 4 singular values"),
        (np.ones((5, 4)), {"k": 0}, "k must be"),
        (np.ones((5, 4)), {"method": "qr"}, "'lanczos'"),
        (np.ones((5, 4)), {"variance": 90}, "share"),
        (np.ones((5, 4)), {"center": [1, 2]}, "4 finite numbers"),
        (np.ones((5, 4)), {"scale": np.zeros(4)}, "positive"),
        (np.ones((5, 4)), {"init": np.ones(5)}, "length 4"),
        (np.ones(5), {}, "two dimensions"),
        (np.ones((0, 4)), {}, "empty"),
        ([["a"]], {}, "numbers"),
        (LinearOperator((200, 200), lambda x: x, dtype=float), {}, "rmatvec"),
    ],
)
def test_bad_arguments(matrix, keywords, message):
    with pytest.raises(rf.InputError, match=message):
        rf.svds(matrix, **keywords)


@pytest.mark.parametrize("keywords", [{}, {"center": True, "scale": True}])
@pytest.mark.parametrize("kind", ["C", "F", "uint8", "csr", "csc"])
def test_memory_beyond_the_input(kind, keywords):
    rng = np.random.default_rng(0)
    if kind in ("csr", "csc"):
        matrix = sp.random_array((8000, 2000), density=0.15, format=kind, rng=rng)
        allowed = matrix.data.nbytes + matrix.indices.nbytes + matrix.data.nbytes * bool(keywords)
    else:
        matrix = rng.integers(0, 9, (4000, 2500)).astype(
            *([kind] if kind == "uint8" else [float, kind])
        )
        allowed = 0
    tracemalloc.start()
    rf.svds(matrix, 2, tol=1e-2, **keywords)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < allowed + 9e6


@paths
def test_repeated_cells_are_added(method):
    words = np.random.default_rng(0).integers(0, 130, 200 * 150)
    matrix = sp.csr_array((np.ones(len(words)), words, np.arange(201) * 150))
    check(rf.svds(matrix, 60, method=method), matrix.toarray())


def test_a_narrow_sparse_matrix_is_not_made_dense():
    matrix = sp.random_array((100_000, 140), density=0.01, rng=0, format="csr")
    tracemalloc.start()
    rf.svds(matrix, 2, center=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100_000 * 140 / 2


@pytest.mark.parametrize("mean", [0.0, 1e5])
@pytest.mark.parametrize("shape", [(900, 300), (300, 900)])
def test_centring_a_sparse_matrix_loses_no_more_than_its_mean_must(shape, mean):
    dense = np.random.default_rng(0).normal(size=shape) + mean
    result = rf.svds(sp.csr_array(dense), 4, center=True, method="lanczos")
    assert result.converged
    assert_allclose(result.s, np.linalg.svd(dense - dense.mean(axis=0))[1][:4], rtol=1e-9)


SPECTRA = {
    "flat": 1 - np.linspace(0, 1, 1500),
    "an outlier": np.append(300, 1 - np.linspace(0, 1, 1499)),
    "copies": np.repeat(1 - np.linspace(0, 1, 300), 5),
    "graded": 0.5 ** np.arange(1500).clip(0, 200),
    "rank 9": (np.arange(1500) < 9) / np.arange(1, 1501),
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize(
    ("dtype", "tol"), [(np.float64, 1e-8), (np.float64, 1e-13), (np.float32, 2e-5), (complex, 1e-8)]
)
def test_a_basis_large_enough_to_skip_orthogonalisation(name, dtype, tol):
    values = np.pad(SPECTRA[name], (0, 2500))
    matrix = sp.diags_array(values.astype(dtype) * (1j if dtype is complex else 1)).tocsr()
    u, s, vt = result = rf.svds(matrix, 12, tol=tol)
    assert result.converged
    assert_allclose(s, values[:12], rtol=0, atol=tol * values[0])
    assert np.linalg.norm(matrix @ vt.conj().T - u * s, axis=0).max() <= tol * values[0]
    for vectors in (u, vt.T):
        assert_allclose(vectors.conj().T @ vectors, np.eye(12), atol=200 * np.finfo(dtype).eps)
