"""The CPU back end: Numba kernels on our own thread pool."""
