"""Turn what a user passes to `svds` or `eigs` into a `Matrix`, or into start vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankfill.api.capacity import check_cluster_device
from rankfill.api.devices import CPU, Device, is_on_gpu, to_host
from rankfill.api.entries import Entries, check_shape, is_dask
from rankfill.api.inputs import is_sparse
from rankfill.api.matrices import (
    Dense,
    DenseOnCluster,
    Implicit,
    Matrix,
    Sparse,
    SparseOnCluster,
    working_dtype,
)
from rankfill.core.arrays import is_on_device, namespace
from rankfill.core.errors import DeviceError, InputError, check_count
from rankfill.core.protocols import Array, Operator
from rankfill.linalg.operators import FromFunctions, PlusLowRank


@dataclass(frozen=True, eq=False)
class SparsePlusLowRank:
    """The matrix sparse + left @ right.T, which is never formed."""

    sparse: Any
    left: Array
    right: Array


def _guarded(
    apply: Callable[[Array], Any], rows: int, dtype: np.dtype[Any]
) -> Callable[[Array], Array]:
    """A user's product, which gets a copy to keep or change, and must return the right shape."""

    def guarded(block: Array) -> Array:
        try:
            result = namespace(block).asarray(apply(block.astype(dtype)))
        except NotImplementedError:
            raise InputError(
                "The operator needs `rmatvec`, its product with the adjoint."
            ) from None
        if result.shape != (rows, block.shape[1]):
            raise InputError(f"A product returned shape {result.shape[:-1]}, not ({rows},).")
        return result.astype(dtype)

    return guarded


def _from_function(function: Callable[[Array], Any], size: int | None, device: Device) -> Matrix:
    if size is None:
        raise InputError("A function as the matrix works in eigs and eigsh, with its size as `n`.")
    check_count("n", size)
    dtype = working_dtype(device.put(function(device.xp.ones(size))).dtype)

    def by_column(block: Array) -> Array:
        return np.column_stack([device.xp.array(function(vector)) for vector in block.T.copy()])

    product = _guarded(by_column, size, dtype)
    return Implicit(FromFunctions((size, size), dtype, product, xp=device.xp), device)


def _from_linear_operator(source: Any, device: Device) -> Matrix:
    if is_on_gpu(source) != device.is_gpu:
        raise DeviceError("An operator runs where it was made: leave out `device`.")
    (rows, cols), dtype = check_shape(source.shape), working_dtype(np.dtype(source.dtype))

    def backward(block: Array) -> Array:
        try:
            return source.rmatmat(block)
        except TypeError:  # how SciPy reports a missing adjoint from rmatmat, but not from rmatvec
            return np.column_stack([source.rmatvec(vector) for vector in block.T])

    products = _guarded(source.matmat, rows, dtype), _guarded(backward, cols, dtype)
    return Implicit(FromFunctions((rows, cols), dtype, *products, xp=device.xp), device)


def _from_sum(source: SparsePlusLowRank, device: Device) -> Matrix:
    left, right = device.put(source.left), device.put(source.right)
    if not is_sparse(source.sparse):
        raise InputError("The first part of SparsePlusLowRank must be a SciPy sparse matrix.")
    if (
        left.ndim != 2
        or right.shape[1:] != left.shape[1:]
        or (len(left), len(right)) != source.sparse.shape
    ):
        raise InputError(
            f"For a {source.sparse.shape} matrix, left and right must be (rows, r) and "
            f"(columns, r), not {left.shape} and {right.shape}."
        )
    dtype = working_dtype(np.result_type(source.sparse.dtype, left.dtype, right.dtype))
    base = Sparse(source.sparse, dtype, device).plain
    return Implicit(PlusLowRank(base, left.astype(dtype), right.astype(dtype).conj()), device)


def as_scipy_sparse(entries: Entries) -> Any:
    """On the same memory."""
    from scipy.sparse import csr_array

    layout = entries.matrix.layout
    starts = layout.starts.astype(np.int32 if layout.count < 2**31 else np.int64)
    return csr_array((entries.matrix.values, layout.columns.view(np.int32), starts), entries.shape)


def stored_part(source: Any) -> Any:
    """That which says on which device the matrix is."""
    return source.sparse if isinstance(source, SparsePlusLowRank) else source


def as_matrix(
    source: Any,
    device: Device = CPU,
    *,
    size: int | None = None,
    double: bool = False,
    once: bool = False,
) -> Matrix:
    """`double` asks that a sparse matrix be multiplied in double precision.

    With `once`, it is not rearranged for many products.
    """
    matrix: Matrix
    if isinstance(source, Entries) and not source.is_on_cluster:
        source = as_scipy_sparse(source)
    if isinstance(source, Entries) or is_dask(source):
        check_cluster_device(device)
    if isinstance(source, Entries):
        matrix = SparseOnCluster(source.matrix.astype(np.float64) if double else source.matrix)
    elif is_dask(source):
        matrix = DenseOnCluster(source.to_dask_array() if hasattr(source, "columns") else source)
    elif isinstance(source, SparsePlusLowRank):
        matrix = _from_sum(source, device)
    elif is_sparse(source):
        dtype = np.result_type(source.dtype, np.float64) if double else source.dtype
        matrix = Sparse(source, working_dtype(dtype), device, once)
    elif hasattr(source, "matmat"):
        matrix = _from_linear_operator(source, device)
    elif callable(source):
        matrix = _from_function(source, size, device)
    else:
        matrix = Dense(device.put(source) if is_on_device(source) else _as_array(source), device)
    if not min(matrix.shape):
        raise InputError(f"The matrix is empty: its shape is {matrix.shape}.")
    return matrix


def _as_array(source: Any) -> Array:
    if isinstance(source, np.ma.MaskedArray) and source.mask.any():
        source = np.where(source.mask, np.nan, source.data)
    try:
        array = np.asarray(source)
        return array.astype(np.float64) if array.dtype == np.dtype(object) else array
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must hold numbers: {error}.") from None


def start_vectors(given: Any, operator: Operator) -> Array:
    """An orthonormal basis of one vector, or of the columns of `given`."""
    vectors, length = np.asarray(to_host(given)), operator.shape[1]
    vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    numeric = vectors.dtype.kind in "biufc" and np.isfinite(vectors).all()
    if vectors.ndim != 2 or len(vectors) != length or not numeric:
        raise InputError(f"init must be a result, or finite columns of length {length}.")
    vectors = vectors if operator.dtype.kind == "c" else vectors.real
    return np.linalg.qr(operator.xp.asarray(vectors, operator.dtype))[0]
