//! One component, conditioned on what each record has observed.
//!
//! With `d = x − mean`, covariance `S`, `P = S⁻¹`, and a record's observed features and holes written `o` and
//! `h`, there are two routes, and each record takes the one with the smaller system:
//!
//! ```text
//! E[dh]    = −Phh⁻¹·Pho·do         = Sho·Soo⁻¹·do
//! Cov[dh]  = Phh⁻¹                 = Shh − Sho·Soo⁻¹·Soh
//! distance = dᵀPd, at that mean    = doᵀ·Soo⁻¹·do
//! det Soo  = det S · det Phh
//! ```

use rankfold_linalg::simd::{short_dot, vectorized};
use rankfold_linalg::{Accum, Cholesky, Error, Mat, Result, mirror, multiply, product, threads_for, zeros};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Records;
use super::systems::{LANES, Systems};

/// Records conditioned at a time: enough for a fast product, and few enough to stay in cache.
const BATCH: usize = 16 * LANES;
/// `Shh − Sho·Soo⁻¹·Soh` cancels. Past this precision, its rounding could outweigh what is left.
const MAX_PRECISION: f64 = 1e4;

/// A multivariate t distribution, and its share of the records.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(super) struct Component {
    pub share: f64,
    pub mean: Vec<f64>,
    pub covariance: Mat<f64>,
    pub precision: Mat<f64>,
    log_determinant: f64,
}

/// What a pass works out. Each includes the distances.
pub(super) enum Want<'a> {
    /// The log determinants.
    Likelihood,
    /// The deviations, with their holes filled.
    Means,
    /// Those, and the variance of each hole.
    Variances,
    /// The filled deviations. The holes' covariances, times each record's weight, are added to the lower
    /// triangle of `sum`.
    Scatter { weights: &'a [f64], sum: &'a mut Mat<f64> },
}

/// What is known of some records, one a column.
#[derive(Clone)]
pub(super) struct Batch<'a> {
    pub records: &'a [usize],
    pub deviations: Mat<f64>,
    pub variances: Mat<f64>,
    pub distances: Vec<f64>,
    pub log_determinants: Vec<f64>,
}

impl Component {
    /// From the lower triangle of a covariance.
    pub fn new(share: f64, mean: Vec<f64>, mut covariance: Mat<f64>) -> Result<Self> {
        let width = mean.len();
        mirror(covariance.as_mut());
        let factor = Cholesky::new(covariance.clone())
            .ok_or(Error::Numerical("a covariance is not positive definite"))?;
        let log_determinant = 2.0 * (0..width).map(|i| factor.lower()[(i, i)].ln()).sum::<f64>();
        // A plain inverse loses definiteness when the covariance is nearly singular, and this square cannot.
        let mut root = Mat::identity(width, width);
        factor.whiten(root.as_mut());
        Ok(Self { share, mean, covariance, precision: square_of_triangle(&root), log_determinant })
    }

    /// Conditions on the `chosen` records, which run from fewest holes to most, and shows them in batches.
    pub fn condition(
        &self,
        records: &Records,
        chosen: &[usize],
        mut want: Want,
        mut visit: impl FnMut(&mut Batch),
    ) {
        let runs = runs_for_threads(records, chosen);
        if runs.len() < 2 {
            return self.condition_in_turn(records, chosen, want, &mut |batch| visit(batch));
        }
        let condition = |run| {
            let (mut batches, mut sum) = (Vec::new(), Mat::new());
            let want = match want {
                Want::Likelihood => Want::Likelihood,
                Want::Means => Want::Means,
                Want::Variances => Want::Variances,
                Want::Scatter { weights, .. } => {
                    sum = zeros(records.width(), records.width());
                    Want::Scatter { weights, sum: &mut sum }
                }
            };
            self.condition_in_turn(records, run, want, &mut |batch| batches.push(batch.clone()));
            (batches, sum)
        };
        for (mut batches, part) in runs.into_par_iter().map(condition).collect::<Vec<_>>() {
            batches.iter_mut().for_each(&mut visit);
            if let Want::Scatter { sum, .. } = &mut want {
                **sum += part;
            }
        }
    }

    fn condition_in_turn<'a>(
        &'a self,
        records: &'a Records,
        chosen: &'a [usize],
        mut want: Want,
        visit: &mut dyn FnMut(&mut Batch<'a>),
    ) {
        if chosen.is_empty() {
            return;
        }
        let width = records.width();
        let only_holes = match want {
            Want::Variances => true,
            Want::Scatter { .. } => (0..width).any(|i| self.precision[(i, i)] > MAX_PRECISION),
            _ => false,
        };
        let by_holes = |&record: &usize| only_holes || 2 * records.holes(record).len() <= width;
        let (mostly_seen, mostly_missing) = chosen.split_at(chosen.partition_point(by_holes));
        let mut pass = Pass::new(self, records, chosen.len().min(BATCH), &want);
        for batch in mostly_seen.chunks(BATCH) {
            visit(pass.run(batch, Route::Holes, &mut want));
        }
        let mut inverses = None;
        for batch in mostly_missing.chunks(BATCH) {
            visit(match &mut want {
                Want::Scatter { weights, .. } => {
                    let sum = inverses.get_or_insert_with(|| Mat::zeros(width, width));
                    pass.run(batch, Route::Observed, &mut Want::Scatter { weights, sum })
                }
                want => pass.run(batch, Route::Observed, want),
            });
        }
        if let (Some(mut inverses), Want::Scatter { weights, sum }) = (inverses, want) {
            // Σ w·Cov = (Σ w)·S − S·(Σ w·Soo⁻¹)·S
            mirror(inverses.as_mut());
            let mut kept = -product(inverses.as_ref(), self.covariance.as_ref());
            let total: f64 = mostly_missing.iter().map(|&record| weights[record]).sum();
            (0..width).for_each(|i| kept[(i, i)] += total);
            multiply(sum.as_mut(), Accum::Add, self.covariance.as_ref(), kept.as_ref(), 1.0);
        }
    }
}

/// Consecutive runs of records, one for each thread that is worth waking, with about equal work.
fn runs_for_threads<'a>(records: &Records, chosen: &'a [usize]) -> Vec<&'a [usize]> {
    /// What handling a feature costs, in the multiply-adds of a large product.
    const PER_FEATURE: usize = 100;
    if rayon::current_num_threads() == 1 {
        return vec![chosen];
    }
    let width = records.width();
    let cost = |&record: &usize| {
        let size = records.holes(record).len().min(records.observed(record).len());
        width * (width + PER_FEATURE) + size * size * (size + PER_FEATURE / 4)
    };
    let total: usize = chosen.iter().map(cost).sum();
    let (share, mut spent) = (total / threads_for(total) + 1, 0);
    let is_in_one_run = |record: &usize, _: &usize| {
        let before = spent;
        spent += cost(record);
        before / share == spent / share
    };
    if share > total { vec![chosen] } else { chosen.chunk_by(is_in_one_run).collect() }
}

/// `Lᵀ·L` for a lower triangle, by blocks so as to skip most of its zeros.
fn square_of_triangle(lower: &Mat<f64>) -> Mat<f64> {
    const BLOCK: usize = 96;
    let order = lower.nrows();
    let mut square = zeros(order, order);
    for top in (0..order).step_by(BLOCK) {
        let end = order.min(top + BLOCK);
        let (left, right) = (lower.get(top.., top..end), lower.get(top.., ..end));
        multiply(square.get_mut(top..end, ..end), Accum::Replace, left.transpose(), right, 1.0);
    }
    mirror(square.as_mut());
    square
}

/// Which features a record's system is over.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Holes,
    Observed,
}

struct Pass<'a> {
    component: &'a Component,
    records: &'a Records,
    batch: Batch<'a>,
    /// `P·d` on the route through the holes, and `Soo⁻¹·do` on the other.
    gradients: Mat<f64>,
    systems: Systems,
}

impl<'a> Pass<'a> {
    fn new(component: &'a Component, records: &'a Records, size: usize, want: &Want) -> Self {
        let zeros = |columns| Mat::zeros(records.width(), columns);
        let batch = Batch {
            records: &[],
            deviations: zeros(size),
            variances: zeros(if matches!(want, Want::Variances) { size } else { 0 }),
            distances: vec![0.0; size],
            log_determinants: vec![0.0; size],
        };
        Self { component, records, batch, gradients: zeros(size), systems: Systems::default() }
    }

    fn run(&mut self, chosen: &'a [usize], route: Route, want: &mut Want) -> &mut Batch<'a> {
        let Component { mean, covariance, precision, .. } = self.component;
        let count = chosen.len();
        self.batch.records = chosen;
        vectorized(
            #[inline(always)]
            || {
                for (column, &record) in chosen.iter().enumerate() {
                    let out = self.batch.deviations.col_as_slice_mut(column);
                    for (out, (x, mean)) in out.iter_mut().zip(self.records.record(record).iter().zip(mean)) {
                        *out = if x.is_nan() { 0.0 } else { x - mean };
                    }
                }
                if route == Route::Holes {
                    let (out, deviations) =
                        (self.gradients.subcols_mut(0, count), self.batch.deviations.subcols(0, count));
                    multiply(out, Accum::Replace, precision.as_ref(), deviations, 1.0);
                } else {
                    self.gradients.fill(0.0);
                }
                for first in (0..count).step_by(LANES) {
                    self.solve_group(first, route, want);
                }
            },
        );
        if route == Route::Observed && !matches!(want, Want::Likelihood) {
            let out = self.batch.deviations.subcols_mut(0, count);
            multiply(out, Accum::Replace, covariance.as_ref(), self.gradients.subcols(0, count), 1.0);
        }
        &mut self.batch
    }

    /// Solves the systems of the records from column `first` on.
    #[inline(always)]
    fn solve_group(&mut self, first: usize, route: Route, want: &mut Want) {
        let Self { component, records, batch, gradients, systems } = self;
        let group = &batch.records[first..batch.records.len().min(first + LANES)];
        let (matrix, given, sign, log_determinant) = match route {
            Route::Holes => (&component.precision, &*gradients, -1.0, component.log_determinant),
            Route::Observed => (&component.covariance, &batch.deviations, 1.0, 0.0),
        };
        let mut indices: [&[u32]; LANES] = [&[]; LANES];
        let mut vectors = [given.col_as_slice(first); LANES];
        for (lane, &record) in group.iter().enumerate() {
            indices[lane] =
                if route == Route::Holes { records.holes(record) } else { records.observed(record) };
            vectors[lane] = given.col_as_slice(first + lane);
        }
        systems.load(matrix, indices, vectors);
        for (column, form) in (first..first + group.len()).zip(*systems.factor()) {
            let whole = short_dot(batch.deviations.col_as_slice(column), gradients.col_as_slice(column));
            batch.distances[column] = (whole + sign * form).max(0.0);
        }
        if let Want::Likelihood = want {
            for (column, own) in (first..first + group.len()).zip(*systems.log_determinants()) {
                batch.log_determinants[column] = log_determinant + own;
            }
            return;
        }

        let solutions = systems.solve();
        let solved = if route == Route::Holes { &mut batch.deviations } else { gradients };
        for (lane, indices) in indices.iter().enumerate().take(group.len()) {
            let out = solved.col_as_slice_mut(first + lane);
            indices.iter().zip(solutions).for_each(|(&i, x)| out[i as usize] = sign * x[lane]);
        }
        if let Want::Means = want {
            return;
        }
        systems.invert(
            matches!(want, Want::Scatter { .. }),
            #[inline(always)]
            |a, row| {
                for (lane, indices) in indices.iter().enumerate().filter(|(_, indices)| a < indices.len()) {
                    let feature = indices[a] as usize;
                    if let Want::Scatter { weights, sum } = want {
                        let (weight, out) = (weights[group[lane]], sum.col_as_slice_mut(feature));
                        indices[a..].iter().zip(row).for_each(|(&i, x)| out[i as usize] += weight * x[lane]);
                    } else {
                        batch.variances[(feature, first + lane)] = row[0][lane];
                    }
                }
            },
        );
    }
}

/// A component as it is saved.
#[derive(Serialize, Deserialize)]
struct Stored {
    share: f64,
    mean: Vec<f64>,
    /// The lower triangle, row by row.
    covariance: Vec<Vec<f64>>,
}

impl From<Component> for Stored {
    fn from(Component { share, mean, covariance, .. }: Component) -> Self {
        let rows = (0..mean.len()).map(|i| covariance.col_as_slice(i)[..=i].to_vec());
        Self { share, covariance: rows.collect(), mean }
    }
}

impl TryFrom<Stored> for Component {
    type Error = Error;

    fn try_from(Stored { share, mean, covariance }: Stored) -> Result<Self> {
        let width = mean.len();
        if !covariance.iter().map(Vec::len).eq(1..=width) || share <= 0.0 {
            return Err(Error::input("a component's share, mean and covariance do not fit together"));
        }
        Self::new(share, mean, Mat::from_fn(width, width, |i, j| covariance[i.max(j)][i.min(j)]))
    }
}
