import numpy as np
import pytest
from helpers import error, estimate, low_rank, ratings, rmse, shrink

import rankfill as rf

ENGINES = ("gesvd", "gesdd", "arpack", "lanczos", "randomized", "auto")


@pytest.mark.parametrize("quick_start", [True, False])
@pytest.mark.parametrize("svd", ["gesvd", "gesdd", "arpack", "lanczos", rf.Randomized(50, 0)])
def test_iterates_are_the_published_ones(svd, quick_start):
    _, data = low_rank()
    known, tau, delta = np.nan_to_num(data), 150, 1.5
    dual = known * delta * np.ceil(tau / (delta * np.linalg.norm(known, 2))) * quick_start
    for _ in range(12):
        expected = shrink(dual, tau)
        dual += delta * np.nan_to_num(data - expected)
    with pytest.warns(rf.ConvergenceWarning, match="max_iter"):
        fit = rf.complete(data, rf.SVT(tau, delta, quick_start, increment=1, svd=svd), max_iter=12)
    assert error(estimate(fit), expected) < 1e-6
    assert (fit.converged, fit.n_iter) == (False, 12)


@pytest.mark.parametrize("svd", ENGINES)
@pytest.mark.parametrize(("shape", "rank", "share"), [((10, 10), 1, 0.85), ((70, 90), 3, 0.6)])
def test_every_engine_recovers(svd, shape, rank, share):
    truth, data = low_rank(shape, rank, share, seed=2)
    fit = rf.complete(data, rf.SVT(svd=svd), max_iter=5000)
    assert error(fit.fill(), truth) < 2e-3


def test_first_row_of_the_papers_table():
    truth, data = low_rank((1000, 1000), 10, share=0.1194)
    fit = rf.complete(data, rf.SVT(tau=5000))
    assert fit.n_iter == pytest.approx(117, rel=0.1)
    assert fit.rank == 10
    assert error((fit.u * fit.s) @ fit.vt, truth) < 2e-4


@pytest.mark.parametrize(
    ("ratio", "iterations", "published"), [(0.01, 51, 0.0078), (0.1, 19, 0.072), (1, 3, 0.52)]
)
def test_noise_stop_matches_the_paper(ratio, iterations, published):
    noise = ratio * 10**0.5
    truth, data = low_rank((1000, 1000), 10, share=0.1194, noise=noise)
    fit = rf.complete(data, rf.SVT(tau=5000, noise=noise))
    assert fit.n_iter == pytest.approx(iterations, rel=0.15, abs=1)
    assert error(estimate(fit), truth) == pytest.approx(published, rel=0.15)


def test_a_long_step_diverges_on_ratings_and_the_default_backs_off():
    data, test = ratings()
    usual = 1.2 / np.mean(~np.isnan(data))
    with pytest.warns(rf.ConvergenceWarning, match="diverged"):
        diverged = rf.complete(data, rf.SVT(delta=3 * usual))
    assert diverged.status == "diverged"
    assert np.isfinite(diverged.fill()).all()

    fit = rf.complete(data, "svt", tol=0.1)
    assert fit.settings["delta"] < usual
    assert rmse(fit, test) < np.nanstd(test)


def test_rank_caps_it():
    with pytest.warns(rf.ConvergenceWarning):
        assert rf.complete(low_rank()[1], "svt", rank=2, max_iter=30).rank == 2
