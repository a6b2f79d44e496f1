//! The covariance that some directions explain, and its likelihood.

use rankfold_linalg::{Cholesky, Eigen, Mat, c64, product, scale_columns};

use crate::dense::{add_to_diagonal, column_dot, inner};
use crate::doa::geometry::{MIN_SEPARATION, Vector};
use crate::doa::scene::{NOISE_FLOOR, Scene};

/// Whether no two of these steering vectors are too alike to be different sources.
pub(in crate::doa) fn are_distinct(atoms: &Mat<c64>) -> bool {
    let phase = std::f64::consts::PI * MIN_SEPARATION;
    let limit = (atoms.nrows() as f64 * phase.sin() / phase).powi(2);
    (0..atoms.ncols())
        .all(|j| (0..j).all(|i| overlap(atoms.col_as_slice(i), atoms.col_as_slice(j)).norm_sqr() < limit))
}

fn overlap(a: &[c64], b: &[c64]) -> c64 {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}

/// An orthonormal basis of the steering vectors.
#[derive(Debug, Clone)]
pub(in crate::doa) struct Span {
    pub basis: Mat<c64>,
    /// `basis = atoms·weights`.
    weights: Mat<c64>,
}

impl Span {
    /// By Gram–Schmidt, which at a few columns is several times faster than a library's blocked QR.
    /// `None` if the atoms depend on each other.
    pub fn new(atoms: &Mat<c64>) -> Option<Self> {
        let (sensors, count) = atoms.shape();
        let (mut basis, mut weights) = (atoms.clone(), Mat::<c64>::identity(count, count));
        let mut column = Vec::new();
        for j in 0..count {
            column.clear();
            column.extend_from_slice(atoms.col_as_slice(j));
            let mut square = sensors as f64;
            // A second pass restores orthogonality if the first cancelled most of the column.
            for _ in 0..2 {
                for i in 0..j {
                    let along = overlap(basis.col_as_slice(i), &column);
                    column.iter_mut().zip(basis.col_as_slice(i)).for_each(|(x, q)| *x -= along * q);
                    (0..=i).for_each(|k| weights[(k, j)] = weights[(k, j)] - along * weights[(k, i)]);
                }
                let before = std::mem::replace(&mut square, overlap(&column, &column).re);
                if square > 0.01 * before {
                    break;
                }
            }
            let factor = Some(square.sqrt().recip()).filter(|factor| *factor < 1e9)?;
            basis.col_as_slice_mut(j).iter_mut().zip(&column).for_each(|(q, x)| *q = x * factor);
            weights.col_as_slice_mut(j).iter_mut().for_each(|weight| *weight *= factor);
        }
        Some(Self { basis, weights })
    }
}

/// The top eigenpairs of `R` within a span that rise above the noise.
pub(super) struct Components {
    pub values: Vec<f64>,
    /// In the coordinates of the span's basis.
    pub vectors: Mat<c64>,
    /// The mean of what they leave.
    pub noise: f64,
}

impl Components {
    pub fn new(scene: &Scene, span: &Span, rank: usize) -> Option<Self> {
        let applied = product(scene.covariance.as_ref(), span.basis.as_ref());
        let inside = product(span.basis.adjoint(), applied.as_ref());
        let Eigen { mut values, mut vectors } = Eigen::new(inside.as_ref()).ok()?;

        values.truncate(rank);
        let noise = noise_below(scene, &mut values);
        vectors.truncate(vectors.nrows(), values.len());
        Some(Self { values, vectors, noise })
    }
}

/// The mean of what some eigenvalues leave, once those that do not rise above it are dropped.
fn noise_below(scene: &Scene, values: &mut Vec<f64>) -> f64 {
    let sensors = scene.sensors() as f64;
    loop {
        let noise =
            ((sensors - values.iter().sum::<f64>()) / (sensors - values.len() as f64)).max(NOISE_FLOOR);
        if values.pop_if(|last| *last <= noise).is_none() {
            return noise;
        }
    }
}

/// The cost of a model that matches these eigenvalues, and has `noise` for the rest.
fn cost(scene: &Scene, values: &[f64], noise: f64) -> f64 {
    let rest = (scene.sensors() - values.len()) as f64;
    let left = (scene.sensors() as f64 - values.iter().sum::<f64>()).max(0.0);
    let fit = values.iter().map(|value| value.ln() + 1.0).sum::<f64>() + rest * noise.ln() + left / noise;
    scene.snapshots as f64 * fit
}

/// The cost of fitting the covariance's own `leading` eigenvalues. No model of that rank costs less.
pub(super) fn least_cost(scene: &Scene, leading: &[f64]) -> f64 {
    let mut values = leading.to_vec();
    let noise = noise_below(scene, &mut values);
    cost(scene, &values, noise)
}

/// `C = A·P·Aᴴ + σ²I`, in forms that cost `m·k` numbers.
#[derive(Debug, Clone)]
pub(in crate::doa) struct Model {
    pub directions: Vec<Vector>,
    /// The rank of `P`, or `None` if it is diagonal.
    pub rank: Option<usize>,
    /// The diagonal of `P`.
    pub powers: Vec<f64>,
    /// σ².
    pub noise: f64,
    /// `L·(log det C + tr C⁻¹R)`.
    pub cost: f64,
    /// `A`.
    pub atoms: Mat<c64>,
    /// `A·P`.
    pub signals: Mat<c64>,
    /// `W` in `C⁻¹ = (I − W·Wᴴ)/σ²`.
    pub filter: Mat<c64>,
    /// Of `A`, where `P` is not diagonal.
    pub(super) span: Option<Span>,
}

impl Model {
    /// The best `P` of this rank, and the best σ², which have a closed form.
    pub fn correlated(scene: &Scene, directions: &[Vector], rank: usize) -> Option<Self> {
        let atoms = scene.geometry.steering(directions);
        let span = Span::new(&atoms)?;
        let Components { values, vectors, noise } = Components::new(scene, &span, rank)?;
        let mut filter = product(span.basis.as_ref(), vectors.as_ref());
        // P = factor·diag(values − σ²)·factorᴴ, and A·factor holds the components.
        let factor = product(span.weights.as_ref(), vectors.as_ref());
        let mut strong = factor.clone();
        scale_columns(&mut strong, values.iter().map(|value| value - noise));
        let signals = product(filter.as_ref(), strong.adjoint());
        let power = |i: usize| (0..values.len()).map(|j| (strong[(i, j)] * factor[(i, j)].conj()).re).sum();
        let powers = (0..directions.len()).map(power).collect();
        scale_columns(&mut filter, values.iter().map(|value| (1.0 - noise / value).sqrt()));

        let (directions, cost) = (directions.to_vec(), cost(scene, &values, noise));
        Some(Self {
            directions,
            rank: Some(rank),
            powers,
            noise,
            cost,
            atoms,
            signals,
            filter,
            span: Some(span),
        })
    }

    /// The model with these powers on the diagonal of `P`.
    pub fn uncorrelated(scene: &Scene, directions: &[Vector], powers: Vec<f64>, noise: f64) -> Option<Self> {
        let (atoms, noise) = (scene.geometry.steering(directions), noise.max(NOISE_FLOOR));
        let (mut signals, mut filter) = (atoms.clone(), atoms.clone());
        scale_columns(&mut signals, powers.iter().copied());
        // With B = A·√P and σ²I + BᴴB = T·Tᴴ, Woodbury's identity gives W = B·T⁻ᴴ.
        scale_columns(&mut filter, powers.iter().map(|power| power.sqrt()));
        let mut core = product(filter.transpose(), filter.conjugate());
        add_to_diagonal(&mut core, noise);
        let core = Cholesky::new(core)?;
        core.whiten(filter.as_mut().transpose_mut());

        let (sensors, count) = (scene.sensors(), directions.len());
        let log_det = 2.0 * (0..count).map(|i| core.lower()[(i, i)].re.ln()).sum::<f64>();
        let left = sensors as f64 - inner(&filter, &product(scene.covariance.as_ref(), filter.as_ref()));
        let fit = log_det + (sensors - count) as f64 * noise.ln() + left / noise;
        let (directions, cost) = (directions.to_vec(), scene.snapshots as f64 * fit);
        Some(Self { directions, rank: None, powers, noise, cost, atoms, signals, filter, span: None })
    }

    /// A first model of this structure at these directions.
    pub fn start(scene: &Scene, directions: &[Vector], rank: Option<usize>) -> Option<Self> {
        let model = Self::correlated(scene, directions, rank.unwrap_or(directions.len()))?;
        if rank.is_some() {
            return Some(model);
        }
        let powers = model.powers.iter().map(|power| power.clamp(0.01 * model.noise.min(1.0), 1.0)).collect();
        Self::uncorrelated(scene, directions, powers, model.noise)
    }

    /// `aᴴC⁻¹a` for each column `a` of `atoms`.
    pub fn precision(&self, atoms: &Mat<c64>) -> Vec<f64> {
        let passed = product(self.filter.adjoint(), atoms.as_ref());
        let open = |j: usize| (atoms.nrows() as f64 - column_dot(&passed, j, &passed, j)).max(f64::EPSILON);
        (0..atoms.ncols()).map(|j| open(j) / self.noise).collect()
    }
}
