"""Columns in which each text is replaced by a number."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankfill.backends.cpu.text_codes import TextCodes
from rankfill.core.protocols import Array

_AHEAD = 4


class Coded(NamedTuple):
    """Cell k holds texts[codes[k]]. The texts are distinct, in the order of their first use."""

    codes: Array
    texts: Any

    @classmethod
    def of(cls, cells: Any) -> Coded:
        found = cells.dictionary_encode()
        return cls(found.indices.to_numpy(), found.dictionary)

    def renamed(self, texts: Any) -> Coded:
        """With `texts` in place of its own. Those that have become equal are merged."""
        if texts.equals(self.texts):
            return self
        merged = Coded.of(texts)
        return Coded(merged.codes[self.codes], merged.texts)

    def select(self, chosen: Array) -> Coded:
        codes, used = Coded.of(pa.array(self.codes[chosen]))
        return Coded(codes, self.texts.take(used))

    def is_among(self, texts: Sequence[str]) -> Array:
        found = pc.is_in(pc.utf8_lower(self.texts), pa.array(texts)).to_numpy(zero_copy_only=False)
        return found[self.codes] if found.any() else np.zeros(len(self.codes), bool)


class _Column:
    def __init__(self, kind: Any) -> None:
        self.texts = TextCodes() if kind == pa.string() else None
        # So large a block comes straight from the system, and takes memory only as it fills.
        self.cells, self.size = np.empty(2**24, np.int32 if self.texts else np.float64), 0

    def add(self, part: Any) -> None:
        if self.texts is None:
            new = part.to_numpy(zero_copy_only=False)
        else:
            _, offsets, data = part.buffers()
            offsets = np.frombuffer(offsets, np.int32, len(part) + 1, 4 * part.offset)
            new = self.texts.of(offsets, np.frombuffer(data, np.uint8))
        first, self.size = self.size, self.size + len(new)
        if self.size > len(self.cells):
            old, self.cells = self.cells, np.empty(3 * self.size, self.cells.dtype)
            self.cells[:first] = old[:first]
        self.cells[first : self.size] = new

    def whole(self) -> Any:
        self.cells = self.cells[: self.size]
        if (texts := self.texts) is None:
            return self.cells
        buffers = map(pa.py_buffer, (texts.ends, texts.pool))
        distinct = pa.LargeStringArray.from_buffers(texts.count, *buffers).cast(pa.string())
        return Coded(self.cells, distinct).renamed(pc.utf8_trim_whitespace(distinct))


def coded_columns(batches: Any) -> list[Any]:
    """Text is `Coded`, and numbers are arrays. The ids are coded while more is parsed."""
    columns = [_Column(kind) for kind in batches.schema.types]

    def add(batch: Any, chosen: slice) -> None:
        for column, part in zip(columns[chosen], batch.columns[chosen], strict=True):
            column.add(part)

    with ThreadPoolExecutor(1) as coder:
        waiting: deque[Future[None]] = deque()
        for batch in batches:
            waiting.append(coder.submit(add, batch, slice(2)))
            add(batch, slice(2, None))
            if len(waiting) > _AHEAD:
                waiting.popleft().result()
        for future in waiting:
            future.result()
    pa.default_memory_pool().release_unused()
    return [column.whole() for column in columns]
