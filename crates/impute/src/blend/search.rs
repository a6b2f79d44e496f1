//! Finding the experts, each by a ladder that is climbed while the held-back error falls.

use rankfold_admm_core::{Certificate, Check, Driver, Iteration, Status, Step};
use rankfold_hrmc::mixture::{Fit, Prior, knob};
use rankfold_linalg::Result;
use rankfold_linalg::random::Generator;
use rayon::prelude::*;

use super::trial::{Entry, Trial, median_size, root_mean_square};
use super::weights::weigh;
use crate::Expert;

/// Steps in each fit. Stopping early regularises, and more random starts are a better use of the time.
const STEPS: usize = 4;
/// A coarse ladder is enough, since the blend interpolates.
const COMPONENT_COUNTS: [usize; 3] = [3, 9, 27];
/// With fewer records on average, a component is nothing but its prior.
const RECORDS_PER_COMPONENT: usize = 8;
/// A component also needs a record for every this many features, which keeps wide tables quick.
const FEATURES_PER_RECORD: usize = 3;
/// Random starts, shared out by weight. Averaging over them is worth up to 3% of the error on a small table.
const MAX_STARTS: usize = 12;
/// A large table gains less from them, and gets as many as make up this many cells.
const CELLS_OVER_STARTS: usize = 200_000;
/// Clusters that lower the error by a smaller share get no more components or starts: wide tables pay dearly.
const WORTHWHILE_GAIN: f64 = 0.01;
/// A share of the error that is well beyond the noise of held-back cells.
pub(super) const CLEAR_GAIN: f64 = 0.1;
/// The subspaces' noise floor falls by this factor. Falling faster locks records into the wrong subspace.
const COOLING: f64 = 0.45;
const FLOORS: i32 = 20;
/// The floors at which records still move freely between subspaces.
const WARM_FLOORS: usize = 2;
/// A median miss this far below that of the clusters means that the records do lie in subspaces.
const EXACT: f64 = 0.1;

/// A stage of the search, as the driver sees it. A step returns the share by which it lowered the held-back
/// error, and that error.
struct Ladder<F>(F);

impl<F: FnMut() -> Result<(f64, f64)>> Iteration for Ladder<F> {
    fn step(&mut self) -> Result<Step> {
        let (gain, error) = self.0()?;
        Ok(Step { residual: gain, check: Check::Residual, measures: vec![("held_back_error", error)] })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate::default())
    }
}

/// Random starts of one kind of mixture, whose predictions are averaged.
pub(super) struct Bag {
    pub expert: Expert,
    pub entries: Vec<Entry>,
    misses: Vec<f64>,
    /// The noise floors that subspaces went through.
    floors: Vec<Prior>,
}

impl Bag {
    fn new(name: &'static str, components: usize, entries: Vec<Entry>) -> Self {
        let mean =
            |cell: usize| entries.iter().map(|entry| entry.misses[cell]).sum::<f64>() / entries.len() as f64;
        let misses = (0..entries[0].misses.len()).map(mean).collect();
        Self { expert: Expert { name, components, weight: 1.0 }, entries, misses, floors: Vec::new() }
    }
}

/// Sets the weights of the bags, and returns the error of their blend.
fn reweigh(bags: &mut [Bag]) -> f64 {
    let (weights, error) = weigh(&bags.iter().map(|bag| bag.misses.as_slice()).collect::<Vec<_>>());
    bags.iter_mut().zip(weights).for_each(|(bag, weight)| bag.expert.weight = weight);
    error
}

fn affordable_starts(trial: &Trial) -> usize {
    (CELLS_OVER_STARTS / (trial.whole.width() * trial.whole.count()))
        .min(knob("STARTS", MAX_STARTS as f64) as usize)
}

pub(super) struct Search<'a, 'b> {
    pub driver: &'a mut Driver<'b>,
    pub generator: &'a mut Generator,
    pub status: Status,
}

impl Search<'_, '_> {
    fn climb(&mut self, rung: impl FnMut() -> Result<(f64, f64)>, least_gain: f64) -> Result<()> {
        let (status, _) = self.driver.run(&mut Ladder(rung), least_gain)?;
        self.status = if self.status.is_success() { status } else { self.status };
        Ok(())
    }

    /// Whether the limits allow another stage.
    pub fn may_continue(&mut self) -> bool {
        self.status = self.driver.exhausted().unwrap_or(self.status);
        self.status.is_success()
    }

    /// Goes through ever weaker priors, with warm starts, for as long as the error falls. Returns the best
    /// entry, and how many priors led to it.
    fn descend(
        &mut self,
        trial: &Trial,
        fits: Vec<Fit>,
        (priors, steps): (&mut dyn ExactSizeIterator<Item = Prior>, usize),
        measure: impl Fn(&[f64]) -> f64,
    ) -> Result<(Entry, usize)> {
        let (mut best, mut least, mut taken) = (Entry { fits, misses: Vec::new() }, f64::INFINITY, 0);
        let rung = || {
            let entry = trial.enter(best.fits.clone(), priors.next().as_ref(), steps)?;
            let (error, shown) = (measure(&entry.misses), root_mean_square(&entry.misses));
            let gain = if priors.len() == 0 || error == 0.0 { 0.0 } else { 1.0 - error / least };
            if error < least || taken == 0 {
                (best, least, taken) = (entry, error, taken + 1);
            }
            Ok((gain, shown))
        };
        self.climb(rung, self.driver.limits().tol)?;
        Ok((best, taken))
    }

    /// One component. Its penalty starts at twice the standard error of a correlation, and falls by thirds.
    pub fn single(&mut self, trial: &Trial) -> Result<Entry> {
        let (width, count) = (trial.whole.width(), trial.whole.count() as f64);
        let start = Prior::spherical(width, 1.0, 1.0);
        let mut priors = (0..16).map(|rung| {
            let sparsity = (2.0 / count.sqrt()).min(0.3) / 3f64.powi(rung);
            Prior { records: count * sparsity / 2.0, sparsity, ..start.clone() }
        });
        let fits = vec![Fit::single(start.clone())?; trial.folds.len()];
        // A tiny table costs nothing, and its few complete records make each step short.
        let steps = STEPS.max(2000 / (width * trial.whole.count()));
        Ok(self.descend(trial, fits, (&mut priors, steps), root_mean_square)?.0)
    }

    /// Adds experts to the single one while they help, and weighs them. Also says whether they gained much.
    pub fn experts(&mut self, trial: &Trial, single: Entry) -> Result<(Vec<Bag>, bool)> {
        let filled: Vec<_> =
            single.fits.iter().zip(&trial.folds).map(|(fit, fold)| fit.mixture.fill(&fold.records)).collect();
        let mut generator = self.generator.clone();
        let mut split = |count: usize| -> Vec<Fit> {
            single
                .fits
                .iter()
                .zip(&filled)
                .map(|(fit, filled)| fit.split(filled.as_ref(), count, &mut generator))
                .collect()
        };
        let mut bags = vec![Bag::new("single", 1, vec![single.clone()])];
        let alone = root_mean_square(&single.misses);
        let mut error = alone;
        let counts = [
            knob("C1", 3.0) as usize,
            knob("C2", 9.0) as usize,
            knob("C3", 27.0) as usize,
            knob("C4", 1e6) as usize,
        ];
        let _ = COMPONENT_COUNTS;
        let mut counts = counts
            .into_iter()
            .filter(|count| {
                count
                    * (knob("RPC", RECORDS_PER_COMPONENT as f64) as usize)
                        .max(trial.whole.width() / FEATURES_PER_RECORD)
                    <= trial.whole.count()
            })
            .peekable();
        if counts.peek().is_some() && alone > 0.0 && self.may_continue() {
            let rung = || {
                let count = counts.next().expect("the ladder ends with its last rung");
                let tries = if affordable_starts(trial) >= MAX_STARTS / 2 { 2 } else { 1 };
                let starts = (0..tries).map(|_| split(count)).collect::<Vec<_>>().into_par_iter();
                let entries = starts
                    .map(|fits| trial.enter(fits, None, knob("STEPS", STEPS as f64) as usize))
                    .collect::<Result<_>>()?;
                bags.push(Bag::new("clusters", count, entries));
                error = reweigh(&mut bags);
                Ok((if counts.peek().is_some() { 1.0 - error / alone } else { -1.0 }, error))
            };
            self.climb(rung, knob("WORTH", WORTHWHILE_GAIN))?;
        }
        if error < (1.0 - CLEAR_GAIN) * alone && self.may_continue() {
            let finest = &bags[bags.len() - 1];
            if let Some(subspaces) = self.subspaces(trial, split(finest.expert.components), error)? {
                let is_exact = median_size(&subspaces.misses) < EXACT * median_size(&finest.misses);
                // Hedging against records that the refit will free would only add error.
                if is_exact && root_mean_square(&subspaces.misses) < error {
                    bags.clear();
                }
                bags.push(subspaces);
                reweigh(&mut bags);
            }
        }
        *self.generator = generator;
        Ok((bags, error < (1.0 - knob("WORTH", WORTHWHILE_GAIN)) * alone))
    }

    /// Components with a falling noise floor, unless the warm floors end clearly behind the `rival` error.
    /// Dropping the small components is what merges the many pieces of each subspace into one.
    fn subspaces(&mut self, trial: &Trial, fits: Vec<Fit>, rival: f64) -> Result<Option<Bag>> {
        let components = fits[0].mixture.size();
        let floor = |rung| Prior {
            min_members: RECORDS_PER_COMPONENT as f64,
            ..Prior::spherical(trial.whole.width(), COOLING.powi(rung), 3.0)
        };
        let mut entry = Entry { fits, misses: Vec::new() };
        for rung in 0..WARM_FLOORS as i32 {
            entry = trial.enter(entry.fits, Some(&floor(rung)), 2 * STEPS)?;
        }
        if root_mean_square(&entry.misses) > (1.0 + CLEAR_GAIN) * rival {
            return Ok(None);
        }
        // This keeps falling while most cells improve, even if a few stranded records hold the plain error up.
        let typical = |misses: &[f64]| root_mean_square(misses) * median_size(misses);
        let cold = || (WARM_FLOORS as i32..FLOORS).map(floor);
        let (entry, taken) = self.descend(trial, entry.fits, (&mut cold(), 2 * STEPS), typical)?;
        Ok(Some(Bag {
            floors: cold().take(taken).collect(),
            ..Bag::new("subspaces", components, vec![entry])
        }))
    }

    /// Refits on all the cells those experts that count. With `fresh_starts`, it adds more of the heavy ones.
    pub fn members(&mut self, trial: &Trial, bags: &[Bag], fresh_starts: bool) -> Result<Vec<(f64, Fit)>> {
        let records = &trial.whole;
        let may_refit = self.may_continue();
        let mut single = None;
        let mut jobs: Vec<(f64, Fit, usize, &[Prior])> = Vec::new();
        for Bag { expert, entries, floors, .. } in bags {
            let mut fits: Vec<(Fit, usize)> = entries
                .iter()
                .flat_map(|entry| &entry.fits)
                .map(|fit| (fit.clone(), knob("RESTEPS", 2.0) as usize))
                .collect();
            if expert.name == "single" {
                fits.truncate(1);
                fits[0].0.improve(records, STEPS.max(2000 / (records.width() * records.count())), None)?;
                fits[0].1 = 0;
                single = Some(fits[0].0.clone());
            } else if let (Some(single), true) = (&single, floors.is_empty()) {
                let starts = (expert.weight * affordable_starts(trial) as f64).round() as usize;
                let starts = starts.max(usize::from(expert.weight > 0.05));
                fits.truncate(starts);
                if fresh_starts && may_refit && starts > fits.len() {
                    let filled = single.mixture.fill(records);
                    fits.resize_with(starts, || {
                        (
                            single.split(filled.as_ref(), expert.components, self.generator),
                            knob("STEPS", STEPS as f64) as usize,
                        )
                    });
                }
            } else {
                fits.truncate(1);
                fits[0].1 = 0;
            }
            let weight = expert.weight / fits.len() as f64;
            jobs.extend(
                fits.into_iter()
                    .filter(|_| weight > 0.0)
                    .map(|(fit, steps)| (weight, fit, steps, &floors[..])),
            );
        }
        let total: f64 = jobs.iter().map(|job| job.0).sum();
        let refit = |(weight, mut fit, steps, floors): (f64, Fit, usize, &[Prior])| {
            if may_refit {
                fit.improve(records, steps, None)?;
                // Warming again frees stranded records.
                for floor in floors {
                    fit.prior = floor.clone();
                    fit.reconsider();
                    fit.improve(records, 2 * STEPS, None)?;
                }
            }
            Ok((weight / total, fit))
        };
        jobs.into_par_iter().map(refit).collect()
    }
}
