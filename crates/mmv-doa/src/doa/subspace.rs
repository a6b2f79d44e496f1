//! MUSIC, root-MUSIC and ESPRIT, which split the covariance's eigenvectors into signal and noise.

use std::sync::Arc;

use rankfold_admm_core::{Report, Status};
use rankfold_linalg::{Accum, Eigen, Error, Mat, Result, c64, multiply, orthonormalize, product};

use super::estimate::Found;
use super::geometry::{Geometry, Vector, distance, from_sine};
use super::likelihood::{Model, Span};
use super::roots::{eigenvalues, roots};
use super::scene::{NOISE_FLOOR, Scene};
use super::{Method, Options};
use crate::dense::{add_to_diagonal, column_dot, descending, outer, pseudo_inverse};

/// The number of eigenvalues (largest first) above the noise, by Wax and Kailath's minimum description length.
pub(super) fn count(values: &[f64], snapshots: usize) -> usize {
    // With few snapshots the matrix is singular, and sensors and snapshots swap roles.
    let (order, samples) = (values.len().min(snapshots), values.len().max(snapshots) as f64);
    let length = |count: usize| {
        let (rest, size) =
            (values[count..order].iter().map(|value| value.max(NOISE_FLOOR)), (order - count) as f64);
        let spread = size * (rest.clone().sum::<f64>() / size).ln() - rest.map(f64::ln).sum::<f64>();
        samples * spread + 0.5 * (count * (2 * order - count)) as f64 * samples.ln()
    };
    (0..order).min_by(|&a, &b| length(a).total_cmp(&length(b))).unwrap_or(0)
}

/// The indices of the local maxima of `heights` over a grid, highest first, among neighbours within `reach`.
pub(super) fn peaks(grid: &[Vector], heights: &[f64], reach: f64) -> impl Iterator<Item = usize> {
    let order = descending(heights);
    (0..order.len()).filter_map(move |rank| {
        let is_near = |&higher: &usize| distance(grid[higher], grid[order[rank]]) < reach;
        (!order[..rank].iter().rev().any(is_near)).then_some(order[rank])
    })
}

fn phase_step(geometry: &Geometry, option: &'static str) -> Result<f64> {
    let refusal = || {
        Error::option(option, "needs a uniform line, with its sensors in order, and this array is not one")
    };
    geometry.phase_step().ok_or_else(refusal)
}

/// The mean covariance of this many overlapping subarrays, each read forwards and backwards.
fn smoothed(scene: &Scene, subarrays: usize) -> Result<Scene> {
    phase_step(&scene.geometry, "smoothing")?;
    if !(1..scene.sensors()).contains(&subarrays) {
        return Err(Error::option(
            "smoothing",
            format!("must be from 1 to {} subarrays", scene.sensors() - 1),
        ));
    }
    let (size, last, r) = (scene.sensors() + 1 - subarrays, scene.sensors() - 1, &scene.covariance);
    let both_ways = |i: usize, j: usize| r[(i, j)] + r[(last - i, last - j)].conj();
    let sum = Mat::from_fn(size, size, |i, j| (0..subarrays).map(|s| both_ways(s + i, s + j)).sum());
    let snapshots = scene.snapshots.max(size.min(scene.snapshots.saturating_mul(2 * subarrays)));
    Ok(Scene::new(scene.geometry.subset(&Vec::from_iter(0..size)), sum.as_ref(), snapshots))
}

/// The MUSIC pseudospectrum `m/‖Eₙᴴa‖²`, from the signal space, which is usually the smaller.
fn pseudospectrum(geometry: &Geometry, signal: &Mat<c64>, directions: &[Vector]) -> Vec<f64> {
    /// Directions at a time: few enough that their steering vectors stay in cache.
    const BATCH: usize = 128;
    let heights = |batch: &[Vector]| {
        let mut leaks = geometry.steering(batch);
        let along = product(signal.adjoint(), leaks.as_ref());
        multiply(leaks.as_mut(), Accum::Add, signal.as_ref(), along.as_ref(), -1.0);
        (0..batch.len()).map(move |j| signal.nrows() as f64 / column_dot(&leaks, j, &leaks, j).max(1e-30))
    };
    directions.chunks(BATCH).flat_map(heights).collect()
}

fn music(geometry: &Geometry, signal: &Mat<c64>, start: Option<&[Vector]>) -> Result<Vec<Vector>> {
    // Its peaks are far narrower than a beam. On a line, a fine grid costs little.
    let step = geometry.grid_step() / if geometry.is_line { 16.0 } else { 1.0 };
    let start = match start {
        Some(start) => start.to_vec(),
        None => {
            let grid = geometry.grid(step)?;
            peaks(&grid, &pseudospectrum(geometry, signal, &grid), 1.7 * step)
                .take(signal.ncols())
                .map(|i| grid[i])
                .collect()
        }
    };
    let mut tops: Vec<Vector> = Vec::new();
    for peak in start {
        let top = geometry.climb(peak, step / 2.0, 1e-7, |at| pseudospectrum(geometry, signal, &[at])[0]);
        if tops.iter().all(|&known| distance(known, top) > 1e-5) {
            tops.push(top);
        }
    }
    Ok(tops)
}

/// The roots of `aᴴ(1/z)·EₙEₙᴴ·a(z)` nearest the unit circle, or nearest each start.
fn root_music(signal: &Mat<c64>, start: Option<Vec<c64>>) -> Vec<c64> {
    let (sensors, count) = signal.shape();
    let mut projector = -outer(signal.as_ref());
    add_to_diagonal(&mut projector, 1.0);
    let mut coefficients = vec![c64::default(); 2 * sensors - 1];
    (0..sensors)
        .for_each(|i| (0..sensors).for_each(|j| coefficients[sensors - 1 + i - j] += projector[(i, j)]));
    // Roots come in pairs z and 1/conj(z), which coincide once both are reflected inside the circle.
    let inside = |z: c64| if z.norm_sqr() > 1.0 { z.conj().inv() } else { z };
    let mut roots: Vec<c64> = roots(&coefficients).into_iter().map(inside).collect();
    let mut take = |cost: &dyn Fn(c64) -> f64| {
        let index = (0..roots.len()).min_by(|&i, &j| cost(roots[i]).total_cmp(&cost(roots[j])))?;
        Some(roots.swap_remove(index))
    };
    let pair = |k: usize| {
        let root = take(&|z| start.as_ref().map_or(-z.norm(), |start| (z - start[k]).norm()))?;
        Some(root + take(&|z| (z - root).norm()).unwrap_or(root))
    };
    (0..count).filter_map(pair).collect()
}

/// The eigenvalues of the least-squares map from the signal space's first `m − 1` rows to its last.
fn esprit(signal: &Mat<c64>) -> Result<Vec<c64>> {
    let shifted = signal.nrows() - 1;
    Ok(eigenvalues(&product(
        pseudo_inverse(signal.subrows(0, shifted))?.as_ref(),
        signal.subrows(1, shifted),
    )))
}

/// Runs the method that the options name, from a coarse search's directions if there are any.
pub(super) fn locate(whole: &Scene, options: &Options, start: Option<&[Vector]>) -> Result<Found> {
    let scene =
        options.smoothing.map_or_else(|| Ok(whole.clone()), |subarrays| smoothed(whole, subarrays))?;
    let (geometry, sensors) = (&scene.geometry, scene.sensors());
    let count = match start.map(<[_]>::len).or(options.sources) {
        Some(known) => known,
        None => count(&Eigen::values(scene.covariance.as_ref())?, scene.snapshots),
    };
    if count >= sensors {
        let problem = format!("leaves subarrays of {sensors} sensors, which cannot hold {count} sources");
        return Err(Error::option("smoothing", problem));
    }
    let signal = Eigen::<c64>::above(scene.covariance.as_ref(), f64::NEG_INFINITY, count)?.vectors;
    let directions = if options.method == Method::Music {
        music(geometry, &signal, start)?
    } else {
        let step = phase_step(geometry, "method")?;
        let rotations = match (options.method, start) {
            _ if count == 0 => Vec::new(),
            (Method::RootMusic, _) => {
                root_music(&signal, start.map(|start| start.iter().map(|u| c64::cis(step * u[0])).collect()))
            }
            (_, None) => esprit(&signal)?,
            // One step of subspace iteration takes the coarse steering vectors into the signal space.
            (_, Some(start)) => esprit(&orthonormalize(
                product(scene.covariance.as_ref(), geometry.steering(start).as_ref()).as_ref(),
            ))?,
        };
        rotations.iter().map(|rotation| from_sine(rotation.arg() / step)).collect()
    };

    let mut report = Report::direct(Status::Converged, None, None);
    if options.sources.is_none() && start.is_none() && scene.snapshots < sensors {
        report.warnings.push("with fewer snapshots than sensors the count is unsure: give `sources`".into());
    }
    // Directions that coincide share one power between them, so all but the first are dropped.
    let are_independent =
        |directions: &Vec<Vector>| Span::new(&whole.geometry.steering(directions)).is_some();
    let fit = |directions: &[Vector]| Model::correlated(whole, directions, directions.len());
    let distinct =
        |kept: Vec<Vector>, &new| Some([&kept[..], &[new]].concat()).filter(are_independent).unwrap_or(kept);
    let model = fit(&directions).or_else(|| fit(&directions.iter().fold(Vec::new(), distinct)));
    let model = model.ok_or(Error::Numerical("the covariance has no likelihood"))?;
    let profile = move |directions: &[Vector]| pseudospectrum(&scene.geometry, &signal, directions);
    Ok(Found::from_model(&model, whole.power, Arc::new(profile), report))
}
