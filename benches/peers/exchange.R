# What every R adapter shares: its input folder, its settings, and timing.

folder <- tail(commandArgs(trailingOnly = TRUE), 1)
settings <- jsonlite::fromJSON(file.path(folder, "settings.json"))

# One of the problem's real arrays, which rankfold writes column by column.
read_array <- function(name) {
  stream <- file(file.path(folder, paste0(name, ".npy")), "rb")
  on.exit(close(stream))
  readBin(stream, "raw", 8)
  header <- rawToChar(readBin(stream, "raw", readBin(stream, "integer", size = 2, signed = FALSE)))
  shape <- as.numeric(strsplit(sub(".*'shape': \\(([^)]*)\\).*", "\\1", header), ", *")[[1]])
  matrix(readBin(stream, "double", prod(shape), size = if (grepl("f4", header)) 4 else 8), shape[1])
}

write_array <- function(name, array) {
  array <- as.matrix(array)
  header <- sprintf("{'descr': '<f8', 'fortran_order': True, 'shape': (%d, %d)}", nrow(array), ncol(array))
  stream <- file(file.path(folder, paste0(name, ".npy")), "wb")
  on.exit(close(stream))
  writeBin(c(as.raw(0x93), charToRaw("NUMPY"), as.raw(c(1, 0, 118, 0)), charToRaw(sprintf("%-117s\n", header))), stream)
  writeBin(as.double(array), stream)
}

# The answer, and the fastest of the race's repeats. A solve that has taken 3 s in all is not repeated.
timed <- function(solve) {
  times <- c()
  while (length(times) < settings$repeats && sum(times) < 3) {
    started <- Sys.time()
    answer <- solve()
    times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
  }
  list(answer = answer, seconds = min(times))
}

# Hands back the solve's time and its named arrays.
finish <- function(seconds, ...) {
  arrays <- list(...)
  for (name in names(arrays)) write_array(name, arrays[[name]])
  jsonlite::write_json(list(seconds = seconds), file.path(folder, "report.json"), auto_unbox = TRUE, digits = NA)
}
