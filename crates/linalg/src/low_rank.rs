//! A matrix kept as its singular factors.

use faer::{Accum, Mat, MatMut};

use crate::{Scalar, cast, map, multiply, scale_columns, zeros};

/// The matrix `u·diag(s)·vᴴ`, with orthonormal columns in `u` and `v` up to rounding.
#[derive(Debug, Clone, PartialEq)]
pub struct LowRank<T> {
    /// Left singular vectors, rows × rank.
    pub u: Mat<T>,
    /// Singular values, largest first.
    pub s: Vec<f64>,
    /// Right singular vectors, columns × rank.
    pub v: Mat<T>,
}

impl<T: Scalar> Default for LowRank<T> {
    fn default() -> Self {
        Self::zeros(0, 0)
    }
}

impl<T: Scalar> LowRank<T> {
    /// The zero matrix, of rank zero.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { u: Mat::zeros(rows, 0), s: Vec::new(), v: Mat::zeros(cols, 0) }
    }

    /// The number of factors.
    pub fn rank(&self) -> usize {
        self.s.len()
    }

    /// Rows and columns of the product.
    pub fn shape(&self) -> (usize, usize) {
        (self.u.nrows(), self.v.nrows())
    }

    /// The sum of the singular values.
    pub fn nuclear_norm(&self) -> f64 {
        self.s.iter().fold(0.0, |sum, value| sum + value)
    }

    /// `u·diag(s)`, the left factor of a product with `vᴴ`.
    pub fn weighted_u(&self) -> Mat<T> {
        let mut weighted = self.u.clone();
        scale_columns(&mut weighted, self.s.iter().copied());
        weighted
    }

    /// One entry of the product, summed in double precision.
    pub fn entry(&self, i: usize, j: usize) -> T {
        let terms = self.u.row(i).iter().zip(self.v.row(j).iter()).zip(&self.s);
        terms.map(|((&u, &v), &s)| (u * v.conjugate()).cast::<T::Double>().times(s)).sum::<T::Double>().cast()
    }

    /// Overwrites `out` with the product.
    pub fn expand_into(&self, out: MatMut<T>) {
        multiply(out, Accum::Replace, self.weighted_u().as_ref(), self.v.adjoint(), 1.0);
    }

    /// The product, as a dense matrix.
    pub fn expand(&self) -> Mat<T> {
        let mut out = zeros(self.u.nrows(), self.v.nrows());
        self.expand_into(out.as_mut());
        out
    }

    /// Keeps at most the first `rank` factors.
    pub fn truncate(&mut self, rank: usize) {
        self.s.truncate(rank);
        self.u.truncate(self.u.nrows(), self.s.len());
        self.v.truncate(self.v.nrows(), self.s.len());
    }

    /// Replaces each singular value by `f(index, value)`, drops the zeros, and restores the order.
    pub fn map_values(&mut self, mut f: impl FnMut(usize, f64) -> f64) {
        self.s.iter_mut().enumerate().for_each(|(index, value)| *value = f(index, *value));
        if !self.s.is_sorted_by(|a, b| a >= b) {
            let mut order: Vec<usize> = (0..self.rank()).collect();
            order.sort_by(|&a, &b| self.s[b].total_cmp(&self.s[a]));
            let reorder = |old: &Mat<T>| Mat::from_fn(old.nrows(), old.ncols(), |i, j| old[(i, order[j])]);
            let s = order.iter().map(|&j| self.s[j]).collect();
            *self = Self { u: reorder(&self.u), s, v: reorder(&self.v) };
        }
        self.truncate(self.s.partition_point(|&value| value > 0.0));
    }

    /// The conjugate transpose.
    pub fn into_adjoint(self) -> Self {
        Self { u: self.v, s: self.s, v: self.u }
    }

    /// The transpose, with no conjugation.
    pub fn into_transpose(self) -> Self {
        if T::IS_REAL {
            return self.into_adjoint();
        }
        Self { u: map(self.v.as_ref(), T::conjugate), s: self.s, v: map(self.u.as_ref(), T::conjugate) }
    }

    /// A copy with factors of another scalar type.
    pub fn cast<U: Scalar>(&self) -> LowRank<U> {
        LowRank { u: cast(self.u.as_ref()), s: self.s.clone(), v: cast(self.v.as_ref()) }
    }
}
