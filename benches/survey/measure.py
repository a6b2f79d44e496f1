"""Clocks and gauges: for a call, for the command, and for the machine."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

T = TypeVar("T")

REPEAT_SECONDS = 0.3  # What has taken this long in all is not repeated.

# A child's peak memory starts from its parent's, so a small Python stands between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def timed(work: Callable[[], T], least: int = 1) -> list[tuple[float, T]]:
    """The seconds and the result of each repeat, fastest first."""
    runs: list[tuple[float, T]] = []
    while len(runs) < least or (sum(seconds for seconds, _ in runs) < REPEAT_SECONDS and len(runs) < 200):
        started = time.perf_counter()
        result = work()
        runs.append((time.perf_counter() - started, result))
    return sorted(runs, key=lambda run: run[0])


@dataclass
class Command:
    """One run of the command."""

    seconds: float
    peak_bytes: int
    report: dict[str, Any]

    @property
    def outside_solve(self) -> float:
        """The seconds for starting, reading and writing."""
        return self.seconds - float(self.report["solve_seconds"])


def command(arguments: Sequence[object], threads: int = 1, least: int = 2) -> Command:
    """The fastest of some runs of the `rankfold` on the path."""

    def run() -> Command:
        words = ["rankfold", *map(str, arguments), "--json", "--threads", str(threads)]
        done = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *words], capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr)
        report, usage = done.stdout.splitlines()
        seconds, kilobytes = usage.split()
        return Command(float(seconds), 1024 * int(kilobytes), json.loads(report))

    os.sync()  # Or the command's own syncs would wait for the inputs that were just written.
    return min((result for _, result in timed(run, least)), key=lambda result: result.seconds)


@dataclass
class Machine:
    """What one core can do."""

    operations_per_second: float
    bytes_per_second: float

    @classmethod
    def measure(cls) -> "Machine":
        """Time a double-precision product, and a copy that is too large for the cache."""
        square, source, target = np.ones((1200, 1200)), np.ones(1 << 25), np.ones(1 << 25)
        with threadpool_limits(1):
            product = timed(lambda: (square @ square).size)[0][0]
        copy = timed(lambda: np.copyto(target, source))[0][0]
        return cls(2 * len(square) ** 3 / product, 2 * source.nbytes / copy)

    def floor(self, operations: float, moved_bytes: float) -> float:
        """The least seconds for this work."""
        return max(operations / self.operations_per_second, moved_bytes / self.bytes_per_second)


def readable(seconds: float) -> str:
    """A time to about three digits."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
