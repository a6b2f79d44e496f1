//! Features that few records observe.
//!
//! An EM step moves a feature's regression on the others only by the share of records that observe it, so one
//! that is nine tenths missing would take a hundred steps. Those records alone determine it, so it is fitted
//! on them, and put back into the covariance.

use rankfold_linalg::{Accum, Cholesky, Error, Mat, Result, mirror, multiply, product};

use super::Records;
use super::component::{Component, Want};

/// A feature is rare if it is observed under this share as often as the upper quartile of the features.
const RARE_SHARE: f64 = 0.45;
/// Each costs a factorisation, so only this many of the rarest are refitted.
const MAX_RARE: usize = 40;
/// Fewer records teach nothing.
const MIN_OBSERVED: usize = 3;

/// The rare features, rarest last. With fewer records than features, no such regression is determined.
pub fn rare_features(records: &Records) -> Vec<usize> {
    if records.is_wide() {
        return Vec::new();
    }
    let mut counts: Vec<(usize, usize)> =
        (0..records.width()).map(|feature| (records.count(), feature)).collect();
    (0..records.count())
        .flat_map(|record| records.holes(record))
        .for_each(|&hole| counts[hole as usize].0 -= 1);
    counts.sort_unstable();
    let usual = counts[counts.len() * 3 / 4].0 as f64;
    counts.retain(|&(count, _)| count >= MIN_OBSERVED && (count as f64) < RARE_SHARE * usual);
    counts.iter().take(MAX_RARE).rev().map(|count| count.1).collect()
}

/// The component, with this feature's regression refitted. A ridge holds the slopes near their last values.
pub fn refit(component: &Component, feature: usize, records: &Records, weights: &[f64]) -> Result<Component> {
    let width = records.width();
    let is_seen = |&record: &usize| !records.record(record)[feature].is_nan();
    let seen: Vec<usize> = records.order().iter().copied().filter(is_seen).collect();
    let (mut scatter, mut of_holes, mut sum) =
        (Mat::zeros(width, width), Mat::zeros(width, width), Mat::zeros(width, 1));
    component.condition(records, &seen, Want::Scatter { weights, sum: &mut of_holes }, |batch| {
        let deviations = batch.deviations.subcols(0, batch.records.len());
        let weighted =
            Mat::from_fn(width, deviations.ncols(), |i, k| weights[batch.records[k]] * deviations[(i, k)]);
        multiply(scatter.as_mut(), Accum::Add, weighted.as_ref(), deviations.transpose(), 1.0);
        weighted.col_iter().for_each(|column| sum += column.as_mat());
    });
    let mass: f64 = seen.iter().map(|&record| weights[record]).sum();
    mirror(of_holes.as_mut());
    scatter += of_holes;
    multiply(scatter.as_mut(), Accum::Add, sum.as_ref(), sum.transpose(), -mass.recip());

    // A record's residual is `contrast·d`, where `contrast` is one at the feature and minus the slopes elsewhere.
    let noise = component.precision[(feature, feature)].recip();
    let mut contrast = Mat::from_fn(width, 1, |i, _| noise * component.precision[(i, feature)]);
    let mut change = product(scatter.as_ref(), contrast.as_ref());
    change[(feature, 0)] = 0.0;
    let ridge = |i, j| if i == j { width as f64 * noise } else { 0.0 };
    let system = |i, j| ridge(i, j) + if i == feature || j == feature { 0.0 } else { scatter[(i, j)] };
    let factor = Cholesky::new(Mat::from_fn(width, width, system));
    factor.ok_or(Error::Numerical("a regression is singular"))?.solve(change.as_mut());
    contrast -= change;

    let along = |vector: &Mat<f64>| product(contrast.transpose(), vector.as_ref())[(0, 0)];
    let squares = along(&product(scatter.as_ref(), contrast.as_ref())).max(0.0);
    let mut mean = component.mean.clone();
    mean[feature] += along(&sum) / mass;
    let slopes = Mat::from_fn(width, 1, |i, _| if i == feature { 0.0 } else { -contrast[(i, 0)] });
    let mut column = product(component.covariance.as_ref(), slopes.as_ref());
    column[(feature, 0)] = product(slopes.transpose(), column.as_ref())[(0, 0)]
        + (squares + width as f64 * noise) / (mass + width as f64);
    let mut covariance = component.covariance.clone();
    covariance.col_mut(feature).copy_from(column.col(0));
    covariance.row_mut(feature).copy_from(column.col(0).transpose());
    Component::new(component.share, mean, covariance)
}
