"""Standardised PCA, and regression on its components, of a matrix that stays sparse."""

import numpy as np
import scipy.sparse as sp

from rankfill.estimators import PCA, SVDRegressor

rng = np.random.default_rng(0)
topics = rng.integers(8, size=50_000)
words = topics[:, None] * 500 + rng.integers(1500, size=(len(topics), 30))
documents = np.arange(len(topics)).repeat(30)
counts = sp.csr_array((np.ones(words.size), (documents, words.ravel())))
target = topics + rng.normal(0, 0.5, len(topics))

pca = PCA(7, scale=True).fit(counts)
print("variances:", pca.explained_variance_.round(2))

model = SVDRegressor(7, scale=True).fit(counts[:40_000], target[:40_000])
print(f"R² on other rows: {model.score(counts[40_000:], target[40_000:]):.3f}")
