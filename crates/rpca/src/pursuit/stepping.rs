//! How the splitting's step changes.
//!
//! It moves both ways to balance the residuals. One that only shrinks, as in the inexact augmented Lagrangian
//! method, can freeze the iterate at a point that is feasible but not optimal.

use rankfold_linalg::Double;
use rankfold_linalg::statistics::quantile;

use super::refit::NEARLY_EXACT;
use super::splitting::{Progress, Splitting};
use crate::problem::Problem;

/// The imbalance under which the step doubles. It hovers near one at any step, so this is below one.
const RAISE_BELOW: f64 = 0.7;
/// The imbalance over which the step halves. At one or less the step can collapse.
const LOWER_ABOVE: f64 = 2.5;
/// The slack over the drift at which `L` and `Y` owe equal parts of the gap.
const SLACK_SHARE: f64 = 0.2;
/// The largest τ/ν at which modelled noise shapes the iteration.
const SMOOTH_STEPS: f64 = 1000.0;
/// Errors are level if their upper quartile changes by less than this share over two iterations.
const LEVEL: f64 = 0.12;
/// Before the drift falls this low, level errors are a coincidence.
const LEVEL_DRIFT: f64 = 0.2;
/// The upper quartile of Gaussian errors' sizes is 3.6 times the lower. Errors that are spread wider than this,
/// as a video's are, have no one size.
const WIDEST_SPREAD: f64 = 5.5;
/// Iterations for which the step holds after a drop or its undoing, since the residuals then mean little.
const HOLD: usize = 5;
/// After a drop, `Y` lags if the drift keeps more than this share of itself in an iteration,
const LAGGING_RATE: f64 = 0.92;
/// while the slack is under this share of it.
const LAGGING_SLACK: f64 = 0.03;

/// What the choice of step remembers.
pub(super) struct Stepping {
    changes: usize,
    /// Iterations for which the step must stay as it is.
    hold: usize,
    last_drift: f64,
    /// The upper quartiles of the last two iterates' errors.
    last_errors: [f64; 2],
    /// The size of noise to which the step was last dropped.
    noise: f64,
}

impl Default for Stepping {
    fn default() -> Self {
        let unknown = f64::INFINITY;
        Self { changes: 0, hold: 0, last_drift: unknown, last_errors: [unknown; 2], noise: unknown }
    }
}

impl Stepping {
    /// Halves or doubles the step if `progress` asks for it. Changes get ever rarer, since only a fixed step
    /// is sure to converge.
    pub fn balance<D: Double>(
        &mut self,
        problem: &Problem<D>,
        splitting: &mut Splitting<D>,
        progress: &Progress,
    ) {
        let is_slow = progress.drift > LAGGING_RATE * std::mem::replace(&mut self.last_drift, progress.drift);
        let fell_too_far = self.noise.is_finite()
            && is_slow
            && progress.slack < LAGGING_SLACK * progress.drift
            && !progress.is_far_off();
        let factor = if fell_too_far { 2.0 } else { balancing_factor(progress, problem.nu) };
        if self.hold > 0 {
            self.hold -= 1;
        } else if factor != 1.0 {
            splitting.scale_step(problem, factor);
            self.changes += 1;
            self.hold = self.changes / 10 + if fell_too_far { HOLD } else { 0 };
        }
    }

    /// Errors that have stopped falling are noise. Where none is modelled `L` must go on to fit it, which is
    /// quickest with a step that clips at its size. This drops the step there at once, since halving would take
    /// dozens of iterations at a rank that makes each of them costly.
    pub fn meet_noise<D: Double>(
        &mut self,
        problem: &Problem<D>,
        splitting: &mut Splitting<D>,
        progress: &Progress,
    ) {
        let mut errors = splitting.errors(problem);
        let [Some(lower), Some(upper)] = [0.25, 0.75].map(|share| quantile(&mut errors, share)) else {
            return;
        };
        let is_level = progress.drift < LEVEL_DRIFT
            && self.last_errors.iter().all(|earlier| (upper / earlier - 1.0).abs() < LEVEL);
        self.last_errors = [upper, self.last_errors[0]];
        let clip = problem.lambda * progress.step;
        if is_level
            && upper < WIDEST_SPREAD * lower
            && (NEARLY_EXACT..clip.min(self.noise) / 2.0).contains(&upper)
        {
            splitting.scale_step(problem, upper / clip);
            splitting.resolve_spectrum();
            (self.noise, self.hold) = (upper, HOLD + 1);
        }
    }
}

/// Follows the imbalance, but never against the side, `L` or `Y`, that is holding the gap open.
fn balancing_factor(progress: &Progress, nu: f64) -> f64 {
    // With a noise model the slack vanishes early, yet a large step still turns the small components slowly.
    let is_smooth = progress.step < SMOOTH_STEPS * nu && progress.imbalance > LOWER_ABOVE;
    if progress.slack > SLACK_SHARE * progress.drift || is_smooth {
        if progress.imbalance > LOWER_ABOVE { 0.5 } else { 1.0 }
    } else if progress.is_far_off() {
        0.5
    } else if progress.imbalance < RAISE_BELOW {
        2.0
    } else {
        1.0
    }
}
