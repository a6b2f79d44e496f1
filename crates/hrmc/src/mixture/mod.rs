//! Mixtures of shrunk multivariate t distributions: the probabilistic form of a union of subspaces.
//!
//! A record has the density `Σ shareₖ·t(x; meanₖ, Sₖ)`. A [`Fit`] learns one from records with holes, and its
//! [`Mixture`] predicts or draws the holes. Features should be standardised.

mod component;
mod factors;
mod fit;
mod lasso;
mod rare;
mod records;
mod systems;
#[cfg(test)]
mod tests;
mod transposed;

use component::{Component, Want};
pub use fit::{Fit, Prior};
use rand::RngExt;
use rand_distr::{ChiSquared, Distribution};
use rankfold_linalg::random::{Generator, gaussian};
use rankfold_linalg::{Cholesky, Error, Mat, Result, product};
use rayon::prelude::*;
pub use records::Records;
use serde::{Deserialize, Serialize};
pub use transposed::Transposed;

/// The degrees of freedom. Errors are flat from 8 to 30; heavy tails keep odd records from steering a fit.
const DEGREES: f64 = 15.0;
/// A component whose log density is this far below a record's best has no part in that record.
const NEGLIGIBLE: f64 = 2.5;
/// Bounds the leave-out correction for a record that alone spans some direction.
const MIN_REMAINDER: f64 = 0.02;

/// A fitted mixture.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mixture {
    components: Vec<Component>,
}

/// Sums of the first two moments of each hole, as features × records. Observed cells stay zero.
#[derive(Debug, Clone)]
pub struct Moments {
    /// The conditional means.
    pub means: Mat<f64>,
    /// The conditional mean squares, if they are wanted.
    pub squares: Option<Mat<f64>>,
}

impl Moments {
    /// Zeros in the shape of `records`.
    pub fn zeros(records: &Records, with_squares: bool) -> Self {
        let zeros = || Mat::zeros(records.width(), records.count());
        Self { means: zeros(), squares: with_squares.then(zeros) }
    }

    /// One hole's standard deviation, once the weights sum to one; zero without the squares.
    pub fn deviation(&self, cell: (usize, usize)) -> f64 {
        self.squares
            .as_ref()
            .map_or(0.0, |squares| (squares[cell] - self.means[cell].powi(2)).max(0.0).sqrt())
    }
}

/// One component's claim on each record.
struct Claims {
    /// The log density less that of the record's best component.
    lags: Vec<f64>,
    /// The responsibilities, which sum to one over the components.
    shares: Vec<f64>,
}

impl Claims {
    fn members(&self, records: &Records) -> Vec<usize> {
        records.order().iter().copied().filter(|&record| self.shares[record] > 0.0).collect()
    }
}

/// The share of a covariance that is left, along a record's direction, once that record is taken out of it.
/// Judged with itself in, a record would never leave its component.
fn remainder(leverage: f64, distance: f64) -> f64 {
    (1.0 - leverage * distance).max(MIN_REMAINDER)
}

fn degrees(records: &Records, record: usize) -> f64 {
    DEGREES + records.observed(record).len() as f64
}

/// Does some work for each component, on all threads unless the records are too few to wake them for.
fn map_components<C: Sync, R: Send>(
    records: &Records,
    each: &[C],
    work: impl Fn(usize, &C) -> R + Sync,
) -> Vec<R> {
    const MIN_CELLS: usize = 8000;
    let together = if records.count() * records.width() < MIN_CELLS { each.len() } else { 1 };
    each.par_iter().enumerate().with_min_len(together).map(|(index, one)| work(index, one)).collect()
}

impl Mixture {
    /// The number of components.
    pub fn size(&self) -> usize {
        self.components.len()
    }

    /// Whether there are components, all over this many features. Check a mixture that was read from a file.
    pub fn has_width(&self, width: usize) -> bool {
        self.size() > 0 && self.components.iter().all(|component| component.mean.len() == width)
    }

    /// Adds `weight` times the moments of each hole to `sums`.
    pub fn predict(&self, records: &Records, weight: f64, sums: &mut Moments) {
        self.predict_by(self.claim_all(records), records, weight, sums);
    }

    fn predict_by(&self, claims: Vec<Claims>, records: &Records, weight: f64, sums: &mut Moments) {
        for (component, claims) in self.components.iter().zip(claims) {
            let want = if sums.squares.is_some() { Want::Variances } else { Want::Means };
            component.condition(records, &claims.members(records), want, |batch| {
                for (column, &record) in batch.records.iter().enumerate() {
                    let share = weight * claims.shares[record];
                    let stretch = (DEGREES + batch.distances[column]) / (degrees(records, record) - 2.0);
                    for hole in records.holes(record).iter().map(|&hole| hole as usize) {
                        let mean = component.mean[hole] + batch.deviations[(hole, column)];
                        sums.means[(hole, record)] += share * mean;
                        if let Some(squares) = &mut sums.squares {
                            let variance = stretch * batch.variances[(hole, column)];
                            squares[(hole, record)] += share * (mean * mean + variance);
                        }
                    }
                }
            });
        }
    }

    /// The records with each hole at its conditional mean.
    pub fn fill(&self, records: &Records) -> Mat<f64> {
        let mut sums = Moments::zeros(records, false);
        self.predict(records, 1.0, &mut sums);
        let values = records.values();
        let cell = |i, j| if values[(i, j)].is_nan() { sums.means[(i, j)] } else { values[(i, j)] };
        Mat::from_fn(records.width(), records.count(), cell)
    }

    /// The records with their holes drawn at random, `spread` times as widely as the mixture says.
    pub fn sample(&self, records: &Records, spread: f64, generator: &mut Generator) -> Result<Mat<f64>> {
        let mut drawn = records.values().to_owned();
        let mut tickets: Vec<f64> = (0..records.count()).map(|_| generator.random()).collect();
        for (index, (component, claims)) in self.components.iter().zip(self.claim_all(records)).enumerate() {
            let mut wins = |&record: &usize| {
                let unclaimed = tickets[record] >= 0.0;
                tickets[record] -= claims.shares[record];
                unclaimed && (tickets[record] < 0.0 || index + 1 == self.size())
            };
            let members: Vec<usize> = records.order().iter().copied().filter(|record| wins(record)).collect();
            let root = Cholesky::new(component.covariance.clone())
                .ok_or(Error::Numerical("a covariance is not positive definite"))?;
            let mut noise =
                product(root.lower(), gaussian::<f64>(records.width(), members.len(), generator).as_ref());
            let mut stretches = Vec::with_capacity(members.len());
            component.condition(records, &members, Want::Likelihood, |batch| {
                for (&record, distance) in batch.records.iter().zip(&batch.distances) {
                    let squares = ChiSquared::new(degrees(records, record)).expect("degrees are positive");
                    stretches.push(spread * ((DEGREES + distance) / squares.sample(generator)).sqrt());
                }
            });
            rankfold_linalg::scale_columns(&mut noise, stretches);
            // A conditional draw is a free one, plus the conditional mean of what that leaves unexplained.
            let rest = |i, column: usize| drawn[(i, members[column])] - noise[(i, column)];
            let rest = Records::new(Mat::from_fn(records.width(), members.len(), rest));
            component.condition(&rest, rest.order(), Want::Means, |batch| {
                for (column, &member) in batch.records.iter().enumerate() {
                    for hole in rest.holes(member).iter().map(|&hole| hole as usize) {
                        drawn[(hole, members[member])] =
                            component.mean[hole] + batch.deviations[(hole, column)] + noise[(hole, member)];
                    }
                }
            });
        }
        Ok(drawn)
    }

    fn claim_all(&self, records: &Records) -> Vec<Claims> {
        self.claim(records, NEGLIGIBLE, |_, _| true, |_, _| 0.0)
    }

    /// The expectation step. Both closures take a component and a record: `is_near` says whether to weigh
    /// the pair at all, and `leverage` gives the record's part in that covariance.
    fn claim(
        &self,
        records: &Records,
        negligible: f64,
        is_near: impl Fn(usize, usize) -> bool + Sync,
        leverage: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Vec<Claims> {
        let count = records.count();
        if self.size() == 1 {
            return vec![Claims { lags: vec![0.0; count], shares: vec![1.0; count] }];
        }
        let mut claims = map_components(records, &self.components, |index, component| {
            let near: Vec<usize> = records.order().iter().copied().filter(|&i| is_near(index, i)).collect();
            let (mut lags, log_share) = (vec![f64::NEG_INFINITY; count], component.share.ln());
            component.condition(records, &near, Want::Likelihood, |batch| {
                for (column, &record) in batch.records.iter().enumerate() {
                    let distance = batch.distances[column];
                    let left = remainder(leverage(index, record), distance);
                    let log_volume =
                        batch.log_determinants[column] + if left < 1.0 { left.ln() } else { 0.0 };
                    let tail = degrees(records, record) * (1.0 + distance / (left * DEGREES)).ln();
                    lags[record] = log_share - 0.5 * (log_volume + tail);
                }
            });
            Claims { lags, shares: vec![0.0; count] }
        });
        let mut best = vec![f64::MIN; count];
        for claims in &claims {
            best.iter_mut().zip(&claims.lags).for_each(|(best, &lag)| *best = best.max(lag));
        }
        let mut totals = vec![0.0; count];
        for Claims { lags, shares } in &mut claims {
            for record in 0..count {
                lags[record] -= best[record];
                if lags[record] > -negligible {
                    shares[record] = lags[record].exp();
                    totals[record] += shares[record];
                }
            }
        }
        for claims in &mut claims {
            claims.shares.iter_mut().zip(&totals).for_each(|(share, total)| *share /= total);
        }
        claims
    }
}
