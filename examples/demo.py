"""Hide a fifth of a real table, complete it, and compare with filling in column means."""

import numpy as np
from sklearn.datasets import load_breast_cancer

import rankfill as rf

table = load_breast_cancer().data
hidden = np.random.default_rng(0).random(table.shape) < 0.2
holes = np.where(hidden, np.nan, table)

fit = rf.complete(holes)
print(fit)

print(f"\nRMSE on the {hidden.sum():,} hidden cells, in standard deviations of each column")
for name, filled in (("rankfill", fit.fill()), ("column means", np.nanmean(holes, axis=0))):
    errors = ((filled - table) / table.std(axis=0))[hidden]
    print(f"  {name:<13} {np.sqrt(np.mean(errors**2)):.3f}")
