//! Scores of a split into low-rank and sparse parts.

use rankfold_linalg::statistics::median;
use rankfold_linalg::{MatRef, Result, Scalar, thin_svd};

use crate::entries;

/// Singular values below this share of the largest are rounding, not structure.
pub const NEGLIGIBLE: f64 = 1e-6;

/// The singular values of a low-rank part, from a full SVD that trusts no solver's factors.
#[derive(Debug, Clone)]
pub struct Spectrum(Vec<f64>);

impl Spectrum {
    /// Decomposes the matrix.
    pub fn of<T: Scalar>(low_rank: MatRef<T>) -> Result<Self> {
        Ok(Self(thin_svd(low_rank)?.s))
    }

    /// How many values are not [`NEGLIGIBLE`].
    pub fn rank(&self) -> usize {
        self.0.iter().filter(|&&value| value > NEGLIGIBLE * self.0[0]).count()
    }

    /// The sum of the values.
    pub fn nuclear_norm(&self) -> f64 {
        self.0.iter().sum()
    }
}

/// `‖data − low_rank‖₁` over the entries that are not missing. With `λ` times this, the nuclear norm is the
/// objective at a split that is feasible whatever sparse part a solver claimed.
pub fn absolute_misfit<T: Scalar>(data: MatRef<T>, low_rank: MatRef<T>) -> f64 {
    entries(data).zip(entries(low_rank)).map(|(data, fit)| (data - fit).or_zero().magnitude()).sum()
}

/// The share of entries that are not missing.
pub fn observed_share<T: Scalar>(data: MatRef<T>) -> f64 {
    entries(data).filter(|entry| !entry.is_missing()).count() as f64 / (data.nrows() * data.ncols()) as f64
}

/// How many entries exceed a thousandth of the data's median size.
pub fn support_size<T: Scalar>(sparse: MatRef<T>, data: MatRef<T>) -> usize {
    let mut sizes: Vec<f64> = entries(data).map(T::magnitude).filter(|&size| size > 0.0).collect();
    let floor = 1e-3 * median(&mut sizes).unwrap_or(0.0);
    entries(sparse).filter(|entry| entry.magnitude() > floor).count()
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::faer::mat;

    use super::*;

    #[test]
    fn scores_match_a_case_worked_by_hand() {
        let low_rank = mat![[3.0, 4.0], [3.0, 4.0]];
        let spectrum = Spectrum::of(low_rank.as_ref()).unwrap();
        assert_eq!(spectrum.rank(), 1);
        assert!((spectrum.nuclear_norm() - 50f64.sqrt()).abs() < 1e-12);
        assert_eq!(absolute_misfit(mat![[1.0, 4.0], [f64::NAN, 9.0]].as_ref(), low_rank.as_ref()), 7.0);
        assert_eq!(support_size(mat![[1e-9, -2.0], [0.0, 0.5]].as_ref(), low_rank.as_ref()), 2);
    }
}
