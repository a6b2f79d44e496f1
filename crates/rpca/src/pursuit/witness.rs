//! A multiplier that proves an exact refit optimal.
//!
//! With `L = U·Σ·Vᴴ`, optimality needs `Y·V = U`, `Yᴴ·U = V`, `Y = λ·sign(S)` on the outliers and `|Y| ≤ λ`
//! on the inliers. Projected gradient steps on the inliers' entries seek that, and the certificate judges it.

use rankfold_linalg::faer::concat;
use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{Accum, Dense, LowRank, Mat, Real, Scalar, multiply, norm, product};

use super::refit::{Refit, STALL};
use super::sweep::narrowed;
use crate::blocks::{over_fit, over_product, split};
use crate::problem::{Double, Problem};

/// Corrects the guess `y` until the conditions hold to `tol`, or gives `None` if they will not.
pub(super) fn witness<D: Double, W: Scalar>(
    problem: &Problem<D>,
    (refit, fit): (&Refit<D>, &LowRank<D>),
    mut y: Dense<W>,
    tol: f64,
) -> Option<Dense<W>> {
    let (rows, limit) = (problem.shape().0, W::Real::narrow(problem.lambda));
    over_fit(fit, split(&mut y, rows), |columns, fit, y| {
        let entries = problem.columns(&columns).iter().zip(fit).zip(&refit.inliers[columns.start * rows..]);
        vectorized(
            #[inline(always)]
            || {
                for (y, ((&data, &fit), &inlier)) in y.iter_mut().zip(entries) {
                    let error = data - fit;
                    let pinned = narrowed(error.times(problem.lambda / error.size()).or_zero());
                    *y = if inlier { *y } else { pinned };
                }
            },
        );
    });

    let LowRank { u, v, .. } = fit.cast::<W>();
    let gain = W::Real::narrow(refit.gain);
    let mut previous = f64::INFINITY;
    loop {
        let mut left_defect = &u - product(y.view(), v.as_ref());
        let right_defect = &v - product(y.view().adjoint(), u.as_ref());
        // Both hold the defect along U and V, so one gives it up.
        let shared = product(u.adjoint(), left_defect.as_ref());
        multiply(left_defect.as_mut(), Accum::Add, u.as_ref(), shared.as_ref(), -1.0);
        // The spectral norm exceeds one by the shared defect, but only by the square of the rest.
        let sides =
            norm(left_defect.as_ref()).hypot(norm(right_defect.as_ref())) / (fit.rank() as f64).sqrt();
        let excess = 2.0 * norm(shared.as_ref()) / (fit.rank() as f64).sqrt() + 10.0 * sides * sides;
        if super::knob("TRACE", 0.0) > 0.0 {
            eprintln!("witness {sides:e} {excess:e}");
        }
        if excess < tol / 5.0 {
            return Some(y);
        }
        let is_falling = sides < STALL * previous;
        if !is_falling {
            return None;
        }
        previous = sides;

        let (left, right): (Mat<W>, Mat<W>) = (concat![[left_defect, u]], concat![[v, right_defect]]);
        over_product((left.as_ref(), right.as_ref()), split(&mut y, rows), |columns, correction, y| {
            let entries = correction.iter().zip(&refit.inliers[columns.start * rows..]);
            vectorized(
                #[inline(always)]
                || {
                    for (y, (&correction, &inlier)) in y.iter_mut().zip(entries) {
                        let corrected = (*y + correction.times(gain)).clip(limit);
                        *y = if inlier { corrected } else { *y };
                    }
                },
            );
        });
    }
}
