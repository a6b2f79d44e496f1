//! From the experts of the trial to the members of the model.

use rankfold_hrmc::mixture::{Fit, Prior, Transposed};
use rankfold_linalg::Result;
use rankfold_linalg::random::Generator;
use rayon::prelude::*;

use super::bag::{Bag, Family};
use super::search::SUBSPACE_STEPS;
use super::trial::Trial;

/// A fit, and what it still needs on the whole records.
struct Job<'a> {
    weight: f64,
    fit: Fit,
    steps: usize,
    floors: &'a [Prior],
}

/// The experts that have weight, refitted on all the cells unless time has run out. Clusters get starts in
/// proportion to their weight: those of the trial, and with `fresh_starts` new ones too.
pub(super) fn members(
    trial: &Trial,
    bags: &[Bag],
    may_refit: bool,
    fresh_starts: bool,
    generator: &mut Generator,
) -> Result<Vec<(f64, Fit)>> {
    let (records, steps) = (&trial.whole, trial.steps());
    let single = &bags[0].entries[0].fits[0];
    let mut filled = None;
    let mut jobs = Vec::new();
    for bag in bags.iter().filter(|bag| bag.weight > 0.0) {
        let (wanted, warm_steps, floors) = match &bag.family {
            Family::Single => (1, steps, &[][..]),
            Family::Factors => (1, steps / 2, &[][..]),
            Family::Transposed(..) if !may_refit => (1, 0, &[][..]),
            Family::Transposed(ridges, _) => {
                let mut transposed = Transposed::new(records)?;
                ridges.iter().try_for_each(|&ridge| transposed.improve(ridge))?;
                jobs.push(Job { weight: bag.weight, fit: transposed.to_fit()?, steps: 0, floors: &[] });
                continue;
            }
            Family::Clusters(_) => {
                (((bag.weight * trial.starts() as f64).round() as usize).max(1), steps / 2, &[][..])
            }
            Family::Subspaces(_, floors) => (1, 0, &floors[..]),
        };
        let warm = bag.entries.iter().flat_map(|entry| &entry.fits).take(wanted);
        let mut fits: Vec<(Fit, usize)> = warm.map(|fit| (fit.clone(), warm_steps)).collect();
        if let (&Family::Clusters(count), true) = (&bag.family, fresh_starts && may_refit) {
            fits.resize_with(wanted, || {
                let filled = filled.get_or_insert_with(|| single.mixture.fill(records));
                (single.split(records, filled.as_ref(), count, generator), steps)
            });
        }
        let weight = bag.weight / fits.len() as f64;
        jobs.extend(fits.into_iter().map(|(fit, steps)| Job { weight, fit, steps, floors }));
    }
    let refit = |Job { weight, mut fit, steps, floors }| {
        if may_refit {
            fit.improve(records, steps, None)?;
            // Warming again frees stranded records.
            for floor in floors {
                fit.restart(floor.clone());
                fit.improve(records, SUBSPACE_STEPS, None)?;
            }
        }
        Ok((weight, fit))
    };
    jobs.into_par_iter().map(refit).collect()
}
