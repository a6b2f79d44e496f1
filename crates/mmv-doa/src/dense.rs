//! Small dense helpers that both problems use.

use rankfold_linalg::simd::dot;
use rankfold_linalg::{Double, Error, Mat, MatRef, Result, gram, product, scale_columns, thin_svd};

/// `a·aᴴ`.
pub(crate) fn outer<T: Double>(a: MatRef<T>) -> Mat<T> {
    /// Below this order, a triangular product saves less than it costs to set up.
    const TRIANGULAR_FROM: usize = 96;
    if a.nrows() < TRIANGULAR_FROM { product(a, a.adjoint()) } else { gram(a) }
}

/// A copy of the chosen columns.
pub(crate) fn columns<T: Double>(matrix: MatRef<T>, chosen: &[usize]) -> Mat<T> {
    let mut out = Mat::zeros(matrix.nrows(), chosen.len());
    for (to, &from) in chosen.iter().enumerate() {
        match matrix.col(from).try_as_col_major() {
            Some(column) => out.col_as_slice_mut(to).copy_from_slice(column.as_slice()),
            None => out.col_mut(to).copy_from(matrix.col(from)),
        }
    }
    out
}

/// The length of each column.
pub(crate) fn column_norms<T: Double>(matrix: &Mat<T>) -> Vec<f64> {
    /// Shorter columns are summed before a vector loop has started.
    const VECTOR_FROM: usize = 48;
    let square = |column: &[T]| match column.len() {
        ..VECTOR_FROM => column.iter().map(|x| x.dot(*x)).sum(),
        _ => dot(column, column),
    };
    (0..matrix.ncols()).map(|j| square(matrix.col_as_slice(j)).sqrt()).collect()
}

/// `Re tr(aᴴ·b)`.
pub(crate) fn inner<T: Double>(a: &Mat<T>, b: &Mat<T>) -> f64 {
    (0..a.ncols()).map(|j| column_dot(a, j, b, j)).sum()
}

/// `Re(aᵢᴴ·bⱼ)`.
pub(crate) fn column_dot<T: Double>(a: &Mat<T>, i: usize, b: &Mat<T>, j: usize) -> f64 {
    a.col_as_slice(i).iter().zip(b.col_as_slice(j)).map(|(a, b)| a.dot(*b)).sum()
}

/// `matrix += value·I`.
pub(crate) fn add_to_diagonal<T: Double>(matrix: &mut Mat<T>, value: f64) {
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += T::of(value));
}

/// The Moore–Penrose inverse.
pub(crate) fn pseudo_inverse<T: Double>(matrix: MatRef<T>) -> Result<Mat<T>> {
    let mut svd = thin_svd(matrix)?;
    let null = svd.s.first().unwrap_or(&0.0) * f64::EPSILON * matrix.nrows().max(matrix.ncols()) as f64;
    scale_columns(&mut svd.v, svd.s.iter().map(|&value| if value > null { value.recip() } else { 0.0 }));
    Ok(product(svd.v.as_ref(), svd.u.adjoint()))
}

/// The largest of some values that are not negative, or zero if there are none.
pub(crate) fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// The indices of `values`, from the largest value down.
pub(crate) fn descending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&i, &j| values[j].total_cmp(&values[i]));
    order
}

/// Refuses a matrix that is empty or holds NaN or infinity, and says where.
pub(crate) fn require_finite<T: Double>(matrix: MatRef<T>, name: &str) -> Result<()> {
    if matrix.nrows() == 0 || matrix.ncols() == 0 {
        return Err(Error::input(format!("there are no entries in the {name}")));
    }
    for (j, column) in matrix.col_iter().enumerate() {
        if let Some(i) = column.iter().position(|x| x.is_missing() || x.is_unbounded()) {
            let (row, column) = (i + 1, j + 1);
            return Err(Error::input(format!(
                "row {row}, column {column} of the {name} is missing or infinite"
            )));
        }
    }
    Ok(())
}
