//! When to split, refit, prove and polish.

mod proof;

use rankfold_admm_core::{Certificate, Check, Iteration, Step};
use rankfold_linalg::{Double, Result};

pub(super) use self::proof::Answer;
use super::goal;
use super::quartiles::Samples;
use super::splitting::{Progress, Splitting};
use super::stepping::Stepping;
use crate::problem::Problem;

/// Before the drift falls this low, a repeated rank is a coincidence.
const REFIT_DRIFT: f64 = 0.4;
/// With more parameters than this for each observed entry, a close fit means nothing.
const REFIT_FREEDOM: f64 = 0.5;
/// A singular value this many times the next may be the last true one.
const STEEP_DROP: f64 = 8.0;
/// A rank has settled once it has held for the iterations so far over this.
const SETTLED_SHARE: usize = 16;
/// Before this iteration, while the rank still changes, the values after a steep drop may be true ones.
const FIRST_DROP: usize = 8;
/// Iterations after which a goal tighter than the tolerance is given up: data may only seem exact.
const PATIENCE: usize = 300;
/// At full rank the gap exceeds its guess by this many times the guess, and a failed proof is costly.
const HIGH_RANK_CAUTION: f64 = 2.0;
/// A tolerance above this is worth a polish.
const LOOSE: f64 = 2e-4;
/// A polish ends once the slack is this share of the tolerance, which takes about ten iterations.
const POLISHED: f64 = 0.13;
/// The most iterations in a polish.
const POLISH_STEPS: i32 = 16;
/// The factor on the step in each of them.
const POLISH_FACTOR: f64 = 0.7;

/// The factor by which a polish can be hoped to narrow a proven gap, since it lowers the objective.
const POLISH_GAIN: f64 = 1.35;

enum Stage<D> {
    Searching,
    /// The gap is proved, or nearly, and the step now shrinks. That stops `Y` from improving, but brings `L` much nearer
    /// to the optimum than a loose gap promises.
    Polishing {
        proved: Answer<D>,
        steps: i32,
    },
    Finished(Answer<D>),
}

/// The default method.
pub(super) struct Solver<'a, D: Double> {
    problem: &'a Problem<D>,
    splitting: Splitting<D>,
    stage: Stage<D>,
    /// An exact refit that no multiplier has proved yet. The splitting's own may, in time.
    unproved: Option<Answer<D>>,
    tol: f64,
    /// The gap that is sought, which is tighter than `tol` on nearly exact or faintly noisy data.
    goal: f64,
    iteration: usize,
    /// The rank, and the iteration since which it has held.
    rank: (usize, usize),
    /// The rank and the iteration of the last refit.
    last_refit: (usize, usize),
    next_proof: usize,
    /// Whether no polish has yet failed to close the gap.
    may_hope: bool,
    /// How many proofs of the iterate have failed.
    failures: usize,
    samples: Samples<D>,
    stepping: Stepping,
}

impl<'a, D: Double> Solver<'a, D> {
    pub fn new(problem: &'a Problem<D>, splitting: Splitting<D>, tol: f64) -> Self {
        let (stage, goal) = (Stage::Searching, goal(problem, tol));
        Self {
            problem,
            splitting,
            stage,
            unproved: None,
            tol,
            goal,
            iteration: 0,
            rank: (0, 0),
            last_refit: (0, 0),
            next_proof: 0,
            may_hope: true,
            failures: 0,
            samples: Samples::new(problem),
            stepping: Stepping::default(),
        }
    }

    /// The answer that the last certificate was for.
    pub fn into_answer(self) -> Answer<D> {
        match self.stage {
            Stage::Finished(answer) => answer,
            _ => unreachable!("the driver asks for a certificate before it returns"),
        }
    }

    fn target(&self) -> f64 {
        if self.iteration < PATIENCE && self.unproved.is_none() { self.goal } else { self.tol }
    }

    /// The gap at which the search ends. A polish closes the rest.
    fn hoped_gap(&self) -> f64 {
        let is_polished = self.target() > LOOSE && self.unproved.is_none() && self.may_hope;
        self.target() * if is_polished { POLISH_GAIN } else { 1.0 }
    }

    /// The ranks at which the data may be exact: the iterate's own once that has settled, and the rank before
    /// the last steep drop in its singular values, since stray small ones can take very long to vanish.
    fn ranks_to_refit(&self, progress: &Progress, is_last_chance: bool) -> Vec<usize> {
        // Waiting keeps the cost of failed refits near a tenth of the total. One at too high a rank says less.
        let (last_rank, last) = self.last_refit;
        let has_waited = self.iteration >= if progress.rank < last_rank { last + last / 2 } else { 3 * last };
        let is_due = is_last_chance || (has_waited && progress.drift < REFIT_DRIFT);
        if !is_due || self.problem.nu > 0.0 || (self.unproved.is_some() && !has_waited) {
            return Vec::new();
        }
        let values = self.splitting.singular_values();
        let is_settled = self.iteration - self.rank.1 > self.iteration / SETTLED_SHARE;
        let is_drop =
            |&rank: &usize| values[rank - 1] > STEEP_DROP * values[rank] && values[rank] < progress.step;
        let before_drop = (1..values.len())
            .rfind(is_drop)
            .filter(|_| is_last_chance || is_settled || self.iteration >= FIRST_DROP);
        let ranks = before_drop.into_iter().chain(is_settled.then_some(values.len()));
        ranks.filter(|&rank| rank > 0 && self.problem.freedom(rank) < REFIT_FREEDOM).collect()
    }

    /// Moves the step for the next iteration.
    fn adapt_step(&mut self, progress: &Progress) {
        let seems_exact = self.goal < self.tol || self.unproved.is_some();
        // Noise so faint that it leaves the gap closed need not be fitted.
        if self.problem.nu == 0.0 && !seems_exact && progress.likely_excess() > self.tol {
            self.stepping.meet_noise(self.problem, &mut self.splitting, progress);
        }
        self.stepping.balance(self.problem, &mut self.splitting, progress);
    }

    /// The stage that follows an iteration of the search.
    fn search(&mut self, progress: &Progress) -> Result<Stage<D>> {
        let iteration = self.iteration;
        if progress.rank != self.rank.0 {
            self.rank = (progress.rank, iteration);
        }
        let (mut answer, mut has_failed) = (None, false);
        let caution = 1.0 + HIGH_RANK_CAUTION * self.problem.freedom(progress.rank);
        if caution * progress.likely_gap() < self.target() && iteration >= self.next_proof {
            self.next_proof = iteration + 3 + iteration / 10;
            answer = Some(self.prove_iterate()?);
            has_failed = answer.take_if(|answer| !answer.certificate().proves(self.hoped_gap())).is_some();
            self.failures += usize::from(has_failed);
        }
        // Tracking is slow to see a singular value that has only just crossed the step, and while it misses one,
        // `Y` does not improve. Where one look at the whole spectrum has not helped, each iteration takes one.
        if has_failed || (self.failures > 1 && self.splitting.has_marginal_values()) {
            self.splitting.resolve_spectrum();
        }
        if let Some(exact) = answer.take_if(|_| self.unproved.is_some()) {
            return Ok(Stage::Finished(exact));
        }

        for rank in self.ranks_to_refit(progress, answer.is_some()) {
            self.last_refit = (rank, iteration);
            let mut start = self.splitting.fit();
            start.truncate(rank);
            if let Some(exact) = self.prove_refit(&start, answer.is_some())? {
                return Ok(Stage::Finished(exact));
            }
            let best = answer.as_ref().map_or(f64::INFINITY, |proved| proved.objective);
            self.drop_unproved_above(best);
            if self.unproved.is_some() {
                (answer, self.next_proof) = (None, 0);
                break;
            }
        }

        Ok(match answer.filter(|answer| answer.certificate().proves(self.hoped_gap())) {
            Some(proved) if proved.certificate().proves(self.target().min(LOOSE)) => Stage::Finished(proved),
            Some(proved) => Stage::Polishing { proved, steps: 1 },
            None => {
                self.adapt_step(progress);
                Stage::Searching
            }
        })
    }

    /// The stage that follows this many iterations of a polish.
    fn polish(&mut self, proved: Answer<D>, steps: i32, progress: &Progress) -> Result<Stage<D>> {
        if progress.slack > POLISHED * self.tol && steps < POLISH_STEPS {
            return Ok(Stage::Polishing { proved, steps: steps + 1 });
        }
        let answer = self.polished(proved)?;
        if answer.certificate().proves(self.tol) {
            return Ok(Stage::Finished(answer));
        }
        self.splitting.scale_step(self.problem, POLISH_FACTOR.powi(-steps));
        self.may_hope = false;
        Ok(Stage::Searching)
    }

    /// The proved answer, with the polished `L` if that is better. The lower bound holds for either.
    fn polished(&self, proved: Answer<D>) -> Result<Answer<D>> {
        let fit = self.splitting.fit();
        let objective = self.problem.objective(&fit, self.tol)?;
        Ok(if objective < proved.objective { Answer { fit, objective, ..proved } } else { proved })
    }
}

impl<D: Double> Iteration for Solver<'_, D> {
    fn step(&mut self) -> Result<Step> {
        self.iteration += 1;
        let is_polishing = matches!(self.stage, Stage::Polishing { .. });
        let progress =
            self.splitting.advance(self.problem, if is_polishing { POLISH_FACTOR } else { 1.0 })?;
        self.stage = match std::mem::replace(&mut self.stage, Stage::Searching) {
            Stage::Polishing { proved, steps } => self.polish(proved, steps, &progress)?,
            _ => self.search(&progress)?,
        };
        let check = if matches!(self.stage, Stage::Finished(_)) { Check::Gap } else { Check::Skip };
        Ok(Step { residual: progress.likely_gap(), check, measures: progress.measures() })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        let answer = match std::mem::replace(&mut self.stage, Stage::Searching) {
            Stage::Searching => self.prove_iterate()?,
            Stage::Polishing { proved, .. } => self.polished(proved)?,
            Stage::Finished(answer) => answer,
        };
        let certificate = answer.certificate();
        self.stage = Stage::Finished(answer);
        Ok(certificate)
    }
}
