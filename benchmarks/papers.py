"""SVT and NIHT beside their papers' tables and their plain forms."""

from functools import partial

import numpy as np

import rankfill as rf
from benchmarks import plain
from benchmarks.datasets import gaussian_low_rank, relative_error, thesis_matrix
from benchmarks.timing import Table, peak_megabytes, timed
from rankfill.study.papers import NIHT_TABLE, SVT_TABLE


def _svt_problem(size, rank, oversampling, seed):
    return gaussian_low_rank(size, rank, oversampling * rank * (2 * size - rank), seed)


def _svt_run(size, rank, oversampling, seed):
    matrix, left, right = _svt_problem(size, rank, oversampling, seed)
    fit = rf.complete(matrix, rf.SVT(tau=5 * size))
    return fit.n_iter, relative_error(fit.u, fit.s, fit.vt, left, right), fit.seconds, fit.rank


def svt_table():
    peak = peak_megabytes(_svt_run, *SVT_TABLE[-1][:3], 0)
    table = Table(
        "SVT: the paper's table, means over those of five runs that end at the true rank",
        *("n", "rank", "its iterations", "ours", "its error", "ours", "seconds", "runs left out"),
    )
    for *problem, iterations, error in SVT_TABLE:
        runs = np.array([_svt_run(*problem, seed) for seed in range(5)])
        # On some patterns tau = 5n is too small, and SVT's own limit has a rank too many.
        odd = runs[:, 3] != problem[1]
        ours = runs[~odd].mean(axis=0).tolist()
        others = "; ".join(f"{run[0]:.0f} iterations, {run[1]:.1e}" for run in runs[odd])
        table.row(
            *(*problem[:2], iterations, ours[0], f"{error:.2e}", f"{ours[1]:.2e}", ours[2], others)
        )
    print(f"\nPeak memory of a process that generates and solves the last row: {peak:.0f} MB")


def svt_speed():
    table = Table(
        "SVT beside a plain sparse one on SciPy's svds",
        *("n", "rank", "its iterations", "ours", "plain (s)", "ours (s)", "ratio"),
    )
    for size, rank, oversampling, *_ in SVT_TABLE[:-1]:
        matrix, left, right = _svt_problem(size, rank, oversampling, seed=7)
        run_plain = partial(plain.sparse_svt, matrix, 5 * size, 1.2 * size**2 / matrix.nnz)
        (triplets, iterations), theirs = timed(run_plain)
        fit, ours = timed(partial(rf.complete, matrix, rf.SVT(tau=5 * size)))
        assert relative_error(*triplets, left, right) < 2e-4
        assert relative_error(fit.u, fit.s, fit.vt, left, right) < 2e-4
        table.row(size, rank, iterations, fit.n_iter, *table.ratio(theirs, ours))
    table.mean()


def _niht_run(size, rank, share, seed, step):
    matrix, left, right = gaussian_low_rank(size, rank, round(share * size**2), seed)
    fit = rf.complete(matrix, "niht", rank=rank, step=step)
    return relative_error(fit.u, fit.s, fit.vt, left, right), fit.n_iter, fit.seconds


def niht_table():
    table = Table(
        "NIHT: the paper's largest recovered ranks, with the default step and the conjugate one",
        *("p", "n", "rank", "recovered", "worst error", "iterations", "seconds"),
        *("conjugate: error", "iterations", "seconds"),
    )
    # The paper ran ten trials of each. A large one takes minutes.
    for column, (size, trials) in enumerate(((200, 3), (400, 1), (800, 1))):
        for share, ranks in NIHT_TABLE.items():
            run = partial(_niht_run, size, ranks[column], share)
            errors, iterations, seconds = np.array([run(seed, "mu1") for seed in range(trials)]).T
            error, *conjugate = run(0, "conjugate")
            table.row(
                *(share, size, ranks[column], f"{(errors <= 2e-3).sum()} of {trials}"),
                *(f"{errors.max():.1e}", round(iterations.mean()), float(seconds.mean())),
                *(f"{error:.1e}", *conjugate),
            )


def dense_speed():
    table = Table(
        "SVT and NIHT beside their plain dense forms, half observed, with the same stops",
        *("case", "its residual", "ours", "plain (s)", "ours (s)", "ratio"),
    )

    def compare(case, data, run_plain, method, tol, max_iter):
        residual, theirs = timed(partial(run_plain, tol=tol, max_iter=max_iter))
        fit, ours = timed(partial(rf.complete, data, method, tol=tol, max_iter=max_iter))
        table.row(case, residual, fit.residual, *table.ratio(theirs, ours))

    matrix = gaussian_low_rank(1000, 50, 500_000, seed=7)[0]
    data = np.where(matrix.toarray() != 0, matrix.toarray(), np.nan)
    run_plain = partial(plain.dense_niht, data, 50)
    compare("NIHT, n = 1,000, rank 50", data, run_plain, rf.NIHT(rank=50), 1e-5, 500)
    # The thesis's settings: delta · p, tau / n, and the iterations of SVT and of NIHT.
    for size, step, threshold, svt_steps, niht_steps in (
        (100, 1, 3, 70, 30),
        (1000, 1.2, 5, 100, 50),
    ):
        data, half = thesis_matrix(size, seed=7), size // 2
        tau, delta = threshold * size, step / np.mean(~np.isnan(data))
        run_plain = partial(plain.dense_svt, data, tau, delta)
        compare(
            f"SVT, n = {size:,}, rank n/2", data, run_plain, rf.SVT(tau, delta), 1e-4, svt_steps
        )
        run_plain = partial(plain.dense_niht, data, half)
        compare(
            f"NIHT, n = {size:,}, rank n/2", data, run_plain, rf.NIHT(rank=half), 1e-4, niht_steps
        )
