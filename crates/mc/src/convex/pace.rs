//! How the sweeps between two surveys are taken.

use rankfold_linalg::Observed;

use crate::alternation::{CG_STEPS, optimal_relaxation};

/// A component is weak if the entries give it less than this share of its curvature, and the penalty the rest.
const WEAK: f64 = 0.1;
/// If the entries give no component more than this share, one step nearly solves a row.
const STRONG: f64 = 0.88;
/// About the residual's norm outside the components, over the penalty, where none of them is weak.
const CLEAR_OUTSIDE: f64 = 0.8;

#[derive(Default)]
pub struct Pace {
    /// The curvature that the entries give each component: its singular value times the share of it that they see.
    pub stiffness: Vec<f64>,
    /// Whether some component is weak, so that sweeps converge like a power iteration.
    pub is_slow: bool,
    pub relaxation: f64,
    /// Conjugate gradient steps for each row.
    pub steps: usize,
}

impl Pace {
    /// The stiffnesses must fall.
    pub fn new(stiffness: Vec<f64>, penalty: f64, left_out: f64, data: &Observed<f64>) -> Self {
        let shares: Vec<f64> = stiffness.iter().map(|stiffness| stiffness / (stiffness + penalty)).collect();
        let (strongest, weakest) = (*shares.first().unwrap_or(&1.0), *shares.last().unwrap_or(&1.0));
        let is_slow = weakest < WEAK;
        // Through the entries, the two sides are coupled like random subspaces that fill these shares of a space.
        let load = |lines: usize| (shares.iter().sum::<f64>() * lines as f64 / data.count() as f64).min(0.5);
        let (a, b) = (load(data.shape().0), load(data.shape().1));
        let coupling = ((a * (1.0 - b)).sqrt() + (b * (1.0 - a)).sqrt()) * (1.0 - data.share()).sqrt();
        let rate =
            weakest * coupling + (1.0 - weakest) * if is_slow { 1.0 } else { CLEAR_OUTSIDE.max(left_out) };
        let steps = if is_slow && strongest < STRONG { 1 } else { CG_STEPS };
        Self { stiffness, is_slow, relaxation: optimal_relaxation(rate * rate), steps }
    }
}
