"""The sweeps of `hrmc` in plain NumPy, with one block, in the precision that the settings name."""

from typing import Any

import numpy as np
from exchange import finish, read, settings, timed
from numpy.typing import NDArray

Array = NDArray[Any]

FIT_WEIGHT, GROWTH, TOLERANCE, GRADIENT_STEPS, TINY = 5.0, 1.1, 1e-3, 3, 1e-30

table, by_records = read("data"), settings["preset"] == "clustered"


def coefficients(x: Array, target: Array, anchor: Array) -> Array:
    """The minimiser of |XA - target|^2 + |A - anchor|^2, through the smaller Gram matrix."""
    identity = np.eye(min(x.shape), dtype=x.dtype)
    if len(x) < x.shape[1]:
        return np.asarray(anchor + x.T @ np.linalg.solve(x @ x.T + identity, target - x @ anchor))
    return np.asarray(np.linalg.solve(x.T @ x + identity, x.T @ target + anchor))


def missing_cells(x: Array, free: Array, rest: Array, target: Array, anchor: Array) -> Array:
    """Conjugate gradients on |X rest - target|^2 + |X - anchor|^2 over the free cells of each row."""
    residual = free * ((target - x @ rest) @ rest.T + anchor - x)
    direction, energy = residual, np.sum(residual**2, axis=1, keepdims=True)
    for _ in range(GRADIENT_STEPS):
        image = free * (direction @ rest @ rest.T + direction)
        length = energy / (np.sum(direction * image, axis=1, keepdims=True) + TINY)
        x, residual = x + length * direction, residual - length * image
        previous, energy = energy, np.sum(residual**2, axis=1, keepdims=True)
        direction = residual + energy / (previous + TINY) * direction
    return x


def lower_singular_values(matrix: Array, threshold: float) -> Array:
    if len(matrix) > matrix.shape[1]:
        return lower_singular_values(matrix.T, threshold).T
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    shares = np.maximum(1 - threshold / np.sqrt(np.maximum(squares, TINY)), 0)
    return np.asarray((vectors * shares) @ vectors.T @ matrix)


def complete(items: Array) -> Array:
    free, x = np.isnan(items), np.nan_to_num(items)
    count, size, mu = x.shape[1], np.linalg.norm(x), 1.0
    alpha = (3.0 if by_records else 5.0) * (count / min(x.shape)) ** 0.5
    y, e, u, w = x, np.zeros_like(x), np.zeros_like(x), np.zeros_like(x)
    identity = np.eye(count, dtype=x.dtype)
    c = v = np.zeros_like(identity)
    while True:
        a = coefficients(x, x - e + u, c - v)
        c = a + v
        c -= np.clip(c, -1 / mu, 1 / mu)
        np.fill_diagonal(c, 0)
        previous, x = x, missing_cells(x, free, identity - a, e - u, y - w)
        y = lower_singular_values(x + w, alpha / mu)
        misfit = x - x @ a
        e = misfit + u
        e *= np.maximum(1 - FIT_WEIGHT / mu / (np.linalg.norm(e, axis=0) + TINY), 0)
        fit, copy, split = misfit - e, x - y, a - c
        worst = max(float(np.linalg.norm(gap)) for gap in (fit, copy, x - previous))
        if worst <= TOLERANCE * size and np.linalg.norm(split) <= TOLERANCE * count**0.5:
            return np.asarray(x)
        u, w, v, mu = (u + fit) / GROWTH, (w + copy) / GROWTH, (v + split) / GROWTH, mu * GROWTH


def solve() -> Array:
    centres, units = np.nanmean(table, axis=0), np.nanstd(table, axis=0) * table.shape[by_records] ** 0.5
    standard = ((table - centres) / units).astype(settings["precision"])
    found = complete(standard.T.copy()).T if by_records else complete(standard)
    estimate = np.clip(found * units + centres, np.nanmin(table, axis=0), np.nanmax(table, axis=0))
    return np.where(np.isnan(table), estimate, table)


filled, seconds = timed(solve)
finish(seconds, filled=filled)
