//! The entrywise half of a Douglas–Rachford step, fused into one pass since memory traffic bounds it.

use rankfold_linalg::simd::{accumulate, vectorized};
use rankfold_linalg::{Double, Real, Scalar};

use crate::problem::Problem;

/// Entries whose terms are summed side by side, which lets the compiler vectorise the sums.
const RUN: usize = 128;

/// The map from `Z` to `C = clip((M − Z)·τ/(τ + ν), ±λτ)`, for one step τ.
#[derive(Clone, Copy)]
pub(super) struct Pull<W: Scalar> {
    limit: W::Real,
    gain: W::Real,
    knee: W::Real,
    nonnegative: bool,
}

/// Sums over the entries of one sweep. None depends on how large the outliers are.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sums {
    /// The squared change in `C`.
    pub pull_change: f64,
    /// The squared change in `Z + C`.
    pub point_change: f64,
    /// `‖C‖²`.
    pub pull: f64,
    /// `Σ λτ|S| − C·S`.
    pub slack: f64,
}

impl std::ops::Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pull_change: self.pull_change + other.pull_change,
            point_change: self.point_change + other.point_change,
            pull: self.pull + other.pull,
            slack: self.slack + other.slack,
        }
    }
}

/// An entry of the data in the working precision, small enough that its square is finite.
#[inline(always)]
pub(super) fn narrowed<D: Double, W: Scalar>(data: D) -> W {
    // A real number can be clipped after it has overflowed, which is quicker.
    match (W::IS_SINGLE, W::IS_REAL) {
        (true, true) => data.cast::<W>().clip(Real::narrow(1e15)),
        (true, false) => data.clip(1e15).cast(),
        (false, _) => data.cast(),
    }
}

impl<W: Scalar> Pull<W> {
    pub fn new<D: Double>(problem: &Problem<D>, step: f64) -> Self {
        let [limit, gain, knee] =
            [problem.lambda * step, step / (step + problem.nu), problem.knee()].map(Real::narrow);
        Self { limit, gain, knee, nonnegative: problem.nonnegative }
    }

    /// `C` at one entry, before any constraint on `L`. It is zero where the data is missing.
    #[inline(always)]
    fn free(self, data: W, state: W) -> W {
        (data - state).or_zero().times(self.gain).clip(self.limit)
    }

    /// `C` at one entry. It is at least `−Z` where `L ≥ 0` is required.
    #[inline(always)]
    pub fn at(self, data: W, state: W) -> W {
        let pull = self.free(data, state);
        if self.nonnegative { W::from_parts(pull.re().at_least(-state.re()), pull.im()) } else { pull }
    }

    /// Sets `Z += relaxation·(L − Z − C)`, multiplies the step by `factor` while keeping `Z + C` and `C/τ`,
    /// and writes the next `Z + 2C` to `reflected`.
    pub fn sweep<D: Double>(
        self,
        (data, fit): (&[D], &[W]),
        (state, reflected): (&mut [W], &mut [W]),
        relaxation: f64,
        factor: f64,
    ) -> Sums {
        let weights = [relaxation, 1.0 - factor, 1.0 + factor].map(W::Real::narrow);
        let mut terms = [[W::Real::default(); RUN]; 4];
        let mut narrow = [W::default(); RUN];
        let runs =
            data.chunks(RUN).zip(fit.chunks(RUN)).zip(state.chunks_mut(RUN).zip(reflected.chunks_mut(RUN)));
        vectorized(
            #[inline(always)]
            || {
                for ((data, fit), arrays) in runs {
                    // In a loop of its own, so that double precision does not halve the other's vectors.
                    narrow.iter_mut().zip(data).for_each(|(narrow, &data)| *narrow = narrowed(data));
                    // Each call sees a constant, so the usual case is compiled without the constraint.
                    if self.nonnegative {
                        Self { nonnegative: true, ..self }
                            .sweep_run(&narrow, fit, arrays, weights, &mut terms);
                    } else {
                        Self { nonnegative: false, ..self }
                            .sweep_run(&narrow, fit, arrays, weights, &mut terms);
                    }
                }
            },
        );
        let [pull_change, point_change, pull, slack] =
            terms.map(|run| accumulate(&run, &run, |term, _| term));
        Sums { pull_change, point_change, pull, slack }
    }

    #[inline(always)]
    fn sweep_run(
        self,
        data: &[W; RUN],
        fit: &[W],
        (state, reflected): (&mut [W], &mut [W]),
        [relaxation, to_state, to_reflected]: [W::Real; 3],
        terms: &mut [[W::Real; RUN]; 4],
    ) {
        // Past this size an outlier's slack is only the rounding of its phase.
        let largest = self.limit * W::Real::narrow(1e3);
        for i in 0..RUN.min(fit.len()).min(state.len()).min(reflected.len()) {
            let old = self.at(data[i], state[i]);
            let moved = (fit[i] - state[i] - old).times(relaxation);
            let point = state[i] + moved;
            let new = self.at(data[i], point);
            state[i] = point + new.times(to_state);
            reflected[i] = point + new.times(to_reflected);

            let error = (data[i] - fit[i]).or_zero();
            let outlier = (error - error.clip(self.knee)).clip(largest);
            let is_held_at_zero = self.nonnegative && new != self.free(data[i], point);
            let (pull_change, point_change) = (new - old, moved + (new - old));
            terms[0][i] += pull_change.dot(pull_change);
            terms[1][i] += point_change.dot(point_change);
            terms[2][i] += new.dot(new);
            terms[3][i] += if is_held_at_zero {
                fit[i].size() * self.limit
            } else {
                outlier.size() * self.limit - outlier.dot(new)
            };
        }
    }
}
