//! Coordinate descent over rows, at the speed of matrix products. It suits many atoms that are unalike.
//!
//! One product gives a block of atoms their correlations, the block's own Gram matrix keeps those current
//! while its rows are updated in turn, and a second product brings the residual up to date.

use rankfold_linalg::simd::{dot, vectorized};
use rankfold_linalg::{Accum, Double, Mat, multiply, product};

use super::scaled::Fit;
use super::working_set::Goal;
use crate::dense::{column_norms, largest};

/// Atoms in a block.
const BLOCK: usize = 32;
/// Sweeps between two looks at the gap, each of which costs half a sweep.
const SWEEPS_PER_CHECK: usize = 3;
/// Over-relaxation. Any value below two still descends.
const RELAXATION: f64 = 1.2;
/// Newton's method would cut the gap tenfold in about this many steps. Sweeps give up when they cost more.
const NEWTON_STEPS_PER_DECADE: f64 = 3.0;
/// The most checks in a round, so that limits and interruptions are noticed.
const MAX_CHECKS: usize = 40;

pub(super) struct Sweeps<'a, T> {
    atoms: &'a Mat<T>,
    data: &'a Mat<T>,
    lambda: f64,
    grams: Vec<Mat<T>>,
    /// How many sweeps a tenfold cut in the gap may take.
    patience: f64,
}

impl<'a, T: Double> Sweeps<'a, T> {
    /// `None` if Newton steps cost so little that sweeps could not beat them.
    pub fn if_cheaper(atoms: &'a Mat<T>, data: &'a Mat<T>, lambda: f64) -> Option<Self> {
        let [sensors, count, vectors] = [atoms.nrows(), atoms.ncols(), data.nrows()].map(|size| size as f64);
        // A product with few vectors is bound by memory, and costs as much as one with eight.
        let sweep = 4.0 * sensors * count * vectors.max(8.0);
        let order = sensors.min(count);
        let newton = sweep + count * (2.0 * order * order + count * (order + vectors));
        let patience = NEWTON_STEPS_PER_DECADE * newton / sweep;
        (patience >= 2.0 * SWEEPS_PER_CHECK as f64 && atoms.ncols() > 2 * BLOCK).then(|| {
            let starts = (0..atoms.ncols()).step_by(BLOCK);
            let blocks = starts.map(|start| atoms.subcols(start, BLOCK.min(atoms.ncols() - start)));
            let grams = blocks.map(|block| product(block.adjoint(), block)).collect();
            Self { atoms, data, lambda, grams, patience }
        })
    }

    /// Improves `fit`, and says whether it did so fast enough to be worth another round.
    pub fn minimize(&self, fit: &mut Fit<T>, goal: Goal) -> bool {
        let first = self.gap(fit);
        let mut is_fast = true;
        for check in 1..=MAX_CHECKS {
            (0..SWEEPS_PER_CHECK).for_each(|_| self.sweep(fit));
            let gap = self.gap(fit);
            if gap <= goal.gap(first) {
                break;
            }
            // The gap can rise at first, so the first check is free.
            is_fast =
                ((check - 1) * SWEEPS_PER_CHECK) as f64 <= self.patience * (first / gap).log10().max(0.5);
            if !is_fast {
                break;
            }
        }
        // The running residual has gathered rounding errors, and the certificate must not.
        *fit = Fit::new(std::mem::replace(&mut fit.x, Mat::new()), self.atoms, self.data);
        is_fast
    }

    fn gap(&self, fit: &Fit<T>) -> f64 {
        let worst = largest(&column_norms(&fit.correlations(self.atoms)));
        fit.certify(self.data, self.lambda, worst).gap.unwrap_or(0.0)
    }

    fn sweep(&self, fit: &mut Fit<T>) {
        let mut work = Mat::zeros(self.data.nrows(), BLOCK);
        for (gram, start) in self.grams.iter().zip((0..).step_by(BLOCK)) {
            let atoms = self.atoms.subcols(start, gram.ncols());
            work.truncate(self.data.nrows(), gram.ncols());
            multiply(work.as_mut(), Accum::Replace, fit.residual.as_ref(), atoms.conjugate(), 1.0);
            self.update_block(gram, &mut work, &mut fit.x, start);
            multiply(fit.residual.as_mut(), Accum::Add, work.as_ref(), atoms.transpose(), -1.0);
        }
    }

    /// Updates a block's rows of `x`. `work` holds their correlations on entry, and their changes on return.
    fn update_block(&self, gram: &Mat<T>, work: &mut Mat<T>, x: &mut Mat<T>, start: usize) {
        let mut target = vec![T::default(); x.nrows()];
        let mut moved: Vec<usize> = Vec::with_capacity(BLOCK);
        vectorized(
            #[inline(always)]
            || {
                for i in 0..gram.ncols() {
                    target.copy_from_slice(work.col_as_slice(i));
                    for &j in &moved {
                        let overlap = gram[(i, j)];
                        target
                            .iter_mut()
                            .zip(work.col_as_slice(j))
                            .for_each(|(t, &change)| *t -= overlap * change);
                    }
                    let (row, step) = (x.col_as_slice_mut(start + i), RELAXATION / gram[(i, i)].re());
                    target.iter_mut().zip(&*row).for_each(|(t, &old)| *t = old + t.times(step));
                    let factor = (1.0 - step * self.lambda / dot(&target, &target).sqrt()).max(0.0);
                    if factor > 0.0 || row.iter().any(|old| *old != T::default()) {
                        moved.push(i);
                    }
                    for ((old, change), t) in row.iter_mut().zip(work.col_as_slice_mut(i)).zip(&target) {
                        let new = t.times(factor);
                        (*change, *old) = (new - *old, new);
                    }
                }
            },
        );
    }
}
