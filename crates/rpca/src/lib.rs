#![doc = include_str!("../README.md")]

mod blocks;
mod certificate;
mod options;
mod problem;
mod projection;
mod pursuit;
mod textbook;

pub use options::{Method, Noise, Options};
pub use projection::{Projection, project};
use rankfold_admm_core::{Observer, Report, Silent};
use rankfold_linalg::{LowRank, Mat, MatRef, Result, Scalar};
use rankfold_prox_ops::{NonNegative, Prox};
pub use textbook::{Operators, alm};

/// A matrix split into `L + S`, plus dense noise where that was modelled.
#[derive(Debug, Clone)]
pub struct Decomposition<T> {
    /// `L` as singular factors. It fills the missing entries. See [`Decomposition::dense_low_rank`].
    pub low_rank: LowRank<T>,
    /// `S`, which is zero at the missing entries.
    pub sparse: Mat<T>,
    /// The weight λ that was given or chosen.
    pub lambda: f64,
    /// The deviation of the dense noise that was given or estimated, or zero.
    pub noise: f64,
    /// Whether `L` is the product of the factors with its negative entries set to zero.
    pub nonnegative: bool,
    /// How the solve went.
    pub report: Report,
}

impl<T: Scalar> Decomposition<T> {
    /// `L`, entry by entry.
    pub fn dense_low_rank(&self) -> Mat<T> {
        let mut dense = self.low_rank.expand();
        if self.nonnegative {
            NonNegative.apply(dense.as_mut(), 1.0).expect("the orthant is not empty");
        }
        dense
    }

    /// Adds a warning where the split is likely to be of no use.
    fn with_warnings(mut self) -> Self {
        let (rank, (rows, cols)) = (self.low_rank.rank(), self.low_rank.shape());
        let (most, warnings) = (rows.min(cols), &mut self.report.warnings);
        if rank == 0 && self.report.objective.is_some_and(|objective| objective > 0.0) {
            warnings.push(
                "the low-rank part is zero: the matrix has no low-rank structure that stands out, or \
                 `lambda` is too small"
                    .into(),
            );
        } else if rank > 2 && 3 * rank > most && self.noise == 0.0 {
            warnings.push(format!(
                "the low-rank part has rank {rank} of a possible {most}, as happens when every entry is \
                 noisy: set `noise` to auto to keep the noise out of it"
            ));
        }
        self
    }
}

/// Splits `matrix` into low-rank and sparse parts.
pub fn decompose<T: Scalar>(matrix: MatRef<T>, options: &Options) -> Result<Decomposition<T>> {
    decompose_observed(matrix, options, &mut Silent)
}

/// [`decompose`], with an observer that sees each iteration and may stop the run.
pub fn decompose_observed<T: Scalar>(
    matrix: MatRef<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Decomposition<T>> {
    match options.method {
        Method::Auto => pursuit::decompose(matrix, options, observer),
        Method::Alm => alm(matrix, Operators::default(), options, observer),
    }
}
