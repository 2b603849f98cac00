import numpy as np
import pytest
from helpers import error, estimate, low_rank, ratings, rmse
from numpy.testing import assert_allclose

import rankfill as rf


def test_one_lam_means_the_same_as_in_soft_impute():
    _, data = low_rank(noise=0.5)
    als = rf.complete(data, rf.ALS(5), rank=30, center=False, tol=1e-12)
    assert error(estimate(als), estimate(rf.complete(data, rf.SoftImpute(5), tol=1e-7))) < 1e-4


def test_weighted_fit_is_stationary():
    _, data = low_rank(noise=0.5)
    weights = np.random.default_rng(1).uniform(0.1, 5, data.shape)
    fit = rf.complete(data + 7, rf.ALS(4), rank=3, weights=weights, tol=1e-14)
    gradient = np.nan_to_num(weights * (data + 7 - estimate(fit)))
    assert_allclose(gradient @ fit.vt.T, 4 * fit.u, atol=1e-4)
    assert_allclose(gradient.T @ fit.u, 4 * fit.vt.T, atol=1e-4)
    # Each row's offset balances its errors under one shared ridge.
    penalties = gradient.sum(axis=1) / fit.row_offset
    assert_allclose(penalties, np.median(penalties), rtol=0.02)


def test_a_cell_of_weight_zero_has_no_say_and_stays_observed():
    _, data = low_rank(noise=0.1)
    spoiled, weights = data.copy(), np.ones(data.shape)
    hole = tuple(np.argwhere(np.isnan(data))[0])
    spoiled[hole], weights[hole] = 1e6, 0
    fit = rf.complete(spoiled, rf.ALS(1), rank=3, weights=weights)
    assert_allclose(estimate(fit), estimate(rf.complete(data, rf.ALS(1), rank=3)), atol=1e-9)
    assert fit.fill()[hole] == 1e6


@pytest.mark.parametrize("lam", [None, 0, 1e-7])
def test_recovers_low_rank_plus_offsets(lam):
    truth, data = low_rank()
    offsets = np.add.outer(np.linspace(-5, 5, 60), np.linspace(10, 40, 50))
    fit = rf.complete(data + offsets, rf.ALS(lam), rank=3)
    assert error(fit.fill() - offsets, truth) < 1e-5


@pytest.mark.parametrize("method", ["auto", "als", "soft-impute"])
def test_chosen_penalty_beats_the_baseline_and_scores_itself_honestly(method):
    data, test = ratings()
    fit = rf.complete(data, method)
    assert rmse(fit, test) < 0.9 * fit.baseline_rmse
    assert fit.heldout_rmse == pytest.approx(rmse(fit, test), rel=0.1)


@pytest.mark.parametrize(
    "weights", [-np.ones((60, 50)), np.ones((3, 3)), np.ones(9), np.zeros((60, 50))]
)
def test_bad_weights(weights):
    with pytest.raises(rf.InputError, match="weight"):
        rf.complete(low_rank()[1], "als", weights=weights)


@pytest.mark.parametrize("weighted", [False, True])
def test_rows_solved_in_tiles_end_as_those_solved_whole(weighted, monkeypatch):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(700, 3)) @ rng.normal(size=(3, 45)) + rng.normal(size=(700, 45))
    data[rng.random(data.shape) < 0.3] = np.nan
    settings = {"rank": 5, "weights": rng.random(data.shape) + 0.5 if weighted else None}
    whole = rf.complete(data, rf.ALS(3), **settings)
    monkeypatch.setattr("rankfill.backends.cpu.sparse._TILE_BYTES", 2**13)
    monkeypatch.setattr("rankfill.backends.cpu.sparse._TILED_ROWS", 16)
    tiled = rf.complete(data, rf.ALS(3), **settings)
    assert 0 < np.abs(tiled.fill() - whole.fill()).max() < 1e-9
    assert tiled.objective == pytest.approx(whole.objective, rel=1e-12)
