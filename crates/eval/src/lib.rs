#![doc = include_str!("../README.md")]

pub mod completion;
pub mod direction;
pub mod imputation;
pub mod joint_sparse;
pub mod pursuit;
pub mod ranking;

use rankfold_linalg::{MatRef, Real, Scalar};

/// `‖found − truth‖/‖truth‖` in the Frobenius norm, or `‖found‖` where the truth is zero.
pub fn relative_error<T: Scalar>(found: MatRef<T>, truth: MatRef<T>) -> f64 {
    let (distance, size) = ((found - truth).norm_l2().widen(), truth.norm_l2().widen());
    if size == 0.0 { distance } else { distance / size }
}

/// The entries of a matrix, column by column.
fn entries<T: Scalar>(matrix: MatRef<'_, T>) -> impl Iterator<Item = T> {
    matrix.col_iter().flat_map(|column| column.iter().copied())
}
