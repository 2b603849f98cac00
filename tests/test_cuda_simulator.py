"""The GPU's kernels under Numba's simulator, which runs a Python thread for each of theirs."""

import os
import sys
import threading

import numpy as np
import pytest
from contract import (
    build,
    check_improve_rows,
    check_products,
    check_solve_rows,
    check_surveys,
    close,
)

from rankfill import InputError
from rankfill.api.devices import Device

pytest.importorskip("numba_cuda")
pytestmark = pytest.mark.skipif("NUMBA_ENABLE_CUDASIM" not in os.environ, reason="a GPU runs them")


class Simulated(Device):
    is_gpu = True


def shuffle(self, mask, value, source):
    """The simulator has no warp shuffle. Each lane posts its value, and waits for the source's."""
    thread = threading.current_thread()
    boxes, lane = vars(thread._manager).setdefault("boxes", {}), thread.thread_id
    thread.turn = getattr(thread, "turn", 0) + 1
    mine, theirs = (
        boxes.setdefault((thread.turn, each), [threading.Event(), None])
        for each in (lane, lane - lane % 32 + int(source))
    )
    mine[1] = value
    mine[0].set()
    assert theirs[0].wait(60), "a lane did not take part in a shuffle"
    return theirs[1]


def exchange(self, mask, value, distance):
    return shuffle(self, mask, value, threading.current_thread().thread_id % 32 ^ distance)


def poisoned(allocate):
    """Without the alignment, which the simulator refuses, and with NaN for what is not written."""

    def array(self, shape, dtype, alignment=None):
        fresh = np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 2**30, dtype)
        return allocate(fresh)

    return array


@pytest.fixture
def device(monkeypatch):
    from numba.cuda.simulator import kernelapi

    from rankfill.backends.cuda import layout, sparse

    def shared(fresh):
        return vars(threading.current_thread()._manager).setdefault("shared", fresh)

    monkeypatch.setattr(kernelapi.FakeCUDAModule, "shfl_sync", shuffle, raising=False)
    monkeypatch.setattr(kernelapi.FakeCUDAModule, "shfl_xor_sync", exchange, raising=False)
    monkeypatch.setattr(kernelapi.FakeCUDALocal, "array", poisoned(lambda fresh: fresh))
    monkeypatch.setattr(kernelapi.FakeCUDAShared, "array", poisoned(shared))
    # So that these short rows are cut into pieces too.
    monkeypatch.setattr(sparse, "_PASS_PIECE", 6)
    monkeypatch.setattr(sparse, "_SOLVE_PIECE", 34)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield Simulated(np, layout.Layout, sparse.SparseMatrix)
    sys.setswitchinterval(interval)


@pytest.mark.parametrize(("width", "dtype"), [(0, np.float64), (1, np.float32), (9, np.float64)])
def test_products(device, width, dtype):
    check_products(device, (3, 9), 0.7, width, dtype, seed=1)


@pytest.mark.parametrize(("width", "length"), [(1, 300), (8, 75)])
def test_a_piece_longer_than_a_warp_reads_at_once(device, monkeypatch, width, length):
    monkeypatch.setattr("rankfill.backends.cuda.sparse._PASS_PIECE", 512)
    matrix, dense, seen, rng = build(device, (1, length), 100, np.float32, seed=1)
    left, right = rng.normal(size=(1, width)), rng.normal(size=(length, width))
    close(matrix.matmul(right), dense @ right, np.float32)
    close(matrix.residual(left, right).to_dense(), dense - seen * (left @ right.T), np.float32)


def test_many_pieces_of_a_row_are_shared_among_lanes(device, monkeypatch):
    monkeypatch.setattr("rankfill.backends.cuda.row_kernels._SPARES_A_LANE", 2)
    matrix, dense, _, rng = build(device, (2, 55), 100, np.float64, seed=1)
    right = rng.normal(size=(55, 2))
    close(matrix.matmul(right), dense @ right, np.float64)


def test_improve_rows(device):
    check_improve_rows(device, (2, 24), 2, 0.6, steps=2)


@pytest.mark.parametrize(("rank", "dtype"), [(2, np.float64), (8, np.float64), (33, np.float32)])
def test_solve_rows(device, rank, dtype):
    check_solve_rows(device, (2, 150), rank, dtype)


def test_an_unknown_that_nothing_determines_stays_zero(device):
    matrix, dense, _, rng = build(device, (1, 20), 100, np.float64, seed=1)
    right = rng.normal(size=(20, 5))
    found = matrix.solve_rows(np.insert(right, 2, right[:, 0] * 2, axis=1), np.zeros(6)).means
    close(found[0], np.insert(np.linalg.lstsq(right, dense[0])[0], 2, 0), np.float64)


def test_surveys(device):
    check_surveys(device, (20, 15))


def test_a_system_too_large_for_shared_memory_is_refused(device):
    with pytest.raises(InputError, match=r"75 unknowns.*Lower the rank"):
        check_solve_rows(device, (2, 5), 76, np.float64)
