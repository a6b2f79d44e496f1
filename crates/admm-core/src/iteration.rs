//! What a method supplies to the driver.

use rankfold_linalg::Result;

/// An iterative method. It knows nothing of limits, clocks or printing.
pub trait Iteration {
    /// Advances by one iteration.
    fn step(&mut self) -> Result<Step>;
    /// The objective and duality gap of the best answer so far, recomputed from the data. A method
    /// that has neither leaves this out.
    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate::default())
    }
}

/// What one iteration tells the driver.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// A relative measure that falls to zero as the method converges. The driver watches it for a stall.
    pub residual: f64,
    /// How to decide whether this step is the last.
    pub check: Check,
    /// Named values for the history and the observer.
    pub measures: Vec<(&'static str, f64)>,
}

/// The test that ends a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// The run has converged if the residual is within the tolerance.
    Residual,
    /// The problem is solved if the certificate's gap is within the tolerance.
    Gap,
    /// Keep going: the method is between stages, or a certificate is not yet worth its cost.
    Skip,
}

/// How good an answer provably is.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Certificate {
    /// The value of the objective, where the problem has one.
    pub objective: Option<f64>,
    /// A bound on `(objective − minimum)/objective`, where the problem has one.
    pub gap: Option<f64>,
}

impl Certificate {
    /// From a feasible point's non-negative objective, and a lower bound on the minimum.
    pub fn between(lower: f64, objective: f64) -> Self {
        // Comparing this way round turns a NaN bound into the trivial one.
        let excess = if lower > 0.0 { (objective - lower).clamp(0.0, f64::INFINITY) } else { objective };
        Self { objective: Some(objective), gap: Some(relative(excess, objective)) }
    }

    /// Whether the gap is known, and at most `tol`.
    pub fn proves(&self, tol: f64) -> bool {
        self.gap.is_some_and(|gap| gap <= tol)
    }
}

/// `part/whole`, where nothing out of nothing is zero.
pub fn relative(part: f64, whole: f64) -> f64 {
    if part == 0.0 { 0.0 } else { part / whole }
}
