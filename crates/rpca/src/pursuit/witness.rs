//! A multiplier that proves an exact refit optimal.
//!
//! With `L = U·Σ·Vᴴ`, optimality needs `Y·V = U`, `Yᴴ·U = V`, `Y = λ·sign(S)` on the outliers and `|Y| ≤ λ`
//! on the inliers. Projected gradient steps on the inliers' entries seek that, and the certificate judges it.

use rankfold_linalg::faer::concat;
use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{Accum, Dense, Double, LowRank, Mat, Real, Scalar, map, multiply, norm, product};

use super::refit::{Pace, Refit, STALL};
use super::sweep::narrowed;
use crate::blocks::{over_fit, over_product, split};
use crate::problem::Problem;

/// Corrects the guess `y` until the conditions hold to `tol`, or gives `None` if they will not.
pub(super) fn witness<D: Double, W: Scalar>(
    problem: &Problem<D>,
    (refit, fit): (&Refit<D>, &LowRank<D>),
    mut y: Dense<W>,
    tol: f64,
) -> Option<Dense<W>> {
    let (rows, limit) = (problem.shape().0, W::Real::narrow(problem.lambda));
    let fit = fit.cast::<W>();
    over_fit(&fit, split(&mut y, rows), |columns, fit, y| {
        let entries = problem.columns(&columns).iter().zip(fit).zip(&refit.inliers[columns.start * rows..]);
        vectorized(
            #[inline(always)]
            move || {
                for (y, ((&data, &fit), &inlier)) in y.iter_mut().zip(entries) {
                    let error = narrowed::<D, W>(data) - fit;
                    let pinned = error.times(limit / error.size()).or_zero();
                    *y = if inlier { *y } else { pinned };
                }
            },
        );
    });

    let (rank, LowRank { u, v, .. }) = (fit.rank(), fit);
    let Pace { gain, momentum } = refit.pace;
    // The correction is left·rightᴴ = [left push, U]·[V, right push]ᴴ.
    let mut left: Mat<W> = concat![[Mat::<W>::zeros(rows, rank), u]];
    let mut right: Mat<W> = concat![[v, Mat::<W>::zeros(v.nrows(), rank)]];
    let (mut last_sides, mut last_excess) = (f64::INFINITY, 0.0);
    loop {
        let mut left_defect = &u - product(y.view(), v.as_ref());
        let right_defect = &v - product(y.view().adjoint(), u.as_ref());
        // Both hold the defect along U and V, so one gives it up.
        let shared = product(u.adjoint(), left_defect.as_ref());
        multiply(left_defect.as_mut(), Accum::Add, u.as_ref(), shared.as_ref(), -1.0);
        // The spectral norm exceeds one by the shared defect, but only by the square of the rest.
        let sides = norm(left_defect.as_ref()).hypot(norm(right_defect.as_ref())) / (rank as f64).sqrt();
        let excess = 2.0 * norm(shared.as_ref()) / (rank as f64).sqrt() + 10.0 * sides * sides;
        let is_falling = sides < STALL * last_sides;
        if excess < tol / 5.0 || !is_falling {
            return (excess < tol / 2.0).then_some(y);
        }

        for (mut push, defect) in
            [(left.subcols_mut(0, rank), left_defect), (right.subcols_mut(rank, rank), right_defect)]
        {
            push.copy_from(map(push.as_ref(), |x| x.times(Real::narrow(momentum))) + defect);
        }
        over_product((left.as_ref(), right.as_ref()), split(&mut y, rows), |columns, correction, y| {
            let (entries, gain) =
                (correction.iter().zip(&refit.inliers[columns.start * rows..]), W::Real::narrow(gain));
            vectorized(
                #[inline(always)]
                move || {
                    for (y, (&correction, &inlier)) in y.iter_mut().zip(entries) {
                        let weight = if inlier { gain } else { W::Real::default() };
                        *y = (*y + correction.times(weight)).clip(limit);
                    }
                },
            );
        });
        // If that correction did as well as the one before, it was the last that is needed.
        if excess * excess < last_excess * tol / 7.0 {
            return Some(y);
        }
        (last_sides, last_excess) = (sides, excess);
    }
}
