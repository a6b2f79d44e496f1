//! Some eigenpairs of a real symmetric tridiagonal matrix, by bisection and twisted factorisation.
//!
//! Each pair costs a number of divisions in proportion to the order, and no pair waits for another, so they
//! run side by side in vector lanes and on all threads.

use faer::Mat;
use rayon::prelude::*;

use crate::simd::{LANES, vectorized};
use crate::threads_for;

/// One number for each of the pairs that are found together.
type Lanes = [f64; LANES];

/// Stands in for a pivot or a coupling of zero. It is far below the rounding of a matrix of unit size.
const TINY: f64 = 1e-100;
/// What one entry of one eigenvector costs, in the multiply-adds of a matrix product.
const WORK_PER_ENTRY: usize = 1000;

/// A tridiagonal matrix whose entries are not far from unit size.
pub(super) struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// `couplings[i]` joins rows `i − 1` and `i`. The first and the last are zero.
    pub couplings: Vec<f64>,
}

impl Tridiagonal {
    /// A bound on the size of every eigenvalue.
    pub fn radius(&self) -> f64 {
        let rows = self.diagonal.iter().zip(self.couplings.windows(2));
        rows.map(|(entry, sides)| entry.abs() + sides[0].abs() + sides[1].abs()).fold(0.0, f64::max)
    }

    /// At most `most` of the eigenvalues above `floor`, largest first, with unit vectors. Two vectors are
    /// orthogonal only to within the rounding of the matrix over the distance between their values.
    pub fn above(&self, floor: f64, most: usize) -> (Vec<f64>, Mat<f64>) {
        let (order, radius) = (self.diagonal.len(), self.radius());
        let floor = floor.max(-2.0 * radius);
        let count = (self.count_above([floor; LANES])[0] as usize).min(most);
        let mut values = vec![0.0; count];
        let mut vectors = Mat::zeros(order, count);
        let mut columns: Vec<_> = vectors.col_iter_mut().collect();
        let groups = values.par_chunks_mut(LANES).zip(columns.par_chunks_mut(LANES)).enumerate();
        let per_thread = count.div_ceil(LANES) / threads_for(order * count * WORK_PER_ENTRY);
        groups.with_min_len(per_thread.max(1)).for_each(|(group, (values, columns))| {
            let (found, entries) = vectorized(
                #[inline(always)]
                || {
                    let found = self.bisect(group * LANES, floor, radius);
                    (found, self.twisted(found))
                },
            );
            values.copy_from_slice(&found[..values.len()]);
            for (lane, column) in columns.iter_mut().enumerate() {
                column.as_mut().iter_mut().zip(&entries).for_each(|(entry, row)| *entry = row[lane]);
            }
        });
        (values, vectors)
    }

    /// How many eigenvalues exceed each shift: as many as the shifted matrix has positive pivots.
    #[inline(always)]
    fn count_above(&self, shifts: Lanes) -> Lanes {
        let (mut pivots, mut counts) = ([1.0; LANES], [0.0; LANES]);
        for (&entry, &coupling) in self.diagonal.iter().zip(&self.couplings) {
            // A zero pivot then makes the next infinite and the one after finite again, which counts right.
            let square = coupling * coupling + TINY;
            for lane in 0..LANES {
                pivots[lane] = entry - shifts[lane] - square / pivots[lane];
                counts[lane] += if pivots[lane] >= 0.0 { 1.0 } else { 0.0 };
            }
        }
        counts
    }

    /// The eigenvalues that follow the `skipped` largest.
    #[inline(always)]
    fn bisect(&self, skipped: usize, floor: f64, radius: f64) -> Lanes {
        let (mut lows, mut width) = ([floor; LANES], radius - floor);
        while width > f64::EPSILON / 2.0 * radius {
            width /= 2.0;
            let counts = self.count_above(lows.map(|low| low + width));
            for lane in 0..LANES {
                lows[lane] += if counts[lane] > (skipped + lane) as f64 { width } else { 0.0 };
            }
        }
        lows.map(|low| low + width / 2.0)
    }

    /// The eigenvectors of these values, row by row. Eliminating from both ends towards the row where the
    /// vector is largest is one step of inverse iteration from the best possible start.
    #[inline(always)]
    fn twisted(&self, values: Lanes) -> Vec<Lanes> {
        let order = self.diagonal.len();
        // An entry over its neighbour on the side of the twist, from above and from below.
        let (mut down, mut up) = (vec![[0.0; LANES]; order + 1], vec![[0.0; LANES]; order + 1]);
        let eliminate = |row: usize, behind: f64, ratios: Lanes, ahead: f64| -> Lanes {
            std::array::from_fn(|lane| {
                let pivot = self.diagonal[row] - values[lane] + behind * ratios[lane];
                -ahead / if pivot.abs() < TINY { TINY } else { pivot }
            })
        };
        for (row, mirror) in (0..order).zip((0..order).rev()) {
            down[row + 1] = eliminate(row, self.couplings[row], down[row], self.couplings[row + 1]);
            up[mirror] =
                eliminate(mirror, self.couplings[mirror + 1], up[mirror + 1], self.couplings[mirror]);
        }
        let (mut least, mut twists) = ([f64::INFINITY; LANES], [0.0; LANES]);
        for row in 0..order {
            for lane in 0..LANES {
                let sides =
                    self.couplings[row] * down[row][lane] + self.couplings[row + 1] * up[row + 1][lane];
                let residual = (self.diagonal[row] - values[lane] + sides).abs();
                twists[lane] = if residual < least[lane] { row as f64 } else { twists[lane] };
                least[lane] = if residual < least[lane] { residual } else { least[lane] };
            }
        }
        let mut entries = vec![[0.0; LANES]; order];
        let (mut last, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for row in (0..order).rev() {
            for lane in 0..LANES {
                last[lane] = if row as f64 == twists[lane] { 1.0 } else { last[lane] * down[row + 1][lane] };
            }
            entries[row] = last;
        }
        for row in 0..order {
            for lane in 0..LANES {
                let is_below = row as f64 > twists[lane];
                last[lane] = if is_below { last[lane] * up[row][lane] } else { entries[row][lane] };
                // Smaller entries would only turn subnormal, which is slow.
                last[lane] = if last[lane].abs() < 1e-20 { 0.0 } else { last[lane] };
                squares[lane] += last[lane] * last[lane];
            }
            entries[row] = last;
        }
        let scales = squares.map(|square| square.sqrt().recip());
        entries.iter_mut().for_each(|row| *row = std::array::from_fn(|lane| row[lane] * scales[lane]));
        entries
    }
}
