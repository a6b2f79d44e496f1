//! A fit of fixed rank to the inliers.
//!
//! On exact data the splitting finds the rank in a few iterations, but needs hundreds to find the smallest
//! outliers. Alternating between picking inliers and fitting them finds those at a linear rate.

use rankfold_linalg::simd::vectorized;
use rankfold_linalg::statistics::{median, quantile};
use rankfold_linalg::{
    Accum, Dense, LowRank, Mat, MatRef, Result, Scalar, cast, map, multiply, orthonormalize, product,
};

use super::{EXACT, exact_misfit, knob};
use crate::blocks::{over_product, split};
use crate::problem::{Double, Problem};

/// An inner loop that keeps more of its error than this in a step has met noise or a wrong rank.
pub(super) const STALL: f64 = 0.9;
/// Inliers lie within this many times the row's quartile plus the column's: about five deviations.
const CUTOFF: f64 = 8.0;
/// Entries read for each line's lower quartile. A median of so few would fail at 30% outliers.
const SAMPLE: usize = 32;

/// The matrix `left·rightᴴ`, where `left` is orthonormal, and the entries that it was fitted to.
pub(super) struct Refit<D> {
    left: Mat<D>,
    right: Mat<D>,
    /// Whether each entry, in the data's order, is an inlier.
    pub inliers: Vec<bool>,
    /// The step length that makes up for the other entries.
    pub gain: f64,
    /// The size of a typical entry of `L`.
    entry: f64,
    /// The median and the largest of the lines' quartile errors, over `entry`.
    pub typical_misfit: f64,
    worst_misfit: f64,
}

impl<D: Double> Refit<D> {
    /// Refits `start` until every line's misfit is below `target`, or the misfit stops falling.
    pub fn new(problem: &Problem<D>, start: &LowRank<D>, target: f64) -> Self {
        let (rows, cols) = problem.shape();
        let left = orthonormalize(start.u.as_ref());
        let right = product(start.v.as_ref(), product(start.weighted_u().adjoint(), left.as_ref()).as_ref());
        let entry = start.s[start.rank() / 2] * (start.rank() as f64 / (rows * cols) as f64).sqrt();
        let (inliers, unknown) = (vec![false; rows * cols], f64::INFINITY);
        let mut fit =
            Self { left, right, inliers, gain: 1.0, entry, typical_misfit: unknown, worst_misfit: unknown };
        let mut residual = Dense::zeros(rows, cols);
        loop {
            let data = problem.data.view();
            // Each line has its own cutoff, since a common one would disown the lines that converge slowest.
            let by_row = quartiles(data, fit.left.as_ref(), fit.right.as_ref(), problem.coverage, |x| x);
            let by_column = quartiles(
                data.transpose(),
                fit.right.as_ref(),
                fit.left.as_ref(),
                problem.coverage,
                D::conjugate,
            );
            let previous = fit.typical_misfit;
            fit.typical_misfit = median(&mut by_row.clone()).unwrap_or(0.0) / entry;
            fit.worst_misfit = by_row.iter().chain(&by_column).fold(0.0, |worst, &x| x.max(worst)) / entry;
            let floor = entry * fit.typical_misfit.max(target);
            let cutoffs =
                [by_row, by_column].map(|line| line.iter().map(|x| CUTOFF * x.max(floor)).collect());
            fit.pick_inliers(problem, &cutoffs, &mut residual);
            if knob("TRACE", 0.0) > 0.0 {
                eprintln!("refit {:e} {:e} gain {}", fit.typical_misfit, fit.worst_misfit, fit.gain);
            }
            let is_falling = fit.typical_misfit < STALL * previous;
            if fit.worst_misfit < target || !is_falling {
                return fit;
            }
            fit.descend(residual.view());
        }
    }

    /// Marks the inliers, and writes their errors to `residual` with zeros elsewhere.
    fn pick_inliers(
        &mut self,
        problem: &Problem<D>,
        [by_row, by_column]: &[Vec<f64>; 2],
        residual: &mut [D::Single],
    ) {
        let rows = by_row.len();
        let arrays = split(residual, rows).zip(split(&mut self.inliers, rows));
        let counts = over_product(
            (self.left.as_ref(), self.right.as_ref()),
            arrays,
            |columns, fit, (residual, inliers)| {
                let data = problem.columns(&columns);
                vectorized(
                    #[inline(always)]
                    || {
                        for (j, &cutoff) in by_column[columns].iter().enumerate() {
                            let (data, fit) = (&data[j * rows..][..rows], &fit[j * rows..][..rows]);
                            let (residual, inliers) =
                                (&mut residual[j * rows..][..rows], &mut inliers[j * rows..][..rows]);
                            for i in 0..rows {
                                let error = data[i] - fit[i];
                                inliers[i] = error.size() < by_row[i] + cutoff;
                                residual[i] = if inliers[i] { error } else { D::default() }.cast();
                            }
                        }
                        inliers.iter().map(|&inlier| u32::from(inlier)).sum::<u32>()
                    },
                )
            },
        );
        // Keeping a share p of the entries, on a tangent space that takes a share f of the dimensions,
        // leaves eigenvalues centred on p(1 − f) + f(1 − p). No step under two can diverge.
        let kept = counts.into_iter().map(f64::from).sum::<f64>() / self.inliers.len() as f64;
        let tangent = problem.freedom(self.left.ncols()) * problem.coverage;
        self.gain = (kept * (1.0 - tangent) + tangent * (1.0 - kept)).recip().min(knob("GAIN", 1.7));
    }

    /// Adds the residual's projection on the tangent space. The residual is small, so single precision serves.
    fn descend(&mut self, residual: MatRef<D::Single>) {
        let (left, right): (Mat<D::Single>, Mat<D::Single>) =
            (cast(self.left.as_ref()), cast(self.right.as_ref()));
        // With B the right factor, Δleft = (I − left·leftᴴ)·R·B·(BᴴB)⁻¹ and Δright = Rᴴ·left.
        let mut image = product(residual, right.as_ref());
        let along = product(left.adjoint(), image.as_ref());
        multiply(image.as_mut(), Accum::Add, left.as_ref(), along.as_ref(), -1.0);
        let Some(inner) = rankfold_linalg::Cholesky::new(product(self.right.adjoint(), self.right.as_ref()))
        else {
            return;
        };
        let mut inverse = Mat::identity(left.ncols(), left.ncols());
        inner.solve(inverse.as_mut());
        let mut moved = self.left.clone();
        multiply(
            moved.as_mut(),
            Accum::Add,
            cast::<_, D>(image.as_ref()).as_ref(),
            inverse.as_ref(),
            self.gain,
        );
        self.right +=
            map(product(residual.adjoint(), left.as_ref()).as_ref(), |x| x.cast::<D>().times(self.gain));
        self.left = orthonormalize(moved.as_ref());
        self.right = product(self.right.as_ref(), product(moved.adjoint(), self.left.as_ref()).as_ref());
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
        let right = orthonormalize(self.right.as_ref());
        let core = rankfold_linalg::thin_svd(product(self.right.adjoint(), right.as_ref()).as_ref())?;
        let (u, v) = (product(self.left.as_ref(), core.u.as_ref()), product(right.as_ref(), core.v.as_ref()));
        Ok(LowRank { u, s: core.s, v })
    }

    /// The sizes of the inliers' errors, from every `stride`-th entry.
    pub fn inlier_errors(&self, problem: &Problem<D>, stride: usize) -> Vec<f64> {
        let rows = problem.shape().0;
        let blocks = over_product(
            (self.left.as_ref(), self.right.as_ref()),
            std::iter::repeat(()),
            |columns, fit, ()| {
                let entries =
                    problem.columns(&columns).iter().zip(fit).zip(&self.inliers[columns.start * rows..]);
                let kept = entries.step_by(stride).filter(|(_, inlier)| **inlier);
                kept.map(|((&data, &fit), _)| (data - fit).size()).collect::<Vec<_>>()
            },
        );
        blocks.concat()
    }
}

/// The lower quartile of `|read(data) − own·otherᴴ|` in each row, from a sample of the columns.
fn quartiles<D: Double>(
    data: MatRef<D>,
    own: MatRef<D>,
    other: MatRef<D>,
    coverage: f64,
    read: fn(D) -> D,
) -> Vec<f64> {
    let count = ((SAMPLE as f64 / coverage) as usize).min(data.ncols());
    let sampled: Vec<usize> = (0..count).map(|k| k * data.ncols() / count).collect();
    let partners = Mat::from_fn(count, other.ncols(), |k, j| other[(sampled[k], j)].conjugate());
    let fit = product(partners.as_ref(), own.transpose());
    let mut errors = Vec::with_capacity(count);
    let quartile = |i: usize| {
        let sizes =
            sampled.iter().zip(fit.col_as_slice(i)).map(|(&j, &fit)| (read(data[(i, j)]) - fit).size());
        errors.clear();
        errors.extend(sizes.filter(|size| !size.is_nan()));
        quantile(&mut errors, 0.25).unwrap_or(0.0)
    };
    (0..data.nrows()).map(quartile).collect()
}
