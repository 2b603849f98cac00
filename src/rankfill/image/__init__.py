"""Compress pictures by their SVD, and repair their missing pixels."""

import lazy_loader

# Only inpainting needs Numba, which takes longer to load than a picture takes to decompress.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
