"""Experiments from Python."""

import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _rankfold
from ._calls import Array, to_json

Method: TypeAlias = Callable[[dict[str, Array], dict[str, Any]], Mapping[str, ArrayLike]]


def _exchange(method: Method, folder: Path) -> None:
    """Let a function play the part of an outside program."""
    arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    settings = json.loads((folder / "settings.json").read_text())
    started = time.perf_counter()
    answer = method(arrays, settings)
    (folder / "report.json").write_text(json.dumps({"seconds": time.perf_counter() - started}))
    for name, array in answer.items():
        np.save(folder / f"{name}.npy", array)


def _run_shard(
    source: tuple[str, Path, bool, str],
    methods: Mapping[str, Method],
    running: tuple[int | None, bool],
    shard: str | None,
) -> str:
    return _rankfold.run_shard(
        source, {name: partial(_exchange, method) for name, method in methods.items()}, shard, running
    )


def run_experiment(
    spec: str | PathLike[str],
    *,
    methods: Mapping[str, Method] | None = None,
    overrides: Mapping[str, Any] | None = None,
    larger: bool = False,
    output: str | PathLike[str] | None = None,
    executor: Executor | None = None,
    shards: int = 32,
    threads: int | None = None,
    allow_programs: bool = False,
) -> pd.DataFrame:
    """Run a RON spec, given as a path or as its text, and return a row for each method, cell and trial.

    `methods` are the functions that the spec names as `registered`. Each takes the problem's arrays and the
    method's settings, and returns its answer's arrays by name. `overrides` sets fields as `--set` does. With an
    `output` folder, the tables and figures are written too. With an `executor`, the trials run on it in this
    many `shards`, and give the same results as a local run.
    """
    is_text = isinstance(spec, str) and (spec.rstrip().endswith(")") or "\n" in spec)
    path = Path("spec.ron" if is_text else spec).absolute()
    source = (
        str(spec) if is_text else path.read_text("utf-8-sig"),
        path,
        larger,
        to_json(dict(overrides or {})),
    )
    run = partial(_run_shard, source, dict(methods or {}), (1 if executor else threads, allow_programs))
    if executor is None:
        parts = [run(None)]
    else:
        futures = [executor.submit(run, f"{index + 1}/{shards}") for index in range(shards)]
        try:
            parts = [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()
    records = json.loads(_rankfold.finish_experiment(parts, output))["records"]
    return pd.DataFrame(
        {"method": record["method"], **record["cell"], "trial": record["trial"], "seed": record["seed"]}
        | {"status": record.get("status"), "failure": record.get("error"), "seconds": record.get("seconds")}
        | record["metrics"]
        for record in records
    )
