import numpy as np
import pytest
import scipy.sparse as sp
from helpers import error, estimate, low_rank, ratings, shrink
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rankfill as rf


def optimum(data, lam, iterations=3000):
    current = np.zeros(data.shape)
    for _ in range(iterations):
        current = shrink(current + np.nan_to_num(data - current), lam)
    return current


def objective(data, matrix, lam):
    return np.nansum((data - matrix) ** 2) / 2 + lam * np.linalg.norm(matrix, "nuc")


def true_gap(data, matrix, lam):
    residual = np.nan_to_num(data - matrix)
    dual = residual * min(1, lam / np.linalg.norm(residual, 2))
    return 1 - (np.nansum(dual * data) - np.sum(dual**2) / 2) / objective(data, matrix, lam)


@pytest.mark.parametrize("svd", ["auto", "subspace", "gesvd", "gesdd", "arpack", "randomized"])
@pytest.mark.parametrize(("shape", "lam"), [((10, 10), 1.0), ((40, 30), 3.0)])
def test_every_engine_reaches_the_optimum(svd, shape, lam):
    _, data = low_rank(shape, noise=0.5)
    fit, best = rf.complete(data, rf.SoftImpute(lam, svd=svd), tol=1e-6), optimum(data, lam)
    assert error(estimate(fit), best) < 1e-4
    assert fit.objective == pytest.approx(objective(data, best, lam), rel=1e-9)
    assert fit.rank == np.linalg.matrix_rank(best, 1e-9)


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
@given(
    st.tuples(st.integers(2, 70), st.integers(2, 70)),
    st.floats(0.02, 1.2),
    st.floats(0.3, 1.0),
    st.integers(0, 99),
)
def test_the_certificate_bounds_the_true_gap(shape, strength, share, seed):
    _, data = low_rank(shape, 2, share, noise=0.5, seed=seed)
    data[0, 0] = 1
    lam = strength * np.linalg.norm(np.nan_to_num(data), 2)
    fit = rf.complete(data, rf.SoftImpute(lam))
    assert true_gap(data, (fit.u * fit.s) @ fit.vt, lam) - 1e-12 <= fit.gap <= 1e-4


@pytest.mark.parametrize(("dtype", "tol"), [(np.float32, 1e-4), (np.float64, 1e-9)])
def test_grows_the_rank_on_ratings(dtype, tol):
    data = ratings()[0] - 3
    fit = rf.complete(data.astype(dtype), rf.SoftImpute(6), tol=tol)
    assert fit.rank > 32
    assert true_gap(data, estimate(fit).astype(float), 6) < 1.1 * tol


@pytest.mark.parametrize("lam", [1e-1, 1e-3, 1e-6])
def test_a_tiny_penalty_from_a_cold_start(lam):
    truth, data = low_rank((150, 120), 4, 0.4)
    fit = rf.complete(data, rf.SoftImpute(lam), max_iter=300)
    assert fit.rank == 4
    assert error(estimate(fit), truth) < lam / 20


def test_a_binding_cap_is_stationary_and_reports_its_gap():
    _, data = low_rank(rank=5, noise=0.5)
    fit = rf.complete(data, rf.SoftImpute(2), rank=2)
    residual = np.nan_to_num(data - estimate(fit))
    assert (fit.rank, fit.converged) == (2, True)
    assert fit.gap > 0.1
    assert_allclose(residual @ fit.vt.T, 2 * fit.u, atol=2e-3)


def test_lambda_max_is_where_the_rank_reaches_zero():
    _, data = low_rank(noise=0.5)
    top = rf.lambda_max(data)
    assert top == pytest.approx(np.linalg.norm(np.nan_to_num(data), 2), rel=1e-10)
    assert rf.complete(data, "soft-impute", lam=0.99 * top).rank == 1
    fit = rf.complete(data, "soft-impute", lam=1.01 * top)
    assert (fit.rank, fit.u.shape, fit.predict(0, 0)) == (0, (60, 0), 0)


def test_path_is_warm_started_and_in_the_order_given():
    _, data = low_rank(noise=0.5)
    lams = [4.0, 10.0, 3.9]
    path = rf.soft_impute_path(data, lams)
    for fit, lam in zip(path, lams, strict=True):
        assert true_gap(data, estimate(fit), lam) <= 1e-4
    cold = rf.complete(data, rf.SoftImpute(3.9))
    assert path[2].history[0].objective < cold.history[0].objective
    ranks = [fit.rank for fit in rf.soft_impute_path(data, 5, center=True)]
    assert ranks == sorted(ranks)
    assert ranks[0] == 0 < ranks[-1]


@pytest.mark.parametrize("svd", ["auto", "gesdd"])
@pytest.mark.parametrize("lam", [1.5, 5.0, 25.0])
def test_constrained_form_equals_the_penalised_one(lam, svd):
    _, data = low_rank((40, 30), noise=0.5, share=0.8)
    best = optimum(data, lam)
    tau = np.linalg.norm(best, "nuc")
    fit = rf.complete(data, rf.SoftImpute(tau=tau, svd=svd))
    assert fit.s.sum() <= tau * (1 + 1e-12)
    assert fit.settings["lam"] == pytest.approx(lam, rel=5e-3)
    assert error(estimate(fit), best) < 2e-3


def test_a_slack_bound_fits_exactly():
    truth, data = low_rank()
    fit = rf.complete(data, rf.SoftImpute(tau=3 * np.linalg.norm(truth, "nuc")))
    assert error(estimate(fit), truth) < 1e-3


def test_debias_refits_the_values_by_least_squares():
    _, data = low_rank(noise=0.3)
    seen, biased = ~np.isnan(data), rf.complete(data, rf.SoftImpute(8))
    design = np.column_stack(
        [np.outer(u, v)[seen] for u, v in zip(biased.u.T, biased.vt, strict=True)]
    )
    expected = np.linalg.lstsq(design, data[seen])[0]
    assert_allclose(rf.complete(data, rf.SoftImpute(8, debias=True)).s, expected, rtol=1e-8)


def test_biscale_gives_rows_and_columns_mean_zero_and_variance_one():
    rng = np.random.default_rng(0)
    data = low_rank(noise=1)[1] * rng.uniform(1, 9, 50) * rng.uniform(1, 9, (60, 1)) + 70
    fit = rf.complete(data, rf.SoftImpute(3), center="both", scale="both")
    offsets, scales = (
        np.add.outer(fit.row_offset, fit.col_offset),
        np.outer(fit.row_scale, fit.col_scale),
    )
    standard = (data - offsets) / scales
    for axis in (0, 1):
        assert_allclose(np.nanmean(standard, axis), 0, atol=1e-6)
        assert_allclose(np.nanmean(standard**2, axis), 1, atol=1e-6)
    assert true_gap(standard, (fit.u * fit.s) @ fit.vt, 3) <= 1e-4
    assert_allclose(estimate(fit), offsets + scales * ((fit.u * fit.s) @ fit.vt))


@pytest.mark.parametrize("convert", [np.asarray, sp.csc_array])
def test_soft_svd(convert):
    matrix = np.nan_to_num(low_rank((150, 120), noise=1)[1])
    u, s, vt = rf.soft_svd(convert(matrix), 20)
    assert error((u * s) @ vt, shrink(matrix, 20)) < 1e-7
    assert_allclose(rf.soft_svd(convert(matrix), 20, rank=2)[1], s[:2])
    with pytest.raises(rf.InputError, match="complete"):
        rf.soft_svd(low_rank()[1], 1)


def test_a_slack_bound_under_a_cap_is_least_squares():
    _, data = low_rank(noise=0.5)
    fit, free = (
        rf.complete(data, rf.SoftImpute(tau=1e6), rank=3),
        rf.complete(data, "niht", rank=3, tol=1e-10),
    )
    assert error(estimate(fit), estimate(free)) < 1e-3


@pytest.mark.parametrize("job", [rf.soft_impute_path, rf.cross_validate])
def test_several_fits_refuse_one_checkpoint(job, tmp_path):
    with pytest.raises(rf.InputError, match="several fits"):
        job(np.eye(6), checkpoint=tmp_path / "part")
