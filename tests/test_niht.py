import numpy as np
import pytest
from helpers import error, estimate, low_rank, ratings, rmse

import rankfill as rf


def published(data, rank, step, iterations, damping=lambda i: 1):
    seen, point = ~np.isnan(data), np.nan_to_num(data)
    for iteration in range(iterations + 1):
        u, s, vt = np.linalg.svd(point, full_matrices=False)
        u, vt = u[:, :rank], vt[:rank]
        current = (u * s[:rank]) @ vt
        residual = np.nan_to_num(data - current)
        left, right = u @ u.T, vt.T @ vt
        g = {"mu1": left @ residual, "mu2": residual @ right}.get(step, left @ residual @ right)
        mu = np.sum(g**2) / np.sum((seen * g) ** 2) if isinstance(step, str) else step
        point = current + damping(iteration) * mu * residual
    return current


@pytest.mark.filterwarnings("ignore::rankfill.ConvergenceWarning")
@pytest.mark.parametrize("svd", ["gesdd", "arpack"])
@pytest.mark.parametrize("step", ["mu1", "mu2", "mu3", 0.8])
def test_iterates_are_the_published_ones(step, svd):
    _, data = low_rank(noise=0.1)
    fit = rf.complete(data, rf.NIHT(step, svd=svd, safeguard=False), rank=3, max_iter=5)
    assert error(estimate(fit), published(data, 3, step, 5)) < 1e-9


@pytest.mark.filterwarnings("ignore::rankfill.ConvergenceWarning")
def test_damping_is_the_thesis_formula():
    _, data = low_rank()
    fit = rf.complete(data, rf.NIHT(damping=True, svd="gesdd"), rank=3, max_iter=8)
    expected = published(data, 3, "mu1", 8, lambda i: 0.11 * 0.98**i / 3**0.4)
    assert error(estimate(fit), expected) < 1e-9


@pytest.mark.parametrize("svd", ["gesvd", "gesdd", "arpack", "lanczos", "randomized", "auto"])
@pytest.mark.parametrize(("shape", "rank", "share"), [((10, 10), 1, 0.8), ((90, 70), 4, 0.5)])
def test_every_engine_recovers(svd, shape, rank, share):
    truth, data = low_rank(shape, rank, share)
    assert error(rf.complete(data, rf.NIHT(svd=svd), rank=rank).fill(), truth) < 1e-4


@pytest.mark.parametrize(("share", "rank"), [(0.2, 9), (0.3, 27), (0.5, 52)])
def test_recovers_the_papers_ranks(share, rank):
    truth, data = low_rank((200, 200), rank, share)
    assert error(estimate(rf.complete(data, "niht", rank=rank)), truth) < 2e-3


def test_conjugate_steps_need_fewer_iterations():
    truth, data = low_rank((200, 200), 20, 0.3)
    plain, conjugate = (rf.complete(data, "niht", rank=20, step=s) for s in ("mu1", "conjugate"))
    assert conjugate.n_iter < plain.n_iter / 3
    assert error(estimate(conjugate), truth) < 1e-4


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("rank", [1, 4, 7, 11, 17])
def test_finds_the_rank(rank, noise):
    truth, data = low_rank((200, 160), rank, 0.5, noise, seed=rank)
    fit = rf.complete(data, "niht")
    assert fit.rank == rank
    assert error(estimate(fit), truth) < 1e-4 + 0.3 * noise


@pytest.mark.parametrize("rank", [None, 3, 10])
def test_default_is_stable_on_ratings(rank):
    data, test = ratings()
    fit = rf.complete(data, "niht", rank=rank)
    assert (np.diff([step.residual for step in fit.history]) <= 0).all()
    assert rank == 10 or rmse(fit, test) < np.nanstd(test)


def test_stop_on_rise_keeps_the_best_iterate():
    data, test = ratings()
    fit = rf.complete(data, rf.NIHT(stop_on_rise=2), rank=10, center=True, validation=test)
    scores = [step.heldout_rmse for step in fit.history]
    assert fit.status == rf.Status.PEAKED
    assert scores[-3] < scores[-2] < scores[-1]
    assert rmse(fit, test) == pytest.approx(min(scores)) == fit.heldout_rmse


def test_stop_on_plateau():
    fit = rf.complete(low_rank(noise=0.1)[1], rf.NIHT(stop_on_plateau=5), rank=3, tol=0)
    scores = [round(step.heldout_rmse, 5) for step in fit.history]
    assert len(set(scores[-6:])) == 1
    assert scores[-7] != scores[-1]
