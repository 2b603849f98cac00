from . import (
    balancing,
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
    "balancing",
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
