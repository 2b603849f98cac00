"""A hash table of texts, which are read eight bytes at a time."""

import numpy as np

from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.core.protocols import Array

_HALF, _LOW = np.uint64(32), np.uint64(2**32 - 1)
_AHEAD, _CACHED = 128, 20_000


@inlined
def _word(words: Array, position: int, end: int) -> np.uint64:
    """Less its bytes from `end` on."""
    return words[np.uint64(position)] << np.uint64(8 * max(position + 8 - end, 0))


@kernel
def hash_each(offsets: Array, data: Array, out: Array) -> None:
    for k in range(len(out)):
        state, end = np.uint64(0), offsets[k + 1]
        for position in range(offsets[k], end, 8):
            state ^= _word(data, position, end)
            state = (state ^ (state >> _HALF)) * np.uint64(0x9E3779B97F4A7C15)
        out[k] = ((state ^ (state >> _HALF)) * np.uint64(0xBF58476D1CE4E5B9)) >> _HALF


@kernel
def look_up(
    offsets: Array, data: Array, slots: Array, ends: Array, pool: Array, count: int, codes: Array
) -> tuple[int, int]:
    """Replace hashes in `codes` by their texts' numbers, until the slots are a third full.

    A slot is a hash and then 1 + a number. Returns how many were replaced, and the new count.
    """
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    for k in range(len(codes)):
        if k % _AHEAD == 0 and count > _CACHED:
            # Without branches, these cache misses overlap. The sum is stored so that they happen.
            touched, tags = one, codes[k : k + _AHEAD]
            for other in range(len(tags)):
                touched += slots[tags[other] & mask]
            for other in range(len(tags)):
                touched += pool[max(ends[slots[tags[other] & mask] & _LOW] - 8, 0)]
            pool[len(pool) - 1] = touched
        start, length, tag = offsets[k], offsets[k + 1] - offsets[k], np.uint64(codes[k])
        place = tag & mask
        while slots[place]:
            number = slots[place] & _LOW
            known = ends[number - one]
            if slots[place] >> _HALF == tag and ends[number] - known == length:
                step = 0
                while step < length and _word(data, start + step, start + length) == _word(
                    pool, known + step, known + length
                ):
                    step += 8
                if step >= length:
                    break
            place = (place + one) & mask
        if not slots[place]:
            if 3 * count >= len(slots):
                return k, count
            for step in range(0, length, 8):
                pool[ends[count] + step] = data[start + step]
            ends[count + 1], count = ends[count] + length, count + 1
            slots[place] = (tag << _HALF) | np.uint64(count)
        codes[k] = (slots[place] & _LOW) - one
    return len(codes), count


@kernel
def move_slots(old: Array, slots: Array) -> None:
    mask = np.uint64(len(slots) - 1)
    for k in range(len(old)):
        place = (old[k] >> _HALF) & mask
        while old[k] and slots[place]:
            place = (place + np.uint64(1)) & mask
        slots[place] |= old[k]
