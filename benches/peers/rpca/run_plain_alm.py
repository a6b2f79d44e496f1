"""The inexact augmented Lagrangian method in plain NumPy, with the iterates of `--method alm`."""

from typing import Any

import numpy as np
from exchange import finish, read, settings, timed
from numpy.typing import NDArray

data, weight = read("data"), settings["lambda"]


def solve() -> tuple[NDArray[Any], NDArray[Any]]:
    sparse, multiplier = np.zeros_like(data), np.zeros_like(data)
    size, first = np.linalg.norm(data), 1.2 / np.linalg.norm(data, 2)
    misfit: Any = np.inf
    for iteration in range(500):
        mu = first * min(1.2**iteration, 1e7)
        pulled = data + multiplier / mu
        u, s, vh = np.linalg.svd(pulled - sparse, full_matrices=False)
        rank = np.count_nonzero(s > 1 / mu)
        low_rank = (u[:, :rank] * (s[:rank] - 1 / mu)) @ vh[:rank]
        pulled -= low_rank
        sparse = pulled - pulled.clip(-weight / mu, weight / mu)
        residual = data - low_rank - sparse
        multiplier += mu * residual
        previous, misfit = misfit, np.linalg.norm(residual) / size
        if misfit <= 1e-6 or abs(misfit - previous) < 1e-10:
            break
    return low_rank, sparse


(low_rank, sparse), seconds = timed(solve)
finish(seconds, low_rank=low_rank, sparse=sparse)
