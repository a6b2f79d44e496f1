//! Scores of directions of arrival, and the bound on them.

use rankfold_linalg::{Cholesky, Error, Mat, MatRef, Result, c64, product};

/// The stochastic Cramér–Rao bound on the standard deviation of each direction (Stoica and Nehorai, 1990).
///
/// Column `i` of `derivatives` is that of `steering` differentiated by its angle, whose unit the result has.
/// The source covariance and the noise power count as unknown:
///
/// ```text
/// CRB = σ²/(2L) · Re[(Dᴴ Π⊥ D) ∘ (P Aᴴ C⁻¹ A P)ᵀ]⁻¹,      C = A P Aᴴ + σ²I
/// ```
pub fn cramer_rao(
    steering: MatRef<c64>,
    derivatives: MatRef<c64>,
    source_covariance: MatRef<c64>,
    noise: f64,
    snapshots: usize,
) -> Result<Vec<f64>> {
    let undefined =
        || Error::input("there is no bound: it needs noise, and sources that the array can tell apart");
    let (sensors, count) = steering.shape();
    let mut along = product(steering.adjoint(), derivatives);
    Cholesky::new(product(steering.adjoint(), steering)).ok_or_else(undefined)?.solve(along.as_mut());
    let outside = derivatives - product(steering, along.as_ref());
    let sharpness = product(outside.adjoint(), outside.as_ref());

    let mut signals = product(steering, source_covariance);
    let mut covariance = product(signals.as_ref(), steering.adjoint());
    (0..sensors).for_each(|i| covariance[(i, i)] += noise);
    Cholesky::new(covariance).ok_or_else(undefined)?.whiten(signals.as_mut());
    let strength = product(signals.adjoint(), signals.as_ref());

    let information = Mat::from_fn(count, count, |i, j| (sharpness[(i, j)] * strength[(j, i)]).re);
    let mut inverse = Mat::<f64>::identity(count, count);
    Cholesky::new(information).ok_or_else(undefined)?.solve(inverse.as_mut());
    Ok((0..count).map(|i| (inverse[(i, i)] * noise / (2.0 * snapshots as f64)).sqrt()).collect())
}

/// The error of each true angle on a line, in ascending order of the truth.
///
/// With the right count, the angles are paired in order. Otherwise each true angle takes the nearest found
/// one, or broadside if none was found, so that a trial with the wrong count still has a cost.
pub fn angle_errors(found: &[f64], truth: &[f64]) -> Vec<f64> {
    let (found, truth) = (ascending(found), ascending(truth));
    if found.len() == truth.len() {
        return found.iter().zip(&truth).map(|(found, truth)| found - truth).collect();
    }
    let nearest = |truth: &f64| {
        found.iter().map(|found| found - truth).min_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(-truth)
    };
    truth.iter().map(nearest).collect()
}

/// Whether the count is right, and each angle is nearer its own source than half the least separation.
pub fn is_resolved(found: &[f64], truth: &[f64]) -> bool {
    let separation = ascending(truth).windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
    found.len() == truth.len()
        && angle_errors(found, truth).iter().all(|error| error.abs() < separation / 2.0)
}

/// The angle between two directions, each an azimuth and an elevation. All are in degrees.
pub fn separation(a: (f64, f64), b: (f64, f64)) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let half = haversine(a.1 - b.1) + a.1.to_radians().cos() * b.1.to_radians().cos() * haversine(a.0 - b.0);
    2.0 * half.sqrt().min(1.0).asin().to_degrees()
}

/// The root of the mean square, or zero for no values.
pub fn rms(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len().max(1) as f64).sqrt()
}

fn ascending(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_for_one_source_has_its_closed_form() {
        // For a phase step ω between m sensors, var ω = 6·(1 + 1/(m·snr))/(L·snr·m·(m² − 1)).
        let steering = Mat::from_fn(8, 1, |i, _| c64::cis(0.7 * i as f64));
        let derivatives = Mat::from_fn(8, 1, |i, _| steering[(i, 0)] * c64::new(0.0, i as f64));
        let power = Mat::identity(1, 1);
        let bound = cramer_rao(steering.as_ref(), derivatives.as_ref(), power.as_ref(), 0.5, 40).unwrap();
        let expected: f64 = 6.0 * (1.0 + 1.0 / 16.0) / (40.0 * 2.0 * 8.0 * 63.0);
        assert!((bound[0] / expected.sqrt() - 1.0).abs() < 1e-12);
    }

    #[test]
    fn errors_match_cases_worked_by_hand() {
        assert_eq!(angle_errors(&[26.5, 23.0], &[24.0, 26.0]), [-1.0, 0.5]);
        assert_eq!(angle_errors(&[25.0], &[24.0, 26.0]), [1.0, -1.0]);
        assert!(is_resolved(&[24.5, 26.2], &[24.0, 26.0]) && !is_resolved(&[25.1, 60.0], &[24.0, 26.0]));
        assert!((separation((350.0, 80.0), (170.0, 80.0)) - 20.0).abs() < 1e-9);
    }
}
