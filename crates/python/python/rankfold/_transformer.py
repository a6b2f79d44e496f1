"""What the scikit-learn transformers share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from ._calls import Array


def is_frame(table: object) -> bool:
    """Whether this is a DataFrame, without importing pandas."""
    return hasattr(table, "iloc")


class Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that keeps its columns and their precision, and takes NaN as missing."""

    def _numbers(self, data: Any, *, reset: bool, least_rows: int = 1) -> Array:
        checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": least_rows}
        rows: Array = validate_data(self, data, reset=reset, dtype=[np.float64, np.float32], **checks)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
