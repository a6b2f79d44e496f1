"""scikit-learn's IterativeImputer with its defaults. It takes every column as a quantity."""

import sklearn.experimental.enable_iterative_imputer  # noqa: F401
from exchange import finish, read, timed
from sklearn.impute import IterativeImputer

data = read("data")
filled, seconds = timed(lambda: IterativeImputer(random_state=1).fit_transform(data))
finish(seconds, filled=filled)
