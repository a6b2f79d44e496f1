//! Small dense helpers that both problems use.

use std::ops::Range;

use rankfold_linalg::faer::ColRef;
use rankfold_linalg::simd::dot;
use rankfold_linalg::{
    Double, Error, Mat, MatRef, Result, gram, norm, product, scale_columns, thin_svd, zeros,
};

/// `a·aᴴ`.
pub(crate) fn outer<T: Double>(a: MatRef<T>) -> Mat<T> {
    /// Below this order, or this many entries, a triangular product saves less than it costs to set up.
    const TRIANGULAR_FROM: (usize, usize) = (32, 10_000);
    if a.nrows() < TRIANGULAR_FROM.0 || a.nrows() * a.ncols() < TRIANGULAR_FROM.1 {
        product(a, a.adjoint())
    } else {
        gram(a)
    }
}

/// A copy of the chosen columns.
pub(crate) fn columns<T: Double>(matrix: MatRef<T>, chosen: &[usize]) -> Mat<T> {
    scaled_columns(matrix, chosen, 1.0)
}

/// The chosen columns times `factor`.
pub(crate) fn scaled_columns<T: Double>(matrix: MatRef<T>, chosen: &[usize], factor: f64) -> Mat<T> {
    /// Rows that are read side by side, if rows are what is contiguous. They fill a cache line of the copy.
    const BAND: usize = 8;
    let mut out = zeros(matrix.nrows(), chosen.len());
    let mut done = 0;
    if let Some(by_rows) = matrix.try_as_row_major() {
        for top in (0..matrix.nrows() / BAND).map(|band| band * BAND) {
            let rows: [&[T]; BAND] = std::array::from_fn(|i| by_rows.row(top + i).as_slice());
            for (to, &from) in chosen.iter().enumerate() {
                let out = out.col_as_slice_mut(to)[top..top + BAND].iter_mut();
                out.zip(&rows).for_each(|(out, row)| *out = row[from].times(factor));
            }
            done = top + BAND;
        }
    }
    for (to, &from) in chosen.iter().enumerate() {
        let (out, rest) = (out.col_as_slice_mut(to)[done..].iter_mut(), matrix.get(done.., from));
        match rest.try_as_col_major() {
            Some(rest) => out.zip(rest.as_slice()).for_each(|(out, x)| *out = x.times(factor)),
            None => out.zip(rest.iter()).for_each(|(out, x)| *out = x.times(factor)),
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

/// The length of each row.
pub(crate) fn row_norms<T: Double>(matrix: MatRef<T>) -> Vec<f64> {
    let mut squares = vec![0.0; matrix.nrows()];
    for column in matrix.col_iter() {
        let squares = squares.iter_mut();
        match column.try_as_col_major() {
            Some(column) => squares.zip(column.as_slice()).for_each(|(square, x)| *square += x.dot(*x)),
            None => squares.zip(column.iter()).for_each(|(square, x)| *square += x.dot(*x)),
        }
    }
    squares.into_iter().map(f64::sqrt).collect()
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
    let is_bad = |x: &T| x.is_missing() | x.is_unbounded();
    // Short columns, such as a recording's, are slow to step through.
    let lines = if matrix.nrows() < 8 || matrix.row_stride() != 1 { matrix.transpose() } else { matrix };
    if norm(lines).is_finite() || !lines.col_iter().any(|line| line.iter().any(is_bad)) {
        return Ok(());
    }
    let place = |(j, column): (usize, ColRef<T>)| Some((column.iter().position(is_bad)? + 1, j + 1));
    let (row, column) = matrix.col_iter().enumerate().find_map(place).unwrap_or_default();
    Err(Error::input(format!("row {row}, column {column} of the {name} is missing or infinite")))
}

/// The sizes whose squares can be summed without overflow, or loss to underflow.
pub(crate) const SQUARABLE: Range<f64> = 1e-150..1e150;

/// [`require_finite`], and refuses too a matrix whose largest entry is neither zero nor [`SQUARABLE`].
pub(crate) fn require_squarable<T: Double>(matrix: MatRef<T>, name: &str) -> Result<()> {
    require_finite(matrix, name)?;
    let (size, bound) = match matrix.norm_max() {
        largest if largest == 0.0 || SQUARABLE.contains(&largest) => return Ok(()),
        ..1.0 => ("small", "above 1e-150"),
        _ => ("large", "below 1e150"),
    };
    Err(Error::input(format!("the entries of the {name} are too {size} to square: keep them {bound}")))
}
