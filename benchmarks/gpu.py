"""The GPU back end beside CuPy, PyTorch and our own CPU path. Times are warm and synchronised."""

import os
from functools import cache, partial

import numpy as np
import scipy.sparse as sp

import rankfill as rf
from benchmarks.datasets import gaussian_low_rank, graph, relative_error, skewed_ratings
from benchmarks.timing import Table, timed
from rankfill.api.devices import pick_device

NETFLIX = (480_189, 17_770), 100_000_000


def _timed(call, warm=False, **keywords):
    import cupy

    def synchronised():
        result = call()
        cupy.cuda.Device().synchronize()
        return result

    if not warm:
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


def _residual(matrix, found):
    import cupy

    u, s, vt = (found[1], found[0], found[1].T) if len(found := tuple(found)) == 2 else found
    sides = matrix @ vt.T - u * s, matrix.T @ u - vt.T * s
    return max(float(cupy.linalg.norm(side, axis=0).max() / abs(s).max()) for side in sides)


def _cupy_at_its_best(function, matrix, ours, tol):
    """Residual and time with the best of three bases, at the loosest decade that meets `tol`."""
    from cupyx.scipy.sparse import linalg

    # Its tolerance is absolute before CuPy 14.3, and for `svds` is on AᵀA.
    sizes = ours.s if function == "svds" else abs(ours.values)
    loosest = 10 * tol * float(sizes.max() * (sizes.min() if function == "svds" else 1))
    runs = []
    for width in (2, 3, 4):
        solve = partial(getattr(linalg, function), matrix, len(sizes), ncv=width * len(sizes))
        for setting in loosest / 10.0 ** np.arange(16):
            if (residual := _residual(matrix, solve(tol=setting))) <= tol:
                runs.append((_timed(partial(solve, tol=setting), warm=True, most=1)[1], residual))
                break
    return min(runs)[::-1]


def _torch_svd(matrix, count, steps):
    import cupy
    import torch

    parts = (torch.as_tensor(part) for part in (matrix.indptr, matrix.indices, matrix.data))
    tensor = torch.sparse_csr_tensor(*(part.cuda() for part in parts), matrix.shape)
    u, s, v = map(cupy.asarray, torch.svd_lowrank(tensor, 2 * count, steps))
    return u[:, :count], s[:count], v[:, :count].T


def svd(count=50, tol=1e-8):
    matrix = netflix_sized()
    title = f"svds, 100 million entries, k = {count}, on the {_card()}"
    table = Table(title, "solver", "residual", "seconds", "over ours")
    result, ours = _timed(partial(rf.svds, matrix, count, tol=tol))
    table.row("rankfill", _residual(matrix, result), ours, "")
    residual, theirs = _cupy_at_its_best("svds", matrix, result, tol)
    table.row("CuPy", residual, theirs, f"{theirs / ours:.1f}x")
    for steps in (2, 8):
        found, theirs = _timed(partial(_torch_svd, matrix, count, steps), budget=1, most=2)
        ratio = f"{theirs / ours:.1f}x"
        table.row(f"PyTorch, {steps} steps", _residual(matrix, found), theirs, ratio)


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


def _fit_cases():
    def low_rank(*arguments, **keywords):
        return rf.generate.low_rank(*arguments, seed=3, **keywords).observed

    drawn = skewed_ratings((70_000, 10_000), 6_000_000, 5)
    ratings = rf.Entries(drawn.rows, drawn.cols, drawn.values.astype(np.float32))
    for method in ("auto", "als", rf.SoftImpute(lam=100)):
        yield "6 million ratings", ratings, method
    shape = 20_000, 12_000
    yield "rank 15, 4.8 million entries", low_rank(shape, 15, observed=0.02), rf.NIHT(rank=15)
    uneven = low_rank(shape, 7, observed=0.005, condition=100)
    yield "rank 7, 1.2 million entries", uneven, "gauss-newton"
    yield "2000 x 40, noisy", low_rank((2000, 40), 5, observed=0.8, noise=0.1), "auto"


def fits():
    table = Table(
        f"Whole fits, on the {_card()} and {len(os.sched_getaffinity(0))} cores",
        *("data", "method", "CPU (s)", "GPU (s)", "ratio", "RMS difference"),
    )
    for name, data, method in _fit_cases():
        (fit, ours), (on_cpu, theirs) = (
            _timed(partial(rf.complete, data, method, device=device), budget=1, most=2)
            for device in ("cuda", "cpu")
        )
        pairs = np.random.default_rng(0).integers(0, data.shape, (100_000, 2)).T
        difference = float(np.mean((fit.predict(*pairs) - on_cpu.predict(*pairs)) ** 2) ** 0.5)
        table.row(name, getattr(method, "name", method), *table.ratio(theirs, ours), difference)


def _decomposition_cases():
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    drawn, rng = skewed_ratings((200_000, 50_000), 5_000_000, 2), cupy.random.RandomState(0)
    ratings = sp.csr_matrix((drawn.values, (drawn.rows, drawn.cols)))
    yield "svds, 5 million ratings, k = 10", csr_matrix(ratings), 10
    dense = rng.randn(100_000, 300) / cupy.arange(1, 301) ** 0.5 @ rng.randn(300, 5000)
    yield "svds, dense 100,000 x 5000, k = 20", dense + 0.1 * rng.randn(*dense.shape), 20
    for kind in ("communities", "power law"):
        network = csr_matrix(sp.csr_matrix(graph(kind, 500_000, 1)))
        yield f"eigsh, {kind}, 500,000 nodes, k = 20", network, 20


def decompositions(tol=1e-8):
    table = Table(
        f"Other decompositions, on the {_card()}",
        *("call", "CuPy's residual", "ours", "CuPy (s)", "ours (s)", "ratio"),
    )
    for name, matrix, count in _decomposition_cases():
        function = name.partition(",")[0]
        found, ours = _timed(partial(getattr(rf, function), matrix, count, tol=tol), most=3)
        residual, theirs = _cupy_at_its_best(function, matrix, found, tol)
        table.row(name, residual, _residual(matrix, found), *table.ratio(theirs, ours))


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
