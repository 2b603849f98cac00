"""Soft-Impute beside R's softImpute, and ALS beside cmfrec."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import rankfill as rf
from benchmarks.datasets import pair_products, real_ratings, skewed_ratings
from benchmarks.peers import run_r, write_doubles
from benchmarks.timing import Table, timed


def _objective(fit, ratings, lam):
    errors = ratings.values - pair_products(fit.u * fit.s, fit.vt.T, ratings.rows, ratings.cols)
    return errors @ errors / 2 + lam * fit.s.sum()


def r_soft_impute(ratings, lam, most_rank, threshold=1e-7):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "entries.bin"
        write_doubles(path, *ratings[:3])
        printed = run_r("soft_impute.R", path, len(ratings.values), lam, most_rank, threshold)
    return map(float, printed.split())


def _until(measure, goal):
    return lambda step: getattr(step, measure) <= goal


def soft_impute():
    table = Table(
        "Soft-Impute: time to the objective of R's softImpute",
        *("data", "lam", "rank", "R's excess", "R (s)", "ours (s)", "ratio", "ours, certified (s)"),
    )
    for name, ratings, lam in (
        ("MovieLense", real_ratings("MovieLense"), 15),
        ("Jester5k", real_ratings("Jester5k"), 120),
        ("Jester5k", real_ratings("Jester5k"), 250),
        ("generated, 2 million", skewed_ratings((40_000, 5_000), 2_000_000, seed=1), 50),
    ):
        ratings = ratings._replace(values=ratings.values - ratings.values.mean())
        solve = partial(rf.complete, ratings.coo(), rf.SoftImpute(lam))
        optimum, certified = timed(solve)
        # R is told the rank, with a little to spare. We are not.
        theirs, goal = r_soft_impute(ratings, lam, min(optimum.rank + 7, min(ratings.shape) - 1))
        fit, ours = timed(partial(solve, callback=_until("objective", goal)))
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
    for dtype, lam in (
        (np.float32, 10.0),
        (np.float32, 20.0),
        (np.float32, 35.0),
        (np.float64, 20.0),
    ):
        matrix = sp.coo_matrix(train._replace(values=train.values.astype(dtype)).coo())
        peer = CMF(k=32, lambda_=lam, niter=10, use_float=dtype == np.float32, verbose=False)
        # Its quickest form: no closing Cholesky sweep, nothing for new users, and no BLAS threads
        # to fight with its own.
        peer.finalize_chol = peer.precompute_for_predictions = False
        with threadpool_limits(1, "blas"):
            _, theirs = timed(partial(peer.fit, matrix), budget=15, most=2)
        goal = test.rmse(peer.predict(test.rows, test.cols))
        solve = partial(rf.complete, matrix, rf.ALS(lam), rank=32)
        # The test entries only count the sweeps that the timed run is given.
        trial = solve(max_iter=20, validation=test.coo(), callback=_until("heldout_rmse", goal))
        sweeps = trial.n_iter
        fit, ours = timed(partial(solve, max_iter=sweeps), budget=6, most=3)
        rmse = test.rmse(fit.predict(test.rows, test.cols))
        table.row(
            *(f"{matrix.nnz:,}", dtype.__name__, lam, f"{goal:.5f}", f"{rmse:.5f}", sweeps),
            *(table.ratio(theirs, ours) if rmse <= goal else (theirs, "not reached", "")),
        )
