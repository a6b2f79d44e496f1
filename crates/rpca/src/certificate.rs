//! Bounds on the optimum from both sides, computed from the data.
//!
//! Any `L` bounds the minimum from above. Any `Y` with `‖Y‖₂ ≤ 1`, `|Yᵢⱼ| ≤ λ` and zeros at the missing
//! entries bounds it from below by `⟨Y, M⟩ − ν‖Y‖²/2`. Where `L ≥ 0` is required, `Y` has no upper limit.

use std::iter::repeat;

use rankfold_linalg::simd::{accumulate, accumulate_shared, vectorized};
use rankfold_linalg::{
    Dense, Double, GramSvd, LowRank, Real, Result, Scalar, SubspaceSvd, SvdEngine, cast, norm,
    spectral_bound, thin_svd,
};

use crate::blocks::{over_fit, split};
use crate::problem::Problem;

/// Projections of `Y` before it is scaled. Without them a proof takes 40% more iterations.
const REPAIR_ROUNDS: usize = 2;
/// The excesses of `‖Y‖₂` over one that are tried, as multiples of the tolerance.
const EXCESSES: [f64; 16] =
    [0.25, 0.5, 0.7, 0.9, 1.2, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 2048.0];

impl<D: Double> Problem<D> {
    /// The objective at `fit`, or at its positive part where `L ≥ 0` is required. It errs high, by less than a
    /// tenth of `tol`.
    pub fn objective(&self, fit: &LowRank<D>, tol: f64) -> Result<f64> {
        let (loss, allowed) = (self.loss(), self.allowed());
        let blocks = over_fit(fit, repeat(()), |columns, fit, ()| {
            let clipped = if self.nonnegative {
                accumulate(fit, fit, move |fit, _| (allowed(fit) - fit).re())
            } else {
                0.0
            };
            (
                accumulate(self.columns(&columns), fit, move |data, fit| {
                    loss((data - allowed(fit)).or_zero())
                }),
                clipped,
            )
        });
        let (misfit, clipped) =
            blocks.iter().fold((0.0, 0.0), |sums, block| (sums.0 + block.0, sums.1 + block.1));
        // These bound the nuclear norm from above, even where rounding has bent the factors.
        let factored: f64 =
            (0..fit.rank()).map(|j| fit.s[j] * norm(fit.u.subcols(j, 1)) * norm(fit.v.subcols(j, 1))).sum();
        if clipped <= tol / 10.0 * factored {
            return Ok(misfit + factored + clipped);
        }
        Ok(misfit + thin_svd(Dense::map(fit.expand().as_ref(), allowed).view())?.nuclear_norm())
    }

    /// The map from an entry of the factors' product to one of `L`.
    pub fn allowed(&self) -> impl Fn(D) -> D + Copy + use<D> {
        let floor = if self.nonnegative { 0.0 } else { f64::NEG_INFINITY };
        move |fit: D| D::from_parts(fit.re().at_least(floor), fit.im())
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

    /// Subtracts `excess` from `y`, and moves each entry to the nearest value that it may take.
    fn subtract_and_confine<W: Scalar>(&self, y: &mut Dense<W>, excess: &LowRank<W>) {
        // Rounding to the working precision must not carry the limit past λ.
        let (limit, nonnegative) =
            (W::Real::narrow(self.lambda * (1.0 - 2.0 * W::EPSILON)), self.nonnegative);
        over_fit(excess, split(y, self.shape().0), |columns, excess, y| {
            let entries = excess.iter().zip(self.columns(&columns));
            vectorized(
                #[inline(always)]
                move || {
                    for (y, (&excess, &data)) in y.iter_mut().zip(entries) {
                        let moved = *y - excess;
                        let confined = moved.clip(if data.is_missing() { W::Real::default() } else { limit });
                        *y = if nonnegative {
                            W::from_parts(confined.re().at_least(moved.re()), moved.im())
                        } else {
                            confined
                        };
                    }
                },
            );
        });
    }

    /// Moves `y` towards feasibility, by projecting in turn on the spectral ball and on the box.
    ///
    /// At low rank, what exceeds the ball lies near the fit's own vectors, unless the spectrum `is_crowded` at one.
    pub fn repair<W: Scalar>(&self, y: &mut Dense<W>, fit: &LowRank<D>, is_crowded: bool) -> Result<()> {
        let (side, mut tracking) = (self.shape().0, SubspaceSvd::tracking(0).warm(cast(fit.u.as_ref())));
        let (mut engine, rounds): (Box<dyn SvdEngine<W>>, _) = if 10 * fit.rank() >= side {
            (Box::new(GramSvd::flat(side)), REPAIR_ROUNDS)
        } else if is_crowded {
            tracking.expect_any_rank();
            (Box::new(tracking), 2 * REPAIR_ROUNDS)
        } else {
            (Box::new(tracking), REPAIR_ROUNDS)
        };
        let mut excess = LowRank::default();
        for _ in 0..rounds {
            engine.above(&y.view(), 1.0, &mut excess)?;
            excess.map_values(|_, value| value - 1.0);
            self.subtract_and_confine(y, &excess);
        }
        Ok(())
    }

    /// The bound that `y` proves once it is confined and scaled into the spectral ball. A spectral norm
    /// near one is only bracketed, which is quicker than finding it.
    pub fn lower_bound<W: Scalar>(&self, mut y: Dense<W>, tol: f64) -> Result<f64> {
        let (rows, cols) = self.shape();
        self.subtract_and_confine(&mut y, &LowRank::zeros(rows, cols));
        let shrink = spectral_bound(y.view(), &EXCESSES.map(|excess| 1.0 + excess * tol))?.max(1.0).recip();
        let (nu, lambda, loss, nonnegative) = (self.nu, self.lambda, self.loss(), self.nonnegative);
        Ok(accumulate_shared(&self.data, &y, move |data, y| {
            let y = y.cast::<D>().times(shrink);
            // This is the least of h(M − L) + Y·L, which lies at L = 0 if its free minimiser is negative.
            let is_at_zero = nonnegative & ((y.re() > lambda) | (data.re() < nu * y.re()));
            let least = if is_at_zero { loss(data) } else { y.dot(data) - nu / 2.0 * y.dot(y) };
            if data.is_missing() { 0.0 } else { least }
        }))
    }
}
