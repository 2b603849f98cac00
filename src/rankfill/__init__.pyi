from . import generate
from .api.complete import complete
from .api.cross_validation import CrossValidation, cross_validate
from .api.eigs import EigenResult, eigs, eigsh
from .api.entries import Entries
from .api.fit import Fit
from .api.matrix_inputs import SparsePlusLowRank
from .api.nuclear import lambda_max, soft_impute_path, soft_svd
from .api.svds import SVDResult, svds
from .completion.als import ALS
from .completion.bayes import Bayes
from .completion.driver import Status, Step
from .completion.gauss_newton import GaussNewton
from .completion.niht import NIHT, Damping
from .completion.soft_impute import SoftImpute
from .completion.svt import SVT
from .core.errors import (
    ClusterError,
    ConvergenceWarning,
    DataWarning,
    DeviceError,
    InputError,
    RankfillWarning,
)
from .files.model import load
from .files.read import read
from .linalg.engines import Randomized
from .study.compare import compare
from .study.comparison import Comparison

__version__: str

__all__ = [
    "ALS",
    "NIHT",
    "SVT",
    "Bayes",
    "ClusterError",
    "Comparison",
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
    "compare",
    "complete",
    "cross_validate",
    "eigs",
    "eigsh",
    "generate",
    "lambda_max",
    "load",
    "read",
    "soft_impute_path",
    "soft_svd",
    "svds",
]
