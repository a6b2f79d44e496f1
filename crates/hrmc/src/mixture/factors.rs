//! A covariance as a few common factors, plus each feature's own noise.

use rankfold_linalg::{Eigen, Mat, Result, product};

/// No feature's own noise is less than this share of its variance.
const MIN_NOISE: f64 = 1e-3;

/// The factor model nearest to a `sample` covariance of `records` records. `precision` is the last estimate's
/// inverse, whose diagonal gives the noise.
///
/// In units of the noise, sampling alone spreads eigenvalues up to `(1 + √γ)²`, for `γ` features a record. Those
/// above that edge are factors, and are lowered by what sampling adds to them and turns them by.
pub fn factor_model(sample: &Mat<f64>, precision: &Mat<f64>, records: f64) -> Result<Mat<f64>> {
    let (width, ratio) = (sample.nrows(), sample.nrows() as f64 / records);
    let units: Vec<f64> = (0..width).map(|i| precision[(i, i)].sqrt()).collect();
    let eigen = Eigen::new(Mat::from_fn(width, width, |i, j| sample[(i, j)] * units[i] * units[j]).as_ref())?;
    let strength = |&value: &f64| {
        let middle = value + 1.0 - ratio;
        let signal = 0.5 * (middle + (middle * middle - 4.0 * value).max(0.0).sqrt()) - 1.0;
        (signal * (1.0 - ratio / (signal * signal)) / (1.0 + ratio / signal)).max(0.0).sqrt()
    };
    let edge = (1.0 + ratio.sqrt()).powi(2);
    let strengths: Vec<f64> = eigen.values.iter().take_while(|&&value| value > edge).map(strength).collect();
    let loadings =
        Mat::from_fn(width, strengths.len(), |i, k| eigen.vectors[(i, k)] * strengths[k] / units[i]);
    let mut model = product(loadings.as_ref(), loadings.transpose());
    (0..width).for_each(|i| model[(i, i)] = sample[(i, i)].max(model[(i, i)] + MIN_NOISE * sample[(i, i)]));
    Ok(model)
}
