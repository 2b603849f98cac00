"""Refuse a dense array that cannot fit, before it is allocated."""

import os

from rankfill.core.errors import InputError


def _memory_bytes() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return 32 * 2**30


def check_fits(shape: tuple[int, int], bytes_per_cell: float, remedy: str) -> None:
    """The limit is half of this machine's memory."""
    needed = int(shape[0]) * int(shape[1]) * bytes_per_cell
    if needed > _memory_bytes() / 2:
        raise InputError(
            f"A dense {shape[0]:,} x {shape[1]:,} array needs {needed / 2**30:,.0f} GB, more than "
            f"half of this machine's memory. {remedy}"
        )
