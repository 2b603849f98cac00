import numpy as np
import pandas as pd
import pytest
from helpers import error, estimate, low_rank, ratings
from numpy.testing import assert_allclose
from sklearn import datasets

import rankfill as rf


def hide(table, share=0.2):
    return np.where(np.random.default_rng(0).random(table.shape) < share, np.nan, table)


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "diabetes", "iris"])
def test_beats_column_means_on_real_tables(name):
    table = getattr(datasets, f"load_{name}")().data
    data, spread = hide(table), table.std(axis=0)
    means = np.where(np.isnan(data), np.nanmean(data, axis=0), data)
    ours, theirs = (np.linalg.norm((f - table) / spread) for f in (rf.complete(data).fill(), means))
    assert ours < 0.87 * theirs


def test_metres_or_millimetres():
    data = hide(datasets.load_wine().data)
    units = np.where(np.arange(13) % 2, 1000, 1e-3)
    assert_allclose(rf.complete(data * units).fill(), rf.complete(data).fill() * units, rtol=1e-6)


@pytest.mark.parametrize(("shape", "rank"), [((60, 50), 3), ((300, 20), 2), ((400, 400), 40)])
def test_recovers_exact_low_rank(shape, rank):
    truth, data = low_rank(shape, rank, share=0.7)
    fit = rf.complete(data)
    assert error(fit.fill(), truth) < 1e-5
    assert (fit.method, fit.rank) == ("gauss-newton", rank)


def test_nears_the_error_of_knowing_the_rank():
    truth, data = low_rank((200, 150), 5, 0.3, noise=0.5)
    told = rf.complete(data, "niht", rank=5)
    assert error(estimate(rf.complete(data)), truth) < 1.2 * error(estimate(told), truth)


def test_ratings_stay_on_their_scale():
    fit = rf.complete(ratings()[0])
    assert fit.bounds == (1, 5) == (fit.fill().min(), fit.fill().max())
    assert "rating scale" in repr(fit)


def test_pure_noise_gets_about_the_mean():
    data = hide(np.random.default_rng(1).normal(size=(200, 30)))
    with pytest.warns(rf.DataWarning, match="does not beat the baseline"):
        assert rf.complete(data).fill()[np.isnan(data)].std() < 0.25


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2), (5, 3), (3, 40)])
@pytest.mark.parametrize("seed", range(3))
def test_tiny_tables(shape, seed):
    _, data = low_rank(shape, 1, 0.8, 0.1, seed)
    data[0, 0] = 1
    assert np.abs(rf.complete(data).fill()).max() <= 5 * np.nanmax(np.abs(data))


@pytest.mark.parametrize("seed", range(12))
def test_a_column_with_one_entry_does_not_upset_the_search(seed):
    data = np.column_stack([low_rank((60, 12), 2, 0.8, 0.1)[1] * 1e4 + 1e5, [1e-3] + [np.nan] * 59])
    fit = rf.complete(data, seed=seed)
    assert fit.heldout_rmse < 0.5 * fit.baseline_rmse


@pytest.mark.filterwarnings("ignore:Low rank does not beat")
def test_a_flag_beside_scores_is_no_rating_scale():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(1, 11, (200, 6)), rng.integers(0, 2, 200)])
    assert rf.complete(hide(table)).fill()[:, -1].max() < 1.1


def test_a_sliders_ratings_are_a_scale_too():
    data = hide(np.tanh(low_rank((400, 20), 2, 1.0, noise=1.0)[1]) * 10)
    assert rf.complete(data).bounds == (np.nanmin(data), np.nanmax(data))


def test_an_exact_table_in_mixed_units_with_large_means():
    truth = (low_rank((300, 25), 3)[0] + 100) * np.geomspace(1e-3, 1e4, 25)
    fit = rf.complete(hide(truth))
    assert np.abs((fit.fill() - truth) / truth.std(axis=0)).max() < 1e-5


def test_an_exact_matrix_of_few_levels():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 6, (3, 40))[rng.integers(0, 3, 90)].astype(float)
    assert_allclose(rf.complete(hide(truth)).fill(), truth, atol=1e-6)


def test_warns_of_too_few_entries():
    data = np.full((30, 30), np.nan)
    lines = np.arange(30)
    data[lines, lines], data[lines, lines - 1] = np.random.default_rng(0).normal(size=(2, 30))
    with pytest.warns(rf.DataWarning, match="60 entries are too few"):
        rf.complete(data)


def test_says_what_it_chose_and_why():
    text = repr(rf.complete(hide(datasets.load_wine(as_frame=True).data)))
    for part in ("bayes", "different units", "against", "column means alone"):
        assert part in text


@pytest.mark.parametrize("seed", range(3))
def test_exact_data_with_a_block_or_all_but_a_band_missing(seed):
    truth, (i, j) = low_rank((100, 80), 3, seed=seed)[0], np.indices((100, 80))
    assert error(rf.complete(np.where((i >= 50) & (j >= 40), np.nan, truth)).fill(), truth) < 1e-8
    # Where Gauss-Newton cannot shed a spare rank, Bayes takes over.
    banded = np.where(np.abs(i / 100 - j / 80) > 0.2, np.nan, truth)
    assert error(rf.complete(banded).fill(), truth) < 2e-3


@pytest.mark.filterwarnings("ignore:Low rank does not beat")
@pytest.mark.parametrize("seed", range(12))
def test_outliers_in_exact_data_do_not_pass_for_rank(seed):
    truth, data = low_rank((100, 80), 3, 0.4, seed=seed)
    data.flat[np.random.default_rng(seed).choice(np.flatnonzero(~np.isnan(data)), 5)] += 100
    holes = np.isnan(data)
    assert error(rf.complete(data).fill()[holes], truth[holes]) < 0.9


@pytest.mark.parametrize("method", ["auto", "bayes", "als"])
def test_mixed_units_with_some_nearly_empty_columns(method):
    table = datasets.load_wine().data
    data = hide(table, 0.1)
    data[np.arange(178) % 22 > 0, :4] = np.nan
    errors = (rf.complete(data, method).fill() - table) / table.std(axis=0)
    assert np.sqrt(np.mean(errors[np.isnan(data)] ** 2)) < 1.1


@pytest.mark.parametrize(("observed", "seed"), [(0.08, 0), (0.15, 0), (0.15, 1)])
def test_an_ill_conditioned_matrix_with_ample_entries_is_recovered(observed, seed):
    sample = rf.generate.low_rank((400, 400), 5, condition=1e5, observed=observed, seed=seed)
    fit, hidden = rf.complete(sample.observed), sample.held_out
    assert fit.rank == 5
    assert np.abs(fit.predict(hidden.rows, hidden.cols) - hidden.values).max() < 1e-6


def test_a_narrow_ill_conditioned_matrix_is_recovered():
    sample = rf.generate.low_rank((300, 40), 4, condition=1e5, observed=0.6, seed=1)
    fit, hidden = rf.complete(sample.observed), sample.held_out
    assert np.abs(fit.predict(hidden.rows, hidden.cols) - hidden.values).max() < 1e-6


@pytest.mark.filterwarnings("ignore:Low rank does not beat")
def test_many_weak_directions_get_a_high_rank_and_pure_noise_does_not():
    sample, rng = rf.generate.thesis(100, 50, observed=0.6), np.random.default_rng(0)
    held = sample.held_out
    fits = rf.complete(sample.observed), rf.complete(sample.observed, "bayes")
    ours, bayes = (np.std(fit.predict(held.rows, held.cols) - held.values) for fit in fits)
    assert ours < 0.96 * min(bayes, held.values.std())
    noise = np.where(rng.random((100, 100)) < 0.6, rng.normal(size=(100, 100)), np.nan)
    assert rf.complete(noise).method == "bayes"


def test_weak_directions_that_column_scales_would_hide():
    rng = np.random.default_rng(0)
    u, v = (np.linalg.qr(rng.normal(size=(side, 5)))[0] for side in (300, 200))
    truth = u * np.geomspace(1, 1e-6, 5) @ v.T
    data = np.where(rng.random(truth.shape) < 3 * 5 * 495 / truth.size, truth, np.nan)
    assert error(rf.complete(data).fill(), truth) < 1e-8


def test_a_named_method_that_is_far_worse_than_averages_says_so():
    with pytest.warns(rf.DataWarning, match="far worse than averages"):
        rf.complete(hide(datasets.load_wine().data, 0.25), "soft-impute")


def test_ratings_given_as_a_grid_or_off_their_scale_are_pointed_out():
    rng = np.random.default_rng(0)
    users, films = np.nonzero(rng.random((40, 20)) < 0.5)
    stars = (rng.normal(3, 1, 40)[users] + rng.normal(size=20)[films]).round().clip(1, 5)
    frame = pd.DataFrame({"user": users.astype(str), "film": films.astype(str), "stars": stars})
    with pytest.warns(rf.DataWarning, match="Entries.from_frame"):
        rf.complete(frame)
    fit = rf.complete(rf.Entries.from_frame(frame), "als", bounds=(1, 5))
    with pytest.warns(rf.DataWarning, match="50 at row 0, column '3' lies far outside"):
        fit.fold_in({"3": 50})
    assert [list(each) for each in fit.recommend()] == [list(fit.recommend(u)) for u in fit.row_ids]
