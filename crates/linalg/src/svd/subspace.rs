//! The leading singular triplets by block subspace iteration.

use faer::{Mat, MatRef};

use super::gram::DOUBLE_RANGE;
use super::{GramSvd, Operand, SvdEngine, count_above};
use crate::decompose::inverse_factor;
use crate::random::{Generator, gaussian, seeded};
use crate::{
    Eigen, LowRank, Result, Scalar, cast, gram, norm, orthonormalize, product, scale_columns, thin_svd,
};

/// Vectors tracked beyond the rank, so that a singular value is seen before it crosses the cutoff.
const SPARE: usize = 10;
/// With fewer spare vectors than this below the cutoff, the block is too narrow to trust.
const MIN_SPARE: usize = 3;
/// The ratio of neighbouring singular values that sets those after it apart as small.
const DROP: f64 = 1.6;
/// The residual, relative to the largest value, at which [`SubspaceSvd::converged`] accepts a triplet.
const TOLERANCE: f64 = 1e-10;
/// The most rounding in the largest singular value, over the cutoff, at which [`quick_step`] is accurate.
const QUICK_ROUNDING: f64 = 4e-3;

/// How hard the engine works on each operand.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Effort {
    OneStep,
    UntilConverged,
    ThreeColdSteps,
}

/// An engine that multiplies the operand by a block a little wider than the rank, so that it costs
/// `O(rows·cols·rank)`. Once the block is two fifths as wide as the matrix, it hands over to [`GramSvd`].
#[derive(Debug, Clone)]
pub struct SubspaceSvd<T> {
    effort: Effort,
    max_rank: Option<usize>,
    generator: Generator,
    /// Spans the last operand's leading left singular vectors.
    basis: Mat<T>,
    /// The last operand's largest singular value, or infinity before the first.
    largest: f64,
    /// How many vectors the next block should have.
    width: usize,
    gram: GramSvd<T>,
}

impl<T: Scalar> SubspaceSvd<T> {
    fn new(effort: Effort, seed: u64) -> Self {
        let (generator, basis, gram) = (seeded(seed), Mat::new(), GramSvd::default());
        Self { effort, max_rank: None, generator, basis, largest: f64::INFINITY, width: 2 * SPARE, gram }
    }

    /// One warm-started step a call. The triplets become exact only as the operands settle, which suits an
    /// outer iteration that proves its own answer. It is quickest on a wide operand.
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

    /// Starts from the span of `basis`, which should be near the leading left singular vectors.
    pub fn warm(self, basis: Mat<T>) -> Self {
        Self { width: basis.ncols() + SPARE, basis, ..self }
    }

    /// Makes the next call start afresh from the whole spectrum, as it should if the rank is about to leap.
    pub fn expect_any_rank(&mut self) {
        self.width = usize::MAX / 8;
    }

    /// Cuts the basis to `width` vectors, or fills it with random ones that are orthogonal to it.
    fn fit_basis(&mut self, rows: usize) {
        let kept = if self.basis.nrows() == rows { self.basis.ncols().min(self.width) } else { 0 };
        self.basis.resize_with(rows, self.width, |_, _| T::default());
        if kept < self.width {
            let (old, mut new) = self.basis.split_at_col_mut(kept);
            let fresh: Mat<T> = gaussian(rows, self.width - kept, &mut self.generator);
            let overlap = product(old.as_ref().adjoint(), fresh.as_ref());
            new.copy_from(&fresh - product(old.as_ref(), overlap.as_ref()));
        }
    }

    /// Iterates at the current width. Gives `None` if finishing would cost more than a Gram matrix. Right
    /// vectors below the cutoff may be left out.
    fn iterate(&mut self, operand: &dyn Operand<T>, cutoff: f64) -> Result<Option<LowRank<T>>> {
        let (rows, cols) = operand.shape();
        self.fit_basis(rows);
        let is_quick = self.effort == Effort::OneStep && self.largest * T::EPSILON < QUICK_ROUNDING * cutoff;
        if let Some(matrix) = operand.dense().filter(|_| is_quick)
            && let Some(triplets) = quick_step(matrix, self.basis.as_ref(), cutoff)?
        {
            return Ok(Some(triplets));
        }
        let mut image = operand.adjoint_times(self.basis.as_ref());
        let affordable = if operand.dense().is_some() { 3 + rows.min(cols) / self.width } else { 1000 };
        for step in 1..=affordable {
            let right = orthonormalize(image.as_ref());
            let mut triplets = narrow_svd(operand.times(right.as_ref()).as_ref(), cutoff)?;
            triplets.v = product(right.as_ref(), triplets.v.as_ref());
            let rank = count_above(&triplets.s, cutoff, self.max_rank);
            let enough = match self.effort {
                Effort::OneStep => true,
                Effort::ThreeColdSteps => step == 3,
                Effort::UntilConverged => false,
            };
            if enough || triplets.rank() == 0 || rank + MIN_SPARE > self.width {
                return Ok(Some(triplets));
            }
            image = operand.adjoint_times(triplets.u.as_ref());
            if self.effort == Effort::UntilConverged && self.has_converged(&triplets, &image, cutoff) {
                return Ok(Some(triplets));
            }
        }
        Ok(None)
    }

    /// Whether the triplets above the cutoff are accurate, and the next one is safely below it.
    fn has_converged(&self, triplets: &LowRank<T>, image: &Mat<T>, cutoff: f64) -> bool {
        let rank = count_above(&triplets.s, cutoff, self.max_rank);
        let mut expected = triplets.v.clone();
        scale_columns(&mut expected, triplets.s.iter().copied());
        let residuals = image - expected;
        let residual = |j: usize| norm(residuals.subcols(j, 1));
        let allowed = TOLERANCE.max(30.0 * T::EPSILON) * triplets.s[0];
        let complete = Some(rank) == self.max_rank
            || triplets.s.get(rank).is_none_or(|next| next + residual(rank) <= cutoff + allowed);
        complete && (0..rank).all(|j| residual(j) <= allowed)
    }
}

/// One step that never orthonormalises the long block `B = Aᴴ·basis`, since `BᴴB = basisᴴ·(A·B)` comes with the
/// product that the step needs anyway. Gives `None` unless the columns of `B` are clearly independent.
fn quick_step<T: Scalar>(matrix: MatRef<T>, basis: MatRef<T>, cutoff: f64) -> Result<Option<LowRank<T>>> {
    let long = product(basis.adjoint(), matrix);
    let short: Mat<T::Double> = cast(product(matrix, long.adjoint()).as_ref());
    // This way round, the lower triangle comes from the columns of the smaller values, which are rounded less.
    let inner = product(short.adjoint(), cast::<T, T::Double>(basis).as_ref());
    let Some(inverse) = inverse_factor(&inner) else { return Ok(None) };
    let small = narrow_svd(product(short.as_ref(), inverse.adjoint()).as_ref(), cutoff)?;
    let above = small.v.subcols(0, count_above(&small.s, cutoff, None));
    let v = product(long.adjoint(), cast::<_, T>(product(inverse.adjoint(), above).as_ref()).as_ref());
    Ok(Some(LowRank { u: cast(small.u.as_ref()), s: small.s, v }))
}

/// The SVD of a block of few columns, without its null triplets.
fn narrow_svd<T: Scalar>(block: MatRef<T>, cutoff: f64) -> Result<LowRank<T>> {
    let eigen = Eigen::new(gram(block.transpose()).as_ref())?;
    let largest = eigen.values[0].max(0.0).sqrt();
    if largest > DOUBLE_RANGE * cutoff {
        return thin_svd(block);
    }
    let values = eigen.values.iter().map(|square| square.sqrt());
    let s: Vec<f64> = values.take_while(|&value| value > 1e-2 * largest / DOUBLE_RANGE).collect();
    let v: Mat<T> = crate::map(eigen.vectors.subcols(0, s.len()), |x| x.conjugate().cast());
    let mut to_left = v.clone();
    scale_columns(&mut to_left, s.iter().map(|value| value.recip()));
    Ok(LowRank { u: product(block, to_left.as_ref()), s, v })
}

impl<T: Scalar> SvdEngine<T> for SubspaceSvd<T> {
    fn above(&mut self, operand: &dyn Operand<T>, cutoff: f64, out: &mut LowRank<T>) -> Result<()> {
        let (rows, cols) = operand.shape();
        let widest = self.max_rank.map_or(usize::MAX, |rank| rank.saturating_add(SPARE));
        if self.effort == Effort::ThreeColdSteps {
            self.basis = Mat::new();
        }
        self.width = self.width.min(widest);
        while 5 * self.width <= 2 * rows.min(cols) {
            let Some(triplets) = self.iterate(operand, cutoff)? else { break };
            let rank = count_above(&triplets.s, cutoff, self.max_rank);
            self.basis.clone_from(&triplets.u);
            self.largest = triplets.s.first().copied().unwrap_or(0.0);
            let has_room = rank + MIN_SPARE <= self.width;
            // A crowd of small values above the cutoff is often gone by the next call, so they can wait for it.
            let can_wait =
                self.effort == Effort::OneStep && triplets.s.windows(2).any(|pair| pair[0] > DROP * pair[1]);
            if has_room || can_wait {
                self.width = if has_room { rank + SPARE } else { 2 * self.width };
                *out = triplets;
                out.truncate(rank);
                return Ok(());
            }
            self.width = (2 * self.width).min(widest);
        }
        self.gram.above(operand, cutoff, out)?;
        self.width = out.rank() + SPARE;
        self.basis.clone_from(&out.u);
        Ok(())
    }
}
