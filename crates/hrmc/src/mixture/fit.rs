//! Fitting a mixture by expectation and maximisation.
//!
//! With responsibilities `r`, t weights `w = r·(ν + |o|)/(ν + distance)`, and a prior worth `n₀` records of
//! covariance `S₀`, each step sets `S = (Σ (w·d·dᵀ + r·Cov[dh]) + n₀·S₀)/(Σ w + n₀)`.

use std::sync::Arc;

use rand::seq::index;
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Accum, Mat, MatRef, Result, mirror, multiply, product, zeros};

use super::component::{Component, Want};
use super::factors::factor_model;
use super::lasso::graphical_lasso;
use super::rare;
use super::{Claims, DEGREES, Mixture, Moments, NEGLIGIBLE, Records, degrees, map_components, remainder};

/// A weaker lasso changes nothing, and converges slowly on collinear features.
const MIN_SPARSITY: f64 = 0.003;
/// A component that is this many times further than negligible from a record is not weighed for it again.
const FAR: f64 = 2.4;
/// A record starts out with at least this many of the nearest centres.
const MIN_CANDIDATES: usize = 5;
/// The imaginary records that new components share between them, for each feature.
const SHARED_PRIOR: f64 = 1.5;

/// What keeps a covariance from fitting noise.
#[derive(Debug, Clone)]
pub struct Prior {
    /// The covariance of some imaginary records, which every component gains.
    pub covariance: Arc<Mat<f64>>,
    /// How many they are.
    pub records: f64,
    /// The lasso penalty on the precision matrix.
    pub sparsity: f64,
    /// Whether the covariance is a few common factors, plus each feature's own noise.
    pub has_factors: bool,
    /// A component with fewer records than this is dropped.
    pub min_members: f64,
    /// A component whose log density is this far below a record's best has no part in it. More is slower, but
    /// lets a record leave the wrong component.
    pub negligible: f64,
}

impl Prior {
    /// This many imaginary records of this covariance, and nothing more.
    pub fn new(covariance: Mat<f64>, records: f64) -> Self {
        Self {
            covariance: Arc::new(covariance),
            records,
            sparsity: 0.0,
            has_factors: false,
            min_members: 3.0,
            negligible: NEGLIGIBLE,
        }
    }

    /// Imaginary records whose features are independent, each with this variance.
    pub fn spherical(width: usize, variance: f64, records: f64) -> Self {
        Self::new(Mat::from_fn(width, width, |i, j| if i == j { variance } else { 0.0 }), records)
    }
}

/// A mixture in training. Every call must pass the same records in the same order, though their holes may
/// differ.
#[derive(Debug, Clone)]
pub struct Fit {
    /// The mixture so far.
    pub mixture: Mixture,
    /// The prior of the next steps.
    pub prior: Prior,
    /// Each record's part in each component's covariance; empty before the first step.
    leverages: Vec<Vec<f64>>,
    /// For each component, whether each record is near enough to be weighed; empty if all are.
    near: Vec<Vec<bool>>,
}

impl Fit {
    /// One component, at zero with the prior's covariance.
    pub fn single(prior: Prior) -> Result<Self> {
        let covariance = Mat::clone(&prior.covariance);
        Ok(Self::of(Component::new(1.0, vec![0.0; covariance.nrows()], covariance)?, prior))
    }

    pub(super) fn of(component: Component, prior: Prior) -> Self {
        Self {
            mixture: Mixture { components: vec![component] },
            prior,
            leverages: Vec::new(),
            near: Vec::new(),
        }
    }

    /// Up to `count` components around random `records`, which this fit completes as `filled`. They start with
    /// its first covariance, and share a prior that is made from it.
    pub fn split(
        &self,
        records: &Records,
        filled: MatRef<f64>,
        count: usize,
        generator: &mut Generator,
    ) -> Self {
        let (width, total) = filled.shape();
        let pooled = &self.mixture.components[0];
        let seeds = index::sample(generator, total, count.min(total)).into_vec();
        let centres = Mat::from_fn(width, seeds.len(), |i, k| filled[(i, seeds[k])]);
        let halves: Vec<f64> = centres.col_iter().map(|centre| 0.5 * centre.squared_norm_l2()).collect();
        let overlaps = product(centres.transpose(), filled);
        let mut groups = vec![(0.0, vec![0.0; width]); seeds.len()];
        let mut near = vec![vec![false; total]; seeds.len()];
        let mut ranked = Vec::new();
        for (record, values) in filled.col_iter().enumerate() {
            ranked.clear();
            ranked.extend(
                halves
                    .iter()
                    .zip(overlaps.col_as_slice(record))
                    .map(|(half, overlap)| half - overlap)
                    .zip(0..),
            );
            // The more of a record is guessed, the less this ranking means. At half, it means nothing.
            let doubt = (2.0 * records.holes(record).len() as f64 / width as f64).powi(4);
            let kept = MIN_CANDIDATES.max((doubt * seeds.len() as f64) as usize).min(seeds.len());
            let closer = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
            ranked.select_nth_unstable_by(kept - 1, closer);
            ranked[..kept].iter().for_each(|candidate| near[candidate.1][record] = true);
            let nearest = ranked[..kept].iter().copied().min_by(closer).map_or(0, |nearest| nearest.1);
            groups[nearest].0 += 1.0;
            groups[nearest].1.iter_mut().zip(values.iter()).for_each(|(sum, x)| *sum += x);
        }
        let component = |(size, sum): (f64, Vec<f64>)| {
            let mut component = pooled.clone();
            (component.share, component.mean) = (size / total as f64, sum.iter().map(|x| x / size).collect());
            component
        };
        let held = groups.into_iter().zip(near).filter(|(group, _)| group.0 > 0.0);
        let (components, near) = held.map(|(group, near)| (component(group), near)).unzip();

        // A group varies less than the whole, but no less than what the other features leave unexplained.
        let unexplained = |i, j| if i == j { pooled.precision[(i, i)].recip() } else { 0.0 };
        let within =
            Mat::from_fn(width, width, |i, j| (pooled.covariance[(i, j)] + 2.0 * unexplained(i, j)) / 3.0);
        let prior = Prior::new(within, 1.0 + SHARED_PRIOR * width as f64 / count as f64);
        Self { mixture: Mixture { components }, prior, leverages: Vec::new(), near }
    }

    /// Changes the prior, and lets every record weigh every component again, however far apart they were.
    pub fn restart(&mut self, prior: Prior) {
        self.prior = prior;
        self.near.clear();
    }

    /// [`Mixture::predict`] for the training records, which is quicker since it skips far components.
    pub fn predict(&self, records: &Records, weight: f64, sums: &mut Moments) {
        let claims =
            self.mixture.claim(records, NEGLIGIBLE, |index, record| self.is_near(index, record), |_, _| 0.0);
        self.mixture.predict_by(claims, records, weight, sums);
    }

    /// Takes `steps` steps. `weights`, if given, says how much each record counts.
    pub fn improve(&mut self, records: &Records, steps: usize, weights: Option<&[f64]>) -> Result<()> {
        let far = FAR * self.prior.negligible;
        for _ in 0..steps {
            let is_near = |index, record| self.is_near(index, record);
            let mut claims = self
                .mixture
                .claim(records, self.prior.negligible, is_near, |index, record| self.leverage(index, record));
            for claims in &mut claims {
                claims
                    .shares
                    .iter_mut()
                    .zip(weights.unwrap_or(&[]))
                    .for_each(|(share, weight)| *share *= weight);
            }
            let sizes: Vec<f64> = claims.iter().map(|claims| claims.shares.iter().sum()).collect();
            let least = sizes.iter().copied().fold(0.0, f64::max).min(self.prior.min_members);
            let total: f64 = sizes.iter().filter(|&&size| size >= least).sum();

            let (mut components, mut leverages) = (Vec::new(), Vec::new());
            let mut near: Vec<Vec<bool>> = Vec::new();
            let mut has_home = vec![false; records.count()];
            let estimates = map_components(records, &claims, |index, claims| {
                (sizes[index] >= least).then(|| self.maximize(index, records, claims, sizes[index] / total))
            });
            for (estimate, claims) in estimates.into_iter().zip(&claims) {
                let Some((component, parts)) = estimate.transpose()? else { continue };
                components.push(component);
                leverages.push(parts);
                near.push(claims.lags.iter().map(|&lag| lag > -far).collect());
                has_home.iter_mut().zip(&claims.lags).for_each(|(has_home, &lag)| *has_home |= lag == 0.0);
            }
            // A record whose best component was dropped must look at all of them again.
            for record in (0..records.count()).filter(|&record| !has_home[record]) {
                near.iter_mut().for_each(|near| near[record] = true);
            }
            self.near = near;
            self.leverages = if components.len() > 1 { leverages } else { Vec::new() };
            self.mixture = Mixture { components };
        }
        if let [only] = &mut self.mixture.components[..] {
            let weights = weights.map_or_else(|| vec![1.0; records.count()], <[f64]>::to_vec);
            for feature in rare::rare_features(records) {
                // On nearly singular data rounding can spoil this shortcut, and the plain steps then stand.
                if let Ok(better) = rare::refit(only, feature, records, &weights) {
                    *only = better;
                }
            }
        }
        Ok(())
    }

    fn is_near(&self, index: usize, record: usize) -> bool {
        self.near.get(index).is_none_or(|near| near[record])
    }

    fn leverage(&self, index: usize, record: usize) -> f64 {
        self.leverages.get(index).map_or(0.0, |parts| parts[record])
    }

    /// A component's next estimate, and each record's part in it.
    fn maximize(
        &self,
        index: usize,
        records: &Records,
        claims: &Claims,
        share: f64,
    ) -> Result<(Component, Vec<f64>)> {
        let (component, width) = (&self.mixture.components[index], records.width());
        let (mut scatter, mut of_holes) = (zeros(width, width), zeros(width, width));
        let (mut weights, mut sum) = (vec![0.0; records.count()], vec![0.0; width]);
        let want = Want::Scatter { weights: &claims.shares, sum: &mut of_holes };
        component.condition(records, &claims.members(records), want, |batch| {
            for (column, &record) in batch.records.iter().enumerate() {
                let distance = batch.distances[column];
                let distance = distance / remainder(self.leverage(index, record), distance);
                let weight = claims.shares[record] * degrees(records, record) / (DEGREES + distance);
                let root = weight.sqrt();
                for (deviation, sum) in batch.deviations.col_as_slice_mut(column).iter_mut().zip(&mut sum) {
                    *sum += weight * *deviation;
                    *deviation *= root;
                }
                weights[record] = weight;
            }
            let weighted = batch.deviations.subcols(0, batch.records.len());
            multiply(scatter.as_mut(), Accum::Add, weighted, weighted.transpose(), 1.0);
        });

        let Prior { covariance: imagined, records: imaginary, sparsity, .. } = &self.prior;
        let mass: f64 = weights.iter().sum();
        let (per_real, per_record) = (mass.recip(), (mass + imaginary).recip());
        for j in 0..width {
            let (holes, imagined) = (of_holes.col_as_slice(j), imagined.col_as_slice(j));
            for (i, entry) in scatter.col_as_slice_mut(j).iter_mut().enumerate().skip(j) {
                *entry =
                    (*entry - sum[i] * sum[j] * per_real + holes[i] + imaginary * imagined[i]) * per_record;
            }
        }
        mirror(scatter.as_mut());
        if self.prior.has_factors {
            scatter = factor_model(&scatter, &component.precision, mass)?;
        } else if *sparsity > MIN_SPARSITY {
            scatter = graphical_lasso(&scatter, *sparsity);
        }
        let mean = component.mean.iter().zip(&sum).map(|(mean, sum)| mean + sum * per_real).collect();
        weights.iter_mut().for_each(|weight| *weight *= per_record);
        Ok((Component::new(share, mean, scatter)?, weights))
    }
}
