from .compression import Compressed, compress, decompress
from .inpainting import inpaint
from .pixels import psnr

__all__ = ["Compressed", "compress", "decompress", "inpaint", "psnr"]
