# Usage: Rscript partial_svd.R MATRIX.bin ROWS COLUMNS COUNT K SOLVER...
# COUNT is 0 for a dense matrix. Prints a line a solver: seconds, residual over σ₁, and the values.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({library(Matrix); library(RSpectra); library(irlba)})
sizes <- as.integer(arguments[2:5])
k <- sizes[4]
if (sizes[3] == 0) {
  a <- matrix(readBin(arguments[1], "double", sizes[1] * sizes[2]), sizes[1])
} else {
  cells <- matrix(readBin(arguments[1], "double", 3 * sizes[3]), sizes[3])
  a <- sparseMatrix(cells[, 1] + 1, cells[, 2] + 1, x = cells[, 3], dims = sizes[1:2])
}
solvers <- list(
  RSpectra = function() svds(a, k, opts = list(tol = 1e-8)),
  irlba = function() irlba(a, k, tol = 1e-8, svtol = 1),
  eigs_sym = function() with(
    eigs_sym(a, k, "LA", opts = list(tol = 1e-8)),
    list(u = vectors, d = values, v = vectors)
  )
)
for (name in arguments[-(1:5)]) {
  set.seed(1)
  times <- c()
  while (length(times) < 5 && sum(times) < 2) {
    times <- c(times, system.time(fit <- solvers[[name]]())[["elapsed"]])
  }
  sides <- list(a %*% fit$v - t(t(fit$u) * fit$d), crossprod(a, fit$u) - t(t(fit$v) * fit$d))
  residual <- max(sapply(sides, function(side) sqrt(max(colSums(as.matrix(side)^2))))) / fit$d[1]
  cat(sprintf("%.17g", c(min(times), residual, fit$d)), "\n")
}
