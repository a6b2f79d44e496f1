//! Filling rows that a completion has not seen.

use rankfold_linalg::{Cholesky, Error, Mat, MatRef, Observed, Result, gram, product};
use rayon::prelude::*;

use crate::Completion;

/// The least noise in a column, as a share of its signal's variance. Exact data has none, and the normal
/// equations must stay positive definite.
const NOISE_FLOOR: f64 = 1e-12;

/// A row as `centres + loadings·z` plus noise, where `z` is standard normal.
#[derive(Debug, Clone, PartialEq)]
pub struct ColumnModel {
    /// Columns × factors.
    pub loadings: Mat<f64>,
    /// Each column's level.
    pub centres: Vec<f64>,
    /// Each column's noise variance.
    pub noise: Vec<f64>,
}

impl ColumnModel {
    /// The model of the rows of `data`, from their completion.
    ///
    /// Under a nuclear-norm penalty a row's factors are a ridge regression on `V·√S`, with ridge λ. Otherwise the
    /// factors have the spread that they have in the completion, and the noise is that of its residuals.
    pub fn new(completion: &Completion<f64>, data: &Observed<f64>) -> Self {
        let (Completion { low_rank, offsets, lambda, .. }, (rows, cols)) = (completion, data.shape());
        let row_offsets = offsets.as_ref().map_or(&[][..], |offsets| &offsets.rows);
        let offset_spread =
            (row_offsets.iter().map(|offset| offset * offset).sum::<f64>() / rows as f64).sqrt();
        let spread = |value: f64| if lambda.is_some() { value.sqrt() } else { value / (rows as f64).sqrt() };
        let loading = |j: usize, k: usize| {
            low_rank.s.get(k).map_or(offset_spread, |&value| low_rank.v[(j, k)] * spread(value))
        };
        let loadings = Mat::from_fn(cols, low_rank.rank() + 1, loading);

        let mut squares = vec![0.0; cols];
        data.iter().for_each(|(i, j, value)| squares[j] += (value - completion.predict(i, j)).powi(2));
        // A fit absorbs as much of the noise as it has parameters.
        let unfitted = (1.0 - (low_rank.rank() * (rows + cols)) as f64 / data.count() as f64).max(0.1);
        let noise = data.pattern().col_counts().into_iter().enumerate().map(|(j, count)| {
            let floor = (NOISE_FLOOR * loadings.row(j).squared_norm_l2()).max(f64::MIN_POSITIVE);
            lambda.unwrap_or(squares[j] / count.max(1) as f64 / unfitted).max(floor)
        });
        let centre = |j: usize| offsets.as_ref().map_or(0.0, |offsets| offsets.mean + offsets.cols[j]);
        Self { noise: noise.collect(), centres: (0..cols).map(centre).collect(), loadings }
    }

    /// The rows, with each NaN replaced by its expected value given the rest of its row.
    pub fn fill(&self, rows: MatRef<f64>) -> Result<Mat<f64>> {
        let cols = rows.ncols();
        if [self.loadings.nrows(), self.centres.len(), self.noise.len()] != [cols; 3] {
            return Err(Error::input(format!(
                "the rows have {cols} entries, but the model has {}",
                self.centres.len()
            )));
        }
        let fill_row = |i: usize| self.fill_row(rows.row(i).iter().copied().collect());
        let filled: Vec<Vec<f64>> = (0..rows.nrows()).into_par_iter().map(fill_row).collect::<Result<_>>()?;
        Ok(Mat::from_fn(rows.nrows(), cols, |i, j| filled[i][j]))
    }

    fn fill_row(&self, mut row: Vec<f64>) -> Result<Vec<f64>> {
        let (missing, known): (Vec<usize>, Vec<usize>) = (0..row.len()).partition(|&j| row[j].is_nan());
        if missing.is_empty() {
            return Ok(row);
        }
        let (factors, whitened) =
            (self.loadings.ncols(), |j: usize, value: f64| value / self.noise[j].sqrt());
        let design =
            Mat::from_fn(factors, known.len(), |k, at| whitened(known[at], self.loadings[(known[at], k)]));
        let targets = Mat::from_fn(known.len(), 1, |at, _| {
            whitened(known[at], row[known[at]] - self.centres[known[at]])
        });
        let mut weights = product(design.as_ref(), targets.as_ref());
        let precision = Cholesky::new(gram(design.as_ref()) + Mat::<f64>::identity(factors, factors));
        precision.ok_or(Error::Numerical("a row's normal equations are singular"))?.solve(weights.as_mut());
        for j in missing {
            row[j] =
                self.centres[j] + (0..factors).map(|k| self.loadings[(j, k)] * weights[(k, 0)]).sum::<f64>();
        }
        Ok(row)
    }
}
