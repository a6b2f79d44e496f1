//! Directions as the peaks of a joint-sparse solution over a grid of steering vectors.

use std::sync::Arc;

use rankfold_admm_core::Observer;
use rankfold_linalg::{Eigen, Error, Result, scale_columns};

use super::Options;
use super::estimate::{Found, axis, grid_step};
use super::geometry::{Vector, distance};
use super::likelihood::{Model, power_behind};
use super::scene::Scene;
use super::subspace::{count, peaks};
use crate::dense::largest;
use crate::mmv::{self, Problem, noise_ceiling};

/// With the count unknown, a peak below this share of the highest is not a source.
const MIN_PEAK: f64 = 0.01;
/// The default λ is at least this share of λmax, since a source off the grid is never fitted exactly.
const MIN_LAMBDA_SHARE: f64 = 0.02;

/// Neighbours on the grid are so alike that at a gap of 1e-6 a peak can still be a step or two from its place.
const GAP: f64 = 1e-10;

pub(super) fn locate(scene: &Scene, options: &Options, observer: &mut dyn Observer) -> Result<Found> {
    let (geometry, sensors, snapshots) = (&scene.geometry, scene.sensors(), scene.snapshots as f64);
    let degrees = grid_step(geometry, options);
    geometry.require_room(180.0 / degrees)?;
    let grid: Vec<Vector> = match geometry.is_line {
        true => {
            let line = axis(-90.0, 90.0, degrees).into_iter().map(|angle| geometry.direction(angle, 0.0));
            line.filter(|&direction| geometry.folded(direction) == direction).collect()
        }
        false => geometry.grid(degrees.to_radians())?,
    };
    let atoms = geometry.steering(&grid);

    // The row norms depend on the snapshots only through Y·Yᴴ, so any square root of that will do.
    let Eigen { values, vectors: mut data } = Eigen::new(scene.covariance.as_ref())?;
    let (rank, energy) = (sensors.min(scene.snapshots), snapshots * scene.power);
    data.truncate(sensors, rank);
    scale_columns(&mut data, values.iter().map(|value| (value.max(0.0) * energy).sqrt()));
    let above_noise = || {
        let signals = options.sources.unwrap_or_else(|| count(&values, scene.snapshots));
        // One snapshot has one eigenvalue, which says nothing of the noise.
        let noise =
            values[signals.max(usize::from(rank == 1))..].iter().sum::<f64>() / (sensors - signals) as f64;
        let luck = noise * noise_ceiling(2.0 * snapshots, grid.len()) / (2.0 * snapshots);
        let strongest = largest(&power_behind(scene, &grid, &data.subcols(0, 0).to_owned()));
        (luck.max(MIN_LAMBDA_SHARE.powi(2) * strongest) * sensors as f64 * energy).sqrt()
    };
    let method = if options.rho.is_some() { mmv::Method::Admm } else { mmv::Method::Auto };
    let Options { lambda, lambda_share, rho, tol, max_iter, time_limit, .. } = *options;
    let tol = tol.or(rho.is_none().then_some(GAP));
    let lambda = lambda.or_else(|| lambda_share.is_none().then(above_noise));
    let settings =
        mmv::Options { method, lambda, lambda_share, rho, tol, max_iter, time_limit, ..Default::default() };
    let solution = mmv::solve_observed(Problem::new(atoms.as_ref(), data.as_ref()), &settings, observer)?;

    let used: Vec<Vector> = solution.support.iter().map(|&i| grid[i]).collect();
    let row_power = |&i: &usize| solution.x.row(i).squared_norm_l2() / snapshots;
    let powers: Vec<f64> = solution.support.iter().map(row_power).collect();
    let least = if options.sources.is_some() { 0.0 } else { MIN_PEAK * largest(&powers) };
    let step = degrees.to_radians();
    // On a sphere, one source's rows need not be neighbours on the grid, but do lie well within its beam.
    let apart = if geometry.is_line { 1.7 * step } else { geometry.grid_step().max(1.7 * step) };
    let tops = peaks(&used, &powers, apart).filter(|&i| powers[i] >= least);
    let directions: Vec<Vector> =
        tops.take(options.sources.unwrap_or(scene.capacity())).map(|i| used[i]).collect();

    // Least squares at the peaks gives powers that are free of shrinkage.
    let model = Model::correlated(scene, &directions, directions.len()).ok_or_else(|| {
        Error::input("two peaks of the ℓ2,1 spectrum look the same to this array, which aliases")
    })?;
    let reach = if geometry.is_line { 0.5 * step } else { 0.75 * step };
    let profile = move |directions: &[Vector]| {
        let near = |&at: &Vector| {
            used.iter()
                .zip(&powers)
                .filter(|row| distance(*row.0, at) < reach)
                .fold(0.0, |sum, row| sum + row.1)
        };
        directions.iter().map(near).collect()
    };
    let found = Found::from_model(&model, scene.power, Arc::new(profile), solution.report);
    Ok(Found { lambda: Some(solution.lambda), ..found })
}
