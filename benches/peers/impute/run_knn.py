"""scikit-learn's KNNImputer with its defaults, on standardised columns."""

from typing import Any

import numpy as np
from exchange import finish, read, timed
from numpy.typing import NDArray
from sklearn.impute import KNNImputer

data = read("data")


def solve() -> NDArray[Any]:
    centres, units = np.nanmean(data, axis=0), np.nanstd(data, axis=0)
    units[units == 0] = 1
    return np.asarray(KNNImputer().fit_transform((data - centres) / units) * units + centres)


filled, seconds = timed(solve)
finish(seconds, filled=filled)
