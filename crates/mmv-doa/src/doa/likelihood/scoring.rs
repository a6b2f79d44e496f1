//! Refining directions off the grid, by damped Fisher scoring.

use rankfold_linalg::{Accum, Cholesky, Mat, c64, map, multiply, product};

use super::{Model, are_distinct};
use crate::dense::{column_dot, inner};
use crate::doa::geometry::{Geometry, Vector};
use crate::doa::scene::{NOISE_FLOOR, Scene};

/// A step that gains less log-likelihood than this moves the estimate by about 5% of its standard error.
pub(super) const FINE: f64 = 1e-3;
/// Good starts converge in under ten steps. This limit cuts off the hopeless ones.
const MAX_STEPS: usize = 30;
/// Levenberg–Marquardt ridges, relative to the Fisher diagonal, tried in turn until a step descends.
const DAMPINGS: [f64; 8] = [1e-8, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e4];

/// The Fisher matrix `L·tr(C⁻¹CᵢC⁻¹Cⱼ)` and the descent direction `L·tr(C⁻¹(R − C)C⁻¹Cᵢ)`, where `Cᵢ` is the
/// derivative of `C` by parameter `i`. The directions' tangent coordinates come first.
pub(in crate::doa) struct System {
    pub fisher: Mat<f64>,
    pub descent: Mat<f64>,
    pub sources: usize,
    /// Coordinates for each source.
    pub freedom: usize,
}

impl System {
    fn factor(&self, damping: f64) -> Option<Cholesky<f64>> {
        let mut matrix = self.fisher.clone();
        for i in 0..matrix.nrows() {
            // Both coordinates of a source share a ridge, since at the horizon one has no curvature.
            let first = i - i % self.freedom;
            let shared = if i < self.sources * self.freedom { first..first + self.freedom } else { i..i + 1 };
            matrix[(i, i)] +=
                damping * (NOISE_FLOOR + shared.map(|k| self.fisher[(k, k)].abs()).sum::<f64>());
        }
        Cholesky::new(matrix)
    }

    /// The variance of each tangent coordinate, in square radians.
    pub fn variances(&self) -> Option<Vec<f64>> {
        let mut inverse = Mat::identity(self.fisher.nrows(), self.sources * self.freedom);
        self.factor(DAMPINGS[0])?.solve(inverse.as_mut());
        Some((0..inverse.ncols()).map(|i| inverse[(i, i)]).collect())
    }
}

/// A negative log-likelihood that Fisher scoring can descend.
pub(in crate::doa) trait Likelihood {
    type Model;
    fn cost(&self, model: &Self::Model) -> f64;
    fn system(&self, model: &Self::Model) -> System;
    /// `None` if the step makes two sources indistinguishable.
    fn stepped(&self, model: &Self::Model, step: &[f64]) -> Option<Self::Model>;
}

/// The local minimum near `model`, to within about `tolerance`.
pub(in crate::doa) fn descend<L: Likelihood>(
    likelihood: &L,
    mut model: L::Model,
    tolerance: f64,
) -> L::Model {
    let mut first_damping = 0;
    for _ in 0..MAX_STEPS {
        let (system, cost) = (likelihood.system(&model), likelihood.cost(&model));
        for (level, &damping) in DAMPINGS.iter().enumerate().skip(first_damping) {
            let Some(factor) = system.factor(damping) else { continue };
            let mut step = system.descent.clone();
            factor.solve(step.as_mut());
            let trial = likelihood.stepped(&model, step.col_as_slice(0));
            if let Some(trial) = trial.filter(|trial| likelihood.cost(trial) <= cost) {
                (model, first_damping) = (trial, level.saturating_sub(1));
                break;
            }
            if inner(&step, &system.descent) < tolerance {
                break;
            }
        }
        if cost - likelihood.cost(&model) < tolerance {
            break;
        }
    }
    model
}

/// The directions after a step in their tangent coordinates.
pub(in crate::doa) fn moved(geometry: &Geometry, directions: &[Vector], step: &[f64]) -> Vec<Vector> {
    let steps = directions.iter().zip(step.chunks(geometry.freedom()));
    steps.map(|(&direction, step)| geometry.moved(direction, step)).collect()
}

/// The steering vectors' derivatives along each tangent, followed by `spare` columns of zeros.
pub(super) fn derivatives(geometry: &Geometry, model: &Model, spare: usize) -> Mat<c64> {
    let freedom = geometry.freedom();
    let mut columns = Mat::zeros(model.atoms.nrows(), freedom * model.directions.len() + spare);
    for (k, &direction) in model.directions.iter().enumerate() {
        for (t, &tangent) in geometry.tangents(direction)[..freedom].iter().enumerate() {
            let parts = model.atoms.col_as_slice(k).iter().zip(geometry.phases(tangent));
            let column = columns.col_as_slice_mut(k * freedom + t).iter_mut();
            column.zip(parts).for_each(|(out, (atom, slope))| *out = atom * c64::new(0.0, slope));
        }
    }
    columns
}

/// `columns −= filter·filterᴴ·columns`, on the first `count` columns.
pub(super) fn remove(filter: &Mat<c64>, columns: &mut Mat<c64>, count: usize) {
    let along = product(filter.adjoint(), columns.subcols(0, count));
    multiply(columns.subcols_mut(0, count), Accum::Add, filter.as_ref(), along.as_ref(), -1.0);
}

impl Likelihood for Scene {
    type Model = Model;

    fn cost(&self, model: &Model) -> f64 {
        model.cost
    }

    /// Where `P` is diagonal, the log powers and log σ² follow the directions. Every parameter but σ² has
    /// `Cᵢ = weight·(x·yᴴ + y·xᴴ)`, with `x` a derivative or a signal, and `y` a signal.
    fn system(&self, model: &Model) -> System {
        let (sources, freedom, noise) = (model.directions.len(), self.geometry.freedom(), model.noise);
        let angles = sources * freedom;
        let mut vectors = derivatives(&self.geometry, model, sources);
        vectors.subcols_mut(angles, sources).copy_from(&model.signals);
        if let Some(span) = &model.span {
            // The closed form for P absorbs whatever part of a derivative lies in the span of A.
            remove(&span.basis, &mut vectors, angles);
        }
        let mut solved = map(vectors.as_ref(), |entry| entry / noise);
        remove(&model.filter, &mut solved, angles + sources);
        let gram = product(vectors.adjoint(), solved.as_ref());
        let seen = product(self.covariance.as_ref(), solved.subcols(angles, sources));

        let is_diagonal = model.rank.is_none();
        let pairs = if is_diagonal { angles + sources } else { angles };
        let partner = |i: usize| {
            if i < angles { (angles + i / freedom, 1.0) } else { (i, 0.5 / model.powers[i - angles]) }
        };
        let (order, snapshots) = (pairs + usize::from(is_diagonal), self.snapshots as f64);
        let (mut fisher, mut descent) = (Mat::zeros(order, order), Mat::zeros(order, 1));
        for x in 0..pairs {
            let (y, weight) = partner(x);
            let weight = 2.0 * snapshots * weight;
            for other_x in x..pairs {
                let (other_y, other_weight) = partner(other_x);
                let trace = gram[(x, other_x)] * gram[(other_y, y)] + gram[(x, other_y)] * gram[(other_x, y)];
                fisher[(other_x, x)] = weight * other_weight * trace.re;
            }
            descent[(x, 0)] = weight * (column_dot(&seen, y - angles, &solved, x) - gram[(y, x)].re);
            if is_diagonal {
                fisher[(pairs, x)] = weight * noise * column_dot(&solved, y, &solved, x);
            }
        }
        if is_diagonal {
            let (sensors, filter) = (self.sensors() as f64, &model.filter);
            let own = product(filter.adjoint(), filter.as_ref());
            let passed =
                product(filter.adjoint(), product(self.covariance.as_ref(), filter.as_ref()).as_ref());
            let trace = |matrix: &Mat<c64>| (0..sources).map(|i| matrix[(i, i)].re).sum::<f64>();
            fisher[(pairs, pairs)] = snapshots * (sensors - 2.0 * trace(&own) + inner(&own, &own));
            let left = sensors - 2.0 * trace(&passed) + inner(&own, &passed);
            descent[(pairs, 0)] = snapshots * (left / noise - sensors + trace(&own));
        }
        System { fisher, descent, sources, freedom }
    }

    fn stepped(&self, model: &Model, step: &[f64]) -> Option<Model> {
        let directions = moved(&self.geometry, &model.directions, step);
        let trial = match model.rank {
            Some(rank) => Model::correlated(self, &directions, rank),
            None => {
                // The quadratic model of a log power is only good nearby.
                let grown = |value: f64, step: f64| value * step.clamp(-2.0, 2.0).exp();
                let logs = &step[directions.len() * self.geometry.freedom()..];
                let powers =
                    model.powers.iter().zip(logs).map(|(&power, &step)| grown(power, step)).collect();
                Model::uncorrelated(self, &directions, powers, grown(model.noise, logs[directions.len()]))
            }
        };
        trial.filter(|trial| are_distinct(&trial.atoms))
    }
}
