//! A low-rank matrix under sparse errors, dense noise and missing entries.

use rand::RngExt;
use rankfold_linalg::random::{gaussian, normal, seeded};
use rankfold_linalg::{Error, Mat, Result, map, product, require_non_negative};
use serde::{Deserialize, Serialize};

use crate::{positions, require_shape, require_share};

/// The settings of a corrupted low-rank matrix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Corrupted {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The rank of the low-rank part.
    pub rank: usize,
    /// How its two factors are drawn.
    pub factors: Factors,
    /// The share of entries with a gross error.
    pub outliers: f64,
    /// How those errors are drawn.
    pub errors: Errors,
    /// The deviation of Gaussian noise on every entry.
    pub noise: f64,
    /// The share of entries that are replaced by NaN.
    pub missing: f64,
}

/// The distribution of the factors' entries.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Factors {
    /// `N(0, 1)`.
    Gaussian,
    /// `N(0, 1/n)` for a factor of `n` rows, so that the singular values are near one.
    Normalized,
    /// `max(N(0, 1), 0)`, so that the product is not negative and has zeros.
    Rectified,
}

/// The distribution of the gross errors.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errors {
    /// Gaussian, with this deviation.
    Gaussian(f64),
    /// This size, with a random sign.
    Signs(f64),
}

impl Default for Corrupted {
    fn default() -> Self {
        let (factors, errors) = (Factors::Gaussian, Errors::Gaussian(20.0));
        Self { rows: 60, cols: 50, rank: 5, factors, outliers: 0.05, errors, noise: 0.0, missing: 0.0 }
    }
}

/// A matrix to split, and its true parts.
#[derive(Debug, Clone)]
pub struct Parts {
    /// The sum of the parts and the noise, with NaN where an entry is missing.
    pub data: Mat<f64>,
    /// The low-rank part.
    pub low_rank: Mat<f64>,
    /// The gross errors, which are zero where an entry is missing.
    pub sparse: Mat<f64>,
}

impl Corrupted {
    /// Draws the problem that `seed` names.
    pub fn generate(&self, seed: u64) -> Result<Parts> {
        let Self { rows, cols, rank, .. } = *self;
        require_shape(rows, cols)?;
        require_share("outliers", self.outliers)?;
        require_share("missing", self.missing)?;
        require_non_negative("noise", self.noise)?;
        if rank > rows.min(cols) {
            return Err(Error::option(
                "rank",
                format!("is {rank}, more than a {rows}×{cols} matrix can have"),
            ));
        }
        let generator = &mut seeded(seed);
        let [left, right] = [rows, cols].map(|length| {
            map(gaussian::<f64>(length, rank, generator).as_ref(), |x| match self.factors {
                Factors::Gaussian => x,
                Factors::Normalized => x / (length as f64).sqrt(),
                Factors::Rectified => x.max(0.0),
            })
        });
        let low_rank = product(left.as_ref(), right.transpose());

        let mut sparse = Mat::zeros(rows, cols);
        for position in positions(rows, cols, self.outliers, generator) {
            sparse[position] = match self.errors {
                Errors::Gaussian(deviation) => deviation * normal::<f64>(generator),
                Errors::Signs(size) if generator.random() => size,
                Errors::Signs(size) => -size,
            };
        }
        let mut data = &low_rank + &sparse;
        if self.noise > 0.0 {
            data += map(gaussian::<f64>(rows, cols, generator).as_ref(), |x| self.noise * x);
        }
        for position in positions(rows, cols, self.missing, generator) {
            (data[position], sparse[position]) = (f64::NAN, 0.0);
        }
        Ok(Parts { data, low_rank, sparse })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_have_the_rank_and_the_shares_asked_for() {
        let count =
            |matrix: &Mat<f64>, test: fn(f64) -> bool| map(matrix.as_ref(), |x| f64::from(test(x))).sum();
        let parts = Corrupted::default().generate(1).unwrap();
        let values = rankfold_linalg::thin_svd(parts.low_rank.as_ref()).unwrap().s;
        assert!(values[4] > 1.0 && values[5] < 1e-10);
        assert_eq!(count(&parts.sparse, |x| x != 0.0), 150.0);
        let holed = Corrupted { missing: 0.3, ..Corrupted::default() }.generate(1).unwrap();
        assert_eq!(count(&holed.data, f64::is_nan), 900.0);
        assert_eq!(holed.low_rank, parts.low_rank);
    }
}
