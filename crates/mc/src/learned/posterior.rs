//! Mean-field variational Bayes for
//!
//! ```text
//! yᵢⱼ = mean + bᵢ + cⱼ + uᵢ·vⱼ + N(0, noise/wᵢⱼ),    uᵢₖ ~ N(0, aₖ),    and alike for v, b and c.
//! ```
//!
//! A sweep regresses each side on the other's means and variances, sets each variance to the noise over its
//! diagonal of the normal equations, and then learns the noise and the priors `a`. Components are added from
//! the residual, and pruned when their means vanish.

use rand::RngExt;
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Mat, MatRef, Observed, Result, map, product};

use super::robust::Weights;
use crate::alternation::{Balance, CG_STEPS, energy, selected, stacked};
use crate::kernel::{Outputs, Precision, Regression, Sparse, Values};
use crate::krylov::Krylov;

/// The variance, on standardised data, below which a fit is exact.
pub const EXACT_NOISE: f64 = 1e-20;
/// The most that the noise may fall in a sweep. A faster fall locks in spurious components.
const NOISE_DECAY: f64 = 0.5;
/// A component whose means carry less of its prior variance is already dying.
const MIN_RELEVANCE: f64 = 1e-3;
/// How many times the least stable strength a component needs to be more than barely stable.
const FIRM: f64 = 1.6;
/// With a depth of 2, weak components stay hidden in the noise and the rank comes out too low.
const KRYLOV_DEPTH: usize = 5;
/// How far a direction must exceed those of the residual with random signs.
const CLEAR_SIGNAL: f64 = 1.1;
/// Zero attracts: at their least-squares size, weak real components get pruned.
const TRIAL_BOOST: f64 = 2.0;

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
            noise,
            optimism: 1.0,
            load: 0.0,
            single_floor: if variance < 1e12 { 1e-9 * noise.max(1.0) } else { f64::INFINITY },
            weights: robust.then(|| Weights::new(lines)),
        }
    }

    /// The number of components, without the offsets.
    pub fn rank(&self) -> usize {
        self.means[0].nrows() - self.offsets
    }

    pub fn estimate(&self, row: usize, col: usize) -> f64 {
        let terms = self.means[0].col_as_slice(row).iter().zip(self.means[1].col_as_slice(col));
        terms.fold(self.mean, |sum, (u, v)| sum + u * v)
    }

    /// Adds to every offset of one side.
    fn shift(&mut self, side: usize, amount: f64) {
        if self.offsets > 0 {
            self.means[side].row_mut(side).iter_mut().for_each(|offset| *offset += amount);
        }
    }

    fn retain(&mut self, keep: impl Fn(usize) -> bool) {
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
    weights: [Vec<f32>; 2],
}

impl<'a> Posterior<'a> {
    pub fn new(sides: &'a [Observed<f64>; 2], beliefs: Beliefs) -> Self {
        let mut posterior =
            Self { beliefs, sides, residual: vec![0.0; sides[0].count()], weights: Default::default() };
        if posterior.beliefs.weights.is_some() {
            posterior.regress(0, 0, 1.0);
        }
        posterior
    }

    /// Updates one side, and returns its effective number of parameters.
    fn regress(&mut self, side: usize, steps: usize, relaxation: f64) -> f64 {
        let (precision, noise, offsets) =
            (self.beliefs.precision(), self.beliefs.noise, self.beliefs.offsets);
        let ridge: Vec<f64> = self.beliefs.priors[side].iter().map(|prior| noise / prior).collect();
        // The mean rides on the other side's offsets, where no prior pulls at it.
        self.beliefs.shift(1 - side, self.beliefs.mean);
        let [means, other_means] = own_first(&mut self.beliefs.means, side);
        let [variances, other_variances] = own_first(&mut self.beliefs.variances, side);
        let fixed = (offsets > 0).then_some(1 - side);
        let problem = Regression {
            entries: &self.sides[side],
            weights: values_of(&self.weights[side]),
            means: other_means.as_ref(),
            variances: Some(other_variances.as_ref()),
            ridge: &ridge,
            fixed,
            steps,
            persistent: noise < 0.05,
            relaxation,
            precision,
        };
        let residual = (side == 0).then_some(&mut self.residual[..]);
        problem.improve(means, Outputs { residual, inverse: (steps > 0).then(|| variances.as_mut()) });
        self.beliefs.shift(1 - side, -self.beliefs.mean);
        if steps == 0 {
            return 0.0;
        }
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
        let parameters = self.regress(1, CG_STEPS, relaxation) + self.regress(0, CG_STEPS, relaxation);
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
        if beliefs.offsets > 0 {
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
    fn update_priors(&mut self) -> Result<()> {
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
            priors[side] =
                squares.iter().zip(&spreads).map(|(a, b)| ((a + b) / seen).max(1e-12 * *noise)).collect();
            (0..relevance.len()).for_each(|k| relevance[k] *= squares[k] / seen / priors[side][k]);
        }
        self.beliefs.retain(|k| k < offsets || relevance[k] > MIN_RELEVANCE);
        Ok(())
    }

    /// Prunes barely stable components that lie far below all the others. They are the noise's own strongest
    /// directions, which hardly change an estimate but would misstate the rank.
    ///
    /// In a fully observed `m×n` matrix, a component is stable only if the shares of its two sides' second moments
    /// that the means carry multiply to `√(mn)/(√m + √n)²` or more. Here each line counts by its entries.
    pub fn prune_stragglers(&mut self) {
        let Beliefs { means, variances, offsets, .. } = &self.beliefs;
        let mut strength = vec![1.0; means[0].nrows()];
        for side in 0..2 {
            let counts = self.sides[side].pattern().row_counts().into_iter().map(|count| count as f64);
            let (squares, spreads) = moments(&means[side], &variances[side], counts);
            (0..strength.len()).for_each(|k| strength[k] *= squares[k] / (squares[k] + spreads[k]));
        }
        let [m, n] = means.each_ref().map(|means| (means.ncols() as f64).sqrt());
        let firm =
            (*offsets..strength.len()).take_while(|&k| strength[k] > FIRM * m * n / (m + n).powi(2)).last();
        let size = |k: usize| means[0].row(k).squared_norm_l2();
        if let Some(last) =
            firm.filter(|&last| last + 1 < strength.len() && size(last + 1) < 0.25 * size(last))
        {
            self.beliefs.retain(|k| k <= last);
        }
    }

    /// Adds the residual's clear directions, up to `block`, and counts them. If it has none, it adds a whole
    /// block on trial.
    pub fn grow(&mut self, block: usize, generator: &mut Generator) -> Result<usize> {
        // Without this, the leading directions merely point at the busiest rows and columns.
        let damping = self.sides.each_ref().map(|side| {
            let typical = side.count() as f64 / side.shape().0 as f64;
            side.pattern()
                .row_counts()
                .iter()
                .map(|&count| (count as f64 + typical).sqrt().recip())
                .collect::<Vec<_>>()
        });
        let (pattern, deviation) = (self.sides[0].pattern(), self.beliefs.noise.sqrt());
        let mut damped = Vec::with_capacity(self.residual.len());
        for (row, scale) in damping[0].iter().map(|damping| damping / deviation).enumerate() {
            let entries = pattern.span(row).zip(pattern.columns(row));
            let weighted =
                |at: usize| self.weights[0].get(at).map_or(1.0, |&w| f64::from(w)) * self.residual[at];
            damped.extend(entries.map(|(at, &col)| (weighted(at) * scale * damping[1][col as usize]) as f32));
        }
        let leading = |values: &[f32], width: usize, generator: &mut Generator, with_left: bool| {
            let matrix = Sparse { pattern, values: Values::Single(values), precision: Precision::Single };
            let mut krylov = Krylov::new(matrix, None, width, generator);
            krylov.deepen(KRYLOV_DEPTH)?;
            let ritz = krylov.ritz()?;
            let left = krylov.left(&ritz, if with_left { ritz.values.len() } else { 0 });
            Result::<_>::Ok((ritz.values, [left, ritz.right]))
        };
        let (values, vectors) = leading(&damped, block, generator, true)?;
        for run in damped.chunks_mut(32) {
            let signs: u32 = generator.random();
            run.iter_mut()
                .zip(0..)
                .for_each(|(x, bit)| *x = f32::from_bits(x.to_bits() ^ (signs >> bit << 31)));
        }
        let chance = leading(&damped, 2, generator, false)?.0.first().copied().unwrap_or(0.0);

        let clear = values.partition_point(|&value| value > CLEAR_SIGNAL * chance);
        let (count, boost) = if clear > 0 { (clear, 1.0) } else { (values.len(), TRIAL_BOOST) };
        let undamped = |side: usize, vectors: MatRef<f64>| {
            Mat::from_fn(count, vectors.ncols(), |k, line| vectors[(k, line)] * damping[side][line])
        };
        let directions = [0, 1].map(|side| undamped(side, vectors[side].as_ref()));
        let seen = Sparse { pattern, values: values_of(&self.weights[0]), precision: Precision::Double };
        let curvatures = seen.coverage(directions[0].as_ref(), directions[1].as_ref());
        let sizes: Vec<_> =
            (0..count).map(|k| (k, boost * (deviation * values[k] / curvatures[k]).sqrt())).collect();
        for (side, direction) in directions.iter().enumerate() {
            let Beliefs { means, variances, .. } = &mut self.beliefs;
            means[side] = stacked(means[side].as_ref(), selected(direction.as_ref(), &sizes).as_ref());
            variances[side].resize_with(means[side].nrows(), direction.ncols(), |_, _| 0.0);
        }
        self.update_priors()?;
        Ok(clear)
    }
}

/// Each component's squared means and its variances, summed over lines with these weights.
fn moments(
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

fn values_of(weights: &[f32]) -> Values<'_> {
    if weights.is_empty() { Values::Ones } else { Values::Single(weights) }
}
