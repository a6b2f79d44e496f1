import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import rankfold
import scipy.sparse
from rankfold import prox


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array[::-1], 2, axis=1)[::-1, ::2],
    "big-endian": lambda array: array.astype(">f8"),
    "single": lambda array: array.astype("f4"),
    "complex": lambda array: array.astype(complex),
    "sparse": scipy.sparse.csr_array,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rpca_takes_any_layout_and_changes_no_input(layout, corrupted, low_rank):
    before = corrupted.copy()
    parts = rankfold.rpca(LAYOUTS[layout](corrupted))
    assert error(parts.low_rank, low_rank) < 1e-6
    assert error(parts.u * parts.s @ parts.v.conj().T + parts.sparse, corrupted) < 1e-6
    assert parts.report["status"] == "solved" and len(parts.history["rank"]) == parts.report["iterations"]
    assert np.array_equal(corrupted, before)


def test_complete_takes_nan_masks_and_sparse_matrices(low_rank, random):
    hidden = random.random(low_rank.shape) < 0.6
    listed = scipy.sparse.coo_array((low_rank[~hidden], np.nonzero(~hidden)), low_rank.shape)
    for data in (np.where(hidden, np.nan, low_rank), np.ma.array(low_rank, mask=hidden), listed.tocsr()):
        filled = rankfold.complete(data).filled
        assert error(filled, low_rank) < 1e-6 and np.array_equal(filled[~hidden], low_rank[~hidden])
    assert error(rankfold.complete(listed * 1j, exact=True).filled, low_rank * 1j) < 1e-4


@pytest.mark.parametrize("order", "CF")
def test_mmv_meets_its_optimality_conditions_with_a_real_dictionary_and_complex_data(random, order):
    dictionary = np.array(random.standard_normal((30, 80)), order=order)
    for phase in (1, np.exp(1j)):
        measurements = dictionary[:, [3, 40]] @ random.standard_normal((2, 5)) * phase
        found = rankfold.mmv(dictionary, measurements, lam=3.0, tol=1e-10)
        pull = np.linalg.norm(dictionary.T @ (measurements - dictionary @ found.x), axis=1)
        assert {3, 40} <= set(found.support) and pull.max() < 3.0001 and np.allclose(pull[found.support], 3.0)


def test_doa_finds_sources_from_snapshots_and_from_their_covariance(random):
    steering = np.exp(-1j * np.pi * np.outer(np.arange(12), np.sin(np.radians([-20, 25]))))
    draw = lambda rows: random.standard_normal((rows, 100, 2)) @ [1, 1j]
    snapshots = steering @ draw(2) + 0.1 * draw(12)
    covariance = snapshots @ snapshots.conj().T / 100
    for found in (rankfold.doa(snapshots), rankfold.doa(covariance, covariance=True, snapshots=100)):
        assert found.angles == pytest.approx([-20, 25], abs=0.1)


def test_proximal_operators_match_their_formulas(random):
    x = random.standard_normal((6, 4))
    u, s, vh = np.linalg.svd(x, full_matrices=False)
    assert np.allclose(prox.soft(x, 1, over="spectrum"), u * np.maximum(s - 1, 0) @ vh)
    assert np.allclose(
        prox.soft(x, 1, over="rows"), x * np.maximum(1 - 1 / np.linalg.norm(x, axis=1), 0)[:, None]
    )
    assert np.allclose(prox.soft([3j, -1], 2, weights=[1, 0]), [1j, -1])
    assert np.array_equal(prox.hard(x, 0.5), x * (abs(x) > 1))
    assert np.allclose(prox.ridge(x, 1), x / 2) and np.array_equal(prox.nonnegative(x), np.maximum(x, 0))
    assert np.allclose(prox.ball(x, 1), x / np.linalg.norm(x))
    assert np.allclose(prox.affine([0, 0], [[1, 1]], [2j]), [1j, 1j])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: rankfold.rpca([[1, np.inf]]), ValueError, "row 1, column 2 is infinite"),
        (lambda: rankfold.rpca(np.ones((0, 3))), ValueError, "empty"),
        (lambda: rankfold.rpca([1, 2]), ValueError, "two dimensions"),
        (lambda: rankfold.rpca([["a"]]), TypeError, "numbers"),
        (lambda: rankfold.rpca([[1]], lam=-1), ValueError, "`lam` must be positive"),
        (lambda: rankfold.rpca([[1]], tol=np.nan), ValueError, "finite"),
        (lambda: rankfold.rpca([[1]], tolerance=1), TypeError, "tolerance"),
        (lambda: rankfold.complete(np.ones((3, 3))), ValueError, "nothing is missing"),
        (lambda: rankfold.mmv(np.ones((3, 4)), np.ones((5, 2))), ValueError, "5"),
        (lambda: rankfold.doa(np.eye(4, 50)), ValueError, "real"),
    ],
)
def test_bad_input_raises(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_callback_sees_each_iteration_and_stopping_early_warns(corrupted):
    seen = []
    with pytest.warns(rankfold.ConvergenceWarning, match="best answer so far"):
        parts = rankfold.rpca(
            corrupted, method="alm", callback=lambda k, measures: seen.append(measures) or k == 3
        )
    assert parts.report["status"] == "interrupted"
    assert [measures["primal"] for measures in seen] == parts.history["primal"].tolist()
    with pytest.raises(ZeroDivisionError):
        rankfold.rpca(corrupted, callback=lambda *_: 1 / 0)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_solve_that_has_released_the_gil(random, threads):
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can run only if the solve lets go of the GIL. Left alone, the solve ends with no exception.
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        rankfold.rpca(random.standard_normal((400, 400)), tol=1e-15, threads=threads, time_limit=30)
    assert raised.traceback[-1].name == "rpca"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_solve_after_the_parent_has_used_its_threads(start, corrupted):
    large = np.tile(corrupted, (4, 4))
    expected = rankfold.rpca(large)
    with multiprocessing.get_context(start).Pool(1) as pool:
        found = pool.apply_async(rankfold.rpca, [large]).get(timeout=120)
    assert np.array_equal(found.low_rank, expected.low_rank) and found.report["rank"] == 3


def test_results_show_themselves_and_pickle(corrupted, low_rank):
    low_rank[::3, ::4] = np.nan
    for result in (
        rankfold.rpca(corrupted),
        rankfold.complete(low_rank),
        rankfold.mmv(corrupted, corrupted[:, :2]),
    ):
        assert "status=" in repr(result) and "<svg" in result._repr_html_()
        assert pickle.loads(pickle.dumps(result)).report == result.report


def test_the_plain_functions_import_only_numpy():
    code = "import sys, rankfold; rankfold.rpca([[0.0]]); print({'scipy', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
