//! Engines that find the singular triplets above a cutoff.

mod gram;
mod sparse;
mod subspace;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

pub use gram::GramSvd;
pub use subspace::SubspaceSvd;

use crate::{LowRank, Result, Scalar, product, thin_svd};

/// A matrix that can multiply a block of vectors. It need not be stored densely.
pub trait Operand<T: Scalar> {
    /// Rows and columns.
    fn shape(&self) -> (usize, usize);
    /// `A·block`.
    fn times(&self, block: MatRef<T>) -> Mat<T>;
    /// `Aᴴ·block`.
    fn adjoint_times(&self, block: MatRef<T>) -> Mat<T>;
    /// The entries, if they are stored densely.
    fn dense(&self) -> Option<MatRef<'_, T>> {
        None
    }
}

impl<T: Scalar> Operand<T> for MatRef<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.nrows(), self.ncols())
    }

    fn times(&self, block: MatRef<T>) -> Mat<T> {
        product(*self, block)
    }

    fn adjoint_times(&self, block: MatRef<T>) -> Mat<T> {
        product(self.adjoint(), block)
    }

    fn dense(&self) -> Option<MatRef<'_, T>> {
        Some(*self)
    }
}

/// Calls `f` on the operand's entries, which are written out first if need be.
fn with_entries<T: Scalar, R>(operand: &dyn Operand<T>, f: impl FnOnce(MatRef<T>) -> R) -> R {
    let (rows, cols) = operand.shape();
    match operand.dense() {
        Some(entries) => f(entries),
        None if cols <= rows => f(operand.times(Mat::identity(cols, cols).as_ref()).as_ref()),
        None => {
            f(crate::adjoint(operand.adjoint_times(Mat::identity(rows, rows).as_ref()).as_ref()).as_ref())
        }
    }
}

/// Finds the leading part of a singular value decomposition.
pub trait SvdEngine<T: Scalar>: Send {
    /// Sets `out` to the triplets of `operand` whose values exceed `cutoff`, up to the engine's rank cap.
    ///
    /// An engine may carry what it learnt to the next call, which is quickest if the operand changes little.
    fn above(&mut self, operand: &dyn Operand<T>, cutoff: f64, out: &mut LowRank<T>) -> Result<()>;
}

fn count_above(values: &[f64], cutoff: f64, max_rank: Option<usize>) -> usize {
    values.partition_point(|&value| value > cutoff).min(max_rank.unwrap_or(usize::MAX))
}

/// The whole decomposition, every time: the slow reference.
#[derive(Debug, Clone, Default)]
pub struct FullSvd {
    /// The most triplets to return.
    pub max_rank: Option<usize>,
}

impl<T: Scalar> SvdEngine<T> for FullSvd {
    fn above(&mut self, operand: &dyn Operand<T>, cutoff: f64, out: &mut LowRank<T>) -> Result<()> {
        *out = with_entries(operand, thin_svd)?;
        out.truncate(count_above(&out.s, cutoff, self.max_rank));
        Ok(())
    }
}

/// The engines that options can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SvdMethod {
    /// [`FullSvd`].
    Full,
    /// [`GramSvd`].
    Gram,
    /// [`SubspaceSvd::converged`].
    Partial,
    /// [`SubspaceSvd::randomized`].
    Randomized,
}

impl SvdMethod {
    /// A new engine of this kind.
    pub fn engine<T: Scalar>(self, max_rank: Option<usize>, seed: u64) -> Box<dyn SvdEngine<T>> {
        match self {
            Self::Full => Box::new(FullSvd { max_rank }),
            Self::Gram => Box::new(GramSvd::default().capped(max_rank)),
            Self::Partial => Box::new(SubspaceSvd::converged(seed).capped(max_rank)),
            Self::Randomized => Box::new(SubspaceSvd::randomized(seed).capped(max_rank)),
        }
    }
}
