//! What follows a survey: components enter and leave, the penalty moves, and the next sweeps are planned.

use rankfold_admm_core::relative;
use rankfold_linalg::Result;

use super::outside::Outside;
use super::pace::Pace;
use super::resize::Core;
use super::survey::Survey;
use super::{CAUTIOUS_FALL, Nuclear, OBJECTIVE_SHARE};
use crate::alternation::{BLOCK, MAX_BLOCK};
use crate::goal::{Goal, may_be_spurious};
use crate::krylov::Ritz;

/// What the penalty is multiplied by after a stage in which nothing entered, and when a held one falls.
const QUICK_FALL: f64 = 0.05;
const HELD_FALL: f64 = 0.5;
/// The first penalty stays this far above the level of sampling noise, if it can.
const CLEAR_OF_CHANCE: f64 = 1.15;
/// The most sweeps in one stage of the falling penalty.
const STAGE_SWEEPS: usize = 20;
/// Sweeps between surveys at the final penalty.
const FINAL_SWEEPS: usize = 10;
/// Sweeps between surveys while more components are waiting, and polishing would be wasted.
const CROWDED_SWEEPS: usize = 3;
/// How far below the penalty, as a share of it, a direction is kept as a guard.
const GUARD_MARGIN: f64 = 5e-3;
/// With a leak under this share of the squared penalty, a search that finds nothing is believed.
const QUIET_LEAK: f64 = 1e-2;
/// A small penalty is held while some component's stiffness is under this multiple of it.
const HOLDING_STIFFNESS: f64 = 10.0;
/// A held penalty falls when the multiplier's lag exceeds this share of the residual's excess over the penalty.
const LAG_SHARE: f64 = 0.1;

/// The next penalty.
struct Move {
    penalty: f64,
    /// Whether it is held above λ.
    is_held: bool,
    /// Whether the multiplier takes a step.
    shifts: bool,
}

impl Nuclear {
    pub(super) fn revise(&mut self) -> Result<()> {
        let survey = self.take_survey()?;
        let (directions, width) = self.take_directions(&survey)?;
        let (first, lambda) = (directions.after(0), self.goal.lambda().unwrap_or(0.0));
        if self.top.is_none() && first > 0.0 {
            let clear = (CLEAR_OF_CHANCE * self.entries.chance_level()).clamp(0.5 * first, 0.8 * first);
            (self.top, self.penalty) = (Some(first), clear.max(lambda));
        }
        let (old, entering, was_shifted) =
            (self.penalty, directions.count_above(self.penalty), self.entries.is_shifted());
        self.is_crowded = entering >= width;
        self.is_quiet =
            self.is_final && entering == 0 && survey.leak < QUIET_LEAK * old * old && !was_shifted;

        let margin = if self.is_final { GUARD_MARGIN } else { 0.0 };
        let offered = directions.count_above((1.0 - margin) * old);
        let mut core = Core::new(&self.entries, &survey, &directions, offered, old);
        let components = if self.is_final { core.careful_step()? } else { core.step()? };
        let mut stiffness = components.staying(old, margin, self.calibration * self.movement);
        self.has_weak = self.any_is_weak(&stiffness);

        let Move { penalty, is_held, shifts } = self.next_move(&survey, first, entering)?;
        if shifts {
            self.last_lag = self.lag(&survey);
        } else if was_shifted {
            self.last_lag = 0.0;
        } else {
            // A lower penalty shrinks every component less.
            stiffness.iter_mut().for_each(|stiffness| *stiffness += old - penalty);
        }
        self.factors = core.factors(&components, &stiffness);
        if shifts {
            self.entries.shift(&self.factors, (penalty - lambda) / old);
        }

        let evicted = components.stiffness.get(stiffness.len()).map_or(0.0, |deficit| 1.0 + deficit / old);
        let passed_over =
            directions.values.last().map_or(self.left_out, |last| last.max(directions.after(offered)) / old);
        self.left_out = if shifts || penalty == old { passed_over.max(evicted).min(1.0) } else { 0.0 };
        (self.penalty, self.is_final) = (penalty, is_held || penalty <= self.least_penalty());
        (self.pace, self.gain) = (Pace::new(stiffness, penalty, self.left_out, self.entries.data()), None);
        (self.block, self.sweeps_left) = match (self.is_crowded, self.is_final) {
            (true, true) => (2 * BLOCK, CROWDED_SWEEPS),
            (true, false) => ((2 * width).min(MAX_BLOCK), CROWDED_SWEEPS),
            (false, true) => (BLOCK, if 4 * entering > width { FINAL_SWEEPS / 2 } else { FINAL_SWEEPS }),
            (false, false) => (if 2 * entering > BLOCK { 2 * BLOCK } else { BLOCK }, STAGE_SWEEPS),
        };
        Ok(())
    }

    /// The residual's directions that might enter, and how many of them would fill the search.
    fn take_directions(&mut self, survey: &Survey) -> Result<(Ritz, usize)> {
        if let Some(directions) = self.directions.take() {
            return Ok((directions, BLOCK));
        } else if self.is_quiet {
            return Ok((Ritz::none(self.factors[1].ncols()), BLOCK));
        }
        let outside = Outside::new(&self.entries, survey, self.block, &mut self.generator);
        let directions = if self.is_final { outside.search(self.penalty)? } else { outside.glance()? };
        Ok((directions, self.block))
    }

    /// Whether a component is weak beside the penalty, or may be there only because entries are few.
    fn any_is_weak(&self, stiffness: &[f64]) -> bool {
        let (Some(&most), Some(&least)) = (stiffness.first(), stiffness.last()) else { return false };
        let oversampling = self.entries.per_line() as f64 / stiffness.len() as f64;
        least < HOLDING_STIFFNESS * self.penalty
            || oversampling < 1.0
            || may_be_spurious(oversampling, least / most)
    }

    /// `first` is the residual's norm outside the components, as far as it has been seen.
    fn next_move(&self, survey: &Survey, first: f64, entering: usize) -> Result<Move> {
        let lowered = |fall: f64| self.least_penalty().max(fall * self.penalty);
        if self.is_crowded {
            return Ok(Move { penalty: lowered(1.0), is_held: false, shifts: false });
        } else if !(self.has_weak && self.is_penalty_small() && self.penalty > self.least_penalty()) {
            let shifts = self.entries.is_shifted() || self.goal == Goal::Exact && !survey.values.is_empty();
            let penalty = lowered(if entering > 0 { CAUTIOUS_FALL } else { QUICK_FALL });
            return Ok(Move { penalty, is_held: false, shifts });
        }
        // Each step of the multiplier disturbs the residual, so the steps end as soon as they have done enough.
        let lag = self.lag(survey);
        let shifts = self.is_lagging(lag, 0.5);
        let falls = shifts && lag > LAG_SHARE * (survey.norm(first)? / self.penalty - 1.0);
        Ok(Move { penalty: lowered(if falls { HELD_FALL } else { 1.0 }), is_held: true, shifts })
    }

    /// The part of the gap that is due to the multiplier's next step.
    pub(super) fn lag(&self, survey: &Survey) -> f64 {
        let share = 1.0 - self.goal.lambda().unwrap_or(0.0) / self.penalty;
        let objective =
            |misfit: f64, norm: f64| self.goal.objective(misfit, norm, self.entries.data().shape());
        relative(
            objective(survey.multiplier_step(&self.entries, share), 0.0),
            objective(0.0, survey.values.iter().sum()),
        )
    }

    /// Whether the multiplier has more to do, if the lag may take this share of what the tolerance allows.
    pub(super) fn is_lagging(&self, lag: f64, share: f64) -> bool {
        match self.goal {
            // The lag is all error of the objective, which must end far below the tolerance.
            Goal::Penalized(_) => lag > share * 5.0 * OBJECTIVE_SHARE * self.tol,
            // Where the matrix can be recovered the lag falls fast, and more digits come cheaply.
            Goal::Exact => lag > share * self.tol || lag > 1e-3 * self.tol && lag < self.last_lag / 2.0,
        }
    }
}
