from . import (
    bands,
    cholesky,
    dense,
    gradients,
    patterns,
    products,
    ranking,
    texts,
    tile_ops,
    waiting,
)

__all__ = [
    "bands",
    "cholesky",
    "dense",
    "gradients",
    "patterns",
    "products",
    "ranking",
    "texts",
    "tile_ops",
    "waiting",
]
