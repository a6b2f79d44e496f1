//! Passes over the columns of large matrices, split over threads when that pays.

use faer::{Mat, MatMut};

use crate::simd::vectorized;
use crate::{in_parallel, threads_for_pass};

/// Cuts a matrix into blocks of `width` columns, and a narrower last one.
pub fn column_blocks<T>(matrix: MatMut<'_, T>, width: usize) -> impl Iterator<Item = MatMut<'_, T>> {
    let mut rest = Some(matrix);
    std::iter::from_fn(move || {
        let matrix = rest.take().filter(|matrix| matrix.ncols() > 0)?;
        let cut = width.min(matrix.ncols());
        let (block, others) = matrix.split_at_col_mut(cut);
        rest = Some(others);
        Some(block)
    })
}

/// Calls `visit` with each index and that column of each of these matrices, which have one shape. Returns the
/// sums of what it returns. Mark it `#[inline(always)]`, so that it is compiled for this processor.
pub fn update_columns<T: Send, const N: usize, const SUMS: usize>(
    matrices: [&mut Mat<T>; N],
    visit: impl Fn(usize, [&mut [T]; N]) -> [f64; SUMS] + Sync,
) -> [f64; SUMS] {
    let (rows, cols) = matrices[0].shape();
    let add = |sums: [f64; SUMS], terms: [f64; SUMS]| std::array::from_fn(|k| sums[k] + terms[k]);
    let visit_share = |(first, mut share): (usize, [MatMut<T>; N])| {
        vectorized(
            #[inline(always)]
            || {
                let mut sums = [0.0; SUMS];
                for j in 0..share[0].ncols() {
                    let columns = share.each_mut().map(|block| {
                        let column = block.as_mut().col_mut(j).try_as_col_major_mut();
                        column.expect("an owned matrix is column-major").as_slice_mut()
                    });
                    sums = add(sums, visit(first + j, columns));
                }
                sums
            },
        )
    };
    let width = cols.div_ceil(threads_for_pass(rows * cols));
    if width == cols {
        return visit_share((0, matrices.map(Mat::as_mut)));
    }
    let mut blocks = matrices.map(|matrix| column_blocks(matrix.as_mut(), width));
    let mut next_share = || blocks.each_mut().map(|blocks| blocks.next().expect("the shapes agree"));
    let shares = (0..cols).step_by(width).map(|first| (first, next_share()));
    in_parallel(shares, visit_share).into_iter().fold([0.0; SUMS], add)
}

/// Sets each entry of `out` to `f` of itself and of the entries of `inputs` at its place.
pub fn combine<T: Copy + Send + Sync, const N: usize>(
    out: &mut Mat<T>,
    inputs: [&Mat<T>; N],
    f: impl Fn(T, [T; N]) -> T + Sync,
) {
    update_columns(
        [out],
        #[inline(always)]
        |j, [out]| {
            let mut columns = [&[][..]; N];
            columns
                .iter_mut()
                .zip(inputs)
                .for_each(|(column, input)| *column = &input.col_as_slice(j)[..out.len()]);
            for (i, out) in (0..out.len()).zip(out) {
                *out = f(*out, std::array::from_fn(|k| columns[k][i]));
            }
            []
        },
    );
}
