"""Number distinct texts as they stream past. Arrow cannot carry a dictionary across blocks."""

import numpy as np

from rankfill.backends.cpu import kernels
from rankfill.core.protocols import Array


def _words(data: Array) -> Array:
    """Word k is the eight bytes from byte k on."""
    return np.ndarray(len(data) - 7, np.uint64, data, strides=(1,))


def _grown(array: Array, needed: int) -> Array:
    return array if needed <= len(array) else np.pad(array, (0, 2 * needed - len(array)))


class TextCodes:
    """Text k is pool[ends[k] : ends[k + 1]], for k under `count`."""

    def __init__(self) -> None:
        self.count, self._slots = 0, np.zeros(16, np.uint64)
        self.ends, self.pool = np.zeros(1, np.int64), np.zeros(0, np.uint8)

    def of(self, offsets: Array, data: Array) -> Array:
        """The number of each text data[offsets[k] : offsets[k + 1]]."""
        codes = np.empty(len(offsets) - 1, np.uint32)
        self.ends = _grown(self.ends, self.count + len(codes) + 1)
        # Words reach past the last text, and the pool's last one is scratch.
        self.pool = _grown(self.pool, int(self.ends[self.count] + offsets[-1] - offsets[0]) + 16)
        words, pool = _words(np.concatenate([data, np.zeros(8, np.uint8)])), _words(self.pool)
        kernels.texts.hash_each(offsets, words, codes)
        done = 0
        while True:
            tables = self._slots, self.ends, pool, self.count
            more, self.count = kernels.texts.look_up(offsets[done:], words, *tables, codes[done:])
            if (done := done + more) == len(codes):
                return codes
            old, self._slots = self._slots, np.zeros(2 * len(self._slots), np.uint64)
            kernels.texts.move_slots(old, self._slots)
