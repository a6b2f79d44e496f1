//! The loops over observed entries, in which both default solvers spend their time.
//!
//! A factor is a matrix with one *column* for each row or column of the data, so that the numbers that one
//! entry needs lie together.

mod lanes;
mod regression;
mod sparse;
mod table;

use std::ops::Range;

pub use lanes::Precision;
use pulp::bytemuck::{Pod, cast_slice};
use rankfold_linalg::{MatMut, Pattern, Real, threads_for};
pub use regression::{Outputs, Progress, Regression};
pub use sparse::Sparse;

/// One number for each entry of a pattern.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    Zeros,
    Ones,
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl<'a> Values<'a> {
    /// The values in `span`: where they lie if they have the right precision, and otherwise in `buffer`.
    #[inline(always)]
    fn view<R: Real + Pod>(self, span: Range<usize>, buffer: &'a mut [R]) -> &'a [R] {
        match self {
            Self::Single(all) if size_of::<R>() == size_of::<f32>() => cast_slice(&all[span]),
            Self::Double(all) if size_of::<R>() == size_of::<f64>() => cast_slice(&all[span]),
            _ => {
                self.load(span, buffer);
                buffer
            }
        }
    }

    /// Writes the values in `span` to the start of `out`.
    #[inline(always)]
    fn load<R: Real>(self, span: Range<usize>, out: &mut [R]) {
        match self {
            Self::Zeros => out[..span.len()].fill(R::zero()),
            Self::Ones => out[..span.len()].fill(R::one()),
            Self::Single(all) => out.iter_mut().zip(&all[span]).for_each(|(y, &x)| *y = R::narrow(x.into())),
            Self::Double(all) => out.iter_mut().zip(&all[span]).for_each(|(y, &x)| *y = R::narrow(x)),
        }
    }
}

/// How many threads to use for a pass at this rank.
fn threads(pattern: &Pattern, rank: usize) -> usize {
    /// A multiply-add on a gathered row takes as long as about this many in a dense product.
    const GATHER_COST: usize = 4;
    threads_for(GATHER_COST * pattern.starts()[pattern.shape().0] * (rank + 8))
}

/// Runs of rows. There are several for each thread, since rows of equal length can differ in cost.
fn shares(pattern: &Pattern, rank: usize) -> Vec<Range<usize>> {
    pattern.shares(8 * (threads(pattern, rank) - 1) + 1)
}

/// The columns of `factor` that belong to each share.
fn split<'a>(mut factor: MatMut<'a, f64>, shares: &[Range<usize>]) -> Vec<MatMut<'a, f64>> {
    let mut parts = Vec::new();
    for share in shares {
        let (part, rest) = factor.split_at_col_mut(share.len());
        parts.push(part);
        factor = rest;
    }
    parts
}

/// The numbers, one for each entry, that belong to each share.
fn split_entries<'a, R>(
    mut all: &'a mut [R],
    pattern: &Pattern,
    shares: &[Range<usize>],
) -> Vec<&'a mut [R]> {
    let count = |share: &Range<usize>| pattern.starts()[share.end] - pattern.starts()[share.start];
    shares.iter().filter_map(|share| all.split_off_mut(..count(share))).collect()
}

/// One column of a share of a factor.
#[inline(always)]
fn column<'a>(part: &'a mut MatMut<f64>, index: usize) -> &'a mut [f64] {
    part.as_mut().col_mut(index).try_as_col_major_mut().expect("a factor is column-major").as_slice_mut()
}

/// The most entries in one of `rows`.
fn longest(pattern: &Pattern, rows: Range<usize>) -> usize {
    rows.map(|row| pattern.span(row).len()).max().unwrap_or(0)
}
