//! The fits that are tried, and the choice between them.

use rankfold_admm_core::Driver;
use rankfold_linalg::random::Generator;
use rankfold_linalg::simd::accumulate;
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Observed, Result};

use super::MIN_HELD_BACK;
use super::posterior::{Beliefs, EXACT_NOISE, Posterior};
use super::search::Search;
use super::units::Units;
use crate::alternation::energy;

/// Gaussian residuals have 3 and ratings about 4. Neither needs a robust fit.
const HEAVY_KURTOSIS: f64 = 5.0;
/// The data itself has at most about 9, at rank one, unless a few entries stand far out.
const WILD_KURTOSIS: f64 = 30.0;
/// Ties go to the robust fit, since the held-back entries may miss what a rare outlier damages.
const ROBUST_TIE: f64 = 1.02;
/// The same, where only the plain fit has a spike. That spoils a row and a column, which few of them lie in.
const SPIKE_TIE: f64 = 1.2;
/// With few entries, real components can be too weak to enter one at a time, and are all taken for noise.
/// Up to this many, further fits are tried, of which one understates the noise by `OPTIMISM`.
const FEW_ENTRIES: usize = 10_000;
const OPTIMISM: f64 = 0.25;

/// On noisy data that fit would creep on towards interpolating the noise.
const BOLD_SWEEPS: usize = 400;

pub struct Contest<'a> {
    pub sides: &'a [Observed<f64>; 2],
    pub held_back: &'a Observed<f64>,
    pub with_offsets: bool,
    pub max_rank: usize,
    pub generator: &'a mut Generator,
}

struct Fit {
    beliefs: Beliefs,
    /// Whether the residual or the data has heavy tails.
    is_heavy: bool,
    /// Of the held-back errors.
    mean_square: f64,
    median: f64,
    /// Whether the entries are fitted exactly, with too few parameters to fit just any entries.
    is_exact: bool,
}

impl Contest<'_> {
    /// The plain fit, unless the data calls for another and that proves better.
    pub fn winner(mut self, units: &Units, driver: &mut Driver) -> Result<Beliefs> {
        let (entries, with_offsets) = (&self.sides[0], self.with_offsets);
        let start = |robust: bool| Beliefs::new(entries, with_offsets, robust);
        let can_retry = |driver: &Driver| entries.count() <= FEW_ENTRIES && driver.exhausted().is_none();
        let mut best = self.fit(start(false), driver)?;
        // In a small matrix, offsets that are not there can use up the entries that its components need.
        // Even an exact fit is then a guess in any line that has no entry to spare.
        let counts = self.sides.iter().flat_map(|side| side.pattern().row_counts());
        let is_tight = counts.filter(|&count| count > 0).min() <= Some(best.beliefs.rank() + 1);
        if with_offsets && !units.are_mixed && (!best.is_exact || is_tight) && can_retry(driver) {
            let anchored = self.fit(start(false).anchored(units.standardize(0, 0, 0.0)), driver)?;
            let expected = |fit: &Fit| fit.beliefs.noise * (1.0 + fit.beliefs.load);
            let is_confirmed = anchored.median <= best.median || self.held_back.count() < MIN_HELD_BACK;
            let is_better = match best.is_exact {
                true => anchored.is_exact && anchored.beliefs.rank() <= best.beliefs.rank(),
                false => expected(&anchored) < expected(&best) / 2.0 && is_confirmed,
            };
            if is_better {
                best = anchored;
            }
        }
        if !best.is_exact && can_retry(driver) {
            let bold = self.fit(Beliefs { optimism: OPTIMISM, ..start(false) }, driver)?;
            if bold.is_exact && bold.median <= best.median {
                best = bold;
            }
        }
        // Where most values are equal, a robust fit would call all the others outliers.
        let may_have_outliers =
            (best.is_heavy || best.beliefs.has_spike()) && !units.mostly_tied && self.held_back.count() > 0;
        if may_have_outliers && driver.exhausted().is_none() {
            let robust = self.fit(start(true), driver)?;
            let tie =
                if best.beliefs.has_spike() && !robust.beliefs.has_spike() { SPIKE_TIE } else { ROBUST_TIE };
            // On natural heavy tails a robust fit has the better median, but the worse mean square.
            let predicts = robust.mean_square < tie * best.mean_square.max(EXACT_NOISE)
                || robust.median < best.median / 2.0;
            // An exact fit pays for each outlier with a component.
            if predicts && (!best.is_exact || robust.beliefs.rank() < best.beliefs.rank()) {
                best = robust;
            }
        }
        Ok(Beliefs { optimism: 1.0, ..best.beliefs })
    }

    fn fit(&mut self, start: Beliefs, driver: &mut Driver) -> Result<Fit> {
        let (entries, tol) = (&self.sides[0], driver.limits().tol);

        let mut search = Search::new(
            Posterior::new(self.sides, start),
            self.held_back,
            self.generator,
            self.max_rank,
            tol,
        );
        if search.posterior.beliefs.optimism < 1.0 {
            search.budget = BOLD_SWEEPS;
        }
        driver.run(&mut search, tol)?;
        search.posterior.prune_stragglers();
        let Posterior { beliefs, residual, .. } = search.posterior;

        // An exact fit has swallowed any outliers, which then show only in the data.
        let sample = if beliefs.noise < EXACT_NOISE { entries.values() } else { &residual };
        let is_heavy = kurtosis(sample) > HEAVY_KURTOSIS || kurtosis(entries.values()) > WILD_KURTOSIS;
        let error = |(row, col, value): (_, _, f64)| (value - beliefs.estimate(row, col)).abs();
        let mut errors: Vec<f64> = self.held_back.iter().map(error).collect();
        let (mean_square, median) =
            (energy(&errors) / errors.len() as f64, median(&mut errors).unwrap_or(0.0));
        let freedom = beliefs.rank() * (entries.shape().0 + entries.shape().1 - beliefs.rank());
        let is_exact =
            beliefs.noise < EXACT_NOISE && freedom < entries.count() && median * median < 1e6 * EXACT_NOISE;
        Ok(Fit { beliefs, is_heavy, mean_square, median, is_exact })
    }
}

fn kurtosis(sample: &[f64]) -> f64 {
    accumulate(sample, sample, |x, y| (x * y).powi(2)) * sample.len() as f64 / energy(sample).powi(2)
}
