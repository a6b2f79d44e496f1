"""Proximal operators: each returns the minimiser of f(X) + ½‖X − x‖², as a new array of the shape of x.

A penalty acts on the sizes of whatever `over` names: "entries", "rows", "columns" or "spectrum". So
`soft(x, lam, over="rows")` is the prox of the ℓ2,1 norm, and `over="spectrum"` that of the nuclear norm.
`weights` multiply `lam` for each of them; those of singular values must not fall.
"""

import math
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _rankfold
from ._calls import Array, as_matrix, as_real_matrix

__all__ = ["affine", "ball", "box", "half", "hard", "nonnegative", "ridge", "soft"]

Over: TypeAlias = Literal["entries", "rows", "columns", "spectrum"]


def _shrink(rule: str, x: Any, lam: float, over: Over, weights: ArrayLike | None) -> Array:
    weighted = None if weights is None else as_real_matrix(weights, "the weights")
    return _rankfold.shrink(as_matrix(x, "x", vector=True), (rule, lam), over, weighted).reshape(np.shape(x))


def soft(x: Any, lam: float, *, over: Over = "entries", weights: ArrayLike | None = None) -> Array:
    """Soft thresholding, for the penalty lam·size."""
    return _shrink("soft", x, lam, over, weights)


def hard(x: Any, lam: float, *, over: Over = "entries", weights: ArrayLike | None = None) -> Array:
    """Hard thresholding at √(2·lam), for the penalty lam on each size that is not zero."""
    return _shrink("hard", x, lam, over, weights)


def half(x: Any, lam: float, *, over: Over = "entries", weights: ArrayLike | None = None) -> Array:
    """Half thresholding, for the penalty lam·√size."""
    return _shrink("half", x, lam, over, weights)


def ridge(x: Any, lam: float, *, over: Over = "entries", weights: ArrayLike | None = None) -> Array:
    """Division by 1 + lam, for the penalty lam·size²/2."""
    return _shrink("ridge", x, lam, over, weights)


def box(x: Any, lower: float, upper: float) -> Array:
    """The nearest real array with entries from `lower` to `upper`."""
    return _rankfold.project_on(as_matrix(x, "x", vector=True), (lower, upper)).reshape(np.shape(x))


def nonnegative(x: Any) -> Array:
    """The nearest real array with no negative entry."""
    return box(x, 0.0, math.inf)


def ball(x: Any, radius: float) -> Array:
    """The nearest array whose Frobenius norm is at most `radius`."""
    return _rankfold.project_on(as_matrix(x, "x", vector=True), radius).reshape(np.shape(x))


def affine(x: Any, a: Any, b: Any) -> Array:
    """The nearest array with a·x = b."""
    start, sides = as_matrix(x, "x", vector=True), (as_matrix(a, "a"), as_matrix(b, "b", vector=True))
    return _rankfold.project_on(start.astype(np.result_type(start, *sides), copy=False), sides).reshape(
        np.shape(x)
    )
