# Usage: Rscript export_ratings.R NAME OUT.csv. Writes one of recommenderlab's rating sets.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(recommenderlab))
data(list = arguments[1])
cells <- as(get(arguments[1])@data, "TsparseMatrix")
write.csv(data.frame(row = cells@i, col = cells@j, value = cells@x), arguments[2], row.names = FALSE)
