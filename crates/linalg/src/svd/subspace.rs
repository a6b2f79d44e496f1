//! The leading singular triplets by block subspace iteration.

use faer::{Mat, MatRef};

use super::gram::DOUBLE_RANGE;
use super::{GramSvd, Operand, SvdEngine, count_above};
use crate::random::{Generator, gaussian, seeded};
use crate::{
    Eigen, LowRank, Result, Scalar, cast, gram, norm, orthonormalize, product, scale_columns, thin_svd,
};

/// Vectors tracked beyond the rank, so that a singular value is seen before it crosses the cutoff.
const SPARE: usize = 10;
/// With fewer spare vectors than this below the cutoff, the block is too narrow to trust.
const MIN_SPARE: usize = 3;
/// The residual, relative to the largest value, at which [`SubspaceSvd::converged`] accepts a triplet.
const TOLERANCE: f64 = 1e-10;

/// How hard the engine works on each operand.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Effort {
    OneStep,
    UntilConverged,
    ThreeColdSteps,
}

/// An engine that multiplies the operand by a block a little wider than the rank, so that it costs
/// `O(rows·cols·rank)`. Once the block is a third as wide as the matrix, it hands over to [`GramSvd`].
#[derive(Debug, Clone)]
pub struct SubspaceSvd<T> {
    effort: Effort,
    max_rank: Option<usize>,
    generator: Generator,
    /// Spans the last operand's leading right singular vectors.
    basis: Mat<T>,
    /// How many vectors the next block should have.
    width: usize,
    gram: GramSvd<T>,
}

impl<T: Scalar> SubspaceSvd<T> {
    fn new(effort: Effort, seed: u64) -> Self {
        let (generator, basis) = (seeded(seed), Mat::new());
        Self { effort, max_rank: None, generator, basis, width: 2 * SPARE, gram: GramSvd::default() }
    }

    /// One warm-started step a call. The triplets become exact only as the operands settle, which suits an
    /// outer iteration that proves its own answer.
    pub fn tracking(seed: u64) -> Self {
        Self::new(Effort::OneStep, seed)
    }

    /// Warm-started steps until the triplets agree with a full SVD's to about ten digits.
    pub fn converged(seed: u64) -> Self {
        Self::new(Effort::UntilConverged, seed)
    }

    /// The randomised SVD: a fresh Gaussian block and two power iterations, every call.
    pub fn randomized(seed: u64) -> Self {
        Self::new(Effort::ThreeColdSteps, seed)
    }

    /// Limits the number of triplets returned.
    pub fn capped(self, max_rank: Option<usize>) -> Self {
        Self { max_rank, gram: self.gram.capped(max_rank), ..self }
    }

    /// Starts from the span of `basis`, which should be near the leading right singular vectors.
    pub fn warm(self, basis: Mat<T>) -> Self {
        Self { width: basis.ncols() + SPARE, basis, ..self }
    }

    /// Cuts the basis to `width` vectors, or fills it with random ones that are orthogonal to it.
    fn fit_basis(&mut self, cols: usize) {
        let kept = if self.basis.nrows() == cols { self.basis.ncols().min(self.width) } else { 0 };
        self.basis.resize_with(cols, self.width, |_, _| T::default());
        if kept < self.width {
            let (old, mut new) = self.basis.split_at_col_mut(kept);
            let fresh: Mat<T> = gaussian(cols, self.width - kept, &mut self.generator);
            let overlap = product(old.as_ref().adjoint(), fresh.as_ref());
            new.copy_from(&fresh - product(old.as_ref(), overlap.as_ref()));
        }
    }

    /// Iterates at the current width. Gives `None` if finishing would cost more than a Gram matrix.
    fn iterate(&mut self, operand: &dyn Operand<T>, cutoff: f64) -> Result<Option<LowRank<T>>> {
        let (rows, cols) = operand.shape();
        self.fit_basis(cols);
        let mut image = operand.times(self.basis.as_ref());
        let affordable = if operand.dense().is_some() { 3 + rows.min(cols) / self.width } else { 1000 };
        for step in 1..=affordable {
            let triplets = project(operand, image.as_ref(), cutoff)?;
            let rank = count_above(&triplets.s, cutoff, self.max_rank);
            let enough = match self.effort {
                Effort::OneStep => true,
                Effort::ThreeColdSteps => step == 3,
                Effort::UntilConverged => false,
            };
            if enough || triplets.rank() == 0 || rank + MIN_SPARE > self.width {
                return Ok(Some(triplets));
            }
            image = operand.times(triplets.v.as_ref());
            if self.effort == Effort::UntilConverged && self.has_converged(&triplets, &image, cutoff) {
                return Ok(Some(triplets));
            }
        }
        Ok(None)
    }

    /// Whether the triplets above the cutoff are accurate, and the next one is safely below it.
    fn has_converged(&self, triplets: &LowRank<T>, image: &Mat<T>, cutoff: f64) -> bool {
        let rank = count_above(&triplets.s, cutoff, self.max_rank);
        let residuals = image - triplets.weighted_u();
        let residual = |j: usize| norm(residuals.subcols(j, 1));
        let allowed = TOLERANCE.max(30.0 * T::EPSILON) * triplets.s[0];
        let complete = Some(rank) == self.max_rank
            || triplets.s.get(rank).is_none_or(|next| next + residual(rank) <= cutoff + allowed);
        complete && (0..rank).all(|j| residual(j) <= allowed)
    }
}

/// The triplets of the operand once it is projected on the span of `image`, without the null ones.
fn project<T: Scalar>(operand: &dyn Operand<T>, image: MatRef<T>, cutoff: f64) -> Result<LowRank<T>> {
    let left = orthonormalize(image);
    let right = operand.adjoint_times(left.as_ref());
    let eigen = Eigen::new(gram(right.transpose()).as_ref())?;
    let largest = eigen.values[0].max(0.0).sqrt();
    let mut small = if largest > DOUBLE_RANGE * cutoff {
        thin_svd(right.as_ref())?.into_adjoint()
    } else {
        let values = eigen.values.iter().map(|square| square.sqrt());
        let s: Vec<f64> = values.take_while(|&value| value > 1e-2 * largest / DOUBLE_RANGE).collect();
        let u: Mat<T> = crate::map(eigen.vectors.subcols(0, s.len()), |x| x.conjugate().cast());
        let mut to_right: Mat<T> = cast(u.as_ref());
        scale_columns(&mut to_right, s.iter().map(|value| value.recip()));
        LowRank { u, s, v: product(right.as_ref(), to_right.as_ref()) }
    };
    small.u = product(left.as_ref(), small.u.as_ref());
    Ok(small)
}

impl<T: Scalar> SvdEngine<T> for SubspaceSvd<T> {
    fn above(&mut self, operand: &dyn Operand<T>, cutoff: f64, out: &mut LowRank<T>) -> Result<()> {
        let (rows, cols) = operand.shape();
        let is_narrow = |width: usize| 3 * width <= rows.min(cols);
        let widest = self.max_rank.map_or(usize::MAX, |rank| rank.saturating_add(SPARE));
        if self.effort == Effort::ThreeColdSteps {
            self.basis = Mat::new();
        }
        self.width = self.width.min(widest);
        while is_narrow(self.width) {
            let Some(triplets) = self.iterate(operand, cutoff)? else { break };
            let rank = count_above(&triplets.s, cutoff, self.max_rank);
            self.basis.clone_from(&triplets.v);
            if rank + MIN_SPARE <= self.width {
                self.width = rank + SPARE;
                *out = triplets;
                out.truncate(rank);
                return Ok(());
            }
            self.width = (2 * self.width).min(widest);
        }
        self.gram.above(operand, cutoff, out)?;
        self.width = out.rank() + SPARE;
        if is_narrow(self.width) {
            self.basis.clone_from(&out.v);
        }
        Ok(())
    }
}
