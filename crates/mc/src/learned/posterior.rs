//! Mean-field variational Bayes for
//!
//! ```text
//! yᵢⱼ = mean + bᵢ + cⱼ + uᵢ·vⱼ + N(0, noise/wᵢⱼ),    uᵢₖ ~ N(0, aₖ),    and alike for v, b and c.
//! ```
//!
//! A sweep regresses each side on the other's means and variances, sets each variance to the noise over its
//! diagonal of the normal equations, and then learns the noise and the priors `a`. Components are added from
//! the residual, and pruned when their means vanish.

use rankfold_linalg::memory::zeroed;
use rankfold_linalg::{Mat, Observed, Result, map, product};

use super::robust::Weights;
use crate::alternation::{Balance, CG_STEPS, energy, selected};
use crate::kernel::{Outputs, Precision, Regression, Sparse, Values};

/// The variance, on standardised data, below which a fit is exact.
pub const EXACT_NOISE: f64 = 1e-20;
/// The most that the noise may fall in a sweep. A faster fall locks in spurious components.
const NOISE_DECAY: f64 = 0.5;
/// The least prior variance, over the noise. It holds a component at zero.
const LEAST_PRIOR: f64 = 1e-12;
/// A component whose means carry less of its prior variance is already dying.
const MIN_RELEVANCE: f64 = 1e-3;

/// All that a fit has learnt. It outlives the entries, so that held-back ones can rejoin.
#[derive(Clone)]
pub struct Beliefs {
    /// With offsets, components 0 and 1 are (row offset, 1) and (1, column offset).
    pub means: [Mat<f64>; 2],
    pub variances: [Mat<f64>; 2],
    pub priors: [Vec<f64>; 2],
    /// How many components are offsets: two or none.
    pub offsets: usize,
    pub mean: f64,
    /// Whether the mean is fixed and the offsets are held at zero.
    pub is_anchored: bool,
    pub noise: f64,
    /// The share of the estimated noise that is believed. Under one, weak components get their chance.
    pub optimism: f64,
    /// Effective parameters for each entry.
    pub load: f64,
    /// The noise below which single precision would show.
    pub single_floor: f64,
    pub weights: Option<Weights>,
}

impl Beliefs {
    /// Knows nothing yet of these standardised entries.
    pub fn new(entries: &Observed<f64>, with_offsets: bool, robust: bool) -> Self {
        let (offsets, lines) = (if with_offsets { 2 } else { 0 }, <[usize; 2]>::from(entries.shape()));
        let count = entries.count() as f64;
        let mean = if with_offsets && !robust { entries.values().iter().sum::<f64>() / count } else { 0.0 };
        let variance = energy(entries.values()) / count - mean * mean;
        let noise = if robust { 1.0 } else { variance.max(EXACT_NOISE) };
        Self {
            means: [0, 1].map(|side| Mat::from_fn(offsets, lines[side], |k, _| f64::from(k != side))),
            variances: lines.map(|lines| Mat::zeros(offsets, lines)),
            priors: [0, 1].map(|_| vec![noise; offsets]),
            offsets,
            mean,
            is_anchored: false,
            noise,
            optimism: 1.0,
            load: 0.0,
            single_floor: if variance < 1e12 { 1e-9 * noise.max(1.0) } else { f64::INFINITY },
            weights: robust.then(|| Weights::new(lines)),
        }
    }

    /// The same, but with no offsets from `zero`, which is the data's own zero in standardised units.
    pub fn anchored(self, zero: f64) -> Self {
        let noise = self.noise + (self.mean - zero).powi(2);
        let priors = [0, 1].map(|_| vec![LEAST_PRIOR * noise; self.offsets]);
        Self { mean: zero, is_anchored: true, noise, priors, single_floor: f64::INFINITY, ..self }
    }

    /// The number of components, without the offsets.
    pub fn rank(&self) -> usize {
        self.means[0].nrows() - self.offsets
    }

    pub fn estimate(&self, row: usize, col: usize) -> f64 {
        let terms = self.means[0].col_as_slice(row).iter().zip(self.means[1].col_as_slice(col));
        terms.fold(self.mean, |sum, (u, v)| sum + u * v)
    }

    /// Whether a component's worth of the fit lies in one row and one column. A lone outlier buys itself such a
    /// component, and then leaves no trace in the residual.
    pub fn has_spike(&self) -> bool {
        self.means.iter().all(|means| {
            let components = means.get(self.offsets.., ..);
            let totals: Vec<f64> =
                components.row_iter().map(|component| component.squared_norm_l2()).collect();
            let least = (10.0 * totals.len() as f64 / means.ncols() as f64).max(0.5);
            components
                .col_iter()
                .any(|line| line.iter().zip(&totals).map(|(x, total)| x * x / total).sum::<f64>() > least)
        })
    }

    /// Adds to every offset of one side.
    fn shift(&mut self, side: usize, amount: f64) {
        if self.offsets > 0 {
            self.means[side].row_mut(side).iter_mut().for_each(|offset| *offset += amount);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let kept: Vec<_> = (0..self.means[0].nrows()).filter(|&k| keep(k)).map(|k| (k, 1.0)).collect();
        if kept.len() < self.means[0].nrows() {
            self.means
                .iter_mut()
                .chain(&mut self.variances)
                .for_each(|factor| *factor = selected(factor.as_ref(), &kept));
            self.priors
                .iter_mut()
                .for_each(|priors| *priors = kept.iter().map(|&(k, _)| priors[k]).collect());
        }
    }

    fn precision(&self) -> Precision {
        if self.noise > self.single_floor { Precision::Single } else { Precision::Double }
    }
}

/// Beliefs, with the entries that they are fitted to.
pub struct Posterior<'a> {
    pub beliefs: Beliefs,
    pub sides: &'a [Observed<f64>; 2],
    pub residual: Vec<f64>,
    /// A robust fit's weight for each entry, on each side.
    pub weights: [Vec<f32>; 2],
}

impl<'a> Posterior<'a> {
    pub fn new(sides: &'a [Observed<f64>; 2], beliefs: Beliefs) -> Self {
        let mut posterior =
            Self { beliefs, sides, residual: zeroed(sides[0].count()), weights: Default::default() };
        if posterior.beliefs.weights.is_some() {
            let Self { beliefs, residual, .. } = &mut posterior;
            let (pattern, values) = (sides[0].pattern(), Values::Double(sides[0].values()));
            let entries = Sparse { pattern, values, precision: beliefs.precision() };
            entries.residual(beliefs.means.each_ref().map(Mat::as_ref), residual);
            residual.iter_mut().for_each(|residual| *residual -= beliefs.mean);
        }
        posterior
    }

    /// Updates one side, and returns its effective number of parameters.
    fn regress(&mut self, side: usize, relaxation: f64) -> f64 {
        let (precision, noise, offsets) =
            (self.beliefs.precision(), self.beliefs.noise, self.beliefs.offsets);
        let ridge: Vec<f64> = self.beliefs.priors[side].iter().map(|prior| noise / prior).collect();
        // The mean rides on the other side's offsets, where no prior pulls at it.
        self.beliefs.shift(1 - side, self.beliefs.mean);
        let [means, other_means] = own_first(&mut self.beliefs.means, side);
        let [variances, other_variances] = own_first(&mut self.beliefs.variances, side);
        let fixed = (offsets > 0).then_some(1 - side);
        let problem = Regression {
            pattern: self.sides[side].pattern(),
            targets: Values::Double(self.sides[side].values()),
            weights: values_of(&self.weights[side]),
            means: other_means.as_ref(),
            variances: Some(other_variances.as_ref()),
            typical: None,
            ridge: &ridge,
            fixed,
            steps: CG_STEPS,
            persistent: noise < 0.05,
            relaxation,
            precision,
        };
        let residual = (side == 0).then_some(&mut self.residual[..]);
        problem.improve(means, Outputs { residual, inverse: Some(variances.as_mut()) });
        self.beliefs.shift(1 - side, -self.beliefs.mean);
        let variances = &mut self.beliefs.variances[side];
        let free = ridge.len() - usize::from(fixed.is_some());
        let mut parameters = (free * variances.ncols()) as f64;
        for line in 0..variances.ncols() {
            let inverse = variances.col_as_slice_mut(line);
            parameters -= inverse.iter().zip(&ridge).map(|(inverse, ridge)| inverse * ridge).sum::<f64>();
            inverse.iter_mut().for_each(|inverse| *inverse *= noise);
        }
        parameters
    }

    pub fn sweep(&mut self, relaxation: f64) -> Result<()> {
        if let Some(weights) = &mut self.beliefs.weights {
            weights.update(self.sides, &self.residual, self.beliefs.noise, &mut self.weights);
        }
        let parameters = self.regress(1, relaxation) + self.regress(0, relaxation);
        let misfit = match &self.weights[0][..] {
            [] => energy(&self.residual),
            weights => {
                rankfold_linalg::simd::accumulate(weights, &self.residual, |w, r| f64::from(w) * r * r)
            }
        };
        let (count, beliefs) = (self.residual.len() as f64, &mut self.beliefs);
        beliefs.load = parameters / count;
        let estimate = beliefs.optimism * misfit / count / (1.0 - beliefs.load).max(0.05);
        // A fit that is far ahead of its noise has no spurious components to lock in.
        let decay = NOISE_DECAY.min(5.0 * (estimate / beliefs.noise).sqrt());
        beliefs.noise = estimate.max(decay * beliefs.noise).max(1e-6 * EXACT_NOISE);
        if beliefs.offsets > 0 && !beliefs.is_anchored {
            self.recentre();
        }
        self.update_priors()
    }

    /// Moves the average offset of each side into the mean.
    fn recentre(&mut self) {
        for side in 0..2 {
            let (offsets, mut sum, mut seen) = (self.beliefs.means[side].row_mut(side), 0.0, 0.0);
            let pattern = self.sides[side].pattern();
            let lines = offsets.iter_mut().enumerate().filter(|(line, _)| !pattern.span(*line).is_empty());
            let used: Vec<&mut f64> = lines.map(|(_, offset)| offset).collect();
            used.iter().for_each(|offset| (sum, seen) = (sum + **offset, seen + 1.0));
            used.into_iter().for_each(|offset| *offset -= sum / seen);
            self.beliefs.mean += sum / seen;
        }
    }

    /// Turns to singular vectors, where diagonal variances fit best; learns the priors; and prunes.
    pub fn update_priors(&mut self) -> Result<()> {
        let Beliefs { means, variances, priors, offsets, noise, .. } = &mut self.beliefs;
        let offsets = *offsets;
        let balance = Balance::new(means[0].get(offsets.., ..), means[1].get(offsets.., ..))?;
        let mut relevance = vec![1.0; offsets + balance.values.len()];
        for (side, turn) in balance.maps.iter().enumerate() {
            let mut whole = Mat::identity(relevance.len(), means[side].nrows());
            whole.get_mut(offsets.., offsets..).copy_from(turn);
            means[side] = product(whole.as_ref(), means[side].as_ref());
            variances[side] = product(map(whole.as_ref(), |x| x * x).as_ref(), variances[side].as_ref());

            let used = self.sides[side].pattern().row_counts().into_iter().map(|count| f64::from(count > 0));
            let seen: f64 = used.clone().sum();
            let (squares, spreads) = moments(&means[side], &variances[side], used);
            priors[side] = squares
                .iter()
                .zip(&spreads)
                .map(|(a, b)| ((a + b) / seen).max(LEAST_PRIOR * *noise))
                .collect();
            (0..relevance.len()).for_each(|k| relevance[k] *= squares[k] / seen / priors[side][k]);
        }
        if self.beliefs.is_anchored {
            self.beliefs
                .priors
                .iter_mut()
                .for_each(|priors| priors[..offsets].fill(LEAST_PRIOR * self.beliefs.noise));
        }
        self.beliefs.retain(|k| k < offsets || relevance[k] > MIN_RELEVANCE);
        Ok(())
    }
}

/// Each component's squared means and its variances, summed over lines with these weights.
pub fn moments(
    means: &Mat<f64>,
    variances: &Mat<f64>,
    weights: impl Iterator<Item = f64>,
) -> (Vec<f64>, Vec<f64>) {
    let (mut squares, mut spreads) = (vec![0.0; means.nrows()], vec![0.0; means.nrows()]);
    for (line, weight) in weights.enumerate() {
        squares.iter_mut().zip(means.col_as_slice(line)).for_each(|(sum, x)| *sum += weight * x * x);
        spreads.iter_mut().zip(variances.col_as_slice(line)).for_each(|(sum, x)| *sum += weight * x);
    }
    (squares, spreads)
}

fn own_first(pair: &mut [Mat<f64>; 2], side: usize) -> [&mut Mat<f64>; 2] {
    let [left, right] = pair;
    if side == 0 { [left, right] } else { [right, left] }
}

pub fn values_of(weights: &[f32]) -> Values<'_> {
    if weights.is_empty() { Values::Ones } else { Values::Single(weights) }
}
