"""What a fit offers afterwards: new rows, recommendations, intervals and cross-validation."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import METHODS, error, estimate, low_rank, ratings
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf

TRUTH, EXACT = low_rank((160, 40), 3, 0.6)
NOISY = low_rank((160, 40), 3, 0.6, noise=0.3)[1]


@pytest.mark.parametrize("method", METHODS)
def test_new_rows_of_exact_data(method):
    filled = rf.complete(EXACT[:120], method).transform(EXACT[120:])
    assert error(filled, TRUTH[120:]) < 5e-3
    assert_array_equal(filled[~np.isnan(EXACT[120:])], EXACT[120:][~np.isnan(EXACT[120:])])


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "als", "lam": 3},
        {"method": "als", "lam": 1, "scale": "columns"},
        {"method": "als", "lam": 1, "scale": "rows"},
        {"method": "soft-impute", "lam": 3},
        {"method": "soft-impute", "lam": 1, "center": "both", "scale": "both"},
    ],
)
def test_the_fits_own_rows_come_back_as_fitted(settings):
    data = NOISY + np.arange(160)[:, None] % 5
    fit = rf.complete(data, tol=1e-8, max_iter=5000, **settings)
    assert_allclose(fit.transform(data), fit.fill(), atol=2e-3)


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
@pytest.mark.parametrize("method", ["auto", "als", "niht"])
def test_new_users_are_served_nearly_as_well_as_fitted_ones(method):
    data, test = ratings()
    folded = rf.complete(data[:300], method).transform(data[300:])
    whole = rf.complete(data, method).fill()[300:]
    ours, theirs = (np.nanmean((each - test[300:]) ** 2) ** 0.5 for each in (folded, whole))
    assert ours < 1.05 * theirs


@pytest.mark.parametrize("method", ["auto", "als"])
def test_a_new_row_depends_on_no_other(method):
    fit = rf.complete(NOISY[:120], method)
    assert_allclose(fit.transform(NOISY[130]), fit.transform(NOISY[120:])[10], atol=1e-5)
    assert_allclose(fit.transform([np.nan] * 40), np.nanmean(NOISY[:120], axis=0), atol=0.5)


def test_new_rows_in_every_form():
    names = [f"c{k}" for k in range(40)]
    frame = pd.DataFrame(NOISY, columns=names).assign(note="x")
    fit, new = rf.complete(frame[:120], "als", lam=1), frame[120:]
    expected = fit.transform(NOISY[120:])
    shuffled = fit.transform(new[new.columns[::-1]])
    assert list(shuffled.columns) == list(new.columns[::-1])
    assert_allclose(shuffled[names], expected)
    assert_allclose(fit.transform(pl.from_pandas(new)).drop("note").to_numpy(), expected)
    assert_allclose(fit.transform(new[names].iloc[0].dropna().to_dict()), expected[0])
    rows, cols = np.nonzero(~np.isnan(NOISY[120:]))
    assert_allclose(fit.transform(sp.coo_array((NOISY[120:][rows, cols], (rows, cols)))), expected)
    with pytest.raises(rf.InputError, match="no column 'other'"):
        fit.transform(new.assign(other=1.0))
    with pytest.raises(rf.InputError, match="have 3 columns, but the fit 40"):
        fit.transform(np.ones((2, 3)))


def test_recommends_for_a_new_user_by_id():
    data = ratings()[0]
    rows, cols = np.nonzero(~np.isnan(data))
    fit = rf.complete(rf.Entries.from_ids(rows, [f"film {k}" for k in cols], data[rows, cols]))
    with pytest.warns(rf.DataWarning, match="1 of 3 entries have an unseen column"):
        new = fit.fold_in(rf.Entries.from_ids(["ann"] * 3, ["film 3", "film 9", "?"], [5, 1, 3]))
    best = new.recommend("ann", n=300)
    assert len(best) == 248
    assert not {"film 3", "film 9"} & set(best)
    assert (np.diff(new.predict("ann", best)) <= 1e-12).all()
    assert np.less(*new.interval("ann", best)).all()
    with pytest.warns(rf.DataWarning, match="1 of 2 rows are unseen"):
        assert [len(each) for each in fit.recommend([0, "nobody"], 4)] == [4, 4]


def test_recommendations_are_the_best_unobserved_columns():
    data = NOISY.copy()
    data[0], data[1] = TRUTH[0], TRUTH[1]
    data[0, 5] = np.nan
    fit = rf.complete(data, "als", lam=1)
    found, scores = fit.recommend(np.arange(160), n=3), np.where(np.isnan(data), estimate(fit), -99)
    assert (found[0].tolist(), found[1].tolist()) == ([5], [])
    assert_array_equal(found[2:], np.argsort(-scores)[2:, :3])
    assert_array_equal(fit.recommend(7, n=3), found[7])


@pytest.mark.parametrize("n", [1, 7, 40, 300])
def test_recommendations_from_a_wide_catalogue_are_those_of_a_full_sort(n):
    rng = np.random.default_rng(n)
    data = np.where(rng.random((420, 5003)) < 0.01, rng.normal(3, 1, (420, 5003)), np.nan)
    data[0], data[1] = rng.normal(3, 1, 5003), np.nan
    data[0, [2, 2500, 5002]] = data[:, 2500] = np.nan
    with warnings.catch_warnings(action="ignore"):
        fit = rf.complete(data, rf.ALS(1), rank=3, max_iter=2, bounds=(None, None))
    scores = np.where(np.isnan(data), fit.fill(), -np.inf)
    for found, own in zip(fit.recommend(n=n), scores, strict=True):
        best = -np.sort(-own[own > -np.inf])[:n]
        assert len(set(found)) == len(best)
        assert_allclose(own[found], best, rtol=1e-12)


@pytest.mark.parametrize(
    "method",
    [
        "auto",
        "bayes",
        "als",
        rf.ALS(2),
        "soft-impute",
        rf.NIHT(rank=3),
        "gauss-newton",
        rf.SVT(noise=0.5),
    ],
)
def test_intervals_cover_new_observations(method):
    truth, data = low_rank((300, 100), 3, 0.4, noise=0.5)
    fit, holes = rf.complete(data, method), np.isnan(data)
    fresh = (truth + np.random.default_rng(9).normal(0, 0.5, truth.shape))[holes]
    for level in (0.5, 0.9):
        low, high = fit.interval(*np.nonzero(holes), level=level)
        assert np.mean((low <= fresh) & (fresh <= high)) == pytest.approx(level, abs=0.06)


def test_an_empty_row_gets_a_wide_interval():
    data = NOISY.copy()
    data[0] = np.nan
    with pytest.warns(rf.DataWarning, match="row 0"):
        fit = rf.complete(data)
    low, high = fit.interval([[0], [1]], np.arange(40))
    assert np.mean(high[0] - low[0]) > 3 * np.mean(high[1] - low[1])
    with pytest.raises(rf.InputError, match="level"):
        fit.interval(0, 0, level=90)


@pytest.mark.parametrize("method", ["bayes", rf.ALS(2)])
def test_a_pickled_fit_serves_alike(method):
    fit = rf.complete(NOISY, method)
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.interval(3, 4), fit.interval(3, 4))
    assert_array_equal(copy.transform(NOISY[:2]), fit.transform(NOISY[:2]))


def test_cross_validation_never_sees_what_it_scores():
    data = np.random.default_rng(0).normal(size=(40, 30))
    overfitted = rf.cross_validate(data, "als", lam=0.5, folds=4)
    assert overfitted.rmse > overfitted.baseline_rmse > 0.95
    errors = overfitted.predictions - data.ravel()
    assert overfitted.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert overfitted.mae == pytest.approx(np.abs(errors).mean())
    assert "4 folds" in repr(overfitted)


def test_cross_validation_of_a_table_is_in_standard_deviations():
    first, second = (rf.cross_validate(NOISY * units) for units in (1, np.arange(1, 41) ** 2))
    assert first.standardised
    assert first.rmse == pytest.approx(second.rmse)
    assert first.rmse < 0.4 * first.baseline_rmse


def test_a_new_row_with_too_few_entries_is_not_certain():
    with pytest.warns(rf.DataWarning, match="row 0 do not determine rank 3"):
        new = rf.complete(EXACT).fold_in({0: TRUTH[0, 0], 1: TRUTH[0, 1]})
    low, high = new.interval(0, np.arange(40))
    assert np.mean((low <= TRUTH[0]) & (TRUTH[0] <= high)) > 0.85


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
def test_intervals_allow_for_columns_of_few_entries():
    truth = low_rank((8, 400), 2, 1.0, noise=1.0)[1]
    holes = np.random.default_rng(3).random(truth.shape) < 0.2
    low, high = rf.complete(np.where(holes, np.nan, truth)).interval(*np.nonzero(holes))
    assert 0.82 < np.mean((low <= truth[holes]) & (truth[holes] <= high)) < 0.96


def test_a_frames_row_and_a_column_of_nulls():
    frame = pd.DataFrame(NOISY[:, :6], columns=list("abcdef")).assign(note="x")
    fit = rf.complete(frame, "als", lam=1)
    assert_allclose(fit.transform(frame.iloc[3]), fit.transform(NOISY[3, :6]))
    assert fit.transform(pl.DataFrame({"a": [1.0], "b": [None]}))["b"].null_count() == 0
    with pytest.raises(rf.InputError, match="no new rows"):
        fit.transform(frame[:0])
