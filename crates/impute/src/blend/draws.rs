//! Random completions that are proper for multiple imputation.
//!
//! Each draw picks one mixture, refits it under a Bayesian bootstrap so that the uncertainty of its parameters
//! counts, and samples from it.

use rand::RngExt;
use rand_distr::Exp1;
use rankfold_hrmc::mixture::{Fit, Mixture, Records};
use rankfold_linalg::random::{Generator, seeded};
use rankfold_linalg::{Mat, MatRef, Result};
use rayon::prelude::*;

use super::calibrate::Floor;
use crate::Model;
use crate::coding::{Coder, normal_score};
use crate::fills::Guesses;
use crate::model::{ROWS_PER_TASK, joined};

/// Steps of the refit. Too few would leave the draws too alike.
const STEPS: usize = 10;
/// With fewer records than this for each feature, a covariance needs its shrinkage even in draws.
const RECORDS_PER_FEATURE: usize = 3;

pub(super) struct Sampler<'a> {
    pub model: &'a Model,
    pub members: &'a [(f64, Fit)],
    pub training: &'a Records,
    pub floors: Vec<Option<Floor>>,
}

/// An index, with these chances.
pub(crate) fn pick(chances: impl IntoIterator<Item = f64>, generator: &mut Generator) -> usize {
    let mut ticket: f64 = generator.random();
    let mut chances = chances.into_iter();
    let found = chances.position(|chance| {
        ticket -= chance;
        ticket < 0.0
    });
    found.unwrap_or(0)
}

/// A sequence of random numbers for one draw alone, so that draws can run in any order.
pub(crate) fn generator_of(draw: usize, seed: u64) -> Generator {
    let mut generator = seeded(seed);
    generator.set_stream(draw as u64 + 2);
    generator
}

impl Sampler<'_> {
    pub fn draw(&self, values: MatRef<f64>, count: usize, seed: u64) -> Result<Vec<Guesses>> {
        let draw = |index: usize| {
            let generator = &mut generator_of(index, seed);
            let (mixture, spread) = self.refit(generator)?;
            let rows = |start: usize| values.subrows(start, ROWS_PER_TASK.min(values.nrows() - start));
            let parts = (0..values.nrows())
                .step_by(ROWS_PER_TASK)
                .map(|start| self.sample(&mixture, spread, rows(start), generator));
            Ok(joined(parts.collect::<Result<_>>()?))
        };
        (0..count).into_par_iter().map(draw).collect()
    }

    /// A plausible mixture, and how much wider than its own spread to draw.
    fn refit(&self, generator: &mut Generator) -> Result<(Mixture, f64)> {
        let (width, count) = (self.training.width(), self.training.count());
        let mut fit = self.members[pick(self.members.iter().map(|member| member.0), generator)].1.clone();
        let mut spread = 1.0;
        if count < RECORDS_PER_FEATURE * width {
            // The fit has explained some noise, and held-back cells show how much.
            spread = (self.model.reach(0.8) / normal_score(0.9)).max(1.0);
        } else if fit.mixture.size() == 1 {
            // Shrinkage helps prediction, but would flatten the regressions that are run on the draws.
            (fit.prior.sparsity, fit.prior.has_factors) = (0.0, false);
            fit.prior.records = fit.prior.records.min(1.0 + (width * width) as f64 / count as f64);
        }
        let weights: Vec<f64> = (0..count).map(|_| generator.sample(Exp1)).collect();
        fit.improve(self.training, STEPS, Some(&weights))?;
        Ok((fit.mixture, spread))
    }

    /// Categories come first, each given those before it, and then all the quantities together.
    fn sample(
        &self,
        mixture: &Mixture,
        spread: f64,
        values: MatRef<f64>,
        generator: &mut Generator,
    ) -> Result<Guesses> {
        let coding = &self.model.coding;
        let holes = |j: usize| (0..values.nrows()).filter(move |&row| values[(row, j)].is_nan());
        let mut features = coding.encode(values);
        for (j, (coder, span)) in coding.coders.iter().zip(coding.spans()).enumerate() {
            if matches!(coder, Coder::Category { .. }) && !span.is_empty() {
                let rows: Vec<usize> = holes(j).collect();
                let asked = Mat::from_fn(features.nrows(), rows.len(), |i, k| features[(i, rows[k])]);
                let expected = mixture.fill(&Records::new(asked));
                for (k, &row) in rows.iter().enumerate() {
                    let level = pick(coder.chances(&expected.col_as_slice(k)[span.clone()]), generator);
                    coder.encode(level as f64, &mut features.col_as_slice_mut(row)[span.clone()]);
                }
            }
        }
        let drawn = mixture.sample(&Records::new(features), spread, generator)?;
        let column = |(j, span): (usize, std::ops::Range<usize>)| {
            let value = |features: &[f64]| match self.floors[j] {
                Some(floor) if features[0] < floor.threshold => coding.coders[j].range().0,
                Some(floor) => self.model.decode(j, features).max(floor.next),
                None => self.model.decode(j, features),
            };
            holes(j).map(|row| value(&drawn.col_as_slice(row)[span.clone()])).collect()
        };
        Ok(coding.spans().into_iter().enumerate().map(column).collect())
    }
}
