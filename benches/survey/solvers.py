"""Time each case through Python and the command, at a tiny size, its usual size and ten times that.

The arguments are the starts of the cases' names. With none, all run. `solve` is the crate's own time.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from cases import Input, Maker, chosen
from measure import Machine, command, print_header, print_row, readable, timed

TINY, USUAL, LARGE = 0.005, 1, 10


def flags(options: dict[str, Any]) -> list[object]:
    """Keywords as the command's flags."""
    named = {
        "--lambda" if name == "lam" else "--" + name.replace("_", "-"): value
        for name, value in options.items()
    }
    return [word for flag, value in named.items() for word in ([flag] if value is True else [flag, value])]


def from_python(given: Input, options: dict[str, Any], threads: int = 1) -> tuple[float, float, Any]:
    """The fastest solve, the median of what a call adds to its solve, and a result."""

    def call() -> tuple[float, float]:
        started = time.perf_counter()
        result = given.solve(*given.data, threads=threads, **options)
        return time.perf_counter() - started, result.report["solve_seconds"]

    result = given.solve(*given.data, threads=threads, **options)
    wholes, solves = np.array([times for _, times in timed(call)]).T
    return solves.min(), float(np.median(wholes - solves)), result


def survey(name: str, make: Maker, options: dict[str, Any], machine: Machine, folder: Path) -> None:
    tiny, usual, large = make(TINY), make(USUAL), make(LARGE)
    tiny_solve, tiny_added, _ = from_python(tiny, options)
    tiny_shared, tiny_added_shared, _ = from_python(tiny, options, threads=2)
    solve, added, result = from_python(usual, options)
    usual_solve = command(usual.save(folder) + flags(options)).report["solve_seconds"]
    arguments = large.save(folder) + flags(options)
    one, two = command(arguments), command(arguments, threads=2)
    large_solve = one.report["solve_seconds"]
    floor = max(one.report["iterations"], 1) * machine.floor(*large.least_work(one.report))
    print_row(
        name,
        f"{readable(tiny_solve)} + {1e6 * tiny_added:.0f} µs",
        f"{(tiny_solve + tiny_added) / (tiny_shared + tiny_added_shared):.1f}",
        f"{readable(solve)} + {added / solve:.1%}",
        f"{usual.error(result):.0e}",
        f"{readable(large_solve)}"
        + ("" if one.report["status"] in ("solved", "converged") else ", unfinished"),
        f"{large_solve / usual_solve:.0f}",
        f"{large_solve / floor:.0f}",
        f"{large_solve / two.report['solve_seconds']:.1f}",
        f"{one.outside_solve / one.seconds:.0%}",
        f"{one.peak_bytes / 1e6:.0f} MB",
    )


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    machine = Machine.measure()
    print(
        f"One core: {machine.operations_per_second / 1e9:.0f} GFlop/s, {machine.bytes_per_second / 1e9:.0f} GB/s"
    )
    print_header(
        *("Case", "Tiny + Python", "Two threads", "Usual + Python", "Error"),
        *("Large", "Over usual", "Over floor", "Two threads", "Files", "Peak"),
    )
    for name, (make, options) in chosen(sys.argv[1:]).items():
        survey(name, make, options, machine, folder)


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
