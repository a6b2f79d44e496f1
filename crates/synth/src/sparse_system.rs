//! Too few Gaussian measurements of a sparse vector.

use rand::seq::index;
use rankfold_linalg::random::{gaussian, normal, seeded};
use rankfold_linalg::{Error, Mat, Result, product};
use serde::{Deserialize, Serialize};

use crate::require_shape;

/// The settings of an underdetermined system `A·x = b` with a sparse solution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SparseSystem {
    /// The number of equations.
    pub equations: usize,
    /// The number of unknowns.
    pub unknowns: usize,
    /// How many unknowns are not zero. They are Gaussian.
    pub nonzeros: usize,
}

/// A system and its sparse solution.
#[derive(Debug, Clone)]
pub struct System {
    /// The matrix.
    pub a: Mat<f64>,
    /// The right-hand side, as one column.
    pub b: Mat<f64>,
    /// The solution, as one column.
    pub x: Mat<f64>,
}

impl SparseSystem {
    /// Draws the system that `seed` names.
    pub fn generate(&self, seed: u64) -> Result<System> {
        require_shape(self.equations, self.unknowns)?;
        if self.nonzeros > self.unknowns {
            return Err(Error::option("nonzeros", format!("cannot exceed the {} unknowns", self.unknowns)));
        }
        let generator = &mut seeded(seed);
        let a = gaussian(self.equations, self.unknowns, generator);
        let mut x = Mat::zeros(self.unknowns, 1);
        for row in index::sample(generator, self.unknowns, self.nonzeros) {
            x[(row, 0)] = normal(generator);
        }
        Ok(System { b: product(a.as_ref(), x.as_ref()), a, x })
    }
}
