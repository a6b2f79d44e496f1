//! The quadratic model of a Newton step, under non-negativity.

use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{Cholesky, Mat};

use crate::dense::add_to_diagonal;

/// Sweeps settle a well-conditioned step in fewer than this, and cost less than one factorisation.
const MAX_SWEEPS: usize = 15;
/// On the squared change of a sweep, relative to the first. Looser would let a crawl pass for convergence.
const SWEEP_TOLERANCE: f64 = 1e-8;

/// `½·dᵀ·hessian·d − pullᵀ·d`, under `start + d ≥ 0`. The Hessian has a unit diagonal.
pub(super) struct Quadratic {
    pub hessian: Mat<f64>,
    pub pull: Vec<f64>,
    pub start: Vec<f64>,
}

impl Quadratic {
    /// `start + d` near the minimum, with `ridge` added to the diagonal; `None` if that cannot be factored.
    ///
    /// On unlike atoms a few sweeps settle it. Otherwise it pivots in blocks: it frees all that wants to grow,
    /// then pins all that turns negative until nothing does. The next Newton step frees a wrong pin.
    pub fn minimize(&self, ridge: f64) -> Option<Vec<f64>> {
        let (mut point, mut slope) = (self.start.clone(), self.pull.clone());
        if self.sweep(&mut point, &mut slope, ridge) {
            return Some(point);
        }
        let (mut free, mut pinned): (Vec<usize>, Vec<usize>) =
            (0..point.len()).partition(|&i| point[i] > 0.0 || slope[i] > 0.0);
        let mut pull = self.pull.clone();
        loop {
            for i in pinned.into_iter().filter(|&i| self.start[i] > 0.0) {
                pull.iter_mut().zip(self.hessian.col_as_slice(i)).for_each(|(p, h)| *p += h * self.start[i]);
            }
            let mut block = Mat::zeros(free.len(), free.len());
            for (k, &j) in free.iter().enumerate() {
                let column = self.hessian.col_as_slice(j);
                block.col_as_slice_mut(k)[k..].iter_mut().zip(&free[k..]).for_each(|(b, &i)| *b = column[i]);
            }
            add_to_diagonal(&mut block, ridge);
            let mut step = Mat::from_fn(free.len(), 1, |k, _| pull[free[k]]);
            Cholesky::new(block)?.solve(step.as_mut());
            point.fill(0.0);
            free.iter().zip(step.col_as_slice(0)).for_each(|(&i, step)| point[i] = self.start[i] + step);
            (free, pinned) = free.iter().partition(|&&i| point[i] >= 0.0);
            if pinned.is_empty() {
                return Some(point);
            }
        }
    }

    /// Coordinate descent on the point and its downhill slope. Says whether it settled.
    fn sweep(&self, point: &mut [f64], slope: &mut [f64], ridge: f64) -> bool {
        let (mut first_change, gain) = (None, (1.0 + ridge).recip());
        vectorized(
            #[inline(always)]
            || {
                for _ in 0..MAX_SWEEPS {
                    let mut change = 0.0;
                    for i in 0..point.len() {
                        let step = (slope[i] * gain).max(-point[i]);
                        if step != 0.0 {
                            point[i] += step;
                            slope[i] -= step * ridge;
                            slope
                                .iter_mut()
                                .zip(self.hessian.col_as_slice(i))
                                .for_each(|(s, h)| *s -= step * h);
                            change += step * step;
                        }
                    }
                    if change <= SWEEP_TOLERANCE * *first_change.get_or_insert(change) {
                        return true;
                    }
                }
                false
            },
        )
    }
}
