//! How a run ended, and what happened on the way.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A duality gap, recomputed from the data, is within the tolerance.
    Solved,
    /// The method's own rule is met, which proves nothing about optimality.
    Converged,
    /// The iterations ran out.
    MaxIterations,
    /// The time ran out.
    TimeLimit,
    /// The residual stopped falling.
    Stalled,
    /// An observer stopped the run.
    Interrupted,
}

impl Status {
    /// Whether the run met its goal, rather than stopping early.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Solved | Self::Converged)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Each iteration's measures, by name. A measure is NaN in the iterations that did not take it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    columns: Vec<(&'static str, Vec<f64>)>,
    iterations: usize,
}

impl History {
    /// Appends one iteration.
    pub fn push(&mut self, measures: &[(&'static str, f64)]) {
        self.iterations += 1;
        self.columns.iter_mut().for_each(|(_, values)| values.push(f64::NAN));
        for &(name, value) in measures {
            let index = self.columns.iter().position(|column| column.0 == name).unwrap_or_else(|| {
                self.columns.push((name, vec![f64::NAN; self.iterations]));
                self.columns.len() - 1
            });
            self.columns[index].1[self.iterations - 1] = value;
        }
    }

    /// How many iterations there were.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// Each measure's name and values, in the order in which they first appeared.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &[f64])> {
        self.columns.iter().map(|(name, values)| (*name, values.as_slice()))
    }

    /// One measure's values.
    pub fn column(&self, name: &str) -> Option<&[f64]> {
        self.columns().find(|column| column.0 == name).map(|column| column.1)
    }

    /// Multiplies one measure by `factor`, as when a solver returns to the data's own units.
    pub fn rescale(&mut self, name: &str, factor: f64) {
        let columns = self.columns.iter_mut().filter(|column| column.0 == name);
        columns.flat_map(|column| &mut column.1).for_each(|value| *value *= factor);
    }
}

/// What every solver returns beside its answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// Why the run ended.
    pub status: Status,
    /// How many iterations it took.
    pub iterations: usize,
    /// The objective at the answer, where the problem has one.
    pub objective: Option<f64>,
    /// A proven bound on the objective's relative excess over its minimum, where the problem has one.
    pub gap: Option<f64>,
    /// Reasons to distrust the answer, each with what to do about it.
    pub warnings: Vec<String>,
    /// Each iteration's measures.
    pub history: History,
}

impl Report {
    /// The report of an answer that took no iterations.
    pub fn direct(status: Status, objective: Option<f64>, gap: Option<f64>) -> Self {
        Self { status, iterations: 0, objective, gap, warnings: Vec::new(), history: History::default() }
    }
}
