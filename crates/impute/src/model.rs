//! A fitted blend, which fills any table that has its columns.

use rankfold_admm_core::{Report, Status};
use rankfold_hrmc::mixture::{Mixture, Moments, Records};
use rankfold_linalg::{Error, MatRef, Result};
use rankfold_table::Table;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::coding::{Coder, Coding, normal_score};
use crate::columns::{Data, Variable};
use crate::fills::Guesses;
use crate::{Fills, Imputation, Options};

/// Rows predicted at a time, which bounds the memory.
pub(crate) const ROWS_PER_TASK: usize = 1024;

/// What the default method learnt. It holds means and covariances, and no record.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    pub(crate) variables: Vec<Variable>,
    pub(crate) coding: Coding,
    /// Mixtures, with weights that sum to one.
    pub(crate) members: Vec<(f64, Mixture)>,
    /// For each variable, whether held-back cells were found so exactly that a fill may leave its range.
    pub(crate) exact: Vec<bool>,
    /// The percentiles, from the 0th to the 99th, of a held-back miss over its predicted deviation. It is
    /// empty if too few cells were held back.
    pub(crate) misses: Vec<f64>,
}

impl Model {
    /// Fills a table whose columns are matched to the model's by name. Other columns pass through.
    pub fn fill(&self, table: &Table, options: &Options) -> Result<Imputation> {
        options.check_for_saved_model()?;
        self.check()?;
        let data = Data::matching(table, &self.variables, options)?;
        let report = Report::direct(Status::Converged, None, None);
        Ok(Imputation::new(
            table,
            (&data, &self.coding),
            self.fills(table, &data, options),
            &[],
            options,
            report,
        ))
    }

    /// Refuses a model whose parts do not fit together, as one from an edited file may not.
    pub fn check(&self) -> Result<()> {
        let (count, width) = (self.variables.len(), self.coding.width());
        let is_sound = [self.coding.coders.len(), self.exact.len()] == [count; 2]
            && self.coding.coders.iter().zip(&self.variables).all(|(coder, variable)| coder.fits(variable))
            && self.members.iter().all(|member| member.1.has_width(width));
        if is_sound {
            Ok(())
        } else {
            Err(Error::input("the model is damaged: its parts do not fit together"))
        }
    }

    pub(crate) fn fills(&self, table: &Table, data: &Data, options: &Options) -> Fills {
        let reach = options.level.map(|level| self.reach(level));
        let starts: Vec<usize> = (0..table.rows()).step_by(ROWS_PER_TASK).collect();
        let rows = |start: usize| data.values.subrows(start, ROWS_PER_TASK.min(table.rows() - start));
        let parts: Vec<_> = starts.into_par_iter().map(|start| self.predict(rows(start), reach)).collect();
        let (guesses, bounds): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        Fills::new(table, data, &joined(guesses), reach.map(|_| joined(bounds)).as_ref(), options.fractional)
    }

    /// The predicted deviations within which this share of the misses fall.
    pub(crate) fn reach(&self, level: f64) -> f64 {
        let percentile = self.misses.get((100.0 * level).round() as usize);
        percentile.copied().unwrap_or_else(|| normal_score(0.5 + 0.5 * level))
    }

    fn predict(&self, values: MatRef<f64>, reach: Option<f64>) -> (Guesses, Guesses<[f64; 2]>) {
        let records = Records::new(self.coding.encode(values));
        let mut moments =
            Moments::zeros(&records, reach.is_some() || self.coding.coders.iter().any(Coder::is_curved));
        self.members.iter().for_each(|(weight, mixture)| mixture.predict(&records, *weight, &mut moments));
        let (mut guesses, mut bounds) = (Vec::new(), Vec::new());
        for (j, (coder, span)) in self.coding.coders.iter().zip(self.coding.spans()).enumerate() {
            let holes = || (0..values.nrows()).filter(|&row| values[(row, j)].is_nan());
            let features = |row: usize| &moments.means.col_as_slice(row)[span.clone()];
            let ends = |row: usize, reach: f64| match coder {
                Coder::Quantity { .. } => {
                    let margin = reach * moments.deviation((span.start, row));
                    [-margin, margin].map(|margin| self.decode(j, &[features(row)[0] + margin]))
                }
                Coder::Category { .. } => [coder.chances(features(row)).into_iter().fold(0.0, f64::max); 2],
                Coder::Fixed(value) => [*value; 2],
            };
            let deviation =
                |row: usize| if coder.is_curved() { moments.deviation((span.start, row)) } else { 0.0 };
            guesses.push(holes().map(|row| self.expected(j, features(row), deviation(row))).collect());
            bounds.push(reach.map_or_else(Vec::new, |reach| holes().map(|row| ends(row, reach)).collect()));
        }
        (guesses, bounds)
    }

    /// A variable's best guess, from the mean and deviation of its features. Through a curved map the mean
    /// feature would give the median value, so the mean value is found by three-point quadrature.
    pub(crate) fn expected(&self, variable: usize, features: &[f64], deviation: f64) -> f64 {
        let middle = self.decode(variable, features);
        if !self.coding.coders[variable].is_curved() {
            return middle;
        }
        let sides =
            [-1.0, 1.0].map(|side| self.decode(variable, &[features[0] + side * 3f64.sqrt() * deviation]));
        middle + ((sides[0] - middle) + (sides[1] - middle)) / 6.0
    }

    /// A variable's value from its features: within the range seen, or if it is exact, of a sign seen.
    pub(crate) fn decode(&self, variable: usize, features: &[f64]) -> f64 {
        let coder = &self.coding.coders[variable];
        match self.exact[variable] {
            true if coder.range().0 >= 0.0 => coder.decode(features).max(0.0),
            true => coder.decode(features),
            false => coder.decode_within(features),
        }
    }
}

/// The guesses for consecutive runs of rows, as one.
pub(crate) fn joined<T>(parts: Vec<Guesses<T>>) -> Guesses<T> {
    let append = |mut whole: Guesses<T>, part: Guesses<T>| {
        whole.iter_mut().zip(part).for_each(|(whole, part)| whole.extend(part));
        whole
    };
    parts.into_iter().reduce(append).unwrap_or_default()
}
