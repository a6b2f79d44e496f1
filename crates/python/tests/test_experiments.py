import json

import numpy as np
import pandas as pd
import pytest
import rankfold
from distributed import Client, LocalCluster

SPEC = """(
    problem: "rpca", seed: 1, trials: 3,
    data: corrupted(rows: 40, cols: 30, rank: 2),
    methods: [(name: "auto"), (name: "SVD", registered: "svd", sweep: [{"settings.rank": [2, 99]}])],
    sweep: [{"data.outliers": [0.0, 0.05]}],
    tables: [(name: "errors", columns: [(of: "error")])],
)"""


def run(**options):
    def truncated_svd(arrays, settings):
        u, s, vh = np.linalg.svd(arrays["data"], full_matrices=False)
        low_rank = sum(s[k] * np.outer(u[:, k], vh[k]) for k in range(settings["rank"]))
        return {"low_rank": low_rank, "sparse": arrays["data"] - low_rank}

    return rankfold.run_experiment(SPEC, methods={"svd": truncated_svd}, **options).drop(columns="seconds")


def test_a_python_function_is_scored_beside_ours_and_its_failures_are_recorded(tmp_path):
    runs = run(output=tmp_path, overrides={"trials": 2})
    worst = runs.groupby(["method", "data.outliers"])["error"].max()
    assert worst["auto"].max() < 1e-6 and worst["SVD", 0.0] < 1e-9 and worst["SVD", 0.05] > 0.1
    assert runs["failure"].dropna().str.contains("IndexError").tolist() == [True] * 4
    assert len(json.loads((tmp_path / "results.json").read_text())["records"]) == len(runs) == 12


def test_a_dask_cluster_gives_the_same_results_as_a_local_run():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        pd.testing.assert_frame_equal(run(executor=client.get_executor(), shards=5), run(), check_exact=True)


def test_a_mistake_in_a_spec_raises_with_its_line():
    with pytest.raises(ValueError, match='line 3.*did you mean "rows"'):
        rankfold.run_experiment(SPEC.replace("rows", "rwos"))
