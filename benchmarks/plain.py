"""SVT and NIHT as one would write them from the papers, in NumPy and SciPy."""

import numpy as np
from scipy.sparse.linalg import svds

from benchmarks.datasets import pair_products


def sparse_svt(matrix, tau, delta, tol=1e-4, max_iter=500):
    rows, cols = matrix.tocoo().coords
    top = svds(matrix, 1, return_singular_vectors=False, rng=0)[0]
    dual, rank = matrix * (np.ceil(tau / (delta * top)) * delta), 0
    for iteration in range(1, max_iter + 1):  # noqa: B007
        count = rank + 1
        while (found := svds(dual, count, rng=0))[1].min() > tau:
            count += 5
        u, s, vt = found
        u, s, vt = u[:, s > tau], s[s > tau] - tau, vt[s > tau]
        residual, rank = matrix.data - pair_products(u * s, vt.T.copy(), rows, cols), len(s)
        if np.linalg.norm(residual) <= tol * np.linalg.norm(matrix.data):
            break
        dual.data += delta * residual
    return (u, s, vt), iteration


def dense_svt(data, tau, delta, tol, max_iter):
    seen, known = ~np.isnan(data), np.nan_to_num(data)
    dual = known * (np.ceil(tau / (delta * np.linalg.norm(known, 2))) * delta)
    for _ in range(max_iter):
        u, s, vt = np.linalg.svd(dual, full_matrices=False)
        residual = seen * (known - (u[:, s > tau] * (s[s > tau] - tau)) @ vt[s > tau])
        if (size := np.linalg.norm(residual) / np.linalg.norm(known)) <= tol:
            break
        dual += delta * residual
    return float(size)


def dense_niht(data, rank, tol, max_iter):
    seen, known = ~np.isnan(data), np.nan_to_num(data)
    point = known
    for _ in range(max_iter + 1):
        u, s, vt = np.linalg.svd(point, full_matrices=False)
        u = u[:, :rank]
        estimate = (u * s[:rank]) @ vt[:rank]
        residual = seen * (known - estimate)
        if (size := np.linalg.norm(residual) / np.linalg.norm(known)) <= tol:
            break
        projected = u @ (u.T @ residual)
        point = estimate + np.sum(projected**2) / np.sum((seen * projected) ** 2) * residual
    return float(size)
