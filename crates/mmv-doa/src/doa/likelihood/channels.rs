//! The search as a whole, with any dead channel left out.
//!
//! A channel that is faint, or unrelated to the others, may be dead, or may just sit where coherent waves
//! cancel. So the sources are found without it, and it is dead only if it lacks what they would put there.

use std::sync::Arc;

use rankfold_admm_core::{Certificate, Driver, Status};
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Error, Result, c64, product};

use super::search::Search;
use super::{Candidate, Model};
use crate::doa::estimate::Found;
use crate::doa::geometry::Vector;
use crate::doa::scene::Scene;

/// A channel with under this share of the median power is suspect.
const FAINT: f64 = 0.03;
/// So is one whose best squared coherence with another is under this share of the median channel's.
const UNRELATED: f64 = 0.25;

fn suspects(scene: &Scene) -> Vec<usize> {
    let (sensors, r) = (scene.sensors(), &scene.covariance);
    let powers: Vec<f64> = (0..sensors).map(|i| r[(i, i)].re).collect();
    let coherence = |i: usize, j: usize| r[(i, j)].norm_sqr() / (powers[i] * powers[j]);
    let best = |i: usize| (0..sensors).filter(|&j| j != i).map(|j| coherence(i, j)).fold(0.0, f64::max);
    let coherences: Vec<f64> = (0..sensors).map(best).collect();
    let [power, related] = [&powers, &coherences].map(|values| median(&mut values.clone()).unwrap_or(0.0));
    let chance = (sensors as f64).ln() / scene.snapshots as f64;
    let is_unrelated = |i: usize| UNRELATED * related > chance.max(coherences[i]);
    // When many channels are unrelated, the cause is the field, such as many sources, and not a fault.
    let are_few = (0..sensors).filter(|&i| is_unrelated(i)).count() <= 1 + sensors / 10;
    // In a snapshot or two, a live channel is often faint by chance.
    let faint = if scene.snapshots < 3 { FAINT.powi(3) } else { FAINT };
    (0..sensors).filter(|&i| powers[i] <= faint * power || (are_few && is_unrelated(i))).collect()
}

/// Whether a suspect disagrees with the model that was fitted to the `trusted` channels.
fn is_dead(scene: &Scene, suspect: usize, trusted: &[usize], part: &Scene, model: &Model) -> bool {
    let (own, unit) =
        (scene.geometry.subset(&[suspect]).steering(&model.directions), part.power / scene.power);
    // The model's covariance between the trusted channels and this one, and the gain that the data gives it.
    let expected = product(model.signals.as_ref(), own.adjoint());
    let pairs = || trusted.iter().zip(expected.col_as_slice(0));
    let overlap: c64 = pairs().map(|(&i, e)| e.conj() * scene.covariance[(i, suspect)] / unit).sum();
    let square: f64 = pairs().map(|(_, e)| e.norm_sqr()).sum();
    // A channel at a null has an expected covariance that is small beside the others' signal.
    let signal = (1.0 - model.noise).max(0.0);
    let should_hear = square > trusted.len() as f64 * signal * model.noise.max(0.05 * signal) / 4.0;
    let power = scene.covariance[(suspect, suspect)].re / unit;
    let too_quiet = power <= FAINT * model.noise;
    too_quiet || (should_hear && (overlap.norm() < 0.5 * square || power > 4.0))
}

/// Finds the sources by maximum likelihood, from `start` if there is one.
pub(in crate::doa) fn locate(
    scene: &Scene,
    sources: Option<usize>,
    start: Option<&[Vector]>,
    mut driver: Driver,
) -> Result<Found> {
    let mut search = |left_out: &[usize]| -> Result<(Vec<usize>, Scene, Candidate, Status)> {
        let kept: Vec<usize> = (0..scene.sensors()).filter(|i| !left_out.contains(i)).collect();
        if kept.len() < 2 {
            return Err(Error::input("only one channel carries any signal, and a direction needs two"));
        }
        let part = scene.subset(&kept).trusted()?;
        let mut search = Search::new(&part, sources.map(|sources| sources.min(part.capacity())), start)?;
        let (status, _) = driver.run(&mut search, 0.0)?;
        let answer = search.answer();
        Ok((kept, part, answer, status))
    };
    let mut dead = suspects(scene);
    let (kept, mut part, mut best, mut status) = search(&dead)?;
    let suspected = dead.len();
    dead.retain(|&suspect| is_dead(scene, suspect, &kept, &part, &best.model));
    if dead.len() < suspected && status.is_success() {
        (_, part, best, status) = search(&dead)?;
    }

    let mut report = driver.report(status, Certificate::default());
    let count = best.model.directions.len();
    if sources.is_none() && scene.snapshots < 3 {
        report
            .warnings
            .push("with so few snapshots the count is unsure: give `sources` if it is known".into());
    } else if sources.is_none() && count == part.capacity() {
        report.warnings.push(format!("this array can locate at most {count} sources, so there may be more"));
    }
    let variances = (count > 0).then(|| best.variances(&part)).flatten();
    // Coherent sources would cancel in their own spectrum, so it is drawn as if they were not.
    let Model { directions, powers, noise, rank, .. } = &best.model;
    let sharp =
        Model::uncorrelated(&part, directions, powers.clone(), *noise).unwrap_or_else(|| best.model.clone());
    let (geometry, power) = (part.geometry.clone(), part.power);
    let profile = move |directions: &[Vector]| {
        sharp.precision(&geometry.steering(directions)).iter().map(|precision| power / precision).collect()
    };
    Ok(Found {
        variances,
        dead_channels: dead,
        coherent: rank.is_some_and(|rank| rank < count.min(part.snapshots)),
        calibration_error: Some(best.error),
        ..Found::from_model(&best.model, power, Arc::new(profile), report)
    })
}
