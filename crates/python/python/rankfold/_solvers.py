"""The plain functions.

Each takes its command's flags as keywords, with the same defaults: `--max-iter 50` is `max_iter=50`, and
`--lambda` is `lam`. `threads` is all cores by default. `callback(iteration, measures)` is called after each
iteration, and stops the solve by returning True. No input is ever changed.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _rankfold
from ._calls import Array, Callback, as_matrix, as_real_matrix, call, checked, is_sparse
from ._results import Completion, Decomposition, Directions, JointSparse


def rpca(
    matrix: Any,
    lam: float | None = None,
    *,
    noise: float | Literal["auto"] | None = None,
    threads: int | None = None,
    callback: Callback | None = None,
    **options: Any,
) -> Decomposition:
    """Split a matrix into low-rank and sparse parts: min ‖L‖* + lam·‖S‖₁ subject to L + S = matrix.

    NaN or a masked entry is missing, and an entry absent from a sparse matrix is zero. `noise` is the deviation
    of dense noise, or "auto". Other options include `nonnegative`, `tol` and `method="alm"`.
    """
    how = call({"lam": lam, "noise": noise, **options}, threads, callback)
    arrays, outcome = _rankfold.rpca(as_matrix(matrix, "the matrix"), how)
    return Decomposition(**arrays, _outcome=checked(outcome))


def _stored_entries(matrix: Any) -> tuple[tuple[int, int], Array, Array, Array, Array | None]:
    listed = matrix.tocoo()
    shape, values = listed.shape, listed.data
    if len(shape) != 2 or max(shape) >= 2**32:
        raise ValueError(f"the matrix must have two sides below 2³², and its shape is {shape}")
    imaginary = values.imag.astype(float) if values.dtype.kind == "c" else None
    rows, columns = listed.row.astype(np.uint32), listed.col.astype(np.uint32)
    return shape, rows, columns, np.ascontiguousarray(values.real, dtype=float), imaginary


def complete(
    matrix: Any,
    lam: float | None = None,
    *,
    threads: int | None = None,
    callback: Callback | None = None,
    **options: Any,
) -> Completion:
    """Estimate a matrix's missing entries: those that are NaN, masked, or not stored in a sparse matrix.

    By default the rank, noise and offsets are learnt. With `lam` it solves min ½‖P(Z − matrix)‖² + lam·‖Z‖*,
    and with `exact=True`, min ‖Z‖* subject to P(Z) = P(matrix). `rank` caps the rank.
    """
    entries = _stored_entries(matrix) if is_sparse(matrix) else as_matrix(matrix, "the matrix")
    arrays, outcome, completed = _rankfold.complete(entries, call({"lam": lam, **options}, threads, callback))
    return Completion(**arrays, _outcome=checked(outcome), _completed=completed, _threads=threads)


def mmv(
    dictionary: Any,
    measurements: Any,
    lam: float | None = None,
    *,
    weights: ArrayLike | None = None,
    debias: bool = False,
    threads: int | None = None,
    callback: Callback | None = None,
    **options: Any,
) -> JointSparse:
    """Solve min ½‖measurements − dictionary·X‖² + lam·Σ weightᵢ·‖row i of X‖, real or complex.

    `lambda_share` gives lam as a share of the least that makes X zero; with neither, it is chosen from the
    data. `debias` refits the rows that are found by least squares.
    """
    a, y = as_matrix(dictionary, "the dictionary"), as_matrix(measurements, "the measurements", vector=True)
    kind = complex if "c" in (a.dtype.kind, y.dtype.kind) else float
    listed = None if weights is None else as_real_matrix(weights, "the weights").ravel().tolist()
    how = call({"lam": lam, **options}, threads, callback)
    x, outcome = _rankfold.mmv((a.astype(kind, copy=False), y.astype(kind, copy=False)), listed, debias, how)
    return JointSparse(x, _outcome=checked(outcome))


def doa(
    data: Any,
    *,
    positions: ArrayLike | None = None,
    covariance: bool = False,
    snapshots: int | None = None,
    rate: int | None = None,
    threads: int | None = None,
    callback: Callback | None = None,
    **options: Any,
) -> Directions:
    """Count the sources in complex sensors × snapshots, and find their directions.

    The array is a uniform line with `spacing=0.5` wavelengths, unless `positions` has a row for each sensor.
    With `covariance=True` the data is a covariance of that many `snapshots`. With a sampling `rate` it is a
    recording, channels × samples, and lengths are in metres. `sources` fixes the count.
    """
    if covariance != (snapshots is not None):
        raise ValueError("`covariance` and `snapshots` go together")
    places = None if positions is None else as_real_matrix(positions, "the positions")
    matrix, how = as_matrix(data, "the data", vector=True), call(options, threads, callback)
    outcome, located = _rankfold.doa(matrix, (snapshots, rate), places, how)
    return Directions(_outcome=checked(outcome), _located=located)
