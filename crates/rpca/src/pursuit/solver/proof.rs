//! Bounding the optimum for an iterate, or for its refit.

use rankfold_admm_core::Certificate;
use rankfold_linalg::{Double, LowRank, Real, Result, Scalar};

use super::Solver;
use crate::pursuit::refit::{NEARLY_EXACT, Refit};
use crate::pursuit::witness::witness;
use crate::pursuit::{EXACT, exact_misfit};

/// A proof to a smaller gap than this keeps its multiplier in double precision.
const SINGLE_PROOF: f64 = 3e-5;

/// An `L` with bounds on the optimum.
#[derive(Clone)]
pub struct Answer<D> {
    pub fit: LowRank<D>,
    /// Errors below this size are the rounding of an exact fit, and no part of `S`.
    pub negligible: f64,
    pub(super) objective: f64,
    pub(super) lower: f64,
}

impl<D> Answer<D> {
    pub(super) fn certificate(&self) -> Certificate {
        Certificate::between(self.lower, self.objective)
    }
}

impl<D: Double> Solver<'_, D> {
    /// The better of the splitting's `L` and the unproved refit, bounded by the splitting's `Y`.
    pub(super) fn prove_iterate(&mut self) -> Result<Answer<D>> {
        fn lower<D: Double, W: Scalar>(solver: &Solver<D>, fit: &LowRank<D>) -> Result<f64> {
            let mut y = solver.splitting.multiplier::<W>(solver.problem);
            solver.problem.repair(
                &mut y,
                fit,
                solver.failures > 0 || solver.splitting.has_marginal_values(),
            )?;
            solver.problem.lower_bound(y, solver.target())
        }
        let fit = self.splitting.fit();
        let lower =
            if self.target() > SINGLE_PROOF { lower::<D, D::Single> } else { lower::<D, D> }(self, &fit)?;
        let objective = self.problem.objective(&fit, self.target())?;
        self.drop_unproved_above(objective);
        Ok(match &self.unproved {
            Some(exact) => Answer { lower, ..exact.clone() },
            None => Answer { fit, negligible: 0.0, objective, lower },
        })
    }

    /// An exact fit that is clearly worse than some other `L` is not the optimum.
    pub(super) fn drop_unproved_above(&mut self, objective: f64) {
        self.unproved.take_if(|exact| exact.objective > objective * (1.0 + self.tol / 4.0));
    }

    /// Refits, and returns the result if it is exact and a multiplier proves it.
    pub(super) fn prove_refit(
        &mut self,
        start: &LowRank<D>,
        is_last_chance: bool,
    ) -> Result<Option<Answer<D>>> {
        fn lower<D: Double, W: Scalar>(solver: &Solver<D>, fits: (&Refit<D>, &LowRank<D>)) -> Result<f64> {
            let mut guess = solver.splitting.multiplier::<W>(solver.problem);
            // Stray components show that the rest of this multiplier's spectrum reaches one. Half of it has room.
            if fits.1.rank() < solver.splitting.singular_values().len() {
                guess.iter_mut().for_each(|y| *y = y.times(Real::narrow(0.5)));
            }
            let y = witness(solver.problem, fits, guess, solver.tol);
            y.map_or(Ok(0.0), |y| solver.problem.lower_bound(y, solver.tol))
        }
        if !is_last_chance && self.samples.is_uneven(start) {
            return Ok(None);
        }
        let refit =
            Refit::new(self.problem, &self.samples, start, exact_misfit(self.problem).min(self.tol / 100.0));
        if refit.typical_misfit < NEARLY_EXACT {
            self.goal = self.tol.min(EXACT.max(self.problem.rounding));
        }
        if !refit.is_exact(self.problem) {
            return Ok(None);
        }
        let fit = refit.factors()?;
        let lower = if self.tol > SINGLE_PROOF { lower::<D, D::Single> } else { lower::<D, D> }(
            self,
            (&refit, &fit),
        )?;
        let objective = self.problem.objective(&fit, self.tol)?;
        self.unproved = Some(Answer { fit, negligible: refit.negligible(), objective, lower });
        Ok(self.unproved.take_if(|answer| answer.certificate().proves(self.tol)))
    }
}
