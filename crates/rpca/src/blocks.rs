//! Passes over a low-rank product that never write it to memory whole.

use std::ops::Range;

use rankfold_linalg::{
    Accum, LowRank, MatMut, MatRef, Scalar, column_blocks, in_parallel, multiply, threads_for_pass,
};

/// Entries in a block, which with the data beside it should stay in a core's own cache.
const BLOCK_ENTRIES: usize = 1 << 15;
/// With fewer columns than this, a block's product spends its time reading the left factor.
const MIN_WIDTH: usize = 96;

fn block_width(rows: usize) -> usize {
    (BLOCK_ENTRIES / rows / MIN_WIDTH).max(1) * MIN_WIDTH
}

/// Cuts a column-major array with this many rows as [`over_product`] cuts the product.
pub(crate) fn split<E>(entries: &mut [E], rows: usize) -> impl Iterator<Item = &mut [E]> {
    entries.chunks_mut(rows * block_width(rows))
}

/// Forms `left·rightᴴ` a block of columns at a time, on all threads. `visit` gets each block's columns, its
/// entries and its item of `states`. The results come back in order, so sums over them are reproducible.
pub(crate) fn over_product<W: Scalar, S: Send, R: Send>(
    (left, right): (MatRef<W>, MatRef<W>),
    states: impl IntoIterator<Item = S>,
    visit: impl Fn(Range<usize>, &[W], S) -> R + Sync,
) -> Vec<R> {
    let (rows, cols) = (left.nrows(), right.nrows());
    let width = block_width(rows).min(cols);
    let visit_run = |run: Vec<(usize, S)>| {
        let mut scratch = vec![W::default(); rows * width];
        let visit_block = |(start, state): (usize, S)| {
            let width = width.min(cols - start);
            let entries = &mut scratch[..rows * width];
            let block = MatMut::from_column_major_slice_mut(entries, rows, width);
            multiply(block, Accum::Replace, left, right.subrows(start, width).adjoint(), 1.0);
            visit(start..start + width, entries, state)
        };
        run.into_iter().map(visit_block).collect::<Vec<R>>()
    };
    let (mut blocks, count) = ((0..cols).step_by(width).zip(states), cols.div_ceil(width));
    let length = count.div_ceil(threads_for_pass(rows * cols));
    let runs = (0..count.div_ceil(length)).map(|_| blocks.by_ref().take(length).collect());
    in_parallel(runs, visit_run).into_iter().flatten().collect()
}

/// [`over_product`], for singular factors.
pub(crate) fn over_fit<W: Scalar, S: Send, R: Send>(
    fit: &LowRank<W>,
    states: impl IntoIterator<Item = S>,
    visit: impl Fn(Range<usize>, &[W], S) -> R + Sync,
) -> Vec<R> {
    over_product((fit.weighted_u().as_ref(), fit.v.as_ref()), states, visit)
}

/// [`split`], for a matrix of any layout.
pub(crate) fn split_view<E>(matrix: MatMut<'_, E>) -> impl Iterator<Item = MatMut<'_, E>> {
    let width = block_width(matrix.nrows());
    column_blocks(matrix, width)
}
