//! What a problem supplies to the experiment runner.

use std::path::Path;

use indexmap::IndexMap;
use rankfold_tasks::Report;
use rankfold_viz::{Heatmap, Picture, Series};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Exchange, Result};

/// Metrics that every problem has, from the solver's report. `success` is one if it solved or converged.
pub(crate) const COMMON_METRICS: [&str; 3] = ["iterations", "gap", "success"];
/// Starts the name of an exhibit that is one measure of the solver's history.
pub(crate) const HISTORY: &str = "history.";

/// A problem that specs can name.
pub trait Problem: 'static {
    /// Its name in a spec.
    const NAME: &'static str;
    /// The metrics that [`Problem::score`] may set.
    const METRICS: &'static [&'static str];
    /// The exhibits that [`Problem::score`] may offer.
    const EXHIBITS: &'static [&'static str];

    /// A spec's `data`: how to generate an instance, or which file holds it.
    type Data: Serialize + DeserializeOwned;
    /// A method's `options`.
    type Options: Serialize + DeserializeOwned + Default;
    /// One trial's input, with its truth where that is known.
    type Instance: 'static;
    /// What a method finds.
    type Answer: 'static;

    /// The instance that `seed` names. A file's path is relative to `folder`, which holds the spec.
    fn instance(data: &Self::Data, seed: u64, folder: &Path) -> Result<Self::Instance>;
    /// Runs a built-in method.
    fn solve(instance: &Self::Instance, options: &Self::Options) -> Result<(Self::Answer, Report)>;
    /// Scores an answer, whoever found it.
    fn score(instance: &Self::Instance, answer: &Self::Answer, scores: &mut Scores) -> Result<()>;
    /// Writes the input, and never the truth, for an outside program.
    fn export(instance: &Self::Instance, exchange: &mut Exchange) -> Result<()>;
    /// Reads an outside program's answer.
    fn import(instance: &Self::Instance, exchange: &Exchange) -> Result<Self::Answer>;
}

/// Something that a trial leaves to look at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exhibit {
    /// A matrix.
    Heatmap(Box<Heatmap>),
    /// A photograph or a frame.
    Picture(Picture),
    /// Curves. A series's own label, if it has one, is added to the one that the figure gives it.
    Curves(Vec<Series>),
}

impl From<Heatmap> for Exhibit {
    fn from(heatmap: Heatmap) -> Self {
        Self::Heatmap(Box::new(heatmap))
    }
}

impl From<Picture> for Exhibit {
    fn from(picture: Picture) -> Self {
        Self::Picture(picture)
    }
}

impl From<Series> for Exhibit {
    fn from(series: Series) -> Self {
        Self::Curves(vec![series])
    }
}

impl From<Vec<Series>> for Exhibit {
    fn from(curves: Vec<Series>) -> Self {
        Self::Curves(curves)
    }
}

/// One run's metrics and exhibits.
#[derive(Debug, Default)]
pub struct Scores {
    pub(crate) wanted: Vec<String>,
    pub(crate) metrics: IndexMap<String, f64>,
    pub(crate) exhibits: IndexMap<String, Exhibit>,
}

/// Nine significant digits, beyond which results differ between machines anyway.
fn rounded(value: f64) -> f64 {
    format!("{value:.8e}").parse().unwrap_or(value)
}

impl Scores {
    /// Whether the spec uses this metric or exhibit of this run. A costly one need not be computed otherwise.
    pub fn wants(&self, name: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == name)
    }

    /// Records a metric. One that is not finite is left out, and counts against the method in a summary.
    pub fn set(&mut self, name: &str, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into().filter(|value| value.is_finite()) {
            self.metrics.insert(name.to_owned(), rounded(value));
        }
    }

    /// Records an exhibit if it is wanted.
    pub fn exhibit<E: Into<Exhibit>>(&mut self, name: &str, make: impl FnOnce() -> E) {
        if !self.wants(name) {
            return;
        }
        let mut exhibit = make().into();
        if let Exhibit::Curves(curves) = &mut exhibit {
            let points = curves.iter_mut().flat_map(|series| &mut series.points);
            points.for_each(|(x, y)| (*x, *y) = (rounded(*x), rounded(*y)));
        }
        self.exhibits.insert(name.to_owned(), exhibit);
    }
}
