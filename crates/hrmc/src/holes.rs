//! The step in `X`: conjugate gradients on the missing cells, for each row by itself.
//!
//! Solving for every cell and restoring the observed ones is not the same, and is less accurate. A row needs only
//! the rows of `A` at its holes, and those stay in cache from step to step.

use std::array::from_fn;

use rankfold_linalg::faer::ColMut;
use rankfold_linalg::simd::{dot, total, vectorized};
use rankfold_linalg::{Mat, MatRef, map_into, threads_for, zeros};
use rayon::prelude::*;

/// The step starts warm and is well conditioned: thirty steps give the same error.
const STEPS: usize = 3;
/// Rows are padded to a multiple of this.
const LANES: usize = 8;
/// Rows of `A` that one loop reads.
const GROUP: usize = 4;

type Row = [[f32; LANES]];

/// The columns at which each row is missing.
pub(crate) struct Holes(Vec<Vec<usize>>);

impl Holes {
    pub fn of(items: MatRef<f32>) -> Self {
        Self(items.row_iter().map(|row| (0..row.ncols()).filter(|&j| row[j].is_nan()).collect()).collect())
    }

    /// Each hole's row and column, row by row.
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().enumerate().flat_map(|(i, holes)| holes.iter().map(move |&j| (i, j)))
    }

    /// The moves `D` of the [`Self::cells`] that minimise `‖D − D·A − gap‖² + ‖D − anchor‖²`. It takes `D − D·A`
    /// from `gap`.
    pub fn settle(
        &self,
        a: MatRef<f32>,
        gap: &mut Mat<f32>,
        anchor: impl Fn((usize, usize)) -> f32 + Sync,
    ) -> Vec<f32> {
        let (count, length) = (a.nrows(), a.nrows().next_multiple_of(LANES));
        let by_rows = |matrix: MatRef<f32>, sign: f32| {
            let mut rows = zeros(length, matrix.nrows());
            map_into(rows.subrows_mut(0, count), matrix.transpose(), |x| sign * x);
            rows
        };
        let (mut rest, mut gaps, nothing) = (by_rows(a, -1.0), by_rows(gap.as_ref(), 1.0), vec![0.0; length]);
        (0..count).for_each(|j| rest[(j, j)] += 1.0);
        let settle = |(i, gap): (usize, ColMut<f32>)| {
            let (holes, gap) =
                (&self.0[i], gap.try_as_col_major_mut().expect("it is column-major").as_slice_mut());
            let padded = 0..holes.len().next_multiple_of(GROUP);
            let row = |at: usize| holes.get(at).map_or(&nothing[..], |&j| rest.col_as_slice(j)).as_chunks().0;
            let rows: Vec<&Row> = padded.clone().map(row).collect();
            let anchors = padded.map(|at| holes.get(at).map_or(0.0, |&j| anchor((i, j)))).collect();
            let mut moves = vectorized(
                #[inline(always)]
                || settle_row(rows.as_chunks().0, gap, anchors),
            );
            moves.truncate(holes.len());
            moves
        };
        let threads = threads_for(2 * STEPS * length * self.0.iter().map(Vec::len).sum::<usize>());
        let rows = gaps.col_iter_mut().collect::<Vec<_>>().into_par_iter().enumerate();
        let moves = rows.with_min_len(self.0.len() / threads).map(settle).collect::<Vec<_>>().concat();
        map_into(gap.as_mut(), gaps.subrows(0, count).transpose(), |x| x);
        moves
    }
}

/// One row's moves, given the `rows` of `I − A` at its holes, and its anchors as the first `residual`.
#[inline(always)]
fn settle_row(rows: &[[&Row; GROUP]], gap: &mut [f32], mut residual: Vec<f32>) -> Vec<f32> {
    // A row that is already solved has nothing to divide by.
    let ratio = |part: f64, whole: f64| if whole > 1e-30 { (part / whole) as f32 } else { 0.0 };
    add_products(&mut residual, 1.0, rows, gap.as_chunks().0);
    let (mut direction, mut energy) = (residual.clone(), dot(&residual, &residual));
    let (mut moves, mut moved) = (vec![0.0; residual.len()], vec![[0.0; LANES]; gap.len() / LANES]);
    for remaining in (0..STEPS).rev() {
        moved.fill([0.0; LANES]);
        for ([a, b, c, d], &[p, q, r, s]) in rows.iter().zip(direction.as_chunks().0) {
            for (sum, ((a, b), (c, d))) in moved.iter_mut().zip(a.iter().zip(*b).zip(c.iter().zip(*d))) {
                *sum = from_fn(|k| sum[k] + ((p * a[k] + q * b[k]) + (r * c[k] + s * d[k])));
            }
        }
        let image = moved.as_flattened();
        let length = ratio(energy, dot(&direction, &direction) + dot(image, image));
        add_multiple(&mut moves, length, &direction);
        add_multiple(gap, -length, image);
        if remaining > 0 {
            add_multiple(&mut residual, -length, &direction);
            add_products(&mut residual, -length, rows, &moved);
            let previous = std::mem::replace(&mut energy, dot(&residual, &residual));
            let kept = ratio(energy, previous);
            direction.iter_mut().zip(&residual).for_each(|(step, residual)| *step = residual + kept * *step);
        }
    }
    moves
}

#[inline(always)]
fn add_multiple(out: &mut [f32], factor: f32, vector: &[f32]) {
    out.iter_mut().zip(vector).for_each(|(out, x)| *out += factor * x);
}

/// `out += factor·rows·vector`.
#[inline(always)]
fn add_products(out: &mut [f32], factor: f32, rows: &[[&Row; GROUP]], vector: &Row) {
    for (out, [a, b, c, d]) in out.as_chunks_mut::<GROUP>().0.iter_mut().zip(rows) {
        let mut sums = [[0.0; LANES]; GROUP];
        for (x, ((a, b), (c, d))) in vector.iter().zip(a.iter().zip(*b).zip(c.iter().zip(*d))) {
            for (sum, row) in sums.iter_mut().zip([a, b, c, d]) {
                *sum = from_fn(|k| sum[k] + row[k] * x[k]);
            }
        }
        out.iter_mut().zip(&sums).for_each(|(out, sum)| *out += factor * total(sum));
    }
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::random::{gaussian, seeded};
    use rankfold_linalg::{map, norm, product};

    use super::*;

    #[test]
    fn as_many_steps_as_holes_leave_no_gradient() {
        let generator = &mut seeded(1);
        let a: Mat<f32> = map(gaussian::<f32>(21, 21, generator).as_ref(), |x| 0.2 * x);
        let [target, anchor] = [(); 2].map(|()| gaussian::<f32>(5, 21, generator));
        let holes = Holes((0..5).map(|i| (0..i.min(STEPS)).map(|k| i + 7 * k).collect()).collect());
        let (mut gap, mut moves) = (target.clone(), Mat::zeros(5, 21));
        holes
            .cells()
            .zip(holes.settle(a.as_ref(), &mut gap, |cell| anchor[cell]))
            .for_each(|(cell, x)| moves[cell] = x);
        let rest = Mat::<f32>::identity(21, 21) - a;
        assert!(norm((target - product(moves.as_ref(), rest.as_ref()) - &gap).as_ref()) < 1e-5);
        let descent = product(gap.as_ref(), rest.transpose()) + anchor - moves;
        assert!(holes.cells().all(|cell| descent[cell].abs() < 1e-5));
    }
}
