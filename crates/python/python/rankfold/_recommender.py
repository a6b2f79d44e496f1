"""Rating prediction and top-K lists from a DataFrame."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from ._calls import Array, Callback, RankfoldWarning, call, checked, loaded, saved_bytes
from ._rankfold import RecommenderModel
from ._results import Result


class Recommender:
    """Predict ratings, and list each user's best unrated items.

    `columns` names the user, item and rating columns, which by default are the first three. The keywords are
    the flags of `rankfold recommend`, such as `repeats="mean"` and `rank`. IDs are compared as text. After a fit,
    `report_` has the held-back error, and `result_` the figures too.
    """

    def __init__(
        self, columns: Sequence[Hashable] | None = None, *, threads: int | None = None, **options: Any
    ) -> None:
        self.columns = columns
        self.threads = threads
        self.options = options
        self._model: RecommenderModel | None = None
        self._ids: tuple[dict[str, Hashable], dict[str, Hashable]] = ({}, {})

    def _fitted(self) -> RecommenderModel:
        if self._model is None:
            raise ValueError("this recommender has no model yet: call fit")
        return self._model

    def _column(self, frame: pd.DataFrame, index: int) -> "pd.Series[Any]":
        if self.columns is None and frame.shape[1] <= index:
            raise ValueError(
                f"the table has {frame.shape[1]} columns, and needs user, item and, to fit, rating"
            )
        column: pd.Series[Any] = frame.iloc[:, index] if self.columns is None else frame[self.columns[index]]
        return column

    def _encoded(self, frame: pd.DataFrame, index: int, *, learn: bool = False) -> tuple[list[str], Array]:
        column = self._column(frame, index)
        codes, distinct = pd.factorize(column)
        if (codes < 0).any():
            raise ValueError(f"row {column.index[int(codes.argmin())]!r} has no ID in column {column.name!r}")
        originals = distinct.tolist()
        names = [str(original) for original in originals]
        if learn:
            self._ids[index].update(zip(names, originals, strict=True))
        return names, codes.astype("int64", copy=False)

    def _learn(
        self,
        ratings: pd.DataFrame,
        earlier: RecommenderModel | None,
        options: dict[str, Any],
        callback: Callback | None,
    ) -> "Recommender":
        rated = ratings[self._column(ratings, 2).notna()]
        users, items = (self._encoded(rated, index, learn=True) for index in (0, 1))
        values = self._column(rated, 2).to_numpy(dtype=float, copy=True)
        self._model, outcome = RecommenderModel.fit(
            users, items, values, earlier, call(options, self.threads, callback)
        )
        self.result_ = Result(_outcome=checked(outcome))
        self.report_ = self.result_.report
        return self

    def fit(self, ratings: pd.DataFrame, *, callback: Callback | None = None) -> "Recommender":
        """Learn from one rating a row. Rows with no rating are left out."""
        return self._learn(ratings, None, self.options, callback)

    def fold_in(self, ratings: pd.DataFrame) -> "Recommender":
        """Take in new users' ratings, or further ones, with no refit."""
        return self._learn(
            ratings, self._fitted(), {name: self.options.get(name) for name in ("repeats", "text_ids")}, None
        )

    def predict(self, pairs: pd.DataFrame) -> "pd.Series[float]":
        """A rating for each row's user and item. An unseen one gets the mean plus whichever offset is known."""
        text_ids = self.options.get("text_ids", False)
        values, users, items = self._fitted().predict(
            self._encoded(pairs, 0), self._encoded(pairs, 1), text_ids
        )
        if users or items:
            warnings.warn(f"{users} users and {items} items were never seen", RankfoldWarning, stacklevel=2)
        return pd.Series(values, index=pairs.index, name="prediction")

    def top(self, k: int = 10, users: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """The best k unrated items of these users, or of all, as user, item, rank, prediction and score."""
        names = None if users is None else [str(user) for user in users]
        rows = self._fitted().top(names, k, call({}, self.threads))
        restored = [
            (self._ids[0].get(user, user), self._ids[1].get(item, item), *rest) for user, item, *rest in rows
        ]
        return pd.DataFrame(restored, columns=["user", "item", "rank", "prediction", "score"])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, for `Recommender.load` or `rankfold recommend --model`."""
        self._fitted().save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Recommender":
        """A recommender with the model that `save` or `rankfold recommend --save` wrote. Its IDs are text."""
        recommender = cls()
        recommender._model = RecommenderModel.load(path)
        return recommender

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": self._model and saved_bytes(self.save)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _model=state["_model"] and loaded(RecommenderModel.load, state["_model"]))
