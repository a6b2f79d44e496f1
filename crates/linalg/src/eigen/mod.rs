//! Eigenvalues and eigenvectors of Hermitian matrices.

mod jacobi;
mod reduction;
mod trailing;
mod tridiagonal;

use faer::{Mat, MatRef};

use self::reduction::Reduction;
use crate::backend::Decompositions;
use crate::decompose::{inverse_factor, normalized, scale_of};
use crate::{Error, Result, Scalar, cast, gram, product};

/// The eigendecomposition of a Hermitian matrix.
#[derive(Debug, Clone)]
pub struct Eigen<T> {
    /// Eigenvalues, largest first.
    pub values: Vec<f64>,
    /// Orthonormal eigenvectors, one a column.
    pub vectors: Mat<T>,
}

const NO_EIGENVALUES: Error = Error::Numerical("an eigendecomposition did not converge");

impl<T: Scalar> Eigen<T> {
    /// Decomposes a Hermitian matrix from its lower triangle, in double precision.
    pub fn new(matrix: MatRef<T>) -> Result<Self> {
        if matrix.nrows() <= jacobi::MAX_ORDER {
            return jacobi::decompose(matrix).ok_or(NO_EIGENVALUES);
        }
        let Some((unit, scale)) = normalized(matrix)? else {
            let order = matrix.nrows();
            return Ok(Self { values: vec![0.0; order], vectors: Mat::identity(order, order) });
        };
        let (values, vectors) = T::Double::eigen(unit.as_ref()).ok_or(NO_EIGENVALUES)?;
        let values = values.iter().rev().map(|value| value * scale).collect();
        Ok(Self { values, vectors: cast(vectors.as_ref().reverse_cols()) })
    }

    /// At most `most` of the eigenpairs whose values exceed `floor`, from the lower triangle. It takes a
    /// fraction of the time of [`Eigen::new`]. The values are good to a few hundred roundings, in `T`, of `floor`.
    pub fn above(matrix: MatRef<T::Double>, floor: f64, most: usize) -> Result<Self> {
        T::eigenpairs(matrix, floor, most)
    }

    pub(crate) fn by_bisection(matrix: MatRef<T::Double>, floor: f64, most: usize) -> Result<Self> {
        let order = matrix.nrows();
        let Some(scale) = scale_of(matrix)?.filter(|_| order > jacobi::MAX_ORDER) else {
            return Self::all_above(matrix, floor, most);
        };
        let reduction = Reduction::new(matrix, scale, floor);
        let (values, vectors) = reduction.tridiagonal.above(floor / scale, most);
        let nearest = values.windows(2).map(|pair| pair[0] - pair[1]).fold(f64::INFINITY, f64::min);
        let vectors = if f64::EPSILON * reduction.tridiagonal.radius() < T::EPSILON * nearest {
            vectors
        } else if let Some(inverse) = inverse_factor(&gram(vectors.transpose())) {
            product(vectors.as_ref(), inverse.transpose())
        } else {
            // A repeated value gave the same vector twice.
            return Self::all_above(matrix, floor, most);
        };
        let values = values.iter().map(|value| value * scale).collect();
        Ok(Self { values, vectors: reduction.restore(vectors.as_ref()) })
    }

    fn all_above(matrix: MatRef<T::Double>, floor: f64, most: usize) -> Result<Self> {
        let Eigen { mut values, vectors } = Eigen::new(matrix)?;
        values.truncate(values.partition_point(|&value| value > floor).min(most));
        Ok(Self { vectors: cast(vectors.subcols(0, values.len())), values })
    }

    /// The eigenvalues alone, largest first.
    pub fn values(matrix: MatRef<T>) -> Result<Vec<f64>> {
        let Some((unit, scale)) = normalized(matrix)? else { return Ok(vec![0.0; matrix.nrows()]) };
        let values = T::Double::eigenvalues(unit.as_ref()).ok_or(NO_EIGENVALUES)?;
        Ok(values.iter().rev().map(|value| value * scale).collect())
    }
}
