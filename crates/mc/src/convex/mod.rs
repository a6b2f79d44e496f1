//! The certified solver of `min ½‖P(X − A)‖² + λ‖X‖*`.
//!
//! It alternates ridge regressions on two factors, since `‖X‖* = min (‖U‖² + ‖V‖²)/2` over `X = U·Vᵀ`.
//! Singular directions of the residual that exceed λ become new components, so the rank finds itself. The
//! penalty starts high and falls to λ in stages, which keeps the rank low on the way.

mod survey;

use rankfold_admm_core::{Certificate, Check, Iteration, Step, relative};
use rankfold_linalg::random::{Generator, seeded};
use rankfold_linalg::{LowRank, Mat, Observed, Result, adjoint, product};
use survey::Survey;

use crate::alternation::{
    BLOCK, Balance, CG_STEPS, MAX_BLOCK, energy, is_wide, next_relaxation, selected, tall_sides,
};
use crate::goal::Goal;
use crate::kernel::{Outputs, Precision, Regression, Values};

/// Lowering the penalty while more than this share of the misfit is left to gain inflates the rank.
const STAGE_TOLERANCE: f64 = 1e-2;
/// What the penalty is multiplied by after a stage in which components entered, and after any other.
const CAUTIOUS_FALL: f64 = 0.3;
const QUICK_FALL: f64 = 0.05;
/// The most sweeps in one stage of the falling penalty.
const STAGE_SWEEPS: usize = 20;
/// Sweeps between surveys at the final penalty: enough to measure the rate of convergence.
const FINAL_SWEEPS: usize = 5;
/// Sweeps between surveys while more components are waiting, and polishing would be wasted.
const CROWDED_SWEEPS: usize = 2;

/// A gap is worth proving once the objective has only this share of the tolerance left to gain.
const OBJECTIVE_SHARE: f64 = 1e-3;

/// The gap over its guess, before one has been proved.
const FIRST_CALIBRATION: f64 = 0.3;

/// The solver's state. The data must be of about unit size, and not all zero.
pub struct Nuclear {
    sides: [Observed<f64>; 2],
    is_wide: bool,
    goal: Goal,
    tol: f64,
    generator: Generator,
    factors: [Mat<f64>; 2],
    /// The singular values, if the factors are balanced.
    values: Option<Vec<f64>>,
    residual: Vec<f64>,
    /// About the spectral norm of the data, once a survey has seen it.
    top: Option<f64>,
    /// The λ of this stage.
    penalty: f64,
    block: usize,
    crowded: bool,
    relaxation: f64,
    /// What each sweep since the last survey gained, and how many more sweeps are due before the next.
    gains: Vec<f64>,
    sweeps_left: usize,
    /// A guess at the gap from the last sweep's gain, and how many times larger the gap last proved to be.
    movement: f64,
    calibration: f64,
    /// The survey of the present factors, if a certificate has made one.
    survey: Option<Survey>,
}

impl Nuclear {
    pub fn new(entries: Observed<f64>, goal: Goal, tol: f64, seed: u64) -> Self {
        let (is_wide, sides) = (is_wide(&entries), tall_sides(entries));
        let (rows, cols) = sides[0].shape();
        Self {
            residual: sides[0].values().to_vec(),
            sides,
            is_wide,
            goal,
            tol,
            generator: seeded(seed),
            factors: [Mat::zeros(0, rows), Mat::zeros(0, cols)],
            values: Some(Vec::new()),
            top: None,
            penalty: f64::INFINITY,
            block: BLOCK,
            crowded: false,
            relaxation: 1.0,
            gains: Vec::new(),
            sweeps_left: 0,
            movement: 1.0,
            calibration: FIRST_CALIBRATION,
            survey: None,
        }
    }

    /// Turns to another goal, starting from the answer so far.
    pub fn retarget(&mut self, goal: Goal) {
        (self.goal, self.survey, self.sweeps_left, self.movement) = (goal, None, 0, 1.0);
        self.gains.clear();
        self.penalty = self.lambda().max(CAUTIOUS_FALL * self.penalty);
        (self.relaxation, self.calibration) = (1.0, FIRST_CALIBRATION);
    }

    pub fn rank(&self) -> usize {
        self.factors[0].nrows()
    }

    pub fn answer(&mut self) -> Result<LowRank<f64>> {
        let (s, bases) = self.singular()?;
        let [u, v] = bases.map(|basis| adjoint(basis.as_ref()));
        Ok(if self.is_wide { LowRank { u: v, s, v: u } } else { LowRank { u, s, v } })
    }

    /// The singular values, and the singular vectors as factors.
    fn singular(&mut self) -> Result<(Vec<f64>, [Mat<f64>; 2])> {
        let values = self.balance()?;
        let scales: Vec<_> = values.iter().map(|value| value.sqrt().recip()).enumerate().collect();
        Ok((values, self.factors.each_ref().map(|factor| selected(factor.as_ref(), &scales))))
    }

    /// The final penalty. The exact problem takes one so small that the misfit is far below the tolerance.
    fn lambda(&self) -> f64 {
        match self.goal {
            Goal::Penalized(lambda) => lambda,
            Goal::Exact => (1e-4 * self.tol).clamp(1e-11, 1e-8) * self.top.unwrap_or(1.0),
        }
    }

    /// The precision that the residual needs, if its spectrum is to be right to this share of the penalty.
    fn precision(&self, accuracy: f64) -> Precision {
        Precision::resolving(accuracy.min(1.0) * self.top.map_or(1.0, |top| self.penalty / top))
    }

    /// Regresses one side's factor on the other's. The rows' turn also renews the residual.
    fn regress(&mut self, side: usize, steps: usize, precision: Precision) -> f64 {
        let [left, right] = &mut self.factors;
        let (own, other) = if side == 0 { (left, right) } else { (right, left) };
        let problem = Regression {
            entries: &self.sides[side],
            weights: Values::Ones,
            means: other.as_ref(),
            variances: None,
            ridge: &vec![self.penalty; other.nrows()],
            fixed: None,
            steps,
            persistent: self.penalty < 1e-2 * self.top.unwrap_or(0.0),
            relaxation: self.relaxation,
            precision,
        };
        problem.improve(own, Outputs { residual: (side == 0).then_some(&mut self.residual), inverse: None })
    }

    /// Turns the factors to singular vectors, and returns the singular values.
    fn balance(&mut self) -> Result<Vec<f64>> {
        if self.values.is_none() {
            let Balance { values, maps } = Balance::new(self.factors[0].as_ref(), self.factors[1].as_ref())?;
            self.factors = [0, 1].map(|side| product(maps[side].as_ref(), self.factors[side].as_ref()));
            self.values = Some(values);
        }
        Ok(self.values.clone().unwrap_or_default())
    }

    /// Lets components enter and leave, and plans the sweeps that follow.
    fn revise(&mut self) -> Result<()> {
        let survey = self.survey.take().map_or_else(|| self.look(false), Ok)?;
        let entering = survey.entering();
        (self.factors, self.values) = (survey.resized(self.sides[0].pattern(), self.penalty), None);
        self.relaxation = next_relaxation(self.relaxation, self.gains.get(1..).unwrap_or_default());
        self.gains.clear();
        self.crowded = entering == self.block;
        self.block = (2 * entering).next_multiple_of(BLOCK).clamp(BLOCK, MAX_BLOCK);
        if !self.crowded {
            self.penalty =
                self.lambda().max(self.penalty * if entering > 0 { CAUTIOUS_FALL } else { QUICK_FALL });
        }
        self.sweeps_left = match self.crowded {
            true => CROWDED_SWEEPS,
            false if self.penalty > self.lambda() => STAGE_SWEEPS,
            false => FINAL_SWEEPS,
        };
        Ok(())
    }
}

impl Iteration for Nuclear {
    fn step(&mut self) -> Result<Step> {
        if self.sweeps_left == 0 {
            self.revise()?;
        }
        let is_final = !self.crowded && self.penalty <= self.lambda();
        let precision = self.precision(self.movement.max(self.tol).min(STAGE_TOLERANCE));
        let gain = self.regress(1, CG_STEPS, precision) + self.regress(0, CG_STEPS, precision);
        self.values = None;
        self.gains.push(gain);
        self.sweeps_left -= 1;
        // Where rows have few entries for the rank, balancing costs more than a sweep, and can wait.
        let (rank, entries) = (self.factors[0].nrows(), &self.sides[0]);
        if rank * (entries.shape().0 + entries.shape().1) < entries.count() {
            self.balance()?;
        }

        let misfit = energy(&self.residual);
        let rate = if let [.., last, _] = self.gains[..] { relative(gain, last).min(1.0) } else { 1.0 };
        if !is_final && !self.crowded && gain < STAGE_TOLERANCE * misfit * (1.0 - rate) {
            self.sweeps_left = 0;
        }
        // A gain is about the squared gradient over the share observed, and the gap is that gradient over λ.
        // What remains is that times the rate of convergence.
        self.movement =
            relative((self.sides[0].share() * gain * rate / rank.max(1) as f64).sqrt(), self.penalty);
        let is_near = self.calibration * self.movement <= self.tol
            && gain * rate <= OBJECTIVE_SHARE * self.tol * misfit;
        let check = if is_final && is_near { Check::Gap } else { Check::Skip };
        let residual = self.movement * self.penalty / self.lambda();
        let measures = vec![
            ("rank", rank as f64),
            ("penalty", self.penalty),
            ("misfit", misfit.sqrt()),
            ("change", self.movement),
        ];
        Ok(Step { residual, check, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        let survey = self.look(true)?;
        let certificate = survey.certificate;
        if survey.entering() == 0 {
            self.calibration = (certificate.gap.unwrap_or(1.0) / self.movement).clamp(0.1, 100.0);
        }
        (self.survey, self.sweeps_left) = (Some(survey), 0);
        Ok(certificate)
    }
}
