//! Choosing λ from the data.
//!
//! Each support along the path is refitted by least squares, and scored by the likelihood of what is left as
//! white noise, plus for each row the energy that the luckiest atom would take from noise alone. Of the
//! values of λ that give the best support, the smallest wins, since it shrinks the least.

use rankfold_admm_core::Driver;
use rankfold_linalg::{Accum, Double, Result, multiply, orthonormalize, product};

use super::Options;
use super::working_set::WorkingSet;
use crate::dense::inner;

/// The ratio of one λ on the path to the one before.
const PATH_RATIO: f64 = 0.8;
/// The path ends here, at 1e-4 of λmax.
const PATH_STEPS: i32 = 41;
/// A gap at which the support has all but settled.
const PATH_TOL: f64 = 1e-4;
/// The largest support, as a share of the sensors. What a larger one leaves says little about the noise.
const MAX_SUPPORT_SHARE: f64 = 0.75;
/// A share of the data's energy that counts as an exact fit.
const EXACT_FIT: f64 = 1e-20;

/// A χ² value that the largest of `draws` exceeds only rarely, after Laurent and Massart.
pub(crate) fn noise_ceiling(freedom: f64, draws: usize) -> f64 {
    let surprise = (2.0 * draws as f64).ln();
    freedom + 2.0 * (freedom * surprise).sqrt() + 2.0 * surprise
}

/// The real numbers in a row of `X`.
pub(super) fn row_freedom<T: Double>(vectors: usize) -> f64 {
    (if T::IS_REAL { vectors } else { 2 * vectors }) as f64
}

/// The λ that the options give, or else the best one with a warning if it is in doubt.
pub(super) fn lambda<T: Double>(
    options: &Options,
    solver: &mut WorkingSet<T>,
    driver: &mut Driver,
) -> Result<(f64, Option<String>)> {
    let scaled = solver.scaled;
    if let Some(lambda) = options.given_lambda(scaled.lambda_max) {
        return Ok((lambda, None));
    }
    let (mut best, mut best_cost, mut best_rows) = (scaled.lambda_max, cost(solver), 0);
    let mut doubt = None;
    for step in 1..=PATH_STEPS {
        let lambda = scaled.lambda_max * PATH_RATIO.powi(step);
        solver.run(lambda, PATH_TOL, driver)?;
        let rows = solver.active.len();
        if driver.exhausted().is_some() {
            return Ok((
                lambda,
                Some("the search for λ was cut short, so this λ may be far too large".into()),
            ));
        }
        if rows as f64 > MAX_SUPPORT_SHARE * scaled.dimensions() as f64 {
            doubt =
                (best * PATH_RATIO < 1.01 * lambda).then_some("the sensors are too few to judge more rows");
            break;
        }
        let cost = cost(solver);
        // The same support gives the same cost, but for rounding.
        if cost <= best_cost + 1e-6 {
            (best, best_cost, best_rows) = (lambda, cost, rows);
        } else if rows > 2 * best_rows + scaled.dimensions() / 3 + 8 {
            break;
        }
    }
    if best_rows == 0 {
        *solver = WorkingSet::new(scaled);
        doubt = Some("no small set of rows stands out from noise");
    }
    Ok((best, doubt.map(|cause| format!("λ is in doubt, since {cause}: set `lambda` or `lambda_share`"))))
}

fn cost<T: Double>(solver: &WorkingSet<T>) -> f64 {
    let (scaled, rows) = (solver.scaled, solver.active.len() as f64);
    let mut rest = scaled.data.clone();
    if !solver.active.is_empty() {
        let basis = orthonormalize(scaled.atoms(&solver.active).as_ref());
        let along = product(rest.as_ref(), basis.conjugate());
        multiply(rest.as_mut(), Accum::Add, along.as_ref(), basis.transpose(), -1.0);
    }
    let (sensors, freedom) =
        (scaled.dimensions() as f64, row_freedom::<T>(scaled.problem.measurements.ncols()));
    let noise = inner(&rest, &rest).max(EXACT_FIT) / (sensors - rows);
    let luck = noise_ceiling(freedom, scaled.first_scores.len()) - freedom;
    sensors * freedom * noise.ln() + rows * luck
}
