"""Generated matrices, and the real ratings that R's recommenderlab ships."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from benchmarks.peers import PEERS, run_r
from rankfill import generate


class Ratings(NamedTuple):
    rows: np.ndarray
    cols: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    def select(self, chosen):
        return Ratings(self.rows[chosen], self.cols[chosen], self.values[chosen], self.shape)

    def split(self, share=0.1, seed=0):
        held = np.random.default_rng(seed).random(len(self.values)) < share
        return self.select(~held), self.select(held)

    def coo(self):
        return sp.coo_array((self.values, (self.rows, self.cols)), self.shape)

    def rmse(self, predictions):
        return float(np.sqrt(np.mean((predictions - self.values) ** 2)))


def pair_products(left, right, rows, cols):
    """left[rows[k]] · right[cols[k]], in pieces that stay in the cache."""
    pieces = (slice(first, first + 4096) for first in range(0, len(rows), 4096))
    return np.concatenate([np.einsum("ij,ij->i", left[rows[p]], right[cols[p]]) for p in pieces])


def gaussian_low_rank(size, rank, count, seed):
    """`count` uniformly chosen entries of a product of Gaussian factors, and the factors."""
    sample = generate.low_rank((size, size), rank, observed=count / size**2, seed=seed)
    entries = sample.observed
    return sp.csr_array(
        (entries.values, (entries.rows, entries.cols)), entries.shape
    ), *sample.factors


def few_entries(oversampling, condition, seed, size=1000, rank=5):
    """The protocol of Kümmerle and Mayrink Verdun (2021): at least `rank` entries in every line."""
    rng, count = np.random.default_rng(seed), round(oversampling * rank * (2 * size - rank))
    left, right = (np.linalg.qr(rng.standard_normal((size, rank)))[0] for _ in range(2))
    left = left * np.geomspace(condition, 1, rank)
    # They redraw the whole pattern until it qualifies, which would take hours below 1.4.
    cells = rng.choice(size * size, count, replace=False)
    while True:
        sides = np.divmod(cells, size)
        counts = np.array([np.bincount(side, minlength=size) for side in sides])
        if counts.min() >= rank:
            values = pair_products(left, right, *sides)
            return sp.csr_array((values, sides), (size, size)), left, right
        side, line = np.unravel_index(counts.argmin(), counts.shape)
        other = rng.integers(size)
        if (cell := (line * size + other, other * size + line)[side]) not in cells:
            cells[rng.integers(count)] = cell


def relative_error(u, s, vt, left, right):
    """‖u s vt − left rightᵀ‖ / ‖left rightᵀ‖, from the factors."""
    first, second = np.hstack([u * s, -left]), np.hstack([vt.T, right])
    difference = np.linalg.norm(np.linalg.qr(first, "r") @ np.linalg.qr(second, "r").T)
    return float(difference / np.sqrt(np.sum((left.T @ left) * (right.T @ right))))


def thesis_matrix(size, seed):
    entries, data = generate.thesis(size, seed=seed).observed, np.full((size, size), np.nan)
    data[entries.rows, entries.cols] = entries.values
    return data


def skewed_ratings(shape, count, seed, rank=24, noise=0.75):
    return Ratings(*generate.rating_triples(shape, count, rank, noise, seed), shape)


def real_ratings(name):
    """MovieLense or Jester5k, exported on first use."""
    path = PEERS / f"{name}.csv"
    if not path.exists():
        run_r("export_ratings.R", name, path)
    rows, cols, values = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    rows, cols = rows.astype(np.int32), cols.astype(np.int32)
    return Ratings(rows, cols, values, (int(rows.max()) + 1, int(cols.max()) + 1))


def decaying_dense(shape, seed):
    """σᵢ = 1/√i, on random singular vectors."""
    rng, short = np.random.default_rng(seed), min(shape)
    u, v = (np.linalg.qr(rng.standard_normal((side, short)))[0] for side in shape)
    return (u / np.sqrt(np.arange(1, short + 1))) @ v.T


def photograph(name="hubble_deep_field"):
    """One of scikit-image's, in grey."""
    from skimage import color, data

    return color.rgb2gray(getattr(data, name)())


def graph(kind, nodes, seed):
    """A symmetric adjacency matrix with about 16 neighbours a node."""
    rng, edges = np.random.default_rng(seed), 8 * nodes
    if kind == "power law":
        weights = rng.pareto(2.0, nodes) + 1
        first, second = rng.choice(nodes, (2, edges), p=weights / weights.sum())
    elif kind == "communities":  # thirty of them, with a fifth of the edges between
        first, second = rng.integers(0, nodes, (2, edges))
        second = np.where(rng.random(edges) < 0.8, (second // 30 * 30 + first % 30) % nodes, second)
    else:
        points = rng.random((nodes, 3))
        first, second = (
            np.arange(nodes).repeat(14),
            KDTree(points).query(points, 15)[1][:, 1:].ravel(),
        )
    half = sp.csr_array((np.ones(len(first)), (first, second)), (nodes, nodes))
    return (half + half.T).sign()
