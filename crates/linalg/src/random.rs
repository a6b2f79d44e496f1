//! Seeded random numbers that are the same on every machine and in every release.

use faer::Mat;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{Real, Scalar};

/// The one generator in use. `StdRng` may change between versions of `rand`; this one may not.
pub type Generator = rand_chacha::ChaCha8Rng;

/// A generator at the start of the sequence that `seed` names.
pub fn seeded(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

/// A Gaussian number of mean zero and mean square one. A complex one has a uniform phase.
pub fn normal<T: Scalar>(generator: &mut Generator) -> T {
    let mut part = |scale: f64| Real::narrow(scale * generator.sample::<f64, _>(StandardNormal));
    if T::IS_REAL {
        T::from_parts(part(1.0), Default::default())
    } else {
        T::from_parts(part(0.5f64.sqrt()), part(0.5f64.sqrt()))
    }
}

/// A matrix of independent [`normal`] numbers.
pub fn gaussian<T: Scalar>(rows: usize, cols: usize, generator: &mut Generator) -> Mat<T> {
    Mat::from_fn(rows, cols, |_, _| normal(generator))
}
