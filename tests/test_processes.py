"""Numba and BLAS inside a library: threads, forks, caches and start-up."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import low_rank
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import rankfill as rf

DATA = low_rank((500, 400), 8, 0.5, noise=0.1)[1]
SORT = "import rankfill as rf; print(len(rf.Entries([0, 1], [1, 0], [2.0, 3.0])))"


def solve(threads=2):
    return rf.complete(DATA, rf.ALS(1), rank=8, threads=threads).fill()


def python(code, **environment):
    command, environment = [sys.executable, "-c", code], {**os.environ, **environment}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def blas_threads():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


def test_python_threads_fit_at_once():
    expected, before = solve(), blas_threads()
    with ThreadPoolExecutor(3) as pool:
        for filled in pool.map(solve, [2] * 6):
            assert_allclose(filled, expected, atol=1e-12)
    assert blas_threads() == before


def test_the_thread_count_changes_only_rounding():
    assert_allclose(solve(1), solve(3), atol=1e-9)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_then_a_fork_then_a_fit():
    expected = solve()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(solve).get(timeout=120), expected)


def test_joblib_workers():
    job = joblib.delayed(rf.complete)(DATA, rf.ALS(1), rank=8)
    for fit in joblib.Parallel(n_jobs=2)([job, job]):
        assert_allclose(fit.fill(), solve(), atol=1e-9)


def test_blas_threads_are_put_back_after_an_exception():
    import scipy.linalg  # noqa: F401 - SciPy's own BLAS is held only once this is loaded

    solve()
    during = []

    def fail(step):
        during.extend(blas_threads())
        raise RuntimeError

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with pytest.raises(RuntimeError):
            rf.complete(DATA, callback=fail)
        assert blas_threads() == before
    assert set(during) == {1}


def test_only_the_first_process_compiles_and_it_says_so(tmp_path):
    first, second = (python(SORT, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert first.count("compiling") == 1
    assert second == ""


def test_works_with_nowhere_to_cache(tmp_path):
    package = tmp_path / "rankfill"
    shutil.copytree(Path(rf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where each folder would go stops even root.
    blocker = package / "backends" / "cpu" / "kernels" / "__pycache__"
    blocker.touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    assert python(SORT, PYTHONPATH=str(tmp_path), **nowhere).stdout == "2\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_importing_loads_no_numerics():
    code = "import sys, rankfill, rankfill.cli.main; print({'numpy', 'numba'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


def test_a_command_that_keeps_pandas_out_still_writes_fine_times(tmp_path):
    times = pd.date_range("2020", periods=12, freq="1001ns")
    table = pd.DataFrame(np.random.default_rng(0).random((12, 3)), columns=list("abc"))
    table.mask(table < 0.1).assign(at=times).to_parquet(tmp_path / "t.parquet")
    line = [sys.executable, "-m", "rankfill.cli", "complete", "t.parquet", "-o", "out.xlsx"]
    subprocess.run(line, cwd=tmp_path, check=True)
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["D2"].value == times[0]


def command(folder, line):
    """The packages that a command has imported by its end."""
    code = (
        "import atexit, os, sys; from rankfill.cli.main import main\n"
        "atexit.register(lambda: print(*sys.modules))\n"
        f"os.chdir({str(folder)!r}); sys.argv[1:] = {line.split()!r}; main()"
    )
    return set(python(code).stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("svd in.csv -k 2", {"numba", "scipy.linalg"}),
        ("pca in.csv -k 2", {"numba", "sklearn"}),
        ("regress in.csv -y 1", {"numba", "sklearn"}),
    ],
)
def test_a_small_job_imports_only_what_it_needs(tmp_path, line, unused):
    np.savetxt(tmp_path / "in.csv", np.random.default_rng(0).random((30, 6)), delimiter=",")
    loaded = command(tmp_path, line)
    assert "rankfill.api.svds" in loaded
    assert not loaded & unused


def test_cached_kernels_run_without_the_compiler(tmp_path):
    np.savetxt(tmp_path / "in.csv", DATA[:60, :12], delimiter=",")
    for name in ("first", "second"):
        loaded = command(tmp_path, f"complete in.csv -o {name}.csv")
    assert not loaded & {"numba.np.linalg", "scipy.linalg", "scipy.special"}
    assert (tmp_path / "first.csv").read_text() == (tmp_path / "second.csv").read_text()
