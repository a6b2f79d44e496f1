"""Time each default method from Python beside its Python peers, at the usual size, with the closest race first.

A peer is told the rank or the count, and climbs a ladder of efforts until its error against the truth is within a
twentieth of ours. The arguments are the starts of the cases' names. With none, all run.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import StringIO
from types import SimpleNamespace as Answer
from typing import Any

import numpy as np
import pyroomacoustics as pra
import scipy.sparse
import sklearn.experimental.enable_iterative_imputer  # noqa: F401
from cases import MICROPHONES, RATE, Input, chosen
from celer.homotopy import mtl_path
from cmfrec import CMF
from doa_py import algorithm, arrays
from measure import print_header, print_row, readable, timed
from pyrpca import rpca_pcp_ialm
from rpca import RobustPCA
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.linear_model import lasso_path
from threadpoolctl import threadpool_limits

SLACK = 1.05
PATIENCE = 3.0  # A peer that has taken this many seconds, and ten times ours, gets no further effort.

Ladder = list[Callable[[], Answer]]
Peers = Iterator[tuple[str, Ladder]]


def robust_pca(given: Input, report: dict[str, Any]) -> Peers:
    """Neither takes missing entries or complex numbers."""
    (data,) = given.data

    def pursue(tol: float) -> Answer:
        return Answer(low_rank=rpca_pcp_ialm(data, report["lambda"], tol=tol, verbose=False)[0])

    def project(tol: float) -> Answer:
        model = RobustPCA(given.rank + 1, tol=tol, verbose=False).fit(data)
        return Answer(low_rank=model.low_rank_ + model.mean_)

    if np.isrealobj(data) and not np.isnan(data).any():
        yield "pyrpca", [partial(pursue, tol) for tol in (1e-2, 1e-3, 1e-5, 1e-7)]
        yield "AccAltProj", [partial(project, tol) for tol in (1e-1, 1e-2, 1e-3, 1e-6, 1e-7)]


def completion(given: Input, report: dict[str, Any]) -> Peers:
    """cmfrec, with our λ or else the best of three."""
    data = scipy.sparse.coo_matrix(given.data[0])
    plain = dict.fromkeys(("user_bias", "item_bias", "center", "precompute_for_predictions"), False)

    def fit(weight: float, sweeps: int) -> Answer:
        model = CMF(given.rank, weight, niter=sweeps, use_float=False, nthreads=1, **plain).fit(data)
        return Answer(u=model.A_, s=1, v=model.B_, row_offset=None)

    for weight in [report["lambda"]] if report.get("lambda") else [1e-7, 0.1, 1.0]:
        if np.isrealobj(data):
            yield "cmfrec", [partial(fit, weight, sweeps) for sweeps in (4, 6, 10, 15, 25, 50, 100)]


def joint_sparse(given: Input, report: dict[str, Any]) -> Peers:
    """Where we have to find λ, they follow our path of values, but only as far as the one that we chose."""
    if np.iscomplexobj(given.data[0]):
        return
    dictionary, measurements = (np.asfortranarray(matrix, float) for matrix in given.data)
    steps = 0 if report["is_told"] else round(np.log(report["lambda"] / report["lambda_max"]) / np.log(0.8))
    alphas = report["lambda"] / len(dictionary) / 0.8 ** np.arange(steps + 1)[::-1]

    def working_sets(tol: float) -> Answer:
        return Answer(x=mtl_path(dictionary, measurements, alphas=alphas, tol=tol)[1][:, :, -1].T)

    def descent(tol: float) -> Answer:
        path = lasso_path(dictionary, measurements, alphas=alphas, tol=tol, copy_X=False, precompute=False)
        return Answer(x=path[1][:, :, -1].T)

    yield "celer", [partial(working_sets, tol) for tol in (1e-4, 1e-6)]
    yield "scikit-learn", [partial(descent, tol) for tol in (1e-4, 1e-6)]


def directions(given: Input, _: dict[str, Any]) -> Peers:
    (data,) = given.data

    def on_a_line(finder: Callable[..., Any]) -> Answer:
        return Answer(angles=finder(data, given.rank, arrays.UniformLinearArray(len(data), 0.5), 3e8))

    def in_sound(frame: int) -> Answer:
        finder = pra.doa.NormMUSIC(MICROPHONES.T, RATE, frame, num_src=given.rank, n_grid=360)
        spectra = pra.transform.stft.analysis(data.T, frame, frame // 2, win=pra.hann(frame))
        finder.locate_sources(spectra.transpose(2, 1, 0), freq_range=[500, 4000])
        return Answer(angles=np.degrees(finder.azimuth_recon))

    if np.isrealobj(data):
        yield "NormMUSIC", [partial(in_sound, frame) for frame in (256, 512)]
    else:
        yield "doa-py root-MUSIC", [partial(on_a_line, algorithm.root_music)]
        yield "doa-py ESPRIT", [partial(on_a_line, algorithm.esprit)]


def imputation(given: Input, _: dict[str, Any]) -> Peers:
    def fill(imputer: Any) -> Answer:
        return Answer(filled=imputer.fit_transform(given.data[0]))

    yield "KNNImputer", [partial(fill, KNNImputer())]
    yield "IterativeImputer", [partial(fill, IterativeImputer(max_iter=most)) for most in (1, 3, 10)]


PEERS = {
    "rpca": robust_pca,
    "complete": completion,
    "mmv": joint_sparse,
    "doa": directions,
    "impute": imputation,
}


@dataclass
class Entry:
    """One entrant's result."""

    name: str
    seconds: float
    error: float


def enter(name: str, solve: Callable[[], Any], given: Input) -> Entry:
    with redirect_stdout(StringIO()):  # Some peers print.
        seconds, answer = timed(solve)[0]
    return Entry(name, seconds, given.error(answer))


def race(given: Input, options: dict[str, Any]) -> tuple[Entry, Entry, bool] | None:
    """Ours; the fastest peer that is as accurate, or else the most accurate; and whether it is."""
    solve = partial(given.solve, *given.data, threads=1, **options)
    ours, entries = enter("rankfold", solve, given), []
    enough = max(SLACK * ours.error, given.negligible)
    for name, ladder in PEERS[given.command](given, solve().report | {"is_told": bool(options)}):
        for rung in ladder:
            entries.append(entry := enter(name, rung, given))
            if entry.error <= enough or entry.seconds > max(PATIENCE, 10 * ours.seconds):
                break
    if not entries:
        return None
    best = min(entries, key=lambda entry: (max(entry.error, enough), entry.seconds))
    return ours, best, best.error <= enough


def main() -> None:
    warnings.simplefilter("ignore")
    races = {}
    for name, (make, options) in chosen(sys.argv[1:]).items():
        given = make(1)
        if "method" not in options and given.command in PEERS and (result := race(given, options)):
            races[name] = result
    print_header("Case", "Ours", "Error", "Peer", "Its error", "Its time over ours")
    ratios = {name: peer.seconds / ours.seconds for name, (ours, peer, _) in races.items()}
    for name in sorted(races, key=lambda name: (not races[name][2], ratios[name])):
        ours, peer, is_as_accurate = races[name]
        ratio = f"{ratios[name]:.2g}" if ratios[name] < 10 else f"{ratios[name]:.0f}"
        cells = readable(ours.seconds), f"{ours.error:.2g}", peer.name, f"{peer.error:.2g}"
        print_row(name, *cells, ratio if is_as_accurate else f"{ratio}, and less accurate")


with threadpool_limits(1):
    main()
