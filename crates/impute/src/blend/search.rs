//! Finding the experts, each by a ladder that is climbed while the held-back error falls.

use rand::SeedableRng;
use rankfold_admm_core::{Check, Driver, Iteration, Status, Step};
use rankfold_hrmc::mixture::{Fit, Prior, Records, Transposed};
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Mat, Result};
use rayon::prelude::*;

use super::bag::{Bag, Family, reweigh};
use super::trial::{Entry, MAX_STARTS, STEPS, Trial, WIDE, median_size, root_mean_square};

/// With fewer features, a factor model adds nothing to the lasso.
const FEATURES_FOR_FACTORS: usize = 30;
/// With more for each record, it adds nothing to the transposed expert.
const MAX_FEATURES_PER_RECORD: usize = 3;
/// The most steps down from the first penalty or ridge.
const RUNGS: i32 = 16;
/// For each real feature, the imaginary ones of pure noise. This suits a noisy table.
const FIRST_RIDGE: f64 = 0.3;
/// A coarse ladder is enough, since the blend interpolates.
const COMPONENT_COUNTS: [usize; 3] = [3, 9, 27];
/// With fewer records on average, a component is nothing but its prior.
const RECORDS_PER_COMPONENT: usize = 8;
/// A component also needs a record for every this many features, which keeps wide tables quick.
const FEATURES_PER_RECORD: usize = 3;
/// Clusters that lower the error by a smaller share get no more components or starts: wide tables pay dearly.
const WORTHWHILE_GAIN: f64 = 0.01;
/// A share of the error that is well beyond the noise of held-back cells.
pub(super) const CLEAR_GAIN: f64 = 0.1;
/// The subspaces' noise floor falls by this factor. Falling faster locks records into the wrong subspace.
const COOLING: f64 = 0.45;
const FLOORS: i32 = 20;
/// With less, a few records stay in the wrong subspace when half of the cells are missing.
const SUBSPACE_NEGLIGIBLE: f64 = 4.0;
/// The steps at each floor.
pub(super) const SUBSPACE_STEPS: usize = 2 * STEPS;
/// The floors at which records still move freely between subspaces.
const WARM_FLOORS: i32 = 2;
/// A median miss this far below that of the clusters means that the records do lie in subspaces.
const EXACT: f64 = 0.1;

/// A lasso, whose penalty starts at twice the standard error of a correlation, and falls by thirds with each rung.
fn sparse_prior(trial: &Trial, rung: i32) -> Prior {
    let count = trial.whole.count() as f64;
    let sparsity = (2.0 / count.sqrt()).min(0.3) / 3f64.powi(rung);
    Prior { sparsity, ..Prior::spherical(trial.whole.width(), 1.0, count * sparsity / 2.0) }
}

/// A stage of the search, as the driver sees it. A step returns the share by which it lowered the held-back
/// error, and that error.
struct Ladder<F>(F);

impl<F: FnMut() -> Result<(f64, f64)>> Iteration for Ladder<F> {
    fn step(&mut self) -> Result<Step> {
        let (gain, error) = self.0()?;
        Ok(Step { residual: gain, check: Check::Residual, measures: vec![("held_back_error", error)] })
    }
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

    /// Goes down a ladder of settings, each from the last one's state, for as long as the error falls. Returns
    /// the best state and its misses, and how many settings led to it.
    fn descend<State, Setting>(
        &mut self,
        start: State,
        mut settings: impl ExactSizeIterator<Item = Setting>,
        improve: impl Fn(&State, Setting) -> Result<(State, Vec<f64>)>,
        measure: fn(&[f64]) -> f64,
    ) -> Result<((State, Vec<f64>), usize)> {
        let (mut best, mut least, mut taken) = ((start, Vec::new()), f64::INFINITY, 0);
        let rung = || {
            let next = improve(&best.0, settings.next().expect("the ladder ends with its last rung"))?;
            let (error, shown) = (measure(&next.1), root_mean_square(&next.1));
            let gain = if settings.len() == 0 || error == 0.0 { 0.0 } else { 1.0 - error / least };
            if error < least || taken == 0 {
                (best, least, taken) = (next, error, taken + 1);
            }
            Ok((gain, shown))
        };
        self.climb(rung, self.driver.limits().tol)?;
        Ok((best, taken))
    }

    /// [`Self::descend`] through ever weaker priors.
    fn weaken(
        &mut self,
        trial: &Trial,
        fits: Vec<Fit>,
        (priors, steps): (impl ExactSizeIterator<Item = Prior>, usize),
        measure: fn(&[f64]) -> f64,
    ) -> Result<(Entry, usize)> {
        let improve = |fits: &Vec<Fit>, prior: Prior| {
            trial.enter(fits.clone(), Some(&prior), steps).map(|entry| (entry.fits, entry.misses))
        };
        let ((fits, misses), taken) = self.descend(fits, priors, improve, measure)?;
        Ok((Entry { fits, misses }, taken))
    }

    /// The expert from which the others start.
    pub fn first(&mut self, trial: &Trial) -> Result<Bag> {
        if trial.whole.is_wide() {
            return self.transposed(trial);
        }
        let start = Fit::single(Prior::spherical(trial.whole.width(), 1.0, 1.0))?;
        self.single(trial, vec![start; trial.folds.len()])
    }

    /// One component over the transposed table. Its ridge falls by thirds.
    fn transposed(&mut self, trial: &Trial) -> Result<Bag> {
        let ridges = || (0..RUNGS).map(|rung| FIRST_RIDGE / 3f64.powi(rung));
        let improve = |fits: &Vec<Transposed>, ridge: f64| {
            let (mut fits, mut misses) = (fits.clone(), Vec::new());
            for (fit, fold) in fits.iter_mut().zip(&trial.folds) {
                fit.improve(ridge)?;
                misses.extend(trial.misses(fold, &fit.filled()));
            }
            Ok((fits, misses))
        };
        let start = trial.folds.iter().map(|fold| Transposed::new(&fold.records)).collect::<Result<_>>()?;
        let ((folds, misses), taken) = self.descend(start, ridges(), improve, root_mean_square)?;
        let fits = folds.iter().map(Transposed::to_fit).collect::<Result<_>>()?;
        let filled = folds.iter().map(|fold| Records::new(fold.filled())).collect();
        Ok(Bag::new(Family::Transposed(ridges().take(taken).collect(), filled), vec![Entry { fits, misses }]))
    }

    /// One sparse component, from these fits.
    fn single(&mut self, trial: &Trial, fits: Vec<Fit>) -> Result<Bag> {
        let priors = (0..RUNGS).map(|rung| sparse_prior(trial, rung));
        let (entry, _) = self.weaken(trial, fits, (priors, trial.steps()), root_mean_square)?;
        Ok(Bag::new(Family::Single, vec![entry]))
    }

    /// Adds experts to the first while they help, and weighs them. Also says whether clusters helped.
    pub fn experts(&mut self, trial: &Trial, first: Bag) -> Result<(Vec<Bag>, bool)> {
        let (width, single) = (trial.whole.width(), first.entries[0].clone());
        let mut bags = vec![first];
        if let Family::Transposed(_, filled) = &bags[0].family
            && self.may_continue()
        {
            // The lasso is dear on many features. It pays where each has a few close kin, and one step on the
            // filled records shows that.
            let mut fits = single.fits.clone();
            for (fit, records) in fits.iter_mut().zip(filled) {
                fit.restart(sparse_prior(trial, 0));
                fit.improve(records, 1, None)?;
            }
            let probe = trial.enter(fits, None, 0)?;
            if width <= WIDE || root_mean_square(&probe.misses) < root_mean_square(&single.misses) {
                bags.push(self.single(trial, probe.fits)?);
            }
        }
        let most = MAX_FEATURES_PER_RECORD * trial.whole.count();
        if (FEATURES_FOR_FACTORS..=most).contains(&width) && self.may_continue() {
            let prior = Prior { has_factors: true, ..Prior::spherical(width, 1.0, 1.0) };
            let entry = trial.enter(single.fits.clone(), Some(&prior), trial.steps())?;
            bags.push(Bag::new(Family::Factors, vec![entry]));
        }
        let alone = reweigh(&mut bags);
        let largest = trial.whole.count() / RECORDS_PER_COMPONENT.max(width / FEATURES_PER_RECORD);
        let mut counts = COMPONENT_COUNTS.into_iter().filter(|&count| count <= largest).peekable();
        if counts.peek().is_none() || alone == 0.0 || !self.may_continue() {
            return Ok((bags, false));
        }

        let folds = || single.fits.iter().zip(trial.folds.iter().map(|fold| &fold.records));
        let filled: Vec<_> = folds().map(|(fit, records)| fit.mixture.fill(records)).collect();
        let mut generator = Generator::from_rng(self.generator);
        let mut split = |count: usize| -> Vec<Fit> {
            let split = |((fit, records), filled): ((&Fit, _), &Mat<f64>)| {
                fit.split(records, filled.as_ref(), count, &mut generator)
            };
            folds().zip(&filled).map(split).collect()
        };
        let (mut error, mut count) = (alone, 0);
        let rung = || {
            count = counts.next().expect("the ladder ends with its last rung");
            let tries = if trial.starts() >= MAX_STARTS / 2 { 2 } else { 1 };
            let starts: Vec<Vec<Fit>> = (0..tries).map(|_| split(count)).collect();
            let entries = starts.into_par_iter().map(|fits| trial.enter(fits, None, trial.steps()));
            bags.push(Bag::new(Family::Clusters(count), entries.collect::<Result<_>>()?));
            error = reweigh(&mut bags);
            Ok((if counts.peek().is_some() { 1.0 - error / alone } else { 0.0 }, error))
        };
        self.climb(rung, WORTHWHILE_GAIN)?;

        if error < (1.0 - CLEAR_GAIN) * alone
            && self.may_continue()
            && let Some(subspaces) = self.subspaces(trial, split(count), error)?
        {
            let is_exact = median_size(&subspaces.misses) < EXACT * median_size(&bags[bags.len() - 1].misses);
            // Hedging against records that the refit will free would only add error.
            if is_exact && root_mean_square(&subspaces.misses) < error {
                bags.clear();
            }
            bags.push(subspaces);
            reweigh(&mut bags);
        }
        Ok((bags, error < (1.0 - WORTHWHILE_GAIN) * alone))
    }

    /// Components with a falling noise floor, unless the warm floors end clearly behind the `rival` error.
    /// Dropping the small components is what merges the many pieces of each subspace into one.
    fn subspaces(&mut self, trial: &Trial, fits: Vec<Fit>, rival: f64) -> Result<Option<Bag>> {
        let components = fits[0].mixture.size();
        let floor = |rung| Prior {
            min_members: RECORDS_PER_COMPONENT as f64,
            negligible: SUBSPACE_NEGLIGIBLE,
            ..Prior::spherical(trial.whole.width(), COOLING.powi(rung), 3.0)
        };
        let mut entry = Entry { fits, misses: Vec::new() };
        for rung in 0..WARM_FLOORS {
            entry = trial.enter(entry.fits, Some(&floor(rung)), SUBSPACE_STEPS)?;
        }
        if root_mean_square(&entry.misses) > (1.0 + CLEAR_GAIN) * rival {
            return Ok(None);
        }
        // This keeps falling while most cells improve, even if a few stranded records hold the plain error up.
        let typical = |misses: &[f64]| root_mean_square(misses) * median_size(misses);
        let cold = || (WARM_FLOORS..FLOORS).map(floor);
        let (entry, taken) = self.weaken(trial, entry.fits, (cold(), SUBSPACE_STEPS), typical)?;
        Ok(Some(Bag::new(Family::Subspaces(components, cold().take(taken).collect()), vec![entry])))
    }
}
