"""Input that is larger than the memory, or the disk."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rankfill as rf
from rankfill.core import limits
from rankfill.files import atomic, long

_UNDER_A_LIMIT = """
import re, resource, sys
import numpy as np, rankfill as rf
from rankfill.cli.main import app
from rankfill.estimators import PCA

def work(matrix):
    return rf.svds(matrix, 3).s, PCA(3, scale=True).fit(matrix).singular_values_

matrix = np.load("big.npy", mmap_mode="r")
work(matrix[:9000])
app(["svd", "small.npy", "-k", "3", "-q"], standalone_mode=False)
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + matrix.nbytes * 2 // 3, -1))
np.save("found.npy", work(matrix))
app(["svd", "big.npy", "-k", "3", "-q"], standalone_mode=False)
try:
    np.array(matrix)
except MemoryError:
    print("too large to load")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
def test_a_mapped_matrix_larger_than_the_memory_allowed(tmp_path):
    rng = np.random.default_rng(0)
    matrix = rng.random((100_000, 3), np.float32) @ rng.random((3, 700), np.float32)
    np.save(tmp_path / "big.npy", matrix), np.save(tmp_path / "small.npy", matrix[:99])
    done = subprocess.run(
        [sys.executable, "-c", _UNDER_A_LIMIT], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "too large to load\n", done.stderr
    grams = matrix.T @ matrix, np.corrcoef(matrix.T, dtype=np.float32) * (len(matrix) - 1)
    expected = [np.sqrt(np.linalg.eigvalsh(gram)[:-4:-1]) for gram in grams]
    assert_allclose(np.load(tmp_path / "found.npy"), expected, rtol=1e-3)


def test_a_fit_too_large_for_the_memory_is_refused(monkeypatch):
    entries = rf.generate.low_rank((100, 100), 2).observed
    monkeypatch.setattr(limits, "_memory_bytes", lambda: 100_000)
    with pytest.raises(rf.InputError, match="5,000 entries needs at least"):
        rf.complete(entries)


def test_a_model_too_large_for_the_disk_is_refused_before_the_fit(run, tmp_path, monkeypatch):
    np.save(tmp_path / "in.npy", np.where(np.eye(9), np.nan, 1))
    usage = atomic.shutil.disk_usage(tmp_path)._replace(free=10)
    monkeypatch.setattr(atomic.shutil, "disk_usage", lambda _: usage)
    code, _, errors = run("complete", "in.npy", "--model", "m.rfm")
    assert (code, "Make room" in errors) == (2, True)


@pytest.mark.parametrize(
    ("last", "dtype"), [("4.5", np.float32), ("4.1", np.float64), ("1234567", np.float64)]
)
def test_only_many_coarse_ratings_are_read_in_single_precision(tmp_path, monkeypatch, last, dtype):
    (path := tmp_path / "in.csv").write_text(f"u,f,x\na,p,1\na,q,2\nb,p,{last}\n")
    assert rf.read(path, dtype="auto").dtype == np.float64
    monkeypatch.setattr(long, "_MANY", 3)
    assert (rf.read(path, dtype="auto").dtype, rf.read(path).dtype) == (dtype, np.float64)
