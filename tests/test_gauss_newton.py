import numpy as np
import pytest
from helpers import error, estimate, low_rank

import rankfill as rf


def conditioned(size, values, per_row, seed):
    """Every row and column has `per_row` entries, or nearly."""
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(size, len(values))))[0] for _ in range(2))
    truth, data = left * values @ right.T, np.full((size, size), np.nan)
    for _ in range(per_row):
        cells = np.arange(size), rng.permutation(size)
        data[cells] = truth[cells]
    return truth, data


@pytest.mark.parametrize("method", ["gauss-newton", "auto"])
@pytest.mark.parametrize("condition", [1, 10, 1e5])
def test_finds_the_rank_from_few_entries(method, condition):
    truth, data = conditioned(300, np.geomspace(condition, 1, 4), per_row=13, seed=0)
    fit = rf.complete(data, method)
    assert (fit.method, fit.rank) == ("gauss-newton", 4)
    assert error(estimate(fit), truth) < 1e-8


@pytest.mark.parametrize("method", ["gauss-newton", "auto"])
def test_nearly_exact_data_keeps_its_rank(method):
    truth, data = low_rank((150, 120), 6, 0.3, noise=1e-3)
    fit = rf.complete(data, method)
    assert (fit.method, fit.rank, fit.converged) == ("gauss-newton", 6, True)
    assert np.sqrt(np.mean((estimate(fit) - truth) ** 2)) < 1e-3


def test_a_cap_above_the_true_rank_is_not_reached_and_one_below_it_binds():
    truth, data = low_rank((80, 70), 4)
    assert rf.complete(data, "gauss-newton", rank=9).rank == 4
    capped = rf.complete(truth, "gauss-newton", rank=2)
    s = np.linalg.svd(truth, compute_uv=False)
    assert capped.residual == pytest.approx(np.linalg.norm(s[2:]) / np.linalg.norm(s), rel=1e-2)


def test_an_uneven_pattern():
    rng, truth = np.random.default_rng(0), low_rank((300, 200), 3)[0]
    chance = 0.08 + 0.05 * np.outer(rng.lognormal(0, 1, 300), rng.lognormal(0, 1, 200))
    fit = rf.complete(np.where(rng.random(truth.shape) < chance, truth, np.nan), "gauss-newton")
    assert error(estimate(fit), truth) < 1e-8


def test_names_a_row_that_cannot_determine_the_rank():
    truth, data = low_rank((60, 50), 3)
    data[7] = np.where(np.arange(50) < 2, truth[7], np.nan)
    with pytest.warns(rf.DataWarning, match="row 7 do not determine rank 3"):
        rf.complete(data)


def test_names_a_row_that_shares_its_last_entry_with_such_a_column():
    truth, data = low_rank((60, 50), 3)
    data[7], data[:, 0] = np.nan, np.nan
    data[7, :3], data[7:10, 0] = truth[7, :3], truth[7:10, 0]
    with pytest.warns(rf.DataWarning, match="row 7 do not determine rank 3"):
        rf.complete(data)
