"""Compress pictures by their SVD, and repair their missing pixels."""

import lazy_loader

# Decompressing needs no kernels, which take longer to load than it takes.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
