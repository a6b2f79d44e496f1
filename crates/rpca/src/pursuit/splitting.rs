//! Relaxed Douglas–Rachford splitting, with state `Z`, step `τ` and multiplier `Y = C/τ`:
//!
//! ```text
//! C = clip((M − Z)·τ/(τ + ν), ±λτ);   L = SVT(Z + 2C, τ);   Z += α(L − Z − C)
//! ```

use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{
    Dense, Double, LowRank, Real, Result, Scalar, SubspaceSvd, SvdEngine, cast, in_parallel, threads_for_pass,
};

use super::sweep::{Pull, Sums, narrowed};
use crate::blocks::{over_fit, split};
use crate::problem::{Problem, spread};

/// α. Both 1.4 and 1.8 take more iterations.
const RELAXATION: f64 = 1.6;
/// The first `λτ`, in typical entries, so that no outlier affects it.
const FIRST_CLIP: f64 = 1.7;
/// The imbalance that shows a step far too large, as after a huge offset, however small the gap.
const FAR_OFF: f64 = 12.0;
/// The typical gap over the sum of slack and drift.
const GAP_PER_RESIDUAL: f64 = 0.12;
/// A relative move this small is near single-precision rounding, so double precision takes over.
const SINGLE_FLOOR: f64 = 3e-6;
/// The same for a move that is no shorter than the last.
const STUCK_FLOOR: f64 = 3e-5;
/// How many entries the size of the errors is read from.
const ERROR_SAMPLE: usize = 512;
/// A singular value of `L` under this share of the step is marginal.
const MARGINAL: f64 = 0.01;
/// Keeps a ratio finite when `L` or a residual is exactly zero.
const TINY: f64 = 1e-100;

/// The residuals of one iteration.
#[derive(Debug, Clone, Copy)]
pub(super) struct Progress {
    pub rank: usize,
    pub step: f64,
    /// The change in `C` over that in `Z + C`: the primal residual over the dual one.
    pub imbalance: f64,
    /// `Σ (λ|S| − Y·S)/‖L‖*`, the part of the gap that `L` owes.
    pub slack: f64,
    /// The change in `Z + C` over `‖C‖`, which measures the part that `Y` owes.
    pub drift: f64,
}

impl Progress {
    /// Once the slack is gone, the imbalance is only rounding.
    pub fn is_far_off(&self) -> bool {
        self.imbalance > FAR_OFF && self.slack > super::EXACT
    }

    /// A guess at the gap. A huge outlier or offset inflates the objective until any `L` has a small relative
    /// gap; this does not see such things, so it decides when a proof is worth trying.
    pub fn likely_gap(&self) -> f64 {
        let guess = GAP_PER_RESIDUAL * (self.slack + self.drift);
        if self.is_far_off() { guess.max(1.0) } else { guess }
    }

    /// The part of that guess that `L` owes.
    pub fn likely_excess(&self) -> f64 {
        GAP_PER_RESIDUAL * self.slack
    }

    pub fn measures(&self) -> Vec<(&'static str, f64)> {
        vec![("primal", self.slack), ("dual", self.drift), ("rank", self.rank as f64), ("step", self.step)]
    }
}

/// The iterate, in one precision.
struct Iterate<W> {
    state: Dense<W>,
    /// `Z + 2C`.
    reflected: Dense<W>,
    engine: SubspaceSvd<W>,
    fit: LowRank<W>,
}

impl<W: Scalar> Iterate<W> {
    /// One iteration at `step`, which leaves the state ready for `step·factor`.
    fn advance<D: Double>(&mut self, problem: &Problem<D>, step: f64, factor: f64) -> Result<Sums> {
        self.engine.above(&self.reflected.view(), step, &mut self.fit)?;
        self.fit.map_values(|_, value| value - step);
        let fit = std::mem::take(&mut self.fit);
        let sums = self.sweep(problem, &fit, step, RELAXATION, factor);
        self.fit = fit;
        Ok(sums)
    }

    /// Makes the state ready for `step·factor`, without moving it.
    fn rescale<D: Double>(&mut self, problem: &Problem<D>, step: f64, factor: f64) {
        let (rows, cols) = problem.shape();
        self.sweep(problem, &LowRank::zeros(rows, cols), step, 0.0, factor);
    }

    fn sweep<D: Double>(
        &mut self,
        problem: &Problem<D>,
        fit: &LowRank<W>,
        step: f64,
        relaxation: f64,
        factor: f64,
    ) -> Sums {
        let (rows, pull) = (problem.shape().0, Pull::new(problem, step));
        let arrays = split(&mut self.state, rows).zip(split(&mut self.reflected, rows));
        let blocks = over_fit(fit, arrays, |columns, fit, arrays| {
            pull.sweep((problem.columns(&columns), fit), arrays, relaxation, factor)
        });
        blocks.into_iter().fold(Sums::default(), |total, block| total + block)
    }

    fn write_multiplier<D: Double, Y: Scalar>(&self, problem: &Problem<D>, step: f64, out: &mut [Y]) {
        let (pull, inverse) = (Pull::new(problem, step), Real::narrow(step.recip()));
        let length = out.len().div_ceil(threads_for_pass(out.len()));
        let inputs = problem.data.chunks(length).zip(self.state.chunks(length));
        in_parallel(out.chunks_mut(length).zip(inputs), |(out, (data, state))| {
            vectorized(
                #[inline(always)]
                move || {
                    for (y, (&data, &state)) in out.iter_mut().zip(data.iter().zip(state)) {
                        *y = pull.at(narrowed(data), state).times(inverse).cast();
                    }
                },
            )
        });
    }
}

enum Precision<D: Double> {
    Single(Iterate<D::Single>),
    Double(Iterate<D>),
}

macro_rules! in_either_precision {
    ($precision:expr, $iterate:ident => $body:expr) => {
        match $precision {
            Precision::Single($iterate) => $body,
            Precision::Double($iterate) => $body,
        }
    };
}

/// The iteration. It starts in single precision, and leaves that when rounding shows.
pub(super) struct Splitting<D: Double> {
    iterate: Precision<D>,
    seed: u64,
    step: f64,
    /// How far the last iteration moved the state, if the step is still the same.
    last_move: f64,
}

impl<D: Double> Splitting<D> {
    pub fn new(problem: &Problem<D>, first_step: Option<f64>, seed: u64) -> Self {
        let (rows, cols) = problem.shape();
        let step = first_step.unwrap_or(FIRST_CLIP / problem.lambda);
        let (state, reflected) = (Dense::zeros(rows, cols), Dense::zeros(rows, cols));
        let mut iterate =
            Iterate { state, reflected, engine: SubspaceSvd::tracking(seed), fit: LowRank::default() };
        iterate.rescale(problem, step, 1.0);
        Self { iterate: Precision::Single(iterate), seed, step, last_move: f64::INFINITY }
    }

    /// One iteration, after which the step is multiplied by `factor`.
    pub fn advance(&mut self, problem: &Problem<D>, factor: f64) -> Result<Progress> {
        let step = self.step;
        let (sums, values) = in_either_precision!(&mut self.iterate, iterate => {
            (iterate.advance(problem, step, factor)?, &iterate.fit.s)
        });
        self.step *= factor;
        let (primal, dual) = (sums.pull_change.sqrt(), sums.point_change.sqrt());
        let progress = Progress {
            rank: values.len(),
            step,
            // `C` moves only where the data is observed.
            imbalance: (primal + TINY) / (dual * problem.coverage.sqrt() + TINY),
            slack: sums.slack.max(0.0) / (step * values.iter().sum::<f64>() + TINY),
            drift: dual / (sums.pull.sqrt() + TINY),
        };
        let size = values.iter().map(|value| value * value).sum::<f64>().max(sums.pull).sqrt();
        // At a fixed step the moves shorten, unless they are rounding.
        let is_stuck = factor == 1.0 && primal.hypot(dual) > self.last_move;
        self.last_move = primal.hypot(dual);
        if primal + dual < size * if is_stuck { STUCK_FLOOR } else { SINGLE_FLOOR } {
            self.widen(problem);
        }
        Ok(progress)
    }

    fn widen(&mut self, problem: &Problem<D>) {
        let Precision::Single(single) = &mut self.iterate else { return };
        // Each array is freed before the next is made, to keep the peak memory down.
        single.reflected = Dense::zeros(0, 0);
        let state = Dense::map(std::mem::replace(&mut single.state, Dense::zeros(0, 0)).view(), Scalar::cast);
        let (rows, cols) = problem.shape();
        let engine = SubspaceSvd::tracking(self.seed).warm(cast(single.fit.u.as_ref()));
        let mut double =
            Iterate { state, reflected: Dense::zeros(rows, cols), engine, fit: single.fit.cast() };
        double.rescale(problem, self.step, 1.0);
        self.iterate = Precision::Double(double);
    }

    /// Makes the next iteration find every singular value above the step, and not only track the last ones.
    pub fn resolve_spectrum(&mut self) {
        in_either_precision!(&mut self.iterate, iterate => iterate.engine.expect_any_rank());
    }

    /// Multiplies the step, and keeps `L` and `Y`. A factor of one adapts the state to a new noise level.
    pub fn scale_step(&mut self, problem: &Problem<D>, factor: f64) {
        in_either_precision!(&mut self.iterate, iterate => iterate.rescale(problem, self.step, factor));
        self.last_move = f64::INFINITY;
        self.step *= factor;
    }

    /// Whether some value of `L` has only just crossed the step. Others are then close behind it.
    pub fn has_marginal_values(&self) -> bool {
        self.singular_values().last().is_some_and(|&least| least < MARGINAL * self.step)
    }

    /// The singular values of the last `L`.
    pub fn singular_values(&self) -> &[f64] {
        in_either_precision!(&self.iterate, iterate => &iterate.fit.s)
    }

    /// `|M − L|` at a spread-out sample of the observed entries, which is the same at each call.
    pub fn errors(&self, problem: &Problem<D>) -> Vec<f64> {
        let (rows, cols) = problem.shape();
        let errors = spread((rows, cols), (ERROR_SAMPLE as f64 / problem.coverage) as usize).map(|(i, j)| {
            let fit: D = in_either_precision!(&self.iterate, iterate => iterate.fit.entry(i, j).cast());
            (problem.data[j * rows + i] - fit).size()
        });
        errors.filter(|error| !error.is_nan()).collect()
    }

    /// The last `L`.
    pub fn fit(&self) -> LowRank<D> {
        in_either_precision!(&self.iterate, iterate => iterate.fit.cast())
    }

    /// The last `Y`.
    pub fn multiplier<Y: Scalar>(&self, problem: &Problem<D>) -> Dense<Y> {
        let (rows, cols) = problem.shape();
        let mut y = Dense::zeros(rows, cols);
        in_either_precision!(&self.iterate, iterate => iterate.write_multiplier(problem, self.step, &mut y));
        y
    }
}
