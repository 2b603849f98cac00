"""The parts of the Bayesian model that one side's rows share, each drawn from its conditional."""

import math
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from rankfill.core import threads
from rankfill.core.arrays import beside, on_host
from rankfill.core.dense import column_dots, inner
from rankfill.core.draws import random_bits
from rankfill.core.protocols import Array, Operator

# The Gamma priors have shape ½ and half these rates, for values whose mean square is one.
_FACTOR_RATE, _FEATURE_RATE = 0.3, 0.1
_STRENGTHS = 2.0 ** np.arange(2, 10.5, 0.5)[:, None]
_SAMPLED_LINES = 500
# SciPy takes as long to import as a small fit takes, so it is used only from this many features.
_MANY_FEATURES = 100


@cache
def _normal_quantiles(dtype: np.dtype[np.floating]) -> Array:
    shares = (np.arange(2**15) + 0.5) / 2**16
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), dtype)
    return np.concatenate([lower, -lower[::-1]])


def _triangular_inverse(lower: Array) -> Array:
    if len(lower) < _MANY_FEATURES:
        return np.linalg.inv(lower)
    from scipy.linalg.lapack import dtrtri

    with threads.using():
        return dtrtri(lower, lower=True)[0]


def normal_block(rng: np.random.Generator, like: Operator, rows: int, width: int) -> Array:
    """Gaussian numbers from 16 bits each, which the host draws fast enough to feed a GPU."""
    table = like.xp.asarray(_normal_quantiles(like.dtype))
    return table.take(like.xp.asarray(random_bits(rng, rows * width))).reshape(rows, width)


class FactorPrior:
    """Row i's unknown k is N(featuresᵢ · slopesₖ, 1 / precisionₖ).

    A slope is N(0, 1 / (precisionₖ · its feature's penalty)), so useless features fade.
    """

    precisions: Array
    slopes: Array

    def __init__(self, features: Array) -> None:
        self.penalties = np.ones(features.shape[1])
        self.use(features)

    def use(self, features: Array) -> None:
        self.features, self.gram = features, inner(features, features)

    def draw(self, unknowns: Array, rng: np.random.Generator) -> None:
        (rows, width), lower = (
            unknowns.shape,
            np.linalg.cholesky(self.gram + np.diag(self.penalties)),
        )
        whiten = _triangular_inverse(lower)
        explained = whiten @ inner(self.features, unknowns)
        rest = np.maximum(column_dots(unknowns, unknowns) - (explained**2).sum(axis=0), 0)
        self.precisions = 2 * rng.standard_gamma((1 + rows) / 2, width) / (_FACTOR_RATE + rest)
        noise = rng.standard_normal(explained.shape) / np.sqrt(self.precisions)
        self.slopes = whiten.T @ (explained + noise)
        sizes = _FEATURE_RATE + self.slopes**2 @ self.precisions
        self.penalties = 2 * rng.standard_gamma((1 + width) / 2, len(sizes)) / sizes


class NoiseLevels:
    """Each row's noise precision, relative to the whole's: Gamma with mean one.

    The prior counts as `strength` entries. That is learned too, but is no less than `least`.
    """

    def __init__(self, counts: Array, least: float) -> None:
        self.counts, self.weights = on_host(counts).astype(np.float64), np.ones_like(counts)
        self.choices = _STRENGTHS[_STRENGTHS[:, 0] >= least]
        self.strength = float(self.choices[0, 0])
        self.sampled = slice(None, None, len(counts) // _SAMPLED_LINES + 1)

    def draw(self, misfits: Array, rng: np.random.Generator) -> None:
        """`misfits` are in units of the whole's noise variance."""
        gammas = 2 * rng.standard_gamma((self.strength + self.counts) / 2)
        self.weights = beside(misfits, gammas.astype(misfits.dtype)) / (self.strength + misfits)

    @cached_property
    def _log_constants(self) -> Array:
        """The part of each strength's likelihood that does not depend on the misfits."""
        half, log_gamma = self.choices / 2, np.vectorize(math.lgamma)
        seen, repeats = np.unique(self.counts[self.sampled] / 2, return_counts=True)
        return (log_gamma(half + seen) + half * np.log(half) - log_gamma(half)) @ repeats

    def draw_strength(self, misfits: Array, rng: np.random.Generator) -> None:
        """From the likelihood of a sample of rows, with their levels integrated out."""
        half, seen = self.choices / 2, self.counts[self.sampled] / 2
        squares = on_host(misfits[self.sampled]) / 2
        logs = self._log_constants - ((half + seen) * np.log(half + squares)).sum(axis=1)
        self.strength = float(self.choices[np.argmax(logs + rng.gumbel(size=len(logs))), 0])
