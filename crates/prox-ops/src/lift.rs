//! A scalar rule applied to each entry, row or column.

use rankfold_linalg::faer::{ColMut, ColRef, unzip, zip};
use rankfold_linalg::simd::{LANES, vectorized};
use rankfold_linalg::{Error, Mat, MatMut, Real, Result, Scalar, norm};

use crate::rule::weighted;
use crate::{Prox, Shrink};

pub(crate) fn check_weights(weights: impl IntoIterator<Item = f64>) -> Result<()> {
    match weights.into_iter().find(|weight| weight.is_nan() || *weight < 0.0) {
        Some(weight) => Err(Error::input(format!("a weight must be zero or more, not {weight}"))),
        None => Ok(()),
    }
}

/// The factor that takes a size to its shrunk one.
#[inline(always)]
fn ratio<R: Real>(shrunk: f64, size: f64) -> R {
    R::narrow(if size > 0.0 { shrunk / size } else { 0.0 })
}

/// The prox of `Σ wᵢⱼ·penalty(|Xᵢⱼ|)`. With [`Soft`](crate::Soft) that is the ℓ1 norm.
#[derive(Debug, Clone)]
pub struct Entrywise<S> {
    rule: S,
    weights: Option<Mat<f64>>,
}

impl<S: Shrink> Entrywise<S> {
    /// Weighs every entry by one.
    pub fn new(rule: S) -> Self {
        Self { rule, weights: None }
    }

    /// Gives each entry its own weight. Zero frees an entry, and infinity forbids it.
    pub fn weighted(rule: S, weights: Mat<f64>) -> Result<Self> {
        check_weights(weights.col_iter().flat_map(|column| column.iter().copied()))?;
        Ok(Self { rule, weights: Some(weights) })
    }

    /// Shrinks one entry, and returns its penalty.
    #[inline(always)]
    fn shrink<T: Scalar>(&self, entry: &mut T, step: f64, weight: f64) -> f64 {
        let size = entry.cast::<T::Double>().size();
        let (shrunk, penalty) = weighted(&self.rule, size, step, weight);
        *entry = if T::IS_REAL {
            T::of(shrunk.copysign(entry.re().widen()))
        } else {
            entry.times(ratio(shrunk, size))
        };
        penalty
    }

    /// The same for entries of weight one, side by side.
    fn shrink_runs<T: Scalar>(&self, runs: &mut [[T; LANES]], step: f64) -> f64 {
        vectorized(
            #[inline(always)]
            || {
                let mut totals = [0.0; LANES];
                for run in runs {
                    for (total, entry) in totals.iter_mut().zip(run) {
                        *total += self.shrink(entry, step, 1.0);
                    }
                }
                totals.iter().sum()
            },
        )
    }
}

impl<T: Scalar, S: Shrink> Prox<T> for Entrywise<S> {
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64> {
        if let Some(weights) = self.weights.as_ref().filter(|weights| weights.shape() != x.shape()) {
            let ((rows, cols), (m, n)) = (weights.shape(), x.shape());
            return Err(Error::input(format!("the weights are {rows}×{cols}, but the matrix is {m}×{n}")));
        }
        let mut total = 0.0;
        for (j, mut column) in x.col_iter_mut().enumerate() {
            let weights = self.weights.as_ref().map(|weights| weights.col_as_slice(j));
            let mut done = 0;
            if let (None, Some(entries)) = (weights, column.as_mut().try_as_col_major_mut()) {
                let runs = entries.as_slice_mut().as_chunks_mut().0;
                done = runs.len() * LANES;
                total += self.shrink_runs(runs, step);
            }
            for i in done..column.nrows() {
                total += self.shrink(&mut column[i], step, weights.map_or(1.0, |weights| weights[i]));
            }
        }
        Ok(total)
    }
}

/// The prox of `Σ wᵢ·penalty(‖row i‖₂)`. With [`Soft`](crate::Soft) that is the ℓ2,1 norm.
#[derive(Debug, Clone)]
pub struct Rowwise<S> {
    rule: S,
    weights: Option<Vec<f64>>,
}

impl<S: Shrink> Rowwise<S> {
    /// Weighs every row by one.
    pub fn new(rule: S) -> Self {
        Self { rule, weights: None }
    }

    /// Gives each row its own weight. Zero frees a row, and infinity forbids it.
    pub fn weighted(rule: S, weights: Vec<f64>) -> Result<Self> {
        check_weights(weights.iter().copied())?;
        Ok(Self { rule, weights: Some(weights) })
    }

    /// The factors that shrink groups of these sizes, and their penalty.
    fn ratios<R: Real>(&self, sizes: impl ExactSizeIterator<Item = f64>, step: f64) -> Result<(Vec<R>, f64)> {
        if let Some(weights) = self.weights.as_ref().filter(|weights| weights.len() != sizes.len()) {
            return Err(Error::input(format!(
                "there are {} weights for {} groups",
                weights.len(),
                sizes.len()
            )));
        }
        let mut total = 0.0;
        let factors = sizes.enumerate().map(|(i, size)| {
            let weight = self.weights.as_ref().map_or(1.0, |weights| weights[i]);
            let (shrunk, penalty) = weighted(&self.rule, size, step, weight);
            total += penalty;
            ratio(shrunk, size)
        });
        Ok((factors.collect(), total))
    }
}

impl<T: Scalar, S: Shrink> Prox<T> for Rowwise<S> {
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64> {
        let mut squares = vec![0.0; x.nrows()];
        for column in x.as_ref().col_iter() {
            zip!(ColMut::from_slice_mut(&mut squares), column).for_each(|unzip!(square, entry)| {
                *square += entry.cast::<T::Double>().dot(entry.cast());
            });
        }
        let (factors, total) = self.ratios(squares.into_iter().map(f64::sqrt), step)?;
        for column in x.col_iter_mut() {
            zip!(column, ColRef::from_slice(&factors))
                .for_each(|unzip!(entry, factor)| *entry = entry.times(*factor));
        }
        Ok(total)
    }
}

/// The prox of `Σ wⱼ·penalty(‖column j‖₂)`.
#[derive(Debug, Clone)]
pub struct Columnwise<S>(Rowwise<S>);

impl<S: Shrink> Columnwise<S> {
    /// Weighs every column by one.
    pub fn new(rule: S) -> Self {
        Self(Rowwise::new(rule))
    }

    /// Gives each column its own weight. Zero frees a column, and infinity forbids it.
    pub fn weighted(rule: S, weights: Vec<f64>) -> Result<Self> {
        Rowwise::weighted(rule, weights).map(Self)
    }
}

impl<T: Scalar, S: Shrink> Prox<T> for Columnwise<S> {
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64> {
        let (factors, total) =
            self.0.ratios(x.as_ref().col_iter().map(|column| norm(column.as_mat())), step)?;
        for (column, factor) in x.col_iter_mut().zip(factors) {
            zip!(column).for_each(|unzip!(entry)| *entry = entry.times(factor));
        }
        Ok(total)
    }
}
