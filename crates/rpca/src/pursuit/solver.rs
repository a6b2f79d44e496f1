//! When to split, refit, prove and polish.

use rankfold_admm_core::{Certificate, Check, Iteration, Step};
use rankfold_linalg::{LowRank, Result, Scalar};

use super::refit::Refit;
use super::splitting::{Progress, Splitting};
use super::witness::witness;
use super::{EXACT, exact_misfit, goal, knob};
use crate::problem::{Double, Problem};

/// Before the drift falls this low, a repeated rank is a coincidence.
const REFIT_DRIFT: f64 = 0.2;
/// With more parameters than this for each observed entry, a close fit means nothing.
const REFIT_FREEDOM: f64 = 0.5;
/// A refit this close marks the data as exact, even if it cannot be proved yet.
const NEARLY_EXACT: f64 = 1e-5;
/// Iterations after which a goal tighter than the tolerance is given up: data may only seem exact.
const PATIENCE: usize = 300;
/// A proof to a smaller gap than this keeps its multiplier in double precision.
const SINGLE_PROOF: f64 = 3e-5;
/// A gap above this is worth a polish.
const LOOSE: f64 = 2e-4;
/// Iterations in a polish.
const POLISH_STEPS: usize = 10;
/// The factor on the step in each of them.
const POLISH_FACTOR: f64 = 0.7;

/// An `L` with bounds on the optimum.
pub(super) struct Answer<D> {
    pub fit: LowRank<D>,
    /// Errors below this size are the rounding of an exact fit, and no part of `S`.
    pub negligible: f64,
    objective: f64,
    lower: f64,
}

impl<D> Answer<D> {
    fn certificate(&self) -> Certificate {
        Certificate::between(self.lower, self.objective)
    }
}

enum Stage<D> {
    Searching,
    /// The gap is proved, and the step now shrinks. That stops `Y` from improving, but brings `L` much nearer
    /// to the optimum than a loose gap promises.
    Polishing {
        proved: Answer<D>,
        steps_left: usize,
    },
    Finished(Answer<D>),
}

/// The default method.
pub(super) struct Solver<'a, D: Double> {
    problem: &'a Problem<D>,
    splitting: Splitting<'a, D>,
    stage: Stage<D>,
    tol: f64,
    /// The gap that is sought, which is tighter than `tol` on exact or faintly noisy data.
    goal: f64,
    iteration: usize,
    previous_rank: usize,
    next_refit: usize,
    next_proof: usize,
}

impl<'a, D: Double> Solver<'a, D> {
    pub fn new(problem: &'a Problem<D>, splitting: Splitting<'a, D>, tol: f64) -> Self {
        let (stage, goal) = (Stage::Searching, goal(problem, tol));
        Self {
            problem,
            splitting,
            stage,
            tol,
            goal,
            iteration: 0,
            previous_rank: 0,
            next_refit: 0,
            next_proof: 0,
        }
    }

    /// The answer that the last certificate was for.
    pub fn into_answer(self) -> Answer<D> {
        match self.stage {
            Stage::Finished(answer) => answer,
            _ => unreachable!("the driver asks for a certificate before it returns"),
        }
    }

    /// Bounds the splitting's own `L` by its own `Y`.
    fn prove_iterate(&self, gap: f64) -> Result<Answer<D>> {
        fn lower<D: Double, W: Scalar>(solver: &Solver<D>, fit: &LowRank<D>, gap: f64) -> Result<f64> {
            let mut y = solver.splitting.multiplier::<W>();
            solver.problem.repair(&mut y, fit)?;
            solver.problem.lower_bound(y, gap)
        }
        let fit = self.splitting.fit();
        let lower = if gap > SINGLE_PROOF { lower::<D, D::Single> } else { lower::<D, D> }(self, &fit, gap)?;
        Ok(Answer { objective: self.problem.objective(&fit)?, lower, fit, negligible: 0.0 })
    }

    /// The exact solution, if the data has one at the current rank and a multiplier proves it.
    fn prove_refit(&mut self) -> Result<Option<Answer<D>>> {
        fn lower<D: Double, W: Scalar>(
            solver: &Solver<D>,
            fits: (&Refit<D>, &LowRank<D>),
        ) -> Result<Option<f64>> {
            let y = witness(solver.problem, fits, solver.splitting.multiplier::<W>(), solver.tol);
            y.map(|y| solver.problem.lower_bound(y, solver.tol)).transpose()
        }
        let target = exact_misfit(self.problem).min(self.tol / 100.0);
        let refit = Refit::new(self.problem, &self.splitting.fit(), target);
        if refit.typical_misfit < NEARLY_EXACT {
            self.goal = self.tol.min(EXACT.max(self.problem.rounding));
        }
        if !refit.is_exact(self.problem) {
            return Ok(None);
        }
        let fit = refit.factors()?;
        let prove = if self.tol > SINGLE_PROOF { lower::<D, D::Single> } else { lower::<D, D> };
        let Some(lower) = prove(self, (&refit, &fit))? else { return Ok(None) };
        let negligible = refit.negligible();
        let answer = Answer { objective: self.problem.objective(&fit)?, lower, fit, negligible };
        Ok(answer.certificate().proves(self.tol).then_some(answer))
    }

    /// The stage that follows an iteration of the search.
    fn search(&mut self, progress: &Progress) -> Result<Stage<D>> {
        let iteration = self.iteration;
        let target = |solver: &Self| if iteration < PATIENCE { solver.goal } else { solver.tol };
        let mut proved = None;
        if progress.likely_gap() < target(self) && iteration >= self.next_proof {
            self.next_proof = iteration + 3 + iteration / 10;
            let answer = self.prove_iterate(target(self))?;
            if knob("TRACE", 0.0) > 0.0 {
                eprintln!(
                    "proof {iteration} {:?} lower {} obj {}",
                    answer.certificate().gap,
                    answer.lower * self.problem.scale,
                    answer.objective * self.problem.scale
                );
            }
            proved = Some(answer).filter(|answer| answer.certificate().proves(target(self)));
        }

        let is_settled = progress.rank == self.previous_rank && progress.drift < knob("DRIFT", REFIT_DRIFT);
        self.previous_rank = progress.rank;
        let may_be_exact = self.problem.nu == 0.0
            && progress.rank > 0
            && self.problem.freedom(progress.rank) < REFIT_FREEDOM;
        if may_be_exact && (proved.is_some() || is_settled && iteration >= self.next_refit) {
            // This keeps the cost of failed refits near a tenth of the total.
            self.next_refit = (knob("AGAIN", 3.0) * iteration as f64) as usize;
            if let Some(exact) = self.prove_refit()? {
                return Ok(Stage::Finished(exact));
            }
        }

        Ok(match proved.filter(|answer| answer.certificate().proves(target(self))) {
            Some(proved) if proved.certificate().proves(LOOSE) => Stage::Finished(proved),
            Some(proved) => {
                Stage::Polishing { proved, steps_left: knob("PSTEPS", POLISH_STEPS as f64) as usize }
            }
            None => {
                self.splitting.balance(progress);
                Stage::Searching
            }
        })
    }

    /// The proved answer, with the polished `L` if that is better. The lower bound holds for either.
    fn polished(&self, proved: Answer<D>) -> Result<Answer<D>> {
        let fit = self.splitting.fit();
        let objective = self.problem.objective(&fit)?;
        Ok(if objective < proved.objective { Answer { fit, objective, ..proved } } else { proved })
    }
}

impl<D: Double> Iteration for Solver<'_, D> {
    fn step(&mut self) -> Result<Step> {
        self.iteration += 1;
        let is_polishing = matches!(self.stage, Stage::Polishing { .. });
        let progress =
            self.splitting.advance(if is_polishing { knob("PFACTOR", POLISH_FACTOR) } else { 1.0 })?;
        self.stage = match std::mem::replace(&mut self.stage, Stage::Searching) {
            Stage::Polishing { proved, steps_left: 1 } => Stage::Finished(self.polished(proved)?),
            Stage::Polishing { proved, steps_left } => {
                Stage::Polishing { proved, steps_left: steps_left - 1 }
            }
            _ => self.search(&progress)?,
        };
        let check = if matches!(self.stage, Stage::Finished(_)) { Check::Gap } else { Check::Skip };
        Ok(Step { residual: progress.likely_gap(), check, measures: progress.measures() })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        let answer = match std::mem::replace(&mut self.stage, Stage::Searching) {
            Stage::Searching => self.prove_iterate(self.goal)?,
            Stage::Polishing { proved, .. } => self.polished(proved)?,
            Stage::Finished(answer) => answer,
        };
        let certificate = answer.certificate();
        self.stage = Stage::Finished(answer);
        Ok(certificate)
    }
}
