"""Each feature at three sizes, on awkward inputs, beside a peer or plain NumPy and SciPy."""

import tempfile
import warnings
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import scipy.sparse as sp
import scipy.sparse.linalg as spla
from PIL import Image
from sklearn import decomposition, linear_model
from sklearn.datasets import load_sample_image
from sklearn.impute import IterativeImputer
from threadpoolctl import ThreadpoolController

import rankfill as rf
from benchmarks import plain
from benchmarks.datasets import decaying_dense, graph, pair_products, skewed_ratings
from benchmarks.sweep_commands import commands
from benchmarks.timing import Table, timed
from rankfill import estimators, image

# Each side's length, over the usual. The entries then differ a hundredfold, and tenfold.
_SIZES = {"tiny": 0.1, "usual": 1, "large": 10**0.5}


def _sides(factor, *usual):
    return tuple(round(side * factor) for side in usual)


def _graph(factor, kind="communities"):
    return graph(kind, round(6000 * factor**2) + 30, seed=43)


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
    edges, hubs = _graph(factor), _graph(factor, "power law")
    for kind, links in (("communities", edges), ("power law", hubs)):
        theirs = partial(spla.eigsh, links, 7, which="LA", tol=1e-8)
        yield f"eigsh, {kind}, k = 7", partial(rf.eigsh, links, 7, "LA"), theirs
    one_way = edges.copy()
    one_way.data *= np.random.default_rng(48).random(edges.nnz) < 0.6
    one_way.eliminate_zeros()
    for kind, links in (("undirected", edges), ("power-law", hubs), ("directed", one_way)):
        walk = sp.csr_array(links / np.maximum(links.sum(axis=0), 1))
        theirs = partial(spla.eigs, walk, 7, tol=1e-8)
        yield f"eigs, {kind} walk, k = 7", partial(rf.eigs, walk, 7), theirs
    for name, data in (("PCA", pd.DataFrame(dense)), ("TruncatedSVD", sparse)):
        solver = {"svd_solver" if name == "PCA" else "algorithm": "arpack", "tol": 1e-4}
        models = getattr(estimators, name)(7), getattr(decomposition, name)(7, **solver)
        yield f"{name}, k = 7", *(partial(model.fit_transform, data) for model in models)
        yield f"{name}.transform", *(partial(model.transform, data) for model in models)
    tall = dense[:, : dense.shape[1] // 5].copy()
    models = estimators.SVDRegressor(), linear_model.LinearRegression()
    yield "SVDRegressor", *(partial(model.fit, tall, dense[:, -1]) for model in models)


def _methods(factor, _):
    from cmfrec import CMF

    shape, share = np.add(_sides(factor, 280, 170), 30), min(0.35 / factor**0.5, 0.7)
    seen = rf.generate.low_rank(tuple(shape.tolist()), 7, observed=share, seed=46).observed
    sparse, data = (
        sp.csr_array((seen.values, (seen.rows, seen.cols)), seen.shape),
        np.full(shape, np.nan),
    )
    data[seen.rows, seen.cols] = seen.values
    tau, lam = np.sqrt(shape.prod()) * 5 * seen.values.std() / 7**0.5, rf.lambda_max(data) / 20
    yield (
        "complete, svt",
        partial(rf.complete, sparse, rf.SVT(tau, 1.2 / share), max_iter=100),
        partial(plain.sparse_svt, sparse, tau, 1.2 / share, max_iter=100),
    )
    for name in ("niht", "gauss-newton"):
        ours = partial(rf.complete, data, name, rank=7, tol=1e-5)
        yield f"complete, {name}", ours, partial(plain.dense_niht, data, 7, 1e-5, 10_000)
    ours = partial(rf.complete, data, rf.SoftImpute(lam))
    goal = ours().objective * (1 + 1e-6)
    yield "complete, soft-impute", ours, partial(plain.dense_soft_impute, data, lam, goal)
    ratings = sp.coo_matrix(_ratings(factor).coo())
    peer = CMF(
        k=7,
        lambda_=10.0,
        niter=10,
        use_float=False,
        verbose=False,
        nthreads=1 if factor < 1 else -1,
    )
    peer.finalize_chol = peer.precompute_for_predictions = False

    libraries = ThreadpoolController()

    def theirs():
        with libraries.limit(limits=1, user_api="blas"):
            peer.fit(ratings)

    yield "complete, als", partial(rf.complete, ratings, rf.ALS(10), rank=7, max_iter=10), theirs


def _picture(factor, *usual):
    return np.asarray(
        Image.fromarray(load_sample_image("flower.jpg")).resize(_sides(factor, *usual))
    )


def _images(factor, _):
    picture = _picture(factor, 640, 430)
    planes = np.moveaxis(picture, 2, 0).astype(np.float32)
    theirs = partial(np.linalg.svd, planes, full_matrices=False)
    yield "compress, rank 7", partial(image.compress, picture, 7), theirs
    damaged = _scattered_damage(factor)
    yield "inpaint", partial(image.inpaint, *damaged), partial(plain.inpaint_picture, *damaged)


def _scattered_damage(factor):
    picture = _picture(max(factor, 0.5), 110, 80)
    return picture, np.random.default_rng(47).random(picture.shape[:2]) < 0.1


def _ratings(factor):
    shape = _sides(factor, 3000, 800)
    return skewed_ratings(shape, shape[0] * shape[1] // 20, seed=45)


def _table(factor, missing=0.1):
    rng, (rows, cols) = np.random.default_rng(44), (round(1500 * factor**2) + 85, 20)
    table = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, cols)) + rng.normal(
        0, 0.5, (rows, cols)
    )
    return pd.DataFrame(np.where(rng.random(table.shape) < missing, np.nan, table)).add_prefix("x")


def _tables(factor, _):
    table, models = _table(factor), (estimators.LowRankImputer(), IterativeImputer())
    yield "LowRankImputer.fit_transform", *(partial(model.fit_transform, table) for model in models)
    yield "LowRankImputer.transform", *(partial(model.transform, table) for model in models)

    def by_folds():
        folds = np.random.default_rng(0).integers(3, size=table.shape)
        return [IterativeImputer().fit_transform(table.mask(folds == k)) for k in range(3)]

    yield "cross_validate", partial(rf.cross_validate, table, folds=3), by_folds


def _frame(factor):
    rows, cols, values, _ = _ratings(factor)
    return pd.DataFrame({"u": np.char.add("u", rows.astype(str)), "f": cols, "x": values})


def _fits(factor, folder):
    ratings, frame = _ratings(factor), _frame(factor)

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
    yield (
        "interval",
        partial(fit.interval, rows, cols),
        lambda: pair_products(left, right, rows, cols) + np.array([[-1], [1]]),
    )
    new = ratings.coo().tocsr()[: len(left) // 10].toarray()
    new[new == 0] = np.nan
    yield "transform", partial(fit.transform, new), partial(plain.fold_in, new, right, 1)
    yield "fill", fit.fill, partial(whole, values)
    yield (
        "recommend",
        partial(fit.recommend, np.arange(len(left))),
        lambda: np.argpartition(whole(-np.inf), -10),
    )
    paths = folder / "m.rfm", folder / "m.npz"
    yield (
        "save",
        partial(fit.save, paths[0]),
        partial(np.savez, paths[1], left, right, rows, cols, values),
    )
    yield (
        "report",
        partial(fit.report, folder / "report.html"),
        partial(plain.report, fit, rows, cols, values, folder / "plain.html"),
    )
    yield "load", partial(rf.load, paths[0]), lambda: dict(np.load(paths[1]))


def _commands(factor, folder):
    tables = _table(factor), _table(factor, missing=0)
    pictures = _picture(factor, 640, 430), _scattered_damage(factor)
    return commands(folder, *tables, *pictures, _graph(factor), with_help=factor < 1)


def _run(title, groups, most):
    ratios = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for size, factor in _SIZES.items():
            _frame(factor).to_csv(Path(folder) / "ratings.csv", index=False)
            for cases in groups:
                for name, *calls in cases(factor, Path(folder)):
                    if size == "tiny":
                        calls[0]()  # which may compile
                    ours, theirs = (timed(call, budget=2.5, most=most)[1] for call in calls)
                    ratios.setdefault(name, {})[size] = ours, theirs / ours
    table = Table(f"{title}: our milliseconds, and the baseline's time over ours", "", *_SIZES)
    for name, own in ratios.items():
        cells = (
            f"{1e3 * own[size][0]:,.1f}, {own[size][1]:.1f}x" if size in own else ""
            for size in _SIZES
        )
        table.row(name, *cells)
    columns = [[own[size][1] for own in ratios.values() if size in own] for size in _SIZES]
    table.row("geometric mean", *(f"{geometric_mean(column):.1f}x" for column in columns))
    print(f"\nOver all {sum(map(len, columns))}: {geometric_mean(chain(*columns)):.2f}x")


def sweep():
    _run("Functions and estimators", (_decompositions, _methods, _tables, _images, _fits), most=4)


def sweep_commands():
    _run("Commands", (_commands,), most=3)
