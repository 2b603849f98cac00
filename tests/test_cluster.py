"""The Dask back end, on worker processes on loopback, against one machine."""

import json
import os
import signal
import socket

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import error, low_rank, ratings
from numpy.testing import assert_allclose, assert_array_equal

import rankfill as rf
from rankfill.backends.cluster import runtime
from rankfill.estimators import PCA, TruncatedSVD

pytestmark = pytest.mark.filterwarnings("ignore::rankfill.RankfillWarning")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


def long_frame(data):
    rows, cols = np.random.default_rng(0).permutation(np.argwhere(~np.isnan(data))).T
    return pd.DataFrame(
        {"user": [f"u{row}" for row in rows], "film": cols, "stars": data[rows, cols]}
    )


def both(data):
    frame = long_frame(data)
    return rf.Entries.from_frame(frame), rf.Entries.from_frame(dd.from_pandas(frame, npartitions=3))


@pytest.fixture(scope="module")
def rated(client):
    return both(ratings((120, 70))[0])


@pytest.mark.parametrize(
    ("method", "tolerance"),
    [
        (rf.SVT(max_iter=8), 1e-10),
        (rf.NIHT(rank=3, max_iter=4), 1e-10),
        (rf.SoftImpute(4, max_iter=6), 1e-8),
        (rf.ALS(3, max_iter=6), 1e-10),
        (rf.GaussNewton(rank=1, max_iter=2), 1e-8),
        (rf.Bayes(max_iter=8), 1e-3),  # in float32
    ],
)
def test_each_method_agrees_with_one_machine(rated, method, tolerance):
    here, there = (rf.complete(entries, method) for entries in rated)
    assert error(there.fill(), here.fill()) < tolerance
    assert (there.n_iter, there.warnings) == (here.n_iter, here.warnings)


def test_auto_and_all_that_a_fit_does(rated, tmp_path):
    here, there = (rf.complete(entries, max_iter=8) for entries in rated)
    assert (there.method, there.bounds) == ("bayes", (1, 5))
    assert there.heldout_rmse == pytest.approx(here.heldout_rmse, rel=1e-3)
    there.save(tmp_path / "m.rfm")
    there.report(tmp_path / "r.html")
    loaded = rf.load(tmp_path / "m.rfm")
    assert_array_equal(loaded.source.entries.values, rated[0].values)
    assert_array_equal(loaded.fill(), there.fill())
    assert_array_equal(loaded.recommend(["u3", "u99"], 5), there.recommend(["u3", "u99"], 5))
    assert_allclose(there.interval("u3", 5), here.interval("u3", 5), rtol=1e-2)
    assert_allclose(there.transform({1: 5, 2: 1}), loaded.transform({1: 5, 2: 1}))


def test_a_worker_gets_only_the_factor_rows_that_it_needs(client):
    data = low_rank((40, 20), share=1)[1]
    data[:20, 10:] = data[20:, :10] = np.nan
    frame = long_frame(data).assign(user=lambda f: f.user.str[1:].astype(int))
    entries = rf.Entries.from_frame(dd.from_pandas(frame, npartitions=2))
    assert [len(part) for part in entries.matrix.partition.by_columns(np.ones((20, 3)))] == [10, 10]
    assert "2 disconnected blocks" in rf.complete(entries, rf.ALS(1), max_iter=1).warnings[0]
    with pytest.raises(rf.ClusterError, match="one machine"):
        rf.cross_validate(entries)


@pytest.mark.parametrize("shape", [(700, 60), (200, 500)])
def test_svds_and_pca_of_a_dask_array(client, shape):
    matrix = low_rank(shape, 6, share=1, noise=0.1)[1] + 50
    array, centred = da.from_array(matrix, (130, 40)), matrix - matrix.mean(axis=0)
    assert_allclose(rf.svds(array, 4).s, np.linalg.svdvals(matrix)[:4], rtol=1e-12)
    model = PCA(3, scale=True)
    scores = model.fit_transform(array)
    assert_allclose(
        model.singular_values_, np.linalg.svdvals(centred / centred.std(axis=0, ddof=1))[:3]
    )
    assert_allclose(model.transform(array), scores, atol=1e-6)
    assert_allclose(
        TruncatedSVD(2).fit_transform(array), TruncatedSVD(2).fit_transform(matrix), atol=1e-6
    )
    matrix[150, 7] = np.nan
    with pytest.raises(rf.InputError, match="row 150, column 7"):
        rf.svds(da.from_array(matrix, (130, 40)), 2)


def test_svds_of_entries(rated):
    here, there = (
        rf.svds(entries, 5, center=True, scale=True, method="lanczos") for entries in rated
    )
    assert_allclose(there.s, here.s, rtol=1e-12)
    assert_allclose(there.u, here.u, atol=1e-6)


def test_repeated_cells_in_different_partitions(client):
    frame = dd.from_pandas(
        pd.DataFrame({"u": list("abca"), "f": [1, 1, 2, 1], "x": [4.0, 1, 2, 5]}), npartitions=2
    )
    with pytest.raises(rf.InputError, match="row 'a', column 1 is given twice"):
        rf.Entries.from_frame(frame)
    assert rf.Entries.from_frame(frame, duplicates="mean").matrix.some(3).tolist() == [4.5, 1, 2]


def test_the_index_of_a_parquet_file_comes_first_on_a_cluster_too(client, run, tmp_path):
    frame = long_frame(ratings((40, 30))[0])
    frame.set_index(list(frame.columns[:2])).to_parquet(tmp_path / "r.parquet")
    here, there = (
        json.loads(run("svd", "r.parquet", "--json", "--layout", "long", *options)[1])["values"]
        for options in ([], ["--scheduler", client.scheduler.address])
    )
    assert there == pytest.approx(here)


def test_commands_on_partitioned_parquet(client, run, tmp_path):
    dd.from_pandas(long_frame(ratings((90, 60))[0]), npartitions=11).to_parquet(tmp_path / "parts")
    fitting = ["--method", "als", "--lam", "3", "--max-iter", "3"]
    values = []
    for name, options in (("here", []), ("there", ["--scheduler", client.scheduler.address])):
        assert run("complete", "parts", *fitting, "-o", f"{name}.csv", *options)[0] == 0
        _, output, errors = run("svd", "parts", "--json", "--layout", "long", *options)
        assert not errors
        values.append(json.loads(output)["values"])
        assert run("pca", "parts", "-k", 2, "--layout", "long", *options)[0] == 0
    pd.testing.assert_frame_equal(
        *(pd.read_csv(tmp_path / f"{name}.csv") for name in ("here", "there"))
    )
    assert_allclose(*values)
    assert "would replace" in run("complete", "parts", "-o", "parts/part.3.parquet")[2]


def test_a_checkpoint(rated, tmp_path):
    def fit(**keywords):
        return rf.complete(
            rated[1],
            rf.ALS(3),
            max_iter=4,
            checkpoint=tmp_path / "c",
            checkpoint_every=0,
            **keywords,
        )

    fit(callback=lambda step: step.iteration == 2)
    assert error(fit().fill(), rf.complete(rated[0], rf.ALS(3), max_iter=4).fill()) < 1e-10


def test_a_job_too_large_for_the_workers_is_refused(rated, monkeypatch):
    monkeypatch.setattr(runtime, "capacity", lambda _: (2, 1000))
    with pytest.raises(rf.InputError, match="Add workers"):
        rf.complete(rated[1])


def test_an_unreachable_scheduler(run, monkeypatch):
    monkeypatch.setattr(runtime, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, _, errors = run(
            "complete", "parts", "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        )
    assert (code, "No Dask scheduler answers" in errors) == (2, True)


def test_a_worker_killed_in_mid_fit_changes_nothing(client, rated):
    expected, before = rf.complete(rated[1], rf.ALS(3), max_iter=6).fill(), client.run(os.getpid)

    def kill(step):
        if step.iteration == 3:
            holder = client.who_has(rated[1].matrix.blocks)[rated[1].matrix.blocks[0].key][0]
            os.kill(before[holder], signal.SIGKILL)

    assert_array_equal(rf.complete(rated[1], rf.ALS(3), max_iter=6, callback=kill).fill(), expected)
    assert set(client.run(os.getpid).values()) != set(before.values())
