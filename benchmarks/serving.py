"""Reading a ratings file beside pandas, and top-10 lists beside cmfrec."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import rankfill as rf
from benchmarks.datasets import real_ratings, skewed_ratings
from benchmarks.timing import Table, peak_megabytes, timed


def _write(path, ratings):
    ids = (
        pc.binary_join_element_wise(stem, pa.array(side).cast(pa.string()), "")
        for stem, side in (("user", ratings.rows), ("film", ratings.cols))
    )
    table = pa.table([*ids, ratings.values], ["user", "film", "rating"])
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _by_pandas(path):
    import pandas as pd

    frame = pd.read_csv(path)
    return sp.csr_array((frame.rating, (pd.factorize(frame.user)[0], pd.factorize(frame.film)[0])))


def reading():
    table = Table(
        "From a CSV file with text ids, in random order, to a matrix",
        *("ratings", "users", "pandas (s)", "ours (s)", "ratio", "our bytes an entry"),
    )
    with tempfile.TemporaryDirectory() as folder:
        _write(path := Path(folder) / "ratings.csv", skewed_ratings((50, 40), 500, seed=0))
        idle = peak_megabytes(rf.read, path)
        for shape, count in (
            ((7_000, 10_000), 1_000_000),
            ((70_000, 10_000), 10_000_000),
            ((480_000, 17_770), 10_000_000),
            ((160_000, 60_000), 10_000_000),  # never used in tuning
        ):
            _write(path, skewed_ratings(shape, count, seed=9))
            # In turns, since the machine's speed drifts.
            calls = [partial(_by_pandas, path), partial(rf.read, path)]
            rounds = [[timed(call, most=1)[1] for call in calls] for _ in range(5)]
            (theirs, ours), (matrix, entries) = (
                np.median(rounds, axis=0).tolist(),
                (c() for c in calls),
            )
            assert (len(entries), entries.values.sum()) == (matrix.nnz, matrix.sum())
            size = (peak_megabytes(rf.read, path) - idle) * 2**20 / count
            table.row(f"{count:,}", f"{shape[0]:,}", *table.ratio(theirs, ours), round(size))


def top_ten():
    from cmfrec import CMF

    table = Table(
        "The ten best unseen columns of every row, at rank 32 in float32",
        *("data", "shape", "cmfrec (s)", "ours (s)", "ratio", "our peak (MB)"),
    )
    for name, ratings in (
        ("MovieLense", real_ratings("MovieLense")),
        ("generated", skewed_ratings((40_000, 10_000), 3_000_000, seed=9)),
    ):
        matrix = ratings.coo().astype(np.float32)
        with threadpool_limits(1, "blas"):
            # With threads, each of its calls takes twenty times as long.
            peer = CMF(k=32, lambda_=10.0, niter=2, verbose=False, nthreads=1).fit(
                sp.coo_matrix(matrix)
            )
        fit, rows = rf.complete(matrix, rf.ALS(5), rank=32, max_iter=12), np.arange(matrix.shape[0])
        seen = np.split((stored := matrix.tocsr()).indices, stored.indptr[1:-1])

        def loop(peer=peer, seen=seen):
            return [
                peer.topN(k, 10, exclude=own if len(own) else None) for k, own in enumerate(seen)
            ]

        with threadpool_limits(1, "blas"):
            theirs = timed(loop)[1]
        ours = timed(partial(fit.recommend, rows))[1]
        tracemalloc.start()
        fit.recommend(rows)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        table.row(name, "{:,} x {:,}".format(*matrix.shape), *table.ratio(theirs, ours), peak)
