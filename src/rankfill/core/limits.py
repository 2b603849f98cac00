"""Refuse an array or a job that cannot fit, before it is allocated."""

import os
from functools import cache
from pathlib import Path

from rankfill.core.errors import InputError


@cache
def _memory_bytes() -> int:
    """The machine's, or a container's share of it."""
    whole = (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if hasattr(os, "sysconf")
        else 2**35
    )
    try:
        return min(whole, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except OSError, ValueError:
        return whole


def check_job(needed: float, what: str, remedy: str, available: float | None = None) -> None:
    """`needed` is the least that the job can take."""
    if needed > (available := available or _memory_bytes()):
        raise InputError(
            f"{what} needs at least {needed / 2**30:,.1f} GB of memory, and there are "
            f"{available / 2**30:,.1f}. {remedy}"
        )


def check_fits(shape: tuple[int, int], bytes_per_cell: float, remedy: str) -> None:
    """The limit is half of this machine's memory."""
    needed = int(shape[0]) * int(shape[1]) * bytes_per_cell
    if needed > _memory_bytes() / 2:
        raise InputError(
            f"A dense {shape[0]:,} x {shape[1]:,} array needs {needed / 2**30:,.0f} GB, more than "
            f"half of this machine's memory. {remedy}"
        )
