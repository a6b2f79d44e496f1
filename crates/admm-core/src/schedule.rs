//! How the penalty on a constraint changes between iterations.

/// Chooses each iteration's penalty.
pub trait PenaltySchedule {
    /// The next penalty, from the last one and the relative residuals that it gave.
    fn next(&mut self, penalty: f64, primal: f64, dual: f64) -> f64;
}

impl<S: PenaltySchedule + ?Sized> PenaltySchedule for &mut S {
    fn next(&mut self, penalty: f64, primal: f64, dual: f64) -> f64 {
        (**self).next(penalty, primal, dual)
    }
}

/// The penalty never changes. On a convex problem, ADMM then converges from any penalty.
#[derive(Debug, Clone, Copy)]
pub struct Fixed;

impl PenaltySchedule for Fixed {
    fn next(&mut self, penalty: f64, _: f64, _: f64) -> f64 {
        penalty
    }
}

/// `μ ← min(growth·μ, limit)`. Fast growth reaches feasibility soon, but can freeze short of the optimum.
#[derive(Debug, Clone, Copy)]
pub struct Geometric {
    /// The factor for each iteration.
    pub growth: f64,
    /// The largest penalty.
    pub limit: f64,
}

impl PenaltySchedule for Geometric {
    fn next(&mut self, penalty: f64, _: f64, _: f64) -> f64 {
        (penalty * self.growth).min(self.limit)
    }
}

/// Residual balancing: the penalty rises while the primal residual is far above the dual, and falls in the
/// opposite case.
#[derive(Debug, Clone, Copy)]
pub struct Balancing {
    /// How many times larger one residual must be before the penalty moves.
    pub ratio: f64,
    /// The factor by which it then moves.
    pub factor: f64,
    /// How many more times it may move. Convergence is assured only once it is fixed.
    pub changes: usize,
}

impl Default for Balancing {
    fn default() -> Self {
        Self { ratio: 10.0, factor: 2.0, changes: 100 }
    }
}

impl PenaltySchedule for Balancing {
    fn next(&mut self, penalty: f64, primal: f64, dual: f64) -> f64 {
        if self.changes == 0 || primal.max(dual) <= self.ratio * primal.min(dual) {
            return penalty;
        }
        self.changes -= 1;
        if primal > dual { penalty * self.factor } else { penalty / self.factor }
    }
}
