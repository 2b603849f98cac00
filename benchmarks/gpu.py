"""The GPU back end beside CuPy, PyTorch and our own CPU path. Times are warm and synchronised."""

import os
from functools import cache, partial

import numpy as np

import rankfill as rf
from benchmarks.datasets import gaussian_low_rank, relative_error
from benchmarks.timing import Table, timed
from rankfill.api.devices import pick_device

NETFLIX = (480_189, 17_770), 100_000_000


def _timed(call, **keywords):
    import cupy

    def synchronised():
        result = call()
        cupy.cuda.Device().synchronize()
        return result

    synchronised()  # compiles, and loads the libraries
    return timed(synchronised, **keywords)


def _card():
    import cupy

    return cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()


@cache
def netflix_sized(seed=11, rank=24, noise=0.75):
    """The recipe of `skewed_ratings`, drawn on the GPU: on the host it would take minutes."""
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    (shape, count), rng = NETFLIX, cupy.random.RandomState(seed)
    shares = [
        cupy.cumsum(rng.lognormal(0, spread, size))
        for spread, size in zip((1.0, 1.4), shape, strict=True)
    ]
    cells = cupy.empty(0, np.int64)
    while len(cells) < count:
        draws = int(1.3 * (count - len(cells))) + 1000
        rows, cols = (cupy.searchsorted(each, rng.rand(draws) * each[-1]) for each in shares)
        cells = cupy.unique(cupy.concatenate([cells, rows * shape[1] + cols]))
    rows, cols = cupy.divmod(cupy.sort(rng.permutation(cells)[:count]), shape[1])
    values = 3.5 + rng.normal(0, 0.4, shape[0])[rows] + rng.normal(0, 0.4, shape[1])[cols]
    strengths = 1 / np.sqrt(np.arange(1, rank + 1))
    for strength in 0.6 * strengths / np.linalg.norm(strengths):
        values += strength * rng.randn(shape[0])[rows] * rng.randn(shape[1])[cols]
    values = cupy.rint(values + rng.normal(0, noise, count)).clip(1, 5)
    starts = cupy.searchsorted(rows, cupy.arange(shape[0] + 1))
    return csr_matrix((values, cols.astype(np.int32), starts.astype(np.int32)), shape)


def _residual(matrix, u, s, vt):
    import cupy

    sides = matrix @ vt.T - u * s, matrix.T @ u - vt.T * s
    return max(float(cupy.linalg.norm(side, axis=0).max() / s.max()) for side in sides)


def _torch_svd(matrix, count, steps):
    import cupy
    import torch

    parts = (torch.as_tensor(part) for part in (matrix.indptr, matrix.indices, matrix.data))
    tensor = torch.sparse_csr_tensor(*(part.cuda() for part in parts), matrix.shape)
    u, s, v = map(cupy.asarray, torch.svd_lowrank(tensor, 2 * count, steps))
    return u[:, :count], s[:count], v[:, :count].T


def svd(count=50, tol=1e-8):
    from cupyx.scipy.sparse.linalg import svds

    matrix = netflix_sized()
    title = f"svds, 100 million entries, k = {count}, on the {_card()}"
    table = Table(title, "solver", "residual", "seconds", "over ours")
    result, ours = _timed(partial(rf.svds, matrix, count, tol=tol))
    table.row("rankfill", _residual(matrix, *result), ours, "")
    # CuPy's tolerance is absolute, and on AᵀA. Each peer's figure is its best that meets `tol`.
    allowed = tol * float(result.s[0] * result.s[-1])
    runs = {
        f"CuPy, ncv {width}, tol x {slack}": partial(
            svds, matrix, count, ncv=width, tol=slack * allowed
        )
        for width in (2 * count, 3 * count)
        for slack in (1, 3)
    }
    runs |= {
        f"PyTorch, {steps} steps": partial(_torch_svd, matrix, count, steps) for steps in (8, 32)
    }
    for name, run in runs.items():
        found, theirs = _timed(run, budget=1, most=2)
        table.row(name, _residual(matrix, *found), theirs, f"{theirs / ours:.1f}x")


def _sweeps(entries, method, device, count):
    """The fit, and the mean time of the later half of its sweeps, rank reviews included."""
    fit = rf.complete(entries, method, rank=32, tol=0, max_iter=count, device=device)
    later = fit.history[count // 2 - 1 :]
    return fit, 1000 * (later[-1].seconds - later[0].seconds) / (len(later) - 1)


def sweeps(methods=None):
    cells = netflix_sized().astype(np.float32).get().tocoo()
    entries, cores = rf.Entries(cells.row, cells.col, cells.data), len(os.sched_getaffinity(0))
    table = Table(
        f"A sweep at rank 32, 100 million float32 ratings, on the {_card()} and {cores} cores",
        *("method", "final rank", "CPU (ms)", "GPU (ms)", "ratio", "largest difference"),
    )
    pairs = cells.row[::1000], cells.col[::1000][::-1]
    for method, count in methods or ((rf.ALS(10), 24), (rf.Bayes(), 16)):
        _sweeps(entries, method, "cuda", count)
        (fit, ours), (on_cpu, theirs) = (
            _sweeps(entries, method, device, count) for device in ("cuda", "cpu")
        )
        difference = float(np.abs(fit.predict(*pairs) - on_cpu.predict(*pairs)).max())
        table.row(method.name, fit.rank, *table.ratio(theirs, ours), difference)


def svt(size=30_000, rank=10):
    table = Table(
        f"SVT, n = {size:,}, from SciPy's matrix to the fit, on the {_card()}",
        *("seed", "iterations", "rank", "error", "seconds"),
    )
    for seed in range(5):
        matrix, left, right = gaussian_low_rank(size, rank, 6 * rank * (2 * size - rank), seed)
        solve = partial(rf.complete, matrix, rf.SVT(tau=5 * size), device="cuda")
        fit, seconds = _timed(solve, most=1)
        error = relative_error(fit.u, fit.s, fit.vt, left, right)
        table.row(seed, fit.n_iter, fit.rank, error, seconds)


def primitives():
    import cupy

    def seconds_each(call, repeats=10):
        return _timed(lambda: [call() is None for _ in range(repeats)], most=2)[1] / repeats

    source, target = cupy.random.rand(2, 2**28)
    peak = 2 * source.nbytes / seconds_each(partial(cupy.copyto, target, source))
    table = Table(
        f"Primitives on 100 million entries. A copy on the {_card()} moves {peak / 1e9:,.0f} GB/s",
        *("primitive", "dtype", "width", "ms", "share, least bytes", "share, with gathered rows"),
    )
    stored, device, (rows, cols) = netflix_sized(), pick_device("cuda"), NETFLIX[0]
    layout = device.layout(stored.shape, stored.indptr, stored.indices)

    def row(name, call, size, width, per_entry, passes):
        seconds = seconds_each(call)
        least = layout.count * per_entry + (rows + cols) * width * size
        gathered = least + layout.count * passes * width * size
        shares = (f"{moved / seconds / peak:.0%}" for moved in (least, gathered))
        table.row(name, f"float{8 * size}", width or "", 1000 * seconds, *shares)

    for dtype, widths in ((np.float64, (1, 8)), (np.float32, (1, 8, 33))):
        matrix, size = device.matrix(layout, stored.data.astype(dtype)), dtype().itemsize
        other, entry = matrix.times(2.0), size + 4
        row("add", partial(matrix.add, other, 2.0), size, 0, 3 * size, 0)
        row("dot", partial(matrix.dot, other), size, 0, 2 * size, 0)
        for width in widths:
            left, right = (cupy.random.rand(n, width).astype(dtype) for n in (rows, cols))
            row("matmul", partial(matrix.matmul, right), size, width, entry, 1)
            row("rmatmul", partial(matrix.rmatmul, left), size, width, entry, 1)
            row("residual", partial(matrix.residual, left, right), size, width, entry + size, 1)
    for side, held, first, second in (
        ("users", matrix, right, left),
        ("films", matrix.transpose(), left, right),
    ):
        improve = partial(held.improve_rows, first, np.ones(width), second, steps=2)
        row(f"improve_rows, {side}", improve, size, width, entry + 8, 3)
        solve = partial(held.solve_rows, first, np.ones(width), noise=second)
        row(f"solve_rows, {side}", solve, size, width, entry, 1)
