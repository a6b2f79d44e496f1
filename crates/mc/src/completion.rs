//! What a solve returns.

use rankfold_admm_core::Report;
use rankfold_linalg::{LowRank, Mat, Observed, Scalar};
use serde::Serialize;

use crate::diagnostics::{Diagnostics, Evidence, diagnose};

/// A completed matrix, as factors and offsets.
#[derive(Debug, Clone)]
pub struct Completion<T> {
    /// The estimate, without the offsets.
    pub low_rank: LowRank<T>,
    /// What the default method adds to it.
    pub offsets: Option<Offsets>,
    /// The λ of a method that has one.
    pub lambda: Option<f64>,
    /// What the default method found out about the data.
    pub learned: Option<Learned>,
    /// The facts behind the report's warnings.
    pub diagnostics: Diagnostics,
    /// How the run ended.
    pub report: Report,
}

/// Entry `(i, j)` has `mean + rows[i] + cols[j]` added.
#[derive(Debug, Clone, PartialEq)]
pub struct Offsets {
    /// The level of a typical row and column.
    pub mean: f64,
    /// Each row's offset from it.
    pub rows: Vec<f64>,
    /// Each column's offset from it.
    pub cols: Vec<f64>,
}

/// What the default method found out about the data.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Learned {
    /// The deviation of the noise; where scales are mixed, in a typical row or column.
    pub noise: f64,
    /// How many entries were held back to measure the error. They rejoin the data for the last sweeps.
    pub held_back: usize,
    /// Their root mean square error, noise and outliers included.
    pub held_back_rmse: Option<f64>,
    /// Their median absolute error, which outliers leave alone.
    pub held_back_median: Option<f64>,
    /// Whether outliers were faded out.
    pub robust: bool,
    /// Whether rows or columns were standardised, because their scales clearly differ.
    pub rescaled: bool,
}

impl Offsets {
    /// What is added to one entry.
    pub fn at(&self, row: usize, col: usize) -> f64 {
        self.mean + self.rows[row] + self.cols[col]
    }
}

impl<T: Scalar> Completion<T> {
    pub(crate) fn diagnosed(
        data: &Observed<T>,
        low_rank: LowRank<T>,
        offsets: Option<Offsets>,
        mut report: Report,
        evidence: Evidence,
    ) -> Self {
        let diagnostics = diagnose(data, &low_rank, offsets.is_some(), evidence, &mut report.warnings);
        Self { low_rank, offsets, lambda: None, learned: None, diagnostics, report }
    }

    /// The model's value at one position, observed or not.
    pub fn predict(&self, row: usize, col: usize) -> T {
        let offset = self.offsets.as_ref().map_or(0.0, |offsets| offsets.at(row, col));
        self.low_rank.entry(row, col) + T::of(offset)
    }

    /// The model's value at every position.
    pub fn estimate(&self) -> Mat<T> {
        let mut dense = self.low_rank.expand();
        if let Some(offsets) = &self.offsets {
            for col in 0..dense.ncols() {
                let entries = dense.col_as_slice_mut(col).iter_mut().enumerate();
                entries.for_each(|(row, value)| *value += T::of(offsets.at(row, col)));
            }
        }
        dense
    }

    /// The observed entries as they are, and the model's values elsewhere.
    pub fn filled(&self, data: &Observed<T>) -> Mat<T> {
        let mut dense = self.estimate();
        data.iter().for_each(|(row, col, value)| dense[(row, col)] = value);
        dense
    }

    /// `left` and `right` such that the whole model, offsets included, is `left·rightᴴ`.
    pub fn factors(&self) -> [Mat<T>; 2] {
        let (mut left, mut right, rank) =
            (self.low_rank.weighted_u(), self.low_rank.v.clone(), self.low_rank.rank());
        if let Some(Offsets { mean, rows, cols }) = &self.offsets {
            left.resize_with(rows.len(), rank + 2, |row, k| {
                T::of(if k == rank { mean + rows[row] } else { 1.0 })
            });
            right.resize_with(cols.len(), rank + 2, |col, k| T::of(if k == rank { 1.0 } else { cols[col] }));
        }
        [left, right]
    }
}
