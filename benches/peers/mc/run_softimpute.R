# softImpute's alternating least squares, on its sparse class. It is told the rank.
source("../exchange.R")
suppressMessages(library(softImpute))

entries <- read_array("entries")
data <- as(Matrix::sparseMatrix(entries[, 1] + 1, entries[, 2] + 1, x = entries[, 3], dims = settings$shape), "Incomplete")
fit <- timed(function() {
  set.seed(1)
  softImpute(data, settings$rank, settings$lambda, "als", thresh = settings$thresh, maxit = 100000)
})
finish(fit$seconds, left = sweep(as.matrix(fit$answer$u), 2, fit$answer$d, "*"), right = fit$answer$v, penalty = settings$lambda)
