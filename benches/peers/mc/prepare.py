"""Write the 100,004 MovieLens ratings of R's dslabs package as a table."""

import subprocess
import sys
from pathlib import Path

EXPORT = (
    'write.csv(dslabs::movielens[c("userId", "movieId", "rating")], commandArgs(TRUE), row.names = FALSE)'
)

subprocess.run(["Rscript", "-e", EXPORT, Path(sys.argv[1]) / "movielens.csv"], check=True)
