"""What holds for every method: hard cases and the shared keywords."""

import tracemalloc

import numpy as np
import pytest
from helpers import METHODS, error, estimate, low_rank, ratings, rmse
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf

every_method = pytest.mark.parametrize("method", METHODS)
unconverged = pytest.mark.filterwarnings("ignore::rankfill.ConvergenceWarning")


@every_method
@pytest.mark.parametrize(
    ("dtype", "factor"), [(float, 1e-170), (float, -3e170), (np.float32, 1e-25), (np.float32, 1e25)]
)
def test_the_answer_scales_with_the_data(method, dtype, factor):
    truth, data = low_rank()
    filled = rf.complete((data * factor).astype(dtype), method).fill()
    assert error(filled.astype(float) / factor, truth) < 2e-3


@unconverged
@every_method
def test_noisy_answers_scale_too_and_repeat_to_the_bit(method):
    _, data = low_rank(noise=0.5)
    first, again, scaled = (rf.complete(c * data, method, max_iter=40).fill() for c in (1, 1, 1e3))
    assert_array_equal(first, again)
    assert error(scaled / 1e3, first) < 1e-5


@every_method
@pytest.mark.parametrize("value", [5.0, 0.0])
def test_a_constant_matrix(method, value):
    assert_allclose(
        rf.complete(low_rank(share=0.5)[1] * 0 + value, method).fill(), value, atol=5e-3
    )


@every_method
def test_nothing_missing_gives_the_input_back(method):
    truth, _ = low_rank()
    assert_array_equal(rf.complete(truth, method).fill(), truth)


def test_a_value_equal_to_the_mean_stays_observed():
    data = np.array([[1, 2, 3], [2, 2, np.nan], [3, 2, 1]])
    fit = rf.complete(data, rf.SoftImpute(0.5), center="mean", tol=1e-8)
    expected = rf.complete(data - 2 + 1e-12, rf.SoftImpute(0.5), tol=1e-8)
    assert_allclose(estimate(fit), estimate(expected) + 2, atol=1e-6)
    assert fit.filled_mask().sum() == 1


@unconverged
@every_method
def test_empty_rows_and_columns_get_the_baseline(method):
    data = low_rank()[1] + 100
    data[7], data[:, 4] = np.nan, np.nan
    with pytest.warns(rf.DataWarning) as caught:
        fit = rf.complete(data, method, max_iter=50)
    assert ["row 7" in str(caught[0].message), "column 4" in str(caught[1].message)] == [True] * 2
    filled = fit.fill()
    assert_allclose(np.append(filled[7], filled[:, 4]), 100, atol=2)
    assert_allclose(filled[7], estimate(fit)[7])


def test_disconnected_blocks_are_named():
    data = low_rank(share=1)[1]
    data[:30, 25:], data[30:, :25] = np.nan, np.nan
    with pytest.warns(rf.DataWarning, match="2 disconnected blocks.*not determined"):
        rf.complete(data)


@unconverged
@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
@pytest.mark.parametrize("method", [rf.ALS(0.1), rf.NIHT(), rf.SVT(), rf.SoftImpute(1)])
def test_netflix_shape_neither_overflows_nor_becomes_dense(method):
    rng, (height, width) = np.random.default_rng(0), (480_189, 17_770)
    rows, cols = (
        rng.integers(height - 300, height, 20_000),
        rng.integers(width - 100, width, 20_000),
    )
    entries = rf.Entries(rows, cols, (1.0 + rows % 3) * (1 + cols % 2), (height, width))
    tracemalloc.start()
    fit = rf.complete(entries, method, rank=2, max_iter=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6
    assert len(entries) == len(set(zip(rows, cols, strict=True)))
    assert np.isfinite(fit.predict(height - 1, width - 1))


@pytest.mark.filterwarnings("ignore::rankfill.DataWarning")
def test_fill_refuses_what_cannot_fit_in_memory():
    fit = rf.complete(rf.Entries([0], [0], [1.0], (10**6, 10**6)))
    with pytest.raises(rf.InputError, match="predict"):
        fit.fill()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "svd"}, "'svt', 'niht'"),
        ({"rank": 51}, "rank 50 at the most"),
        ({"rank": 0}, "rank must be"),
        ({"rank": 2.5}, "rank must be"),
        ({"tol": -1}, "tol must be"),
        ({"method": "svt", "lam": 1}, "no setting 'lam'"),
        ({"method": "svt", "svd": "qr"}, "'gesvd'"),
        ({"method": "als", "lam": np.nan}, "lam must be"),
        ({"method": "soft-impute", "lam": 1, "tau": 1}, "not both"),
        ({"method": "niht", "step": "mu4"}, "'mu1'"),
        ({"method": "svt", "weights": np.ones((60, 50))}, "takes no weights"),
        ({"center": "col"}, "'columns'"),
        ({"bounds": (5, 1)}, "bounds"),
        ({"validation": 1.5}, "between 0 and 1"),
        ({"validation": np.ones((2, 2))}, "shape"),
        ({"init": 3}, "earlier result"),
        ({"device": "tpu"}, "device"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_settings(keywords, message):
    with pytest.raises(rf.InputError, match=message):
        rf.complete(low_rank()[1], **keywords)


def test_bounds_cut_predictions_but_not_observations():
    _, data = low_rank()
    filled, holes = rf.complete(data, bounds=(0, None)).fill(), np.isnan(data)
    assert filled[holes].min() == 0
    assert_array_equal(filled[~holes], data[~holes])


def test_validation_entries_are_scored_and_never_fitted():
    data, test = ratings()
    fit = rf.complete(data, rf.ALS(8), validation=test)
    assert fit.heldout_rmse == pytest.approx(rmse(fit, test))
    assert_array_equal(fit.fill(), rf.complete(data, rf.ALS(8)).fill())
    share = rf.complete(data, rf.ALS(8), validation=0.1)
    assert share.heldout_rmse == pytest.approx(fit.heldout_rmse, rel=0.1)


@pytest.mark.parametrize("method", [rf.NIHT(), rf.ALS(1), rf.SoftImpute(3)])
def test_a_warm_start_is_quicker(method):
    data = 50 * low_rank(noise=0.1, share=0.3)[1]
    cold = rf.complete(data, method, rank=3)
    assert rf.complete(data, method, rank=3, init=cold).n_iter < cold.n_iter


@every_method
def test_time_limit_gives_a_model_that_says_so(method):
    with pytest.warns(rf.ConvergenceWarning, match="time_limit"):
        fit = rf.complete(ratings()[0], method, time_limit=1e-9)
    assert np.isfinite(fit.fill()).all()
    assert "NOT converged" in repr(fit)


def test_callback_sees_the_history_and_can_stop():
    seen = []
    fit = rf.complete(low_rank()[1], "svt", callback=lambda s: seen.append(s) or s.iteration == 4)
    assert seen == fit.history
    assert (fit.n_iter, fit.converged) == (4, False)


def test_ctrl_c_keeps_the_best_iterate():
    def interrupt(step):
        if step.iteration == 6:
            raise KeyboardInterrupt

    _, data = low_rank()
    with pytest.warns(rf.ConvergenceWarning, match="interrupted"):
        fit = rf.complete(data, "svt", callback=interrupt)
    residual = np.sqrt(np.nansum((estimate(fit) - data) ** 2) / np.nansum(data**2))
    assert residual == pytest.approx(min(step.residual for step in fit.history))


def test_progress_goes_to_standard_error(capsys):
    rf.complete(low_rank()[1], progress=True)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "residual" in printed.err


def test_validation_cells_that_are_in_the_data_are_not_scored():
    truth, data = low_rank(noise=1)
    fit = rf.complete(data, rf.ALS(1), validation=np.where(np.isnan(data), truth, data))
    assert fit.heldout_rmse == pytest.approx(rmse(fit, np.where(np.isnan(data), truth, np.nan)))


@pytest.mark.filterwarnings("ignore::rankfill.RankfillWarning")
@every_method
@pytest.mark.parametrize("seed", range(4))
def test_a_search_whose_training_part_is_flat(method, seed):
    fit = rf.complete([[1.0, 2.0, np.nan]], method, center="mean", seed=seed)
    assert fit.fill()[0, 2] == pytest.approx(1.5)
