//! Entrywise work on dense matrices.

use faer::{Mat, MatMut, MatRef, c32, c64};

use crate::{Real, Scalar, column_blocks, in_parallel, simd, threads_for_pass, zeros};

/// A matrix whose scalar type is known only at run time, as when it comes from a file.
#[derive(Debug, Clone, PartialEq)]
pub enum AnyMatrix {
    /// Real, single precision.
    F32(Mat<f32>),
    /// Real, double precision.
    F64(Mat<f64>),
    /// Complex, single precision.
    C32(Mat<c32>),
    /// Complex, double precision.
    C64(Mat<c64>),
}

/// Evaluates an expression with a name bound to the matrix inside an [`AnyMatrix`], whatever its type.
#[macro_export]
macro_rules! with_matrix {
    ($any:expr, $matrix:ident => $body:expr) => {
        match $any {
            $crate::AnyMatrix::F32($matrix) => $body,
            $crate::AnyMatrix::F64($matrix) => $body,
            $crate::AnyMatrix::C32($matrix) => $body,
            $crate::AnyMatrix::C64($matrix) => $body,
        }
    };
}

macro_rules! wrap {
    ($($variant:ident: $scalar:ty),*) => {$(
        impl From<Mat<$scalar>> for AnyMatrix {
            fn from(matrix: Mat<$scalar>) -> Self {
                Self::$variant(matrix)
            }
        }
    )*};
}

wrap!(F32: f32, F64: f64, C32: c32, C64: c64);

impl AnyMatrix {
    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        with_matrix!(self, matrix => matrix.shape())
    }

    /// Whether the entries are complex.
    pub fn is_complex(&self) -> bool {
        matches!(self, Self::C32(_) | Self::C64(_))
    }

    /// A copy with entries of type `T`. A real type drops the imaginary parts.
    pub fn cast<T: Scalar>(&self) -> Mat<T> {
        with_matrix!(self, matrix => cast(matrix.as_ref()))
    }

    /// A copy with rows and columns exchanged, and no conjugation.
    pub fn transposed(&self) -> Self {
        with_matrix!(self, matrix => map(matrix.transpose(), |x| x).into())
    }
}

/// Writes `f` of each entry of `from` to the column-major `out`, in tiles when the two are laid out differently.
pub fn map_into<T: Copy + Sync, U: Send>(out: MatMut<U>, from: MatRef<T>, f: impl Fn(T) -> U + Sync) {
    assert_eq!(out.shape(), from.shape());
    let width = from.ncols().div_ceil(threads_for_pass(from.nrows() * from.ncols()));
    if width == from.ncols() {
        return map_share(out, from, &f);
    }
    in_parallel(column_blocks(out, width).enumerate(), |(share, out)| {
        let from = from.subcols(share * width, out.ncols());
        map_share(out, from, &f);
    });
}

fn map_share<T: Copy, U>(mut out: MatMut<U>, from: MatRef<T>, f: impl Fn(T) -> U) {
    const TILE: usize = 64;
    let rows = from.nrows();
    let height = if from.row_stride() == 1 { rows.max(1) } else { TILE };
    simd::vectorized(
        #[inline(always)]
        || {
            for top in (0..rows).step_by(height) {
                let height = height.min(rows - top);
                let out = out.as_mut().subrows_mut(top, height);
                for (out, from) in out.col_iter_mut().zip(from.subrows(top, height).col_iter()) {
                    let out = out.try_as_col_major_mut().expect("the target is column-major").as_slice_mut();
                    match from.try_as_col_major() {
                        Some(from) => out.iter_mut().zip(from.as_slice()).for_each(|(y, &x)| *y = f(x)),
                        None => out.iter_mut().zip(from.iter()).for_each(|(y, &x)| *y = f(x)),
                    }
                }
            }
        },
    );
}

/// A new matrix of `f` of each entry. It is quick for transposed views too.
pub fn map<T: Copy + Sync, U: Scalar>(matrix: MatRef<T>, f: impl Fn(T) -> U + Sync) -> Mat<U> {
    let mut out = zeros(matrix.nrows(), matrix.ncols());
    map_into(out.as_mut(), matrix, f);
    out
}

/// A copy with entries of another type. A real type drops the imaginary parts.
pub fn cast<T: Scalar, U: Scalar>(matrix: MatRef<T>) -> Mat<U> {
    map(matrix, T::cast)
}

/// The conjugate transpose, as a new matrix.
pub fn adjoint<T: Scalar>(matrix: MatRef<T>) -> Mat<T> {
    map(matrix.transpose(), T::conjugate)
}

/// The Frobenius norm, summed in double precision.
pub fn norm<T: Scalar>(matrix: MatRef<T>) -> f64 {
    let squares = matrix.col_iter().map(|column| match column.try_as_col_major() {
        Some(column) => simd::dot(column.as_slice(), column.as_slice()),
        None => column.iter().map(|x| x.cast::<T::Double>()).map(|x| x.dot(x)).sum(),
    });
    squares.fold(0.0, |total, square| total + square).sqrt()
}

/// Multiplies each column by its own factor.
pub fn scale_columns<T: Scalar>(matrix: &mut Mat<T>, factors: impl IntoIterator<Item = f64>) {
    for (j, factor) in (0..matrix.ncols()).zip(factors) {
        let factor = Real::narrow(factor);
        matrix.col_as_slice_mut(j).iter_mut().for_each(|x| *x = x.times(factor));
    }
}
