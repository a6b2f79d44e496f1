"""Write the real tables of the imputation races as CSV, from scikit-learn and from R packages."""

import subprocess
import sys
from pathlib import Path

from sklearn import datasets

folder = Path(sys.argv[1]) / "tables"
folder.mkdir(exist_ok=True)
datasets.load_breast_cancer(as_frame=True).data.to_csv(folder / "cancer.csv", index=False)
datasets.load_diabetes(as_frame=True, scaled=False).frame.to_csv(folder / "diabetes.csv", index=False)
datasets.load_wine(as_frame=True).data.to_csv(folder / "wine.csv", index=False)
subprocess.run(["Rscript", "tables.R", folder], check=True)
