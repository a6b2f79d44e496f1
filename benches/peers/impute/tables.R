# Writes real tables from R packages as CSV. Identifiers and dates are left out, and long tables are thinned.

from <- function(package, name, without = c(), file = name) {
  found <- new.env()
  data(list = file, package = package, envir = found)
  table <- as.data.frame(found[[name]])
  table[setdiff(names(table), without)]
}
thinned <- function(table, rows) table[round(seq(1, nrow(table), length.out = rows)), ]

tables <- list(
  # The default method's constants were chosen on these.
  bfi = from("psych", "bfi")[1:600, ],
  biopsy = from("MASS", "biopsy", "ID"),
  boston = from("MASS", "Boston"),
  glass = from("MASS", "fgl"),
  mpg = from("ggplot2", "mpg", "model"),
  olive = from("dslabs", "olive"),
  pbc = from("survival", "pbc", "id"),
  pima = from("MASS", "Pima.te"),
  soils = from("MASS", "gilgais"),
  survey = from("MASS", "survey"),
  # These, and scikit-learn's, had no part in that.
  air = from("datasets", "airquality"),
  boys = from("mice", "boys"),
  cpus = from("MASS", "cpus", "name"),
  crabs = from("MASS", "crabs", "index"),
  diamonds = thinned(from("ggplot2", "diamonds"), 800),
  gbsg = from("survival", "gbsg", "pid", "cancer"),
  lung = from("survival", "lung", c(), "cancer"),
  midwest = from("ggplot2", "midwest", c("PID", "county")),
  mood = from("psych", "small.msq"),
  penguins = from("datasets", "penguins"),
  pupils = thinned(from("mice", "brandsma", c("sch", "pup")), 600),
  sat = from("psych", "sat.act"),
  stagec = from("rpart", "stagec")
)
for (name in names(tables)) {
  write.csv(tables[[name]], file.path(commandArgs(trailingOnly = TRUE)[1], paste0(name, ".csv")), row.names = FALSE)
}
