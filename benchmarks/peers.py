"""Run the R peers."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

PEERS = Path(__file__).parents[1] / ".peers"


def run_r(script, *arguments):
    """What the script printed. R is the one that `make bench` installed, or else that on PATH."""
    rscript = shutil.which("Rscript", path=PEERS / "r" / "bin") or shutil.which("Rscript")
    if rscript is None:
        raise SystemExit("This suite needs R. Put micromamba on PATH and run `make bench`.")
    command = [rscript, Path(__file__).with_name(script), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_doubles(path, *arrays):
    """One after another, each in column order, for R's readBin."""
    with Path(path).open("wb") as file:
        for array in arrays:
            np.asarray(array, np.float64).ravel("F").tofile(file)
