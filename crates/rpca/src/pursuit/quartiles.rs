//! A robust measure of each line's error, from a sample of its entries.

use rankfold_linalg::simd::vectorized;
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Double, LowRank, Mat, MatRef, Real, product};
use rayon::prelude::*;

use crate::problem::Problem;

/// Observed entries read for each line. A median of so few would fail at 30% outliers, so it is a quartile.
const SAMPLE: usize = 32;
/// The smallest errors that are kept for each line, among which its lower quartile is.
const KEPT: usize = 12;
/// Lines that are ranked side by side.
const LINES: usize = 16;
/// Lines whose sample and its fit stay in cache together.
const TILE: usize = 10 * LINES;

/// A sample of every row and of every column.
pub(super) struct Samples<D> {
    rows: LineSample<D>,
    columns: LineSample<D>,
}

impl<D: Double> Samples<D> {
    pub fn new(problem: &Problem<D>) -> Self {
        let (data, coverage) = (problem.data.view(), problem.coverage);
        Self {
            rows: LineSample::new(data, coverage, |x| x),
            columns: LineSample::new(data.transpose(), coverage, D::conjugate),
        }
    }

    /// The lower quartile of each row's `|M − left·rightᴴ|`.
    pub fn by_row(&self, left: &Mat<D>, right: &Mat<D>) -> Vec<f64> {
        self.rows.quartiles(left.as_ref(), right.as_ref())
    }

    /// The same for each column.
    pub fn by_column(&self, left: &Mat<D>, right: &Mat<D>) -> Vec<f64> {
        self.columns.quartiles(right.as_ref(), left.as_ref())
    }

    /// Whether some column is so much worse off than the typical one that `fit` must still lack a component.
    /// This costs a small part of a refit, which would fail.
    pub fn is_uneven(&self, fit: &LowRank<D>) -> bool {
        const UNEVEN: f64 = 50.0;
        let mut errors = self.by_column(&fit.weighted_u(), &fit.v);
        let typical = median(&mut errors).unwrap_or(0.0);
        errors.iter().any(|&error| error > UNEVEN * typical)
    }
}

/// The same evenly spread entries of every row.
struct LineSample<D> {
    columns: Vec<usize>,
    /// The entries, in tiles of [`TILE`] rows.
    tiles: Vec<Mat<D>>,
}

impl<D: Double> LineSample<D> {
    /// Samples `read` of the entries of `data`, of which a share `coverage` is observed.
    fn new(data: MatRef<D>, coverage: f64, read: impl Fn(D) -> D + Sync) -> Self {
        let count = ((SAMPLE as f64 / coverage) as usize).min(data.ncols());
        let columns: Vec<usize> = (0..count).map(|k| k * data.ncols() / count).collect();
        let tile = |top: usize| {
            Mat::from_fn(TILE.min(data.nrows() - top), count, |i, k| read(data[(top + i, columns[k])]))
        };
        let tiles = (0..data.nrows()).into_par_iter().step_by(TILE).with_min_len(4).map(tile).collect();
        Self { tiles, columns }
    }

    /// The lower quartile of each row's `|data − own·otherᴴ|`, or zero if none of its sample is observed.
    fn quartiles(&self, own: MatRef<D>, other: MatRef<D>) -> Vec<f64> {
        let partners = Mat::from_fn(self.columns.len(), other.ncols(), |k, j| other[(self.columns[k], j)]);
        let tiles = self.tiles.par_iter().enumerate().with_min_len(4);
        let of_tile = |(tile, entries): (usize, &Mat<D>)| {
            Self::tile_quartiles(
                entries,
                &product(own.subrows(tile * TILE, entries.nrows()), partners.adjoint()),
            )
        };
        tiles.flat_map_iter(of_tile).collect()
    }

    fn tile_quartiles(entries: &Mat<D>, fit: &Mat<D>) -> Vec<f64> {
        let mut quartiles = Vec::with_capacity(fit.nrows());
        vectorized(
            #[inline(always)]
            || {
                for start in (0..fit.nrows()).step_by(LINES) {
                    // An insertion sort made of minima and maxima has no branches, so it runs across lines.
                    let (mut smallest, mut counts) = ([[f32::INFINITY; LINES]; KEPT], [0; LINES]);
                    for k in 0..fit.ncols() {
                        let mut sizes = [f32::NAN; LINES];
                        let pairs =
                            entries.col_as_slice(k)[start..].iter().zip(&fit.col_as_slice(k)[start..]);
                        sizes
                            .iter_mut()
                            .zip(pairs)
                            .for_each(|(size, (&data, &fit))| *size = (data - fit).size() as f32);
                        insert(&mut smallest, &mut counts, sizes);
                    }
                    let quartile =
                        |line: usize| smallest[(counts[line] as usize / 4).min(KEPT - 1)][line].widen();
                    let lines = 0..LINES.min(fit.nrows() - start);
                    quartiles.extend(lines.map(|line| if counts[line] > 0 { quartile(line) } else { 0.0 }));
                }
            },
        );
        quartiles
    }
}

#[inline(always)]
fn insert(smallest: &mut [[f32; LINES]; KEPT], counts: &mut [u32; LINES], mut sizes: [f32; LINES]) {
    for line in 0..LINES {
        counts[line] += u32::from(!sizes[line].is_nan());
        sizes[line] = f32::INFINITY.at_most(sizes[line]);
    }
    for place in smallest {
        for line in 0..LINES {
            (place[line], sizes[line]) =
                (place[line].at_most(sizes[line]), sizes[line].at_least(place[line]));
        }
    }
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::random::{gaussian, seeded};

    use super::*;

    #[test]
    fn quartiles_match_a_plain_sort() {
        let generator = &mut seeded(1);
        let (own, other) = (gaussian::<f64>(37, 2, generator), gaussian::<f64>(30, 2, generator));
        let data = rankfold_linalg::map(gaussian::<f64>(37, 30, generator).as_ref(), |x| {
            if x > 0.5 { f64::NAN } else { x }
        });
        let errors = &data - product(own.as_ref(), other.transpose());
        let quartiles = LineSample::new(data.as_ref(), 0.7, |x| x).quartiles(own.as_ref(), other.as_ref());
        for (row, quartile) in errors.row_iter().zip(quartiles) {
            let mut sizes: Vec<f64> =
                row.iter().map(|error| error.abs()).filter(|size| !size.is_nan()).collect();
            sizes.sort_by(f64::total_cmp);
            assert_eq!(quartile as f32, sizes[sizes.len() / 4] as f32);
        }
    }
}
