"""Soft-Impute beside R's softImpute, and ALS beside cmfrec."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import rankfill as rf
from benchmarks.datasets import pair_products, real_ratings, skewed_ratings
from benchmarks.peers import run_r, write_doubles
from benchmarks.timing import Table, timed


def _objective(fit, ratings, lam):
    errors = ratings.values - pair_products(fit.u * fit.s, fit.vt.T, ratings.rows, ratings.cols)
    return errors @ errors / 2 + lam * fit.s.sum()


def _r_soft_impute(ratings, lam, most_rank):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "entries.bin"
        write_doubles(path, *ratings[:3])
        printed = run_r("soft_impute.R", path, len(ratings.values), lam, most_rank)
    return map(float, printed.split())


def _until(goal):
    return lambda step: step.objective <= goal


def soft_impute():
    table = Table(
        "Soft-Impute: time to the objective of R's softImpute",
        *("data", "lam", "rank", "R's excess", "R (s)", "ours (s)", "ratio", "ours, certified (s)"),
    )
    for name, ratings, lam in (
        ("MovieLense", real_ratings("MovieLense"), 15),
        ("Jester5k", real_ratings("Jester5k"), 250),
        ("generated, 2 million", skewed_ratings((40_000, 5_000), 2_000_000, seed=1), 50),
    ):
        ratings = ratings._replace(values=ratings.values - ratings.values.mean())
        solve = partial(rf.complete, ratings.coo(), rf.SoftImpute(lam))
        optimum, certified = timed(solve)
        # R is told the rank, with a little to spare. We are not.
        theirs, goal = _r_soft_impute(ratings, lam, min(optimum.rank + 7, min(ratings.shape) - 1))
        fit, ours = timed(partial(solve, callback=_until(goal)))
        assert _objective(fit, ratings, lam) <= goal * (1 + 1e-9)
        excess = float(goal / _objective(optimum, ratings, lam) - 1)
        table.row(name, lam, optimum.rank, excess, *table.ratio(theirs, ours), certified)
    table.mean()


def als():
    from cmfrec import CMF

    table = Table(
        "ALS at rank 32: time to cmfrec's held-out RMSE (ten sweeps)",
        *("ratings", "dtype", "lam", "its RMSE", "our RMSE", "our sweeps"),
        *("cmfrec (s)", "ours (s)", "ratio"),
    )
    train, test = skewed_ratings((70_000, 10_000), 11_111_111, seed=2).split()
    for dtype, lam in ((np.float32, 10.0), (np.float32, 35.0), (np.float64, 35.0)):
        matrix = sp.coo_matrix(train._replace(values=train.values.astype(dtype)).coo())
        peer = CMF(k=32, lambda_=lam, niter=10, use_float=dtype == np.float32, verbose=False)
        # Nothing is prepared for new users, which we do not do either.
        peer.precompute_for_predictions = False
        _, theirs = timed(partial(peer.fit, matrix), budget=15, most=3)
        goal = test.rmse(peer.predict(test.rows, test.cols))
        for sweeps in range(1, 31):
            solve = partial(rf.complete, matrix, rf.ALS(lam), rank=32, max_iter=sweeps)
            if (rmse := test.rmse(solve().predict(test.rows, test.cols))) <= goal:
                break
        table.row(
            *(f"{matrix.nnz:,}", dtype.__name__, lam, f"{goal:.5f}", f"{rmse:.5f}", sweeps),
            *table.ratio(theirs, timed(solve, budget=15, most=3)[1]),
        )
