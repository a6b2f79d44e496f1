//! Partly observed matrices of low rank, ratings, and holes in pictures.

mod holes;
mod ratings;

pub use holes::Holes;
use rand::RngExt;
use rankfold_linalg::random::{Generator, gaussian, normal, seeded};
use rankfold_linalg::{Error, MAX_LINES, Mat, Observed, Result, Scalar, require_non_negative, scale_columns};
pub use ratings::Ratings;
use serde::{Deserialize, Serialize};

use crate::{MAX_ENTRIES, require_share};

/// The settings of a partly observed matrix `U·diag(w)·Vᴴ`, with Gaussian `U` and `V`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampled {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The rank.
    pub rank: usize,
    /// How the weights `w` fall.
    pub weights: Weights,
    /// The chance that an entry is observed.
    pub observed: f64,
    /// Entries for each of the `rank·(rows + cols − rank)` degrees of freedom. It replaces `observed`.
    pub oversampling: Option<f64>,
    /// The deviation of Gaussian noise on each observed entry.
    pub noise: f64,
    /// The share of observed entries with a gross error.
    pub outliers: f64,
    /// The deviation of those errors, which are Gaussian.
    pub outlier_size: f64,
}

/// The weights of a matrix's components.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weights {
    /// All one.
    Equal,
    /// Spaced geometrically from the first number to the second.
    Geometric(f64, f64),
    /// The `k`-th is `k` to the minus this power: a heavy tail.
    PowerLaw(f64),
}

impl Default for Sampled {
    fn default() -> Self {
        Self {
            rows: 400,
            cols: 300,
            rank: 15,
            weights: Weights::Equal,
            observed: 0.4,
            oversampling: None,
            noise: 0.0,
            outliers: 0.0,
            outlier_size: 100.0,
        }
    }
}

/// Observed entries, and the true matrix `left·rightᴴ`, which may be too large to write out.
#[derive(Debug, Clone)]
pub struct Sample<T> {
    /// The observed entries, with their noise.
    pub observed: Observed<T>,
    /// The truth's left factor.
    pub left: Mat<T>,
    /// The truth's right factor.
    pub right: Mat<T>,
}

impl<T: Scalar> Sample<T> {
    /// The true matrix.
    pub fn truth(&self) -> Mat<T> {
        rankfold_linalg::product(self.left.as_ref(), self.right.adjoint())
    }
}

impl Sampled {
    /// The chance that an entry is observed, however it was given.
    pub fn share(&self) -> f64 {
        let (rows, cols, rank) = (self.rows as f64, self.cols as f64, self.rank as f64);
        self.oversampling
            .map_or(self.observed, |times| (times * rank * (rows + cols - rank) / rows / cols).min(1.0))
    }

    /// Draws the problem that `seed` names. Noise and outliers change neither the truth nor the pattern.
    pub fn generate<T: Scalar>(&self, seed: u64) -> Result<Sample<T>> {
        let Self { rows, cols, rank, .. } = *self;
        require_non_negative("oversampling", self.oversampling)?;
        require_size((rows, cols), rank, self.share() * rows as f64 * cols as f64)?;
        require_share("observed", self.share())?;
        require_share("outliers", self.outliers)?;
        require_non_negative("noise", self.noise)?;
        let generator = &mut seeded(seed);
        let (mut left, right) = (gaussian::<T>(rows, rank, generator), gaussian::<T>(cols, rank, generator));
        let weight = |k: usize| match self.weights {
            Weights::Equal => 1.0,
            Weights::Geometric(first, last) => {
                first * (last / first).powf(k as f64 / (rank.max(2) - 1) as f64)
            }
            Weights::PowerLaw(power) => (k as f64 + 1.0).powf(-power),
        };
        scale_columns(&mut left, (0..rank).map(weight));

        let (by_row, by_col) = (left.transpose().to_owned(), right.transpose().to_owned());
        let entry = |(row, col): (usize, usize)| {
            let terms = by_row.col_as_slice(row).iter().zip(by_col.col_as_slice(col));
            (row as u32, col as u32, terms.map(|(&u, &v)| u * v.conjugate()).sum::<T>())
        };
        let triplets: Vec<_> = scattered((rows, cols), self.share(), generator).map(entry).collect();
        let observed = Observed::new((rows, cols), &triplets)?.map(|_, _, value| {
            let (noise, error): (T, T) = (normal(generator), normal(generator));
            let size = if generator.random::<f64>() < self.outliers { self.outlier_size } else { 0.0 };
            value + noise * T::of(self.noise) + error * T::of(size)
        });
        Ok(Sample { observed, left, right })
    }
}

fn require_size((rows, cols): (usize, usize), rank: usize, entries: f64) -> Result<()> {
    if rows.min(cols) == 0 || rows.max(cols) > MAX_LINES {
        return Err(Error::input(format!("cannot generate {rows}×{cols}: a side is from 1 to {MAX_LINES}")));
    } else if rank > rows.min(cols) {
        return Err(Error::option("rank", format!("is {rank}, more than a {rows}×{cols} matrix can have")));
    } else if entries.max(((rows + cols) * rank) as f64) > MAX_ENTRIES as f64 {
        return Err(Error::input(format!("cannot generate more than {MAX_ENTRIES} entries or factors")));
    }
    Ok(())
}

/// Each position with chance `share`, row by row. Drawing the gaps costs nothing for positions left out.
fn scattered(
    (rows, cols): (usize, usize),
    share: f64,
    generator: &mut Generator,
) -> impl Iterator<Item = (usize, usize)> {
    let mut next = if share > 0.0 { 0.0 } else { f64::INFINITY };
    std::iter::from_fn(move || {
        let at = next + ((-generator.random::<f64>()).ln_1p() / (-share).ln_1p()).floor();
        next = at + 1.0;
        (at < (rows * cols) as f64).then(|| (at as usize / cols, at as usize % cols))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_are_the_truth_at_the_share_asked_for() {
        let sample = Sampled { oversampling: Some(3.0), ..Sampled::default() }.generate::<f64>(1).unwrap();
        let truth = sample.truth();
        assert!(sample.observed.iter().all(|(row, col, value)| (truth[(row, col)] - value).abs() < 1e-12));
        assert!(sample.observed.count().abs_diff(3 * 15 * 685) < 600);
        for (observed, count) in [(0.0, 0), (1.0, 120_000)] {
            let sample = Sampled { observed, ..Sampled::default() }.generate::<f32>(1).unwrap();
            assert_eq!(sample.observed.count(), count);
        }
    }
}
