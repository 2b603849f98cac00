# Usage: Rscript soft_impute_path.R TRAIN.bin TEST.bin OUT.bin TRAIN_COUNT TEST_COUNT ROWS COLUMNS.
# Writes the test predictions for each penalty of a warm-started path, after row and column offsets.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(softImpute))
sizes <- as.integer(arguments[4:7])
train <- matrix(readBin(arguments[1], "double", 3 * sizes[1]), sizes[1])
test <- matrix(readBin(arguments[2], "double", 3 * sizes[2]), sizes[2])
rows <- train[, 1] + 1
cols <- train[, 2] + 1

# biScale's unshrunk offsets overfit a line with few entries, which would handicap the peer.
shrunk <- function(values, lines, count) {
  tapply(values, factor(lines, seq_len(count)), sum, default = 0) / (tabulate(lines, count) + 5)
}
rest <- train[, 3] - mean(train[, 3])
by_row <- numeric(sizes[3])
for (round in 1:5) {
  by_col <- shrunk(rest - by_row[rows], cols, sizes[4])
  by_row <- shrunk(rest - by_col[cols], rows, sizes[3])
}
values <- as.vector(rest - by_row[rows] - by_col[cols])
x <- new("Incomplete", Matrix::sparseMatrix(rows, cols, x = values, dims = sizes[3:4]))
offsets <- as.vector(mean(train[, 3]) + by_row[test[, 1] + 1] + by_col[test[, 2] + 1])

set.seed(1)
fit <- NULL
predictions <- NULL
for (lambda in lambda0(x) * 0.9 * 0.78^(0:7)) {
  fit <- suppressWarnings(softImpute(x, 50, lambda, "als", thresh = 1e-4, warm.start = fit))
  predictions <- c(predictions, offsets + impute(fit, test[, 1] + 1, test[, 2] + 1))
}
writeBin(predictions, arguments[3])
