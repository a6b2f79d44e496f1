//! The singular value thresholding algorithm of Cai, Candès and Shen:
//!
//! ```text
//! X = SVT(Y, τ);   Y += δ·P(A − X)
//! ```
//!
//! `Y` stays sparse and `X` stays factored.

use rankfold_admm_core::{Check, Driver, Iteration, Limits, Observer, Step, relative};
use rankfold_linalg::memory::zeroed;
use rankfold_linalg::{LowRank, Mat, Observed, Result, Scalar, SvdMethod, adjoint};
use rankfold_prox_ops::{Prox, Soft, Spectral};

use crate::alternation::energy;
use crate::diagnostics::Evidence;
use crate::kernel::{Precision, Sparse, Values};
use crate::real_form::{from_real, to_real, unit_of};
use crate::{Completion, Options};

/// A residual this many times the data shows that the step is too long.
const DIVERGED: f64 = 1e3;

struct Svt {
    data: Observed<f64>,
    prox: Spectral<f64, Soft>,
    delta: f64,
    y: Vec<f64>,
    residual: Vec<f64>,
    diverged: bool,
}

impl Svt {
    fn x(&self) -> &LowRank<f64> {
        self.prox.factors().expect("a spectral operator keeps its factors")
    }
}

impl Iteration for Svt {
    fn step(&mut self) -> Result<Step> {
        let (pattern, precision) = (self.data.pattern(), Precision::Double);
        self.prox.shrink(&Sparse { pattern, values: Values::Double(&self.y), precision }, 1.0)?;
        let (rank, factors) =
            (self.x().rank(), [&self.x().weighted_u(), &self.x().v].map(|side| adjoint(side.as_ref())));
        let entries = Sparse { pattern, values: Values::Double(self.data.values()), precision };
        entries.residual(factors.each_ref().map(Mat::as_ref), &mut self.residual);
        self.y.iter_mut().zip(&self.residual).for_each(|(y, residual)| *y += self.delta * residual);

        let primal = relative(energy(&self.residual), energy(self.data.values())).sqrt();
        self.diverged = primal > DIVERGED;
        // The driver takes a residual that is not a number for a stall.
        let residual = if self.diverged { f64::NAN } else { primal };
        Ok(Step {
            residual,
            check: Check::Residual,
            measures: vec![("primal", primal), ("rank", rank as f64)],
        })
    }
}

pub fn svt<T: Scalar>(
    data: &Observed<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion<T>> {
    let (unit, (rows, cols), copies) = (unit_of(data), data.shape(), if T::IS_REAL { 1 } else { 2 });
    let real = to_real(data, unit);
    let variance = energy(real.values()) / (copies * data.count()) as f64;
    let tau =
        options.tau.map_or(5.0 * (rows as f64 * cols as f64 * variance / 10.0).sqrt(), |tau| tau / unit);
    let delta = options.delta.unwrap_or(1.2 / data.share());

    // The first steps, in which X stays zero, only add δ·P(A) each. They are taken at once.
    let (matrix, mut first) = (
        Sparse {
            pattern: real.pattern(),
            values: Values::Double(real.values()),
            precision: Precision::Double,
        },
        LowRank::default(),
    );
    SvdMethod::Randomized.engine(Some(1), options.seed).above(&matrix, 0.0, &mut first)?;
    let skipped = first.s.first().map_or(0.0, |norm| (tau / (delta * norm)).ceil());
    let y = real.values().iter().map(|value| skipped * delta * value).collect();

    let engine = options
        .svd
        .unwrap_or(SvdMethod::Partial)
        .engine(options.rank.map(|rank| rank.saturating_mul(copies)), options.seed);
    let prox = Spectral::new(Soft { lambda: tau }).with_engine(engine);
    let mut svt = Svt { residual: zeroed(real.count()), data: real, prox, delta, y, diverged: false };
    let mut report = Driver::new(options.limits(Limits::new(1e-4, 500))?, observer).solve(&mut svt)?;
    if svt.diverged {
        report.warnings.push(format!(
            "the iteration diverged: lower `delta` from {delta:.3}; under 2 it always converges"
        ));
    }
    let mut low_rank = from_real::<T>(svt.x().clone())?;
    low_rank.truncate(svt.x().rank().div_ceil(copies));
    low_rank.s.iter_mut().for_each(|value| *value *= unit);
    Ok(Completion::diagnosed(data, low_rank, None, report, Evidence::Fitted))
}
