import sys
import warnings

import numpy as np
import scipy.sparse as sp

import rankfill as rf
from benchmarks import (
    decompositions,
    defaults,
    factored,
    gpu,
    images,
    kernels,
    papers,
    scale,
    serving,
    start_up,
    sweep,
)
from benchmarks.timing import compile_sources

SUITES = {
    "start-up": start_up.start_up,
    "sweep": sweep.sweep,
    "sweep-commands": sweep.sweep_commands,
    "kernels": kernels.kernels,
    "ratings": defaults.ratings,
    "tables": defaults.tables,
    "few-entries": defaults.few_entries,
    "easy-exact": defaults.easy_exact,
    "memory": defaults.memory,
    "reading": serving.reading,
    "top-ten": serving.top_ten,
    "soft-impute": factored.soft_impute,
    "als": factored.als,
    "svd-sparse": decompositions.svd_sparse,
    "svd-dense": decompositions.svd_dense,
    "svd-unseen": decompositions.svd_unseen,
    "svd-loose": decompositions.svd_loose,
    "pca": decompositions.pca,
    "eigsh": decompositions.eigsh,
    "inpaint": images.inpaint_quality,
    "inpaint-speed": images.inpaint_speed,
    "compress": images.compression,
    "dense-speed": papers.dense_speed,
    "svt-table": papers.svt_table,
    "svt-speed": papers.svt_speed,
    "niht-table": papers.niht_table,
}
# These run only when they are named.
NAMED_SUITES = {
    "netflix-command": scale.command,
    "netflix-als": scale.als,
    "netflix-auto": scale.auto,
    "netflix-svd": scale.svd,
    "netflix-soft-impute": scale.soft_impute,
    "cluster": scale.cluster,
    "gpu-svd": gpu.svd,
    "gpu-sweeps": gpu.sweeps,
    "gpu-fits": gpu.fits,
    "gpu-decompositions": gpu.decompositions,
    "gpu-svt": gpu.svt,
    "gpu-primitives": gpu.primitives,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(SUITES)
    SUITES |= NAMED_SUITES
    if unknown := set(names) - set(SUITES):
        raise SystemExit(f"Unknown suite {unknown.pop()!r}. Choose from: {' '.join(SUITES)}")
    # Runs are cut short on purpose, and generated data has empty rows.
    warnings.simplefilter("ignore", rf.RankfillWarning)
    compile_sources()
    # Load the kernels, as the peers' libraries are loaded before their clocks start.
    for dtype in (np.float32, np.float64):
        rf.complete(np.random.default_rng(0).random((80, 80)).astype(dtype)).fill()
        rf.svds(np.random.default_rng(0).random((400, 300)).astype(dtype), 3)
        rf.svds(sp.eye_array(400, dtype=dtype), 3)
    for name in names:
        SUITES[name]()
