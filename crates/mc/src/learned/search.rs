//! The order of sweeps: grow and settle in turn, until that stops paying.

use rand::RngExt;
use rankfold_admm_core::{Check, Iteration, Step};
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Observed, Result};

use super::posterior::{EXACT_NOISE, Posterior};
use crate::alternation::{BLOCK, MAX_BLOCK, next_relaxation};

/// Sweeps before the first components are sought, and after each addition.
const OFFSET_SWEEPS: usize = 2;
const TRIAL_SWEEPS: usize = 3;
/// Sweeps in which the noise must halve, or else settling is given up.
const PATIENCE: usize = 40;
/// A round of growth that lowers the noise by a smaller share is the last.
const MIN_GAIN: f64 = 0.01;
/// The variance of rounding to six digits. It grows with each entry's size, so components would chase it.
const ROUNDING: f64 = 4e-12;
/// A backstop, which leaves the last stage room to say whether the fit has settled.
const MAX_SWEEPS: usize = 1500;
/// Positions whose estimates show whether the fit still moves.
const PROBES: usize = 2000;

/// Sweeps until sampled estimates move by under `tol` times the noise's deviation.
pub struct Settling {
    probes: Vec<(usize, usize)>,
    estimates: Vec<f64>,
    relaxation: f64,
    changes: Vec<f64>,
    noises: Vec<f64>,
}

impl Settling {
    pub fn new(posterior: &Posterior, generator: &mut Generator) -> Self {
        let (rows, cols) = posterior.sides[0].shape();
        let probes =
            (0..PROBES).map(|_| (generator.random_range(0..rows), generator.random_range(0..cols))).collect();
        let mut settling =
            Self { probes, estimates: vec![0.0; PROBES], relaxation: 1.0, changes: vec![], noises: vec![] };
        settling.probe(posterior);
        settling
    }

    /// Renews the estimates, and returns their mean squared change.
    fn probe(&mut self, posterior: &Posterior) -> f64 {
        let change = |(estimate, &(row, col)): (&mut f64, &(usize, usize))| {
            let new = posterior.beliefs.estimate(row, col);
            (new - std::mem::replace(estimate, new)).powi(2)
        };
        self.estimates.iter_mut().zip(&self.probes).map(change).sum::<f64>() / PROBES as f64
    }

    /// One sweep. Returns the estimates' change over the noise's deviation.
    fn advance(&mut self, posterior: &mut Posterior) -> Result<f64> {
        posterior.sweep(self.relaxation)?;
        let (change, noise) = (self.probe(posterior), posterior.beliefs.noise);
        self.changes.push(change);
        self.noises.push(noise);
        if self.changes.len().is_multiple_of(4) {
            self.relaxation = next_relaxation(self.relaxation, &self.changes);
        }
        Ok((change / noise.max(100.0 * EXACT_NOISE)).sqrt())
    }

    fn is_crawling(&self, patience: usize) -> bool {
        let noises = &self.noises;
        noises.len() >= patience && noises[noises.len() - 1] >= noises[noises.len() - patience] / 2.0
    }
}

fn step_of(posterior: &Posterior, residual: f64, change: f64) -> Step {
    let beliefs = &posterior.beliefs;
    let measures = vec![("rank", beliefs.rank() as f64), ("noise", beliefs.noise.sqrt()), ("change", change)];
    Step { residual, check: Check::Residual, measures }
}

/// The last stage, which settles on all entries.
pub struct Finish<'a>(pub Posterior<'a>, pub Settling);

impl Iteration for Finish<'_> {
    fn step(&mut self) -> Result<Step> {
        let change = self.1.advance(&mut self.0)?;
        // The driver takes a residual that is not a number for a stall.
        Ok(step_of(&self.0, if self.1.is_crawling(4 * PATIENCE) { f64::NAN } else { change }, change))
    }
}

enum Phase {
    /// This many plain sweeps remain.
    Sweeping(usize, After),
    Growing,
    Settling(Settling),
}

#[derive(Clone, Copy)]
enum After {
    Offsets,
    Growth { old_rank: usize, clear: usize },
}

/// The search for the rank.
pub struct Search<'a> {
    pub posterior: Posterior<'a>,
    held_back: &'a Observed<f64>,
    generator: &'a mut Generator,
    max_rank: usize,
    tol: f64,
    /// How many more sweeps the search may take.
    pub budget: usize,
    phase: Phase,
    block: usize,
    /// The held-back error of the offsets alone.
    first_error: f64,
    last_noise: f64,
}

impl<'a> Search<'a> {
    pub fn new(
        posterior: Posterior<'a>,
        held_back: &'a Observed<f64>,
        generator: &'a mut Generator,
        max_rank: usize,
        tol: f64,
    ) -> Self {
        let (phase, first_error, last_noise) =
            (Phase::Sweeping(OFFSET_SWEEPS, After::Offsets), 0.0, f64::INFINITY);
        Self {
            posterior,
            held_back,
            generator,
            max_rank,
            tol,
            budget: MAX_SWEEPS,
            phase,
            block: BLOCK,
            first_error,
            last_noise,
        }
    }

    fn held_back_error(&self) -> f64 {
        let beliefs = &self.posterior.beliefs;
        self.held_back.iter().map(|(row, col, value)| (value - beliefs.estimate(row, col)).abs()).sum()
    }

    fn settling(&mut self) -> Phase {
        Phase::Settling(Settling::new(&self.posterior, self.generator))
    }

    fn grow(&mut self) -> Result<Phase> {
        let old_rank = self.posterior.beliefs.rank();
        let room = self.block.min(self.max_rank - old_rank);
        if room == 0 || self.posterior.beliefs.noise < ROUNDING {
            return Ok(self.settling());
        }
        let clear = self.posterior.grow(room, self.generator)?;
        if clear == 0 {
            self.last_noise = self.last_noise.min(self.posterior.beliefs.noise);
        }
        self.block = if clear == self.block { (2 * clear).min(MAX_BLOCK) } else { BLOCK };
        Ok(Phase::Sweeping(TRIAL_SWEEPS, After::Growth { old_rank, clear }))
    }

    /// Whether another round is worth trying, once one has settled.
    fn is_paying(&mut self) -> bool {
        let noise = self.posterior.beliefs.noise;
        let chasing_outliers = self.held_back_error() > 1.1 * self.first_error;
        let gained = noise < (1.0 - MIN_GAIN) * std::mem::replace(&mut self.last_noise, noise);
        gained && noise > ROUNDING && !chasing_outliers
    }
}

impl Iteration for Search<'_> {
    fn step(&mut self) -> Result<Step> {
        if let Phase::Growing = self.phase {
            self.phase = self.grow()?;
        }
        let (mut change, mut finished) = (f64::NAN, false);
        if let Phase::Settling(settling) = &mut self.phase {
            change = settling.advance(&mut self.posterior)?;
            if change <= self.tol || settling.is_crawling(PATIENCE) {
                (self.phase, finished) = (Phase::Growing, !self.is_paying());
            }
        } else if let Phase::Sweeping(remaining, after) = self.phase {
            self.posterior.sweep(1.0)?;
            self.phase = match after {
                _ if remaining > 1 => Phase::Sweeping(remaining - 1, after),
                After::Offsets => {
                    self.first_error = self.held_back_error();
                    Phase::Growing
                }
                After::Growth { old_rank, clear }
                    if clear > 0 && self.posterior.beliefs.rank() > old_rank =>
                {
                    Phase::Growing
                }
                After::Growth { .. } => self.settling(),
            };
        }
        self.budget -= 1;
        finished |= self.budget == 0;
        // Until the search ends, no change is small enough to stop it.
        Ok(step_of(&self.posterior, if finished { 0.0 } else { f64::INFINITY }, change))
    }
}
