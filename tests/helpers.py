import numpy as np

METHODS = ("auto", "svt", "niht", "soft-impute", "als", "gauss-newton", "bayes")


def low_rank(shape=(60, 50), rank=3, share=0.6, noise=0.0, seed=0):
    """The truth, and a noisy copy with only `share` of its cells."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    noisy = truth + noise * rng.normal(size=shape)
    return truth, np.where(rng.random(shape) < share, noisy, np.nan)


def ratings(shape=(400, 250), seed=0):
    """Whole ratings from 1 to 5 on a very uneven pattern, and other cells to test on."""
    rng = np.random.default_rng(seed)
    taste = 0.45 * rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    bias = 3.4 + 0.4 * rng.normal(size=(shape[0], 1)) + 0.4 * rng.normal(size=shape[1])
    full = np.clip(np.round(bias + taste + 0.5 * rng.normal(size=shape)), 1, 5)
    chance = np.outer(rng.lognormal(0, 0.7, shape[0]), rng.lognormal(0, 1, shape[1])) * 0.1 + 0.04
    seen = rng.random(shape) < chance
    test = seen & (rng.random(shape) < 0.1)
    return np.where(seen & ~test, full, np.nan), np.where(test, full, np.nan)


def estimate(fit):
    """The model's value for every cell, the observed ones included."""
    return fit.predict(*np.indices(fit.shape))


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def rmse(fit, test):
    return np.sqrt(np.nanmean((estimate(fit) - test) ** 2))


def shrink(matrix, threshold):
    u, s, vt = np.linalg.svd(matrix, full_matrices=False)
    return (u * np.maximum(s - threshold, 0)) @ vt
