//! The recommender.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rankfold_formats::Outputs;
use rankfold_recommend::Ratings;
use rankfold_tasks::recommend::{self as task, Input, Saved};

use crate::running::{Call, refusal};
use crate::solvers::Outcome;

/// A column of IDs as the distinct ones and each row's index among them, which spares a string for each row.
type Ids<'py> = (Vec<String>, PyReadonlyArray1<'py, i64>);

fn each<'a>((names, indices): &'a Ids) -> PyResult<impl Iterator<Item = &'a str> + Clone> {
    Ok(indices.as_slice()?.iter().map(|&index| names[index as usize].as_str()))
}

/// A fitted recommender.
#[pyclass(frozen)]
pub struct RecommenderModel(Saved);

#[pymethods]
impl RecommenderModel {
    /// Fits ratings, or folds them into `earlier`.
    #[staticmethod]
    fn fit(
        py: Python,
        users: Ids,
        items: Ids,
        values: PyReadonlyArray1<f64>,
        earlier: Option<&Self>,
        call: Call,
    ) -> PyResult<(Self, Outcome)> {
        let mut ratings = Ratings::default();
        for ((user, item), &rating) in each(&users)?.zip(each(&items)?).zip(values.as_slice()?) {
            ratings.push(user, item, rating).map_err(refusal)?;
        }
        let (options, input) = (call.options()?, Input { ratings, ..Input::default() });
        let output = call.run(py, input.ratings.count(), |watch| match earlier {
            Some(earlier) => task::reuse(earlier.0.clone(), &input, &options),
            None => task::run(&input, &options, watch),
        })?;
        Ok((
            Self(output.saved.clone()),
            Outcome::new(output.report.clone(), move |_| Ok(task::figures(&output))),
        ))
    }

    /// The predictions, and how many of the users and of the items were never seen.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        users: Ids,
        items: Ids,
        text_ids: bool,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, usize, usize)> {
        let found = self.0.model.predict_all(each(&users)?.zip(each(&items)?), text_ids).map_err(refusal)?;
        Ok((found.values.into_pyarray(py), found.unseen_users, found.unseen_items))
    }

    /// Rows of user, item, rank, prediction and score.
    #[expect(clippy::type_complexity)]
    fn top(
        &self,
        py: Python,
        users: Option<Vec<String>>,
        k: usize,
        call: Call,
    ) -> PyResult<Vec<(&str, &str, usize, f64, f64)>> {
        let (model, known) = (&self.0.model, self.0.model.users());
        let index = |user: &String| {
            known
                .index(user)
                .ok_or_else(|| refusal(format!("the user {user:?} has no ratings: fold some in first")))
        };
        let users: Vec<usize> = match users {
            Some(users) => users.iter().map(index).collect::<PyResult<_>>()?,
            None => (0..known.ids().len()).collect(),
        };
        let lists = call.run(py, users.len() * model.items().ids().len(), |_| {
            rankfold_tasks::Result::<_>::Ok(model.top(&users, k))
        })?;
        let rows = users.iter().zip(lists).flat_map(|(&user, list)| {
            (1..).zip(list).map(move |(rank, place)| {
                (known.id(user), model.items().id(place.item), rank, place.prediction, place.score)
            })
        });
        Ok(rows.collect())
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Saved::open(&path).map(Self).map_err(refusal)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        let mut outputs = Outputs::default();
        self.0.stage(&mut outputs, &path).map_err(refusal)?;
        outputs.commit().map_err(refusal)
    }
}
