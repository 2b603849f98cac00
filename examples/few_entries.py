"""An ill-conditioned matrix of unknown rank, from 4% of its entries."""

import numpy as np

import rankfill as rf

sample = rf.generate.low_rank((800, 800), 5, condition=1e5, observed=0.04)
fit, hidden = rf.complete(sample.observed), sample.held_out
print(fit)
print("singular values:", fit.s)
errors = fit.predict(hidden.rows, hidden.cols) - hidden.values
print(f"largest error in a hidden cell: {np.abs(errors).max():.1e}")
