"""The names that `rankfill` exports."""

from rankfill.api.complete import complete
from rankfill.api.cross_validation import CrossValidation, cross_validate
from rankfill.api.eigs import EigenResult, eigs, eigsh
from rankfill.api.entries import Entries
from rankfill.api.fit import Fit
from rankfill.api.matrix_inputs import SparsePlusLowRank
from rankfill.api.nuclear import lambda_max, soft_impute_path, soft_svd
from rankfill.api.svds import SVDResult, svds
from rankfill.completion.als import ALS
from rankfill.completion.bayes import Bayes
from rankfill.completion.driver import Status, Step
from rankfill.completion.gauss_newton import GaussNewton
from rankfill.completion.niht import NIHT, Damping
from rankfill.completion.soft_impute import SoftImpute
from rankfill.completion.svt import SVT
from rankfill.core.errors import (
    ConvergenceWarning,
    DataWarning,
    DeviceError,
    InputError,
    RankfillWarning,
)
from rankfill.files.model import load
from rankfill.files.read import read
from rankfill.linalg.engines import Randomized

__all__ = [
    "ALS",
    "NIHT",
    "SVT",
    "Bayes",
    "ConvergenceWarning",
    "CrossValidation",
    "Damping",
    "DataWarning",
    "DeviceError",
    "EigenResult",
    "Entries",
    "Fit",
    "GaussNewton",
    "InputError",
    "Randomized",
    "RankfillWarning",
    "SVDResult",
    "SoftImpute",
    "SparsePlusLowRank",
    "Status",
    "Step",
    "complete",
    "cross_validate",
    "eigs",
    "eigsh",
    "lambda_max",
    "load",
    "read",
    "soft_impute_path",
    "soft_svd",
    "svds",
]
