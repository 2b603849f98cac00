"""`complete(data)` with no arguments, beside peers that are tuned where they can be."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import rankfill as rf
from benchmarks import datasets
from benchmarks.peers import run_r, write_doubles
from benchmarks.timing import Table, peak_megabytes, timed


def _myfm(train, test):
    from myfm import MyFMRegressor

    def one_hot(part):
        columns = np.column_stack([part.rows, part.cols + part.shape[0]]).ravel()
        starts = 2 * np.arange(len(part.rows) + 1)
        return sp.csr_matrix(
            (np.ones(len(columns)), columns, starts), (len(part.rows), sum(part.shape))
        )

    model = MyFMRegressor(rank=32)
    fit = partial(model.fit, one_hot(train), train.values, n_iter=200, n_kept_samples=195)
    _, seconds = timed(partial(fit, group_shapes=list(train.shape)), most=1)
    return model.predict(one_hot(test)), seconds


def _cmfrec(train, test, lam):
    from cmfrec import CMF

    with threadpool_limits(1, "blas"):
        model = CMF(k=32, lambda_=float(lam), verbose=False).fit(sp.coo_matrix(train.coo()))
    return model.predict(test.rows, test.cols)


def _soft_impute(train, test):
    """One row of predictions for each penalty of a path."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("train", "test", "predictions")]
        write_doubles(paths[0], *train[:3])
        write_doubles(paths[1], *test[:3])
        run_r("soft_impute_path.R", *paths, len(train.values), len(test.values), *train.shape)
        return np.fromfile(paths[2]).reshape(-1, len(test.values))


def _rating_sets():
    """A name, the ratings and the share to test on."""
    films, jokes = map(datasets.real_ratings, ("MovieLense", "Jester5k"))
    yield "MovieLense", films, 0.1
    yield "Jester5k", jokes, 0.1
    yield "MovieLense, a third", films, 0.67
    yield "Jester5k, a tenth", jokes, 0.9
    yield "generated, noisy", datasets.skewed_ratings((5000, 2000), 100_000, 3, 12, noise=1.2), 0.1


def ratings(splits=3):
    table = Table(
        f"Ratings: test RMSE, means of {splits} splits. The peers' lam is the best on the test set",
        *("data", "ours", "myFM", "change", "cmfrec", "softImpute", "90% cover"),
        *("myFM (s)", "ours (s)", "ratio"),
    )
    for name, everything, share in _rating_sets():
        runs, ends = [], (everything.values.min(), everything.values.max())
        for seed in range(splits):
            train, test = everything.split(share, seed)

            def best(*predictions, test=test, ends=ends):
                fallback = test.values.mean()  # for a pair that a peer has no answer to
                return min(
                    test.rmse(np.nan_to_num(p, nan=fallback).clip(*ends)) for p in predictions
                )

            fit, ours = timed(partial(rf.complete, train.coo()), most=1)
            low, high = fit.interval(test.rows, test.cols)
            by_myfm, theirs = _myfm(train, test)
            lams = train.values.std() * np.array([3, 6, 9, 12, 16, 22, 30, 45])
            runs.append(
                (
                    test.rmse(fit.predict(test.rows, test.cols)),
                    best(by_myfm),
                    best(*(_cmfrec(train, test, lam) for lam in lams)),
                    best(*_soft_impute(train, test)),
                    np.mean((low <= test.values) & (test.values <= high)),
                    *(theirs, ours),
                )
            )
        *errors, cover, theirs, ours = np.mean(runs, axis=0).tolist()
        change, (first, second, *others) = errors[0] / errors[1] - 1, (f"{e:.4f}" for e in errors)
        table.row(
            name,
            first,
            second,
            f"{change:+.1%}",
            *others,
            f"{cover:.1%}",
            *table.ratio(theirs, ours),
        )


def _tables(rng):
    from sklearn import datasets as shipped

    names = ("wine", "breast_cancer", "diabetes", "digits")
    whole = {name: getattr(shipped, f"load_{name}")().data for name in names}
    yield from whole.items()
    for name, rows in (("wine", 30), ("diabetes", 48), ("breast_cancer", 24), ("digits", 36)):
        yield f"{name}, some rows", rng.permutation(whole[name])[:rows]


def tables(splits=3, first_seed=0):
    from sklearn.impute import IterativeImputer, KNNImputer

    table = Table(
        f"Tables: RMSE in standard deviations, with 10, 30 and 50% hidden, {splits} times each",
        *("table", "shape", "ours", "Iterative", "KNN", "over the better", "90% cover"),
        *("Iterative (s)", "ours (s)", "ratio"),
    )
    rng, shares = np.random.default_rng(first_seed), []
    for name, truth in _tables(rng):
        truth, runs, covers = truth[:, truth.std(axis=0) > 0], [], []
        for share in (0.1, 0.3, 0.5) * splits:
            hidden = rng.random(truth.shape) < share
            data = np.where(hidden, np.nan, truth)
            # The peers get standardised columns, without which KNN would be far worse.
            mean, spread = np.nanmean(data, axis=0), np.nanstd(data, axis=0)
            spread[spread == 0] = 1
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                standard = (data - mean) / spread
                iterative, theirs = timed(
                    partial(IterativeImputer().fit_transform, standard), most=1
                )
                nearest = KNNImputer().fit_transform(standard)
            (fit, filled), ours = timed(
                lambda data=data: (fit := rf.complete(data), fit.fill()), most=1
            )
            fills = filled, iterative * spread + mean, nearest * spread + mean
            errors = [((each - truth) / truth.std(axis=0))[hidden] for each in fills]
            runs.append([*(np.sqrt(np.mean(each**2)) for each in errors), theirs, ours])
            low, high = fit.interval(*np.nonzero(hidden))
            covers.append(np.mean((low <= truth[hidden]) & (truth[hidden] <= high)))
        *errors, theirs, ours = np.exp(np.log(runs).mean(axis=0)).tolist()
        shares.append(errors[0] / min(errors[1:]))
        shape, cover = "{} x {}".format(*truth.shape), f"{np.mean(covers):.1%}"
        table.row(name, shape, *errors, shares[-1], cover, *table.ratio(theirs, ours))
    print(f"\nError over the better peer's, geometric mean: {geometric_mean(shares):.3f}")


def few_entries(trials=9, first_seed=200):
    table = Table(
        f"Exact recovery of 1,000 x 1,000 at rank 5, with no rank or method given: {trials} runs",
        *("condition", "oversampling", "recovered", "median error", "median seconds"),
    )
    for condition, allowed, rates in (
        (10, 1e-4, (1.5, 1.4, 1.3)),
        (1e5, 1e-8, (1.7, 1.5, 1.3, 1.2)),
    ):
        for rate in rates:
            runs = []
            for seed in range(first_seed, first_seed + trials):
                matrix, left, right = datasets.few_entries(rate, condition, seed)
                fit, truth = rf.complete(matrix), left @ right.T
                error = np.linalg.norm(fit.predict(*np.indices(truth.shape)) - truth)
                runs.append((error / np.linalg.norm(truth), fit.seconds))
            recovered = f"{sum(error < allowed for error, _ in runs)} of {trials}"
            table.row(f"{condition:g}", rate, recovered, *np.median(runs, axis=0).tolist())


def easy_exact(first_seed=0, tol=1e-7):
    table = Table(
        f"Easy exact problems, to a residual of {tol:g}: auto beside the methods told the rank",
        *(
            "n",
            "rank",
            "oversampling",
            "auto's error",
            "best method",
            "its (s)",
            "auto (s)",
            "over it",
        ),
    )
    for size, rank, rate in ((200, 3, 15), (1000, 10, 6), (1000, 50, 4), (10_000, 10, 6)):
        count = rate * rank * (2 * size - rank)
        matrix, left, right = datasets.gaussian_low_rank(size, rank, count, first_seed)
        solve, times = partial(rf.complete, matrix), {}
        for method in (
            rf.GaussNewton(tol=tol),
            rf.NIHT(step="conjugate", tol=tol),
            rf.ALS(0, tol=0),
        ):
            run = partial(
                solve, method, rank=rank, center=False, callback=lambda s: s.residual <= tol
            )
            fit, seconds = timed(run, most=3)
            if fit.residual <= tol:
                times[method.name] = seconds
        fit, ours = timed(partial(solve, tol=tol), most=3)
        error = datasets.relative_error(fit.u, fit.s, fit.vt * fit.col_scale, left, right)
        best = min(times, key=times.get)
        table.row(size, rank, rate, error, best, times[best], ours, f"{ours / times[best]:.1f}x")


def _fit_file(path):
    warnings.simplefilter("ignore", rf.RankfillWarning)
    fit = rf.complete(sp.load_npz(path))
    print(f"| {len(fit.source.entries):,} | {fit.seconds:.3g} | ", end="", flush=True)


def memory():
    Table(
        "The peak memory of a process that loads ratings and fits them", "ratings", "seconds", "MB"
    )
    for everything in (
        datasets.real_ratings("MovieLense").split()[0],
        datasets.skewed_ratings((70_000, 10_000), 10_000_000, seed=4),
    ):
        with tempfile.TemporaryDirectory() as folder:
            sp.save_npz(path := Path(folder) / "ratings.npz", everything.coo(), compressed=False)
            print(f"{peak_megabytes(_fit_file, path):.0f} |")
