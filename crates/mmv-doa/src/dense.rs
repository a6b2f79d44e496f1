//! Small dense helpers that both problems use.

use std::ops::Range;

use rankfold_linalg::faer::ColRef;
use rankfold_linalg::simd::{dot, parts, short_dot, vectorized};
use rankfold_linalg::{
    Double, Error, Mat, MatMut, MatRef, Result, column_blocks, gram, in_parallel, norm, product,
    scale_columns, thin_svd, threads_for_pass, zeros,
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
    let mut out = zeros(matrix.nrows(), chosen.len());
    let width = chosen.len().div_ceil(threads_for_pass(matrix.nrows() * chosen.len())).max(1);
    let shares = column_blocks(out.as_mut(), width).zip(chosen.chunks(width));
    in_parallel(shares, |(out, chosen)| gather(out, matrix, chosen, factor));
    out
}

fn gather<T: Double>(out: MatMut<T>, matrix: MatRef<T>, chosen: &[usize], factor: f64) {
    /// Rows that are read side by side, if rows are what is contiguous. They fill a cache line of the copy.
    const BAND: usize = 8;
    let copies =
        out.col_iter_mut().map(|column| column.try_as_col_major_mut().expect("a copy is column-major"));
    let mut copies: Vec<(&mut [T], usize)> =
        copies.map(|column| column.as_slice_mut()).zip(chosen.iter().copied()).collect();
    let mut done = 0;
    if let Some(by_rows) = matrix.try_as_row_major() {
        for top in (0..matrix.nrows() / BAND).map(|band| band * BAND) {
            let rows: [&[T]; BAND] = std::array::from_fn(|i| by_rows.row(top + i).as_slice());
            for (out, from) in &mut copies {
                out[top..top + BAND]
                    .iter_mut()
                    .zip(&rows)
                    .for_each(|(out, row)| *out = row[*from].times(factor));
            }
            done = top + BAND;
        }
    }
    for (out, from) in copies {
        let (out, rest) = (out[done..].iter_mut(), matrix.get(done.., from));
        match rest.try_as_col_major() {
            Some(rest) => out.zip(rest.as_slice()).for_each(|(out, x)| *out = x.times(factor)),
            None => out.zip(rest.iter()).for_each(|(out, x)| *out = x.times(factor)),
        }
    }
}

/// `Re(aᴴ·b)`, for vectors that are often short.
#[inline]
fn real_dot<T: Double>(a: &[T], b: &[T]) -> f64 {
    let (a, b) = (parts(a), parts(b));
    if a.len() < 100 { short_dot(a, b) } else { dot(a, b) }
}

/// `Re(aᵢ·bᵢᴴ)` for each row `i`, in whichever order the entries are stored.
pub(crate) fn row_dots<T: Double>(a: MatRef<T>, b: MatRef<T>) -> Vec<f64> {
    if let Some((a, b)) = a.try_as_row_major().zip(b.try_as_row_major()).filter(|_| a.row_stride() != 1) {
        return (0..a.nrows()).map(|i| real_dot(a.row(i).as_slice(), b.row(i).as_slice())).collect();
    }
    let mut sums = vec![0.0; a.nrows()];
    vectorized(
        #[inline(always)]
        || {
            for (a, b) in a.col_iter().zip(b.col_iter()) {
                let add = |(sum, (a, b)): (&mut f64, (&T, &T))| *sum += a.dot(*b);
                match a.try_as_col_major().zip(b.try_as_col_major()) {
                    Some((a, b)) => sums.iter_mut().zip(a.as_slice().iter().zip(b.as_slice())).for_each(add),
                    None => sums.iter_mut().zip(a.iter().zip(b.iter())).for_each(add),
                }
            }
        },
    );
    sums
}

/// The length of each row.
pub(crate) fn row_norms<T: Double>(matrix: MatRef<T>) -> Vec<f64> {
    row_dots(matrix, matrix).into_iter().map(f64::sqrt).collect()
}

/// The length of each column.
pub(crate) fn column_norms<T: Double>(matrix: &Mat<T>) -> Vec<f64> {
    row_norms(matrix.transpose())
}

/// `Re tr(aᴴ·b)`.
pub(crate) fn inner<T: Double>(a: &Mat<T>, b: &Mat<T>) -> f64 {
    (0..a.ncols()).map(|j| column_dot(a, j, b, j)).sum()
}

/// `Re(aᵢᴴ·bⱼ)`.
pub(crate) fn column_dot<T: Double>(a: &Mat<T>, i: usize, b: &Mat<T>, j: usize) -> f64 {
    real_dot(a.col_as_slice(i), b.col_as_slice(j))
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
