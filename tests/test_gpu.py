"""device="cuda" against the CPU: on a real GPU if there is one, and always on a strict stand-in."""

import pickle
import sys
import types

import numpy as np
import pytest
import scipy.sparse as sp
import strict
from helpers import METHODS, error, estimate, low_rank, ratings
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import aslinearoperator

import rankfill as rf
from rankfill.estimators import PCA, TruncatedSVD

TRUTH, DATA = low_rank((90, 70), 3, 0.6)
NOISY = low_rank((90, 70), 3, 0.6, noise=0.3)[1]
SPARSE = sp.random_array((700, 400), density=0.05, rng=0, format="csr")
GAUSSIAN = np.random.default_rng(0).normal(size=(500, 300))


def both(data, *arguments, **keywords):
    return [rf.complete(data, *arguments, device=each, **keywords) for each in ("cuda", "cpu")]


def real_only(cupy):
    if cupy is strict:
        pytest.skip("the stand-in has no such part")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "allowed"), [(np.float64, 1e-6), (np.float32, 2e-3)])
def test_every_method_agrees_with_the_cpu(cupy, method, dtype, allowed):
    data = (DATA if method in ("svt", "niht") else NOISY).astype(dtype)
    ours, theirs = both(data, method)
    assert type(ours.fill()) is np.ndarray
    assert ours.fill().dtype == dtype
    # A chain can magnify rounding errors up to its own random error.
    assert error(estimate(ours), estimate(theirs)) < (0.03 if ours.method == "bayes" else allowed)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "als", "lam": 1, "weights": np.arange(6300).reshape(90, 70) % 3},
        {"method": "als", "lam": 0.3, "scale": "both", "validation": 0.2},
        {"method": "soft-impute", "lam": 3, "debias": True, "center": "both"},
        {"method": "soft-impute", "tau": 150},
        {"method": "soft-impute", "lam": 5, "svd": "lanczos"},
        {"method": "niht", "rank": 3, "step": "mu3", "svd": "gesdd"},
        {"method": "niht", "rank": 3, "step": "conjugate", "svd": "randomized"},
        {"method": "niht", "rank": 3, "stop_on_rise": 2, "validation": TRUTH},
        {"method": "svt", "noise": 0.3, "tau": 40},
    ],
)
def test_settings_agree_with_the_cpu(cupy, settings):
    ours, theirs = both(NOISY, **settings)
    assert error(estimate(ours), estimate(theirs)) < 1e-4


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
def test_bayes_draws_the_same_numbers_and_serves_from_the_host(cupy):
    data = ratings()[0]
    ours, theirs = both(data, "bayes", rank=4, row_features=np.arange(400.0)[:, None])
    assert_allclose(ours.interval(0, np.arange(50)), theirs.interval(0, np.arange(50)), atol=2e-3)
    assert_allclose(ours.transform(data[:5]), theirs.transform(data[:5]), atol=2e-3)


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
def test_ratings_and_a_warm_start(cupy):
    data = ratings()[0]
    ours, theirs = both(data, "als", lam=8, init=rf.complete(data, "als", lam=12))
    assert_allclose(ours.fill(), theirs.fill(), atol=1e-6)
    assert rf.lambda_max(data, device="cuda") == pytest.approx(rf.lambda_max(data))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_cupy_in_gives_cupy_out(cupy, device):
    fit = rf.complete(cupy.asarray(DATA), "niht", rank=3, device=device)
    predicted = fit.predict(cupy.arange(5), cupy.arange(5))
    for array in (fit.fill(), predicted, fit.u, fit.s, fit.vt, fit.row_offset, fit.filled_mask()):
        assert isinstance(array, cupy.ndarray)
    assert error(fit.fill().get(), TRUTH) < 1e-4
    assert_allclose(predicted.get(), TRUTH.diagonal()[:5], atol=1e-3)


def test_a_model_fitted_on_a_gpu_loads_without_one(cupy, monkeypatch):
    fit = rf.complete(cupy.asarray(NOISY), "als", lam=1)
    expected, stored = fit.fill().get(), pickle.dumps(fit)
    monkeypatch.delitem(sys.modules, "cupy")
    assert_array_equal(pickle.loads(stored).fill(), expected)
    assert b"cupy" not in stored
    assert b"strict" not in stored


@pytest.mark.parametrize("cupy", ["strict"], indirect=True)
@pytest.mark.parametrize("method", [rf.ALS(1, rank=3), rf.SVT(), rf.NIHT(rank=3)])
def test_an_iteration_reads_little_from_the_device(cupy, method):
    seen = []

    def watch(step):
        seen.append(tuple(strict.reads.values()))
        return len(seen) == 12

    rf.complete(low_rank((900, 700), 3, 0.2)[1], method, tol=0, device="cuda", callback=watch)
    times, numbers = np.median(np.diff(seen, axis=0), axis=0)
    assert times <= 12
    assert numbers < 700


@pytest.mark.parametrize(
    "matrix",
    [
        SPARSE,
        SPARSE.T.astype(np.float32),
        SPARSE[:, :100].tocsc(),
        SPARSE * (1 + 2j),
        rf.SparsePlusLowRank(SPARSE[:500, :300], GAUSSIAN[:, :2], GAUSSIAN[:300, 2:4]),
        GAUSSIAN * 1e100,
        np.asfortranarray(GAUSSIAN, np.float32),
        (GAUSSIAN > 0)[:, :40],
        GAUSSIAN[:, :3] @ GAUSSIAN[:300, :3].T,
    ],
)
def test_svds_of_every_kind_of_matrix(cupy, matrix):
    result, expected = rf.svds(matrix, 5, device="cuda"), rf.svds(matrix, 5, method="gesdd")
    assert result.converged
    assert type(result.u) is np.ndarray
    assert result.s.dtype == expected.s.dtype
    assert error((result.u * result.s) @ result.vt, (expected.u * expected.s) @ expected.vt) < 5e-3
    assert_allclose(result.s, expected.s, atol=1e4 * np.finfo(result.s.dtype).eps * result.s[0])


@pytest.mark.parametrize("matrix", [SPARSE, GAUSSIAN])
@pytest.mark.parametrize(
    "keywords",
    [
        {"k": 4, "center": True, "scale": True},
        {"variance": 0.2, "center": True},
        {"k": 3, "which": "smallest"},
        {"k": 3, "method": "subspace", "tol": 1e-6},
        {"k": 3, "method": "gesvd"},
    ],
)
def test_svds_options(cupy, matrix, keywords):
    result, expected = (rf.svds(matrix, device=each, **keywords) for each in ("cuda", "cpu"))
    assert_allclose(result.s, expected.s, rtol=1e-7)
    assert_allclose(result.variance_shares, expected.variance_shares, rtol=1e-6)


def test_svds_of_cupy_input(cupy):
    result = rf.svds(cupy.asarray(GAUSSIAN), 4, center=True, method="lanczos")
    wider = rf.svds(cupy.asarray(GAUSSIAN), 7, center=result.center, init=result.extend(7))
    for array in (*wider, wider.residuals, wider.center):
        assert isinstance(array, cupy.ndarray)
    expected = np.linalg.svd(GAUSSIAN - GAUSSIAN.mean(axis=0), compute_uv=False)
    assert_allclose(wider.s.get(), expected[:7])
    assert "7 of 7" in repr(wider)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_cupy_sparse_input(cupy, layout):
    real_only(cupy)
    import cupyx.scipy.sparse
    from cupyx.scipy.sparse.linalg import aslinearoperator as gpu_operator

    matrix = cupyx.scipy.sparse.csr_matrix(sp.csr_matrix(SPARSE)).asformat(layout)
    for given in (matrix, gpu_operator(matrix)):
        assert_allclose(rf.svds(given, 4).s.get(), rf.svds(SPARSE, 4).s)
    scores = PCA(3, scale=True).fit(matrix).transform(matrix)
    assert_allclose(scores.get(), PCA(3, scale=True).fit_transform(SPARSE), atol=1e-5)
    expected = rf.complete(SPARSE, "als", lam=1, rank=3).fill()
    assert_allclose(rf.complete(matrix, "als", lam=1, rank=3).fill().get(), expected, atol=1e-6)


def test_the_same_call_twice_gives_the_same_bits(cupy):
    first, second = (rf.svds(SPARSE, 5, device="cuda") for _ in range(2))
    assert_array_equal(first.u, second.u)


@pytest.mark.parametrize("size", [40, 400])
@pytest.mark.parametrize("which", ["LM", "SA", "BE"])
def test_eigsh(cupy, which, size):
    matrix = SPARSE[:size, :size] + SPARSE[:size, :size].T
    expected, dense = rf.eigsh(matrix.toarray(), 4, which, method="dense"), matrix.toarray()
    on_gpu = cupy.asarray(dense)
    assert_allclose(rf.eigsh(matrix, 4, which, device="cuda").values, expected.values)
    assert_allclose(rf.eigsh(on_gpu, 4, which).vectors.get(), expected.vectors, atol=1e-4)
    by_function = rf.eigsh(lambda x: on_gpu @ x, 4, which, n=size, device="cuda")
    assert_allclose(by_function.values, expected.values)


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (PCA(3, scale=True, whiten=True), GAUSSIAN),
        (PCA(3), DATA),
        (TruncatedSVD(3), GAUSSIAN),
    ],
)
def test_estimators(cupy, estimator, data):
    expected = estimator.set_params(device=None).fit_transform(data)
    restored = estimator.inverse_transform(expected)
    assert_allclose(estimator.fit_transform(cupy.asarray(data)).get(), expected, atol=1e-4)
    scores = estimator.transform(cupy.asarray(data))
    assert_allclose(estimator.inverse_transform(scores).get(), restored, atol=1e-4)
    assert type(estimator.components_) is np.ndarray
    estimator.set_params(device="cuda")
    assert_allclose(estimator.fit(data).transform(data), expected, atol=1e-4)


def test_the_commands_take_a_device(cupy, run, tmp_path):
    square = GAUSSIAN[:20, :20]
    np.savetxt(tmp_path / "in.csv", square + square.T, delimiter=",")
    for command in ("svd", "eigs", "pca"):
        code, on_gpu, _ = run(command, "in.csv", "-k", 2, "--device", "cuda")
        assert code == 0
        assert on_gpu.splitlines()[-2:] == run(command, "in.csv", "-k", 2)[1].splitlines()[-2:]


@pytest.mark.parametrize(
    "call",
    [
        lambda: rf.eigs(GAUSSIAN[:300], 2, device="cuda"),
        lambda: rf.eigsh(np.eye(9), 2, sigma=0.5, device="cuda"),
        lambda: rf.svds(SPARSE, 2, method="arpack", device="cuda"),
        lambda: rf.svds(aslinearoperator(SPARSE), 2, device="cuda"),
        lambda: rf.complete(DATA, "svt", svd="arpack", device="cuda"),
    ],
)
def test_what_needs_the_cpu_is_refused(cupy, call):
    with pytest.raises(rf.DeviceError, match="device"):
        call()


def test_a_nan_is_found(cupy):
    with pytest.raises(rf.InputError, match="row 0, column 0 is NaN"):
        rf.svds(cupy.asarray(np.where(np.eye(30), np.nan, 1)), 2)


def test_without_the_extra(monkeypatch, run, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", None)
    (tmp_path / "in.csv").write_text("1,2,3,4\n2,,6,8\n")
    code, _, errors = run("complete", "in.csv", "--device", "cuda")
    assert code == 2
    assert "`gpu` extra" in errors


def test_without_a_gpu(monkeypatch):
    def fail():
        raise RuntimeError("cudaErrorNoDevice")

    null = types.SimpleNamespace(null=types.SimpleNamespace(synchronize=fail))
    fake = types.SimpleNamespace(cuda=types.SimpleNamespace(Stream=null))
    monkeypatch.setitem(sys.modules, "cupy", fake)
    monkeypatch.setitem(sys.modules, "numba_cuda", fake)
    with pytest.raises(rf.DeviceError, match=r"no usable NVIDIA GPU \(cudaErrorNoDevice\)"):
        rf.svds(SPARSE, device="cuda")


def test_too_little_memory(cupy):
    real_only(cupy)
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + 2**20)
    try:
        with pytest.raises(rf.DeviceError, match="too little memory"):
            rf.svds(np.ones((9000, 2000)), 2, device="cuda")
    finally:
        pool.set_limit(0)


def test_a_stream_of_the_callers(cupy):
    real_only(cupy)
    with cupy.cuda.Stream(non_blocking=True):
        values = rf.svds(cupy.asarray(GAUSSIAN) * 2, 3).s.get()
    assert_allclose(values, 2 * rf.svds(GAUSSIAN, 3).s)
