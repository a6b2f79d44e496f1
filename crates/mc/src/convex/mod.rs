//! The certified solver of `min ½‖P(X − A)‖² + λ‖X‖*`, and of `min ‖X‖*` subject to `P(X) = P(A)`.
//!
//! It alternates ridge regressions on two factors, since `‖X‖* = min (‖U‖² + ‖V‖²)/2` over `X = U·Vᵀ`.
//! Every few sweeps it surveys the residual, whose singular directions above λ become new components, so the rank
//! finds itself. The penalty starts high and falls to λ in stages, which keeps the rank low on the way.
//!
//! A small penalty makes alternation crawl if the answer has weak components beside its strong ones. The penalty
//! is then held above λ, and the method of multipliers makes up the difference. The exact problem has λ = 0.

mod entries;
mod outside;
mod pace;
mod resize;
mod revision;
mod survey;

use entries::Entries;
use outside::Outside;
use pace::Pace;
use rankfold_admm_core::{Certificate, Check, Iteration, Step, relative};
use rankfold_linalg::random::{Generator, seeded};
use rankfold_linalg::{LowRank, Mat, Observed, Result};
use survey::Survey;

use crate::alternation::{BLOCK, Balance, CG_STEPS, MAX_BLOCK, is_wide};
use crate::goal::Goal;
use crate::kernel::{Outputs, Precision, Progress, Regression, Sparse, Values};
use crate::krylov::Ritz;

/// Lowering the penalty while more than this share of the misfit is left to gain inflates the rank.
const STAGE_TOLERANCE: f64 = 0.1;
/// What the penalty is multiplied by after a stage in which components entered.
const CAUTIOUS_FALL: f64 = 0.3;
/// Below this share of the data's norm, a penalty is small: it no longer keeps the regressions well conditioned.
const SMALL_PENALTY: f64 = 1e-2;
/// A gap is worth proving once the objective has only this share of the tolerance left to gain.
const OBJECTIVE_SHARE: f64 = 2e-3;
/// The gap over its guess, before one has been surveyed.
const FIRST_CALIBRATION: f64 = 0.3;

/// The solver's state. The data must be of about unit size, and not all zero.
pub struct Nuclear {
    entries: Entries,
    is_wide: bool,
    goal: Goal,
    tol: f64,
    generator: Generator,
    factors: [Mat<f64>; 2],
    /// About the spectral norm of the data, once a survey has seen it.
    top: Option<f64>,
    /// The λ of this stage, and whether a gap can be proved at it.
    penalty: f64,
    is_final: bool,
    /// The width of the next search; whether the last one was filled; and whether searches have become futile.
    block: usize,
    is_crowded: bool,
    is_quiet: bool,
    /// The strongest direction of the residual that is known to be left out, over the penalty.
    left_out: f64,
    /// Whether some component is too weak for a small penalty to settle.
    has_weak: bool,
    /// The multiplier's lag before its last step.
    last_lag: f64,
    pace: Pace,
    /// What the last sweep since a survey gained, and how many more are due before the next.
    gain: Option<f64>,
    sweeps_left: usize,
    /// A guess at the gap from the last sweep's gain, and how many times larger the last survey found it.
    movement: f64,
    calibration: f64,
    /// The survey of the present factors, and the directions outside them, as far as they have been made.
    survey: Option<Survey>,
    directions: Option<Ritz>,
    /// Whether that survey makes a proof look possible.
    is_hopeful: bool,
}

impl Nuclear {
    pub fn new(entries: Observed<f64>, goal: Goal, tol: f64, seed: u64) -> Self {
        let (is_wide, entries) = (is_wide(&entries), Entries::new(entries));
        let (rows, cols) = entries.data().shape();
        // The first search is as wide as the rank that the entries could recover with ease.
        let block = (entries.per_line() / 4 + BLOCK / 2).clamp(BLOCK, MAX_BLOCK) / BLOCK * BLOCK;
        Self {
            entries,
            is_wide,
            goal,
            tol,
            generator: seeded(seed),
            factors: [Mat::zeros(0, rows), Mat::zeros(0, cols)],
            top: None,
            penalty: f64::INFINITY,
            is_final: false,
            block,
            is_crowded: false,
            is_quiet: false,
            left_out: 0.0,
            has_weak: false,
            last_lag: 0.0,
            pace: Pace::default(),
            gain: None,
            sweeps_left: 0,
            movement: 1.0,
            calibration: FIRST_CALIBRATION,
            survey: None,
            directions: None,
            is_hopeful: false,
        }
    }

    /// Turns to another λ, starting from the answer so far.
    pub fn retarget(&mut self, goal: Goal) {
        (self.goal, self.sweeps_left, self.movement, self.calibration) = (goal, 0, 1.0, FIRST_CALIBRATION);
        self.penalty = self.least_penalty().max(CAUTIOUS_FALL * self.penalty);
        self.is_final = self.top.is_some() && self.penalty <= self.least_penalty();
        (self.is_quiet, self.directions) = (false, None);
    }

    /// The answer that the last certificate was for.
    pub fn answer(&self) -> LowRank<f64> {
        let answer = self.survey.as_ref().expect("a run ends with a certificate").answer();
        if self.is_wide { answer.into_transpose() } else { answer }
    }

    /// λ. The exact problem's penalty stays above the rounding of data with six digits, which would otherwise
    /// enter as components. The multiplier removes its bias.
    fn least_penalty(&self) -> f64 {
        match self.goal {
            Goal::Penalized(lambda) => lambda,
            Goal::Exact => (1e-2 * self.tol).clamp(1e-11, 1e-6) * self.top.unwrap_or(1.0),
        }
    }

    fn is_penalty_small(&self) -> bool {
        self.penalty < SMALL_PENALTY * self.top.unwrap_or(0.0)
    }

    /// The precision that the residual needs, if its spectrum is to be right to this share of the penalty.
    fn precision(&self, accuracy: f64) -> Precision {
        Precision::resolving(accuracy.min(1.0) * self.top.map_or(1.0, |top| self.penalty / top))
    }

    /// Regresses one side's factor on the other's.
    fn regress(&mut self, side: usize) -> Progress {
        let precision = self.precision(self.movement.max(self.tol).min(1e-2));
        // Over-relaxation overshoots a large first step. It also keeps quick modes ringing, which a survey would see.
        let is_plain = if self.pace.is_slow { self.sweeps_left == 1 } else { self.gain.is_none() };
        let is_delicate = self.has_weak && self.is_penalty_small();
        let steps = match self.is_crowded || self.gain.is_none() {
            true => 1,
            false => self.pace.steps + if is_delicate { CG_STEPS } else { 0 },
        };
        let persistent = self.is_penalty_small() && !self.has_weak;
        let (Sparse { pattern, values, .. }, count) =
            (self.entries.targets(side, precision), self.entries.data().count());
        let [left, right] = &mut self.factors;
        let (own, other) = if side == 0 { (left, right) } else { (right, left) };
        let per_entry = own.ncols() as f64 / count as f64;
        let typical: Vec<f64> =
            self.pace.stiffness[..own.nrows()].iter().map(|stiffness| stiffness * per_entry).collect();
        let problem = Regression {
            pattern,
            targets: values,
            weights: Values::Ones,
            means: other.as_ref(),
            variances: None,
            typical: (steps <= CG_STEPS).then_some(&typical),
            ridge: &vec![self.penalty; other.nrows()],
            fixed: None,
            steps,
            persistent,
            relaxation: if is_plain { 1.0 } else { self.pace.relaxation },
            precision,
        };
        problem.improve(own, Outputs::default())
    }

    /// The survey of the present factors.
    fn take_survey(&mut self) -> Result<Survey> {
        let accuracy = 0.1 * self.movement.max(self.tol).min(1.0);
        // Squares of a very small residual would underflow in single precision.
        let precisions =
            [self.precision(accuracy), Precision::resolving((0.1 * self.tol).min(1e5 * self.penalty))];
        self.survey
            .take()
            .map_or_else(|| Survey::new(&self.entries, &self.factors, self.penalty, precisions), Ok)
    }
}

impl Iteration for Nuclear {
    fn step(&mut self) -> Result<Step> {
        if self.sweeps_left == 0 {
            self.revise()?;
        }
        let [first, Progress { gain, misfit }] = [1, 0].map(|side| self.regress(side));
        let (gain, rank) = (first.gain + gain, self.factors[0].nrows());
        let rate = self.gain.replace(gain).map_or(1.0, |last| relative(gain, last).min(1.0));
        self.sweeps_left -= 1;
        // A gain is about the squared gradient over the share observed, and the gap is that gradient over λ.
        // What remains is that times the rate of convergence.
        let remaining = gain * rate;
        self.movement =
            relative((self.entries.data().share() * remaining / rank.max(1) as f64).sqrt(), self.penalty);

        let can_prove = self.is_final && !self.is_crowded;
        let objective = misfit / 2.0 + self.penalty * self.factors[1].squared_norm_l2();
        let is_settled = remaining <= OBJECTIVE_SHARE * self.tol * objective;
        if can_prove && is_settled && self.calibration * self.movement <= self.tol {
            self.sweeps_left = self.sweeps_left.min(self.pace.is_slow.into());
        } else if !self.is_final && !self.is_crowded && gain < STAGE_TOLERANCE * misfit * (1.0 - rate) {
            self.sweeps_left = 0;
        }
        self.is_hopeful = false;
        if can_prove && self.sweeps_left == 0 {
            let survey = self.take_survey()?;
            let gap = survey.rough_gap(&self.entries, self.goal, survey.norm(self.left_out * self.penalty)?);
            self.calibration = (gap / self.movement).clamp(0.1, 1000.0);
            let lags = self.entries.is_shifted() && self.is_lagging(self.lag(&survey), 1.0);
            self.is_hopeful = is_settled && gap <= self.tol && !lags;
            self.survey = Some(survey);
        } else if self.sweeps_left > 0 && !self.pace.is_slow && rank < self.entries.per_line() {
            // Alternation is slow to balance strong components. With few entries for the rank, that can wait.
            self.factors =
                Balance::new(self.factors[0].as_ref(), self.factors[1].as_ref())?.turned(&self.factors, 0.5);
        }

        let measures = vec![
            ("rank", rank as f64),
            ("penalty", self.penalty),
            ("misfit", misfit.sqrt()),
            ("change", self.movement),
        ];
        let check = if self.is_hopeful { Check::Gap } else { Check::Skip };
        let residual = if self.is_final {
            self.calibration * self.movement
        } else {
            self.penalty / self.least_penalty()
        };
        Ok(Step { residual, check, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        let survey = self.take_survey()?;
        let misfit = survey.misfit(&self.entries);
        let certify =
            |outside: f64| survey.norm(outside).map(|norm| survey.certificate(self.goal, misfit, norm));
        let gap = |outside: f64| Ok(certify(outside)?.gap.unwrap_or(1.0));
        let outside = Outside::new(&self.entries, &survey, BLOCK, &mut self.generator);
        let (directions, bound) = outside.bound(self.penalty, self.tol, !self.is_hopeful, gap)?;
        let certificate = certify(bound)?;
        (self.survey, self.directions, self.sweeps_left) = (Some(survey), Some(directions), 0);
        Ok(certificate)
    }
}
