"""What crosses into a solver: arrays and options. And what comes back: warnings."""

import json
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._rankfold import Outcome

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Callback: TypeAlias = Callable[[int, dict[str, float]], object]

_NATIVE = frozenset(np.dtype(code) for code in "fdFD")


class RankfoldWarning(UserWarning):
    """A reason to distrust an answer."""


class ConvergenceWarning(RankfoldWarning):
    """A solver stopped early, and the answer is only its best so far."""


def is_sparse(data: object) -> bool:
    """Whether this is a SciPy sparse matrix, without importing SciPy."""
    return hasattr(data, "tocoo")


def as_matrix(data: Any, name: str, *, vector: bool = False) -> Array:
    """The data as a contiguous floating-point matrix, copied only if it is not one. Masked entries become NaN."""
    if type(data) is not np.ndarray:
        if is_sparse(data):
            data = data.toarray()
        elif hasattr(data, "dtypes") and any(
            not isinstance(kind, np.dtype) for kind in np.ravel(data.dtypes)
        ):
            data = data.to_numpy(dtype=float, na_value=np.nan)
        elif isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "biufc":
            data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    array: Array = np.asarray(data)
    if array.dtype not in _NATIVE:
        if array.dtype.kind not in "biufc":
            raise TypeError(f"{name} must hold numbers, not {array.dtype}")
        native = array.dtype.newbyteorder("=")
        array = array.astype(native if native in _NATIVE else complex if native.kind == "c" else float)
    if vector and array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise ValueError(f"{name} must have two dimensions, and its shape is {array.shape}")
    return array if array.flags.forc and array.flags.aligned else array.copy()


def as_real_matrix(data: Any, name: str) -> Array:
    """The data as a matrix of doubles. A vector becomes one column."""
    array = as_matrix(data, name, vector=True)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real")
    return array.astype(float, copy=False)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"an option cannot be of type {type(value).__name__}")


_ENCODER = json.JSONEncoder(allow_nan=False, default=_plain)


def to_json(fields: dict[str, Any]) -> str:
    """Fields as JSON, which has no place for infinity or NaN."""
    try:
        return _ENCODER.encode(fields)
    except ValueError:
        raise ValueError(f"every option must be finite: {fields}") from None


def call(
    options: dict[str, Any], threads: int | None = None, callback: Callback | None = None
) -> tuple[str, int | None, Callback | None]:
    """How to run a solve. An option that is None keeps its default."""
    given = {
        "lambda" if name == "lam" else name: value for name, value in options.items() if value is not None
    }
    return to_json(given) if given else "{}", threads, callback


def checked(outcome: Outcome) -> Outcome:
    """The outcome, once its warnings have been given to the solver's caller."""
    is_success, messages = outcome.verdict()
    for message in messages:
        category = RankfoldWarning if is_success else ConvergenceWarning
        warnings.warn(message.replace("`lambda`", "`lam`"), category, stacklevel=3)
    return outcome


def saved_bytes(save: Callable[[Path], None]) -> bytes:
    """The file that `save` writes, so that a pickle holds a model in its versioned format."""
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, "model"))
        return Path(folder, "model").read_bytes()


def loaded(load: Callable[[Path], T], contents: bytes) -> T:
    """The reverse of `saved_bytes`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model").write_bytes(contents)
        return load(Path(folder, "model"))
