"""scikit-learn estimators on rankfill's solvers."""

from rankfill.estimators.imputer import LowRankImputer
from rankfill.estimators.pca import PCA
from rankfill.estimators.regressor import SVDRegressor
from rankfill.estimators.truncated_svd import TruncatedSVD

__all__ = ["PCA", "LowRankImputer", "SVDRegressor", "TruncatedSVD"]
