"""Repair a picture by making each group of similar patches a matrix of low rank.

A round groups the patches near the damage, and finds the part of each group that lies under a
threshold. Every missing pixel then loses the mean of that part over all patches that cover it.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rankfill.backends.cpu.aligned import aligned_empty
from rankfill.core import threads
from rankfill.core.protocols import Array
from rankfill.image import patch_kernels as kernels
from rankfill.image.patch_kernels import GROUP, SIDE, WINDOW

# For each round, the squared singular value that is halved, as a share of its group's sum of them.
THRESHOLDS = np.geomspace(0.06, 0.0012, 24)
STEP, MOMENTUM = 1.2, 0.6
# The groups slightly overfit their own guesses, so a little of the smooth fill is kept.
SMOOTH_SHARE = 0.08
# By a patch's count of missing pixels. Without it, the inside of a hole would match only itself.
HANDICAPS = (1 + 10 * np.linspace(0, 1, SIDE**2 + 1) ** 4).astype(np.float32)
SMALLEST_SIDE = WINDOW + SIDE - 1
_TILE, _BATCH = 96, 16


def grid_shifts(number: int) -> tuple[int, int]:
    """Each round tiles the picture from another origin, by the evenly spread R₂ sequence."""
    return int(number * 0.7549 % 1 * SIDE), int(number * 0.5698 % 1 * SIDE)


def _scratch(*shape: int) -> Array:
    return aligned_empty(1, int(np.prod(shape)), np.dtype(np.float32)).reshape(shape)


class _Shrinker:
    """Space for one thread's batches of groups."""

    def __init__(self, channels: int) -> None:
        length = channels * SIDE**2
        self.stacks = [_scratch(_BATCH, GROUP, length) for _ in range(2)]
        self.squares = [_scratch(_BATCH, GROUP, GROUP) for _ in range(2)]
        self.turned, self.mean = _scratch(_BATCH, length, GROUP), _scratch(length)
        self.distances, self.ones = _scratch(WINDOW**2), np.ones(SIDE**2, np.float32)

    def small_parts(self, planes: Array, stride: int, groups: Array, threshold: float) -> Array:
        """Each group Y with every singular value s multiplied by 1 / (1 + (s² / τ)²).

        That is (I + (Y Yᵀ / τ)²)⁻¹ Y, which needs no SVD.
        """
        stacks, parts, gram, square, turned = (
            each[: len(groups)] for each in (*self.stacks, *self.squares, self.turned)
        )
        kernels.gather(planes, stride, groups, stacks, self.mean)
        turned[:] = stacks.mT
        np.matmul(stacks, turned, out=gram)
        gram *= 1 / (np.float32(threshold) * np.einsum("kii->k", gram) + 1e-12)[:, None, None]
        kernels.invert_shifted(np.matmul(gram, gram, out=square), self.distances)
        return np.matmul(square, stacks, out=parts)


class _Tile:
    """The patches whose corners lie in `own`, and the crop that their groups can reach."""

    def __init__(self, own: tuple[slice, ...], missing: Array, numbers: Array) -> None:
        self.own = own
        self.crop = tuple(
            slice(max(span.start - WINDOW // 2, 0), span.stop + WINDOW // 2 + SIDE) for span in own
        )
        holes = missing[self.crop]
        # Its missing pixels, by their place in the crop and among those of the whole picture.
        self.holes, self.numbers = np.flatnonzero(holes).astype(np.int32), numbers[self.crop][holes]
        counts: Any = np.pad(holes.view(np.uint8), (0, SIDE - 1))
        for axis in (0, 1):
            counts = sum(np.moveaxis(sliding_window_view(counts, SIDE, axis), 2, 0))
        self.counts = counts

    def _corners(self, number: int) -> Array:
        """Of the damaged patches in this round's tiling. Those at the edge are moved inside."""
        lines = []
        for own, crop, shift, size in zip(
            self.own, self.crop, grid_shifts(number), self.counts.shape, strict=True
        ):
            first = own.start + (shift - own.start) % SIDE - SIDE * (own.start == 0 and shift > 0)
            lines.append((np.arange(first, own.stop, SIDE) - crop.start).clip(0, size - SIDE))
        corners = (lines[0][:, None] * self.counts.shape[1] + lines[1]).ravel()
        return corners[self.counts.ravel()[corners] > 0]

    def small_parts(self, picture: Array, number: int, shrinker: _Shrinker) -> Array:
        """At each missing pixel their sum, a row for each channel, and then their count."""
        planes = picture[:, *self.crop].copy().reshape(len(picture), -1)
        corners, stride, distances = self._corners(number), self.counts.shape[1], shrinker.distances
        groups, handicap = (
            np.empty((len(corners), GROUP), np.int32),
            HANDICAPS.take(self.counts.ravel()),
        )
        kernels.match(
            planes, stride, handicap, corners, groups, distances, distances.view(np.uint32)
        )
        sums = np.zeros((len(planes) + 1, planes.shape[1]), np.float32)
        for first in range(0, len(groups), _BATCH):
            batch = groups[first : first + _BATCH]
            parts = shrinker.small_parts(planes, stride, batch, THRESHOLDS[number])
            kernels.scatter(sums, stride, batch, parts, shrinker.ones)
        return sums.take(self.holes, axis=1)


def _tiles(missing: Array) -> Iterator[_Tile]:
    numbers = np.cumsum(missing, dtype=np.int32).reshape(missing.shape)
    numbers -= 1
    edges = (
        np.linspace(0, size, -(-size // _TILE) + 1).astype(int).tolist() for size in missing.shape
    )
    down, across = (list(pairwise(each)) for each in edges)
    for top, bottom in down:
        for left, right in across:
            if missing[top : bottom + SIDE, left : right + SIDE].any():
                yield _Tile((slice(top, bottom), slice(left, right)), missing, numbers)


def repair(picture: Array, missing: Array, report: Callable[[int, int], None]) -> None:
    """Improve the smooth fill in `picture`: float32 planes whose known values span about 0 to 1."""
    tiles, holes = list(_tiles(missing)), np.flatnonzero(missing)
    work = np.cumsum([0, *(np.count_nonzero(tile.counts[::SIDE, ::SIDE]) + 4 for tile in tiles)])
    planes, known = picture.reshape(len(picture), -1), ~missing.ravel()
    low = planes.min(axis=1, where=known, initial=np.inf, keepdims=True)
    high = planes.max(axis=1, where=known, initial=-np.inf, keepdims=True)
    smooth = estimate = planes[:, holes].clip(low, high)
    planes[:, holes] = smooth
    for number in range(len(THRESHOLDS)):

        def task(first: int, last: int, number: int = number) -> list[Array]:
            shrinker = _Shrinker(len(picture))
            return [tile.small_parts(picture, number, shrinker) for tile in tiles[first:last]]

        sums = np.zeros((len(picture) + 1, len(holes)), np.float32)
        found = (part for run in threads.over_runs(task, work, GROUP**3) for part in run)
        for tile, part in zip(tiles, found, strict=True):
            for total, own in zip(sums, part, strict=True):
                total[tile.numbers] += own
        previous, estimate = (
            estimate,
            (planes[:, holes] - STEP * sums[:-1] / sums[-1]).clip(low, high),
        )
        planes[:, holes] = estimate + MOMENTUM * (estimate - previous)
        report(number + 1, len(THRESHOLDS))
    planes[:, holes] = estimate + SMOOTH_SHARE * (smooth - estimate)
