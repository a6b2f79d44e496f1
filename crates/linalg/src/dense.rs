//! Large working arrays.

use std::ops::{Deref, DerefMut};

use faer::{Mat, MatMut, MatRef};

use crate::Scalar;
use crate::matrix::map_into;
use crate::memory::{prefer_huge_pages, zeroed};

/// A column-major matrix with no padding, so that a fused kernel can run over it as one slice.
#[derive(Debug, Clone)]
pub struct Dense<T> {
    entries: Vec<T>,
    rows: usize,
    cols: usize,
}

impl<T: Scalar> Dense<T> {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { entries: zeroed(rows * cols), rows, cols }
    }

    /// A new matrix of `f` of each entry.
    pub fn map<U: Copy + Sync>(matrix: MatRef<U>, f: impl Fn(U) -> T + Sync) -> Self {
        let mut out = Self::zeros(matrix.nrows(), matrix.ncols());
        map_into(out.view_mut(), matrix, f);
        out
    }

    /// The entries, column by column.
    pub fn into_vec(self) -> Vec<T> {
        self.entries
    }

    /// The entries as a matrix.
    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.entries, self.rows, self.cols)
    }

    /// The entries as a mutable matrix.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.rows, self.cols)
    }
}

impl<T> Deref for Dense<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.entries
    }
}

impl<T> DerefMut for Dense<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.entries
    }
}

/// A matrix of zeros. A large one is ready several times sooner than by `Mat::zeros`.
pub fn zeros<T: Scalar>(rows: usize, cols: usize) -> Mat<T> {
    let mut matrix = Mat::with_capacity(rows, cols);
    prefer_huge_pages(matrix.as_ptr(), rows * cols);
    matrix.resize_with(rows, cols, |_, _| T::default());
    matrix
}
