//! A fit of fixed rank to the inliers.
//!
//! On exact data the splitting finds the rank in a few iterations, but needs hundreds to find the smallest
//! outliers. Alternating between picking inliers and fitting them finds those at a linear rate.

use rankfold_linalg::simd::vectorized;
use rankfold_linalg::statistics::median;
use rankfold_linalg::{
    Cholesky, Dense, Double, LowRank, Mat, MatRef, Operand, Real, Result, Scalar, cast, map, orthonormalize,
    product, thin_svd,
};

use super::quartiles::Samples;
use super::sweep::narrowed;
use super::{EXACT, exact_misfit};
use crate::blocks::{over_product, split};
use crate::problem::Problem;

/// An inner loop that keeps more of its error than this in a step has met noise or a wrong rank.
pub(super) const STALL: f64 = 0.9;
/// A typical misfit this small marks the data as exact, even while some lines lag.
pub(super) const NEARLY_EXACT: f64 = 1e-5;
/// Inliers lie within this many times the row's quartile plus the column's: about five deviations.
const CUTOFF: f64 = 8.0;
/// A column lags if its quartile is this many times the typical one.
const LAGGING: f64 = 8.0;
/// The longest step without momentum. One of two could diverge.
const MAX_GAIN: f64 = 1.7;
/// While the errors exceed this share of the fit's entries, single precision resolves them.
const SINGLE_ERRORS: f64 = 3e-6;

/// The step length and momentum of a descent on the inliers alone.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    pub gain: f64,
    pub momentum: f64,
}

impl Pace {
    /// Keeping a random share `p` of the entries, on a tangent space that takes a share `f` of the dimensions,
    /// leaves eigenvalues between `(√(p(1 − f)) ± √(f(1 − p)))²`. This is the heavy-ball method for that
    /// range, held short of where it would diverge on any other.
    fn new(kept: f64, tangent: f64) -> Self {
        let (signal, leak) = (kept * (1.0 - tangent), tangent * (1.0 - kept));
        let momentum = (leak / signal).clamp(0.0, 0.5);
        Self { gain: signal.recip().min(MAX_GAIN * (1.0 + momentum)), momentum }
    }
}

/// The matrix `left·rightᴴ`, where `right` is orthonormal, and the entries that it was fitted to.
pub(super) struct Refit<D> {
    left: Mat<D>,
    right: Mat<D>,
    /// Whether each entry, in the data's order, is an inlier.
    pub inliers: Vec<bool>,
    pub pace: Pace,
    /// The size of a typical entry of `L`, leaving aside an offset.
    entry: f64,
    /// The median and the largest of the lines' quartile errors, over `entry`.
    pub typical_misfit: f64,
    worst_misfit: f64,
}

impl<D: Double> Refit<D> {
    /// Refits `start` until every line's misfit is below `target`, or the misfit stops falling.
    pub fn new(problem: &Problem<D>, samples: &Samples<D>, start: &LowRank<D>, target: f64) -> Self {
        let (rows, cols) = problem.shape();
        let size = ((rows * cols) as f64).sqrt();
        let mut fit = Self {
            left: start.weighted_u(),
            right: start.v.clone(),
            inliers: vec![false; rows * cols],
            pace: Pace { gain: 1.0, momentum: 0.0 },
            entry: start.s[start.rank() / 2] * (start.rank() as f64).sqrt() / size,
            typical_misfit: f64::INFINITY,
            worst_misfit: f64::INFINITY,
        };
        let single_floor = SINGLE_ERRORS * rankfold_linalg::norm(fit.left.as_ref()) / size;
        let mut push = Dense::zeros(rows, cols);
        loop {
            // Each line has its own cutoff, since a common one would disown the lines that converge slowest.
            let by_row = samples.by_row(&fit.left, &fit.right);
            let by_column = samples.by_column(&fit.left, &fit.right);
            let (last_typical, last_worst) = (fit.typical_misfit, fit.worst_misfit);
            fit.typical_misfit = median(&mut by_row.clone()).unwrap_or(0.0) / fit.entry;
            fit.worst_misfit =
                by_row.iter().chain(&by_column).fold(0.0, |worst, &x| x.max(worst)) / fit.entry;
            let is_falling = fit.typical_misfit < STALL * last_typical
                || (fit.typical_misfit < NEARLY_EXACT && fit.worst_misfit < STALL * last_worst);
            if last_typical.is_finite() && (fit.worst_misfit < target || !is_falling) {
                return fit;
            }
            let floor = fit.entry * fit.typical_misfit.max(target);
            let mut laggards: Vec<usize> = (0..cols).filter(|&j| by_column[j] > LAGGING * floor).collect();
            // Beyond this many, solving for them would cost more than the step.
            if laggards.len() * start.rank() > cols {
                laggards.clear();
            }
            let cutoffs =
                [by_row, by_column].map(|line| line.iter().map(|x| CUTOFF * x.max(floor)).collect());
            if floor > single_floor {
                fit.pick_inliers::<D::Single>(problem, &cutoffs, &mut push);
            } else {
                fit.pick_inliers::<D>(problem, &cutoffs, &mut push);
            }
            laggards.iter().for_each(|j| push[j * rows..][..rows].fill(Default::default()));
            fit.descend(problem, push.view(), &laggards);
        }
    }

    /// Marks the inliers, in precision `W`. `push` becomes their errors plus its own momentum.
    fn pick_inliers<W: Scalar>(
        &mut self,
        problem: &Problem<D>,
        cutoffs: &[Vec<f64>; 2],
        push: &mut [D::Single],
    ) {
        let [by_row, by_column] =
            cutoffs.each_ref().map(|line| line.iter().map(|&x| W::Real::narrow(x)).collect::<Vec<_>>());
        let (rows, momentum) = (by_row.len(), self.pace.momentum as f32);
        let (left, right) = (cast::<D, W>(self.left.as_ref()), cast::<D, W>(self.right.as_ref()));
        let arrays = split(push, rows).zip(split(&mut self.inliers, rows));
        let counts =
            over_product((left.as_ref(), right.as_ref()), arrays, |columns, fit, (push, inliers)| {
                let inputs =
                    problem.columns(&columns).chunks(rows).zip(fit.chunks(rows)).zip(&by_column[columns]);
                let outputs = push.chunks_mut(rows).zip(inliers.chunks_mut(rows));
                vectorized(
                    #[inline(always)]
                    || {
                        let mut count = 0;
                        for (((data, fit), &cutoff), outputs) in inputs.zip(outputs) {
                            count +=
                                pick_in_column((data, fit), (&by_row, cutoff), outputs, momentum) as usize;
                        }
                        count
                    },
                )
            });
        let kept = counts.iter().sum::<usize>() as f64 / self.inliers.len() as f64;
        self.pace = Pace::new(kept, problem.freedom(self.left.ncols()) * problem.coverage);
    }

    /// One step of subspace iteration on `L + gain·push`. The push is small, so single precision serves for it.
    ///
    /// Among many short columns, a few have inliers so ill-placed that such steps would be slow. Those `laggards`
    /// are fitted outright.
    fn descend(&mut self, problem: &Problem<D>, push: MatRef<D::Single>, laggards: &[usize]) {
        let plus = |pushed: Mat<D::Single>, [outer, inner]: [&Mat<D>; 2], basis: &Mat<D>| {
            let moved = map(pushed.as_ref(), |x| x.cast::<D>().times(self.pace.gain));
            moved + product(outer.as_ref(), product(inner.adjoint(), basis.as_ref()).as_ref())
        };
        let basis = orthonormalize(self.left.as_ref());
        let mut right =
            plus(push.adjoint_times(cast(basis.as_ref()).as_ref()), [&self.right, &self.left], &basis);
        for &j in laggards {
            if let Some(coefficients) = self.fit_column(problem, &basis, j) {
                right.subrows_mut(j, 1).copy_from(coefficients.adjoint());
            }
        }
        let basis = orthonormalize(right.as_ref());
        self.left = plus(push.times(cast(basis.as_ref()).as_ref()), [&self.left, &self.right], &basis);
        self.right = basis;
    }

    /// The least-squares coefficients of one column's inliers on `basis`, if they determine them.
    fn fit_column(&self, problem: &Problem<D>, basis: &Mat<D>, j: usize) -> Option<Mat<D>> {
        let (rows, data) = (basis.nrows(), problem.columns(&(j..j + 1)));
        let kept: Vec<usize> = (0..rows).filter(|i| self.inliers[j * rows + i]).collect();
        let design = Mat::from_fn(kept.len(), basis.ncols(), |i, k| basis[(kept[i], k)]);
        let known = Mat::from_fn(kept.len(), 1, |i, _| data[kept[i]]);
        let mut coefficients = product(design.adjoint(), known.as_ref());
        let factor = Cholesky::new(product(design.adjoint(), design.as_ref()));
        factor.filter(|_| kept.len() >= 2 * basis.ncols())?.solve(coefficients.as_mut());
        Some(coefficients)
    }

    /// Whether the inliers fit to about the accuracy that exact data allows.
    pub fn is_exact(&self, problem: &Problem<D>) -> bool {
        self.worst_misfit < 10.0 * exact_misfit(problem)
    }

    /// A size that the errors of the inliers do not reach.
    pub fn negligible(&self) -> f64 {
        2.0 * CUTOFF * self.entry * self.worst_misfit.max(EXACT)
    }

    /// The fit as singular factors.
    pub fn factors(&self) -> Result<LowRank<D>> {
        let basis = orthonormalize(self.left.as_ref());
        let core = thin_svd(product(basis.adjoint(), self.left.as_ref()).as_ref())?;
        let (u, v) =
            (product(basis.as_ref(), core.u.as_ref()), product(self.right.as_ref(), core.v.as_ref()));
        Ok(LowRank { u, s: core.s, v })
    }

    /// The sizes of the inliers' errors, from every `stride`-th entry.
    pub fn inlier_errors(&self, problem: &Problem<D>, stride: usize) -> Vec<f64> {
        let (rows, factors) = (problem.shape().0, (self.left.as_ref(), self.right.as_ref()));
        let blocks = over_product(factors, std::iter::repeat(()), |columns, fit, ()| {
            let entries =
                problem.columns(&columns).iter().zip(fit).zip(&self.inliers[columns.start * rows..]);
            let kept = entries.step_by(stride).filter(|(_, inlier)| **inlier);
            kept.map(|((&data, &fit), _)| (data - fit).size()).collect::<Vec<_>>()
        });
        blocks.concat()
    }
}

/// Returns how many inliers the column has.
#[inline(always)]
fn pick_in_column<D: Double, W: Scalar>(
    (data, fit): (&[D], &[W]),
    (row_cutoffs, cutoff): (&[W::Real], W::Real),
    (push, inliers): (&mut [D::Single], &mut [bool]),
    momentum: f32,
) -> u32 {
    let mut count = 0;
    for (((&data, &fit), &row_cutoff), (push, inlier)) in
        data.iter().zip(fit).zip(row_cutoffs).zip(push.iter_mut().zip(inliers))
    {
        let error = narrowed::<D, W>(data) - fit;
        let is_inlier = error.size() < row_cutoff + cutoff;
        let pushed = error.cast::<D::Single>() + push.times(momentum);
        (*push, *inlier) = (if is_inlier { pushed } else { Default::default() }, is_inlier);
        count += u32::from(is_inlier);
    }
    count
}
