//! The report that every task returns.

use std::time::Instant;

use rankfold_admm_core::{History, Status};
use rankfold_formats::Labels;
use rankfold_linalg::{AnyMatrix, Mat};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// How a task went.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// The problem's name, which is also its command's.
    pub problem: &'static str,
    /// The method's name.
    pub method: String,
    /// Why the run ended.
    pub status: Status,
    /// How many iterations it took.
    pub iterations: usize,
    /// The time for everything but reading and writing files.
    pub solve_seconds: f64,
    /// The objective at the answer, where the problem has one.
    pub objective: Option<f64>,
    /// The relative duality gap that the solver proved, where the problem has one.
    pub gap: Option<f64>,
    /// What this problem adds, such as the rank.
    pub details: Map<String, Value>,
    /// Reasons to distrust the answer, and what was inferred about the input.
    pub warnings: Vec<String>,
    /// Each iteration's measures.
    pub history: History,
}

impl Report {
    /// The report of a solve that began at `started`. `method` is a name, or an option that serialises as one.
    pub fn new(
        problem: &'static str,
        method: impl Serialize,
        started: Instant,
        solver: rankfold_admm_core::Report,
    ) -> Self {
        let rankfold_admm_core::Report { status, iterations, objective, gap, mut warnings, history } = solver;
        let advice = match status {
            Status::MaxIterations => Some("the iterations ran out: raise `max_iter`"),
            Status::TimeLimit => Some("the time ran out: raise `time_limit`"),
            Status::Stalled => Some("progress stalled short of the tolerance: loosen `tol`"),
            Status::Interrupted => Some("the run was interrupted"),
            Status::Solved | Status::Converged => None,
        };
        warnings.extend(advice.map(|advice| format!("this is only the best answer so far, since {advice}")));
        let method = json!(method).as_str().unwrap_or_default().to_owned();
        let solve_seconds = started.elapsed().as_secs_f64();
        Self {
            problem,
            method,
            status,
            iterations,
            solve_seconds,
            objective,
            gap,
            details: Map::new(),
            warnings,
            history,
        }
    }

    /// Adds a detail.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.details.insert(name.to_owned(), json!(value));
        self
    }

    /// Puts what a reader inferred before the solver's warnings.
    pub fn noting(mut self, notes: &[String]) -> Self {
        self.warnings.splice(..0, notes.iter().cloned());
        self
    }

    /// Everything but the history, as one flat object. A number that is not finite is null.
    pub fn to_json(&self) -> Map<String, Value> {
        let common = [
            ("problem", json!(self.problem)),
            ("method", json!(self.method)),
            ("status", json!(self.status)),
            ("iterations", json!(self.iterations)),
            ("solve_seconds", json!(self.solve_seconds)),
            ("objective", json!(self.objective)),
            ("gap", json!(self.gap)),
        ];
        let common = common.into_iter().map(|(name, value)| (name.to_owned(), value));
        common.chain(self.details.clone()).chain([("warnings".to_owned(), json!(self.warnings))]).collect()
    }

    /// The history as a matrix with named columns, of which the first counts the iterations.
    pub fn history_table(&self) -> (AnyMatrix, Labels) {
        let (names, columns): (Vec<&str>, Vec<&[f64]>) = self.history.columns().unzip();
        let entry = |i: usize, j: usize| j.checked_sub(1).map_or((i + 1) as f64, |j| columns[j][i]);
        let names = ["iteration"].into_iter().chain(names).map(str::to_owned).collect();
        let matrix = Mat::from_fn(self.history.iterations(), columns.len() + 1, entry);
        (matrix.into(), Labels { columns: Some(names), ..Labels::default() })
    }
}
