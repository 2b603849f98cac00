"""A stand-in for CuPy and a GPU. Like CuPy's arrays, these refuse to mix with NumPy's."""

import operator

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from rankfill.backends.compressed import CompressedRows
from rankfill.backends.cpu import layout, sparse

# How often the host has waited for the device, and how many numbers it has read.
reads = {"times": 0, "numbers": 0}


def _wrap(value):
    if isinstance(value, tuple | list):
        return tuple(map(_wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _unwrap(value, host_allowed=False):
    if isinstance(value, tuple | list):
        return type(value)(_unwrap(each, host_allowed) for each in value)
    if isinstance(value, dict):
        return {key: _unwrap(each, host_allowed) for key, each in value.items()}
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("A NumPy array met a device array.")
    return value._cells if isinstance(value, ndarray) else value


def _call(function, *arguments, **keywords):
    return _wrap(function(*_unwrap(arguments), **_unwrap(keywords)))


class ndarray(NDArrayOperatorsMixin):
    __cuda_array_interface__ = True

    def __init__(self, cells):
        self._cells = cells

    def __array__(self, *_, **__):
        raise TypeError("A device array was silently converted to NumPy.")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        return _call(getattr(ufunc, method), *arguments, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        if function in (np.linalg.eig, np.einsum, np.apply_along_axis):
            return NotImplemented
        return _call(function, *arguments, **keywords)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._cells, name)
        if callable(found):
            return lambda *arguments, **keywords: _call(found, *arguments, **keywords)
        return _wrap(found) if isinstance(found, np.ndarray) else found

    def __getitem__(self, key):
        return _wrap(self._cells[_unwrap(key, host_allowed=True)])

    def __setitem__(self, key, value):
        self._cells[_unwrap(key, host_allowed=True)] = _unwrap(value)

    def __len__(self):
        return len(self._cells)

    def get(self):
        reads["times"] += 1
        reads["numbers"] += self.size
        return self._cells.copy()

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __bool__(self):
        return bool(self.get())

    def __index__(self):
        return operator.index(self.get())


def array(values, dtype=None, order="K"):
    return ndarray(np.array(_unwrap(values, host_allowed=True), dtype, order=order))


def asarray(values, dtype=None):
    return values if isinstance(values, ndarray) and dtype is None else array(values, dtype)


def __getattr__(name):
    found = getattr(np, name)
    if isinstance(found, np.ufunc) or name.startswith("_"):
        return found
    return lambda *arguments, **keywords: _call(found, *arguments, **keywords)


class Matrix(CompressedRows):
    """On the GPU's own `Layout`, with the CPU's kernels behind it."""

    def _host(self):
        pattern = layout.Layout(self.shape, self.layout.starts._cells, self.layout.columns._cells)
        return sparse.SparseMatrix(pattern, self.values._cells)

    def _run(self, name, *arguments, **keywords):
        def inward(value):
            return value._host() if isinstance(value, Matrix) else _unwrap(value)

        keywords = {key: inward(value) for key, value in keywords.items()}
        result = getattr(self._host(), name)(*map(inward, arguments), **keywords)
        is_matrix = isinstance(result, sparse.SparseMatrix)
        return self.with_values(ndarray(result.values)) if is_matrix else _wrap(result)

    def matmul(self, block):
        return self._run("matmul", block)

    def rmatmul(self, block):
        return self._run("rmatmul", block)

    def residual(self, left, right, out=None):
        return self._run("residual", left, right, out)

    def add(self, other, factor, out=None):
        return self._run("add", other, factor, out)

    def dot(self, other):
        reads["times"] += 1
        return self._run("dot", other)

    def extremes(self):
        return self._run("extremes")

    def improve_rows(self, right, prior, start, **keywords):
        reads["times"] += 1
        return self._run("improve_rows", right, asarray(prior), start, **keywords)

    def _blank_design(self, width):
        return self._run("_blank_design", width)

    def _solve_systems(self, systems):
        self._host()._solve_systems(type(systems)(*map(_unwrap, systems)))
