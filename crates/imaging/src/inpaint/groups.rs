//! Groups of similar patches, and their shrinkage.

use rankfold_linalg::simd::vectorized;
use rayon::prelude::*;

/// The side of a patch, and the distance between reference patches.
const PATCH: usize = 6;
const STRIDE: usize = 5;
/// Patches in a group. It is a whole number of vectors.
const MEMBERS: usize = 40;
/// The side of the square of positions that is searched for them.
const WINDOW: usize = 21;

/// The reference patches take turns in this many sets.
pub const TURNS: usize = 3;

/// The window's height in whole vectors. Each plane is followed by as many spare values.
pub const PADDED: usize = WINDOW.next_multiple_of(8);

/// The top left pixels of a reference patch and of the patches most like it.
pub type Group = [usize; MEMBERS];
/// One number from each member of a group.
type Across = [f32; MEMBERS];

/// A picture's channels, each stored column by column.
pub struct Planes {
    pub values: Vec<Vec<f32>>,
    pub height: usize,
    pub width: usize,
}

impl Planes {
    /// Each pixel of a patch, from its top left one.
    fn offsets(&self) -> [usize; PATCH * PATCH] {
        std::array::from_fn(|at| at / PATCH * self.height + at % PATCH)
    }

    /// The groups of the reference patches that have a hole, for each column of reference patches. A picture
    /// too small to fill a group has none.
    ///
    /// Groups overlap so much that a share of them is enough at a time. Each `turn` takes other diagonals.
    pub fn group(&self, holes: &[bool], turn: usize) -> Vec<Vec<Group>> {
        let [rows, cols] = [self.height, self.width].map(|side| (side + 1).saturating_sub(PATCH));
        if rows.min(WINDOW) * cols.min(WINDOW) < MEMBERS {
            return Vec::new();
        }
        let references = |count: usize| (0..count - 1).step_by(STRIDE).chain([count - 1]).collect::<Vec<_>>();
        let window = |at: usize, count: usize| {
            let start = at.saturating_sub(WINDOW / 2).min(count.saturating_sub(WINDOW));
            start..count.min(start + WINDOW)
        };
        let (reference_rows, offsets) = (references(rows), self.offsets());
        let column = |(index, col): (usize, usize)| {
            let has_hole =
                |&&row: &&usize| offsets.iter().any(|offset| holes[col * self.height + row + offset]);
            let group =
                |&row: &usize| self.nearest(col * self.height + row, window(row, rows), window(col, cols));
            reference_rows
                .iter()
                .skip((index + turn) % TURNS)
                .step_by(TURNS)
                .filter(has_hole)
                .map(group)
                .collect()
        };
        references(cols).into_par_iter().enumerate().map(column).collect()
    }

    fn nearest(&self, reference: usize, rows: std::ops::Range<usize>, cols: std::ops::Range<usize>) -> Group {
        let (mut candidates, offsets) = (Vec::with_capacity(WINDOW * WINDOW), self.offsets());
        vectorized(
            #[inline(always)]
            || {
                for top in cols.map(|col| col * self.height + rows.start) {
                    let mut distances = [0.0f32; PADDED];
                    for plane in &self.values {
                        for offset in offsets {
                            let (own, below) = (plane[reference + offset], &plane[top + offset..]);
                            for (distance, other) in distances.iter_mut().zip(&below[..PADDED]) {
                                *distance += (other - own) * (other - own);
                            }
                        }
                    }
                    // A distance's bits sort as it does. The reference comes first, even among its equals.
                    let key = |at: usize| if top + at == reference { 0 } else { distances[at].to_bits() + 1 };
                    candidates.extend((0..rows.len()).map(|at| (key(at), top + at)));
                }
            },
        );
        candidates.select_nth_unstable(MEMBERS - 1);
        std::array::from_fn(|member| candidates[member].1)
    }

    /// Scales each group's principal components by `v/(v + deviation²)`, where `v` is their variance. Returns
    /// the sum of the changes to each pixel of each channel, and how many patches cover each pixel.
    pub fn shrink(&self, groups: &[Vec<Group>], deviation: f32) -> (Vec<Vec<f32>>, Vec<f32>) {
        let mut totals = vec![vec![0.0; self.height * self.width]; self.values.len() + 1];
        // Strips are added in order, so that the result does not depend on the threads.
        for batch in groups.chunks(4 * rayon::current_num_threads()) {
            let strips: Vec<_> = batch
                .par_iter()
                .map(|groups| {
                    vectorized(
                        #[inline(always)]
                        || self.shrink_strip(groups, deviation),
                    )
                })
                .collect();
            for (start, strip) in strips {
                for (total, part) in totals.iter_mut().zip(strip) {
                    total[start..].iter_mut().zip(part).for_each(|(total, part)| *total += part);
                }
            }
        }
        let counts = totals.pop().unwrap_or_default();
        (totals, counts)
    }

    /// The changes and then the counts for the run of pixels that these groups touch, and where it starts.
    #[inline(always)]
    fn shrink_strip(&self, groups: &[Group], deviation: f32) -> (usize, Vec<Vec<f32>>) {
        let (offsets, corners) = (self.offsets(), groups.as_flattened().iter().copied());
        let (start, end) =
            (corners.clone().min().unwrap_or(0), corners.max().map_or(0, |last| last + PATCH * self.height));
        let mut strip = vec![vec![0.0; end - start]; self.values.len() + 1];
        let mut rows = vec![[0.0; MEMBERS]; self.values.len() * offsets.len()];
        let ridge = MEMBERS as f32 * deviation * deviation;
        for group in groups {
            for (plane, rows) in self.values.iter().zip(rows.chunks_mut(offsets.len())) {
                for (row, offset) in rows.iter_mut().zip(offsets) {
                    row.iter_mut().zip(group).for_each(|(value, corner)| *value = plane[corner + offset]);
                    let mean =
                        row.as_chunks::<8>().0.iter().map(|part| part.iter().sum::<f32>()).sum::<f32>()
                            / MEMBERS as f32;
                    row.iter_mut().for_each(|value| *value -= mean);
                }
            }
            // With the centred patches as columns of X, the change is −ridge·X·(XᵀX + ridge·I)⁻¹.
            let inverse = regularized_inverse(&rows, ridge);
            for (sums, rows) in strip.iter_mut().zip(rows.chunks(offsets.len())) {
                for (row, offset) in rows.iter().zip(offsets) {
                    let change = combination(row.iter().copied().zip(&inverse));
                    group
                        .iter()
                        .zip(change)
                        .for_each(|(corner, change)| sums[corner + offset - start] -= ridge * change);
                }
            }
            let counts = &mut strip[self.values.len()];
            for corner in group {
                for col in 0..PATCH {
                    counts[corner + col * self.height - start..][..PATCH]
                        .iter_mut()
                        .for_each(|count| *count += 1.0);
                }
            }
        }
        (start, strip)
    }
}

/// `Σ weight·row`.
#[inline(always)]
fn combination<'a>(terms: impl Iterator<Item = (f32, &'a Across)>) -> Across {
    let mut sum = [0.0; MEMBERS];
    for (weight, row) in terms {
        (0..MEMBERS).for_each(|at| sum[at] += weight * row[at]);
    }
    sum
}

/// `(XᵀX + ridge·I)⁻¹` by Gauss–Jordan elimination, which needs no pivoting on a positive definite matrix.
/// At this fixed size it is several times faster than a general factorisation.
#[inline(always)]
fn regularized_inverse(rows: &[Across], ridge: f32) -> [Across; MEMBERS] {
    let mut matrix = [[0.0; MEMBERS]; MEMBERS];
    for (member, out) in matrix.iter_mut().enumerate() {
        *out = combination(rows.iter().map(|row| (row[member], row)));
        out[member] += ridge;
    }
    // Two pivots at a time, since writing the matrix back bounds the speed.
    for first in (0..MEMBERS).step_by(2) {
        let mut columns = [[0.0; 2]; MEMBERS];
        for (pair, row) in columns.iter_mut().zip(&mut matrix) {
            pair.swap_with_slice(&mut row[first..first + 2]);
        }
        (matrix[first][first], matrix[first + 1][first + 1]) = (1.0, 1.0);
        let ([a, b], [c, d]) = (columns[first], columns[first + 1]);
        let (scale, pivot_rows) = ((a * d - b * c).recip(), &matrix[first..first + 2]);
        let upper = combination([scale * d, -scale * b].into_iter().zip(pivot_rows));
        let lower = combination([-scale * c, scale * a].into_iter().zip(pivot_rows));
        for (row, [x, y]) in matrix.iter_mut().zip(columns) {
            for at in 0..MEMBERS {
                row[at] -= x * upper[at] + y * lower[at];
            }
        }
        (matrix[first], matrix[first + 1]) = (upper, lower);
    }
    matrix
}
