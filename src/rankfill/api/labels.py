"""The ids of a matrix's rows or columns, and the positions that they stand for."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rankfill.core.errors import DataWarning, InputError
from rankfill.core.protocols import Array

UNSEEN, _AMBIGUOUS = -1, -2


def id_text(label: Any) -> str:
    """7, 7.0 and "7" are one id; "007" is another."""
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return str(label)


def as_ids(values: Any) -> Array:
    """An array in which no id has been changed by conversion to a common type."""
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


class Labels:
    """Without ids, a row or column is known by its position."""

    def __init__(self, noun: str, size: int, ids: Any = None) -> None:
        self.noun, self.size, self._ids = noun, size, ids

    @property
    def ids(self) -> Array | None:
        """Text from a file stays in Arrow, at a fifth of the memory, until it is asked for."""
        if not isinstance(self._ids, np.ndarray | None):
            self._ids = self._ids.to_numpy(zero_copy_only=False)
        return self._ids

    @classmethod
    def encode(cls, noun: str, values: Any) -> tuple[Labels, Array]:
        """The distinct ids, and each value's position: numbers sorted, text as it first appears."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if not isinstance(values, pa.Array | pa.ChunkedArray):
            try:
                values = pa.array(values, from_pandas=True)
            except pa.ArrowException, OverflowError:  # numbers beside text, or beyond 64 bits
                values = pa.array([None if v is None or v != v else id_text(v) for v in values])
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if values.null_count:
            place = pc.index(values.is_null(), True).as_py()
            raise InputError(f"Entry {place} has no {noun} id. Give it one, or drop the entry.")
        encoded = pa.chunked_array(
            pc.dictionary_encode(values) if len(values) else []
        ).combine_chunks()
        ids, codes = encoded.dictionary.to_numpy(zero_copy_only=False), encoded.indices.to_numpy()
        if ids.dtype != object:
            order = np.argsort(ids)
            ids, codes = ids[order], np.argsort(order).astype(np.uint32)[codes]
        return cls(noun, len(ids), ids), codes

    def name(self, position: int) -> str:
        label = position if self.ids is None else self.ids[position]
        return repr(str(label)) if isinstance(label, str) else id_text(label)

    def describe(self, positions: Array) -> str:
        """Such as "rows 3, 8, 9 and 41 more"."""
        shown = ", ".join(self.name(position) for position in positions[:5])
        more = f" and {len(positions) - 5:,} more" if len(positions) > 5 else ""
        return f"{self.noun}{'s' * (len(positions) > 1)} {shown}{more}"

    @cached_property
    def _positions(self) -> dict[str, int]:
        assert self.ids is not None
        positions: dict[str, int] = {}
        for position, text in enumerate(map(id_text, self.ids)):
            positions[text] = _AMBIGUOUS if text in positions else position
        return positions

    def numbered(self) -> Labels:
        """As files know them: without ids, by their numbers from 1."""
        return (
            self if self.ids is not None else Labels(self.noun, self.size, np.arange(self.size) + 1)
        )

    def has(self, label: Any) -> bool:
        return self.ids is not None and id_text(label) in self._positions

    def find(self, labels: ArrayLike) -> Array:
        """The position of each label, or UNSEEN."""
        if self.ids is None:
            return check_positions(self.noun, labels, self.size)
        labels = as_ids(labels)
        if not labels.size:
            return np.zeros(labels.shape, np.int64)
        flat = labels.ravel()
        if self.ids.dtype.kind in "mM":
            flat = flat.astype(self.ids.dtype)
        elif not isinstance(flat[0], str | int | float | np.number):  # which Arrow would convert
            flat = np.array([id_text(label) for label in flat], dtype=object)
        distinct, codes = Labels.encode(self.noun, flat)
        assert distinct.ids is not None
        found = np.array([self._positions.get(id_text(label), UNSEEN) for label in distinct.ids])
        if (found == _AMBIGUOUS).any():
            name = distinct.name(int((found == _AMBIGUOUS).argmax()))
            raise InputError(f"Several {self.noun}s have the id {name}. Use fill(), or unique ids.")
        if (found == UNSEEN).all():
            raise InputError(
                f"No {self.noun} id matches the fitted data: got {distinct.name(0)}, and its ids "
                f"are like {self.name(0)}. Is it misspelt, or are rows and columns swapped?"
            )
        return found[codes].reshape(labels.shape)

    def positions_in(self, other: Labels) -> Array | None:
        """Where each of these stands in `other`: by id if both have ids. None if sizes clash."""
        if self.ids is None or other.ids is None or np.array_equal(self.ids, other.ids):
            return np.arange(self.size) if self.size == other.size else None
        return other.find(self.ids)


def warn_of_unseen(rows: Array, cols: Array, stacklevel: int) -> int:
    if unseen := int(((rows == UNSEEN) | (cols == UNSEEN)).sum()):
        message = f"{unseen:,} of {len(rows):,} pairs have an unseen id, and get the baseline."
        warnings.warn(message, DataWarning, stacklevel=stacklevel + 1)
    return unseen


def check_positions(noun: str, values: ArrayLike, size: int) -> Array:
    """Kernels do not check bounds, so every position from outside passes through here."""
    positions = np.asarray(values)
    kind = positions.dtype.kind
    if kind not in "iu" and not (kind == "f" and (positions == np.round(positions)).all()):
        raise InputError(f"This data has no {noun} ids, so {noun}s must be whole-number positions.")
    if positions.size and not 0 <= positions.min() <= positions.max() < size:
        wrong = positions[(positions < 0) | (positions >= size)].flat[0]
        raise InputError(f"There is no {noun} {wrong}: positions run from 0 to {size - 1}.")
    return positions.astype(np.int64) if kind == "f" else positions
