//! Looking over a grid for what the known sources leave unexplained.

use rankfold_linalg::{Accum, Mat, Result, c64, multiply, product, scale_columns};

use crate::dense::{column_dot, largest};
use crate::doa::geometry::{MIN_SEPARATION, Vector};
use crate::doa::scene::Scene;

/// The beamformer's power `aᴴRa` for each column `a` of `atoms`.
fn beam_powers(scene: &Scene, atoms: &Mat<c64>) -> Vec<f64> {
    let applied = product(scene.covariance.as_ref(), atoms.as_ref());
    (0..atoms.ncols()).map(|j| column_dot(atoms, j, &applied, j)).collect()
}

/// For each column `a` of `atoms`, the power `aᴴFRFa/aᴴFa` behind the filter `F = I − W·Wᴴ`.
pub(in crate::doa) fn power_behind(scene: &Scene, atoms: &Mat<c64>, filter: &Mat<c64>) -> Vec<f64> {
    filtered(scene, atoms, &beam_powers(scene, atoms), filter)
}

/// With `c = Wᴴa`, `aᴴFRFa = aᴴRa + Re cᴴ(WᴴRW·Wᴴ − 2·WᴴR)a`, which costs `m·k` for each atom, not `m²`.
fn filtered(scene: &Scene, atoms: &Mat<c64>, beam: &[f64], filter: &Mat<c64>) -> Vec<f64> {
    let mut rows = product(scene.covariance.as_ref(), filter.as_ref());
    let inside = product(filter.adjoint(), rows.as_ref());
    scale_columns(&mut rows, std::iter::repeat(-2.0));
    multiply(rows.as_mut(), Accum::Add, filter.as_ref(), inside.as_ref(), 1.0);
    let (along, change) =
        (product(filter.adjoint(), atoms.as_ref()), product(rows.adjoint(), atoms.as_ref()));
    let gains: Vec<f64> =
        (0..atoms.ncols()).map(|j| atoms.nrows() as f64 - column_dot(&along, j, &along, j)).collect();
    // Directions that the filter blocks would divide rounding error by rounding error.
    let blocked = (MIN_SEPARATION * MIN_SEPARATION * largest(&gains)).max(1e-9);
    let power = |j: usize| (beam[j] + column_dot(&along, j, &change, j)) / gains[j];
    (0..atoms.ncols()).map(|j| if gains[j] > blocked { power(j) } else { f64::NEG_INFINITY }).collect()
}

/// A grid with its steering vectors.
pub(in crate::doa) struct Scan {
    grid: Vec<Vector>,
    atoms: Mat<c64>,
    beam: Vec<f64>,
}

impl Scan {
    pub fn new(scene: &Scene) -> Result<Self> {
        let grid = scene.geometry.grid(scene.geometry.grid_step())?;
        let atoms = scene.geometry.steering(&grid);
        Ok(Self { beam: beam_powers(scene, &atoms), grid, atoms })
    }

    /// The direction with the most power behind the filter `I − W·Wᴴ`.
    pub fn strongest(&self, scene: &Scene, filter: &Mat<c64>) -> Option<Vector> {
        let powers = filtered(scene, &self.atoms, &self.beam, filter);
        (0..powers.len()).max_by(|&i, &j| powers[i].total_cmp(&powers[j])).map(|best| self.grid[best])
    }
}
