"""Time reading, writing and drawing through the command, beside the common readers and writers.

Ours is the time outside the solve, so it includes starting the process and syncing files to disk.
"""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.sched_setaffinity(0, {0})  # Before the peers start their threads.

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import scipy.io
from measure import command, print_header, print_row, readable, timed
from numpy.typing import NDArray

RUNS = 4  # What fresh memory and the disk cost varies severalfold between runs.

Array = NDArray[Any]
Readers = dict[str, Callable[[Path], object]]
Writers = dict[str, Callable[[Path, Array], object]]


def read_arrow(path: Path) -> Array:
    options = pyarrow.csv.ReadOptions(use_threads=False, autogenerate_column_names=True)
    return np.asarray(pyarrow.csv.read_csv(path, options))


def write_hdf5(path: Path, matrix: Array) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("m", data=matrix.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as header:
        header.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


TEXT_READERS: Readers = {
    "polars": lambda path: pl.read_csv(path, has_header=False).to_numpy(),
    "pyarrow": read_arrow,
    "pandas": lambda path: pd.read_csv(path, header=None).to_numpy(),
}
TEXT_WRITERS: Writers = {"polars": lambda path, m: pl.from_numpy(m).write_csv(path, include_header=False)}
SHEET_READERS: Readers = {"calamine": lambda path: pd.read_excel(path, header=None, engine="calamine")}
SHEET_WRITERS: Writers = {"XlsxWriter": lambda path, m: pl.from_numpy(m).write_excel(path)}
MAT_READERS: Readers = {"SciPy": scipy.io.loadmat}

FORMATS: list[tuple[str, tuple[int, int], Readers, Writers]] = [
    ("m.npy", (6000, 2000), {"NumPy": np.load}, {"NumPy": np.save}),
    ("m.npz", (6000, 2000), {"NumPy": lambda path: np.load(path)["arr_0"]}, {"NumPy": np.savez}),
    ("m.mat", (6000, 2000), MAT_READERS, {"SciPy": lambda path, m: scipy.io.savemat(path, {"m": m})}),
    ("v73.mat", (6000, 2000), {"h5py": lambda path: h5py.File(path)["m"][()]}, {"h5py": write_hdf5}),
    ("m.mtx", (2000, 1000), {"SciPy": scipy.io.mmread}, {"SciPy": scipy.io.mmwrite}),
    ("wide.csv", (2000, 1000), TEXT_READERS, TEXT_WRITERS),
    ("long.csv", (100_000, 20), TEXT_READERS, TEXT_WRITERS),
    ("m.xlsx", (5000, 40), SHEET_READERS, SHEET_WRITERS),
]


def outside_solve(arguments: list[object]) -> float:
    return min(command(arguments, least=1).outside_solve for _ in range(RUNS))


def fastest(calls: dict[str, Callable[[], object]]) -> tuple[float, str]:
    """The least time among the peers, and whose it is."""
    return min((timed(call, RUNS)[0][0], name) for name, call in calls.items())


def synced(write: Callable[[Path, Array], object], path: Path, matrix: Array) -> None:
    """Write a file and wait for the disk, as the command does."""
    write(path, matrix)
    with path.open("rb") as file:
        os.fsync(file.fileno())


def main(folder: Path) -> None:
    scipy.io._fast_matrix_market.PARALLELISM = 1
    print_header("File", "Shape", "Read", "Fastest peer", "Write", "Fastest peer")
    for name, shape, readers, writers in FORMATS:
        random, path = np.random.default_rng(0), folder / name
        matrix = random.standard_normal((shape[0], 2)) @ random.standard_normal((2, shape[1]))
        peer_write = fastest({peer: partial(synced, write, path, matrix) for peer, write in writers.items()})
        peer_read = fastest({peer: partial(read, path) for peer, read in readers.items()})
        solve: list[object] = ["rpca", path, "--max-iter", 1]
        read = outside_solve(solve)
        write = outside_solve([*solve, "--low-rank", folder / f"out-{name}"]) - read
        peers = [f"{peer} {readable(seconds)}" for seconds, peer in (peer_read, peer_write)]
        print_row(name, "{}×{}".format(*shape), readable(read), peers[0], readable(write), peers[1])
    solve = ["rpca", folder / "m.npy", "--max-iter", 1]
    drawing = outside_solve([*solve, "--plot", folder / "figures"]) - outside_solve(solve)
    print(f"\nDrawing the three figures of m.npy as SVG and PNG: {readable(drawing)}")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
