"""Imputation of tables as a scikit-learn transformer."""

from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _rankfold
from ._calls import Array, call, checked, loaded, saved_bytes
from ._results import Result
from ._transformer import Transformer, is_frame

Names = Sequence[Hashable] | None
Fills = list[tuple[int, list[int], list[str]]]

_COLUMN_OPTIONS = ("categorical", "ordinal", "integer", "continuous", "id", "exclude", "key")


def _cells(column: Any) -> Array | list[str | None]:
    """A pandas column as numbers, or else as words. Dates become words, which are then passed through."""
    column = column.infer_objects()
    if column.dtype.kind in "iuf":
        numbers: Array = column.to_numpy(dtype=float, na_value=np.nan)
        return numbers
    return [
        None if is_missing else str(value) for value, is_missing in zip(column, column.isna(), strict=True)
    ]


def _is_of_doubles(frame: Any) -> bool:
    """Whether a frame can be handled as one array, which is far quicker than column by column."""
    return all(kind == np.float64 for kind in frame.dtypes)


def _filled(table: Any, fills: Fills) -> Any:
    """A copy of the table with its fills, each of the type of its column."""
    if is_frame(table) and _is_of_doubles(table):
        filled = type(table)(_filled(table.to_numpy(), fills), index=table.index, columns=table.columns)
        filled.attrs = table.attrs
        return filled
    table = table.copy()
    for position, rows, texts in fills:
        if not is_frame(table):
            table[rows, position] = list(map(float, texts))
            continue
        column = table.iloc[:, position].copy()
        if column.infer_objects().dtype.kind in "iuf":
            values: Any = np.array(list(map(float, texts)))
            if column.dtype.kind in "iu" and (values % 1).any():
                column = column.astype("Float64")
            values = values.astype(getattr(column.dtype, "numpy_dtype", column.dtype))
        else:
            is_categorical = hasattr(column, "cat")
            known = {
                str(value): value
                for value in (column.cat.categories if is_categorical else column.dropna().unique())
            }
            if column.dtype.kind == "b":
                known |= {"True": True, "False": False}
            values = [known.get(text, text) for text in texts]
            if is_categorical:
                column = column.cat.add_categories(sorted(set(texts) - set(known)))
        column.iloc[rows] = values
        table.isetitem(position, column)
    return table


class Imputer(Transformer):
    """Fill the missing cells of a DataFrame of numbers and categories, or of an array of numbers.

    The parameters are the flags of `rankfold impute`; `options` holds any others. Columns are named by their
    labels, or in an array by their positions. A DataFrame keeps its index, names and types. After a fit, `report_`
    has each column's kind and held-back error, and `result_` the figures too.
    """

    def __init__(
        self,
        *,
        method: str | None = None,
        categorical: Names = None,
        ordinal: Names = None,
        integer: Names = None,
        continuous: Names = None,
        id: Names = None,
        exclude: Names = None,
        key: Names = None,
        keep_codes: bool = False,
        fractional: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.categorical = categorical
        self.ordinal = ordinal
        self.integer = integer
        self.continuous = continuous
        self.id = id
        self.exclude = exclude
        self.key = key
        self.keep_codes = keep_codes
        self.fractional = fractional
        self.seed = seed
        self.threads = threads
        self.options = options

    def _validated(self, table: Any, *, reset: bool) -> Any:
        if not is_frame(table):
            return self._numbers(table, reset=reset, least_rows=2 if reset else 1)
        if not reset and not hasattr(self, "n_features_in_"):
            return table  # A loaded model checks the columns itself.
        # A model matches columns by name, so their order is free.
        names = list(getattr(self, "feature_names_in_", []))
        is_reordered = not reset and sorted(names) == sorted(map(str, table.columns))
        validate_data(self, table[names] if is_reordered else table, reset=reset, skip_check_array=True)
        return table

    def _impute(
        self, table: Any, model: _rankfold.ImputerModel | None, draws: int | None = None
    ) -> tuple[list[Any], _rankfold.ImputerModel | None, Result]:
        names = list(table) if is_frame(table) else getattr(self, "feature_names_in_", range(table.shape[1]))
        is_mixed = is_frame(table) and not _is_of_doubles(table)
        cells = [_cells(column) for _, column in table.items()] if is_mixed else np.asarray(table, float).T
        columns = [(str(name), column) for name, column in zip(names, cells, strict=True)]
        options: dict[str, Any] = {"keep_codes": self.keep_codes, "fractional": self.fractional}
        if model is None:
            given = {option: getattr(self, option) for option in _COLUMN_OPTIONS}
            options |= {
                option: [str(name) for name in ([names] if isinstance(names, str) else names)]
                for option, names in given.items()
                if names is not None
            }
            options |= {"method": self.method, "seed": self.seed, "draws": draws, **(self.options or {})}
        tables, fitted, outcome = _rankfold.impute(columns, model, call(options, self.threads))
        return [_filled(table, fills) for fills in tables], fitted, Result(_outcome=checked(outcome))

    def fit(self, X: Any, y: object = None) -> "Imputer":
        """Learn from the records in X."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """Learn from the records in X, and fill them."""
        tables, self.model_, self.result_ = self._impute(self._validated(X, reset=True), None)
        self.report_ = self.result_.report
        return tables[0]

    def transform(self, X: Any) -> Any:
        """Fill new records. A method that keeps no model, such as hrmc, fills them from each other."""
        check_is_fitted(self)
        return self._impute(self._validated(X, reset=False), self.model_)[0][0]

    def draw(self, X: Any, draws: int) -> list[Any]:
        """Fit X, and return this many completions drawn at random, for multiple imputation."""
        return self._impute(self._validated(X, reset=True), None, draws)[0][1:]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, for `Imputer.load` or `rankfold impute --model`."""
        check_is_fitted(self)
        if self.model_ is None:
            raise ValueError(f"the method {self.method} keeps no model")
        self.model_.save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Imputer":
        """An imputer with the model that `save` or `rankfold impute --save` wrote."""
        imputer = cls()
        imputer.model_ = _rankfold.ImputerModel.load(path)
        return imputer

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"model_": saved_bytes(self.save)} if state.get("model_") else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = (
            {"model_": loaded(_rankfold.ImputerModel.load, state["model_"])} if state.get("model_") else {}
        )
        super().__setstate__(state | model)
