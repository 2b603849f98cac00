"""What a new process pays, with and without compiled kernels."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

from benchmarks.timing import Table, timed


def start_up():
    table = Table("rankfill complete on a 100 x 20 CSV", "noise", "run", "compiles", "seconds")
    rng = np.random.default_rng(0)
    for noise in (0, 0.3):
        data = rng.normal(rng.normal(size=(100, 3)) @ rng.normal(size=(3, 20)), noise)
        data[rng.random(data.shape) < 0.2] = np.nan
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(f"{folder}/in.csv", data, delimiter=",")
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "rankfill.cli", "complete", "in.csv", "-o", "out.csv"],
                cwd=folder,
                env={**os.environ, "NUMBA_CACHE_DIR": folder},
                capture_output=True,
                text=True,
                check=True,
            )
            for name, most in (("first", 1), ("later", 3)):
                process, seconds = timed(run, budget=5, most=most)
                table.row(noise, name, "compiling" in process.stderr, seconds)
