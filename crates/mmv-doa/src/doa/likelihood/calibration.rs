//! Errors in the sensors' gains and phases, and the score on which models compete.
//!
//! A random relative error ε in the steering vectors leaks each signal component (eigenvalue `lᵢ`, eigenvector
//! `eᵢ`) out of the span of `A`, coherently, where it would pass for further sources. Regressing the outside data
//! on the components, with Gaussian coefficients, has a closed-form evidence. With
//! `ρᵢ = (ε²/σ²)·L·(lᵢ − σ²)²/(m·lᵢ)`, the cost changes by
//!
//! ```text
//! (m − r)·[L·log(σ²(ε)/σ²(0)) + Σ log(1 + ρᵢ)],
//! σ²(ε) = σ²(0) − Σ ρᵢ/(1 + ρᵢ)·‖(I − AA⁺)·R·eᵢ‖²/lᵢ/(m − r).
//! ```
//!
//! The sum counts `m − r` dimensions, not `m − k`, or a ghost source would be paid for each one that it hides.

use rankfold_linalg::{Accum, Mat, c64, multiply, product, scale_columns};

use super::model::Components;
use super::scoring::{derivatives, remove};
use super::{Likelihood, Model, Span};
use crate::dense::column_dot;
use crate::doa::scene::{NOISE_FLOOR, Scene};

/// α: about the chance of reporting a source in pure noise.
const FALSE_ALARM: f64 = 0.01;
/// The largest rms error put down to calibration. Unbounded, it would explain any wavefront.
const MAX_ERROR: f64 = 0.2;
/// The ratio between the values of ε²/σ² that are tried.
const SCAN_RATIO: f64 = 1.45;

/// What a model pays for its sources, and for the parameters of `P` beyond its diagonal.
pub(super) fn penalty(scene: &Scene, count: usize, rank: Option<usize>) -> f64 {
    let extra = rank.map_or(0, |rank| rank * (2 * count - rank) - count) as f64;
    count as f64 * (scene.sensors() as f64 / FALSE_ALARM).ln()
        + extra * (0.5 * (scene.snapshots as f64).ln()).max(1.0)
}

/// A model, judged.
#[derive(Debug, Clone)]
pub(in crate::doa) struct Candidate {
    pub model: Model,
    /// The cost, plus the penalty, less the credit. Lower is better.
    pub score: f64,
    /// The log-likelihood gained by the best ε. On an ideal array it is near zero.
    pub credit: f64,
    /// That ε.
    pub error: f64,
    span: Span,
    /// `I − leaks·componentsᴴ` takes the estimated leaks out of a snapshot.
    leaks: Mat<c64>,
    components: Mat<c64>,
}

impl Candidate {
    pub fn new(scene: &Scene, model: Model) -> Option<Self> {
        let (sensors, snapshots, count) =
            (scene.sensors() as f64, scene.snapshots as f64, model.directions.len());
        let span = model.span.clone().or_else(|| Span::new(&model.atoms))?;
        let Components { values, vectors, noise } =
            Components::new(scene, &span, model.rank.unwrap_or(count))?;
        let components = product(span.basis.as_ref(), vectors.as_ref());
        let mut leaks = product(scene.covariance.as_ref(), components.as_ref());
        remove(&span.basis, &mut leaks, values.len());

        let outside = sensors - values.len() as f64;
        let strengths: Vec<f64> =
            values.iter().map(|l| snapshots * (l - noise).powi(2) / (sensors * l)).collect();
        let leaked: Vec<f64> =
            (0..values.len()).map(|i| column_dot(&leaks, i, &leaks, i) / values[i]).collect();
        let (mut credit, mut error, mut best_ratio) = (0.0, 0.0, 0.0);
        // Below ρ = 0.05 there is nothing to gain.
        let mut ratio = strengths.first().map_or(f64::INFINITY, |strongest| 0.05 / strongest);
        while ratio < NOISE_FLOOR.recip() {
            let (mut explained, mut complexity) = (0.0, 0.0);
            for (strength, leak) in strengths.iter().zip(&leaked) {
                explained += leak * ratio * strength / (1.0 + ratio * strength);
                complexity += (1.0 + ratio * strength).ln();
            }
            let left = (noise - explained / outside).max(NOISE_FLOOR);
            if ratio * left > MAX_ERROR * MAX_ERROR {
                break;
            }
            let gain = outside * (snapshots * (noise / left).ln() - complexity);
            if gain > credit {
                (credit, error, best_ratio) = (gain, (ratio * left).sqrt(), ratio);
            }
            ratio *= SCAN_RATIO;
        }
        let shares = strengths.iter().map(|strength| best_ratio * strength / (1.0 + best_ratio * strength));
        scale_columns(&mut leaks, shares.zip(&values).map(|(share, value)| share / value));

        let penalty = penalty(scene, count, model.rank);
        Some(Self { score: model.cost + penalty - credit, model, credit, error, span, leaks, components })
    }

    /// The scene with the estimated leaks taken out.
    pub(super) fn cleaned(&self, scene: &Scene) -> Scene {
        let mut half = scene.covariance.clone();
        let along = product(self.components.adjoint(), half.as_ref());
        multiply(half.as_mut(), Accum::Add, self.leaks.as_ref(), along.as_ref(), -1.0);
        let along = product(half.as_ref(), self.components.as_ref());
        multiply(half.as_mut(), Accum::Add, along.as_ref(), self.leaks.adjoint(), -1.0);
        Scene::new(scene.geometry.clone(), half.as_ref(), scene.snapshots)
    }

    pub(super) fn basis(&self) -> &Mat<c64> {
        &self.span.basis
    }

    /// The variance of each tangent coordinate, from the noise and from the calibration errors.
    pub(super) fn variances(&self, scene: &Scene) -> Option<Vec<f64>> {
        let mut variances = scene.system(&self.model).variances()?;
        let mut slopes = derivatives(&scene.geometry, &self.model, 0);
        remove(self.basis(), &mut slopes, variances.len());
        // A credit that chance could give is no evidence of errors.
        let error = if self.credit > 3.0 { self.error } else { 0.0 };
        for (i, variance) in variances.iter_mut().enumerate() {
            *variance += error * error / (2.0 * column_dot(&slopes, i, &slopes, i)).max(f64::EPSILON);
        }
        Some(variances)
    }
}
