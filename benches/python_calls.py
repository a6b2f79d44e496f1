"""Time each Python call beside the solve inside it. The difference is what the package adds."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import rankfold
import scipy.sparse

warnings.simplefilter("ignore")
random = np.random.default_rng(0)


def compare(name: str, solve: Callable[..., rankfold.Result], repeats: int) -> None:
    """Print the median time of the solve, and of the rest of the call."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = solve(threads=1)
        whole, inner = time.perf_counter() - started, result.report["solve_seconds"]
        times.append((inner, whole - inner))
    inner, added = np.median(times, axis=0)
    print(f"{name:34} {1e3 * inner:9.3f} ms + {1e6 * added:7.0f} µs ({added / inner:.1%})")


for rows, cols, rank, repeats in [(60, 50, 5, 101), (1000, 1000, 50, 3)]:
    truth = random.standard_normal((rows, rank)) @ random.standard_normal((rank, cols))
    corrupted = truth + 20 * random.standard_normal(truth.shape) * (random.random(truth.shape) < 0.05)
    compare(f"rpca {rows}×{cols}", partial(rankfold.rpca, corrupted), repeats)
    holed = np.where(random.random(truth.shape) < 0.5, truth, np.nan)
    compare(f"complete {rows}×{cols}", partial(rankfold.complete, holed, 5.0), repeats)
    listed = scipy.sparse.coo_array(np.nan_to_num(holed))
    compare(f"complete {rows}×{cols}, sparse", partial(rankfold.complete, listed, 5.0), repeats)

for sensors, atoms, repeats in [(12, 181, 101), (256, 2048, 21)]:
    dictionary = random.standard_normal((sensors, atoms))
    measurements = dictionary[:, : sensors // 6] @ random.standard_normal((sensors // 6, 50))
    for order, laid_out in [("C", dictionary), ("Fortran", np.asfortranarray(dictionary))]:
        solve = partial(rankfold.mmv, laid_out, measurements, lambda_share=0.1)
        compare(f"mmv {sensors}×{atoms}, {order} order", solve, repeats)

steering = np.exp(-1j * np.pi * np.outer(np.arange(12), np.sin(np.radians([-20, 0, 25]))))
draws = random.standard_normal((15, 100, 2)) @ [1, 1j]
compare("doa 12×100", partial(rankfold.doa, steering @ draws[:3] + 0.18 * draws[3:]), 101)
