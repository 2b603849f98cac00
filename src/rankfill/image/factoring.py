"""A picture as the rounded singular vectors of its decorrelated channels, and back."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from rankfill.core import threads
from rankfill.core.dense import inner
from rankfill.files.factored_picture import FactoredPicture
from rankfill.files.pictures import Picture
from rankfill.image.cosines import from_cosines, to_cosines
from rankfill.image.pixels import as_pixels, peak_of

# Of σ₁. The error of the picture depends on its square.
_TOL = 1e-4
# A product is worth its bytes while its numbers are at least this many steps, in root mean square.
_WORTH_KEEPING = 0.6
# Rounding towards zero a little saves more in bytes than it costs in error.
_ROUND_UP_FROM = 0.6
_BAND = 64


class Factoring:
    """Finds singular triplets as they are needed. Planes are in units of the picture's peak."""

    def __init__(self, picture: Picture) -> None:
        self.picture, colours = picture, picture.colours
        self.unit, (height, width, channels) = peak_of(colours), colours.shape
        self.sides, self.most = height + width, min(height, width)
        sample = colours[:: 1 + height // 300, :: 1 + width // 300].reshape(
            -1, channels
        ) / np.float64(self.unit)
        centre = sample.mean(axis=0)
        self.means = centre * self.unit
        self.mixing = np.linalg.eigh(inner(sample - centre, sample - centre))[1].T[::-1].copy()
        dtype: Any = np.float32 if colours.itemsize == 1 else np.float64
        self.planes, turn = np.empty((channels, height, width), dtype), self.mixing.astype(dtype)

        def task(rows: slice) -> float:
            squares = 0.0
            for top in range(rows.start, rows.stop, _BAND):
                band = slice(top, min(top + _BAND, rows.stop))
                own = (
                    np.moveaxis(colours[band], 2, 0).astype(dtype, order="C").reshape(channels, -1)
                )
                own -= self.means.astype(dtype)[:, None]
                own /= self.unit
                self.planes[:, band] = (turn @ own).reshape(channels, -1, width)
                squares += float(np.vdot(own, own))
            return squares

        self.total_squares = sum(threads.over_range(task, height, 10 * colours.size))
        self.values = [np.zeros(0)] * channels
        self.terms = [np.zeros((0, self.sides))] * channels

    def find(self, channel: int, rank: int) -> None:
        from rankfill.api.svds import svds

        if rank > len(self.values[channel]):
            u, s, vt = svds(self.planes[channel], rank, tol=_TOL if rank < self.most else 1e-8)
            # Singular vectors of a photograph are smooth, so their cosine transforms are sparse.
            sides = [to_cosines(side) for side in (u.T, vt)]
            self.values[channel], self.terms[channel] = (
                s.astype(np.float64),
                np.hstack(sides) * s[:, None],
            )

    def ranks_for(self, step: float) -> list[int]:
        threshold = _WORTH_KEEPING * step * (self.sides / 2) ** 0.5
        for channel in range(len(self.planes)):
            while (
                len(known := self.values[channel]) < self.most
                and known.min(initial=np.inf) > threshold
            ):
                self.find(channel, min(max(3 * len(known), 24), self.most))
        return [int((values > threshold).sum()) for values in self.values]

    def step_for(self, rank: int) -> float:
        """The step whose errors add 2% to those of the truncation, or about 0.1 dB."""
        for channel in range(len(self.planes)):
            self.find(channel, rank)
        lost = self.total_squares - sum(float(np.sum(s[:rank] ** 2)) for s in self.values)
        added = 0.02 * max(lost, 0) if rank < self.most else 0
        return max((12 * added / (len(self.planes) * rank * self.sides)) ** 0.5, self.finest_step)

    @property
    def finest_step(self) -> float:
        """Too fine to change a whole-number pixel, unless the numbers would outgrow 32 bits."""
        level = 1 / self.unit if self.picture.pixels.dtype.kind != "f" else 0
        return max(level / 8, self.total_squares**0.5 * 2.0**-29, 1e-12)

    def rounded(self, ranks: Sequence[int], step: float) -> FactoredPicture:
        terms, values = (
            np.concatenate([each[:rank] for each, rank in zip(found, ranks, strict=True)])
            for found in (self.terms, self.values)
        )
        whole = np.trunc(terms / step + np.copysign(1 - _ROUND_UP_FROM, terms))
        # Each product is scaled to lie nearest the true one. Both of its sides carry σ.
        height, weights = len(self.picture.pixels), 1 / np.where(values > 0, values, np.inf)
        for side in (slice(height), slice(height, None)):
            lengths = np.vecdot(whole[:, side], whole[:, side])
            weights *= np.vecdot(whole[:, side], terms[:, side]) / np.maximum(lengths, 1)
        picture, pixels = self.picture, self.picture.pixels
        info = {key: value for key, value in picture.info.items() if key != "exif"}
        return FactoredPicture(
            shape=pixels.shape,
            dtype=pixels.dtype,
            is_cmyk=picture.is_cmyk,
            info=info,
            opacity=picture.opacity,
            means=self.means,
            unit=self.unit,
            mixing=self.mixing,
            ranks=tuple(ranks),
            weights=weights.astype(np.float32),
            terms=whole.astype(np.int32),
        )


def rebuilt(factored: FactoredPicture) -> Picture:
    pixels, opacity = np.empty(factored.shape, factored.dtype), factored.opacity
    picture = Picture(pixels, opacity is not None, factored.is_cmyk, factored.info)
    if opacity is not None:
        pixels[..., -1] = opacity
    colours = picture.colours
    dtype: Any = np.float32 if pixels.itemsize == 1 else np.float64
    down, across = (
        from_cosines(side).astype(dtype) for side in np.hsplit(factored.terms, [len(pixels)])
    )
    down *= factored.weights[:, None]
    owned = [slice(*span) for span in pairwise(np.cumsum([0, *factored.ranks]))]
    mixing = (factored.mixing.T * factored.unit).astype(dtype)

    def task(rows: slice) -> None:
        for top in range(rows.start, rows.stop, _BAND):
            band = slice(top, min(top + _BAND, rows.stop))
            planes = np.stack([down[own, band].T @ across[own] for own in owned])
            mixed = mixing @ planes.reshape(len(planes), -1) + factored.means.astype(dtype)[:, None]
            for channel, plane in enumerate(as_pixels(mixed, pixels.dtype)):
                colours[band, :, channel] = plane.reshape(planes.shape[1:])

    threads.over_range(task, len(pixels), 10 * pixels.size)
    return picture
