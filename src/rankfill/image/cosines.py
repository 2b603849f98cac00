"""The orthonormal DCT-II of each row, on NumPy's FFT. SciPy's takes 0.2 s to import."""

import numpy as np

from rankfill.core.protocols import Array


def _turns(size: int) -> Array:
    orders = np.arange(size)
    return np.exp(-0.5j * np.pi * orders / size) * np.sqrt(np.where(orders, 2, 1) / size)


def to_cosines(rows: Array) -> Array:
    size = rows.shape[1]
    return (np.fft.rfft(rows.astype(np.float64), 2 * size)[:, :size] * _turns(size)).real


def from_cosines(rows: Array) -> Array:
    size = rows.shape[1]
    return np.fft.fft(rows * _turns(size), 2 * size)[:, :size].real
