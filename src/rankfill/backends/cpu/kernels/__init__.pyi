from . import bands, cholesky, dense, gradients, patterns, products, texts, tile_ops, waiting

__all__ = [
    "bands",
    "cholesky",
    "dense",
    "gradients",
    "patterns",
    "products",
    "texts",
    "tile_ops",
    "waiting",
]
