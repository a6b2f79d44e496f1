//! The data, checked and brought to a standard form.

use std::ops::Range;

use rankfold_linalg::simd::accumulate_shared;
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Dense, Double, Error, LowRank, MatRef, Real, Result, Scalar};

use crate::Options;

/// About how many entries the scale is read from.
const SCALE_SAMPLE: usize = 4096;
/// The widest ratio between an entry and the typical one. Its square must still be finite.
const RANGE: f64 = 1e140;

/// The problem `min ‖L‖* + Σ h(M − L)`, over the observed entries, where `h(e) = min λ|s| + (e − s)²/2ν`.
/// Without dense noise, `ν = 0` and `h(e) = λ|e|`.
pub(crate) struct Problem<D> {
    /// `M` over `scale`, NaN where missing. It is wide, so that a block of whole columns fits in cache.
    pub data: Dense<D>,
    /// The median size of the input's entries that are not zero, or zero if there are none.
    pub scale: f64,
    /// Whether `data` is the input's transpose.
    pub transposed: bool,
    /// The relative rounding error of the input's entries.
    pub rounding: f64,
    /// The share of entries that are observed.
    pub coverage: f64,
    pub lambda: f64,
    pub nu: f64,
    pub nonnegative: bool,
}

impl<D: Double> Problem<D> {
    pub fn new<T: Scalar<Double = D>>(matrix: MatRef<T>, options: &Options) -> Result<Self> {
        if matrix.nrows() == 0 || matrix.ncols() == 0 {
            return Err(Error::input("the matrix is empty"));
        }
        let transposed = matrix.nrows() > matrix.ncols();
        let wide = if transposed { matrix.transpose() } else { matrix };
        let scale = typical_size(wide);
        let unit = if scale > 0.0 { scale } else { 1.0 };
        let data = Dense::map(wide, |x| D::from_parts(x.re().widen() / unit, x.im().widen() / unit));

        let is_unusual = |x: D| x.is_missing() | (x.re().abs() + x.im().abs() > RANGE);
        let unusual = accumulate_shared(&data, &data, move |x, _| f64::from(is_unusual(x)));
        let missing = || accumulate_shared(&data, &data, |x, _| f64::from(x.is_missing()));
        if unusual > 0.0 || scale.is_infinite() {
            check_entries(matrix, scale)?;
        }
        let coverage = 1.0 - if unusual > 0.0 { missing() / data.len() as f64 } else { 0.0 };
        let lambda = options.lambda.unwrap_or((coverage * wide.ncols() as f64).sqrt().recip());
        let (rounding, nonnegative) = (T::EPSILON, options.nonnegative);
        Ok(Self { data, scale, transposed, rounding, coverage, lambda, nu: 0.0, nonnegative })
    }

    pub fn shape(&self) -> (usize, usize) {
        self.data.view().shape()
    }

    /// The entries of a run of columns.
    pub fn columns(&self, columns: &Range<usize>) -> &[D] {
        let rows = self.shape().0;
        &self.data[columns.start * rows..columns.end * rows]
    }

    /// Sets `ν` to the spectral norm of noise of deviation `sigma`, in units of the scale.
    pub fn set_noise(&mut self, sigma: f64) {
        let (rows, cols) = self.shape();
        self.nu = sigma * ((rows as f64).sqrt() + (cols as f64).sqrt()) * self.coverage.sqrt();
    }

    /// The size of error at which `h` turns from quadratic to linear.
    pub fn knee(&self) -> f64 {
        self.lambda * self.nu
    }

    /// The parameters of a matrix of this rank, for each observed entry.
    pub fn freedom(&self, rank: usize) -> f64 {
        let (rows, cols) = self.shape();
        (rank * (rows + cols - rank)) as f64 / (self.data.len() as f64 * self.coverage)
    }

    /// Factors in the input's units and orientation, brought to this problem's.
    pub fn standardize<T: Scalar>(&self, factors: &LowRank<T>) -> LowRank<D> {
        self.reorient(factors.cast(), self.scale.recip())
    }

    /// The reverse of [`Problem::standardize`].
    pub fn restore<T: Scalar>(&self, factors: &LowRank<D>) -> LowRank<T> {
        self.reorient(factors.cast(), self.scale)
    }

    fn reorient<T: Scalar>(&self, mut factors: LowRank<T>, scale: f64) -> LowRank<T> {
        factors.s.iter_mut().for_each(|value| *value *= scale);
        if self.transposed { factors.into_transpose() } else { factors }
    }
}

/// About `count` positions, spread evenly over a matrix of this shape.
pub(crate) fn spread((rows, cols): (usize, usize), count: usize) -> impl Iterator<Item = (usize, usize)> {
    // A stride that shared a factor with the rows would visit only some of them.
    let is_coprime = |stride: &usize| {
        (2..=*stride.min(&rows)).all(|d| !stride.is_multiple_of(d) || !rows.is_multiple_of(d))
    };
    let stride = ((rows * cols).div_ceil(count)..).find(is_coprime).unwrap_or(1);
    (0..rows * cols).step_by(stride).map(move |index| (index % rows, index / rows))
}

/// The median size of a spread-out sample of the entries that are neither zero nor missing.
fn typical_size<T: Scalar>(matrix: MatRef<T>) -> f64 {
    let sample = |count: usize| {
        let sizes = spread(matrix.shape(), count).map(|position| matrix[position].magnitude());
        sizes.filter(|&size| size > 0.0).collect::<Vec<_>>()
    };
    let mut sizes = sample(SCALE_SAMPLE);
    if sizes.len() < SCALE_SAMPLE / 64 {
        sizes = sample(usize::MAX);
    }
    median(&mut sizes).unwrap_or(0.0)
}

/// Names the first entry that is out of range, or else a row or column that has no entries.
pub(crate) fn check_entries<T: Scalar>(matrix: MatRef<T>, scale: f64) -> Result<()> {
    let mut row_is_seen = vec![false; matrix.nrows()];
    let empty = |line: &str, index: usize| {
        Error::input(format!("{line} {} has only missing entries, so nothing can be said of it", index + 1))
    };
    for (j, column) in matrix.col_iter().enumerate() {
        for (i, entry) in column.iter().enumerate() {
            if entry.is_unbounded() || entry.magnitude() > RANGE / 2.0 * scale {
                let fault =
                    if entry.is_unbounded() { "infinite" } else { "over 1e139 times the typical entry" };
                return Err(Error::input(format!("row {}, column {} is {fault}", i + 1, j + 1)));
            }
            row_is_seen[i] |= !entry.is_missing();
        }
        if column.iter().all(|entry| entry.is_missing()) {
            return Err(empty("column", j));
        }
    }
    row_is_seen.iter().position(|seen| !seen).map_or(Ok(()), |i| Err(empty("row", i)))
}
