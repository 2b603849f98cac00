"""Each row's best columns so far, as a heap with the worst of them on top."""

from rankfill.backends.cpu.kernels.compiler import inlined, kernel
from rankfill.core.protocols import Array


@inlined
def _is_worse(score: float, col: int, other_score: float, other_col: int) -> bool:
    return (score < other_score) | ((score == other_score) & (col > other_col))


@inlined
def _replace_top(scores: Array, cols: Array, score: float, col: int) -> None:
    place, last = 0, len(scores) - 1
    while 2 * place < last:
        child, other = 2 * place + 1, min(2 * place + 2, last)
        child += _is_worse(scores[other], cols[other], scores[child], cols[child])
        if not _is_worse(scores[child], cols[child], score, col):
            break
        scores[place], cols[place], place = scores[child], cols[child], child
    scores[place], cols[place] = score, col


@kernel
def keep_best(
    tile: Array, first: int, seen: Array, cursors: Array, ends: Array, scores: Array, cols: Array
) -> None:
    """Take in the columns from `first` on, less a row's seen[cursor:end]. The cursors move on."""
    for row in range(len(tile)):
        own, heap, cursor = tile[row], scores[row], cursors[row]
        while cursor < ends[row] and seen[cursor] < first + len(own):
            own[seen[cursor] - first] = -float("inf")
            cursor += 1
        cursors[row], floor = cursor, heap[0]
        for j in range(len(own)):
            if own[j] > floor:
                _replace_top(heap, cols[row], own[j], first + j)
                floor = heap[0]
