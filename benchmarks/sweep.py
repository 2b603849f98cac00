"""Each feature at three sizes, on awkward inputs, beside a peer or plain NumPy and SciPy."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from sklearn import decomposition, linear_model
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import rankfill as rf
from benchmarks.datasets import decaying_dense, graph, pair_products, skewed_ratings
from benchmarks.timing import Table, timed
from rankfill import estimators

# Each side's length, over the usual. The entries then differ a hundredfold, and tenfold.
_SIZES = {"tiny": 0.1, "usual": 1, "large": 10**0.5}


def _sides(factor, *usual):
    return tuple(round(side * factor) for side in usual)


def _decompositions(factor, _):
    dense = decaying_dense(_sides(factor, 1200, 700), seed=41)
    turned = np.asfortranarray(dense.T, np.float32)
    shape = _sides(factor, 2500, 9000)
    sparse = skewed_ratings(shape, shape[0] * shape[1] // 120, seed=42).coo().tocsc()
    # SciPy squares the tolerance of svds, and scikit-learn passes it on.
    yield "svds, dense, k = 7", partial(rf.svds, dense, 7), partial(spla.svds, dense, 7, tol=1e-4)
    yield (
        "svds, wide float32, k = 33",
        partial(rf.svds, turned, 33),
        partial(spla.svds, turned, 33, tol=3e-3),
    )
    for k in (1, 33):
        yield (
            f"svds, sparse, k = {k}",
            partial(rf.svds, sparse, k),
            partial(spla.svds, sparse, k, tol=1e-4),
        )
    edges = graph("communities", round(6000 * factor**2) + 30, seed=43)
    yield (
        "eigsh, k = 7",
        partial(rf.eigsh, edges, 7, "LA"),
        partial(spla.eigsh, edges, 7, which="LA", tol=1e-8),
    )
    for name, data in (("PCA", pd.DataFrame(dense)), ("TruncatedSVD", sparse)):
        solver = {"svd_solver" if name == "PCA" else "algorithm": "arpack", "tol": 1e-4}
        models = getattr(estimators, name)(7), getattr(decomposition, name)(7, **solver)
        yield f"{name}, k = 7", *(partial(model.fit_transform, data) for model in models)
    tall = dense[:, : dense.shape[1] // 5].copy()
    models = estimators.SVDRegressor(), linear_model.LinearRegression()
    yield "SVDRegressor", *(partial(model.fit, tall, dense[:, -1]) for model in models)


def _table(factor):
    rng, (rows, cols) = np.random.default_rng(44), (round(1500 * factor**2) + 85, 20)
    table = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, cols)) + rng.normal(
        0, 0.5, (rows, cols)
    )
    return pd.DataFrame(np.where(rng.random(table.shape) < 0.1, np.nan, table)).add_prefix("x")


def _tables(factor, _):
    table, models = _table(factor), (estimators.LowRankImputer(), IterativeImputer())
    yield "LowRankImputer.fit_transform", *(partial(model.fit_transform, table) for model in models)
    yield "LowRankImputer.transform", *(partial(model.transform, table) for model in models)


def _fits(factor, folder):
    shape = _sides(factor, 3000, 800)
    ratings = skewed_ratings(shape, shape[0] * shape[1] // 20, seed=45)
    frame = pd.DataFrame(
        {"u": np.char.add("u", ratings.rows.astype(str)), "f": ratings.cols, "x": ratings.values}
    )
    frame.to_csv(folder / "ratings.csv", index=False)

    def by_pandas(table):
        return sp.csr_array((table.x, (pd.factorize(table.u)[0], pd.factorize(table.f)[0])))

    yield "Entries.from_frame", partial(rf.Entries.from_frame, frame), partial(by_pandas, frame)
    yield (
        "read",
        partial(rf.read, folder / "ratings.csv"),
        lambda: by_pandas(pd.read_csv(folder / "ratings.csv")),
    )
    fit = rf.complete(ratings.coo(), rf.ALS(1), rank=33, max_iter=3, validation=0.1)
    (left, right), (rows, cols, values, _) = fit.model.folded(), ratings

    def whole(at_entries):
        cells = left @ right.T
        cells[rows, cols] = at_entries
        return cells

    yield (
        "predict",
        partial(fit.predict, rows, cols),
        partial(pair_products, left, right, rows, cols),
    )
    yield "fill", fit.fill, partial(whole, values)
    yield (
        "recommend",
        partial(fit.recommend, np.arange(shape[0])),
        lambda: np.argpartition(whole(-np.inf), -10),
    )
    paths = folder / "m.rfm", folder / "m.npz"
    yield (
        "save",
        partial(fit.save, paths[0]),
        partial(np.savez, paths[1], left, right, rows, cols, values),
    )
    yield "load", partial(rf.load, paths[0]), lambda: dict(np.load(paths[1]))


_IMPUTE = """
import pandas as pd
from sklearn.experimental import enable_iterative_imputer
from sklearn.impute import IterativeImputer
IterativeImputer().set_output(transform="pandas").fit_transform(pd.read_csv("t.csv")).to_csv("theirs.csv")
"""


def _commands(factor, folder):
    def python(*arguments):
        return partial(
            subprocess.run,
            [sys.executable, *arguments],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    _table(factor).to_csv(folder / "t.csv", index=False)
    yield (
        "rankfill complete",
        python("-m", "rankfill.cli", "complete", "t.csv", "-o", "ours.csv"),
        python("-c", _IMPUTE),
    )
    if factor < 1:
        yield (
            "rankfill --help",
            python("-m", "rankfill.cli", "--help"),
            python("-c", "import scipy.sparse.linalg"),
        )


def sweep():
    ratios = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for size, factor in _SIZES.items():
            for cases in (_decompositions, _tables, _fits, _commands):
                for name, *calls in cases(factor, Path(folder)):
                    ours, theirs = (timed(call, budget=1.5, most=3)[1] for call in calls)
                    ratios.setdefault(name, {})[size] = ours, theirs / ours
    table = Table("Our milliseconds, and the baseline's time over ours", "feature", *_SIZES)
    for name, own in ratios.items():
        cells = (
            f"{1e3 * own[size][0]:,.1f}, {own[size][1]:.1f}x" if size in own else ""
            for size in _SIZES
        )
        table.row(name, *cells)
    every = [ratio for own in ratios.values() for _, ratio in own.values()]
    print(f"\nGeometric mean: {geometric_mean(every):.1f}x")
