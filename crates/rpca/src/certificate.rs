//! Bounds on the optimum from both sides, computed from the data.
//!
//! Any `L` bounds the minimum from above. Any `Y` with `‖Y‖₂ ≤ 1`, `|Yᵢⱼ| ≤ λ` and zeros at the missing
//! entries bounds it from below by `⟨Y, M⟩ − ν‖Y‖²/2`. Where `L ≥ 0` is required, `Y` has no upper limit.

use std::iter::repeat;

use rankfold_linalg::simd::{accumulate, vectorized};
use rankfold_linalg::{
    Dense, LowRank, Real, Result, Scalar, SubspaceSvd, SvdEngine, norm, spectral_bound, spectral_norm,
    thin_svd,
};

use crate::blocks::{over_fit, split};
use crate::problem::{Double, Problem};

/// Projections of `Y` before it is scaled. Without them a proof takes 40% more iterations.
const REPAIR_ROUNDS: usize = 2;

impl<D: Double> Problem<D> {
    /// The objective at `fit`, or at its positive part where `L ≥ 0` is required.
    pub fn objective(&self, fit: &LowRank<D>) -> Result<f64> {
        let floor = if self.nonnegative { 0.0 } else { f64::NEG_INFINITY };
        let allowed = move |fit: D| D::from_parts(fit.re().at_least(floor), fit.im());
        let loss = self.loss();
        let blocks = over_fit(fit, repeat(()), |columns, fit, ()| {
            let is_clipped = self.nonnegative && fit.iter().any(|entry| entry.re() < 0.0);
            (
                accumulate(self.columns(&columns), fit, |data, fit| loss((data - allowed(fit)).or_zero())),
                is_clipped,
            )
        });
        let nuclear_norm = if blocks.iter().any(|block| block.1) {
            thin_svd(Dense::map(fit.expand().as_ref(), allowed).view())?.nuclear_norm()
        } else {
            // This bounds the nuclear norm from above even where rounding has bent the factors.
            (0..fit.rank()).map(|j| fit.s[j] * norm(fit.u.subcols(j, 1)) * norm(fit.v.subcols(j, 1))).sum()
        };
        Ok(blocks.iter().map(|block| block.0).sum::<f64>() + nuclear_norm)
    }

    /// The loss `h` of an error.
    fn loss(&self) -> impl Fn(D) -> f64 + Copy + use<D> {
        let (lambda, knee) = (self.lambda, self.knee());
        let curvature = if self.nu > 0.0 { 0.5 / self.nu } else { 0.0 };
        move |error: D| {
            let noise = error.size().at_most(knee);
            curvature * noise * noise + lambda * (error.size() - noise)
        }
    }

    /// The nearest value that `Y` may take at an entry of the data.
    #[inline(always)]
    fn confine<W: Scalar>(&self, data: D, y: W) -> W {
        // Rounding to the working precision must not carry the limit past λ.
        let limit = W::Real::narrow(self.lambda * (1.0 - 2.0 * W::EPSILON));
        let confined = if data.is_missing() { W::default() } else { y.clip(limit) };
        if self.nonnegative { W::from_parts(confined.re().at_least(y.re()), y.im()) } else { confined }
    }

    /// Subtracts `excess` from `y`, and confines the result.
    fn subtract_and_confine<W: Scalar>(&self, y: &mut Dense<W>, excess: &LowRank<W>) {
        over_fit(excess, split(y, self.shape().0), |columns, excess, y| {
            vectorized(
                #[inline(always)]
                || {
                    for ((y, &excess), &data) in y.iter_mut().zip(excess).zip(self.columns(&columns)) {
                        *y = self.confine(data, *y - excess);
                    }
                },
            );
        });
    }

    /// Moves `y` towards feasibility, by projecting in turn on the spectral ball and on the box. What exceeds
    /// the ball lies near the singular vectors of `fit`.
    pub fn repair<W: Scalar>(&self, y: &mut Dense<W>, fit: &LowRank<D>) -> Result<()> {
        let mut engine = SubspaceSvd::tracking(0).warm(rankfold_linalg::cast(fit.v.as_ref()));
        let mut excess = LowRank::default();
        for _ in 0..REPAIR_ROUNDS {
            engine.above(&y.view(), 1.0, &mut excess)?;
            excess.map_values(|_, value| value - 1.0);
            self.subtract_and_confine(y, &excess);
        }
        Ok(())
    }

    /// The bound that `y` proves once it is confined and scaled into the spectral ball. A spectral norm
    /// within `tol/4` of one is only confirmed, which is quicker than finding it.
    pub fn lower_bound<W: Scalar>(&self, mut y: Dense<W>, tol: f64) -> Result<f64> {
        let (rows, cols) = self.shape();
        self.subtract_and_confine(&mut y, &LowRank::zeros(rows, cols));
        // On a very wide matrix both cost one Gram matrix, so there is nothing to save.
        let confirmed = (cols < 8 * rows).then(|| spectral_bound(y.view(), 1.0 + tol / 4.0)).flatten();
        let shrink = confirmed.map_or_else(|| spectral_norm(y.view()), Ok)?.max(1.0).recip();
        let (nu, lambda, loss, nonnegative) = (self.nu, self.lambda, self.loss(), self.nonnegative);
        Ok(accumulate(&self.data, &y, |data, y| {
            let y = y.cast::<D>().times(shrink);
            // This is the least of h(M − L) + Y·L, which lies at L = 0 if its free minimiser is negative.
            let is_at_zero = nonnegative & ((y.re() > lambda) | (data.re() < nu * y.re()));
            let least = if is_at_zero { loss(data) } else { y.dot(data) - nu / 2.0 * y.dot(y) };
            if data.is_missing() { 0.0 } else { least }
        }))
    }
}
