//! A matrix that a file lists entry by entry.

use std::path::Path;

use rankfold_linalg::{AnyMatrix, Scalar, c64, zeros};

use crate::Result;
use crate::limits::require_matrix;

/// The listed entries of a sparse matrix, in the file's order. Indices count from zero, and are in range.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Triplets {
    /// Rows and columns.
    pub shape: (usize, usize),
    /// Each entry's row.
    pub rows: Vec<u32>,
    /// Each entry's column.
    pub cols: Vec<u32>,
    /// Each entry's real part.
    pub real: Vec<f64>,
    /// Each entry's imaginary part, if the matrix is complex.
    pub imaginary: Option<Vec<f64>>,
}

impl Triplets {
    /// Exchanges rows and columns.
    pub fn transposed(self) -> Self {
        Self { shape: (self.shape.1, self.shape.0), rows: self.cols, cols: self.rows, ..self }
    }

    /// The first row and column that are listed more than once.
    pub(crate) fn repeated_place(&self) -> Option<(u32, u32)> {
        let mut places: Vec<_> = self.rows.iter().copied().zip(self.cols.iter().copied()).collect();
        places.sort_unstable();
        places.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
    }

    /// The matrix with `unlisted` where nothing is listed, and the sum where a place is listed twice.
    pub(crate) fn to_dense(&self, path: &Path, unlisted: f64) -> Result<AnyMatrix> {
        fn fill<T: Scalar>(
            triplets: &Triplets,
            unlisted: f64,
            value: impl Fn(usize) -> T,
        ) -> rankfold_linalg::Mat<T> {
            let mut matrix = zeros(triplets.shape.0, triplets.shape.1);
            if unlisted != 0.0 {
                matrix.fill(T::of(unlisted));
                let places = triplets.rows.iter().zip(&triplets.cols);
                places.for_each(|(&row, &col)| matrix[(row as usize, col as usize)] = T::default());
            }
            for (index, (&row, &col)) in triplets.rows.iter().zip(&triplets.cols).enumerate() {
                matrix[(row as usize, col as usize)] += value(index);
            }
            matrix
        }
        require_matrix(path, self.shape, if self.imaginary.is_some() { 16 } else { 8 })?;
        Ok(match &self.imaginary {
            None => fill(self, unlisted, |index| self.real[index]).into(),
            Some(imaginary) => {
                fill(self, unlisted, |index| c64::new(self.real[index], imaginary[index])).into()
            }
        })
    }
}
