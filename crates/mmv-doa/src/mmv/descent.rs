//! One sweep of coordinate descent over rows, at the speed of matrix products.
//!
//! One product gives a block of atoms their correlations, the block's own Gram matrix keeps those current
//! while its rows are updated in turn, and a second product brings the residual up to date.
//!
//! The products are in single precision, but act only on what has changed since an exact start. So their
//! rounding shrinks with the steps, and fresh starts reach any tolerance.

use std::array::from_fn;
use std::ops::Range;

use rankfold_linalg::simd::{total, vectorized};
use rankfold_linalg::{
    Accum, Dense, Double, Mat, MatRef, Scalar, column_blocks, in_parallel, multiply, product, threads_for,
};

use crate::dense::column_norms;

/// Atoms in a block.
pub(super) const BLOCK: usize = 32;
/// Rows of `X` are padded to a multiple of this, so that no loop over one has a remainder.
const LANES: usize = 8;
/// Over-relaxation. Any value below two still descends.
const RELAXATION: f64 = 1.2;
/// A block in which two atoms are this alike is gone over several times, which costs no more products.
const ALIKE: f32 = 0.6;
const PASSES_IF_ALIKE: usize = 3;
/// Blocks follow each other so closely that threads never sleep. So they pay for this many times less work.
const HASTE: usize = 6;

type Single<T> = <T as Scalar>::Single;

/// The atoms at unit length, in single precision.
pub(super) struct Blocks<T: Double> {
    atoms: Dense<Single<T>>,
    lengths: Vec<f64>,
    /// Each block's transposed Gram matrix, and its passes.
    grams: Vec<(Mat<Single<T>>, usize)>,
}

impl<T: Double> Blocks<T> {
    pub fn new(exact: &Mat<T>) -> Self {
        let (lengths, (sensors, count)) = (column_norms(exact), exact.shape());
        let mut atoms = Dense::zeros(sensors, count);
        let fill = |(index, units): (usize, &mut [Single<T>])| {
            for (j, unit) in (index * BLOCK..).zip(units.chunks_exact_mut(sensors)) {
                let factor = lengths[j].recip();
                unit.iter_mut()
                    .zip(exact.col_as_slice(j))
                    .for_each(|(unit, a)| *unit = a.times(factor).cast());
            }
            let block = MatRef::from_column_major_slice(units, sensors, units.len() / sensors);
            let gram: Mat<Single<T>> = product(block.transpose(), block.conjugate());
            let is_alike =
                (0..gram.ncols()).any(|j| gram.col_as_slice(j)[..j].iter().any(|g| g.size() > ALIKE));
            (gram, if is_alike { PASSES_IF_ALIKE } else { 1 })
        };
        let blocks = atoms.chunks_mut(BLOCK * sensors).enumerate();
        let grams = if threads_for(BLOCK * sensors * count) > 1 {
            in_parallel(blocks, fill)
        } else {
            blocks.map(fill).collect()
        };
        Self { atoms, lengths, grams }
    }
}

/// A descent from an exact start, over the unit atoms.
pub(super) struct Descent<'a, T: Double> {
    blocks: &'a Blocks<T>,
    lambda: f64,
    vectors: usize,
    /// `Xᵀ` at the start, and the atoms' correlations with the residual there.
    start: Dense<T>,
    correlations: Dense<T>,
    /// What has been added to `Xᵀ`, and beside it what that adds to the transposed residual.
    pub change: Dense<Single<T>>,
    /// What the last sweep added to `Xᵀ`.
    pub step: Dense<Single<T>>,
    /// Whether the last sweep left each row at zero, which rounding would hide.
    is_zero: Vec<bool>,
}

impl<'a, T: Double> Descent<'a, T> {
    pub fn new(blocks: &'a Blocks<T>, x: &Mat<T>, correlations: &Mat<T>, lambda: f64) -> Self {
        let (vectors, count) = x.shape();
        let height = vectors.next_multiple_of(LANES);
        let padded = |matrix: &Mat<T>, factor: fn(f64) -> f64| {
            let mut out = Dense::zeros(height, count);
            for (j, column) in out.chunks_exact_mut(height).enumerate() {
                let factor = factor(blocks.lengths[j]);
                column.iter_mut().zip(matrix.col_as_slice(j)).for_each(|(out, x)| *out = x.times(factor));
            }
            out
        };
        Self {
            blocks,
            lambda,
            vectors,
            start: padded(x, |length| length),
            correlations: padded(correlations, f64::recip),
            change: Dense::zeros(height, count + blocks.atoms.view().nrows()),
            step: Dense::zeros(height, count),
            is_zero: vec![false; count],
        }
    }

    /// `Xᵀ`, over the atoms as they were given. Call it straight after a sweep.
    pub fn x(&self) -> Mat<T> {
        let (start, change) = (self.start.view(), self.change.view());
        Mat::from_fn(self.vectors, start.ncols(), |i, j| match self.is_zero[j] {
            true => T::default(),
            false => (start[(i, j)] + change[(i, j)].cast::<T>()).times(self.blocks.lengths[j].recip()),
        })
    }

    /// Updates every row.
    pub fn sweep(&mut self) {
        let ((height, count), blocks) = (self.start.view().shape(), self.blocks);
        let mut target = vec![[T::default(); LANES]; height / LANES];
        let threads = threads_for(HASTE * BLOCK * blocks.atoms.view().nrows() * height);
        let mut gains = vec![Dense::zeros(height, BLOCK); threads];
        self.step.fill(Default::default());
        let mut last = 0..0;
        for (gram, passes) in &blocks.grams {
            let (first, size) = (last.end, gram.ncols());
            self.exchange(last, first..first + size, &mut gains);
            vectorized(
                #[inline(always)]
                || {
                    for pass in 0..*passes {
                        for (i, gain) in gains[0].chunks_exact(height).take(size).enumerate() {
                            let overlaps = &gram.col_as_slice(i)[..if pass == 0 { i } else { size }];
                            self.update_row(first, i, overlaps, gain.as_chunks().0, &mut target);
                        }
                    }
                },
            );
            last = first..first + size;
        }
        self.exchange(last, count..count, &mut gains);
    }

    /// Brings the residual up to date with the `last` block's steps, and sets the first of `gains` to what the `next`
    /// block's correlations have gained. Each of `gains` serves a thread, which keeps to its own sensors.
    fn exchange(&mut self, last: Range<usize>, next: Range<usize>, gains: &mut [Dense<Single<T>>]) {
        let (atoms, vectors) = (self.blocks.atoms.view(), self.vectors);
        let (steps, width) =
            (self.step.view().get(0..vectors, last.clone()), atoms.nrows().div_ceil(gains.len()));
        let shifts = column_blocks(self.change.view_mut().get_mut(0..vectors, atoms.ncols()..), width);
        let used = in_parallel(shifts.zip(gains.iter_mut()).enumerate(), |(share, (mut shift, gains))| {
            let atoms = atoms.subrows(share * width, shift.ncols());
            multiply(shift.as_mut(), Accum::Add, steps, atoms.get(.., last.clone()).transpose(), -1.0);
            let gains = gains.view_mut().get_mut(0..vectors, 0..next.len());
            multiply(gains, Accum::Replace, shift.as_ref(), atoms.get(.., next.clone()).conjugate(), 1.0);
        });
        let (total, others) = gains[..used.len()].split_first_mut().expect("there is a thread");
        others
            .iter()
            .for_each(|other| total.iter_mut().zip(other.iter()).for_each(|(total, &gain)| *total += gain));
    }

    /// Updates row `i` of the block that begins at `first`. `gain` is what its correlations had gained by then.
    #[inline(always)]
    fn update_row(
        &mut self,
        first: usize,
        i: usize,
        overlaps: &[Single<T>],
        gain: &[[Single<T>; LANES]],
        target: &mut [[T; LANES]],
    ) {
        let (chunks, row) = (gain.len(), first + i);
        let own = row * chunks..(row + 1) * chunks;
        let start = &self.start.as_chunks::<LANES>().0[own.clone()];
        let correlations = &self.correlations.as_chunks::<LANES>().0[own.clone()];
        let change = &mut self.change.as_chunks_mut::<LANES>().0[own];
        let steps = &mut self.step.as_chunks_mut::<LANES>().0[first * chunks..];
        let mut squares = [0.0; LANES];
        for c in 0..chunks {
            let mut gain = gain[c];
            for (j, &overlap) in overlaps.iter().enumerate() {
                let step = steps[j * chunks + c];
                gain = from_fn(|k| gain[k] - overlap * step[k]);
            }
            let old: [T; LANES] = from_fn(|k| start[c][k] + change[c][k].cast::<T>());
            target[c] = from_fn(|k| old[k] + (correlations[c][k] + gain[k].cast::<T>()).times(RELAXATION));
            squares = from_fn(|k| squares[k] + target[c][k].dot(target[c][k]));
        }
        let threshold = RELAXATION * self.lambda / self.blocks.lengths[row];
        let factor = (1.0 - threshold / total(&squares).sqrt()).max(0.0);
        self.is_zero[row] = factor == 0.0;
        for (c, step) in steps[i * chunks..][..chunks].iter_mut().enumerate() {
            let new: [Single<T>; LANES] = from_fn(|k| (target[c][k].times(factor) - start[c][k]).cast());
            *step = from_fn(|k| step[k] + (new[k] - change[c][k]));
            change[c] = new;
        }
    }
}
