from .imputer import LowRankImputer
from .pca import PCA
from .regressor import SVDRegressor
from .truncated_svd import TruncatedSVD

__all__ = ["PCA", "LowRankImputer", "SVDRegressor", "TruncatedSVD"]
