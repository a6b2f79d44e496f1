//! Observed entries as an operand: the matrix with zeros where nothing is known.
//!
//! The products work on transposes, so that the numbers that one entry needs lie together.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::Operand;
use crate::simd::vectorized;
use crate::{Observed, Scalar, in_parallel, map, threads_for, zeros};

/// A multiply-add on a gathered row takes as long as about this many in a dense product.
const GATHER_COST: usize = 4;

impl<T: Scalar> Operand<T> for Observed<T> {
    fn shape(&self) -> (usize, usize) {
        self.pattern().shape()
    }

    fn times(&self, block: MatRef<T>) -> Mat<T> {
        self.sum_over_rows(block, self.shape().0, |row, col, value| (row, col, value))
    }

    fn adjoint_times(&self, block: MatRef<T>) -> Mat<T> {
        self.sum_over_rows(block, self.shape().1, |row, col, value| (col, row, value.conjugate()))
    }
}

impl<T: Scalar> Observed<T> {
    /// The product with `block` of a matrix of this `height`, whose entries `place` makes of ours.
    fn sum_over_rows(
        &self,
        block: MatRef<T>,
        height: usize,
        place: impl Fn(usize, usize, T) -> (usize, usize, T) + Sync,
    ) -> Mat<T> {
        let (pattern, block): (_, Mat<T>) = (self.pattern(), map(block.transpose(), |x| x));
        let part = |rows: Range<usize>| {
            let mut sum = zeros::<T>(block.nrows(), height);
            vectorized(
                #[inline(always)]
                || {
                    for row in rows {
                        for (&col, &value) in
                            pattern.columns(row).iter().zip(&self.values()[pattern.span(row)])
                        {
                            let (to, from, value) = place(row, col as usize, value);
                            let pairs = sum.col_as_slice_mut(to).iter_mut().zip(block.col_as_slice(from));
                            pairs.for_each(|(y, &x)| *y += value * x);
                        }
                    }
                },
            );
            sum
        };
        // Each thread has a sum of its own, so there must be many entries for each line of it.
        let threads =
            threads_for(GATHER_COST * self.count() * block.nrows()).min(1 + self.count() / (8 * height + 1));
        let mut parts = in_parallel(pattern.shares(threads), part);
        let mut sum = parts.pop().expect("there is a share");
        parts.iter().for_each(|part| sum += part);
        map(sum.transpose(), |x| x)
    }
}
