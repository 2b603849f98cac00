"""Time calls, and print Markdown tables."""

import compileall
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import rankfill


def timed(call, budget=3.0, most=5):
    """The result, and the least time of up to `most` runs that together take about `budget` s."""
    times = []
    while len(times) < most and sum(times) < budget:
        time.sleep(0.15)  # lets the threads of the last call's BLAS stop spinning
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return result, min(times)


def peak_megabytes(call, *arguments):
    """The peak memory of a fresh process that makes the call."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(_peak_after, call, *arguments).result()


def _peak_after(call, *arguments):
    call(*arguments)
    return own_peak_megabytes()


def own_peak_megabytes():
    # Not getrusage, whose peak is inherited from the parent process.
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def compile_sources():
    """To bytecode, as pip does when it installs, and has done for the peers."""
    compileall.compile_dir(Path(rankfill.__file__).parent, quiet=1)


class Table:
    def __init__(self, title, *columns):
        self.ratios = []
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("| " + " | ".join(texts) + " |", flush=True)

    def ratio(self, theirs, ours):
        """The cells for both times and their ratio, which also counts towards the mean."""
        self.ratios.append(theirs / ours)
        return theirs, ours, f"{theirs / ours:.1f}x"

    def mean(self):
        print(f"\nGeometric mean: {geometric_mean(self.ratios):.1f}x")
