"""Netflix size on one machine, and half of it on a Dask cluster. The ratings are generated."""

import json
import tempfile
import time
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import rankfill as rf
from benchmarks.datasets import Ratings
from benchmarks.decompositions import TOL, in_r
from benchmarks.factored import r_soft_impute
from benchmarks.netflix_files import netflix
from benchmarks.timing import Table, own_peak_megabytes, peak_megabytes, timed
from rankfill.api.matrix_inputs import as_scipy_sparse

LAM = 15.0


def _run_command(arguments, printed):
    from rankfill.cli.main import app

    with printed.open("w") as file, redirect_stdout(file), suppress(SystemExit):
        app([*map(str, arguments), "--json"])


def _by_command(data, options):
    """Its seconds and peak MB, what it printed, and the saved model's held-out RMSE."""
    with tempfile.TemporaryDirectory() as folder:
        model, printed = Path(folder) / "model.rfm", Path(folder) / "printed.json"
        started, arguments = (
            time.perf_counter(),
            ["complete", *data.paths, "--model", model, *options.split()],
        )
        peak = peak_megabytes(_run_command, arguments, printed)
        seconds = time.perf_counter() - started
        return seconds, round(peak), json.loads(printed.read_text()), data.score(rf.load(model))


def command():
    table = Table(
        "From text files to a saved ALS model of rank 32 and ten sweeps",
        *("ratings", "seconds", "of which the fit", "MB", "RMSE", "floor"),
    )
    _by_command(netflix(0.1), "--method als --lam 1 --max-iter 1")  # which compiles its kernels
    for data in map(netflix, (0.1, 1)):
        seconds, peak, said, rmse = _by_command(
            data, f"--method als --rank 32 --lam {LAM} --max-iter 10"
        )
        table.row(
            f"{said['observed']:,}",
            seconds,
            said["seconds"],
            peak,
            f"{rmse:.4f}",
            f"{data.floor:.4f}",
        )


def als():
    from cmfrec import CMF

    entries = rf.read((data := netflix()).paths, dtype="float32")
    matrix = sp.coo_matrix(as_scipy_sparse(entries))
    fit, ours = timed(partial(rf.complete, matrix, rf.ALS(LAM), rank=32, max_iter=10))
    peer = CMF(k=32, lambda_=LAM, niter=10, use_float=True, verbose=False)
    peer.finalize_chol = peer.precompute_for_predictions = False
    with threadpool_limits(1, "blas"):
        theirs = timed(partial(peer.fit, matrix))[1]
    pairs = entries.row_labels.find(data.users), entries.col_labels.find(data.movies)
    errors = (f"{data.rmse(each.predict(*np.maximum(pairs, 0))):.4f}" for each in (peer, fit))
    squares = [sum(np.sum(f * f, dtype=float) for f in (peer.A_, peer.B_)), 2 * fit.s.sum()]
    some = slice(None, None, 10)  # of the entries, whose misfit stands for all
    misfits = (
        10
        * np.sum(
            (each.predict(matrix.row[some], matrix.col[some]) - matrix.data[some]) ** 2.0,
            dtype=float,
        )
        for each in (peer, fit)
    )
    objectives = (f"{(a + LAM * b) / 2:.5g}" for a, b in zip(misfits, squares, strict=True))
    table = Table(
        "Ten sweeps at rank 32",
        *("its RMSE", "ours", "its objective", "ours", "cmfrec (s)", "ours (s)", "ratio"),
    )
    table.row(*errors, *objectives, *table.ratio(theirs, ours))


def auto():
    seconds, peak, said, rmse = _by_command(data := netflix(), "")
    table = Table(
        "The default, beside ALS at rank 32 and 15 sweeps", "fit", "seconds", "MB", "RMSE"
    )
    table.row(f"{said['method']}, {said['status']}", seconds, peak, f"{rmse:.4f}")
    entries = rf.read(data.paths, dtype="float32")
    for lam in (LAM, 2 * LAM, 3 * LAM):
        fit = rf.complete(entries, rf.ALS(lam), rank=32, max_iter=15)
        table.row(f"als, lam {lam:g}", fit.seconds, "", f"{data.score(fit):.4f}")


def svd():
    matrix = as_scipy_sparse(rf.read(netflix().paths))
    result, ours = timed(partial(rf.svds, matrix, 50, tol=TOL))
    theirs, residual, values = in_r(matrix, 50, "RSpectra")["RSpectra"]
    assert result.converged
    assert residual <= 2 * TOL
    np.testing.assert_allclose(result.s, values, atol=TOL * values[0])
    table = Table("svds, k = 50", "RSpectra (s)", "ours (s)", "ratio")
    table.row(*table.ratio(float(theirs), ours))


def soft_impute():
    table = Table(
        "Soft-Impute, capped at rank 100",
        "ratings",
        "lam",
        "solver",
        "rank",
        "objective",
        "seconds",
    )
    for share, dtype in ((1, "float32"), (0.1, "float64")):
        entries, lam = rf.read(netflix(share).paths, dtype=dtype), round(250 * share**0.5)
        fit = rf.complete(entries, rf.SoftImpute(lam), rank=100, center="mean", tol=1e-2)
        row = partial(table.row, f"{len(entries):,}", lam)
        row(f"ours, {fit.status}", fit.rank, f"{fit.objective:.7g}", fit.seconds)
    ratings = Ratings(
        entries.rows, entries.cols, entries.values - entries.values.mean(), entries.shape
    )
    seconds, objective = r_soft_impute(ratings, lam, 100, threshold=1e-3)
    row("R, thresh 1e-3", "", f"{objective:.7g}", seconds)


def _sweep_seconds(entries):
    """The median sweep's, and its bytes over the loopback interface."""
    import psutil

    sent = []
    fit = rf.complete(
        entries,
        rf.ALS(LAM),
        rank=32,
        max_iter=6,
        tol=0,
        callback=lambda _: sent.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent),
    )
    return np.median(np.diff([[step.seconds for step in fit.history], sent]), axis=1).tolist()


def cluster():
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client

    local = rf.read(netflix(0.5).paths, dtype="float32")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with tempfile.TemporaryDirectory() as folder, Client(**options) as client:
        for k, part in enumerate(np.array_split(np.arange(len(local)), 12)):
            layout = local.matrix.layout
            columns = {
                "user": layout.rows()[part],
                "movie": layout.columns[part],
                "stars": local.values[part],
            }
            pd.DataFrame(columns).to_parquet(Path(folder) / f"{k:02}.parquet")
        entries, loading = timed(partial(rf.Entries.from_frame, dd.read_parquet(folder)), most=1)
        # In turns, since the machine's speed drifts.
        turns = [[_sweep_seconds(local)[0], *_sweep_seconds(entries)] for _ in range(3)]
        alone, sweep, moved = np.median(turns, axis=0).tolist()
        peaks = client.run(own_peak_megabytes).values()
    table = Table(
        "An ALS sweep at rank 32 on two single-threaded workers",
        *("ratings", "loading (s)", "workers' peak, bytes an entry", "MB on the wire a sweep"),
        *("in process (s)", "cluster (s)", "over it"),
    )
    sizes = sum(peaks) * 2**20 / len(local), moved / 2**20
    table.row(f"{len(local):,}", loading, *sizes, alone, sweep, f"{sweep / alone:.2f}x")
