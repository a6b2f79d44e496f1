import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rankfold
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::rankfold.RankfoldWarning")


@parametrize_with_checks([rankfold.Imputer(), rankfold.RobustPCA(), rankfold.Completer()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_robust_pca_cleans_rows_that_it_has_not_seen(corrupted, low_rank):
    model = pickle.loads(pickle.dumps(rankfold.RobustPCA().fit(corrupted[:150])))
    assert model.components_.shape == (3, 120)
    assert np.allclose(model.transform(corrupted[150:]), low_rank[150:], atol=1e-3)


@pytest.mark.parametrize(
    "estimator", [rankfold.Completer(), rankfold.Completer(lam=0.01), rankfold.Imputer()]
)
def test_a_pipeline_fills_rows_that_it_has_not_seen(estimator, low_rank, random):
    truth = low_rank[:, :30] + 5
    frame = pd.DataFrame(
        np.where(random.random(truth.shape) < 0.2, np.nan, truth), index=range(7, 207)
    ).add_prefix("x")
    pipeline = pickle.loads(
        pickle.dumps(make_pipeline(estimator, LinearRegression()).fit(frame[:150], truth[:150, 0]))
    )
    filled = pipeline[0].transform(frame[150:])
    assert filled.index.equals(frame.index[150:]) and filled.columns.equals(frame.columns)
    assert np.sqrt(np.mean((filled.to_numpy() - truth[150:]) ** 2)) < 0.02


@pytest.fixture
def clinic(random):
    size = random.standard_normal(200)
    return pd.DataFrame(
        {
            "id": [f"p{index:03}" for index in range(200)],
            "seen": pd.date_range("2026-01-01", periods=200),
            "height": (170 + 10 * size).astype("f4"),
            "weight": 70 + 9 * size + random.standard_normal(200),
            "score": pd.array(np.round(5 + 2 * size), dtype="Int64"),
            "tall": pd.array(size > 0, dtype="boolean"),
            "build": pd.Categorical(np.where(size > 0, "large", "small")),
            "grade": pd.Categorical(np.where(size > 0, 2, 1)),
            "word": np.where(size > 0.5, "yes", "None"),
        },
        index=range(1000, 1200),
    )


def test_the_imputer_keeps_types_and_observed_cells(clinic, random, tmp_path):
    hidden = pd.DataFrame(random.random(clinic.shape) < 0.1, clinic.index, clinic.columns).assign(
        id=False, seen=False
    )
    holed = clinic.mask(hidden)
    imputer = rankfold.Imputer()
    filled = imputer.fit_transform(holed)
    assert filled.dtypes.equals(holed.dtypes) and not filled.isna().any(axis=None)
    pd.testing.assert_frame_equal(filled.mask(hidden), holed)
    assert (filled["build"] == clinic["build"]).mean() > 0.98 and (
        filled["weight"] - clinic["weight"]
    ).abs().max() < 10

    imputer.save(tmp_path / "model")
    for restored in (rankfold.Imputer.load(tmp_path / "model"), pickle.loads(pickle.dumps(imputer))):
        pd.testing.assert_frame_equal(
            restored.transform(holed.iloc[:, ::-1]).iloc[:, ::-1], imputer.transform(holed)
        )
    first, second = imputer.draw(holed, 2)
    assert not first["weight"].equals(second["weight"])


def test_the_recommender_predicts_lists_folds_in_and_pickles(low_rank, random):
    users, items = np.nonzero(random.random(low_rank.shape) < 0.3)
    ratings = pd.DataFrame({"who": users, "what": items, "stars": low_rank[users, items]})
    held = ratings.sample(200, random_state=0).query("who > 0")
    model = rankfold.Recommender().fit(ratings.drop(held.index).query("who > 0"))
    model = pickle.loads(pickle.dumps(model.fold_in(ratings.query("who == 0"))))
    assert (model.predict(held) - held["stars"]).abs().median() < 0.01
    top = model.top(5, users=[0])
    assert top["rank"].tolist() == [1, 2, 3, 4, 5] and not set(top["item"]) & set(items[users == 0])
    assert np.allclose(top["prediction"], low_rank[0, top["item"]], atol=0.1)


@pytest.mark.parametrize("name", ["RobustPCA", "Completer"])
def test_models_of_format_one_still_open(name):
    estimator = getattr(rankfold, name)()
    estimator.__setstate__({"model": (Path(__file__).parent / f"format-1/{name}.model").read_bytes()})
    # Both were fitted to multiples of the row 1, 2, …, 12.
    row = 3 * np.arange(1.0, 13)
    assert np.allclose(estimator.transform([np.where(row == 6, np.nan, row)]), row, rtol=1e-4)
