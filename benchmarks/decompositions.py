"""svds, eigsh and PCA beside RSpectra, irlba, SciPy and scikit-learn."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import svds
from sklearn import decomposition
from sklearn.utils.extmath import randomized_svd

import rankfill as rf
from benchmarks.datasets import decaying_dense, graph, photograph, real_ratings, skewed_ratings
from benchmarks.peers import run_r, write_doubles
from benchmarks.timing import Table, timed
from rankfill.estimators import PCA

TOL = 1e-8
quickly = partial(timed, budget=2.0)


def _residual(matrix, u, s, vt):
    sides = matrix @ vt.T - u * s, matrix.T @ u - vt.T * s
    return max(np.linalg.norm(side, axis=0).max() for side in sides) / s.max()


def in_r(matrix, k, *solvers):
    """For each solver its seconds, residual and values. Loading is off its clock."""
    with tempfile.TemporaryDirectory() as folder:
        path, cells = Path(folder) / "matrix.bin", sp.issparse(matrix) and matrix.tocoo()
        write_doubles(path, *((matrix,) if cells is False else (*cells.coords, cells.data)))
        count = 0 if cells is False else cells.nnz
        lines = run_r("partial_svd.R", path, *matrix.shape, count, k, *solvers).splitlines()
    rows = (np.array(line.split(), float) for line in lines)
    return {name: (row[0], row[1], row[2:]) for name, row in zip(solvers, rows, strict=True)}


def _in_scipy(matrix, k):
    # SciPy squares the tolerance that it hands to ARPACK.
    options = {"ARPACK": {"tol": TOL**0.5}, "PROPACK": {"tol": TOL, "maxiter": 10 * k + 400}}
    for name, keywords in options.items():
        try:
            (u, s, vt), seconds = quickly(
                partial(svds, matrix, k, solver=name.lower(), rng=0, **keywords)
            )
            yield name, (seconds, _residual(matrix, u, s, vt), np.sort(s)[::-1])
        except np.linalg.LinAlgError:
            yield name, (np.inf, np.inf, 0)


def _true_values(matrix):
    """From LAPACK, where that is affordable. Otherwise ours and the peers' must agree."""
    if min(matrix.shape) > 2500:
        return None
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    gram = tall.T @ tall
    return np.sqrt(np.abs(np.linalg.eigvalsh(gram.toarray() if sp.issparse(gram) else gram)[::-1]))


def _sparse_cases():
    skewed = skewed_ratings((100_000, 20_000), 5_000_000, seed=3).coo()
    rng = np.random.default_rng(4)
    flat = sp.random_array(
        (100_000, 10_000), density=0.002, rng=rng, data_sampler=rng.standard_normal
    )
    yield "skewed, tall, CSR", skewed.tocsr(), (20, 100)
    yield "skewed, tall, CSC", skewed.tocsc(), (5,)
    yield "skewed, wide, CSR", skewed.T.tocsr(), (50,)
    yield "flat, tall, CSR", flat.tocsr(), (20,)
    yield "flat, wide, CSC", flat.T.tocsc(), (5,)


def _dense_cases():
    yield "dense", decaying_dense((5_000, 2_000), seed=5), (5, 20, 100)
    yield "tall dense", decaying_dense((100_000, 500), seed=6), (5, 20)
    yield "photograph", photograph(), (20, 100)


def _unseen_sparse_cases():
    """Never used in tuning."""
    skewed = skewed_ratings((60_000, 35_000), 8_000_000, seed=31).coo()
    rng = np.random.default_rng(32)
    flat = sp.random_array((250_000, 6_000), density=0.002, rng=rng)
    yield "skewed, CSC", skewed.tocsc(), (10, 64)
    yield "skewed, wide, CSR", skewed.T.tocsr(), (30,)
    yield "flat, positive, CSR", flat.tocsr(), (7,)
    yield "flat, positive, wide, CSC", flat.T.tocsc(), (40,)
    yield "MovieLense, CSR", real_ratings("MovieLense").coo().tocsr(), (10,)


def _unseen_dense_cases():
    yield "dense, wide", decaying_dense((2_400, 7_000), seed=33), (7, 50)
    yield "tall dense, Fortran", np.asfortranarray(decaying_dense((150_000, 300), seed=34)), (10,)
    yield "photograph", photograph("retina"), (10, 60)


def _compare(title, cases):
    peers = ("RSpectra", "irlba", "ARPACK", "PROPACK")
    table = Table(title, "matrix", "shape", "k", *peers, "best (s)", "ours (s)", "ratio")
    for name, matrix, counts in cases:
        exact = _true_values(matrix)
        for k in counts:
            result, ours = quickly(partial(rf.svds, matrix, k, tol=TOL))
            truth = result.s if exact is None else exact[:k]
            assert _residual(matrix, *result) <= TOL
            assert np.abs(result.s - truth).max() <= TOL * truth[0]
            runs = in_r(matrix, k, *peers[:2]) | dict(_in_scipy(matrix, k))
            # A peer within twice the tolerance is given the benefit of the doubt.
            times = {
                peer: float(seconds)
                for peer, (seconds, residual, values) in runs.items()
                if residual <= 2 * TOL and np.abs(values - truth).max() <= TOL * truth[0]
            }
            table.row(
                *(name, "{:,} x {:,}".format(*matrix.shape), k),
                *(times.get(peer, "fails") for peer in peers),
                *table.ratio(min(times.values()), ours),
            )
    table.mean()


def svd_sparse():
    _compare("svds, sparse", _sparse_cases())


def svd_dense():
    _compare("svds, dense", _dense_cases())


def svd_unseen():
    _compare("svds, sparse, not tuned on", _unseen_sparse_cases())
    _compare("svds, dense, not tuned on", _unseen_dense_cases())


def svd_loose():
    table = Table(
        "svds at the accuracy that scikit-learn's randomized_svd reaches",
        *("matrix", "k", "its worst value error", "ours", "its residual", "ours"),
        *("theirs (s)", "ours (s)", "ratio"),
    )
    for name, matrix, counts in (*_sparse_cases(), *_dense_cases()):
        k = counts[0] if name != "dense" else 20
        truth = rf.svds(matrix, k, tol=1e-11).s
        (u, s, vt), theirs = quickly(partial(randomized_svd, matrix, k, random_state=0))
        error, residual = np.abs(s / truth - 1).max(), _residual(matrix, u, s, vt)
        # As good on both counts: a residual bounds the values' error only loosely.
        tol = residual
        while np.abs(rf.svds(matrix, k, tol=tol).s / truth - 1).max() > max(error, 1e-13):
            tol /= 2
        result, ours = quickly(partial(rf.svds, matrix, k, tol=tol))
        figures = error, np.abs(result.s / truth - 1).max(), residual, _residual(matrix, *result)
        table.row(name, k, *(f"{each:.0e}" for each in figures), *table.ratio(theirs, ours))
    table.mean()


def pca():
    table = Table("Sparse PCA", "matrix", "k", "scikit-learn (s)", "ours (s)", "ratio")
    for name, matrix, counts in _sparse_cases():
        k = counts[0]
        peer = decomposition.PCA(k, svd_solver="arpack", tol=TOL**0.5, random_state=0)
        model = PCA(k)
        (_, theirs), (_, ours) = (quickly(partial(m.fit_transform, matrix)) for m in (peer, model))
        np.testing.assert_allclose(model.explained_variance_, peer.explained_variance_, rtol=1e-8)
        table.row(name, k, *table.ratio(theirs, ours))
    table.mean()


def eigsh():
    table = Table(
        "eigsh on graphs, largest values",
        *("graph", "nodes", "entries", "k", "RSpectra (s)", "ours (s)", "ratio"),
    )
    for kind, nodes, counts in (
        ("power law", 300_000, (10, 50)),
        ("communities", 200_000, (20,)),
        ("neighbours", 100_000, (10,)),
    ):
        matrix = graph(kind, nodes, seed=8)
        for k in counts:
            result, ours = quickly(partial(rf.eigsh, matrix, k, "LA", tol=TOL))
            theirs, residual, values = in_r(matrix, k, "eigs_sym")["eigs_sym"]
            assert result.converged
            assert residual <= 2 * TOL
            np.testing.assert_allclose(result.values, values, rtol=1e-7)
            table.row(kind, f"{nodes:,}", f"{matrix.nnz:,}", k, *table.ratio(float(theirs), ours))
    table.mean()
