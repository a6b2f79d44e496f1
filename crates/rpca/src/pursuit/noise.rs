//! Estimating the deviation of dense noise.

use rankfold_admm_core::{Check, Driver, Iteration, Step};
use rankfold_linalg::statistics::{SIGMA_PER_MEDIAN, median};
use rankfold_linalg::{Double, Result};

use super::quartiles::Samples;
use super::refit::Refit;
use super::splitting::Splitting;
use super::stepping::Stepping;
use super::{exact_misfit, goal};
use crate::problem::Problem;

/// Each round cuts σ severalfold, so this many span the range of double precision.
const ROUNDS: usize = 20;
/// A round needs only the rank, and a start for the refit.
const ROUND_TOL: f64 = 2e-2;
/// The relative change in σ at which it has settled.
const SETTLED: f64 = 0.05;
/// About how many errors σ is read from, which fixes it to half a percent.
const SAMPLE: usize = 50_000;
/// The same ratio as [`SIGMA_PER_MEDIAN`] for complex noise, `1/√ln 2`.
const COMPLEX_SIGMA_PER_MEDIAN: f64 = 1.2011;

/// The splitting alone, stopped on its own guess at the gap.
struct Rough<'a, D: Double> {
    problem: &'a Problem<D>,
    splitting: &'a mut Splitting<D>,
    stepping: &'a mut Stepping,
}

impl<D: Double> Iteration for Rough<'_, D> {
    fn step(&mut self) -> Result<Step> {
        let progress = self.splitting.advance(self.problem, 1.0)?;
        self.stepping.balance(self.problem, self.splitting, &progress);
        Ok(Step { residual: progress.likely_gap(), check: Check::Residual, measures: progress.measures() })
    }
}

/// Lowers σ from the scale of the data until it matches the residual of the fit that it leads to. That is the
/// residual of a refit, since shrinkage inflates the residual of the convex solution.
pub(super) fn estimate<D: Double>(
    problem: &mut Problem<D>,
    splitting: &mut Splitting<D>,
    driver: &mut Driver,
) -> Result<f64> {
    let stride = (problem.data.len() / SAMPLE) | 1;
    let (samples, mut sigma) = (Samples::new(problem), 1.0);
    let stepping = &mut Stepping::default();
    for _ in 0..ROUNDS {
        problem.set_noise(sigma);
        splitting.scale_step(problem, 1.0);
        driver.run(&mut Rough { problem, splitting, stepping }, goal(problem, ROUND_TOL))?;
        let fit = splitting.fit();
        let mut errors: Vec<f64> = if fit.rank() == 0 {
            problem.data.iter().step_by(stride).filter(|x| !x.is_missing()).map(|x| x.size()).collect()
        } else {
            let refit = Refit::new(problem, &samples, &fit, exact_misfit(problem));
            if refit.is_exact(problem) {
                return Ok(0.0);
            }
            refit.inlier_errors(problem, stride)
        };
        // The fit absorbs as much of the noise as it has parameters.
        let parameters = problem.freedom(fit.rank()) * problem.coverage * problem.data.len() as f64;
        let unfitted = (1.0 - parameters / (errors.len() * stride) as f64).max(0.1);
        let per_median = if D::IS_REAL { SIGMA_PER_MEDIAN } else { COMPLEX_SIGMA_PER_MEDIAN };
        let previous = sigma;
        sigma = per_median * median(&mut errors).unwrap_or(0.0) / unfitted.sqrt();
        if sigma == 0.0 || (sigma - previous).abs() <= SETTLED * previous || driver.exhausted().is_some() {
            break;
        }
    }
    Ok(sigma)
}
