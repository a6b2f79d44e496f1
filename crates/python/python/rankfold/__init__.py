"""Recover matrices from incomplete or corrupted data.

The plain functions need only NumPy. The estimators need scikit-learn, and the recommender and experiments
need pandas; each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import prox
from ._calls import ConvergenceWarning, RankfoldWarning
from ._rankfold import VERSION as __version__
from ._results import Completion, Decomposition, Directions, JointSparse, Result
from ._solvers import complete, doa, mmv, rpca

if TYPE_CHECKING:
    from ._estimators import Completer, RobustPCA
    from ._experiments import run_experiment
    from ._imputer import Imputer
    from ._recommender import Recommender

_LAZY = {
    "Completer": "_estimators",
    "RobustPCA": "_estimators",
    "Imputer": "_imputer",
    "Recommender": "_recommender",
    "run_experiment": "_experiments",
}

__all__ = [
    "Completer",
    "Completion",
    "ConvergenceWarning",
    "Decomposition",
    "Directions",
    "Imputer",
    "JointSparse",
    "RankfoldWarning",
    "Recommender",
    "Result",
    "RobustPCA",
    "__version__",
    "complete",
    "doa",
    "mmv",
    "prox",
    "rpca",
    "run_experiment",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'rankfold' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)
