"""The textbook methods in plain NumPy and SciPy, with our defaults, iterates and stopping rules."""

import numpy as np
from exchange import finish, read, settings, timed
from numpy.linalg import norm
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

Matrix = NDArray[np.float64]

entries = read("entries")
rows, cols, values = entries[:, 0].astype(int), entries[:, 1].astype(int), entries[:, 2]
shape = tuple(settings["shape"])


def shrunk(u: Matrix, s: Matrix, vt: Matrix, tau: float) -> tuple[Matrix, Matrix]:
    """The two factors of singular value thresholding."""
    kept = s > tau
    return u[:, kept] * (s[kept] - tau), vt[kept].T


def admm() -> tuple[Matrix, Matrix]:
    """The penalised form."""
    lam, rho = settings["lambda"], settings["rho"]
    z, u = np.zeros(shape), np.zeros(shape)
    z[rows, cols] = values
    for _ in range(200):
        x = z - u
        x[rows, cols] = (values + rho * x[rows, cols]) / (1 + rho)
        left, right = shrunk(*np.linalg.svd(x + u, full_matrices=False), lam / rho)
        previous, z = z, left @ right.T
        u += x - z
        if norm(x - z) < 1e-6 * norm(x) and rho * norm(z - previous) < 1e-6 * norm(z):
            break
    return left, right


def leading(y: Matrix, tau: float, rank: int) -> tuple[Matrix, Matrix, Matrix]:
    """The triplets above tau: as in the paper, five more at a time by Lanczos."""
    matrix, count = csr_array((y, (rows, cols)), shape=shape), rank + 1
    while (triplets := svds(matrix, count, rng=0))[1].min() > tau:
        count += 5
    return triplets[0], triplets[1], triplets[2]


def svt() -> tuple[Matrix, Matrix]:
    """The algorithm of Cai, Candès and Shen."""
    size = shape[0] * shape[1]
    tau, delta = 5 * np.sqrt(size * np.mean(values**2) / 10), 1.2 * size / len(values)
    y, rank = np.ceil(tau / (delta * leading(values, np.inf, 0)[1].max())) * delta * values, 0
    for _ in range(500):
        left, right = shrunk(*leading(y, tau, rank), tau)
        residual, rank = values - np.einsum("ij,ij->i", left[rows], right[cols]), left.shape[1]
        y += delta * residual
        if norm(residual) < 1e-4 * norm(values):
            break
    return left, right


(left, right), seconds = timed(admm if settings["method"] == "admm" else svt)
finish(seconds, left=left, right=right)
