# Usage: Rscript soft_impute.R ENTRIES.bin COUNT LAMBDA RANK THRESHOLD.
# Prints the seconds and the objective.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(softImpute))
count <- as.integer(arguments[2])
lambda <- as.numeric(arguments[3])
threshold <- as.numeric(arguments[5])
cells <- matrix(readBin(arguments[1], "double", 3 * count), count)
x <- Incomplete(cells[, 1] + 1, cells[, 2] + 1, cells[, 3])
# Its dense code is the quicker one on a matrix that is mostly observed.
if (count > prod(dim(x)) / 2) {
  x <- matrix(NA_real_, nrow(x), ncol(x))
  x[cells[, 1:2] + 1] <- cells[, 3]
}
set.seed(1)
seconds <- system.time(
  fit <- softImpute(x, as.integer(arguments[4]), lambda, "als", thresh = threshold, maxit = 5000)
)[["elapsed"]]
errors <- cells[, 3] - impute(fit, cells[, 1] + 1, cells[, 2] + 1)
cat(sprintf("%.4f %.10f\n", seconds, sum(errors^2) / 2 + lambda * sum(fit$d)))
