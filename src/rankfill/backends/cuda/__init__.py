"""The GPU back end: CuPy arrays, and kernels compiled by numba-cuda."""
