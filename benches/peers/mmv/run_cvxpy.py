"""A conic solver through cvxpy, on the problem reduced to as many vectors as sensors."""

# cvxpy exports its atoms in a way that mypy cannot follow.
# mypy: disable-error-code="attr-defined, no-untyped-call"

from typing import Any

import cvxpy as cp
import numpy as np
from exchange import finish, read, settings, timed
from numpy.typing import NDArray

TOLERANCES = {"SCS": ("eps_abs", "eps_rel"), "CLARABEL": ("tol_gap_abs", "tol_gap_rel", "tol_feas")}

dictionary, measurements = read("dictionary"), read("measurements")


def solve() -> NDArray[Any]:
    basis, triangle = np.linalg.qr(measurements.conj().T)
    x = cp.Variable((dictionary.shape[1], len(triangle)), complex=True)
    misfit = cp.sum_squares(triangle.conj().T - dictionary @ x) / 2
    problem = cp.Problem(cp.Minimize(misfit + settings["lambda"] * cp.sum(cp.norm(x, 2, axis=1))))
    problem.solve(settings["solver"], **dict.fromkeys(TOLERANCES[settings["solver"]], settings["tol"]))
    return np.asarray(x.value @ basis.conj().T)


answer, seconds = timed(solve)
finish(seconds, x=answer)
