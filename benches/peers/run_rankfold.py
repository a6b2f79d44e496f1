"""rankfold itself, through its Python package, on arrays in NumPy's usual C order. The first argument is the problem."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import rankfold
from exchange import finish, folder, read, settings, timed
from numpy.typing import NDArray
from scipy.sparse import coo_array

options = {
    name: value for name, value in (settings["options"] or {}).items() if value not in (None, False, [])
}
options["threads"] = 1


def given(name: str) -> NDArray[Any]:
    return np.ascontiguousarray(read(name))


def rpca() -> None:
    data = given("data")
    parts, seconds = timed(lambda: rankfold.rpca(data, **options))
    finish(seconds, low_rank=parts.low_rank, sparse=parts.sparse)


def complete() -> None:
    rows, cols, values = read("entries").T
    data = coo_array((values, (rows.astype(np.int32), cols.astype(np.int32))), shape=settings["shape"])
    model, seconds = timed(lambda: rankfold.complete(data, **options))
    left, right = model.u * model.s, model.v
    if model.row_offset is not None and model.col_offset is not None:
        left = np.column_stack([left, model.row_offset, np.ones(len(left))])
        right = np.column_stack([right, np.ones(len(right)), model.col_offset])
    penalty: dict[str, Any] = {"penalty": [[options["lambda"]]]} if "lambda" in options else {}
    finish(seconds, left=left, right=right, **penalty)


def recommend() -> None:
    ratings = pd.DataFrame(read("entries")).astype({0: int, 1: int})
    model, seconds = timed(lambda: rankfold.Recommender(**options).fit(ratings))
    finish(seconds, predictions=model.predict(pd.DataFrame(read("pairs").astype(int))).to_numpy())


def mmv() -> None:
    dictionary, measurements = given("dictionary"), given("measurements")
    options["lambda"] = settings["lambda"]
    found, seconds = timed(lambda: rankfold.mmv(dictionary, measurements, **options))
    finish(seconds, x=found.x)


def doa() -> None:
    data, positions = given("data"), given("positions") if (folder / "positions.npy").exists() else None
    found, seconds = timed(
        lambda: rankfold.doa(data, positions=positions, rate=settings.get("rate"), **options)
    )
    finish(seconds, angles=found.angles)


def impute() -> None:
    data, threads = given("data"), options.pop("threads")
    categorical = [column - 1 for column in settings["categorical"]]
    imputer = rankfold.Imputer(categorical=categorical, threads=threads, options=options)
    # A first call pays for scikit-learn's lazy imports, as a peer's would for compiling.
    rankfold.Imputer(method="mean", threads=threads).fit_transform([[1.5, 2.5], [np.nan, 4.0], [2.0, 1.0]])
    filled, seconds = timed(lambda: imputer.fit_transform(data))
    finish(seconds, filled=filled)


{call.__name__: call for call in (rpca, complete, recommend, mmv, doa, impute)}[sys.argv[1]]()
