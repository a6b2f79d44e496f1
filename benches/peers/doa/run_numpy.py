"""The textbook direction finders in plain NumPy, on a uniform line. They are told the count."""

from typing import Any

import numpy as np
from exchange import finish, read, settings, timed
from l21_admm import admm
from numpy.typing import NDArray

snapshots, count = read("data"), settings["sources"]
sensors, turn = len(snapshots), -2 * np.pi * settings["spacing"]


def steering(radians: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.exp(1j * turn * np.outer(np.arange(sensors), np.sin(radians))))


def eigen() -> tuple[NDArray[Any], NDArray[Any]]:
    values, vectors = np.linalg.eigh(snapshots @ snapshots.conj().T)
    return values, vectors


def highest_peaks(heights: NDArray[Any]) -> NDArray[Any]:
    peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    return np.asarray(peaks[np.argsort(heights[peaks])[-count:]])


def music() -> NDArray[Any]:
    """On rankfold's grid of 64 points a beamwidth, with a parabola through each peak."""
    signal = eigen()[1][:, -count:]
    step = 1 / (64 * settings["spacing"] * (sensors - 1))
    grid = np.arange(-np.pi / 2, np.pi / 2, step)
    heights = np.sum(np.abs(signal.conj().T @ steering(grid)) ** 2, axis=0)
    peaks = highest_peaks(heights)
    left, top, right = heights[peaks - 1], heights[peaks], heights[peaks + 1]
    return np.asarray(grid[peaks] + step / 2 * (left - right) / (left - 2 * top + right))


def root_music() -> NDArray[Any]:
    noise = eigen()[1][:, :-count]
    projector = noise @ noise.conj().T
    roots = np.roots([np.trace(projector, offset) for offset in range(sensors - 1, -sensors, -1)])
    inside = roots[np.abs(roots) < 1]
    return np.asarray(np.arcsin(np.angle(inside[np.argsort(np.abs(inside))[-count:]]) / turn))


def esprit() -> NDArray[Any]:
    signal = eigen()[1][:, -count:]
    rotation = np.linalg.lstsq(signal[:-1], signal[1:])[0]
    return np.asarray(np.arcsin(np.angle(np.linalg.eigvals(rotation)) / turn))


def l21() -> NDArray[Any]:
    """On a grid of 1 degree, with the snapshots reduced to as many as there are sensors."""
    values, vectors = eigen()
    grid = np.radians(np.arange(-90, 91))
    atoms, data = steering(grid), vectors * np.sqrt(np.maximum(values, 0))
    weight = settings["lambda_share"] * np.linalg.norm(atoms.conj().T @ data, axis=1).max()
    x = admm(atoms, data, weight, settings["rho"], settings["iterations"])
    return np.asarray(grid[highest_peaks(np.linalg.norm(x, axis=1))])


METHODS = {"music": music, "root_music": root_music, "esprit": esprit, "l21": l21}

found, seconds = timed(METHODS[settings["method"]])
finish(seconds, angles=np.sort(np.degrees(found)))
