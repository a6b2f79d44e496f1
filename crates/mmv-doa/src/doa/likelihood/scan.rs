//! Looking over a grid for what the known sources leave unexplained.

use rankfold_linalg::{Accum, Mat, Result, c64, multiply, product, scale_columns};

use crate::dense::{largest, row_dots};
use crate::doa::geometry::{MIN_SEPARATION, Vector};
use crate::doa::scene::Scene;

/// For the steering vector `a` of each direction, the power `aᴴFRFa/aᴴFa` behind the filter `F = I − W·Wᴴ`.
pub(in crate::doa) fn power_behind(scene: &Scene, directions: &[Vector], filter: &Mat<c64>) -> Vec<f64> {
    Beams::new(scene, directions).behind(scene, filter)
}

/// Some steering vectors, and the beamformer's power `aᴴRa` along each.
struct Beams {
    /// One a row, in real and imaginary parts.
    atoms: Mat<f64>,
    powers: Vec<f64>,
}

/// `matrixᴴ·a` for each atom `a`, laid out as the atoms are.
fn projections(atoms: &Mat<f64>, matrix: &Mat<c64>) -> Mat<f64> {
    let (rows, cols) = matrix.shape();
    let mut real = Mat::zeros(2 * rows, 2 * cols);
    for j in 0..cols {
        for (i, entry) in matrix.col_as_slice(j).iter().enumerate() {
            (real[(i, j)], real[(rows + i, j)]) = (entry.re, entry.im);
            (real[(i, cols + j)], real[(rows + i, cols + j)]) = (-entry.im, entry.re);
        }
    }
    product(atoms.as_ref(), real.as_ref())
}

impl Beams {
    fn new(scene: &Scene, directions: &[Vector]) -> Self {
        let atoms = scene.geometry.steering_rows(directions);
        Self { powers: row_dots(atoms.as_ref(), projections(&atoms, &scene.covariance).as_ref()), atoms }
    }

    /// With `c = Wᴴa`, `aᴴFRFa = aᴴRa + Re cᴴ(WᴴRW·Wᴴ − 2·WᴴR)a`, which costs `m·k` for each atom, not `m²`.
    fn behind(&self, scene: &Scene, filter: &Mat<c64>) -> Vec<f64> {
        let mut rows = product(scene.covariance.as_ref(), filter.as_ref());
        let inside = product(filter.adjoint(), rows.as_ref());
        scale_columns(&mut rows, std::iter::repeat(-2.0));
        multiply(rows.as_mut(), Accum::Add, filter.as_ref(), inside.as_ref(), 1.0);
        let along = projections(&self.atoms, filter);
        let changes = row_dots(along.as_ref(), projections(&self.atoms, &rows).as_ref());
        let gains: Vec<f64> = row_dots(along.as_ref(), along.as_ref())
            .into_iter()
            .map(|lost| scene.sensors() as f64 - lost)
            .collect();
        // Directions that the filter blocks would divide rounding error by rounding error.
        let blocked = (MIN_SEPARATION * MIN_SEPARATION * largest(&gains)).max(1e-9);
        let terms = gains.into_iter().zip(self.powers.iter().zip(changes));
        terms
            .map(
                |(gain, (power, change))| {
                    if gain > blocked { (power + change) / gain } else { f64::NEG_INFINITY }
                },
            )
            .collect()
    }
}

/// A grid that is looked over many times.
pub(in crate::doa) struct Scan {
    grid: Vec<Vector>,
    beams: Beams,
}

impl Scan {
    pub fn new(scene: &Scene) -> Result<Self> {
        let grid = scene.geometry.grid(scene.geometry.grid_step())?;
        Ok(Self { beams: Beams::new(scene, &grid), grid })
    }

    /// The direction with the most power behind the filter `I − W·Wᴴ`.
    pub fn strongest(&self, scene: &Scene, filter: &Mat<c64>) -> Option<Vector> {
        let powers = self.beams.behind(scene, filter);
        (0..powers.len()).max_by(|&i, &j| powers[i].total_cmp(&powers[j])).map(|best| self.grid[best])
    }
}
