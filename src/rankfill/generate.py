"""Matrices with holes whose answers are known, for tests and studies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.api.entries import Entries, check_shape
from rankfill.api.inputs import read_source
from rankfill.backends.cpu.pairs import predict_pairs
from rankfill.core import threads
from rankfill.core.errors import InputError, check_choice, check_count, check_positive, check_rank
from rankfill.core.limits import check_fits
from rankfill.core.protocols import Array

__all__ = ["Sample", "hide", "low_rank", "ratings", "thesis"]

_MOST_HELD_OUT = 1_000_000
_SMALLER = "Generate a smaller matrix, or observe less of it."


@dataclass(frozen=True, eq=False)
class Sample:
    observed: Entries
    # The true values of the hidden cells, or of a million of them at random.
    held_out: Entries
    # The whole matrix, without noise, is left @ right.T. None where that is not known.
    factors: tuple[Array, Array] | None = None


def _check(shape: tuple[int, int], rank: int, share: float, noise: float, seed: int) -> None:
    for size in check_shape(shape):
        check_count("Each side of shape", size, least=2)
    check_count("rank", rank)
    check_positive("noise", noise, or_zero=True)
    check_count("seed", seed, least=0)
    _check_share("observed", share)
    check_rank(rank, shape)
    check_fits(shape, 64 * share, _SMALLER)


def _check_share(name: str, share: float) -> None:
    check_positive(name, share)
    if share >= 1:
        raise InputError(f"{name} must be a share between 0 and 1, not {share!r}.")


def _observed_cells(
    shape: tuple[int, int], share: float, holes: str, rng: np.random.Generator
) -> Array:
    """As row · width + column, in order."""
    check_choice("holes", holes, ("uniform", "blocks"))
    if holes == "uniform":
        total = shape[0] * shape[1]
        return np.sort(
            rng.choice(total, min(max(round(share * total), 1), total - 1), replace=False)
        )
    check_fits(shape, 1, _SMALLER)
    seen, sides = np.ones(shape, bool), [max(size // 10, 1) for size in shape]
    excess = seen.size - max(share * seen.size, sides[0] * sides[1])
    while excess > 0:
        # A block may hang over the edge, or the border would be observed more than the middle.
        top, left = (rng.integers(1 - side, size) for side, size in zip(sides, shape, strict=True))
        block = seen[max(top, 0) : top + sides[0], max(left, 0) : left + sides[1]]
        excess -= int(block.sum())
        block[:] = False
    return np.flatnonzero(seen)


def _sampled(
    left: Array, right: Array, share: float, holes: str, noise: float, rng: np.random.Generator
) -> Sample:
    shape, total = (len(left), len(right)), len(left) * len(right)
    seen = _observed_cells(shape, share, holes, rng)
    hidden = np.sort(
        rng.choice(total - len(seen), min(total - len(seen), _MOST_HELD_OUT), replace=False)
    )
    # The k-th hidden cell lies past k others, and past every observed cell before it.
    hidden += np.searchsorted(seen - np.arange(len(seen)), hidden, "right")

    def entries(cells: Array, spread: float) -> Entries:
        rows, cols = np.divmod(cells, shape[1])
        with threads.using():
            values = predict_pairs(rows, cols, left, right)
        if spread:
            values += rng.normal(0, spread * np.sqrt(np.mean(values**2)), len(values))
        return Entries(rows, cols, values, shape)

    return Sample(entries(seen, noise), entries(hidden, 0), (left, right))


def low_rank(
    shape: tuple[int, int],
    rank: int,
    *,
    observed: float = 0.5,
    condition: float | None = None,
    noise: float = 0.0,
    holes: str = "uniform",
    seed: int = 0,
) -> Sample:
    """A product of Gaussian factors.

    observed: the share of cells. holes: "uniform", or "blocks" of a tenth of each side.
    condition: σ₁ over the last singular value, with those between falling geometrically.
    noise: its standard deviation on the observed cells, over their root mean square.
    """
    _check(shape, rank, observed, noise, seed)
    check_positive("condition", condition)
    rng = np.random.default_rng(seed)
    left, right = (rng.standard_normal((size, rank)) for size in shape)
    if condition is not None:
        if condition < 1:
            raise InputError(f"condition must be at least 1, not {condition!r}.")
        left, right = (np.linalg.qr(side)[0] * len(side) ** 0.5 for side in (left, right))
        left *= np.geomspace(1, 1 / condition, rank)
    return _sampled(left, right, observed, holes, noise, rng)


def thesis(
    size: int,
    rank: int | None = None,
    *,
    observed: float = 0.5,
    holes: str = "uniform",
    seed: int = 0,
) -> Sample:
    """Uniform noise, z-scored and cut to `rank` (Andersson, Fernstedt and Gustafsson, 2025).

    Their rank, size / 2, is the default. It has more degrees of freedom than 75% of the cells fix.
    """
    check_count("size", size, least=2)
    rank = size // 2 if rank is None else rank
    _check((size, size), rank, observed, 0, seed)
    check_fits((size, size), 48, _SMALLER)
    rng = np.random.default_rng(seed)
    noise = rng.random((size, size))
    u, s, vt = np.linalg.svd((noise - noise.mean()) / noise.std())
    return _sampled((u * s)[:, :rank], vt[:rank].T, observed, holes, 0, rng)


def rating_triples(
    shape: tuple[int, int], count: int, rank: int, noise: float, seed: int
) -> tuple[Array, Array, Array]:
    """The rows, columns and values of `ratings`, in random order."""
    rng = np.random.default_rng(seed)
    activity, popularity = rng.lognormal(0, 1.0, shape[0]), rng.lognormal(0, 1.4, shape[1])
    cells = np.empty(0, np.int64)
    while len(cells) < count:
        draws = int(1.3 * (count - len(cells))) + 1000
        rows = rng.choice(shape[0], draws, p=activity / activity.sum())
        cols = rng.choice(shape[1], draws, p=popularity / popularity.sum())
        cells = np.sort(np.concatenate([cells, rows * shape[1] + cols]))
        cells = cells[np.append(True, cells[1:] != cells[:-1])]
    rows, cols = np.divmod(rng.permutation(cells)[:count], shape[1])
    strengths = 1 / np.sqrt(np.arange(1, rank + 1))
    left = rng.standard_normal((shape[0], rank)) * strengths * 0.6 / np.linalg.norm(strengths)
    right = rng.standard_normal((shape[1], rank))
    values = 3.5 + rng.normal(0, 0.4, shape[0])[rows] + rng.normal(0, 0.4, shape[1])[cols]
    with threads.using():
        values += predict_pairs(rows, cols, left, right) + rng.normal(0, noise, count)
    return rows.astype(np.int32), cols.astype(np.int32), np.clip(np.round(values), 1, 5)


def ratings(
    shape: tuple[int, int],
    rank: int = 24,
    *,
    observed: float = 0.05,
    noise: float = 0.75,
    seed: int = 0,
) -> Sample:
    """Whole ratings from 1 to 5, with log-normal activity and popularity.

    A tenth as many again are held out. They have the same `noise`, which is in stars.
    """
    _check(shape, rank, observed, noise, seed)
    if observed > 0.5:
        raise InputError(f"Skewed ratings fill half of the cells at the most, not {observed!r}.")
    count = max(round(observed * shape[0] * shape[1]), 1)
    triples = rating_triples(shape, count + count // 10 + 1, rank, noise, seed)
    parts = ([each[part] for each in triples] for part in (slice(count), slice(count, None)))
    seen, hidden = (Entries(rows, cols, values, shape) for rows, cols, values in parts)
    return Sample(seen, hidden)


def hide(data: Any, share: float = 0.2, *, seed: int = 0) -> Sample:
    """Hold out a random share of the entries of any input to `complete`."""
    _check_share("hide", share)
    check_count("seed", seed, least=0)
    entries = read_source(data).entries
    if len(entries.values) < 2:  # `values` refuses entries on a cluster
        raise InputError(f"There are {len(entries)} entries, too few to hide some.")
    # Not `split`: a method's own split, from the same seed, would find its cells already gone.
    count, labels = len(entries), (entries.row_labels, entries.col_labels)
    held = np.random.default_rng(seed).permutation(count) < min(
        max(round(share * count), 1), count - 1
    )
    seen, hidden = (
        Entries.from_sorted(entries.matrix.select(own), *labels) for own in (~held, held)
    )
    return Sample(seen, hidden)
