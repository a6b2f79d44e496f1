//! The graphical lasso, stopped early.

use rankfold_linalg::Mat;
use rankfold_linalg::simd::{short_dot, vectorized};

/// Rounds over all features. Solving to convergence costs far more, and predicts no better.
const ROUNDS: usize = 2;
/// Passes of coordinate descent in each regression, for the same reason.
const PASSES: usize = 5;

/// A covariance near `sample` with a sparse inverse, by a lasso regression of each feature on the others.
pub fn graphical_lasso(sample: &Mat<f64>, penalty: f64) -> Mat<f64> {
    let width = sample.nrows();
    let mut covariance = sample.clone();
    let mut slopes = Mat::zeros(width, width);
    for target in (0..width).cycle().take(ROUNDS * width) {
        let (slopes, wanted) = (slopes.col_as_slice_mut(target), sample.col_as_slice(target));
        let mut fitted = vectorized(
            #[inline(always)]
            || regress(&covariance, target, wanted, slopes, penalty),
        );
        // Otherwise this inexact step would break definiteness.
        if short_dot(slopes, &fitted) < wanted[target] {
            fitted[target] = wanted[target];
            for (j, &value) in fitted.iter().enumerate() {
                (covariance[(j, target)], covariance[(target, j)]) = (value, value);
            }
        }
    }
    covariance
}

/// Improves `slopes`, and returns `covariance·slopes`.
#[inline(always)]
fn regress(
    covariance: &Mat<f64>,
    target: usize,
    wanted: &[f64],
    slopes: &mut [f64],
    penalty: f64,
) -> Vec<f64> {
    let mut fitted = vec![0.0; slopes.len()];
    for (j, &slope) in slopes.iter().enumerate() {
        add_multiple(&mut fitted, slope, covariance.col_as_slice(j));
    }
    for _ in 0..PASSES {
        for j in 0..slopes.len() {
            // Most slopes are zero and stay so, which shows without a look at their columns.
            if j == target || (slopes[j] == 0.0 && (wanted[j] - fitted[j]).abs() <= penalty) {
                continue;
            }
            let column = covariance.col_as_slice(j);
            let pull = wanted[j] - fitted[j] + column[j] * slopes[j];
            let slope = if pull.abs() > penalty { (pull - penalty.copysign(pull)) / column[j] } else { 0.0 };
            add_multiple(&mut fitted, slope - slopes[j], column);
            slopes[j] = slope;
        }
    }
    fitted
}

#[inline(always)]
fn add_multiple(out: &mut [f64], factor: f64, column: &[f64]) {
    if factor != 0.0 {
        out.iter_mut().zip(column).for_each(|(out, x)| *out += factor * x);
    }
}
