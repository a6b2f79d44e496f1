"""Robust PCA and matrix completion as scikit-learn transformers, with one sample a row."""

import warnings
from typing import Any, ClassVar, Literal, Self, TypeVar

from sklearn.utils.validation import check_is_fitted

from . import _rankfold
from ._calls import Array, ConvergenceWarning, as_real_matrix, call, checked
from ._results import Result
from ._solvers import rpca
from ._transformer import Transformer, is_frame

Fitted = TypeVar("Fitted", bound="_MatrixTransformer")


class _MatrixTransformer(Transformer):
    """A transformer of numbers, with NaN for a missing one, whose model is a few named arrays."""

    _KIND: ClassVar[str]
    _ARRAYS: ClassVar[tuple[str, ...]]

    def _fit(self, rows: Array) -> Result:
        raise NotImplementedError

    def _transform(self, rows: Array) -> Array:
        raise NotImplementedError

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn from the rows of X. `report_` then says how that went."""
        self.report_ = self._fit(as_real_matrix(self._numbers(X, reset=True), "X")).report
        self.n_iter_ = max(self.report_["iterations"], 1)
        return self

    def transform(self, X: Any) -> Any:
        """Transform each row of X by itself. A DataFrame keeps its index, names and floating-point types."""
        check_is_fitted(self)
        rows = self._numbers(X, reset=False)
        result = self._transform(as_real_matrix(rows, "X")).astype(rows.dtype, copy=False)
        if not is_frame(X):
            return result
        frame = type(X)(result, index=X.index, columns=X.columns)
        for position, kind in enumerate(X.dtypes):
            if kind.kind == "f" or (frame.iloc[:, position] == X.iloc[:, position]).fillna(False).all():
                frame.isetitem(position, frame.iloc[:, position].astype(kind))
        return frame

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if arrays := [
            (name, as_real_matrix(state.pop(name), name)) for name in self._ARRAYS if name in state
        ]:
            state["model"] = _rankfold.write_model(self._KIND, arrays)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        arrays = _rankfold.read_model(self._KIND, state.pop("model")) if "model" in state else {}
        super().__setstate__(
            state
            | {name: array if name == self._ARRAYS[0] else array.ravel() for name, array in arrays.items()}
        )


class RobustPCA(_MatrixTransformer):
    """Learn a subspace that outliers do not bend, and map each row to its part within it.

    The parameters are those of `rankfold.rpca`; `options` holds any others. `X - transform(X)` is the outliers.
    After a fit, the rows of `components_` span the subspace, in the order of `singular_values_`.
    """

    _KIND = "rpca"
    _ARRAYS = ("components_", "singular_values_")

    def __init__(
        self,
        lam: float | None = None,
        *,
        noise: float | Literal["auto"] | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.lam = lam
        self.noise = noise
        self.tol = tol
        self.max_iter = max_iter
        self.threads = threads
        self.options = options

    def _fit(self, rows: Array) -> Result:
        options = {"tol": self.tol, "max_iter": self.max_iter, **(self.options or {})}
        parts = rpca(rows, self.lam, noise=self.noise, threads=self.threads, **options)
        self.components_, self.singular_values_ = parts.v.T, parts.s
        return parts

    def _transform(self, rows: Array) -> Array:
        projected, unfinished = _rankfold.project_rows(self.components_, rows, call({}, self.threads))
        if unfinished:
            warnings.warn(
                f"the projections of {unfinished} rows are only the best so far",
                ConvergenceWarning,
                stacklevel=3,
            )
        return projected


class Completer(_MatrixTransformer):
    """Fill each row's missing entries from a low-rank model of the columns. Observed entries stay as they are.

    The parameters are those of `rankfold.complete`; `options` holds any others. After a fit, a row is modelled as
    `centres_ + loadings_ @ z` with standard normal `z`, plus noise whose variance in each column is `noise_`.
    """

    _KIND = "complete"
    _ARRAYS = ("loadings_", "centres_", "noise_")

    def __init__(
        self,
        lam: float | None = None,
        *,
        rank: int | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.lam = lam
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter
        self.threads = threads
        self.options = options

    def _fit(self, rows: Array) -> Result:
        options = {"lam": self.lam, "rank": self.rank, "tol": self.tol, "max_iter": self.max_iter}
        arrays, outcome = _rankfold.fit_columns(rows, call(options | (self.options or {}), self.threads))
        self.loadings_, self.centres_, self.noise_ = arrays["loadings"], arrays["centres"], arrays["noise"]
        return Result(_outcome=checked(outcome))

    def _transform(self, rows: Array) -> Array:
        model = (self.loadings_, self.centres_.tolist(), self.noise_.tolist())
        return _rankfold.fill_rows(model, rows, call({}, self.threads))
