"""A dense matrix times a thin block, and back, in one pass over the matrix."""

from typing import Any, TypeAlias

from rankfill.backends.cpu.compiler import inlined, kernel
from rankfill.core.protocols import Array

TILE = 4
_Four: TypeAlias = tuple[Any, Any, Any, Any]


@inlined
def _add_multiple(total: _Four, factor: Any, x: _Four) -> _Four:
    return (
        total[0] + factor * x[0],
        total[1] + factor * x[1],
        total[2] + factor * x[2],
        total[3] + factor * x[3],
    )


@kernel
def multiply_tiles(panel: Array, vectors: Array, image: Array, back: Array) -> None:
    """image = panel vectorsᵀ, then back += imageᵀ panel unless `back` is empty.

    Four rows meet four vectors at a time, so that sixteen sums stay in registers. `vectors` and
    `image` have a multiple of four rows.
    """
    zero, last = panel.dtype.type(0), len(panel) - 1
    for top in range(0, len(panel), TILE):
        a, b, c, d = (
            panel[top],
            panel[min(top + 1, last)],
            panel[min(top + 2, last)],
            panel[min(top + 3, last)],
        )
        for k in range(0, len(vectors), TILE):
            by_a = by_b = by_c = by_d = (zero, zero, zero, zero)
            for j in range(len(a)):
                x = (vectors[k, j], vectors[k + 1, j], vectors[k + 2, j], vectors[k + 3, j])
                by_a, by_b = _add_multiple(by_a, a[j], x), _add_multiple(by_b, b[j], x)
                by_c, by_d = _add_multiple(by_c, c[j], x), _add_multiple(by_d, d[j], x)
            tile = (by_a, by_b, by_c, by_d)
            for row in range(TILE):
                for column in range(TILE):
                    image[top + row, k + column] = tile[row][column] if top + row <= last else zero
        for k in range(len(back)):
            p, q, r, s = image[top, k], image[top + 1, k], image[top + 2, k], image[top + 3, k]
            target = back[k]
            for j in range(len(target)):
                target[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
