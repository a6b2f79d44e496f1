# missForest with its defaults, which grow the forests with ranger.
source("../exchange.R")
invisible(lapply(c("missForest", "ranger"), loadNamespace))

data <- read_array("data")
data[is.nan(data)] <- NA
table <- as.data.frame(data)
for (column in unlist(settings$categorical)) table[[column]] <- factor(table[[column]])
set.seed(1)
fit <- timed(function() missForest::missForest(table, num.threads = 1)$ximp)
finish(fit$seconds, filled = sapply(fit$answer, function(x) if (is.factor(x)) as.numeric(levels(x))[x] else x))
