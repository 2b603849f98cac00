"""The errors and warnings that rankfill raises, and the checks on plain settings."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """The data or a setting cannot be used. The message gives the cause and the remedy."""


class DeviceError(InputError):
    """The GPU that was asked for is missing, is full, or cannot do this job."""


class ClusterError(InputError):
    """The Dask cluster cannot be reached, has failed, or cannot do this job."""


class RankfillWarning(UserWarning):
    """Base class of rankfill's warnings."""


class ConvergenceWarning(RankfillWarning):
    """A run stopped before it met its tolerance."""


class DataWarning(RankfillWarning):
    """The data does not determine part of the answer."""


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    """Accept None, which always means the default, or a finite number above zero."""
    if value is None:
        return
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value < 0 or (value == 0 and not or_zero):  # type: ignore[operator]
        wanted = "zero or a positive number" if or_zero else "a positive number"
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def check_count(name: str, value: object, *, least: int = 1) -> None:
    """Accept None, or a whole number of at least `least`."""
    if value is None:
        return
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | int | None) or value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise InputError(f"{name} must be one of {listed}, not {value!r}.")


def check_rank(rank: int | None, shape: tuple[int, int]) -> None:
    if (rank or 0) > min(shape):
        raise InputError(
            f"rank is {rank}, but a {shape[0]} x {shape[1]} matrix has rank {min(shape)} at "
            "the most. Lower it."
        )
