//! Gram matrices, and the spectral norms that follow from them.

use faer::{Accum, Mat, MatMut, MatRef};

use crate::matrix::map_into;
use crate::product::add_gram;
use crate::{Cholesky, Eigen, Real, Result, Scalar, cast, in_parallel, map, multiply, threads_for, zeros};

/// Columns converted at a time: few enough to stay in cache, and to keep single-precision sums short.
const BLOCK: usize = 256;

/// `a·aᴴ`, computed in double precision.
pub fn gram<T: Scalar>(a: MatRef<T>) -> Mat<T::Double> {
    sum_over_columns(a, a.nrows(), |sum, share, threads| {
        if !T::IS_SINGLE && share.row_stride() == 1 && share.ncols() > 2 * a.nrows() {
            // Copying the result, which changes only its type, is less work than copying `a`.
            let mut own = Mat::zeros(a.nrows(), a.nrows());
            add_gram(own.as_mut(), share, 1.0, threads);
            return map_into(sum.as_mut(), own.as_ref(), T::cast);
        }
        let mut buffer = Mat::zeros(a.nrows(), BLOCK.min(share.ncols()));
        for block in blocks(share) {
            let mut wide = buffer.subcols_mut(0, block.ncols());
            map_into(wide.as_mut(), block, T::cast);
            add_gram(sum.as_mut(), wide.as_ref(), 1.0, threads);
        }
    })
}

/// The lower triangle of `a·aᴴ`, in the precision of `a`.
pub fn lower_gram<T: Scalar>(a: MatRef<T>) -> Mat<T> {
    let mut lower = zeros(a.nrows(), a.nrows());
    add_gram(lower.as_mut(), a, 1.0, threads_for(a.nrows() * a.nrows() / 2 * a.ncols()));
    lower
}

/// `a·aᴴ` from products in the precision of `a`, which is twice as fast in single precision.
///
/// Rounding is relative to the largest singular value in the products. So the part of `a` along `leading`
/// is split off, as `a = rest + leading·c`, and `[rest; c]` is multiplied instead. That is exact for any
/// `leading`, and accurate if it holds the dominant left singular vectors.
pub(crate) fn deflated_gram<T: Scalar>(a: MatRef<T>, leading: MatRef<T>) -> Mat<T::Double> {
    let (rows, order) = (a.nrows(), a.nrows() + leading.ncols());
    let mut stacked_gram = sum_over_columns(a, order, |sum, share, threads| {
        let (mut buffer, mut partial) = (Mat::zeros(order, BLOCK), zeros::<T>(order, order));
        for block in blocks(share) {
            let mut stacked = buffer.subcols_mut(0, block.ncols());
            let (mut rest, mut along) = stacked.as_mut().split_at_row_mut(rows);
            map_into(rest.as_mut(), block, |x| x);
            multiply(along.as_mut(), Accum::Replace, leading.adjoint(), rest.as_ref(), 1.0);
            multiply(rest, Accum::Add, leading, along.as_ref(), -1.0);
            add_gram(partial.as_mut(), stacked.as_ref(), 1.0, threads);
            for j in 0..order {
                let column =
                    sum.col_as_slice_mut(j)[j..].iter_mut().zip(&mut partial.col_as_slice_mut(j)[j..]);
                column.for_each(|(sum, part)| *sum += std::mem::take(part).cast::<T::Double>());
            }
        }
    });
    // With E = [I, leading], the Gram matrix of `a` is E·stacked_gram·Eᴴ.
    let leading: Mat<T::Double> = cast(leading);
    let (mut top, bottom) = stacked_gram.split_at_row_mut(rows);
    multiply(top.as_mut(), Accum::Add, leading.as_ref(), bottom.as_ref(), 1.0);
    let (left, right) = top.split_at_col_mut(rows);
    multiply(left, Accum::Add, right.as_ref(), leading.adjoint(), 1.0);
    stacked_gram.truncate(rows, rows);
    stacked_gram
}

fn blocks<T>(a: MatRef<'_, T>) -> impl Iterator<Item = MatRef<'_, T>> {
    (0..a.ncols()).step_by(BLOCK).map(move |start| a.subcols(start, BLOCK.min(a.ncols() - start)))
}

/// A Hermitian sum whose lower triangle `add(sum, columns, threads)` builds. Threads take their own columns
/// only when `a` is wide enough for their private sums to be small beside it.
fn sum_over_columns<T: Scalar>(
    a: MatRef<T>,
    order: usize,
    add: impl Fn(&mut Mat<T::Double>, MatRef<T>, usize) + Sync,
) -> Mat<T::Double> {
    let cols = a.ncols();
    let threads = threads_for(order * order / 2 * cols);
    let shares = if cols >= 4 * order * threads { threads } else { 1 };
    let sum_share = |share: usize| {
        let mut sum = zeros(order, order);
        add(&mut sum, a.get(.., share * cols / shares..(share + 1) * cols / shares), threads / shares);
        sum
    };
    let mut parts = in_parallel(0..shares, sum_share);
    let mut sum = parts.pop().expect("there is a share");
    parts.iter().for_each(|part| sum += part);
    mirror(sum.as_mut());
    sum
}

/// Makes a matrix Hermitian from its lower triangle.
pub fn mirror<T: Scalar>(mut matrix: MatMut<T>) {
    /// Past this order, a column and a row together outgrow the cache.
    const TILE: usize = 32;
    let order = matrix.nrows();
    if order <= TILE {
        return (0..order)
            .for_each(|j| (j + 1..order).for_each(|i| matrix[(j, i)] = matrix[(i, j)].conjugate()));
    }
    let (first, above, below, second) = matrix.split_at_mut(order / 2, order / 2);
    map_into(above, below.as_ref().transpose(), T::conjugate);
    mirror(first);
    mirror(second);
}

fn wide<T>(a: MatRef<'_, T>) -> MatRef<'_, T> {
    if a.nrows() <= a.ncols() { a } else { a.transpose() }
}

/// The largest singular value.
pub fn spectral_norm<T: Scalar>(a: MatRef<T>) -> Result<f64> {
    Ok(largest_eigenvalue::<T>(&gram(wide(a)))?.sqrt())
}

fn largest_eigenvalue<T: Scalar>(gram: &Mat<T::Double>) -> Result<f64> {
    Ok(Eigen::<T>::above(gram.as_ref(), 0.0, 1)?.values.pop().unwrap_or(0.0))
}

/// An upper bound on the spectral norm: the first of the ascending `hopes` that holds, or else a tight one.
///
/// It works in the precision of `a`, and allows for a rounding error of `√n·ε` over sums of `n` terms. A Cholesky
/// factorisation of `hope²·I − a·aᴴ` confirms a hope several times faster than the norm can be found.
pub fn spectral_bound<T: Scalar>(a: MatRef<T>, hopes: &[f64]) -> Result<f64> {
    let a = wide(a);
    let (order, rounding) = (a.nrows(), |terms: usize| 1.0 + (terms as f64).sqrt() * T::EPSILON);
    // On a very wide matrix the Gram matrix is nearly all of the cost, so the norm itself comes free.
    if a.ncols() >= 8 * order {
        let square = largest_eigenvalue::<T>(&deflated_gram(a, Mat::zeros(order, 0).as_ref()))?;
        return Ok((square * rounding(BLOCK)).sqrt());
    }
    let squares = lower_gram(a);
    let holds = |hope: f64| {
        let mut slack = map(squares.as_ref(), |x| -x);
        for j in 0..order {
            slack[(j, j)] = T::of(hope * hope / rounding(a.ncols()) + slack[(j, j)].re().widen());
        }
        Cholesky::new(slack).is_some()
    };
    // The first hope usually holds, so the search starts there.
    let (mut failed, mut least, mut next) = (0, hopes.len(), 0);
    while failed < least {
        (failed, least) = if holds(hopes[next]) { (failed, next) } else { (next + 1, least) };
        next = failed.midpoint(least);
    }
    hopes.get(least).map_or_else(|| spectral_norm(a), |&hope| Ok(hope))
}
