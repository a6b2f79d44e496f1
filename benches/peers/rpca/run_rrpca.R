# rsvd's inexact augmented Lagrangian method, with a randomised SVD.
source("../exchange.R")
invisible(loadNamespace("rsvd"))

data <- read_array("data")
fit <- timed(function() rsvd::rrpca(data, lambda = settings$lambda, tol = settings$tol, maxiter = 500))
finish(fit$seconds, low_rank = fit$answer$L, sparse = fit$answer$S)
