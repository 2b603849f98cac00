import numpy as np
import pandas as pd
import pytest
from helpers import error, estimate, low_rank, ratings, rmse
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf


def test_beats_als_with_its_penalty_tuned_on_the_test_entries():
    data, test = ratings()
    tuned = min(rmse(rf.complete(data, rf.ALS(lam)), test) for lam in (3, 5, 8, 12))
    assert rmse(rf.complete(data, "bayes"), test) < tuned


def test_the_pattern_informs_the_prior():
    """Each row has mostly seen the columns of its own group, and has few entries."""
    rng = np.random.default_rng(0)
    users, items = rng.integers(0, 4, 1500), rng.integers(0, 4, 80)
    truth = rng.normal(size=(4, 80))[users]
    seen = rng.random(truth.shape) < np.where(users[:, None] == items, 0.3, 0.01)
    data = np.where(seen, truth + rng.normal(0, 1.5, truth.shape), np.nan)[seen.any(axis=1)]
    informed, blind = (rf.complete(data, "bayes", pattern=width) for width in (48, 0))
    assert informed.heldout_rmse < 0.99 * blind.heldout_rmse


def test_learns_each_columns_noise():
    truth, data = low_rank((600, 20), 2, 0.7)
    noise = np.where(np.arange(20) < 10, 0.1, 1.0)
    fit = rf.complete(data + noise * np.random.default_rng(1).normal(size=data.shape), "bayes")
    low, high = fit.interval(*np.indices(truth.shape), level=0.6827)
    reach = np.mean(high - low, axis=0, where=np.isnan(data)) / 2
    assert_allclose(np.median(reach.reshape(2, 10), axis=1), [0.1, 1.0], atol=0.05)
    assert error(fit.fill()[np.isnan(data)], truth[np.isnan(data)]) < 0.12


@pytest.mark.parametrize("side", ["row", "col"])
def test_features_predict_lines_with_no_entries(side):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 3))
    truth = features @ rng.normal(size=(3, 40))
    data = np.where(rng.random(truth.shape) < 0.5, truth + rng.normal(0, 0.3, truth.shape), np.nan)
    data[:20] = np.nan
    given = {f"{side}_features": features * [1, 1000, 1] + 5}
    filled = rf.complete(data if side == "row" else data.T, "bayes", pattern=0, **given).fill()
    assert error((filled if side == "row" else filled.T)[:20], truth[:20]) < 0.2


def test_features_are_matched_by_id_and_serve_new_rows():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(200, 2)), [f"u{k}" for k in range(200)], ["age", "x"])
    truth = features @ pd.DataFrame(rng.normal(size=(2, 15)), ["age", "x"])
    data = (truth + rng.normal(0, 0.2, truth.shape)).mask(rng.random(truth.shape) < 0.4)
    fit = rf.complete(data[:180], row_features=features[::-1])
    new = fit.transform(data[180:] * np.nan, row_features=features[["x", "age"]])
    assert error(new.to_numpy(), truth[180:].to_numpy()) < 0.15
    with pytest.raises(rf.InputError, match="'name' is not"):
        rf.complete(data, row_features=features.assign(name="a"))
    with pytest.raises(rf.InputError, match="have 5 rows, but need 200"):
        rf.complete(data, row_features=np.ones((5, 2)))
    with pytest.raises(rf.InputError, match="takes no features"):
        rf.complete(data, "als", row_features=features)


def test_takes_more_factors_when_the_data_fills_them():
    truth, data = low_rank((250, 250), 40, 0.7, noise=1.0)
    fit = rf.complete(data, "bayes")
    assert fit.settings["factors"] > 40
    assert error(estimate(fit), truth) < 0.15


def test_rank_is_a_cap():
    assert rf.complete(ratings()[0], "bayes", rank=2).rank == 2


def test_weights_discount_bad_entries():
    truth, data = low_rank((80, 60), 2, 0.7, noise=0.05)
    bad = np.random.default_rng(1).random(data.shape) < 0.2
    data = data + bad * np.random.default_rng(2).normal(0, 3, data.shape)
    fit = rf.complete(data, "bayes", weights=np.where(bad, 1e-4, 1))
    assert error(estimate(fit), truth) < 0.05


def test_imputations_vary_as_much_as_they_err():
    rng, (truth, data) = np.random.default_rng(1), low_rank((300, 12), 2, 0.7)
    full = truth + rng.normal(0, 0.5, truth.shape)
    holes, frame = np.isnan(data), pd.DataFrame(np.where(np.isnan(data), np.nan, full))
    fit = rf.complete(frame)
    tables = np.array([table.to_numpy() for table in fit.imputations(10)])
    assert_array_equal(tables[3][~holes], full[~holes])
    squared_error = np.mean((fit.fill().to_numpy() - full)[holes] ** 2)
    assert tables.var(axis=0, ddof=1)[holes].mean() == pytest.approx(squared_error, rel=0.15)
    with pytest.raises(rf.InputError, match=r"keep=40"):
        fit.imputations(40)
    assert len(rf.complete(frame, rf.Bayes(keep=40)).imputations(40)) == 40


def test_a_time_limit_leaves_a_usable_fit():
    data, test = ratings()
    with pytest.warns(rf.ConvergenceWarning, match="time_limit"):
        fit = rf.complete(data, "bayes", time_limit=1e-9)
    assert rmse(fit, test) < np.nanstd(test)
    assert np.less(*fit.interval(0, 0))
