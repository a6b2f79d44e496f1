"""What every Python adapter shares: its input folder, its settings, and timing."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")

REPEAT_SECONDS = 3.0  # A solve that has taken this long in all is not repeated, as for our own methods.

folder = Path(sys.argv[-1])
settings: dict[str, Any] = json.loads((folder / "settings.json").read_text())


def read(name: str) -> NDArray[Any]:
    """One of the problem's arrays."""
    array: NDArray[Any] = np.load(folder / f"{name}.npy")
    return array


def timed(solve: Callable[[], T]) -> tuple[T, float]:
    """The answer, and the fastest of the race's repeats."""
    times: list[float] = []
    while True:
        started = time.perf_counter()
        answer = solve()
        times.append(time.perf_counter() - started)
        if len(times) >= settings["repeats"] or sum(times) >= REPEAT_SECONDS:
            return answer, min(times)


def finish(seconds: float, **arrays: ArrayLike) -> None:
    """Hand back the solve's time and its arrays."""
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "report.json").write_text(json.dumps({"seconds": seconds}))
