"""Say, once, why a first run is slow."""

import logging
from functools import cache


@cache
def announce_compiling() -> None:
    logging.getLogger("rankfill").warning(
        "rankfill is compiling its kernels for this machine. "
        "That takes a few seconds, and later runs reuse them."
    )
