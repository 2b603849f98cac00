"""A lab table with holes, inside a cross-validated scikit-learn pipeline."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rankfill.estimators import LowRankImputer

table, cultivar = load_wine(return_X_y=True)
table[np.random.default_rng(0).random(table.shape) < 0.4] = np.nan

for imputer in (LowRankImputer(), SimpleImputer()):
    pipeline = make_pipeline(imputer, StandardScaler(), LogisticRegression())
    print(f"{imputer}: accuracy {cross_val_score(pipeline, table, cultivar).mean():.3f}")
