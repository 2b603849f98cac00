"""What a new process pays, with and without compiled kernels."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.timing import Table, timed

_FIT = """
import numpy as np, rankfill as rf
rng = np.random.default_rng(0)
data = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 20))
data[rng.random(data.shape) < 0.2] = np.nan
rf.complete(data).fill()
"""


def start_up():
    table = Table("A whole process that completes a 100 x 20 array", "run", "compiles", "seconds")
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.run,
            [sys.executable, "-c", _FIT],
            env={**os.environ, "NUMBA_CACHE_DIR": cache},
            capture_output=True,
            text=True,
            check=True,
        )
        for name in ("first", "later"):
            process, seconds = timed(run, most=1)
            table.row(name, "compiling" in process.stderr, seconds)
