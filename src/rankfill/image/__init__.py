"""Compress pictures by their SVD, and repair their missing pixels."""

from rankfill.image.compression import Compressed, compress, decompress
from rankfill.image.inpainting import inpaint
from rankfill.image.pixels import psnr

__all__ = ["Compressed", "compress", "decompress", "inpaint", "psnr"]
