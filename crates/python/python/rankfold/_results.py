"""What the solvers return."""

import html
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ._calls import Array
from ._rankfold import Completed, Located, Outcome


@dataclass(repr=False, eq=False)
class Result:
    """A solve's report, history and figures. It pickles with all of them but the figures."""

    _outcome: Outcome | None = field(kw_only=True)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What the command prints with `--json`: the status, iterations, gap, warnings and more."""
        assert self._outcome is not None
        report: dict[str, Any] = json.loads(self._outcome.report())
        return report

    @cached_property
    def history(self) -> dict[str, Array]:
        """Each iteration's measures, by name."""
        assert self._outcome is not None
        return dict(self._outcome.history())

    def figures(self) -> dict[str, str]:
        """The command's `--plot` figures as SVG, by name."""
        return dict(self._outcome.figures()) if self._outcome else {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "report": self.report, "history": self.history, "_outcome": None}

    def _summary(self) -> dict[str, str]:
        shown = {name: value for name, value in self.report.items() if value not in (None, [])}
        return {
            name: f"{value:.6g}" if isinstance(value, float) else f"{value!s:.300}"
            for name, value in shown.items()
        }

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{name}={text}' for name, text in self._summary().items())})"
        )

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{name}</th><td>{html.escape(text)}</td></tr>" for name, text in self._summary().items()
        )
        figures = (
            svg.replace("<svg ", '<svg style="max-width:48em;width:100%;height:auto" ', 1)
            for svg in self.figures().values()
        )
        return f"<table>{''.join(rows)}</table>{''.join(figures)}"


@dataclass(repr=False, eq=False)
class Decomposition(Result):
    """A matrix as `low_rank + sparse`, where `low_rank` is `u @ diag(s) @ v.conj().T`."""

    low_rank: Array
    sparse: Array
    u: Array
    s: Array
    v: Array


@dataclass(repr=False, eq=False)
class Completion(Result):
    """The model `u @ diag(s) @ v.conj().T`, plus the offsets of rows and columns where it has them."""

    u: Array
    s: Array
    v: Array
    row_offset: Array | None = None
    col_offset: Array | None = None
    _completed: Completed | None = field(kw_only=True)
    _threads: int | None = field(kw_only=True)

    @cached_property
    def filled(self) -> Array:
        """The observed entries as they came, and estimates elsewhere. It is made when it is first used."""
        if self._completed is None:
            raise ValueError("this matrix was too large to pickle filled: use its factors")
        return self._completed.filled(self._threads)

    def __getstate__(self) -> dict[str, Any]:
        is_small = self._completed is not None and len(self.u) * len(self.v) <= 1e8
        return {**super().__getstate__(), **({"filled": self.filled} if is_small else {}), "_completed": None}


@dataclass(repr=False, eq=False)
class JointSparse(Result):
    """Coefficients `x`, atoms × snapshots, with few rows that are not zero."""

    x: Array

    @property
    def support(self) -> Array:
        """The rows of `x` that are not zero."""
        return np.array(self.report["support"], dtype=int)


@dataclass(repr=False, eq=False)
class Directions(Result):
    """Sources in ascending order of angle."""

    _located: Located | None = field(kw_only=True)

    @cached_property
    def spectrum(self) -> dict[str, Array]:
        """The `power` over `elevations` × `angles`. A line has no elevations, and one row."""
        assert self._located is not None
        return self._located.spectrum()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "spectrum": self.spectrum, "_located": None}

    def _listed(self, name: str) -> Array | None:
        return None if self.report[name] is None else np.array(self.report[name], dtype=float)

    @property
    def angles(self) -> Array:
        """Degrees from broadside, or azimuths for an array that is not a line."""
        return np.array(self.report["angles"], dtype=float)

    @property
    def powers(self) -> Array:
        """Each source's power."""
        return np.array(self.report["powers"], dtype=float)

    @property
    def elevations(self) -> Array | None:
        """Degrees above the x-y plane, for an array that is not a line."""
        return self._listed("elevations")

    @property
    def angle_errors(self) -> Array | None:
        """Each angle's standard error, where the method gives one."""
        return self._listed("angle_errors")
