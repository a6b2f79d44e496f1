"""The textbook ADMM for the l2,1 problem in plain NumPy, which the adapters for `mmv` and `doa` share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def admm(a: NDArray[Any], y: NDArray[Any], weight: float, rho: float, iterations: int) -> NDArray[Any]:
    """Z after some iterations on a wide dictionary, by Woodbury's identity, with the history that rankfold keeps."""
    lift = a.conj().T @ np.linalg.inv(a @ a.conj().T + rho * np.eye(len(a)))
    z = np.zeros((a.shape[1], y.shape[1]), np.result_type(a, y))
    u = np.zeros_like(z)
    history = []
    for _ in range(iterations):
        x = z - u
        x += lift @ (y - a @ x)
        u += x
        sizes = np.linalg.norm(u, axis=1)
        shrunk = np.maximum(sizes - weight / rho, 0)
        previous, z = z, u * (shrunk / np.maximum(sizes, 1e-300))[:, None]
        u -= z
        objective = np.linalg.norm(y - a @ z) ** 2 / 2 + weight * shrunk.sum()
        history.append([objective, *map(np.linalg.norm, (x - z, z - previous, x, z, u))])
    return z
