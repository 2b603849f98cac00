"""Our algorithms as one would first write them, in NumPy and SciPy."""

import io
from base64 import b64encode

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse.linalg import svds

from benchmarks.datasets import pair_products
from rankfill.image import patches
from rankfill.image.smooth import fill_smoothly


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


def dense_soft_impute(data, lam, goal):
    seen, estimate = ~np.isnan(data), np.zeros_like(data)
    while True:
        u, s, vt = np.linalg.svd(np.where(seen, data, estimate), full_matrices=False)
        u, s, vt = u[:, s > lam], s[s > lam] - lam, vt[s > lam]
        estimate = (u * s) @ vt
        if np.nansum((data - estimate) ** 2) / 2 + lam * s.sum() <= goal:
            return estimate


def fold_in(rows, right, lam):
    """One ridge regression for each row with NaN, batched."""
    seen, known = ~np.isnan(rows), np.nan_to_num(rows)
    squares = (right[:, :, None] * right[:, None]).reshape(len(right), -1)
    grams = (seen @ squares).reshape(len(rows), *right.shape[1:] * 2) + lam * np.eye(right.shape[1])
    return np.where(
        seen, rows, np.linalg.solve(grams, (known @ right)[..., None])[..., 0] @ right.T
    )


def inpaint_in_numpy(picture, missing):
    """`rankfill.image.patches.repair` in batched NumPy, on smoothly filled planes."""
    channels, height, width = picture.shape
    side, window, holes = patches.SIDE, patches.WINDOW, np.flatnonzero(missing)
    planes, known = picture.reshape(channels, -1), picture[:, ~missing]
    limits = known.min(axis=1, keepdims=True), known.max(axis=1, keepdims=True)
    counts = sliding_window_view(missing, (side, side)).sum(axis=(2, 3))
    handicaps = sliding_window_view(patches.HANDICAPS[counts], (window, window))
    offsets = (np.arange(side)[:, None] * width + np.arange(side)).ravel()
    smooth = estimate = planes[:, holes] = planes[:, holes].clip(*limits)
    for number, threshold in enumerate(patches.THRESHOLDS):
        views = sliding_window_view(picture, (side, side), (1, 2))
        every = views.transpose(1, 2, 0, 3, 4).reshape(*counts.shape, -1)
        lines = (
            np.arange(shift - side * (shift > 0), size, side).clip(0, size - side)
            for shift, size in zip(patches.grid_shifts(number), (height, width), strict=True)
        )
        rows, cols = (each.ravel() for each in np.meshgrid(*lines, indexing="ij"))
        rows, cols = rows[counts[rows, cols] > 0], cols[counts[rows, cols] > 0]
        tops = (rows - window // 2).clip(0, len(counts) - window)
        lefts = (cols - window // 2).clip(0, counts.shape[1] - window)
        around = np.moveaxis(sliding_window_view(every, (window, window), (0, 1)), 2, 4)
        distances = np.empty((len(rows), window, window), np.float32)
        for k in (slice(first, first + 8) for first in range(0, len(rows), 8)):
            gaps = around[tops[k], lefts[k]]
            gaps -= every[rows[k], cols[k], None, None]
            distances[k] = np.vecdot(gaps, gaps) * handicaps[tops[k], lefts[k]]
        distances[np.arange(len(rows)), rows - tops, cols - lefts] = -1
        nearest = np.argpartition(distances.reshape(len(rows), -1), patches.GROUP)[
            :, : patches.GROUP
        ]
        rows, cols = tops[:, None] + nearest // window, lefts[:, None] + nearest % window
        stacks = every[rows, cols]
        stacks -= stacks.mean(axis=1, keepdims=True)
        gram = stacks @ stacks.mT
        gram /= float(threshold) * np.einsum("kii->k", gram)[:, None, None] + 1e-12
        parts = np.linalg.inv(np.eye(patches.GROUP, dtype=np.float32) + gram @ gram) @ stacks
        cells = ((rows * width + cols)[..., None] + offsets).ravel()
        sums = [
            np.bincount(cells, part.ravel(), missing.size)[holes]
            for part in np.dsplit(parts, channels)
        ]
        change = patches.STEP * np.array(sums) / np.bincount(cells, minlength=missing.size)[holes]
        previous, estimate = estimate, (planes[:, holes] - change).clip(*limits)
        planes[:, holes] = estimate + patches.MOMENTUM * (estimate - previous)
    planes[:, holes] = estimate + patches.SMOOTH_SHARE * (smooth - estimate)


def inpaint_picture(picture, missing):
    scaled = np.moveaxis(picture, 2, 0).astype(np.float32, order="C") / 255 * ~missing
    fill_smoothly(scaled, missing)
    inpaint_in_numpy(scaled, missing)


def report(fit, rows, cols, values, path):
    """The same five kinds of plot in one page, each straight from the data."""
    from matplotlib.figure import Figure

    predicted, images = fit.predict(rows, cols), []
    for draw in (
        lambda axes: axes.hist2d(cols, rows, bins=100),
        lambda axes: axes.scatter(values[::10], predicted[::10], s=2),
        lambda axes: axes.hist(predicted - values, bins=50),
        lambda axes: axes.semilogy([step.residual for step in fit.history]),
        lambda axes: axes.plot(np.linalg.svd(fit.model.left, compute_uv=False)),
    ):
        figure, file = Figure(layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(file)
        images.append(f'<img src="data:image/png;base64,{b64encode(file.getvalue()).decode()}">')
    path.write_text("".join(images))
