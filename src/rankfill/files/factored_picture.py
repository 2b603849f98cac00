"""The file of a compressed picture. docs/images.md gives its format."""

import base64
import bz2
import io
import json
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array
from rankfill.files.pictures import MOST_CHANNELS, MOST_PIXELS

MAGIC, VERSION = b"RFIM", 1
_LONGEST_HEADER = 2**24


def _to_bytes(whole: Array) -> bytes:
    """The sign is the lowest bit. Bytes go in order of significance, so that zeros form runs."""
    folded = ((whole << 1) ^ (whole >> 31)).astype("<u4").ravel()
    return folded.view(np.uint8).reshape(-1, 4).T[: _width(whole)].tobytes()


def _width(whole: Array) -> int:
    return (2 * int(np.abs(whole).max(initial=0))).bit_length() + 7 >> 3


def _from_bytes(data: bytes, count: int) -> Array:
    planes, folded = np.frombuffer(data, np.uint8), np.zeros((count, 4), np.uint8)
    folded[:, : len(planes) // max(count, 1)] = planes.reshape(-1 if count else 0, count).T
    numbers = folded.view("<u4").ravel().astype(np.int64)
    return ((numbers >> 1) ^ -(numbers & 1)).astype(np.int32)


@dataclass(frozen=True, eq=False)
class FactoredPicture:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_cmyk: bool
    info: dict[str, Any]
    opacity: Array | None
    # colours = means + unit · planes @ mixing, and each plane is a sum of `ranks` products.
    means: Array
    unit: float
    mixing: Array
    ranks: tuple[int, ...]
    weights: Array
    # A row for each product: the cosine transforms of its column and then of its row, rounded.
    terms: Array

    def to_bytes(self) -> bytes:
        info = {
            key: base64.b64encode(value).decode()
            if isinstance(value, bytes)
            else list(map(float, value))
            for key, value in self.info.items()
        }
        header = {"shape": self.shape, "dtype": self.dtype.name, "cmyk": self.is_cmyk, "info": info}
        header |= {
            "alpha": self.opacity is not None,
            "ranks": self.ranks,
            "width": _width(self.terms),
        }
        numbers = np.concatenate([self.means, [self.unit], self.mixing.ravel()])
        parts = [json.dumps(header, separators=(",", ":")).encode() + b"\n"]
        parts += [
            numbers.astype("<f8").tobytes(),
            self.weights.astype("<f4").tobytes(),
            _to_bytes(self.terms),
        ]
        if self.opacity is not None:
            parts.append(self.opacity.astype(self.dtype.newbyteorder("<")).tobytes())
        return MAGIC + bytes([VERSION]) + bz2.compress(b"".join(parts))

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Self:
        if not data.startswith(MAGIC) or len(data) == len(MAGIC):
            raise InputError(f"{name} is not a picture from rankfill compress.")
        if (version := data[len(MAGIC)]) > VERSION:
            raise InputError(f"{name} has format version {version}. Upgrade rankfill to read it.")
        try:
            with bz2.open(io.BytesIO(data[len(MAGIC) + 1 :])) as stream:
                return cls._read(stream)
        except OSError, EOFError, ValueError, KeyError, TypeError:
            raise InputError(f"{name} is damaged. Get a whole copy.") from None

    @classmethod
    def _read(cls, stream: Any) -> Self:
        def take(count: int, dtype: Any) -> Array:
            return np.frombuffer(stream.read(count * np.dtype(dtype).itemsize), dtype, count)

        header = json.loads(stream.readline(_LONGEST_HEADER))
        shape, ranks, dtype = (
            tuple(header["shape"]),
            tuple(header["ranks"]),
            np.dtype(header["dtype"]),
        )
        (height, width), channels, count = shape[:2], len(ranks), sum(ranks)
        if not (
            min(shape) > 0
            and height * width <= MOST_PIXELS
            and 0 < channels == math.prod(shape[2:]) - header["alpha"] <= MOST_CHANNELS
            and 0 <= min(ranks) <= max(ranks) <= min(height, width)
            and 0 <= header["width"] <= 4
            and dtype.kind in "biuf"
        ):
            raise ValueError
        means, (unit,), mixing = (take(size, "<f8") for size in (channels, 1, channels**2))
        weights, cells = take(count, "<f4"), count * (height + width)
        terms = _from_bytes(take(header["width"] * cells, np.uint8).tobytes(), cells)
        opacity = None
        if header["alpha"]:
            opacity = take(height * width, dtype.newbyteorder("<")).reshape(height, width)
        if stream.read(1):  # the checksum is tested at the end
            raise ValueError
        info = {
            key: base64.b64decode(value) if isinstance(value, str) else tuple(value)
            for key, value in header["info"].items()
        }
        mixing, terms = mixing.reshape(channels, channels), terms.reshape(count, height + width)
        return cls(
            shape,
            dtype,
            header["cmyk"],
            info,
            opacity,
            means,
            float(unit),
            mixing,
            ranks,
            weights,
            terms,
        )
